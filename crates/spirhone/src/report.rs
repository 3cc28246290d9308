//! What a run says about itself, when asked.

use std::time::Duration;

use spirhone_opt::PassTotal;

use crate::format::{DisassembleOptions, disassemble};

/// What [`crate::Options::time_report`] and [`crate::Options::print_all`] ask for, about the last run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    pub passes: Vec<PassReport>,
    pub snapshots: Vec<Snapshot>,
}

/// The totals of one pass, over all functions and rounds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassReport {
    pub name: &'static str,
    pub runs: u32,
    pub time: Duration,
    /// Instructions removed, less those added.
    pub removed: i64,
}

impl PassReport {
    pub(crate) fn of(&PassTotal { name, runs, time, removed }: &PassTotal) -> Self {
        Self { name, runs, time, removed }
    }
}

/// The module as a pass left it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    pub after: &'static str,
    pub words: Vec<u32>,
}

impl Report {
    /// The text of `--print-all` and `--time-report` for a module called `name`. `None` if neither was asked for.
    pub fn describe(&self, name: &str) -> Option<String> {
        let mut lines = Vec::new();
        for snapshot in &self.snapshots {
            let text = disassemble(&snapshot.words, DisassembleOptions::default());
            lines.push(format!("; {name} after {}", snapshot.after));
            lines.push(text.unwrap_or_else(|error| format!("; {error}")));
        }
        if !self.passes.is_empty() {
            let row = |pass: &str, runs: u32, time: Duration, removed: i64| {
                format!("  {pass:<24} {runs:>6} {:>10.3} {removed:>9}", time.as_secs_f64() * 1e3)
            };
            let passes = || self.passes.iter();
            lines.push(format!("{name}\n  {:<24} {:>6} {:>10} {:>9}", "pass", "runs", "ms", "removed"));
            lines.extend(passes().map(|pass| row(pass.name, pass.runs, pass.time, pass.removed)));
            lines.push(row(
                "total",
                passes().map(|pass| pass.runs).sum(),
                passes().map(|pass| pass.time).sum(),
                passes().map(|pass| pass.removed).sum(),
            ));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
