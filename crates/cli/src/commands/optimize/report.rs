//! The text of `--print-all` and `--time-report`.

use std::time::Duration;

use spirhone::Report;
use spirhone::format::{DisassembleOptions, disassemble};

/// `None` if neither was asked for.
pub fn describe(name: &str, report: &Report) -> Option<String> {
    let mut lines = Vec::new();
    for snapshot in &report.snapshots {
        let text = disassemble(&snapshot.words, DisassembleOptions::default());
        lines.push(format!("; {name} after {}", snapshot.after));
        lines.push(text.unwrap_or_else(|error| format!("; {error}")));
    }
    if !report.passes.is_empty() {
        let row = |pass: &str, runs: u32, time: Duration, removed: i64| {
            format!("  {pass:<24} {runs:>6} {:>10.3} {removed:>9}", time.as_secs_f64() * 1e3)
        };
        let passes = || report.passes.iter();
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
