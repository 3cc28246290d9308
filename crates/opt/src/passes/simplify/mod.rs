//! The forward walk: folds, rewrites, numbers values, forwards memory and resolves branches.
//!
//! Blocks come in structured order, so each operand but a back edge's is final when it is read.
//! Dead edges are only recorded, and the graph is repaired once, at the end. Until then the
//! dominators are those of a graph with more edges, which is to say too few, and so safe.
//! In a kernel a cycle may have several entries, so a block can be live through a later one alone.

mod access_log;
mod builder;
mod facts;
mod fold;
mod forward;
mod numbers;
mod rules;

use spirhone_ir::{Access, Block, Flags, Func, Id, Module, Props, Table};
use spirhone_spirv::Op;

use self::builder::Builder;
pub use self::fold::evaluate;
use crate::analysis::{Simulator, entry_value};
use crate::{Context, Work};

/// When in the pipeline the walk runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Brings code into forms that are easy to match, and never knows how often a value is used.
    #[default]
    Early,
    /// Follows the removal of dead code, and uses its counts to choose the shortest forms.
    Late { forwards_memory: bool },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub changed: bool,
    /// Edges or loop phis went, which another walk could use.
    pub cut_edges: bool,
    /// An index into a local became constant.
    pub freed_locals: bool,
    /// Every local still has a first index that is not constant, and so must stay in memory.
    pub locals_are_pinned: bool,
}

#[derive(Default)]
pub struct Simplifier {
    phase: Phase,
    forwards_memory: bool,
    numbers: numbers::Numbers,
    live: Table<Block, bool>,
    live_edges: Vec<bool>,
    /// The blocks that have phis and an edge from a later block.
    cycles: Vec<Block>,
    facts: facts::Facts,
    memory: access_log::AccessLog,
    simulator: Simulator,
    pinned_locals: Table<Id, bool>,
    outcome: Outcome,
}

impl Simplifier {
    pub fn run(&mut self, m: &mut Module, cx: &mut Context, func: Func, phase: Phase) -> Outcome {
        (self.phase, self.outcome) = (phase, Outcome::default());
        self.numbers.clear();
        self.live.clear();
        self.live.insert(m[func].entry());
        self.facts.clear();
        self.pinned_locals.clear();
        cx.memory.begin_pass();
        cx.bits.begin_walk();
        self.forwards_memory =
            cx.does(Work::FORWARD_MEMORY) && phase != Phase::Late { forwards_memory: false };
        self.memory.clear();
        if self.forwards_memory {
            self.memory.begin(m, cx, func);
        }
        self.cycles.clear();
        let mut cut_edges = false;
        for position in 0..m[func].blocks.len() {
            let block = m[func].blocks[position];
            if !self.live.get(block) && !self.may_be_entered_later(m, block) {
                continue;
            }
            let mut b = Builder::new(m, cx, self);
            b.enter(block);
            let mut cursor = b.m.cursor(block);
            while let Some(id) = cursor.next(b.m) {
                b.visit(id);
            }
            cut_edges |= b.leave(func, block);
        }
        if cut_edges {
            m.commit(func);
        }
        self.fold_loop_phis(m, cx, func);
        self.outcome.locals_are_pinned = m[func].locals.iter().all(|&local| self.pinned_locals.get(local));
        self.outcome.cut_edges |= cut_edges;
        self.outcome.changed |= self.outcome.cut_edges;
        self.outcome
    }

    /// Whether a block that no live edge has reached yet has an edge from a later one that it does not dominate.
    fn may_be_entered_later(&self, m: &Module, block: Block) -> bool {
        let at = m[block].at;
        let enters = |&pred: &Block| m[pred].at.index > at.index && !m.dominates(block, pred);
        !m.is_structured() && self.live.get(at.idom) && m[block].preds().iter().any(enters)
    }

    /// Back edges are final only now.
    fn fold_loop_phis(&mut self, m: &mut Module, cx: &Context, func: Func) {
        let mut folded = false;
        for &block in self.cycles.iter().rev() {
            // The commit may have dropped it.
            if m[func].blocks.get(m[block].at.index as usize) != Some(&block) {
                continue;
            }
            let folds = cx.does(Work::PROPAGATE_COPIES) && m.starts_cycle(block);
            let mut cursor = m.cursor(block);
            while let Some(phi) = cursor.next(m).filter(|&id| m.op(id) == Op::Phi) {
                m.resolve_args(phi);
                if !folds {
                    continue;
                }
                let only = only_value(m, phi, |edge| m[m[block].preds()[edge]].at.reachable);
                if let Some(value) = only.or_else(|| only_source(m, phi)) {
                    m.replace_keeping_marks(phi, value);
                    folded = true;
                }
            }
        }
        if folded {
            m.resolve_body(func);
            self.outcome.cut_edges = true;
        }
    }
}

/// The one value that a phi has on the edges that are `live`. An undefined one can be any, as long
/// as that is available.
fn only_value(m: &Module, phi: Id, live: impl Fn(usize) -> bool) -> Option<Id> {
    let (mut value, mut undefined) = (Id::NONE, Id::NONE);
    for (_, &arg) in m.args(phi).iter().enumerate().filter(|&(edge, &arg)| arg != phi && live(edge)) {
        if m.is_undef(arg) {
            undefined = arg;
        } else if std::mem::replace(&mut value, arg).get().is_some_and(|other| other != arg) {
            return None;
        }
    }
    match (value.get(), undefined.get()) {
        (Some(value), Some(_)) => m.available_before(value, m[phi].block).then_some(value),
        (value, undefined) => value.or(undefined),
    }
}

/// The one value that enters a small web of phis, such as a loop's and those of the ifs in it.
fn only_source(m: &Module, phi: Id) -> Option<Id> {
    let value = entry_value(m, phi)?;
    let mut web: smallvec::SmallVec<[Id; 8]> = smallvec::smallvec![phi];
    let mut done = 0;
    while let Some(&member) = web.get(done) {
        for arg in m.args(member).iter().map(|&arg| m.resolve(arg)).filter(|&arg| arg != value) {
            if !web.contains(&arg) {
                (m.op(arg) == Op::Phi && web.len() < web.inline_size()).then(|| web.push(arg))?;
            }
        }
        done += 1;
    }
    m.available_before(value, m[phi].block).then_some(value)
}

impl Builder<'_> {
    fn enter(&mut self, block: Block) {
        let (m, state) = (&*self.m, &mut *self.state);
        let is_cycle = m[block].preds().len() > 1 && m.starts_cycle(block);
        // Such a block's values would come from code that is yet to be seen, so it keeps all its edges.
        let is_entered_later = !m.is_structured() && state.live.insert(block);
        if m.op(m[block].first()) == Op::Phi {
            state.cycles.extend(is_cycle.then_some(block));
            // A branch keeps all its edges, or one.
            let is_live = |&pred: &Block| match m[pred].at.index < m[block].at.index {
                true if is_entered_later => true,
                true => state.live.get(pred) && (m[pred].succs().len() > 1 || m[pred].succs() == [block]),
                false => m[pred].at.reachable,
            };
            state.live_edges.clear();
            state.live_edges.extend(m[block].preds().iter().map(is_live));
        }
        if is_cycle {
            self.state.memory.enter_loop(self.m, block);
            self.fold_constant_phis(block);
        }
        if self.cx.does(Work::FOLD_BRANCHES) {
            self.learn_from_edge(block);
        }
    }

    /// Finds the phis of a loop that stay constant because they start so.
    fn fold_constant_phis(&mut self, header: Block) {
        let m = &*self.m;
        let counts = |phi: Id| {
            m.args(phi)
                .iter()
                .map(|&arg| m.resolve(arg))
                .any(|arg| m.op(arg) == Op::IAdd && m.arg(arg, 0) == phi)
        };
        let may_stay =
            |phi: Id| !counts(phi) && entry_value(m, phi).is_some_and(|value| m.is_constant(value));
        if !self.cx.does(Work::FOLD_BRANCHES) || !m.is_structured() || !m.phis(header).any(may_stay) {
            return;
        }
        self.state.simulator.enter(self.cx.floats, header);
        let constant: smallvec::SmallVec<[Id; 4]> = self.state.simulator.constant_phis(m).collect();
        for phi in constant {
            let value = entry_value(self.m, phi).expect("a first value");
            self.replace(phi, value);
        }
    }

    #[inline]
    fn visit(&mut self, id: Id) {
        let was_dynamic = self.m.op(id) == Op::AccessChain && self.indexes_local(id);
        if self.m.resolve_args(id).contains(Flags::NOTED) {
            self.apply_facts(id);
        }
        if was_dynamic {
            self.note_index_into_local(id);
        }
        let effects = self.m.effects(id);
        let value = match effects.access {
            Access::None if effects.has(Props::PURE) => self.simplify(id),
            Access::None if self.m.op(id) == Op::Phi => self.phi(id),
            Access::None => return,
            Access::Load => self.load(id),
            Access::Store => return self.store(id),
            _ => return self.clobber(id),
        };
        if value != id {
            self.replace(id, value);
        }
    }

    /// Whether a chain into a local has an index that is not constant.
    #[inline]
    fn indexes_local(&self, chain: Id) -> bool {
        let m = &*self.m;
        let (&base, indices) = m.args(chain).split_first().expect("a base");
        m[base].block.is_some() && indices.iter().any(|&index| !m.is_constant(index))
    }

    fn note_index_into_local(&mut self, chain: Id) {
        self.state.outcome.freed_locals |= !self.indexes_local(chain);
        if !self.m.is_constant(self.m.arg(chain, 1)) {
            self.state.pinned_locals.set(self.m.arg(chain, 0), true);
        }
    }

    fn phi(&mut self, phi: Id) -> Id {
        let only = only_value(self.m, phi, |edge| self.state.live_edges[edge]);
        match only.filter(|_| self.cx.does(Work::PROPAGATE_COPIES | Work::FOLD_BRANCHES)) {
            Some(value) if !self.m.loses_marks(phi, value) => value,
            _ => self.number(phi),
        }
    }

    /// Resolves a branch on a constant, and marks the targets that are left. Returns whether an
    /// edge went.
    fn leave(&mut self, func: Func, block: Block) -> bool {
        let m = &mut *self.m;
        let mut cut = false;
        if m[block].succs().len() > 1 && self.cx.does(Work::FOLD_BRANCHES) && !m[func].irregular {
            let condition = m.arg(m.terminator(block), 0);
            if let Some(bits) = m.constant_bits(condition) {
                cut = m.keep_only(block, m.target_for(block, bits));
            } else if let &[yes, no] = m[block].succs()
                && yes == no
            {
                cut = m.keep_only(block, yes);
            } else if m.op(condition) == Op::LogicalNot {
                m.invert_branch(block, m.arg(condition, 0));
                self.state.outcome.changed = true;
            }
        }
        m[block].succs().iter().for_each(|&succ| self.state.live.set(succ, true));
        cut
    }

    /// The earlier instruction that computes the same as `id`, or else `id`, which is recorded.
    #[inline(always)]
    fn number(&mut self, id: Id) -> Id {
        if self.cx.does(Work::NUMBER_VALUES) { self.state.numbers.number(self.m, id) } else { id }
    }
}
