//! Removes dead values, dead components, unread locals and constructs that have no effect.
//!
//! Everything starts dead. What has an effect is live, and liveness flows back to operands, one bit
//! for each scalar leaf. A branch is live only if its construct holds something live or a live phi
//! depends on the way taken, and a store to a local only once the local is read.

mod leaves;

use spirhone_ir::{Block, Func, Id, Module, Props, Table};
use spirhone_spirv::debug_info::DEBUG_VALUE;
use spirhone_spirv::{MemoryAccess, Op};

use self::leaves::{ALL, Leaves, Mask};
use crate::{Context, Work, debug};

#[derive(Clone, Copy, Default)]
struct Liveness {
    mask: Mask,
    /// The backward sweep has gone past it, so more demand must be queued.
    passed: bool,
    /// For a local, the last store that waits for it; for such a store, the one before.
    waiting: Id,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub changed: bool,
    pub removed_constructs: bool,
}

#[derive(Default)]
pub struct DeadCode {
    values: Table<Id, Liveness>,
    constructs: Table<Block, bool>,
    pending: Vec<Id>,
    pending_constructs: Vec<Block>,
    leaves: Leaves,
    by_component: bool,
}

impl DeadCode {
    pub fn begin_module(&mut self) {
        self.leaves.clear();
    }

    /// Also counts the uses of the values that stay.
    pub fn run(&mut self, m: &mut Module, cx: &mut Context, func: Func) -> Outcome {
        self.values.clear();
        self.constructs.clear();
        self.by_component = cx.does(Work::DEAD_COMPONENTS);
        cx.memory.begin_pass();
        self.mark(m, cx, func);
        self.sweep(m, cx, func)
    }

    fn mark(&mut self, m: &Module, cx: &mut Context, func: Func) {
        let keeps_branches = !m.is_structured() || m[func].irregular || !cx.does(Work::FOLD_BRANCHES);
        for &local in &m[func].locals {
            self.values.entry(local).passed = true;
        }
        for &block in m[func].blocks.iter().rev() {
            let data = &m[block];
            let never_ends = data.is_loop_header() && !m[data.merge()].at.reachable;
            let mut id = m.terminator(block);
            if data.at.reachable && (keeps_branches || never_ends || data.succs().is_empty()) {
                self.keep_edges_of(m, block);
            }
            while id.is_some() {
                let state = self.values.entry(id);
                state.passed = true;
                if state.mask != 0 || self.is_root(m, cx, id) {
                    self.propagate(m, id);
                    self.drain(m);
                }
                id = m[id].prev();
            }
            self.drain(m);
        }
    }

    #[inline]
    fn is_root(&mut self, m: &Module, cx: &mut Context, id: Id) -> bool {
        let effects = m.effects(id);
        if effects.has(Props::PURE) || effects.has(Props::TERMINATOR) || m[id].is_debug_record() {
            return false;
        }
        if let Some(local) = written_local(m, id).filter(|&local| self.values.get(local).mask == 0) {
            self.values.entry(id).waiting = std::mem::replace(&mut self.values.entry(local).waiting, id);
            return false;
        }
        let is_root = !cx.memory.is_removable(m, id);
        self.values.entry(id).mask = if is_root { ALL } else { 0 };
        is_root
    }

    #[inline]
    fn demand(&mut self, m: &Module, value: Id, mask: Mask) {
        raise(m, &mut self.values, &mut self.pending, value, mask);
    }

    #[inline]
    fn drain(&mut self, m: &Module) {
        while !self.pending.is_empty() || !self.pending_constructs.is_empty() {
            if let Some(id) = self.pending.pop() {
                self.propagate(m, id);
            }
            if let Some(header) = self.pending_constructs.pop() {
                self.keep_exits(m, header);
            }
        }
    }

    #[inline]
    fn keep_construct(&mut self, header: Block) {
        if header.is_some() && self.constructs.insert(header) {
            self.pending_constructs.push(header);
        }
    }

    fn keep_edges_of(&mut self, m: &Module, block: Block) {
        self.demand(m, m.terminator(block), ALL);
        self.keep_construct(if m[block].is_header() && m.is_structured() {
            block
        } else {
            m[block].at.parent
        });
    }

    /// A live construct keeps each branch that leaves or repeats it.
    fn keep_exits(&mut self, m: &Module, header: Block) {
        let data = &m[header];
        self.keep_construct(data.at.parent);
        self.demand(m, m.terminator(header), ALL);
        let back_edge = data.is_loop_header().then(|| m.back_edge_block(header));
        let continues =
            if data.continue_target() == header { &[][..] } else { m[data.continue_target()].preds() };
        for pred in m[data.merge()].preds().iter().chain(continues).copied().chain(back_edge) {
            self.keep_edges_of(m, pred);
        }
    }

    #[inline]
    fn propagate(&mut self, m: &Module, id: Id) {
        let (block, mask) = (m[id].block, self.values.get(id).mask);
        if m[block].at.in_loop == block {
            self.keep_construct(block);
        } else {
            self.keep_construct(m[block].at.parent);
        }
        match m.op(id) {
            Op::Phi => m[block].preds().iter().for_each(|&pred| self.keep_edges_of(m, pred)),
            Op::Variable => {
                let mut store = std::mem::take(&mut self.values.entry(id).waiting);
                while store.is_some() {
                    self.demand(m, store, ALL);
                    store = self.values.get(store).waiting;
                }
            }
            _ => {}
        }
        if self.by_component {
            let Self { leaves, values, pending, .. } = self;
            leaves.demands(m, id, mask, |value, mask| raise(m, values, pending, value, mask));
        } else {
            m.args(id).iter().for_each(|&arg| self.demand(m, arg, ALL));
        }
    }

    #[inline]
    fn is_live(&self, m: &Module, value: Id) -> bool {
        m[value].block.is_none() || self.values.get(value).mask != 0 || m.op(value) == Op::FunctionParameter
    }

    fn sweep(&mut self, m: &mut Module, cx: &mut Context, func: Func) -> Outcome {
        let mut outcome = Outcome::default();
        let mut bypassed = false;
        cx.uses.clear();
        let mut position = 0;
        while let Some(&block) = m[func].blocks.get(position) {
            let mut cursor = m.cursor(block);
            while let Some(id) = cursor.next(m) {
                let mask = self.values.get(id).mask;
                if m[id].is_debug_record() {
                    self.update_record(m, id);
                } else if mask == 0 && m[id].next().is_some() {
                    m.remove(id);
                    outcome.changed = true;
                } else if let Some(value) = self.leaves.bypass(m, id, mask).filter(|_| self.by_component) {
                    m.replace(id, value);
                    self.values.entry(id).mask = 0;
                    (bypassed, outcome.changed) = (true, true);
                } else if mask != 0 {
                    outcome.changed |= self.count_uses(m, cx, id);
                }
            }
            position += 1;
            if m[block].is_header() && m.is_structured() && !self.constructs.get(block) {
                position = m.construct_range(block).end;
                m.skip_construct(block);
                (outcome.removed_constructs, outcome.changed) = (true, true);
            }
        }
        let mut locals = std::mem::take(&mut m[func].locals);
        outcome.changed |= locals
            .extract_if(.., |local| self.values.get(*local).mask == 0)
            .map(|local| m.discard(local))
            .count()
            > 0;
        m[func].locals = locals;
        if outcome.removed_constructs {
            m.commit(func);
        }
        if bypassed {
            m.resolve_phis(func);
        }
        outcome
    }

    /// An operand of which no leaf is needed becomes undefined. Returns whether one did.
    #[inline]
    fn count_uses(&mut self, m: &mut Module, cx: &mut Context, id: Id) -> bool {
        let mut changed = false;
        m.resolve_args(id);
        for index in 0..m[id].arg_count() {
            let arg = m.arg(id, index);
            if !self.is_live(m, arg) {
                let undef = m.undef(m.ty(arg));
                m.set_arg(id, index, undef);
                changed = true;
            } else if index == 0 || m.op(id) != Op::VectorShuffle || m.arg(id, 0) != arg {
                *cx.uses.entry(arg) += 1;
            }
        }
        changed
    }

    /// A debugger is told that a value is gone, or it would go on showing the one before.
    fn update_record(&mut self, m: &mut Module, id: Id) {
        for index in 0..m[id].arg_count() {
            let arg = m.arg(id, index);
            let whole = self.leaves.all_of(m, m.ty(arg));
            if m[arg].block.is_none()
                || m.op(arg) == Op::FunctionParameter
                || m[arg].is_debug_record()
                || self.values.get(arg).mask & whole == whole
            {
                continue;
            }
            if debug::record_kind(m, id) != Some(DEBUG_VALUE)
                || m.traits(m.ty(arg)).intersects(leaves::INDIVISIBLE)
            {
                return m.remove(id);
            }
            let undef = m.undef(m.ty(arg));
            m.set_arg(id, index, undef);
        }
    }
}

#[inline]
fn raise(m: &Module, values: &mut Table<Id, Liveness>, pending: &mut Vec<Id>, value: Id, mask: Mask) {
    if m[value].block.is_none() {
        return;
    }
    let state = values.entry(value);
    if mask & !state.mask != 0 {
        state.mask |= mask;
        if state.passed {
            pending.push(value);
        }
    }
}

/// The local that a plain store writes.
#[inline]
fn written_local(m: &Module, id: Id) -> Option<Id> {
    if m.op(id) != Op::Store
        || m.lits(id).first().is_some_and(|&mask| MemoryAccess(mask).contains(MemoryAccess::Volatile))
    {
        return None;
    }
    let bases = std::iter::successors(Some(m.arg(id, 0)), |&pointer| {
        matches!(m.op(pointer), Op::AccessChain | Op::InBoundsAccessChain).then(|| m.arg(pointer, 0))
    });
    let is_plain_local = |&root: &Id| {
        m.op(root) == Op::Variable
            && m[root].block.is_some()
            && !m.has_decoration(root, spirhone_spirv::Decoration::Volatile)
    };
    bases.take(32).last().filter(is_plain_local)
}
