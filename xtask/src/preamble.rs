//! Measures what preambles remove and how fast the CPU fills them, and compares what they draw.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use spirhone::Options;
use spirhone::preamble::{Arithmetic, Block, Filler, Request, Source, Split, hoist};
use spirhone_driver::{Inputs, Job, Verdict};

use crate::bench::timed;
use crate::driver::{Lavapipe, plan, summarize};
use crate::reference::Reference;
use crate::workload::{Module, Selection};

/// Taken by no workload.
const BINDING: (u32, u32) = (0, 97);
const FILLS: u32 = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Folders of modules.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    #[arg(long)]
    hoist_position: bool,
    #[arg(long, value_name = "BYTES", default_value_t = Request::DEFAULT_BUDGET)]
    budget: u32,
    /// Also run spirv-val, and compare both ways of filling with the original in the interpreter, bit for bit.
    #[arg(long)]
    verify: bool,
    /// Compare both ways of filling with the original on lavapipe, in place of measuring.
    #[arg(long)]
    on_driver: bool,
    /// Switch the Vulkan validation layers on.
    #[arg(long, requires = "on_driver")]
    validate: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> Result<()> {
    let (reference, mut request) = (Reference::load()?, Request::new(BINDING.0, BINDING.1));
    (request.budget, request.hoist_position) = (args.budget, args.hoist_position);
    let mut failures = 0;
    for folder in &args.folders {
        let title = folder.display().to_string();
        failures += match args.on_driver {
            true => {
                on_driver(&reference, &title, &args.selection.pipelines(folder)?, &request, args.validate)?
            }
            false => measure(&reference, &title, &args.selection.modules(folder)?, &request, args.verify)?,
        };
    }
    ensure!(failures == 0, "{failures} failed");
    Ok(())
}

fn measure(
    reference: &Reference,
    title: &str,
    modules: &[Module],
    request: &Request,
    verifies: bool,
) -> Result<usize> {
    let (mut splits, mut failures, mut compared) = (Vec::new(), 0, 0);
    for module in modules {
        let words = module.words()?;
        let mut check = || -> Result<Option<Split>> {
            let split = match hoist(&words, request, &Options::default()) {
                // Such as a kernel, or a module with several entry points.
                Err(spirhone::Error::Refused(_)) => return Ok(None),
                split => split?,
            };
            let Some(block) = &split.block else { return Ok(Some(split)) };
            let (before, after) = (split.before.operations, split.after.operations);
            if after > before {
                println!("  more operations, {before} to {after}: {}", module.path.display());
            }
            if let Some(Ok(rules)) = verifies.then(|| reference.rules_that_accept(&words, module.env)) {
                reference
                    .validate(&split.shader, rules)
                    .map_err(|cause| anyhow!("invalid shader: {cause}"))?;
                reference
                    .validate(&block.compute, rules)
                    .map_err(|cause| anyhow!("invalid compute shader: {cause}"))?;
            }
            match verifies.then(|| split.compare(&words, None)) {
                Some(Err(error @ spirhone::Error::Different(_))) => return Err(error.into()),
                Some(Ok(1..)) => compared += 1,
                _ => {}
            }
            Ok(Some(split))
        };
        match check() {
            Ok(split) => splits.extend(split),
            Err(error) => {
                println!("FAILED {}: {error:#}", module.path.display());
                failures += 1;
            }
        }
    }
    let blocks: Vec<&Block> = splits.iter().filter_map(|split| split.block.as_ref()).collect();
    let refused = modules.len() - splits.len() - failures;
    println!(
        "{title}: {} modules, {} with a block, {refused} refused, {failures} failed",
        modules.len(),
        blocks.len()
    );
    if verifies {
        println!("  the interpreter finds {compared} of them the same, and cannot run the others");
    }
    report_share("operations", &splits, |arithmetic| arithmetic.operations);
    report_share("instructions", &splits, |arithmetic| arithmetic.instructions);
    let mut times = blocks.iter().map(|block| time_fill(block)).collect::<Result<Vec<_>>>()?;
    let mut sizes: Vec<u32> = blocks.iter().map(|block| block.size).collect();
    times.sort();
    sizes.sort();
    if let Some(slowest) = times.last() {
        let (middle, high) = (times.len() / 2, times.len() * 9 / 10);
        println!("  block: {} bytes (median), {} (largest)", sizes[middle], sizes[sizes.len() - 1]);
        println!(
            "  CPU fill: {:.1?} (median), {:.1?} (90th percentile), {slowest:.1?} (slowest)",
            times[middle], times[high]
        );
    }
    Ok(failures)
}

/// A shader without arithmetic counts as no saving.
fn report_share(unit: &str, splits: &[Split], count: fn(Arithmetic) -> u64) {
    let saved = |before: u64, after: u64| 100.0 * (before as f64 - after as f64) / before.max(1) as f64;
    let before: u64 = splits.iter().map(|split| count(split.before)).sum();
    let after: u64 = splits.iter().map(|split| count(split.after)).sum();
    let shares: f64 = splits.iter().map(|split| saved(count(split.before), count(split.after))).sum();
    let (pooled, mean) = (saved(before, after), shares / splits.len() as f64);
    println!(
        "  arithmetic {unit}: {before} to {after}, {pooled:.1}% removed when pooled, {mean:.1}% in the mean"
    );
}

/// On inputs that are ordinary numbers when read as floats.
fn time_fill(block: &Block) -> Result<Duration> {
    let (mut filler, mut rng) = (Filler::new(&block.compute)?, fastrand::Rng::with_seed(0));
    let size = block.inputs.iter().map(|input| input.min_size).max().unwrap_or(0) + 1024;
    let data: Vec<u8> = (0..size / 4).flat_map(|_| (0.25 + rng.f32()).to_le_bytes()).collect();
    let (inputs, mut bytes) = (vec![&data[..]; block.inputs.len()], vec![0; filler.size()]);
    let (result, time) =
        timed(|| (0..FILLS).try_for_each(|_| filler.fill(black_box(&inputs), black_box(&mut bytes))));
    Ok(result.map(|()| time / FILLS)?)
}

/// One stage at a time gets a block, and the others stay as they are.
fn on_driver(
    reference: &Reference,
    title: &str,
    pipelines: &[Vec<Module>],
    request: &Request,
    validates: bool,
) -> Result<usize> {
    let (lavapipe, mut verdicts) = (Lavapipe::new(|settings| settings.validates = validates)?, Vec::new());
    for pipeline in pipelines {
        let planned = plan(reference, pipeline, Inputs::default());
        for (index, module) in pipeline.iter().enumerate() {
            let (name, words) = (module.path.display().to_string(), module.words()?);
            let split = match hoist(&words, request, &Options::default()) {
                Ok(Split { block: None, .. }) | Err(spirhone::Error::Refused(_)) => continue,
                split => split?,
            };
            let verdict = match &planned {
                Ok((modules, job)) => compare(&lavapipe, job, modules, index, &split)?,
                Err(reason) => Verdict::Skipped(format!("{reason:#}")),
            };
            if let Verdict::Different(difference) = &verdict {
                // The interpreter rounds both sides alike, so it tells a miscompile from magnified rounding.
                let opinion = split.compare(&words, None).map(|count| format!("the same on {count} inputs"));
                println!(
                    "DIFFERENT {name}: {difference}\n  interpreter: {}",
                    opinion.unwrap_or_else(|error| error.to_string())
                );
            }
            verdicts.push((name, verdict));
        }
    }
    summarize(&format!("{title} on lavapipe"), &verdicts, false)
}

fn compare(
    lavapipe: &Lavapipe,
    job: &Job,
    modules: &[Vec<u32>],
    index: usize,
    split: &Split,
) -> Result<Verdict> {
    let (mut modules, block) = (modules.to_vec(), split.block.as_ref().expect("a block"));
    modules[index].clone_from(&split.shader);
    let (mut filled, mut computed) = (job.with_modules(&modules), job.with_modules(&modules));
    let mut rounds =
        (0..job.groups.len()).map(|round| fill(job, round, block)).collect::<Result<Vec<_>>>()?;
    filled.add_uniform(block.set, block.binding, |_, round| std::mem::take(&mut rounds[round]));
    computed.add_computed_uniform(block.set, block.binding, block.size as usize, block.compute.clone());
    let mut differences = Vec::new();
    for (way, after) in [("the CPU", filled), ("the compute shader", computed)] {
        match lavapipe.with(|worker| worker.compare(job, &after))? {
            Verdict::Same => {}
            Verdict::Different(difference) => differences.push(format!("filled by {way}, {difference}")),
            skipped => return Ok(skipped),
        }
    }
    Ok(if differences.is_empty() { Verdict::Same } else { Verdict::Different(differences.join("; ")) })
}

fn fill(job: &Job, round: usize, block: &Block) -> Result<Vec<u8>> {
    let bits = |id| {
        job.spec_constants
            .get(&id)
            .map(|bytes| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)))
    };
    block
        .fill_once(bits, |source| {
            let object = match source {
                Source::PushConstants => job.push_constants,
                Source::UniformBuffer { set, binding, element } => {
                    let found = job.bindings.iter().find(|it| (it.set, it.binding) == (set, binding));
                    found.and_then(|it| it.elements.get(element as usize).copied())
                }
            };
            Some(&job.objects[object?].contents[round].bytes[..])
        })
        .map_err(Into::into)
}
