//! The report on many modules.

use std::time::Duration;

use maud::{Markup, html};

use super::page::{Page, cell, change_cell, count, count_cell, milliseconds, section, sortable_head};
use super::summary::Summary;
use super::with_steps;
use crate::optimizer::in_host_order;
use crate::{Error, Optimizer, Options};

const COLUMNS: &[&str] =
    &["Module", "Instructions", "after", "change", "Bytes", "after", "change", "Loops", "after", "ms"];

/// A sortable table with a row for each module, under their totals. It keeps no module.
pub struct Table {
    optimizer: Optimizer,
    summary: Summary,
    rows: Vec<Markup>,
    problems: Vec<String>,
}

impl Table {
    /// If `options` have no step, they get `-O`.
    pub fn new(options: &Options) -> Result<Self, Error> {
        let optimizer = Optimizer::new(Options { time_report: true, ..with_steps(options)? });
        Ok(Self { optimizer, summary: Summary::default(), rows: Vec::new(), problems: Vec::new() })
    }

    /// Optimizes a module in either byte order, and gives it a row unless that fails.
    pub fn add(&mut self, name: &str, words: &[u32]) -> Result<(), Error> {
        let words = &*in_host_order(words);
        let result = self.optimizer.run(words)?;
        let [before, after] = self.summary.add(words, &result)?;
        let passes = &self.optimizer.report().passes;
        self.summary.add_passes(passes);
        self.problems.extend(self.optimizer.warnings().iter().map(|warning| format!("{name}: {warning}")));
        let time: Duration = passes.iter().map(|pass| pass.time).sum();
        self.rows.push(html! { tr {
            td { bdi { (name) } }
            @for (before, after) in [(before.instructions, after.instructions), (before.bytes, after.bytes)] {
                (count_cell(before)) (count_cell(after)) (change_cell(before, after))
            }
            (count_cell(before.loops)) (count_cell(after.loops)) (cell(time.as_nanos(), milliseconds(time)))
        } });
        Ok(())
    }

    /// Lists a module that has no row, in the caller's words.
    pub fn add_problem(&mut self, message: impl Into<String>) {
        self.problems.push(message.into());
    }

    /// The page.
    pub fn render(&self, title: &str) -> String {
        let table = html! {
            .card { table.modules { (sortable_head(COLUMNS)) tbody { @for row in &self.rows { (row) } } } }
        };
        let problems =
            html! { .card.short { @for problem in &self.problems { p.warning { bdi { (problem) } } } } };
        let body = html! {
            (self.summary.render())
            @if !self.problems.is_empty() { (section(&format!("Problems ({})", count(self.problems.len())), problems)) }
            (section(&format!("Modules ({})", count(self.rows.len())), table))
        };
        Page { title, body }.render()
    }
}
