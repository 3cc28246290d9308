//! Lavapipe's pipeline creation time and run time for the input, spirv-opt's output and ours.

use anyhow::{Result, anyhow, ensure};
use spirhone_driver::{Inputs, Job, Outcome, Settings, Worker};
use spirhone_filetest::split_flags;

use crate::reference::Reference;
use crate::workload::{Module, Workload};

/// Runs after the first. The fastest counts.
const REPEATS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    workload: Workload,
}

/// Seconds of processor time: in the creation call, in the compilation left to the first run, and in a run.
type Times = [f64; 3];

pub fn run(args: &Args) -> Result<()> {
    let (reference, flags) = (Reference::load()?, split_flags(&args.workload.flags));
    // A device keeps the sampling code that it has compiled, so each version has its own.
    let settings = Settings { optimizes: true, ..Settings::new(crate::tools::prefix()?) };
    let mut workers = [(); 3].map(|()| Worker::new(settings.clone()));
    for folder in &args.workload.folders {
        let pipelines = args.workload.selection.pipelines(folder)?;
        let mut rows = Vec::new();
        for pipeline in &pipelines {
            match measure(&reference, &mut workers, pipeline, &flags) {
                Ok(row) => rows.push(row),
                Err(error) => println!("  left out {}: {error:#}", pipeline[0].path.display()),
            }
        }
        ensure!(!rows.is_empty(), "nothing in {} could be timed", folder.display());
        println!(
            "{}: {} of {} pipelines; geometric means, in ms",
            folder.display(),
            rows.len(),
            pipelines.len()
        );
        println!("  {:<20}{:>10}{:>10}{:>10}{:>18}", "", "input", "spirv-opt", "ours", "ours / spirv-opt");
        for (column, title) in ["creation call", "with the first run", "a later run"].into_iter().enumerate()
        {
            let mean = |version: usize| {
                let logarithms = rows.iter().map(|row| row[version][column].max(1e-9).ln());
                1e3 * (logarithms.sum::<f64>() / rows.len() as f64).exp()
            };
            let [input, peer, ours] = [0, 1, 2].map(mean);
            println!("  {title:<20}{input:>10.3}{peer:>10.3}{ours:>10.3}{:>18.3}", ours / peer);
        }
    }
    Ok(())
}

fn measure(
    reference: &Reference,
    workers: &mut [Worker; 3],
    pipeline: &[Module],
    flags: &[String],
) -> Result<Vec<Times>> {
    ensure!(pipeline.iter().all(|module| !module.crashes_peer), "spirv-opt crashes on it");
    let (inputs, mut job) = super::plan(reference, pipeline, Inputs { rounds: 1, ..Inputs::default() })?;
    job.groups = job.groups.repeat(1 + REPEATS);
    job.objects.iter_mut().for_each(|object| object.contents.resize(1 + REPEATS, object.contents[0].clone()));
    let (peer, ours) =
        (super::optimize_with_peer(reference, &inputs, flags)?, super::optimize(&inputs, flags)?);
    let time =
        |(worker, job): (&mut Worker, Job)| times(&worker.run(&job)?.map_err(|failure| anyhow!(failure))?);
    workers.iter_mut().zip([inputs, peer, ours].map(|modules| job.with_modules(&modules))).map(time).collect()
}

fn times(outcome: &Outcome) -> Result<Times> {
    ensure!(!outcome.rounds[0].is_empty(), "it draws or writes nothing");
    let fastest = outcome.run_times[1..].iter().min().expect("several runs");
    Ok([outcome.creation_time, outcome.creation_time + outcome.run_times[0], *fastest]
        .map(|time| time.as_secs_f64()))
}
