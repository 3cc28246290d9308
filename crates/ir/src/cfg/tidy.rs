//! Removes the blocks and constructs that do nothing.

use spirhone_spirv::Op;

use crate::{Block, Func, Id, Module};

/// Each round can free one more level of nested constructs.
const ROUNDS: usize = 6;

impl Module {
    /// Dissolves idle constructs, bypasses empty blocks and joins straight lines, in a committed
    /// function. Returns whether anything changed.
    pub fn tidy(&mut self, func: Func) -> bool {
        let changed = self.tidy_structure(func);
        if changed {
            self.find_dominators(func);
        }
        changed
    }

    /// [`Self::commit`] and [`Self::tidy`], for less than the cost of both.
    pub fn commit_and_tidy(&mut self, func: Func) {
        self.commit_structure(func);
        self.tidy_structure(func);
        self.find_dominators(func);
    }

    /// Needs no dominators, and leaves none.
    fn tidy_structure(&mut self, func: Func) -> bool {
        if self[func].blocks.len() == 1 || self[func].irregular {
            return false;
        }
        let mut replaced = false;
        let mut rounds = 0;
        while rounds < ROUNDS {
            let order = std::mem::take(&mut self[func].blocks);
            let mut reshaped = false;
            for &block in if self.structured { &order[..] } else { &[] } {
                if self.may_bypass(block) {
                    reshaped |= self.bypass_empty_targets(block);
                }
            }
            // Blocks may have become empty since the last time. The rest depends on the graph alone.
            let blocks = if reshaped || !self[func].is_tidy { &order[..] } else { &[] };
            for &block in blocks {
                reshaped |= self[block].is_header() && self.structured && self.dissolve(block);
            }
            let mut joined = false;
            for &block in blocks {
                while self.can_join_successor(block) {
                    replaced |= self.op(self[self[block].succs[0]].first) == Op::Phi;
                    self.join_successor(block);
                    joined = true;
                }
            }
            self[func].blocks = order;
            if !reshaped && !joined {
                self[func].is_tidy = true;
                break;
            }
            self.commit_structure(func);
            rounds += 1;
        }
        if replaced {
            self.resolve_body(func);
        }
        rounds > 0
    }

    /// Whether a block does nothing but branch to one other.
    #[inline]
    pub fn is_empty_block(&self, block: Block) -> bool {
        let data = &self[block];
        let has_only_records = || self.insts(block).all(|id| id == data.last || self[id].is_debug_record());
        (data.first == data.last || (!self.imports.is_empty() && has_only_records()))
            && self.op(data.last) == Op::Branch
            && !data.is_header()
    }

    #[inline]
    fn may_bypass(&self, block: Block) -> bool {
        match self[block].succs[..] {
            [] | [_] => false,
            [yes, no] => yes == no || self.is_empty_block(yes) || self.is_empty_block(no),
            _ => true,
        }
    }

    /// Branches past empty blocks, where they lead to an exit that `block` may take itself.
    fn bypass_empty_targets(&mut self, block: Block) -> bool {
        let (merge, is_switch) = (self[block].merge, self.is_switch(block));
        // For a switch, its own edge among those into the merge.
        let mut to_merge =
            (is_switch && self[block].succs.contains(&merge)).then(|| self.pred_index(merge, block));
        let mut changed = false;
        for index in 0..self[block].succs.len() {
            let empty = self[block].succs[index];
            if !self.is_empty_block(empty) || self[empty].preds.len() > 1 || self[empty].is_declared_target()
            {
                continue;
            }
            let target = self[empty].succs[0];
            if target != merge && (is_switch || !self.is_loop_or_switch_exit(block, target)) {
                continue;
            }
            // A block without predecessors was bypassed for an earlier case.
            if !self[empty].preds.is_empty() {
                let through = self.pred_index(target, empty);
                let has_edge = !is_switch && self[block].succs.contains(&target);
                if let Some(direct) = to_merge.or_else(|| has_edge.then(|| self.pred_index(target, block))) {
                    let same =
                        |phi| self.resolve(self.arg(phi, through)) == self.resolve(self.arg(phi, direct));
                    if !self.phis(target).all(same) {
                        continue;
                    }
                } else {
                    self[target].preds[through] = block;
                    to_merge = is_switch.then_some(through);
                }
                self.forget_records_of(empty, self.terminator(block));
                self[empty].preds.clear();
                self[empty].at.reachable = false;
            }
            self[block].succs[index] = target;
            changed = true;
        }
        let first = self[block].succs[0];
        if self[block].succs.iter().all(|&succ| succ == first) {
            return self.keep_only(block, first);
        }
        changed | (is_switch && self.drop_default_cases(block))
    }

    /// Drops the cases that go where the default goes.
    fn drop_default_cases(&mut self, block: Block) -> bool {
        let (terminator, default) = (self.terminator(block), self[block].succs[0]);
        let cases = &self[block].succs[1..];
        if !cases.contains(&default) {
            return false;
        }
        let values = self.lits(terminator).chunks(self.lits(terminator).len() / cases.len());
        let kept: Vec<u32> =
            values.zip(cases).filter(|case| *case.1 != default).flat_map(|case| case.0).copied().collect();
        self.rewrite(terminator, Op::Switch, &[self.arg(terminator, 0)], &kept);
        self[block].succs.retain(|succ| *succ != default);
        self[block].succs.insert(0, default);
        true
    }

    /// A merge block never joins its predecessor, which would then run after reconvergence.
    #[inline]
    fn can_join_successor(&self, block: Block) -> bool {
        let data = &self[block];
        let &[next] = &data.succs[..] else { return false };
        let after = &self[next];
        if after.at.merge_of.is_some()
            || after.preds[..] != [block]
            || self.op(data.last) != Op::Branch
            || !data.at.reachable
            // In a kernel, a merge may come before its header.
            || after.merge == block
        {
            return false;
        }
        if data.is_header() {
            // A loop's merge instruction can only precede a branch, and stands for no other.
            let branches = matches!(self.op(after.last), Op::Branch | Op::BranchConditional);
            let becomes_single = after.at.continue_of.is_none() || after.succs.contains(&block);
            return data.is_loop_header()
                && self[data.continue_target].at.reachable
                && branches
                && becomes_single
                && !after.is_header();
        }
        // The end of a loop's body can become its continue target, unless it is an exit's target.
        after.at.continue_of.is_none()
            || (self.structured
                && data.at.parent == after.at.continue_of
                && !data.is_declared_target()
                && self.ends_spine(block))
    }

    /// Whether `block` is entered by one edge, from a block that keeps a valid branch once that
    /// edge leads to the continue target.
    fn ends_spine(&self, block: Block) -> bool {
        matches!(self[block].preds[..], [pred] if !self.is_switch(pred))
    }

    fn join_successor(&mut self, block: Block) {
        let next = self[block].succs[0];
        self.fold_single_phis(next);
        self.remove(self.terminator(block));
        self.move_tail(self[next].first, block);
        self.move_edges(next, block);
        if self[next].is_header() {
            self.move_merge(next, block);
        }
        if self[next].at.continue_of.is_some() {
            let header = self[next].at.continue_of;
            self[header].continue_target = block;
            self[block].at.continue_of = if header == block { Block::NONE } else { header };
        }
        if self[self[block].label].notes == Id::NONE {
            let label = self[block].label;
            self[label].notes = self[self[next].label].notes;
        }
    }
}
