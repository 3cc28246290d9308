//! Runs `verify` on every module of some folders, before and after optimization.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use cpu_time::ThreadTime;
use rayon::prelude::*;
use spirhone::format::TargetEnv;
use spirhone::verify::{Report, Verdict, verify};
use spirhone::{Optimizer, Options};
use spirhone_filetest::split_flags;
use spirhone_spirv::{ExecutionModel, Op, instructions};

use crate::reference::Reference;
use crate::workload::{Module, Workload};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    workload: Workload,
    /// Judge spirv-opt's output in place of ours. A difference is then listed, and is no failure.
    #[arg(long)]
    peer: bool,
    /// Compare floats with the tolerance of fast math, whatever the flags.
    #[arg(long)]
    tolerant: bool,
    /// Try this many times as long on each module.
    #[arg(long, value_name = "N", default_value = "1")]
    effort: u32,
    /// List this many modules for each reason why verify could not tell.
    #[arg(long, value_name = "N", default_value = "1")]
    show: usize,
}

struct Row<'a> {
    module: &'a Module,
    /// Whether it has a vertex, fragment or compute stage.
    common_stage: bool,
    report: Report,
    time: Duration,
}

pub fn run(args: &Args) -> Result<()> {
    let flags = split_flags(&args.workload.flags);
    let optimizer = Options::parse(&flags)?;
    let mut options = spirhone::verify::options_for(&optimizer);
    (options.effort, options.fast_math) = (args.effort, options.fast_math || args.tolerant);
    let (reference, mut failures) = (args.peer.then(Reference::load).transpose()?, 0);
    for folder in &args.workload.folders {
        let mut modules = args.workload.selection.modules(folder)?;
        modules.retain(|module| !(args.peer && module.crashes_peer));
        let judge = |optimizer: &mut Optimizer, module| -> Result<Row> {
            let input = Module::words(module)?;
            let env = module.env.unwrap_or(TargetEnv::Spv1_6);
            let output = match &reference {
                Some(reference) => reference.optimize(&input, env, &flags).map_err(|cause| anyhow!(cause))?.0,
                None => optimizer.run(&input)?,
            };
            let start = ThreadTime::now();
            let report = verify(&input, &output, &options)?;
            Ok(Row { module, time: start.elapsed(), common_stage: has_common_stage(&input)?, report })
        };
        let rows: Vec<_> = modules.par_iter().map_init(|| Optimizer::new(optimizer.clone()), judge).collect();
        println!("{}", folder.display());
        for (module, row) in modules.iter().zip(&rows) {
            match row {
                Err(error) => println!("  FAILED {}: {error:#}", module.path.display()),
                Ok(Row { report: report @ Report { verdict: Verdict::Different(_), .. }, .. }) => {
                    println!("  {}: {report}", module.path.display())
                }
                Ok(_) => continue,
            }
            failures += 1;
        }
        summarize(&mut rows.into_iter().flatten().collect::<Vec<_>>(), args.show);
    }
    ensure!(failures == 0 || args.peer, "{failures} modules differ or were refused");
    Ok(())
}

fn has_common_stage(words: &[u32]) -> Result<bool> {
    use ExecutionModel as M;
    let mut entry_points =
        instructions(words)?.filter(|instruction| instruction.op() == Some(Op::EntryPoint));
    Ok(entry_points.any(|entry| matches!(M(entry.operands[0]), M::Vertex | M::Fragment | M::GLCompute)))
}

fn summarize(rows: &mut [Row], show: usize) {
    let mut reasons: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in rows.iter() {
        if let Verdict::Unknown(reason) = &row.report.verdict {
            reasons.entry(reason.split(';').next().unwrap_or_default()).or_default().push(row);
        }
    }
    for (reason, rows) in &reasons {
        println!("  {} could not tell: {reason}", rows.len());
        rows.iter().take(show).for_each(|row| println!("    {}: {}", row.module.path.display(), row.report));
    }
    let count = |test: fn(&Row) -> bool| rows.iter().filter(|row| test(row)).count();
    let (same, different) = (
        count(|row| row.report.verdict == Verdict::Same),
        count(|row| matches!(row.report.verdict, Verdict::Different(_))),
    );
    println!(
        "  {} modules: {same} same, {different} different, {} could not tell",
        rows.len(),
        rows.len() - same - different
    );
    let (common, judged) = (
        count(|row| row.common_stage),
        count(|row| row.common_stage && !matches!(row.report.verdict, Verdict::Unknown(_))),
    );
    let (reached, blocks) =
        rows.iter().fold((0, 0), |sum, row| (sum.0 + row.report.blocks_reached, sum.1 + row.report.blocks));
    let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
    println!(
        "  vertex, fragment and compute: a verdict on {judged} of {common}, {:.1}%",
        percent(judged, common)
    );
    println!("  blocks reached: {:.1}%", percent(reached, blocks));
    rows.sort_by_key(|row| row.time);
    let time = |share: usize| {
        rows.get((rows.len().max(1) - 1) * share / 100).map_or(0.0, |row| row.time.as_secs_f64() * 1e3)
    };
    println!(
        "  CPU time: median {:.1} ms, 90th percentile {:.1} ms, longest {:.0} ms",
        time(50),
        time(90),
        time(100)
    );
}
