//! A batch on one thread and on two.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::timer::Timer;
use crate::workload::Selection;

const ROUNDS: usize = 5;

pub fn measure(program: &Path, folder: &Path, work: &Path) -> Result<()> {
    let modules = Selection::default().modules(folder)?;
    let sizes = modules.iter().map(|module| Ok(module.path.metadata()?.len())).collect::<Result<Vec<_>>>()?;
    let (total, largest) =
        (sizes.iter().sum::<u64>() as f64, sizes.iter().max().map_or(0.0, |&it| it as f64));
    println!(
        "{}: {} modules, {:.1} MB, the largest {:.2} MB",
        folder.display(),
        sizes.len(),
        total / 1e6,
        largest / 1e6
    );

    // Each run has a new folder, and none is removed meanwhile: a file system is slow to reuse what it has just freed.
    let batch = |threads: usize| -> Result<Command> {
        let mut command = Command::new(program);
        let output = tempfile::tempdir_in(work)?.keep().join("out");
        command.arg("-O").arg(folder).arg("--out-dir").arg(output).arg(format!("-j{threads}"));
        Ok(command)
    };
    let mut best = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        for (best, threads) in best.iter_mut().zip(1..) {
            *best = Timer::process(batch(threads)?, None).once()?.min(*best);
        }
    }
    let [one, two] = best.map(|time| time.as_secs_f64());
    let peak = peak_memory(batch(2)?)?;
    println!("  -j1 {one:.3} s, -j2 {two:.3} s: {:.2} times faster; peak memory at -j2 {peak}\n", one / two);
    Ok(())
}

/// The last high-water mark that Linux shows before the process ends.
fn peak_memory(mut command: Command) -> Result<String> {
    let (mut child, mut peak) = (command.stderr(Stdio::null()).spawn()?, "unknown".to_owned());
    while child.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(1));
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let mark = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = mark.map_or(peak, |mark| mark.trim().to_owned());
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok(peak)
}
