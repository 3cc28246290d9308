//! The order of the passes over one function.

use spirhone_ir::{Func, Module};

use super::{MAX_ROUNDS, Pipeline};
use crate::passes::loops::unswitch;
use crate::passes::selects;
use crate::passes::simplify::{self, Phase};
use crate::{Goal, Work};

/// Up to this many copies of a function are simplified sooner than it and then they are.
const FEW_CALLS: u32 = 3;

/// What the early walks leave for the steps that finish a function.
#[derive(Clone, Copy)]
pub(super) struct Leftovers {
    pub dead_code: bool,
    /// The last walk cut edges, so that memory may have more to tell.
    pub cut_edges: bool,
}

impl Pipeline {
    /// The steps that expose work for each other.
    pub(super) fn simplify_fully(&mut self, m: &mut Module, func: Func) -> Leftovers {
        self.promote(m, func);
        let mut outcome = self.simplify(m, func, Phase::Early);
        self.remove_dead_code(m, func);
        let (mut exposes_locals, mut walks) = (false, 1);
        while walks < MAX_ROUNDS {
            exposes_locals |= outcome.freed_locals || outcome.cut_edges;
            // Promotion waits until the walk has seen the indices that unrolling made constant.
            let changed = self.unroll(m, func, false)
                || (std::mem::take(&mut exposes_locals)
                    && (!outcome.locals_are_pinned || self.cx.goal == Goal::Legality)
                    && self.promote(m, func));
            let has_late_walk = self.cx.does(Work::DEAD_CODE) && self.cx.goal != Goal::Legality;
            if !changed && (has_late_walk || !outcome.cut_edges) {
                break;
            }
            outcome = self.simplify(m, func, Phase::Early);
            walks += 1;
        }
        // Between walks there is too little dead code to be worth a pass.
        Leftovers { dead_code: walks > 1, cut_edges: outcome.cut_edges }
    }

    /// Readies a function to be copied to its calls.
    pub(super) fn prepare_to_copy(&mut self, m: &mut Module, func: Func) {
        let node = &self.calls[func];
        if node.calls > FEW_CALLS || node.makes_calls || self.cx.goal != Goal::Speed {
            self.simplify_and_sweep(m, func);
        } else if self.promote(m, func) {
            m.resolve_body(func);
        }
    }

    pub(super) fn simplify_and_sweep(&mut self, m: &mut Module, func: Func) {
        if self.simplify_fully(m, func).dead_code {
            self.remove_dead_code(m, func);
        }
    }

    fn promote(&mut self, m: &mut Module, func: Func) -> bool {
        !m[func].locals.is_empty()
            && self.cx.does(Work::PROMOTE_LOCALS | Work::SPLIT_AGGREGATES)
            && self
                .pass_before_walk("promote locals", m, func, |this, m| this.promoter.run(m, &this.cx, func))
    }

    /// Runs a pass that leaves operands unresolved, which the forward walk does not mind.
    fn pass_before_walk(
        &mut self,
        name: &'static str,
        m: &mut Module,
        func: Func,
        pass: impl FnOnce(&mut Self, &mut Module) -> bool,
    ) -> bool {
        let resolves = !self.cx.does(Work::SIMPLIFY) || !self.cx.does(Work::DEAD_CODE);
        let mut trace = std::mem::take(&mut self.trace);
        trace.expects_aliases = true;
        let changed = trace.pass_on(name, m, func, |m| {
            let changed = pass(self, m);
            if changed && resolves {
                m.resolve_body(func);
            }
            changed
        });
        trace.expects_aliases = false;
        self.trace = trace;
        changed
    }

    /// The steps that finish a function that stays.
    pub(super) fn polish(&mut self, m: &mut Module, func: Func, mut left: Leftovers) {
        let has_branches = m[func].blocks.len() > 1;
        if has_branches && self.cx.does(Work::HOIST_INVARIANTS) {
            self.trace.pass_on("hoist invariants", m, func, |m| {
                self.hoister.run(m, &mut self.cx, &mut self.speculation, func)
            });
        }
        if has_branches && self.cx.does(Work::UNSWITCH) {
            self.trace.pass_on("unswitch", m, func, |m| unswitch::run(m, &mut self.cx, func));
        }
        if self.unroll(m, func, true) {
            m.resolve_body(func);
            left = self.simplify_fully(m, func);
        }
        if left.dead_code {
            self.remove_dead_code(m, func);
        }
        let mut cut_edges = left.cut_edges;
        let ends_invocation = self.calls[func].is_entry_only && self.calls[func].calls == 0;
        if self.cx.does(Work::DEAD_WRITES)
            && self.trace.pass_on("dead writes", m, func, |m| {
                self.dead_writes.run(m, &mut self.cx, func, ends_invocation)
            })
        {
            self.remove_dead_code(m, func);
        }
        let converts = has_branches && self.cx.does(Work::CONVERT_IFS);
        let converted = converts
            && self.pass_before_walk("convert ifs", m, func, |this, m| {
                selects::run(m, &mut this.cx, &mut this.speculation, func)
            });
        if !self.cx.does(Work::DEAD_CODE) {
            self.tidy(m, func);
        }
        for _ in 0..if self.cx.does(Work::DEAD_CODE) { MAX_ROUNDS } else { 0 } {
            // Memory has nothing new to tell unless the graph changed.
            let outcome = self.simplify(m, func, Phase::Late { forwards_memory: cut_edges });
            cut_edges = outcome.cut_edges;
            if outcome.changed || converted {
                self.remove_dead_code(m, func);
            }
            if !cut_edges {
                break;
            }
        }
        self.trace.pass_on("localize handles", m, func, |m| self.handles.run(m, func));
    }

    fn simplify(&mut self, m: &mut Module, func: Func, phase: Phase) -> simplify::Outcome {
        if !self.cx.does(Work::SIMPLIFY) {
            return simplify::Outcome::default();
        }
        self.trace.pass_on("simplify", m, func, |m| {
            let outcome = self.simplifier.run(m, &mut self.cx, func, phase);
            // A selection whose branch is resolved is no longer valid as it stands.
            if outcome.cut_edges {
                m.tidy(func);
            }
            outcome
        })
    }

    fn tidy(&mut self, m: &mut Module, func: Func) {
        if m[func].blocks.len() > 1 && self.cx.does(Work::MERGE_BLOCKS) {
            self.trace.pass_on("merge blocks", m, func, |m| m.tidy(func));
        }
    }

    pub(super) fn remove_dead_code(&mut self, m: &mut Module, func: Func) {
        if self.cx.does(Work::DEAD_CODE | Work::DEAD_COMPONENTS) {
            self.trace.pass_on("dead code", m, func, |m| self.dead_code.run(m, &mut self.cx, func));
        }
        self.tidy(m, func);
    }

    fn unroll(&mut self, m: &mut Module, func: Func, partial: bool) -> bool {
        let is_wanted = m[func].blocks.len() > 1 && self.cx.does(Work::UNROLL);
        is_wanted
            && self.pass_before_walk("unroll", m, func, |this, m| {
                this.unroller.run(m, &mut this.cx, func, partial)
            })
    }
}
