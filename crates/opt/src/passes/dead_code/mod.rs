//! Removes dead values, dead components, unread locals and constructs that have no effect.
//!
//! Everything starts dead. What has an effect is live, and liveness flows back to operands, one bit
//! for each scalar leaf. A branch is live only if its construct holds something live or a live phi
//! depends on the way taken, and a store to a local only once the local is read.

mod leaves;

use spirhone_ir::{Block, Flags, Func, Id, Module, Props, Table};
use spirhone_spirv::{MemoryAccess, Op};

use self::leaves::{ALL, Leaves, Mask};
use crate::analysis::Uses;
use crate::{Context, Work};

/// The live leaves of each value, and the values whose operands have yet to hear of more.
#[derive(Default)]
struct Demand {
    uses: Uses,
    pending: Vec<Id>,
    /// The backward scan has passed the blocks from this index on, so their values are queued.
    passed: u32,
}

impl Demand {
    /// For an operand of the instruction that the scan is at, which it will come to.
    #[inline]
    fn raise_ahead(&mut self, value: Id, mask: Mask) {
        self.uses.of(value).leaves |= mask;
    }

    #[inline]
    fn raise(&mut self, m: &Module, value: Id, mask: Mask) {
        let inst = &m[value];
        if inst.block.is_none() {
            return;
        }
        let known = &mut self.uses.of(value).leaves;
        if mask & !*known != 0 {
            *known |= mask;
            if inst.op == Op::Variable || m[inst.block].at.index >= self.passed {
                self.pending.push(value);
            }
        }
    }
}

#[derive(Default)]
pub struct DeadCode {
    demand: Demand,
    /// What was not live in full when the scan passed it, last first. Nothing else is visited again.
    doubtful: Vec<Id>,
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
    pub fn run(&mut self, m: &mut Module, cx: &mut Context, func: Func) {
        std::mem::swap(&mut self.demand.uses, &mut cx.uses);
        self.demand.uses.clear();
        self.waiting.clear();
        self.constructs.clear();
        self.by_component = cx.does(Work::DEAD_COMPONENTS);
        cx.memory.begin_pass();
        self.mark(m, cx, func);
        self.sweep(m, func);
        std::mem::swap(&mut self.demand.uses, &mut cx.uses);
    }

    #[inline(always)]
    fn mask(&self, value: Id) -> Mask {
        self.demand.uses.leaves(value)
    }

    fn mark(&mut self, m: &Module, cx: &mut Context, func: Func) {
        let keeps_branches = !m.is_structured() || m[func].irregular || !cx.does(Work::FOLD_BRANCHES);
        for &block in m[func].blocks.iter().rev() {
            let data = &m[block];
            self.demand.passed = data.at.index + 1;
            let never_ends = data.is_loop_header() && !m[data.merge()].at.reachable;
            // Before SPIR-V 1.6, a branch with one target twice needs no construct that would keep it.
            let stands_alone = match data.succs() {
                [yes, no] => yes == no && !data.is_header(),
                succs => succs.is_empty(),
            };
            if data.at.reachable && (keeps_branches || never_ends || stands_alone) {
                self.keep_edges_of(m, block);
            }
            let (last, mut any_live) = (m.terminator(block), false);
            let mut id = if m[last].arg_count() == 0 { m[last].prev() } else { last };
            while id.is_some() && m.op(id) != Op::Phi {
                any_live |= self.scan(m, cx, id);
                id = m[id].prev();
            }
            if any_live {
                self.keep_construct(region(m, block));
            }
            // A phi's operands may come later, and all that it brings to life goes by the queue.
            self.demand.passed -= 1;
            while id.is_some() {
                self.doubtful.push(id);
                if self.mask(id) != 0 {
                    self.demand.pending.push(id);
                }
                id = m[id].prev();
            }
            if !self.demand.pending.is_empty() || !self.pending_constructs.is_empty() {
                self.drain(m);
            }
        }
        let Demand { uses, pending, .. } = &mut self.demand;
        pending.extend(m[func].locals.iter().filter(|&&local| uses.leaves(local) != 0));
        self.drain(m);
    }

    /// Returns whether `id` is live so far.
    #[inline(always)]
    fn scan(&mut self, m: &Module, cx: &mut Context, id: Id) -> bool {
        let mask = match self.mask(id) {
            0 if self.is_root(m, cx, id) => ALL,
            mask => mask,
        };
        if mask == ALL && !Leaves::may_narrow(m.op(id), mask) {
            for &arg in m.args(id) {
                let uses = self.demand.uses.of(arg);
                (uses.count, uses.leaves) = (uses.count + 1, ALL);
            }
            return true;
        }
        self.doubtful.push(id);
        if mask != 0 {
            self.pass_to_operands(m, id, mask, Demand::raise_ahead);
        }
        mask != 0
    }

    #[inline]
    fn is_root(&mut self, m: &Module, cx: &mut Context, id: Id) -> bool {
        let effects = m.effects(id);
        if effects.has(Props::PURE) || effects.has(Props::TERMINATOR) || m[id].is_debug_record() {
            return false;
        }
        if let Some(local) = written_local(m, id).filter(|&local| self.mask(local) == 0) {
            let earlier = std::mem::replace(self.waiting.entry(local), id);
            self.waiting.set(id, earlier);
            return false;
        }
        let is_root = !cx.memory.is_removable(m, id);
        if is_root {
            self.demand.raise_ahead(id, ALL);
        }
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

    #[inline]
    fn keep_edges_of(&mut self, m: &Module, block: Block) {
        let terminator = m.terminator(block);
        if m[terminator].arg_count() > 0 {
            self.demand.raise(m, terminator, ALL);
        }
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
        self.keep_edges_of(m, header);
        m[data.merge()].preds().iter().for_each(|&pred| self.keep_edges_of(m, pred));
        if data.is_loop_header() {
            if data.continue_target() != header {
                m[data.continue_target()].preds().iter().for_each(|&pred| self.keep_edges_of(m, pred));
            }
            self.keep_edges_of(m, m.back_edge_block(header));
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
        self.pass_to_operands(m, id, self.mask(id), |demand, value, mask| demand.raise(m, value, mask));
    }

    #[inline]
    fn pass_to_operands(&mut self, m: &Module, id: Id, mask: Mask, raise: impl Fn(&mut Demand, Id, Mask)) {
        if self.by_component && Leaves::may_narrow(m.op(id), mask) {
            self.leaves.demands(m, id, mask, |value, mask| raise(&mut self.demand, value, mask));
        } else {
            m.args(id).iter().for_each(|&arg| raise(&mut self.demand, arg, ALL));
        }
    }

    fn sweep(&mut self, m: &mut Module, func: Func) {
        let mut bypassed = false;
        while let Some(id) = self.doubtful.pop() {
            let mask = self.mask(id);
            if m[id].is_debug_record() {
                self.update_record(m, id);
            } else if mask == 0 && m[id].next().is_some() {
                m.remove(id);
            } else if mask != 0 {
                // All users of a value that is live only in part are doubtful, and so get resolved.
                let is_partial = self.by_component && mask != ALL;
                if let Some(value) = is_partial.then(|| self.leaves.bypass(m, id, mask)).flatten() {
                    m.replace(id, value);
                    self.demand.uses.of(id).leaves = 0;
                    bypassed = true;
                    continue;
                }
                if bypassed {
                    m.resolve_args(id);
                }
                if self.by_component && Leaves::may_narrow(m.op(id), mask) {
                    self.drop_dead_operands(m, id);
                }
                self.count_uses(m, id);
            }
        }
        let mut locals = std::mem::take(&mut m[func].locals);
        locals.extract_if(.., |local| self.mask(*local) == 0).for_each(|local| m.discard(local));
        m[func].locals = locals;
        if m.is_structured() && self.skip_dead_constructs(m, func) {
            m.commit(func);
        }
        if bypassed {
            m.resolve_phis(func);
        }
    }

    /// Returns whether there were any.
    fn skip_dead_constructs(&mut self, m: &mut Module, func: Func) -> bool {
        let (mut position, mut any) = (0, false);
        while let Some(&block) = m[func].blocks.get(position) {
            position += 1;
            if m[block].is_header() && !self.constructs.get(block) {
                let end = m.construct_range(block).end;
                (position..end)
                    .for_each(|inner| m.forget_records_of(m[func].blocks[inner], m.terminator(block)));
                m.skip_construct(block);
                (position, any) = (end, true);
            }
        }
        any
    }

    /// An operand of which no leaf is needed becomes undefined.
    fn drop_dead_operands(&mut self, m: &mut Module, id: Id) {
        for index in 0..m[id].arg_count() {
            let arg = m.arg(id, index);
            if self.mask(arg) == 0 && m[arg].block.is_some() && m.op(arg) != Op::FunctionParameter {
                let undef = m.undef(m.ty(arg));
                m.set_arg(id, index, undef);
            }
        }
    }

    #[inline]
    fn count_uses(&mut self, m: &Module, id: Id) {
        let args = m.args(id);
        // A shuffle that names one vector twice is one use of it.
        let distinct = if m.op(id) == Op::VectorShuffle && args[0] == args[1] { &args[..1] } else { args };
        distinct.iter().for_each(|&arg| self.demand.uses.of(arg).count += 1);
    }

    /// A debugger must not be shown a value of which any part is gone.
    fn update_record(&mut self, m: &mut Module, id: Id) {
        let is_whole = |&arg: &Id| {
            let whole = self.leaves.all_of(m, m.ty(arg));
            m[arg].block.is_none()
                || m.op(arg) == Op::FunctionParameter
                || m[arg].is_debug_record()
                || self.demand.uses.leaves(arg) & whole == whole
        };
        if !m.args(id).iter().all(is_whole) {
            m.forget_record(id);
        }
    }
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
    let is_plain_local = |&root: &Id| {
        m.op(root) == Op::Variable
            && m[root].block.is_some()
            && !(m[root].flags.contains(Flags::DECORATED)
                && m.has_decoration(root, spirhone_spirv::Decoration::Volatile))
    };
    m.chain_bases(m.arg(id, 0)).last().filter(is_plain_local)
}
