//! Decides which loops to unroll.
//!
//! The trip count comes from running the loop's constant part, so any form of counter and of exit
//! test will do. Other exits stay in each copy, which makes the count an upper bound only.

use spirhone_ir::cfg::{ExitTest, Unrolling};
use spirhone_ir::{Block, Func, Id, Module, Table, limits};
use spirhone_spirv::{LoopControl, Op, StorageClass};

use crate::analysis::Simulator;
use crate::{Context, Goal};

/// The most iterations that are simulated: for a loop marked `Unroll`, and for any other.
const MAX_MARKED_TRIPS: u32 = 4096;
const MAX_TRIPS: u32 = 32;

/// Levels of a nest that are unrolled between two simplifications.
const MAX_LEVELS: usize = 4;

/// Instructions that unrolling may add unasked, and where it frees a local array from memory.
const FREE_GROWTH: usize = 12;
const ARRAY_GROWTH: usize = 200;

#[derive(Default)]
pub struct Unroller {
    simulator: Simulator,
    /// The loops around one that is unrolled in this round.
    waiting: Table<Block, bool>,
}

/// What one iteration holds.
#[derive(Default)]
struct Body {
    size: usize,
    /// What is left of it once the counters are constants.
    remaining: usize,
    indexes_local: bool,
    indexes_handle: bool,
    depth: u32,
}

impl Unroller {
    /// Unrolls the loops that are worth it, from the inside out. `partial` also takes those that
    /// stay loops, which is done once, last. Leaves operands unresolved.
    pub fn run(&mut self, m: &mut Module, cx: &mut Context, func: Func, partial: bool) -> bool {
        let (start, blocks) = (m.id_bound(), m[func].blocks.len());
        let mut changed = false;
        for _ in 0..MAX_LEVELS {
            let Some(outer_loops_wait) = self.unroll_level(m, cx, func, partial) else { break };
            changed = true;
            // Much new code is simplified before it is copied again.
            if !outer_loops_wait || partial || m.id_bound() - start > 8 * blocks {
                break;
            }
            m.resolve_body(func);
        }
        changed
    }

    /// Unrolls loops that do not contain each other, if any. Returns whether some are in loops.
    fn unroll_level(&mut self, m: &mut Module, cx: &mut Context, func: Func, partial: bool) -> Option<bool> {
        self.waiting.clear();
        let mut plans: Vec<(Block, Unrolling)> = Vec::new();
        for header in super::headers(m, func) {
            // Every loop has been judged for full unrolling by the time of the partial run.
            if partial && factor(m, cx, header).is_none() && cx.remarks.is_none() {
                continue;
            }
            if !self.waiting.get(header) {
                match self.plan(m, cx, func, header, partial) {
                    Ok(plan) => plans.push((header, plan)),
                    Err(reason) => {
                        if partial {
                            cx.remark(m[header].label, reason);
                        }
                        continue;
                    }
                }
            }
            // All the way out, since a loop that never repeats is not among the headers.
            let mut outer = m.outer_loop(header);
            while outer.is_some() && !self.waiting.get(outer) {
                self.waiting.set(outer, true);
                outer = m.outer_loop(outer);
            }
        }
        let outer_loops_wait = plans.iter().any(|plan| m.outer_loop(plan.0).is_some());
        // With one exit, the last copy dominates what follows just as the loop did.
        let keeps_its_exit = |&(header, plan): &(Block, Unrolling)| {
            let merge = &m[m[header].merge()];
            let Unrolling::Full { test, .. } = plan else { return false };
            merge.preds() == [test.block] && !merge.is_loop_header()
        };
        let (mut ready, mut open): (Vec<_>, Vec<_>) = plans.into_iter().partition(keeps_its_exit);
        super::close(m, func, &mut open);
        ready.append(&mut open);
        if ready.is_empty() {
            return None;
        }
        super::carry_out(m, func, &ready, |m, blocks, plan| m.unroll(blocks, plan, &mut cx.cloner));
        Some(outer_loops_wait)
    }

    fn plan(
        &mut self,
        m: &Module,
        cx: &mut Context,
        func: Func,
        header: Block,
        partial: bool,
    ) -> Result<Unrolling, &'static str> {
        let control = LoopControl(m.merge_control(header)[0]);
        if control.contains(LoopControl::DontUnroll) {
            return Err("it is marked DontUnroll");
        }
        if !m.can_unroll(header) {
            return Err("it continues from inside a switch");
        }
        let marked = control.contains(LoopControl::Unroll) || cx.goal == Goal::Legality;
        let factor = partial.then(|| factor(m, cx, header)).flatten();
        let limit = if marked || factor.is_some() { MAX_MARKED_TRIPS } else { MAX_TRIPS };
        let trips = self.trip_count(m, cx, func, header, limit);
        if trips.is_none() && factor.is_none() {
            return Err("its trip count is not a known, small constant");
        }
        let body = self.measure(m, cx, func, header);
        if body.depth + 2 > limits::PORTABLE_NESTING {
            return Err("control flow would nest too deeply");
        }
        let Some(factor) = factor else {
            let (test, repeats) = trips.expect("a count or a factor");
            // The last iteration of a loop that tests at its top is only that test.
            let copies = repeats as usize + usize::from(test.block != header);
            let allowed = match cx.goal {
                Goal::Size => 0,
                Goal::Legality if body.indexes_handle => usize::MAX,
                _ if control.contains(LoopControl::Unroll) => usize::MAX,
                _ if body.indexes_local => ARRAY_GROWTH,
                _ => FREE_GROWTH,
            };
            if partial || (repeats > 0 && (copies * body.remaining).saturating_sub(body.size) > allowed) {
                return Err("the code would grow too much");
            }
            let fits = (repeats as usize + 1) * m[m[header].merge()].preds().len() < limits::PREDECESSORS;
            return (fits && cx.try_grow(repeats as usize * body.size))
                .then_some(Unrolling::Full { test, repeats })
                .ok_or("the growth budget is spent");
        };
        let test = trips.map(|(test, repeats)| (test, repeats % factor));
        let fits = factor as usize * m[m[header].merge()].preds().len() < limits::PREDECESSORS;
        (fits && cx.try_grow(factor as usize * body.size))
            .then_some(Unrolling::Partial { factor, test })
            .ok_or("the growth budget is spent")
    }

    fn trip_count(
        &mut self,
        m: &Module,
        cx: &Context,
        func: Func,
        header: Block,
        limit: u32,
    ) -> Option<(ExitTest, u32)> {
        let counted = super::exit_tests(m, func, header).filter_map(|test| {
            self.simulator.enter(cx.floats, header);
            Some((test, self.simulator.repeats(m, test, limit)?))
        });
        counted.min_by_key(|count| count.1)
    }

    fn measure(&mut self, m: &Module, cx: &Context, func: Func, header: Block) -> Body {
        self.simulator.enter(cx.floats, header);
        self.simulator.advance(m);
        let mut body = Body::default();
        for &block in super::blocks(m, func, header) {
            body.depth = body.depth.max(m[block].at.depth.into());
            let control = 1 + usize::from(m[block].is_header()) + m.phis(block).count();
            body.size += control;
            let decided = m
                .args(m.terminator(block))
                .first()
                .is_none_or(|&condition| self.simulator.is_known(m, condition));
            body.remaining +=
                if block == header || (decided && m[block].at.parent == header) { 0 } else { control };
            for id in m.work(block) {
                body.size += 1;
                let mut is_counter = |index: Id| !m.is_constant(index) && self.simulator.is_known(m, index);
                if m.op(id) == Op::AccessChain && m.args(id)[1..].iter().any(|&index| is_counter(index)) {
                    let is_local = m.storage_class(m.ty(id)) == Some(StorageClass::Function);
                    // A constant table costs nothing to set up, so little is gained by being rid of it.
                    let is_table = m.op(m.arg(id, 0)) == Op::Variable && !m.args(m.arg(id, 0)).is_empty();
                    body.indexes_local |= is_local && !is_table;
                    body.indexes_handle |= is_local
                        && m.pointee(m.ty(id))
                            .is_some_and(|ty| m.traits(ty).contains(spirhone_ir::Traits::OPAQUE));
                    body.remaining += usize::from(!is_local);
                } else if !self.simulator.is_known(m, id) {
                    body.remaining += 1;
                }
            }
        }
        body
    }
}

/// The factor by which a loop that stays is to be unrolled, if any.
fn factor(m: &Module, cx: &Context, header: Block) -> Option<u32> {
    let factor = partial_count(m, header).unwrap_or(cx.settings.partial_unroll);
    (cx.goal == Goal::Speed && factor > 1).then_some(factor)
}

/// The factor of a `PartialCount` control. Parameters follow the mask in the order of their bits.
fn partial_count(m: &Module, header: Block) -> Option<u32> {
    use LoopControl as L;
    let control = m.merge_control(header);
    let before =
        L::DependencyLength | L::MinIterations | L::MaxIterations | L::IterationMultiple | L::PeelCount;
    L(control[0])
        .contains(L::PartialCount)
        .then(|| control[1 + (control[0] & before.0).count_ones() as usize])
}
