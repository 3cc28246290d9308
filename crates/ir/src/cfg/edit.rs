//! The basic edits, from which the others are built.

use smallvec::SmallVec;
use spirhone_spirv::Op;

use super::{BlockData, Blocks};
use crate::{Block, Id, Module};

impl Module {
    /// Adds an empty block. It joins a function at the next commit, once something branches to it.
    pub fn add_block(&mut self) -> Block {
        let label = self.create(Op::Label, Id::NONE, &[], &[]);
        self.add_block_for(label)
    }

    pub(crate) fn add_block_for(&mut self, label: Id) -> Block {
        let block = Block(self.blocks.len() as u32);
        self.blocks.push(BlockData { label, ..BlockData::default() });
        self[label].block = block;
        block
    }

    /// Ends a block that has no terminator. The targets' phis get undefined values for it.
    pub fn terminate(&mut self, block: Block, op: Op, args: &[Id], lits: &[u32], targets: &[Block]) {
        let terminator = self.create(op, Id::NONE, args, lits);
        self.append(block, terminator);
        self[block].succs = targets.into();
        for &target in targets {
            if self[target].preds.last() != Some(&block) {
                self.add_edge(block, target);
            }
        }
    }

    /// Makes `block` a selection header.
    pub fn set_selection_merge(&mut self, block: Block, merge: Block) {
        let control = self.create(Op::SelectionMerge, Id::NONE, &[], &[0]);
        let data = &mut self[block];
        (data.merge, data.continue_target, data.control) = (merge, Block::NONE, control);
    }

    /// Makes `block` a loop header. `control` is the mask and its parameters.
    pub fn set_loop_merge(&mut self, block: Block, merge: Block, continue_target: Block, control: &[u32]) {
        let control = self.create(Op::LoopMerge, Id::NONE, &[], control);
        let data = &mut self[block];
        (data.merge, data.continue_target, data.control) = (merge, continue_target, control);
    }

    pub(crate) fn clear_merge(&mut self, block: Block) {
        let data = &mut self[block];
        (data.merge, data.continue_target, data.control) = (Block::NONE, Block::NONE, Id::NONE);
    }

    pub(crate) fn move_merge(&mut self, from: Block, to: Block) {
        let (merge, continue_target, control) =
            (self[from].merge, self[from].continue_target, self[from].control);
        self.clear_merge(from);
        let data = &mut self[to];
        (data.merge, data.continue_target, data.control) = (merge, continue_target, control);
    }

    /// Lists `from` as a predecessor of `to`, with undefined values in its phis.
    pub(crate) fn add_edge(&mut self, from: Block, to: Block) {
        self.add_edge_with(from, to, |m, phi| m.undef(m.ty(phi)));
    }

    pub(crate) fn add_edge_with(
        &mut self,
        from: Block,
        to: Block,
        mut value: impl FnMut(&mut Self, Id) -> Id,
    ) {
        self[to].preds.push(from);
        let mut phi = self[to].first;
        while self.op(phi) == Op::Phi {
            let value = value(self, phi);
            self.push_arg(phi, value);
            phi = self[phi].next;
        }
    }

    pub(crate) fn retain_preds(&mut self, block: Block, keep: &[bool]) {
        fn compact<T: Copy>(items: &mut [T], keep: &[bool]) -> usize {
            let mut count = 0;
            for index in (0..items.len()).filter(|&index| keep[index]) {
                items[count] = items[index];
                count += 1;
            }
            count
        }
        let count = compact(&mut self[block].preds, keep);
        self[block].preds.truncate(count);
        let mut phi = self[block].first;
        while self.op(phi) == Op::Phi {
            compact(self.args_mut(phi), keep);
            self[phi].arg_count = count as u16;
            self[phi].flags.remove(crate::Flags::SPARE_ROOM);
            phi = self[phi].next;
        }
    }

    /// Makes the terminator of `block` a plain branch, and leaves the predecessor lists alone.
    pub(crate) fn set_branch(&mut self, block: Block, target: Block) {
        self.rewrite(self.terminator(block), Op::Branch, &[], &[]);
        self[block].succs.clear();
        self[block].succs.push(target);
    }

    /// Replaces `old` among the successors of `block`, and leaves the predecessor lists alone.
    pub(crate) fn retarget(&mut self, block: Block, old: Block, new: Block) {
        self[block].succs.iter_mut().filter(|succ| **succ == old).for_each(|succ| *succ = new);
    }

    /// Gives the outgoing edges of `from` to `to`, which holds their terminator by now.
    pub(crate) fn move_edges(&mut self, from: Block, to: Block) {
        let succs = std::mem::take(&mut self[from].succs);
        let mut distinct = Blocks::from_slice(&succs);
        if distinct.len() > 1 {
            distinct.sort_unstable();
            distinct.dedup();
        }
        for succ in distinct {
            let index = self.pred_index(succ, from);
            self[succ].preds[index] = to;
        }
        self[to].succs = succs;
    }

    /// Moves `first` and all after it to the end of `to`.
    pub(crate) fn move_tail(&mut self, first: Id, to: Block) {
        let (from, before) = (self[first].block, self[first].prev);
        let (last, end) = (self[from].last, self[to].last);
        self[from].last = before;
        if before.is_some() {
            self[before].next = Id::NONE
        } else {
            self[from].first = Id::NONE
        }
        if end.is_some() {
            self[end].next = first
        } else {
            self[to].first = first
        }
        self[first].prev = end;
        self[to].last = last;
        let mut id = first;
        while id.is_some() {
            self[id].block = to;
            id = self[id].next;
        }
    }

    /// Moves `first` and all after it, with the terminator and any selection merge, to a new block.
    /// The old block is left without a terminator. A loop header is opened first.
    pub fn split_before(&mut self, first: Id) -> Block {
        self.split_in_two(first).1
    }

    /// [`Self::split_before`], which also returns the block that is left without a terminator.
    pub(super) fn split_in_two(&mut self, first: Id) -> (Block, Block) {
        if self[self[first].block].is_loop_header() {
            self.open_loop_header(self[first].block);
        }
        let head = self[first].block;
        let tail = self.split_off(first);
        self.move_merge(head, tail);
        (head, tail)
    }

    fn split_off(&mut self, first: Id) -> Block {
        let (head, tail) = (self[first].block, self.add_block());
        self[tail].at = self[head].at;
        self.move_tail(first, tail);
        self.move_edges(head, tail);
        tail
    }

    /// Leaves only the phis in a loop header, and gives the loop a continue target other than the
    /// header. Returns the block that now has the header's other instructions.
    pub fn open_loop_header(&mut self, header: Block) -> Block {
        let single_block = self[header].succs.contains(&header);
        let body = self.split_off(self.first_after_phis(header));
        self[body].at.depth += 1;
        self.terminate(header, Op::Branch, &[], &[], &[body]);
        if single_block && self[header].continue_target == header {
            self.add_latch(header, body);
        }
        // The loop's merge instruction no longer covers the branch.
        let exits = [self[header].merge, self[header].continue_target];
        if self.structured
            && self[body].succs.len() == 2
            && !self[body].succs.iter().any(|succ| exits.contains(succ))
        {
            let merge = self.add_block();
            self.terminate(merge, Op::Unreachable, &[], &[], &[]);
            self.set_selection_merge(body, merge);
        }
        body
    }

    /// Puts a new continue target on the back edge from `last`.
    pub(crate) fn add_latch(&mut self, header: Block, last: Block) {
        self[header].continue_target = self.funnel(header, &[last]);
    }

    /// Leads the edges from `preds` into a new block, which branches to `block`. Phis are split.
    pub(crate) fn funnel(&mut self, block: Block, preds: &[Block]) -> Block {
        let funnel = self.add_block();
        let indices: SmallVec<[usize; 4]> = preds.iter().map(|&pred| self.pred_index(block, pred)).collect();
        self[funnel].preds = preds.into();
        self.add_edge_with(funnel, block, |m, phi| {
            let values: SmallVec<[Id; 4]> = indices.iter().map(|&index| m.arg(phi, index)).collect();
            if values.iter().all(|&value| value == values[0]) {
                return values[0];
            }
            let part = m.duplicate(phi);
            m.rewrite(part, Op::Phi, &values, &[]);
            m.append(funnel, part);
            part
        });
        let mut keep = vec![true; self[block].preds.len()];
        indices.iter().for_each(|&index| keep[index] = false);
        self.retain_preds(block, &keep);
        preds.iter().for_each(|&pred| self.retarget(pred, block, funnel));
        let branch = self.create(Op::Branch, Id::NONE, &[], &[]);
        self.append(funnel, branch);
        self[funnel].succs.push(block);
        funnel
    }

    /// Replaces the phis of a block that has one predecessor by their values.
    pub(crate) fn fold_single_phis(&mut self, block: Block) {
        while self.op(self[block].first) == Op::Phi {
            let phi = self[block].first;
            self.replace_keeping_marks(phi, self.arg(phi, 0));
        }
    }

    /// Replaces `id` by `value`. If only `id` is `NonUniform`, a copy stays to say so, since drivers
    /// look for that decoration on what indexes a descriptor.
    pub fn replace_keeping_marks(&mut self, id: Id, value: Id) {
        let value = self.resolve(value);
        if !self.loses_marks(id, value) {
            return self.replace(id, value);
        }
        if self.op(id) == Op::Phi {
            self.move_before(self.first_after_phis(self[id].block), id);
        }
        self.rewrite(id, Op::CopyObject, &[value], &[]);
    }

    /// Whether replacing `id` by `value` would drop a `NonUniform`.
    #[inline]
    pub fn loses_marks(&self, id: Id, value: Id) -> bool {
        let marked = |id: Id| self[id].flags.contains(crate::Flags::NON_UNIFORM);
        marked(id) && !marked(value) && self[value].block.is_some()
    }

    /// Swaps the targets of a conditional branch, whose condition becomes the opposite `condition`.
    pub fn invert_branch(&mut self, block: Block, condition: Id) {
        let terminator = self.terminator(block);
        self.set_arg(terminator, 0, condition);
        self.lits_mut(terminator).reverse();
        self[block].succs.swap(0, 1);
    }

    /// Whether [`Self::keep_only`] would do its work.
    pub fn can_keep_only(&self, block: Block, target: Block) -> bool {
        let data = &self[block];
        let cuts_back_edge = |&succ: &Block| succ != target && self[succ].at.index <= data.at.index;
        data.succs.len() > 1 && !(self.structured && data.succs.iter().any(cuts_back_edge))
    }

    /// Makes `block` always go to `target`, one of its successors. A construct keeps its merge until
    /// [`Self::tidy`] finds that no exit needs it. Refuses to cut a back edge: a loop that runs once
    /// is unrolled instead.
    pub fn keep_only(&mut self, block: Block, target: Block) -> bool {
        if !self.can_keep_only(block, target) {
            return false;
        }
        if self.structured && self.is_switch(block) {
            let zero = self.constant_u32(0);
            self.rewrite(self.terminator(block), Op::Switch, &[zero], &[]);
            self[block].succs = Blocks::from_slice(&[target]);
        } else {
            self.set_branch(block, target);
            if !self.structured && !self[block].is_loop_header() {
                self.clear_merge(block);
            }
        }
        true
    }

    /// Makes a header go straight to its merge, which has no phis, for a construct with no effect.
    pub fn skip_construct(&mut self, header: Block) {
        let merge = self[header].merge;
        self.set_branch(header, merge);
        self.add_edge(header, merge);
        self.clear_merge(header);
    }

    /// Makes a selection run both of its `arms`, the true one and the false one, which are straight
    /// lines of blocks. `select` joins the two values of each phi, by instructions before its anchor.
    pub fn flatten_selection(
        &mut self,
        header: Block,
        arms: [&[Block]; 2],
        mut select: impl FnMut(&mut Self, Id, Id, [Id; 2]) -> Id,
    ) {
        let (merge, anchor) = (self[header].merge, self.terminator(header));
        for &block in arms.into_iter().flatten() {
            self.forget_records_of(block, anchor);
            while self[block].first != self[block].last {
                self.move_before(anchor, self[block].first);
            }
        }
        let edges = arms.map(|arm| self.pred_index(merge, arm.last().copied().unwrap_or(header)));
        while self.op(self[merge].first) == Op::Phi {
            let phi = self[merge].first;
            let values = edges.map(|edge| self.resolve(self.arg(phi, edge)));
            let value = select(self, anchor, phi, values);
            self.replace(phi, value);
        }
        self.set_branch(header, merge);
        self.clear_merge(header);
        self[merge].preds = Blocks::from_slice(&[header]);
        self[merge].at.merge_of = Block::NONE;
    }
}
