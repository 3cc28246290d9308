//! Compares pipelines before and after optimization on Mesa's lavapipe.

pub mod evaluator;
pub mod mutants;
pub mod timing;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use spirhone::format::{TargetEnv, assemble};
use spirhone::{Optimizer, Options, verify};
use spirhone_driver::{Inputs, Job, Settings, Verdict, Worker};
use spirhone_filetest::split_flags;
use spirhone_generate::{Profile, Program};

use crate::reference::Reference;
use crate::workload::{Module, Selection};

#[derive(clap::Args)]
pub struct Args {
    /// Folders of modules. Files that differ only in a stage suffix, such as `.vert`, form a pipeline.
    #[arg(required_unless_present = "generated")]
    folders: Vec<PathBuf>,
    /// The optimizer's flags, as one argument.
    #[arg(long, allow_hyphen_values = true, default_value = "-O")]
    flags: String,
    /// Also compare this many generated programs.
    #[arg(long, value_name = "N")]
    generated: Option<u64>,
    /// The seed of the inputs, and of the first generated program.
    #[arg(long, default_value = "0")]
    seed: u64,
    /// Judge spirv-opt's output in place of ours.
    #[arg(long)]
    peer: bool,
    /// Switch the Vulkan validation layers on.
    #[arg(long)]
    validate: bool,
    /// Name every skipped pipeline.
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> Result<()> {
    let reference = Reference::load()?;
    let comparison = Comparison {
        lavapipe: Lavapipe::new(|settings| settings.validates = args.validate)?,
        reference: &reference,
        flags: split_flags(&args.flags),
        seed: args.seed,
        peer: args.peer,
        verbose: args.verbose,
    };
    let mut differences = args.generated.map_or(Ok(0), |count| comparison.generated(count))?;
    for folder in &args.folders {
        differences += comparison.folder(folder, &args.selection, NonZeroUsize::MAX)?;
    }
    ensure!(differences == 0, "{differences} differ");
    Ok(())
}

/// One worker for each thread that asks.
pub struct Lavapipe {
    settings: Settings,
    idle: Mutex<Vec<Worker>>,
}

impl Lavapipe {
    pub fn new(adjust: impl FnOnce(&mut Settings)) -> Result<Self> {
        let cache = Some(crate::root().join("target/lavapipe"));
        let mut settings = Settings { cache, ..Settings::new(crate::tools::prefix()?) };
        adjust(&mut settings);
        Ok(Lavapipe { settings, idle: Mutex::default() })
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Worker) -> T) -> T {
        let idle = self.idle.lock().expect("no panic under the lock").pop();
        let mut worker = idle.unwrap_or_else(|| Worker::new(self.settings.clone()));
        let result = work(&mut worker);
        self.idle.lock().expect("no panic under the lock").push(worker);
        result
    }
}

/// The words of a pipeline's modules and a job that runs them, or why there is none.
pub fn plan(reference: &Reference, pipeline: &[Module], inputs: Inputs) -> Result<(Vec<Vec<u32>>, Job)> {
    let modules = pipeline.iter().map(Module::words).collect::<Result<Vec<_>>>()?;
    let is_valid =
        |words: &Vec<u32>| reference.rules_that_accept(words, None).is_ok_and(|rules| rules.env.is_vulkan());
    ensure!(modules.iter().all(is_valid), "not valid for Vulkan");
    let job = Job::plan(&modules, inputs)?;
    Ok((modules, job))
}

pub fn optimize(modules: &[Vec<u32>], flags: &[String]) -> Result<Vec<Vec<u32>>> {
    let mut optimizer = Optimizer::new(Options::parse(flags)?);
    modules.iter().map(|words| Ok(optimizer.run(words)?)).collect()
}

pub fn optimize_with_peer(
    reference: &Reference,
    modules: &[Vec<u32>],
    flags: &[String],
) -> Result<Vec<Vec<u32>>> {
    let optimize = |words: &Vec<u32>| {
        reference.optimize(words, TargetEnv::Spv1_6, flags).map_err(|cause| anyhow!(cause))
    };
    modules.iter().map(|words| Ok(optimize(words)?.0)).collect()
}

pub struct Comparison<'a> {
    lavapipe: Lavapipe,
    reference: &'a Reference,
    flags: Vec<String>,
    seed: u64,
    peer: bool,
    verbose: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(reference: &'a Reference, flags: &str) -> Result<Self> {
        let (lavapipe, flags) = (Lavapipe::new(|_| {})?, split_flags(flags));
        Ok(Comparison { lavapipe, reference, flags, seed: 0, peer: false, verbose: false })
    }

    /// Compares up to `limit` pipelines, prints the totals, and returns the number of differences.
    pub fn folder(&self, folder: &Path, selection: &Selection, limit: NonZeroUsize) -> Result<usize> {
        let compare = |pipeline: &Vec<Module>| {
            let planned = plan(self.reference, pipeline, Inputs { seed: self.seed, ..Inputs::default() });
            self.compare(crate::short(&pipeline[0].path).display().to_string(), planned)
        };
        let pipelines = selection.pipelines(folder)?;
        let sample = pipelines.par_iter().step_by(pipelines.len().div_ceil(limit.get()));
        let verdicts = sample.with_max_len(1).map(compare).collect::<Result<Vec<_>>>()?;
        summarize(&format!("{} on lavapipe", crate::short(folder).display()), &verdicts, self.verbose)
    }

    pub fn generated(&self, count: u64) -> Result<usize> {
        let compare = |seed| {
            let modules = vec![assemble(&Program::generate(seed, Profile::Exact).assembly(), None)?];
            let job = Job::plan(&modules, Inputs { seed, rounds: 6, has_wide_integers: true })?;
            self.compare(format!("seed {seed}"), Ok((modules, job)))
        };
        let verdicts =
            (self.seed..self.seed + count).into_par_iter().map(compare).collect::<Result<Vec<_>>>()?;
        summarize("generated programs on lavapipe", &verdicts, self.verbose)
    }

    fn compare(&self, name: String, planned: Result<(Vec<Vec<u32>>, Job)>) -> Result<(String, Verdict)> {
        let (inputs, job) = match planned {
            Ok(planned) => planned,
            Err(reason) => return Ok((name, Verdict::Skipped(format!("{reason:#}")))),
        };
        let outputs = match self.peer {
            true => optimize_with_peer(self.reference, &inputs, &self.flags),
            false => optimize(&inputs, &self.flags),
        };
        let verdict = match &outputs {
            Ok(outputs) => self.lavapipe.with(|worker| worker.compare(&job, &job.with_modules(outputs)))?,
            Err(error) => Verdict::Different(format!("not optimized: {error}")),
        };
        if let Verdict::Different(difference) = &verdict {
            let mut report = format!("DIFFERENT {name}: {difference}");
            // The interpreter rounds both sides alike, so it tells a miscompile from magnified rounding.
            let fast_math = self.flags.iter().any(|flag| flag == "--fast-math");
            let options = verify::Options { fast_math, effort: 4, ..verify::Options::default() };
            for (input, output) in inputs.iter().zip(outputs.iter().flatten()) {
                let opinion =
                    verify::verify(input, output, &options).map_or_else(|e| e.to_string(), |r| r.to_string());
                report += &format!("\n  verify: {opinion}");
            }
            println!("{report}");
        }
        Ok((name, verdict))
    }
}

/// Prints the totals and why pipelines were skipped, and returns the number of differences.
pub fn summarize(title: &str, verdicts: &[(String, Verdict)], verbose: bool) -> Result<usize> {
    let mut skipped: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, verdict) in verdicts {
        if let Verdict::Skipped(reason) = verdict {
            skipped.entry(reason).or_default().push(name);
        }
    }
    for (reason, names) in &skipped {
        let shown = if verbose { names.join("\n    ") } else { format!("such as {}", names[0]) };
        println!("  {} skipped, {reason}:\n    {shown}", names.len());
    }
    let same = verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Same).count();
    let skipped: usize = skipped.values().map(Vec::len).sum();
    let different = verdicts.len() - same - skipped;
    println!("{title}: {same} same, {different} different, {skipped} skipped");
    ensure!(skipped < verdicts.len(), "{title}: nothing could be compared");
    Ok(different)
}
