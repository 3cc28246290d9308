//! The order of the passes.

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
use crate::passes::loops::unswitch;
use crate::passes::selects;
use crate::passes::simplify::{self, Phase, Simplifier};
use crate::passes::size;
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
            let cut_edges = self.simplify_fully(m, func);
            self.polish(m, func, cut_edges);
            if self.calls[func].calls > 0 {
                self.cx.memory.summarize(m, func);
                had_calls = true;
            }
        }
        self.calls.order = order;
        if had_calls {
            self.find_calls(m);
        }
        self.tidy_module(m, work, goal);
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
            self.polish(m, func, true);
        }
    }

    /// The end of [`Self::optimize`], which changes no function.
    pub fn tidy_module(&mut self, m: &mut Module, work: Work, goal: Goal) {
        if work.contains(Work::DEAD_GLOBALS) {
            self.trace.pass("dead globals", m, |m| self.dead_globals.run(m, &self.cx.settings));
        }
        if goal == Goal::Size {
            self.trace.pass("trim capabilities", m, crate::transforms::trim::run);
        }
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
        for index in 0..self.calls.order.len() {
            let func = self.calls.order[index];
            if m[func].blocks.is_empty() {
                continue;
            }
            let is_callee = inline::is_candidate(m, &self.cx, &self.calls, func);
            let moves = is_callee && self.calls[func].calls == 1 && !self.calls[func].is_root;
            if moves && self.trace.pass("unify returns", m, |m| self.inliner.offer(m, &self.cx, func)) {
                continue;
            }
            if self.calls[func].makes_calls {
                self.trace.pass("inline", m, |m| self.inliner.run(m, &mut self.cx, &mut self.calls, func));
            }
            if is_callee && !moves {
                self.simplify_fully(m, func);
                self.trace.pass("unify returns", m, |m| self.inliner.offer(m, &self.cx, func));
            }
        }
        self.find_calls(m);
    }

    /// Makes the functions with several calls as small as they get, and inlines those that then shrink
    /// the module.
    fn shrink_functions(&mut self, m: &mut Module) {
        if self.calls.order.len() == 1 {
            return;
        }
        self.trace.pass("pass by value", m, |m| size::by_value::run(m, &self.calls));
        for round in 1..=MAX_ROUNDS {
            let count = self.calls.order.len();
            for index in 0..count {
                let func = self.calls.order[index];
                if !m[func].blocks.is_empty() {
                    self.simplify_fully(m, func);
                }
            }
            self.find_calls(m);
            let trimmed = self.trace.pass("constant privates", m, size::privates::run)
                | self.trace.pass("trim signatures", m, |m| size::signatures::run(m, &self.calls));
            if trimmed && round % 3 != 0 {
                continue;
            }
            if self.trace.pass("merge functions", m, |m| size::equal_functions::run(m, &self.calls)) {
                self.find_calls(m);
            }
            if size::copies::choose(m, &mut self.calls) {
                self.inline(m);
            }
            if self.calls.order.len() == 1 || (self.calls.order.len() == count && !trimmed) {
                break;
            }
        }
    }

    /// The end of `-Os`. It leaves forms that the other passes would undo or see less in.
    pub fn shrink_declarations(&mut self, m: &mut Module) {
        if !self.cx.settings.preserve_bindings && !self.cx.settings.preserve_interface {
            self.trace.pass("dead members", m, crate::transforms::dead_members::run);
        }
        self.trace.pass("merge types", m, size::equal_types::run);
        // What is known of types and variables no longer holds.
        self.cx.begin(m, Work::DEAD_CODE, Goal::Size);
        self.dead_code.begin_module();
        for func in m.functions().filter(|&func| !m[func].blocks.is_empty()).collect::<Vec<_>>() {
            if self.trace.pass("load blocks whole", m, |m| size::block_loads::run(m, func)) {
                self.remove_dead_code(m, func);
            }
        }
        self.trace.pass("dead globals", m, |m| self.dead_globals.run(m, &self.cx.settings));
        self.trace.pass("share constants", m, size::constants::run);
        self.tidy_module(m, Work::DEAD_GLOBALS, Goal::Size);
    }

    /// The steps that expose work for each other. Leaves no dead code. Returns whether the last walk
    /// cut edges, which it left for the late one to use.
    fn simplify_fully(&mut self, m: &mut Module, func: Func) -> bool {
        let may_promote = self.cx.does(Work::PROMOTE_LOCALS | Work::SPLIT_AGGREGATES);
        let (mut exposes_locals, mut unrolled) = (true, false);
        for round in 1..=MAX_ROUNDS {
            // Promotion waits until the walk has seen the indices that unrolling made constant.
            if may_promote && !unrolled && std::mem::take(&mut exposes_locals) {
                self.pass_before_walk("promote locals", m, func, |this, m| {
                    this.promoter.run(m, &this.cx, func)
                });
            }
            let outcome = self.simplify(m, func, Phase::Early);
            // Between rounds, only the front end's dead code is enough to be worth a pass.
            if round == 1 {
                self.remove_dead_code(m, func);
            }
            unrolled = round < MAX_ROUNDS && self.unroll(m, func, false);
            exposes_locals |=
                may_promote && !m[func].locals.is_empty() && (outcome.freed_locals || outcome.cut_edges);
            let has_loops = || m[func].blocks.iter().any(|&block| m[block].is_loop_header());
            let walks_again = outcome.cut_edges && (!self.cx.does(Work::DEAD_CODE) || has_loops());
            if round == MAX_ROUNDS || !(unrolled || exposes_locals || walks_again) {
                if round > 1 {
                    self.remove_dead_code(m, func);
                }
                return outcome.cut_edges;
            }
        }
        unreachable!("the last round returns")
    }

    /// Runs a pass that leaves operands unresolved, which the forward walk does not mind.
    fn pass_before_walk(
        &mut self,
        name: &'static str,
        m: &mut Module,
        func: Func,
        pass: impl FnOnce(&mut Self, &mut Module) -> bool,
    ) -> bool {
        let resolves = !self.cx.does(Work::SIMPLIFY);
        let mut trace = std::mem::take(&mut self.trace);
        trace.expects_aliases = true;
        let changed = trace.pass(name, m, |m| {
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
    fn polish(&mut self, m: &mut Module, func: Func, mut cut_edges: bool) {
        let has_branches = m[func].blocks.len() > 1;
        if has_branches && self.cx.does(Work::HOIST_INVARIANTS) {
            self.trace.pass("hoist invariants", m, |m| {
                self.hoister.run(m, &mut self.cx, &mut self.speculation, func)
            });
        }
        let unswitched = has_branches
            && self.cx.does(Work::UNSWITCH)
            && self.trace.pass("unswitch", m, |m| unswitch::run(m, &mut self.cx, func));
        if self.unroll(m, func, true) || unswitched {
            m.resolve_body(func);
            cut_edges = self.simplify_fully(m, func);
        }
        let ends_invocation = self.calls[func].is_entry_only && self.calls[func].calls == 0;
        if self.cx.does(Work::DEAD_WRITES)
            && self
                .trace
                .pass("dead writes", m, |m| self.dead_writes.run(m, &mut self.cx, func, ends_invocation))
        {
            self.remove_dead_code(m, func);
        }
        let converts = has_branches && self.cx.does(Work::CONVERT_IFS);
        let converted = converts
            && self
                .trace
                .pass("convert ifs", m, |m| selects::run(m, &mut self.cx, &mut self.speculation, func));
        if converted || !self.cx.does(Work::DEAD_CODE) {
            self.tidy(m, func);
        }
        for _ in 0..if self.cx.does(Work::DEAD_CODE) { MAX_ROUNDS } else { 0 } {
            // Memory has nothing new to tell unless the graph changed.
            let work = self.cx.work;
            self.cx.work.set(Work::FORWARD_MEMORY, cut_edges && work.contains(Work::FORWARD_MEMORY));
            let outcome = self.simplify(m, func, Phase::Late);
            (self.cx.work, cut_edges) = (work, outcome.cut_edges);
            if outcome.changed || converted {
                self.remove_dead_code(m, func);
            }
            if !cut_edges {
                break;
            }
        }
        self.trace.pass("localize handles", m, |m| self.handles.run(m, func));
    }

    fn simplify(&mut self, m: &mut Module, func: Func, phase: Phase) -> simplify::Outcome {
        if !self.cx.does(Work::SIMPLIFY) {
            return simplify::Outcome::default();
        }
        self.trace.pass("simplify", m, |m| {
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
            self.trace.pass("merge blocks", m, |m| m.tidy(func));
        }
    }

    fn remove_dead_code(&mut self, m: &mut Module, func: Func) {
        if self.cx.does(Work::DEAD_CODE | Work::DEAD_COMPONENTS) {
            self.trace.pass("dead code", m, |m| self.dead_code.run(m, &mut self.cx, func));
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
