//! Links pipelines, measures what that saves and costs, and checks the results.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use spirhone::link::{FLAGS, Linked, Linker, Resource, stage_name};
use spirhone::{Error, Optimizer, Options, verify};
use spirhone_driver::{Inputs, Job, Verdict};
use spirhone_filetest::split_flags;

use crate::bench::timed;
use crate::driver::{self, Lavapipe};
use crate::reference::Reference;
use crate::workload::{Module, Selection};

#[derive(clap::Args)]
pub struct Args {
    /// Folders of modules. Files that differ only in a stage suffix, such as `.vert`, form a pipeline.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// The flags of `spirhone link`, as one argument. Repeat it for several runs.
    #[arg(long, allow_hyphen_values = true, default_value = "-O")]
    flags: Vec<String>,
    /// Compare what is drawn on lavapipe, with the validation layers on.
    #[arg(long)]
    driver: bool,
    /// Compare the pipelines in the interpreter.
    #[arg(long)]
    verify: bool,
    /// Time linking against -O on the same modules.
    #[arg(long)]
    time: bool,
    /// Name every pipeline that is refused or skipped.
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    selection: Selection,
}

struct Case<'a> {
    name: String,
    modules: &'a [Module],
    inputs: Vec<Vec<u32>>,
    linked: Linked,
}

pub fn run(args: &Args) -> Result<()> {
    let (reference, mut failures) = (Reference::load()?, 0);
    for folder in &args.folders {
        let mut pipelines = args.selection.pipelines(folder)?;
        pipelines.retain(|pipeline| pipeline.len() > 1);
        for flags in &args.flags {
            println!("{} with {flags}", crate::short(folder).display());
            failures += check_folder(args, &reference, folder, &pipelines, &split_flags(flags))?;
        }
    }
    ensure!(failures == 0, "{failures} pipelines failed");
    Ok(())
}

fn check_folder(
    args: &Args,
    reference: &Reference,
    folder: &Path,
    pipelines: &[Vec<Module>],
    flags: &[String],
) -> Result<usize> {
    let mut linker = Linker::parse(flags)?;
    let (mut cases, mut verdicts) = (Vec::new(), Vec::new());
    for modules in pipelines {
        let name = modules[0].path.strip_prefix(folder).unwrap_or(&modules[0].path).display().to_string();
        let inputs = modules.iter().map(Module::words).collect::<Result<Vec<_>>>()?;
        match linker.link(&inputs) {
            Ok(linked) => cases.push(Case { name, modules, inputs, linked }),
            Err(fault) if matches!(fault.error, Error::Refused(_)) => {
                let is_mismatch = fault.to_string().contains(" reads ");
                println!("  refused: {name}: {fault}");
                let reason =
                    if is_mismatch { "its interfaces do not match" } else { "it is no whole pipeline" };
                verdicts.push((name, Verdict::Skipped(reason.into())));
            }
            Err(fault) => verdicts.push((name, Verdict::Different(fault.to_string()))),
        }
    }
    verdicts.par_extend(cases.par_iter().map(|case| (case.name.clone(), validate(reference, case))));
    let mut failures = report("spirv-val", &verdicts, args.verbose)?;
    report_savings(&cases);
    if args.time {
        report_time(&cases, &mut linker, flags)?;
    }
    let fast_math = flags.iter().any(|flag| flag == "--fast-math");
    let judge = |title, judge: &(dyn Fn(&Case) -> Result<Verdict> + Sync)| {
        let verdicts = cases.par_iter().with_max_len(1).map(|case| Ok((case.name.clone(), judge(case)?)));
        report(title, &verdicts.collect::<Result<Vec<_>>>()?, args.verbose)
    };
    if args.verify {
        failures += judge("the interpreter", &|case| interpret(case, fast_math))?;
    }
    if args.driver {
        let lavapipe = Lavapipe::new(|settings| settings.validates = true)?;
        let draw = |case: &Case, inputs| draw(reference, &lavapipe, case, inputs, flags, fast_math);
        failures += judge("lavapipe", &|case| match draw(case, Inputs::default())? {
            // Only the third round has parameters of zero, with which a loop may not end.
            Verdict::Skipped(_) => draw(case, Inputs { seed: 1, rounds: 2, ..Inputs::default() }),
            verdict => Ok(verdict),
        })?;
    }
    Ok(failures)
}

fn report(judge: &str, verdicts: &[(String, Verdict)], verbose: bool) -> Result<usize> {
    for (name, verdict) in verdicts {
        if let Verdict::Different(difference) = verdict {
            println!("  FAILED {name}: {difference}");
        }
    }
    driver::summarize(&format!("  {judge}"), verdicts, verbose)
}

/// Each output must pass the rules that its input does, and take no more locations.
fn validate(reference: &Reference, case: &Case) -> Verdict {
    for (input, output) in case.inputs.iter().zip(&case.linked.modules) {
        let Ok(rules) = reference.rules_that_accept(input, None) else {
            return Verdict::Skipped("the input is not valid".into());
        };
        if let Err(complaint) = reference.validate(output, rules) {
            return Verdict::Different(complaint);
        }
    }
    match case.linked.report.interfaces.iter().any(|it| it.after.locations > it.before.locations) {
        true => Verdict::Different("it takes more locations than before".into()),
        false => Verdict::Same,
    }
}

fn report_savings(cases: &[Case]) {
    let is_pair = |case: &&Case| {
        case.linked.stages(0).map(|(stage, _)| stage_name(stage.model)).eq([Some("vertex"), Some("fragment")])
    };
    let pairs = || cases.iter().filter(is_pair).map(|case| &case.linked.report);
    let line = |title: &str, counts: &dyn Fn(&spirhone::link::Report) -> [usize; 2]| {
        let [before, after] = [0, 1].map(|when| pairs().map(|report| counts(report)[when]).sum::<usize>());
        let change = 100.0 * (after as f64 / before.max(1) as f64 - 1.0);
        println!("    {title:<24} {before:>8} -> {after:<8} {change:+.1}%");
    };
    println!("  {} pairs of a vertex and a fragment shader, against -O alone:", pairs().count());
    line("locations", &|it| [it.interfaces[0].before.locations, it.interfaces[0].after.locations]);
    line("components", &|it| [it.interfaces[0].before.components, it.interfaces[0].after.components]);
    for (stage, name) in ["vertex", "fragment"].into_iter().enumerate() {
        let sizes =
            |report: &spirhone::link::Report| [report.stages[stage].before, report.stages[stage].after];
        line(&format!("{name} instructions"), &|it| sizes(it).map(|size| size.instructions));
        line(&format!("{name} arithmetic"), &|it| sizes(it).map(|size| size.arithmetic));
    }
    let moved = |report: &spirhone::link::Report| report.interfaces[0].moved_backward.len();
    let share: f64 = pairs().map(|it| moved(it) as f64 / it.stages[1].before.arithmetic.max(1) as f64).sum();
    println!(
        "    moved back: {} instructions in {} pairs, a mean {:.1}% of a fragment shader's arithmetic; moved forward: {}",
        pairs().map(moved).sum::<usize>(),
        pairs().filter(|it| moved(it) > 0).count(),
        100.0 * share / pairs().count().max(1) as f64,
        pairs().map(|it| it.interfaces[0].moved_forward.len()).sum::<usize>()
    );
}

fn optimizer_flags(flags: &[String]) -> Vec<String> {
    let shared = flags.iter().filter(|flag| FLAGS.iter().all(|own| own.0 != *flag));
    shared.cloned().chain(["-O".into()]).collect()
}

/// The least of five passes over all pipelines, taken in turns.
fn report_time(cases: &[Case], linker: &mut Linker, flags: &[String]) -> Result<()> {
    let mut optimizer = Optimizer::new(Options::parse(optimizer_flags(flags))?);
    let mut least = [Duration::MAX; 2];
    for _ in 0..5 {
        let alone =
            timed(|| cases.iter().flat_map(|case| &case.inputs).all(|words| optimizer.run(words).is_ok()));
        let together = timed(|| cases.iter().all(|case| linker.link(&case.inputs).is_ok()));
        ensure!(alone.0 && together.0, "a pipeline failed while it was timed");
        least = [least[0].min(alone.1), least[1].min(together.1)];
    }
    let [alone, together] = least.map(|time| time.as_secs_f64() * 1e3);
    println!("  time: -O {alone:.1} ms, link {together:.1} ms, {:.2} times as long", together / alone);
    Ok(())
}

fn interpret(case: &Case, fast_math: bool) -> Result<Verdict> {
    let options = verify::Options { fast_math, ..verify::Options::default() };
    Ok(match verify::verify_pipeline(&case.inputs, &case.linked.modules, &options)?.verdict {
        verify::Verdict::Same => Verdict::Same,
        verify::Verdict::Different(difference) => Verdict::Different(difference.description),
        verify::Verdict::Unknown(reason) => Verdict::Skipped(reason),
    })
}

/// Each stage sees what its input uses, and what the report says that it has gained.
fn linked_job(job: &Job, linked: &Linked) -> Job {
    let mut job = job.with_modules(&linked.modules);
    for report in &linked.report.stages {
        let Some(stage) = job.stages.iter().find(|stage| stage.module == Some(report.module)) else {
            continue;
        };
        for resource in &report.added_resources {
            match *resource {
                Resource::PushConstants => job.push_stages |= stage.flag,
                Resource::ViewIndex => {}
                Resource::UniformBuffer { set, binding } => {
                    let bindings =
                        job.bindings.iter_mut().filter(|it| (it.set, it.binding) == (set, binding));
                    bindings.for_each(|it| it.stages |= stage.flag);
                }
            }
        }
    }
    job
}

/// A difference comes with two opinions: whether `-O` alone has it, and the interpreter's, which
/// interpolates equal values exactly.
fn draw(
    reference: &Reference,
    lavapipe: &Lavapipe,
    case: &Case,
    inputs: Inputs,
    flags: &[String],
    fast_math: bool,
) -> Result<Verdict> {
    let job = match driver::plan(reference, case.modules, inputs) {
        Ok((_, job)) => job,
        Err(reason) => return Ok(Verdict::Skipped(format!("{reason:#}"))),
    };
    let compare = |after: &Job| lavapipe.with(|worker| worker.compare(&job, after));
    let verdict = compare(&linked_job(&job, &case.linked))?;
    let Verdict::Different(difference) = verdict else { return Ok(verdict) };
    let alone = compare(&job.with_modules(&driver::optimize(&case.inputs, &optimizer_flags(flags))?))?;
    let alone = if alone == Verdict::Same { "Same" } else { "Different" };
    Ok(Verdict::Different(format!(
        "{difference}\n    -O alone: {alone}; interpreter: {:?}",
        interpret(case, fast_math)?
    )))
}
