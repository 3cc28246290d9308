//! Sizes, the instruction mix and the steps, of one module or summed over many.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use spirhone_spirv::Op;

use super::page::{bar, cell, count, count_cell, milliseconds, sortable_head, tile};
use crate::stats::Stats;
use crate::{Error, PassReport};

/// Each figure is a pair: before and after.
#[derive(Default)]
pub struct Summary {
    pub instructions: [usize; 2],
    pub bytes: [usize; 2],
    pub loops: [usize; 2],
    blocks: [usize; 2],
    functions: [usize; 2],
    mix: BTreeMap<&'static str, [usize; 2]>,
    passes: Vec<PassReport>,
}

impl Summary {
    pub fn of(before: &[u32], after: &[u32]) -> Result<Self, Error> {
        let mut summary = Self::default();
        summary.add(before, after).map(|_| summary)
    }

    pub fn add(&mut self, before: &[u32], after: &[u32]) -> Result<[Stats; 2], Error> {
        Ok([self.add_side(0, before)?, self.add_side(1, after)?])
    }

    fn add_side(&mut self, side: usize, words: &[u32]) -> Result<Stats, Error> {
        let stats =
            Stats::visit(words, |op| self.mix.entry(op.map_or("unknown", Op::name)).or_default()[side] += 1)?;
        self.instructions[side] += stats.instructions;
        self.bytes[side] += stats.bytes;
        self.loops[side] += stats.loops;
        self.blocks[side] += stats.blocks;
        self.functions[side] += stats.functions;
        Ok(stats)
    }

    pub fn add_passes(&mut self, passes: &[PassReport]) {
        for pass in passes {
            match self.passes.iter_mut().find(|total| total.name == pass.name) {
                Some(total) => {
                    total.runs += pass.runs;
                    total.time += pass.time;
                    total.removed += pass.removed;
                }
                None => self.passes.push(pass.clone()),
            }
        }
    }

    pub fn render(&self) -> Markup {
        let figures = [
            ("Instructions", self.instructions),
            ("Bytes", self.bytes),
            ("Blocks", self.blocks),
            ("Loops", self.loops),
            ("Functions", self.functions),
        ];
        html! {
            .tiles { @for (label, [before, after]) in figures { (tile(label, before, after)) } }
            .pair { (self.render_mix()) @if !self.passes.is_empty() { (self.render_passes()) } }
        }
    }

    fn render_mix(&self) -> Markup {
        let mut rows: Vec<_> =
            self.mix.iter().map(|(name, &[before, after])| (name, before, after)).collect();
        rows.sort_by_key(|&(_, before, after)| Reverse(before.max(after)));
        let most = rows.first().map_or(0, |&(_, before, after)| before.max(after)) as f64;
        html! {
            .card { h3 { "Instruction mix" } .short { table.mix {
                (sortable_head(&["Opcode", "Before", "After", ""]))
                tbody { @for (name, before, after) in rows { tr {
                    td { (name) } (count_cell(before)) (count_cell(after))
                    td.bars { (bar("was", before as f64, most)) (bar("is", after as f64, most)) }
                } } }
            } } }
        }
    }

    fn render_passes(&self) -> Markup {
        let times = || self.passes.iter().map(|pass| pass.time);
        let longest = times().max().unwrap_or_default().as_secs_f64();
        html! {
            .card { h3 { "Steps, " (milliseconds(times().sum::<Duration>())) " ms in all" } .short { table.steps {
                (sortable_head(&["Step", "Runs", "Removed", "ms", ""]))
                tbody { @for pass in &self.passes { tr {
                    td { (pass.name) } (count_cell(pass.runs as usize))
                    (cell(pass.removed, html! { @if pass.removed < 0 { "-" } (count(pass.removed.unsigned_abs() as usize)) }))
                    (cell(pass.time.as_nanos(), milliseconds(pass.time)))
                    td.bars { (bar("is", pass.time.as_secs_f64(), longest)) }
                } } }
            } } }
        }
    }
}
