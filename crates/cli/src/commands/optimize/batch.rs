//! Many modules on all cores. Each thread holds one module at a time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use indicatif::{DecimalBytes, HumanCount, ProgressBar, ProgressStyle};
use spirhone::Options;

use super::Worker;
use crate::input::{Found, find_modules, is_assembly, is_standard_stream};
use crate::output;

const MOST_IN_A_RUN: usize = 32;

pub struct Job {
    pub input: PathBuf,
    pub output: PathBuf,
}

pub fn run(options: &Options, inputs: &[PathBuf], folder: &Path, threads: usize) -> Result<ExitCode> {
    let start = Instant::now();
    ensure!(
        !inputs.iter().any(|input| is_standard_stream(input)),
        "standard input has no name in --out-dir; use -o"
    );
    let found = find_modules(inputs, Some(folder));
    let total = found.len();
    let jobs = plan(found.into_iter().filter_map(|found| found.inspect_err(output::report).ok()), folder)?;
    output::create_folder(folder)?;

    // The bar hides itself unless standard error is a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} modules, {eta} left")?;
    let bar = ProgressBar::new(jobs.len() as u64).with_style(style);
    let [next, done, words_in, words_out] = [0; 4].map(AtomicUsize::new);
    rayon::ThreadPoolBuilder::new().num_threads(threads.min(jobs.len())).build()?.broadcast(|context| {
        let mut worker = Worker::new(options.clone());
        for job in std::iter::from_fn(|| take_run(&jobs, &next, context.num_threads())).flatten() {
            let result = work(&mut worker, job);
            worker.notes.drain(..).for_each(|note| bar.suspend(|| output::note(note)));
            match result {
                Ok(input_words) => {
                    done.fetch_add(1, Relaxed);
                    words_in.fetch_add(input_words, Relaxed);
                    words_out.fetch_add(worker.words.len(), Relaxed);
                }
                Err(error) => bar.suspend(|| output::report(&error)),
            }
            bar.inc(1);
        }
    });
    bar.finish_and_clear();

    let done = done.into_inner();
    let [before, after] = [words_in, words_out].map(|words| DecimalBytes(words.into_inner() as u64 * 4));
    output::note(format_args!(
        "optimized {} module{} in {:.2} s, from {before} to {after}{}",
        HumanCount(done as u64),
        if done == 1 { "" } else { "s" },
        start.elapsed().as_secs_f64(),
        if done == total { String::new() } else { format!("; {} failed", total - done) }
    ));
    Ok(if done == total { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Takes the next few jobs, and fewer towards the end. Neighbours share a folder, whose lock two threads would
/// wait for.
fn take_run<'a>(jobs: &'a [Job], next: &AtomicUsize, threads: usize) -> Option<&'a [Job]> {
    let end = |start: usize| start + ((jobs.len() - start) / (16 * threads)).clamp(1, MOST_IN_A_RUN);
    let start = next.fetch_update(Relaxed, Relaxed, |start| (start < jobs.len()).then(|| end(start))).ok()?;
    Some(&jobs[start..end(start)])
}

/// Names each output. Refuses the whole batch if one file would overwrite another's input or output.
pub fn plan(found: impl Iterator<Item = Found>, folder: &Path) -> Result<Vec<Job>> {
    let name =
        |relative: PathBuf| if is_assembly(&relative) { relative.with_extension("spv") } else { relative };
    let jobs: Vec<_> =
        found.map(|found| Job { input: found.path, output: folder.join(name(found.relative)) }).collect();
    let (mut writers, mut places) = (HashMap::with_capacity(jobs.len()), output::Places::default());
    for job in &jobs {
        if let Some(other) = writers.insert(places.of(&job.output), job) {
            let [other, input, output] = [&other.input, &job.input, &job.output].map(|path| path.display());
            bail!("{other} and {input} would both be written to {output}");
        }
    }
    // Only an existing folder can hold inputs.
    for job in if folder.exists() { &jobs[..] } else { &[] } {
        let writer = writers.get(&places.of(&job.input));
        if let Some(other) = writer.filter(|writer| writer.input != job.input) {
            bail!(
                "the output of {} would overwrite the input {}",
                other.input.display(),
                job.input.display()
            );
        }
    }
    Ok(jobs)
}

/// Returns the size of the input in words.
fn work(worker: &mut Worker, job: &Job) -> Result<usize> {
    let input = worker.optimize(&job.input)?;
    output::create_folder_of(&job.output)?;
    output::write_module(&job.output, &worker.words)?;
    Ok(input.words.len())
}
