//! The order of the passes over a module.

mod function;
mod size;

use spirhone_ir::{Func, Module};

use crate::analysis::CallGraph;
use crate::passes::dead_code::DeadCode;
use crate::passes::dead_globals::{self, DeadGlobals};
use crate::passes::dead_writes::DeadWrites;
use crate::passes::handles::Handles;
use crate::passes::inline::{self, Inliner};
use crate::passes::localize::Localizer;
use crate::passes::loops::hoist::Hoister;
use crate::passes::loops::unroll::Unroller;
use crate::passes::simplify::Simplifier;
use crate::passes::speculation::Speculation;
use crate::passes::ssa::Promoter;
use crate::{Context, Goal, Refusal, Step, Trace, Transform, Work};

/// A function is simplified again while a step exposes more, this many times at most.
const MAX_ROUNDS: usize = 10;

/// Runs steps on modules, and keeps its buffers between them.
#[derive(Default)]
pub struct Pipeline {
    pub cx: Context,
    pub trace: Trace,
    calls: CallGraph,
    inliner: Inliner,
    localizer: Localizer,
    promoter: Promoter,
    simplifier: Simplifier,
    unroller: Unroller,
    hoister: Hoister,
    speculation: Speculation,
    dead_writes: DeadWrites,
    dead_code: DeadCode,
    dead_globals: DeadGlobals,
    handles: Handles,
}

impl Pipeline {
    pub fn run(&mut self, m: &mut Module, step: &Step) -> Result<(), Refusal> {
        match step {
            Step::Optimize(work, goal) => {
                self.optimize(m, *work, *goal);
                if *goal == Goal::Size {
                    self.shrink_declarations(m);
                }
            }
            Step::Transform(transform) => self.transform(m, transform)?,
            Step::Legalize => self.legalize(m)?,
        }
        Ok(())
    }

    pub fn transform(&mut self, m: &mut Module, transform: &Transform) -> Result<(), Refusal> {
        self.trace.pass(transform.name(), m, |m| transform.run(m, &mut self.cx).err()).map_or(Ok(()), Err)
    }

    pub fn optimize(&mut self, m: &mut Module, work: Work, goal: Goal) {
        self.cx.begin(m, work, goal);
        self.dead_code.begin_module();
        self.handles.begin_module(m);
        self.find_calls(m);
        if self.cx.floats.may_be_fast() {
            self.trace.pass("mark invariants", m, crate::passes::invariance::mark);
        }
        self.cx.allow_growth_for(self.calls.order.iter().map(|&func| self.calls[func].size as usize).sum());
        if self.cx.does(Work::INLINE) && self.calls.order.len() > 1 {
            self.inline(m);
            if goal == Goal::Size {
                self.shrink_functions(m);
            }
        }
        if self.cx.does(Work::PRIVATE_TO_LOCAL | Work::GATHER_OUTPUTS) {
            self.trace.pass("localize globals", m, |m| self.localizer.run(m, &self.cx, &self.calls));
        }
        let order = std::mem::take(&mut self.calls.order);
        let mut had_calls = false;
        for &func in &order {
            if m[func].blocks.is_empty() {
                continue;
            }
            let left = self.simplify_fully(m, func);
            self.polish(m, func, left);
            if self.calls[func].calls > 0 {
                self.cx.memory.summarize(m, func);
                had_calls = true;
            }
        }
        self.calls.order = order;
        if had_calls {
            self.find_calls(m);
        }
        if work.contains(Work::DEAD_GLOBALS) {
            self.remove_dead_globals(m);
        }
    }

    /// [`Self::optimize`] for a module that had it before, and has had a few edits since. It saves the
    /// first walk, which only prepares the last.
    pub fn retouch(&mut self, m: &mut Module, work: Work, goal: Goal) {
        let only = m.functions().next().filter(|_| m.functions().count() == 1);
        let Some(func) = only else { return self.optimize(m, work, goal) };
        self.cx.begin(m, work, goal);
        self.dead_code.begin_module();
        self.remove_dead_code(m, func);
        if self.cx.does(Work::SIMPLIFY) {
            self.handles.begin_module(m);
            self.find_calls(m);
            self.polish(m, func, function::Leftovers { dead_code: false, cut_edges: true });
        }
    }

    /// The end of [`Self::optimize`], which changes no function.
    pub fn remove_dead_globals(&mut self, m: &mut Module) {
        self.trace.pass("dead globals", m, |m| self.dead_globals.run(m, &self.cx.settings));
    }

    /// Builds the call graph, and removes the functions that are not in it.
    fn find_calls(&mut self, m: &mut Module) {
        self.trace.pass("dead functions", m, |m| {
            self.calls.build(m, !self.cx.does(Work::DEAD_FUNCTIONS | Work::INLINE));
            if self.calls.order.len() < m.functions().count() {
                let dead: Vec<Func> = m.functions().filter(|&func| !self.calls[func].is_reached).collect();
                dead.into_iter().for_each(|func| m.remove_function(func));
                dead_globals::drop_removed(m);
            }
        });
    }

    /// Callees first. A function with one call is left alone, to be optimized where it lands.
    fn inline(&mut self, m: &mut Module) {
        self.inliner.begin_module(m);
        let balance = self.trace.balance(m);
        for index in 0..self.calls.order.len() {
            let func = self.calls.order[index];
            if m[func].blocks.is_empty() {
                continue;
            }
            let is_callee = inline::is_candidate(m, &self.cx, &self.calls, func);
            let moves = is_callee && self.calls[func].calls == 1 && !self.calls[func].is_root;
            if moves
                && self.trace.pass_on("unify returns", m, func, |m| self.inliner.offer(m, &self.cx, func))
            {
                continue;
            }
            if self.calls[func].makes_calls {
                self.trace
                    .pass_on("inline", m, func, |m| self.inliner.run(m, &mut self.cx, &mut self.calls, func));
            }
            if is_callee && !moves {
                self.prepare_to_copy(m, func);
                self.trace.pass_on("unify returns", m, func, |m| self.inliner.offer(m, &self.cx, func));
            }
        }
        // A callee with one call has moved into its caller.
        self.trace.settle("inline", m, balance);
        self.find_calls(m);
    }
}
