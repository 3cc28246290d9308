//! Ways to time a call, and the turns that they take so that each sees the same machine.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bench::timed;

const ROUNDS: usize = 41;
/// A timer that has used this much takes no more turns.
const BUDGET: Duration = Duration::from_millis(400);
/// A turn has so many calls that the cold caches at its start do not count.
const TURN: Duration = Duration::from_millis(3);

/// Makes a number of calls. Returns their time, and the words of the first module that a call gives.
type Calls<'a> = dyn FnMut(u32) -> Result<(Duration, usize)> + 'a;

pub struct Timer<'a>(Box<Calls<'a>>);

pub struct Timing {
    /// Of one call: the median of the turns.
    pub milliseconds: f64,
    pub words: usize,
}

/// Waits for a timer's process, which ends with its input.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

impl<'a> Timer<'a> {
    /// For a call that measures itself.
    pub fn reported(mut call: impl FnMut() -> Result<(Duration, usize)> + 'a) -> Self {
        Self(Box::new(move |calls| {
            (0..calls)
                .try_fold((Duration::ZERO, 0), |sum, _| call().map(|(time, words)| (sum.0 + time, words)))
        }))
    }

    /// This thread's CPU time.
    pub fn call(mut call: impl FnMut() -> Result<usize> + 'a) -> Self {
        Self(Box::new(move |calls| {
            let (words, time) = timed(|| (0..calls).try_fold(0, |_, _| call()));
            Ok((time, words?))
        }))
    }

    /// Wall time from spawn to exit. The file or folder `output` is removed after each run.
    pub fn process(mut command: Command, output: Option<PathBuf>) -> Self {
        // Cargo's search path would slow the loader down.
        command.env_remove("LD_LIBRARY_PATH").stdout(Stdio::null()).stderr(Stdio::null());
        // The status of `verify` when it cannot tell.
        let other_success = command.get_args().next().is_some_and(|first| first == "verify").then_some(2);
        Self::reported(move || {
            let start = Instant::now();
            let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
            let time = start.elapsed();
            ensure!(
                status.success() || status.code().is_some_and(|code| Some(code) == other_success),
                "{command:?} failed: {status}"
            );
            match &output {
                Some(folder) if folder.is_dir() => std::fs::remove_dir_all(folder)?,
                Some(file) if file.exists() => std::fs::remove_file(file)?,
                _ => {}
            }
            Ok((time, 0))
        })
    }

    /// One of `xtask/timers`.
    pub fn server(mut command: Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut server = Server(child.with_context(|| format!("cannot run {command:?}"))?);
        let mut replies = BufReader::new(server.0.stdout.take().context("a pipe")?).lines();
        Ok(Self(Box::new(move |calls| {
            let Server(child) = &mut server;
            writeln!(child.stdin.as_mut().context("a pipe")?, "{calls}")?;
            let reply = replies.next().with_context(|| format!("{command:?} failed"))??;
            let (nanoseconds, words) = reply.split_once(' ').context("a reply has two numbers")?;
            Ok((Duration::from_nanos(nanoseconds.parse()?), words.parse()?))
        })))
    }

    pub fn once(&mut self) -> Result<Duration> {
        Ok((self.0)(1)?.0)
    }
}

pub fn take_turns<const N: usize>(timers: [Option<Timer>; N]) -> Result<[Option<Timing>; N]> {
    let mut states =
        timers.map(|timer| timer.map(|timer| (timer, Vec::<Duration>::new(), Duration::ZERO, 0)));
    for _ in 0..ROUNDS {
        for (timer, times, spent, words) in states.iter_mut().flatten().filter(|state| state.2 < BUDGET) {
            let calls = times.last().map_or(1, |&last| TURN.div_duration_f64(last).clamp(1.0, 1e4) as u32);
            let time;
            (time, *words) = (timer.0)(calls)?;
            *spent += time;
            times.push(time / calls);
        }
    }
    Ok(states.map(|state| {
        let (_, mut times, _, words) = state?;
        times.sort();
        // Of two, the first also filled the buffers.
        Some(Timing { milliseconds: times[(times.len() - 1) / 2].as_secs_f64() * 1e3, words })
    }))
}
