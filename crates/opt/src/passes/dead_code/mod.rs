//! Removes dead values, dead components, unread locals and constructs that have no effect.
//!
//! Everything starts dead. What has an effect is live, and liveness flows back to operands, one bit
//! for each scalar leaf. A branch is live only if its construct holds something live or a live phi
//! depends on the way taken, and a store to a local only once the local is read.

mod leaves;

use spirhone_ir::{Block, Func, Id, Module, Props, Table};
use spirhone_spirv::{MemoryAccess, Op};

use self::leaves::{ALL, Leaves, Mask};
use crate::{Context, Work};

/// The live leaves of each value, and the values whose operands have yet to hear of more.
#[derive(Default)]
struct Demand {
    masks: Table<Id, Mask>,
    pending: Vec<Id>,
    /// The backward sweep has passed the blocks from this index on, so their values are queued.
    passed: u32,
}

impl Demand {
    /// For an operand of the instruction that the sweep is at, which it will come to.
    #[inline]
    fn raise_ahead(&mut self, value: Id, mask: Mask) {
        *self.masks.entry(value) |= mask;
    }

    #[inline]
    fn raise(&mut self, m: &Module, value: Id, mask: Mask) {
        let inst = &m[value];
        if inst.block.is_none() {
            return;
        }
        let known = self.masks.entry(value);
        if mask & !*known != 0 {
            *known |= mask;
            if inst.op == Op::Variable || m[inst.block].at.index >= self.passed {
                self.pending.push(value);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub changed: bool,
    pub removed_constructs: bool,
}

#[derive(Default)]
pub struct DeadCode {
    demand: Demand,
    /// For an unread local, the last store to it; for such a store, the one before. For a label, a
    /// live phi of its block.
    waiting: Table<Id, Id>,
    constructs: Table<Block, bool>,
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
        self.demand.masks.clear();
        self.waiting.clear();
        self.constructs.clear();
        self.by_component = cx.does(Work::DEAD_COMPONENTS);
        cx.memory.begin_pass();
        self.mark(m, cx, func);
        self.sweep(m, cx, func)
    }

    fn mark(&mut self, m: &Module, cx: &mut Context, func: Func) {
        let keeps_branches = !m.is_structured() || m[func].irregular || !cx.does(Work::FOLD_BRANCHES);
        for &block in m[func].blocks.iter().rev() {
            let data = &m[block];
            self.demand.passed = data.at.index + 1;
            let never_ends = data.is_loop_header() && !m[data.merge()].at.reachable;
            if data.at.reachable && (keeps_branches || never_ends || data.succs().is_empty()) {
                self.keep_edges_of(m, block);
            }
            let (mut id, mut any_live) = (m.terminator(block), false);
            while id.is_some() && m.op(id) != Op::Phi {
                let mask = self.demand.masks.get(id);
                if mask != 0 || self.is_root(m, cx, id) {
                    self.pass_to_operands(
                        m,
                        id,
                        if mask == 0 { ALL } else { mask },
                        |demand, value, mask| demand.raise_ahead(value, mask),
                    );
                    any_live = true;
                }
                id = m[id].prev();
            }
            if any_live {
                self.keep_construct(region(m, block));
            }
            // A phi's operands may come later, and all that it brings to life goes by the queue.
            self.demand.passed -= 1;
            for phi in m.phis(block) {
                self.demand.pending.extend((self.demand.masks.get(phi) != 0).then_some(phi));
            }
            self.drain(m);
        }
        self.demand.pending.extend(m[func].locals.iter().filter(|&&local| self.demand.masks.get(local) != 0));
        self.drain(m);
    }

    #[inline]
    fn is_root(&mut self, m: &Module, cx: &mut Context, id: Id) -> bool {
        let effects = m.effects(id);
        if effects.has(Props::PURE) || effects.has(Props::TERMINATOR) || m[id].is_debug_record() {
            return false;
        }
        if let Some(local) = written_local(m, id).filter(|&local| self.demand.masks.get(local) == 0) {
            let earlier = std::mem::replace(self.waiting.entry(local), id);
            self.waiting.set(id, earlier);
            return false;
        }
        let is_root = !cx.memory.is_removable(m, id);
        self.demand.masks.set(id, if is_root { ALL } else { 0 });
        is_root
    }

    fn drain(&mut self, m: &Module) {
        loop {
            while let Some(id) = self.demand.pending.pop() {
                self.revisit(m, id);
            }
            let Some(header) = self.pending_constructs.pop() else { return };
            self.keep_exits(m, header);
        }
    }

    #[inline]
    fn keep_construct(&mut self, header: Block) {
        if header.is_some() && self.constructs.insert(header) {
            self.pending_constructs.push(header);
        }
    }

    fn keep_edges_of(&mut self, m: &Module, block: Block) {
        self.demand.raise(m, m.terminator(block), ALL);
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
        self.demand.raise(m, m.terminator(header), ALL);
        let back_edge = data.is_loop_header().then(|| m.back_edge_block(header));
        let continues =
            if data.continue_target() == header { &[][..] } else { m[data.continue_target()].preds() };
        for pred in m[data.merge()].preds().iter().chain(continues).copied().chain(back_edge) {
            self.keep_edges_of(m, pred);
        }
    }

    fn revisit(&mut self, m: &Module, id: Id) {
        let block = m[id].block;
        self.keep_construct(region(m, block));
        match m.op(id) {
            Op::Phi if std::mem::replace(self.waiting.entry(m[block].label), id).is_none() => {
                m[block].preds().iter().for_each(|&pred| self.keep_edges_of(m, pred));
            }
            Op::Variable => {
                let mut store = std::mem::take(self.waiting.entry(id));
                while store.is_some() {
                    self.demand.raise(m, store, ALL);
                    store = self.waiting.get(store);
                }
            }
            _ => {}
        }
        self.pass_to_operands(m, id, self.demand.masks.get(id), |demand, value, mask| {
            demand.raise(m, value, mask)
        });
    }

    #[inline]
    fn pass_to_operands(&mut self, m: &Module, id: Id, mask: Mask, raise: impl Fn(&mut Demand, Id, Mask)) {
        if self.by_component && Leaves::may_narrow(m.op(id), mask) {
            self.leaves.demands(m, id, mask, |value, mask| raise(&mut self.demand, value, mask));
        } else {
            m.args(id).iter().for_each(|&arg| raise(&mut self.demand, arg, ALL));
        }
    }

    #[inline]
    fn is_live(&self, m: &Module, value: Id) -> bool {
        self.demand.masks.get(value) != 0 || m.op(value) == Op::FunctionParameter
    }

    fn sweep(&mut self, m: &mut Module, cx: &mut Context, func: Func) -> Outcome {
        let mut outcome = Outcome::default();
        let mut bypassed = false;
        cx.uses.clear();
        let mut position = 0;
        while let Some(&block) = m[func].blocks.get(position) {
            let mut cursor = m.cursor(block);
            while let Some(id) = cursor.next(m) {
                let mask = self.demand.masks.get(id);
                if m[id].is_debug_record() {
                    self.update_record(m, id);
                } else if mask == 0 && m[id].next().is_some() {
                    m.remove(id);
                    outcome.changed = true;
                } else if mask != 0 {
                    let is_partial = self.by_component && Leaves::may_narrow(m.op(id), mask);
                    if let Some(value) = is_partial.then(|| self.leaves.bypass(m, id, mask)).flatten() {
                        m.replace(id, value);
                        self.demand.masks.set(id, 0);
                        (bypassed, outcome.changed) = (true, true);
                        continue;
                    }
                    if bypassed {
                        m.resolve_args(id);
                    }
                    outcome.changed |= is_partial && self.drop_dead_operands(m, id);
                    count_uses(m, cx, id);
                }
            }
            position += 1;
            if m[block].is_header() && m.is_structured() && !self.constructs.get(block) {
                let end = m.construct_range(block).end;
                (position..end)
                    .for_each(|inner| m.forget_records_of(m[func].blocks[inner], m.terminator(block)));
                position = end;
                m.skip_construct(block);
                (outcome.removed_constructs, outcome.changed) = (true, true);
            }
        }
        let mut locals = std::mem::take(&mut m[func].locals);
        outcome.changed |= locals
            .extract_if(.., |local| self.demand.masks.get(*local) == 0)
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
    fn drop_dead_operands(&mut self, m: &mut Module, id: Id) -> bool {
        let mut changed = false;
        for index in 0..m[id].arg_count() {
            let arg = m.arg(id, index);
            if !self.is_live(m, arg) && m[arg].block.is_some() {
                let undef = m.undef(m.ty(arg));
                m.set_arg(id, index, undef);
                changed = true;
            }
        }
        changed
    }

    /// A debugger must not be shown a value of which any part is gone.
    fn update_record(&mut self, m: &mut Module, id: Id) {
        let is_whole = |&arg: &Id| {
            let whole = self.leaves.all_of(m, m.ty(arg));
            m[arg].block.is_none()
                || m.op(arg) == Op::FunctionParameter
                || m[arg].is_debug_record()
                || self.demand.masks.get(arg) & whole == whole
        };
        if !m.args(id).iter().all(is_whole) {
            m.forget_record(id);
        }
    }
}

#[inline]
fn count_uses(m: &Module, cx: &mut Context, id: Id) {
    let args = m.args(id);
    // A shuffle that names one vector twice is one use of it.
    let distinct = if m.op(id) == Op::VectorShuffle && args[0] == args[1] { &args[..1] } else { args };
    distinct.iter().for_each(|&arg| *cx.uses.entry(arg) += 1);
}

/// The header of the construct that a block's instructions belong to.
#[inline]
fn region(m: &Module, block: Block) -> Block {
    if m[block].at.in_loop == block { block } else { m[block].at.parent }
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
