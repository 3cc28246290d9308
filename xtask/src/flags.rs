//! Runs each flag alone, and spirv-opt's own lists of passes, on every module.
//!
//! An output must be valid wherever spirv-opt's is, and the same as its input in the interpreter if the
//! flags keep meaning. Equal outputs are judged once, and spirv-opt runs only where ours fails: as a
//! process, since some flags crash it.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use spirhone::flags::{self, FLAGS, Kind};
use spirhone::format::{load, to_bytes};
use spirhone::verify::{self, Verdict};
use spirhone::{Optimizer, Options};
use spirhone_filetest::split_flags;

use crate::reference::{Reference, Rules};
use crate::tools;
use crate::workload::{Module, Selection};

/// Runs for the flags that need a value, or another flag before them to have work to do.
const WITH_VALUES: [&str; 11] = [
    "--loop-unroll-partial=2",
    "--convert-to-sampled-image='0:0 0:1'",
    "--modify-maximal-reconvergence=add",
    "--modify-maximal-reconvergence=remove",
    "--set-spec-const-default-value=1000:1",
    "--struct-packing=UBO:std140",
    "--switch-descriptorset=0:9",
    "--ssa-rewrite --relax-float-ops --convert-relaxed-to-half",
    "--legalize-hlsl --replace-desc-array-access-using-var-index --descriptor-scalar-replacement",
    "--split-combined-image-sampler --resolve-binding-conflicts",
    "--upgrade-memory-model --spread-volatile-semantics -O",
];

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// Only the runs whose name contains this text.
    #[arg(long, value_name = "TEXT", default_value = "", allow_hyphen_values = true)]
    only: String,
    /// The most trials of each comparison in the interpreter.
    #[arg(long, value_name = "N", default_value = "4")]
    trials: u64,
    /// Also list the failures that spirv-opt shares.
    #[arg(long)]
    show_shared: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> Result<()> {
    let modules = args.folders.iter().map(|folder| args.selection.modules(folder));
    let modules: Vec<Module> = modules.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let reference = Reference::load()?;
    let mut checker = Checker::new(&reference, args.trials)?;
    checker.runs.retain(|run| run.name.contains(&args.only));
    let failures = checker.check(&modules, args.show_shared, true)?;
    ensure!(failures == 0, "{failures} failed");
    Ok(())
}

/// Checks `count` modules, spread evenly over a folder. Returns the number of failures.
pub fn sample(
    reference: &Reference,
    folder: &Path,
    selection: &Selection,
    count: NonZeroUsize,
) -> Result<usize> {
    let modules = selection.modules(folder)?;
    let step = modules.len().div_ceil(count.get());
    Checker::new(reference, 2)?.check(&modules.into_iter().step_by(step).collect::<Vec<_>>(), false, false)
}

/// The passes that spirv-opt's help lists for `-O`, `-Os` and `--legalize-hlsl`. Fails if it has a flag that we lack.
pub fn peer_lists(peer: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let help = String::from_utf8(Command::new(peer).arg("--help").output()?.stdout)?;
    let mut lists: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut current = "";
    for line in help.lines() {
        if let Some(pass) = line.strip_prefix("\t\t") {
            lists.entry(current.into()).or_default().push(format!("--{}", pass.trim()));
        } else if line.starts_with("  -") {
            current = line.trim().split(['=', '[', ' ', ',']).next().unwrap_or_default();
            let is_the_shells = ["-h", "--version", "-Oconfig"].contains(&current);
            ensure!(
                is_the_shells || flags::find(current).is_some(),
                "spirv-opt has `{current}`, and we do not"
            );
        }
    }
    ensure!(lists.len() == 3, "spirv-opt's help has {} lists of passes, not 3", lists.len());
    Ok(lists)
}

struct Run {
    name: String,
    options: Options,
    peer_flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    /// Valid, and the same words as with no flag.
    Unchanged,
    /// Valid, and the same as the input in the interpreter.
    Same,
    /// Valid. The flags change its meaning, or the interpreter could not tell.
    Valid,
    /// Refused or invalid, as spirv-opt's is.
    Shared,
    Failed,
}

struct Checker<'a> {
    reference: &'a Reference,
    peer: PathBuf,
    runs: Vec<Run>,
    trials: u64,
}

impl<'a> Checker<'a> {
    fn new(reference: &'a Reference, trials: u64) -> Result<Self> {
        let peer = tools::prefix()?.join("bin/spirv-opt");
        let mut runs = Vec::new();
        for (flag, passes) in peer_lists(&peer)? {
            let options = Options::parse(passes)?;
            runs.push(Run { name: format!("the passes of {flag}"), options, peer_flags: vec![flag] });
        }
        for flag in FLAGS.iter().filter(|flag| matches!(flag.kind, Kind::Optimization | Kind::Transformation))
        {
            let has_run = || WITH_VALUES.iter().any(|run| run.starts_with(flag.key()));
            ensure!(!flag.needs_value() || has_run(), "`{}` needs a run with a value", flag.key());
            runs.extend((!flag.needs_value()).then(|| Run::of(flag.key())).transpose()?);
        }
        runs.extend(WITH_VALUES.into_iter().map(Run::of).collect::<Result<Vec<_>>>()?);
        Ok(Self { reference, peer, runs, trials })
    }

    /// Prints the failures and the totals, and returns the number of failures.
    fn check(&self, modules: &[Module], show_shared: bool, show_table: bool) -> Result<usize> {
        use Outcome::*;
        let optimizers =
            || self.runs.iter().map(|run| Optimizer::new(run.options.clone())).collect::<Vec<_>>();
        let rows = modules.par_iter().map_init(optimizers, |optimizers, module| {
            self.module(module, optimizers, show_shared).with_context(|| module.path.display().to_string())
        });
        let rows: Vec<Vec<Outcome>> = rows.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let describe = |outcomes: Vec<Outcome>| {
            let [unchanged, same, valid, shared, failed] = [Unchanged, Same, Valid, Shared, Failed]
                .map(|kind| outcomes.iter().filter(|&&it| it == kind).count());
            format!(
                "{unchanged} unchanged, {same} verified, {valid} valid, {shared} fail in spirv-opt too, {failed} failed"
            )
        };
        for (index, run) in self.runs.iter().enumerate().filter(|_| show_table) {
            println!("{}: {}", run.name, describe(rows.iter().map(|row| row[index]).collect()));
        }
        println!(
            "{} runs of flags on {} valid modules: {}",
            self.runs.len(),
            rows.len(),
            describe(rows.concat())
        );
        Ok(rows.iter().flatten().filter(|&&outcome| outcome == Failed).count())
    }

    /// One outcome for each run, or `None` if the module itself is invalid.
    fn module(
        &self,
        module: &Module,
        optimizers: &mut [Optimizer],
        show_shared: bool,
    ) -> Result<Option<Vec<Outcome>>> {
        let input = module.words()?;
        let Ok(rules) = self.reference.rules_that_accept(&input, module.env) else { return Ok(None) };
        let plain = Optimizer::new(Options::default()).run(&input)?;
        let (mut validities, mut verdicts) = (HashMap::new(), HashMap::new());
        let mut outcomes = Vec::new();
        for (run, optimizer) in self.runs.iter().zip(optimizers) {
            let valid_output = optimizer.run(&input).map_err(|error| error.to_string()).and_then(|output| {
                let validity = validities.entry(output.clone());
                validity.or_insert_with(|| self.reference.validate(&output, rules)).clone().map(|()| output)
            });
            let (outcome, cause) = match valid_output {
                Err(cause)
                    if cause.starts_with("internal error") || self.peer_succeeds(&input, rules, run)? =>
                {
                    (Outcome::Failed, cause)
                }
                Err(cause) => (Outcome::Shared, cause),
                Ok(output) if output == plain => (Outcome::Unchanged, String::new()),
                Ok(_) if !run.options.keeps_meaning() => (Outcome::Valid, String::new()),
                Ok(output) => {
                    let options = verify::Options {
                        trial_limit: Some(self.trials),
                        ..verify::options_for(&run.options)
                    };
                    let compare = |output: &Vec<u32>| match verify::verify(&input, output, &options)
                        .map(|it| it.verdict)
                    {
                        Ok(Verdict::Same) => (Outcome::Same, String::new()),
                        Ok(Verdict::Unknown(_)) => (Outcome::Valid, String::new()),
                        Ok(Verdict::Different(difference)) => (Outcome::Failed, difference.description),
                        Err(error) => (Outcome::Failed, error.to_string()),
                    };
                    verdicts.entry(output).or_insert_with_key(compare).clone()
                }
            };
            if outcome == Outcome::Failed || (show_shared && outcome == Outcome::Shared) {
                let (path, cause) =
                    (crate::short(&module.path).display(), cause.lines().next().unwrap_or_default());
                println!("{outcome:?} [{}] {path}: {cause}", run.name);
            }
            outcomes.push(outcome);
        }
        Ok(Some(outcomes))
    }

    fn peer_succeeds(&self, input: &[u32], rules: Rules, run: &Run) -> Result<bool> {
        let mut command = Command::new(&self.peer);
        command.args(["--skip-validation", &format!("--target-env={}", rules.env)]).args(&run.peer_flags);
        let pipes =
            command.args(["-", "-o", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = pipes.spawn()?;
        let Some(mut stdin) = child.stdin.take() else { bail!("spirv-opt has no standard input") };
        // It reads all before it writes, or ends at once on a flag that it lacks.
        _ = std::io::Write::write_all(&mut stdin, &to_bytes(input));
        drop(stdin);
        let output = child.wait_with_output()?;
        let is_valid =
            || load(&output.stdout, None).is_ok_and(|module| self.reference.accepts(&module.words, rules));
        Ok(output.status.success() && is_valid())
    }
}

impl Run {
    fn of(flags: &str) -> Result<Self> {
        let words = split_flags(flags);
        Ok(Self { name: flags.into(), options: Options::parse(&words)?, peer_flags: words })
    }
}
