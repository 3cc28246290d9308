//! Measures specialization against spirv-opt, and compares it with lavapipe's own.

pub mod ubershader;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use spirhone::Options;
use spirhone::format::TargetEnv;
use spirhone::specialize::{Key, Prepared, Specializer, Value, Values};
use spirhone::stats::Stats;
use spirhone_driver::{Inputs, Verdict};

use crate::bench::timed;
use crate::driver::{Lavapipe, plan, summarize};
use crate::reference::Reference;
use crate::workload::{Module, Selection};

/// How spirv-opt makes the variant in which each constant has its default.
pub const PEER_FLAGS: [&str; 3] = ["--freeze-spec-const", "--fold-spec-const-op-composite", "-O"];

#[derive(clap::Args)]
pub struct Args {
    /// Folders of modules.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// Lines of `PART,... ID=VALUE...`. A module takes the first line whose parts are all in its file name,
    /// and ignores the constants that it lacks. All others are frozen at their defaults.
    #[arg(long, value_name = "FILE")]
    values: Option<PathBuf>,
    /// Leave spirv-opt out.
    #[arg(long)]
    ours_only: bool,
    /// Compare with the driver's own specialization, in place of timing.
    #[arg(long)]
    on_driver: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> Result<()> {
    let reference = Reference::load()?;
    let read =
        |path: &PathBuf| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let table = args.values.as_ref().map(read).transpose()?.unwrap_or_default();
    let mut failures = 0;
    for folder in &args.folders {
        let (modules, title) = (args.selection.modules(folder)?, folder.display().to_string());
        failures += match args.on_driver {
            true => on_driver(&reference, &title, &modules, &table)?,
            false => measure(&reference, &title, &modules, &table, !args.ours_only)?,
        };
    }
    ensure!(failures == 0, "{failures} failed");
    Ok(())
}

fn values_for(module: &Module, prepared: &Prepared, table: &str) -> Result<Values> {
    let name = module.path.file_name().unwrap_or_default().to_string_lossy();
    let applies = |parts: &str| !parts.starts_with('#') && parts.split(',').all(|part| name.contains(part));
    let line = table.lines().filter_map(|line| line.split_once(' ')).find(|line| applies(line.0));
    let mut values = Values::new();
    for entry in line.iter().flat_map(|line| line.1.split_whitespace()) {
        let key = Key::from(entry.split('=').next().unwrap_or_default());
        let mut keys =
            prepared.constants().iter().flat_map(|it| [Some(Key::Id(it.id)), it.name.clone().map(Key::Name)]);
        if keys.any(|known| known.as_ref() == Some(&key)) {
            values.parse(entry)?;
        }
    }
    values.freeze_rest(true);
    Ok(values)
}

/// spirv-opt's way to the same variant: its instructions and its time.
fn peer(
    reference: &Reference,
    words: &[u32],
    prepared: &Prepared,
    values: &Values,
) -> Result<(usize, Duration)> {
    let spell = |(id, bits): (u32, u64)| {
        let constant = prepared.constants().iter().find(|constant| constant.id == id).expect("a resolved id");
        format!("{id}:{}", Value::from_bits(constant.ty, bits))
    };
    let defaults: Vec<String> = prepared.resolve(values)?.into_iter().map(spell).collect();
    let set =
        (!defaults.is_empty()).then(|| format!("--set-spec-const-default-value={}", defaults.join(" ")));

    let flags: Vec<String> = set.into_iter().chain(PEER_FLAGS.map(String::from)).collect();
    let (output, time) =
        reference.optimize(words, TargetEnv::Spv1_6, &flags).map_err(|cause| anyhow!(cause))?;
    Ok((Stats::of(&output)?.instructions, time))
}

#[derive(Default)]
struct Totals {
    modules: u32,
    preparing: Duration,
    specializing: Duration,
    peer: Duration,
    instructions: usize,
    peer_instructions: usize,
    size_logarithms: f64,
}

/// Each module is prepared once and yields one variant. Returns how many were refused or invalid.
fn measure(
    reference: &Reference,
    title: &str,
    modules: &[Module],
    table: &str,
    has_peer: bool,
) -> Result<usize> {
    let (mut specializer, mut variant, options) = (Specializer::default(), Vec::new(), Options::default());
    let (mut totals, mut failures) = (Totals::default(), 0);
    for module in modules {
        let words = module.words()?;
        let mut check = || -> Result<()> {
            let (prepared, preparing) = timed(|| Prepared::new(&words, &options));
            let prepared = prepared?;
            let values = values_for(module, &prepared, table)?;
            let (result, specializing) = timed(|| specializer.run_into(&prepared, &values, &mut variant));
            result?;
            if let Ok(rules) = reference.rules_that_accept(&words, module.env) {
                reference.validate(&variant, rules).map_err(|cause| anyhow!("invalid output: {cause}"))?;
            }
            let instructions = Stats::of(&variant)?.instructions;
            let peer =
                (has_peer && !module.crashes_peer).then(|| peer(reference, &words, &prepared, &values));
            let (peer_instructions, peer) = match peer {
                Some(Ok(outcome)) => outcome,
                None if !has_peer => (instructions, Duration::ZERO),
                _ => {
                    println!("  left out, since spirv-opt fails: {}", module.path.display());
                    return Ok(());
                }
            };
            totals.modules += 1;
            totals.preparing += preparing;
            totals.specializing += specializing;
            totals.peer += peer;
            totals.instructions += instructions;
            totals.peer_instructions += peer_instructions;
            totals.size_logarithms += (instructions.max(1) as f64 / peer_instructions.max(1) as f64).ln();
            Ok(())
        };
        if let Err(error) = check() {
            println!("FAILED {}: {error:#}", module.path.display());
            failures += 1;
        }
    }
    let mean = |time: Duration| time.as_secs_f64() * 1e3 / f64::from(totals.modules);
    let [preparing, specializing, peer] = [totals.preparing, totals.specializing, totals.peer].map(mean);
    println!("{title}: {} modules, {failures} failed", modules.len());
    println!(
        "  spirhone   {preparing:.3} ms to prepare, {specializing:.3} ms a variant, {} instructions",
        totals.instructions
    );
    if has_peer {
        println!("  spirv-opt  {peer:.3} ms a variant, {} instructions", totals.peer_instructions);
        println!(
            "  {:.0} times as fast, or {:.0} with the preparation; {:.3} of the instructions (geometric mean)",
            peer / specializing,
            peer / (preparing + specializing),
            (totals.size_logarithms / f64::from(totals.modules)).exp()
        );
    }
    Ok(failures)
}

fn on_driver(reference: &Reference, title: &str, modules: &[Module], table: &str) -> Result<usize> {
    let (lavapipe, mut specializer) = (Lavapipe::new(|_| {})?, Specializer::default());
    let mut compare = |module: &Module| {
        let (words, mut job) = match plan(reference, std::slice::from_ref(module), Inputs::default()) {
            Ok(planned) => planned,
            Err(reason) => return Ok(Verdict::Skipped(format!("{reason:#}"))),
        };
        let prepared = Prepared::new(&words[0], &Options::default())?;
        let values = values_for(module, &prepared, table)?;
        let bytes = |(id, bits): (u32, u64)| {
            let width = prepared.constants().iter().find(|it| it.id == id).map_or(32, |it| it.ty.width());
            (id, bits.to_le_bytes()[..width as usize / 8].to_vec())
        };
        job.spec_constants = prepared.resolve(&values)?.into_iter().map(bytes).collect();
        let mut frozen = job.with_modules(&[specializer.run(&prepared, &values)?]);
        frozen.spec_constants.clear();
        lavapipe.with(|worker| worker.compare(&job, &frozen))
    };
    let mut verdicts = Vec::new();
    for module in modules {
        let name = module.path.display().to_string();
        let verdict = compare(module).with_context(|| name.clone())?;
        if let Verdict::Different(difference) = &verdict {
            println!("DIFFERENT {name}: {difference}");
        }
        verdicts.push((name, verdict));
    }
    summarize(&format!("{title} on lavapipe"), &verdicts, false)
}
