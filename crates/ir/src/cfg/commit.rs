//! Ends a batch of edits: order, reachability, the construct tree and dominators.

use spirhone_spirv::Op;

use super::Position;
use crate::{Block, Dominators, Func, Id, Module, Table, limits};

#[derive(Clone, Default)]
pub(crate) struct Scratch {
    marked: Table<Block, bool>,
    /// The blocks to search from, and those whose search is over.
    stack: Vec<(Block, bool)>,
    dominators: Dominators,
}

/// A broken rule of structured control flow, and the block that breaks it.
pub(crate) type Violation = (Block, &'static str);

type Check = fn(&mut Module, Func) -> Result<(), Violation>;

impl Module {
    /// Ends a batch of edits to `func`, whose first block must still be its entry. New blocks need
    /// not be in its list: they are found from the entry.
    pub fn commit(&mut self, func: Func) {
        self.commit_structure(func);
        self.find_dominators(func);
    }

    /// All of [`Self::commit`] but the dominators.
    pub(super) fn commit_structure(&mut self, func: Func) {
        let checked = self.derive_structure(func, None);
        checked.unwrap_or_else(|(block, rule)| panic!("an edit broke the structure at {block:?}: {rule}"));
    }

    /// Commits, after `check` has seen the construct tree with the unreachable code still in it.
    pub(crate) fn commit_checked(&mut self, func: Func, check: Check) -> Result<(), Violation> {
        self.derive_structure(func, Some(check)).map(|()| self.find_dominators(func))
    }

    fn derive_structure(&mut self, func: Func, check: Option<Check>) -> Result<(), Violation> {
        self[func].is_tidy = false;
        if let [only] = self[func].blocks[..]
            && self[only].succs.is_empty()
            && self[only].preds.is_empty()
        {
            self[only].at = Position { reachable: true, ..Position::default() };
            self[func].irregular = false;
            return Ok(());
        }
        let mut order = std::mem::take(&mut self[func].blocks);
        let mut scratch = self.cfg_scratch.take().unwrap_or_default();
        self.sort_blocks(&mut order, &mut scratch);
        let all_reachable = self.mark_reachable(&order);
        if let Some(check) = check {
            self.nest(&order)?;
            self[func].blocks = order;
            check(self, func)?;
            if self.separate_continue_targets(func) {
                self.cfg_scratch = Some(scratch);
                return self.derive_structure(func, None);
            }
            order = std::mem::take(&mut self[func].blocks);
        }
        if !all_reachable {
            self.keep_declared_targets(&mut order, &mut scratch);
        }
        if !all_reachable || check.is_none() {
            self.nest(&order)?;
        }
        if !all_reachable {
            self.connect_stubs(&order);
        }
        self.drop_stale_edges(&order, &mut scratch);
        self.cfg_scratch = Some(scratch);
        self[func].blocks = order;
        Ok(())
    }

    /// Leaves only loops of one block as their own continue target. Any other could lose its back
    /// edge to dead code, and would have no block to stand in for it.
    fn separate_continue_targets(&mut self, func: Func) -> bool {
        let mut changed = false;
        for index in 0..self[func].blocks.len() {
            let header = self[func].blocks[index];
            if self.structured
                && self[header].continue_target == header
                && !self[header].succs.contains(&header)
            {
                let inside = |block: &&Block| self[**block].succs.contains(&header);
                let last = *self[func].blocks[index..].iter().find(inside).expect("a checked back edge");
                self.add_latch(header, last);
                changed = true;
            }
        }
        changed
    }

    /// A reverse postorder that takes a header's merge first, then its continue target: they come
    /// out last, and all that is left to find from the header is its construct.
    fn sort_blocks(&mut self, order: &mut Vec<Block>, scratch: &mut Scratch) {
        let stack = &mut scratch.stack;
        stack.push((order[0], false));
        order.clear();
        while let Some((block, is_over)) = stack.pop() {
            if is_over {
                order.push(block);
                continue;
            }
            let structured = self.structured;
            let data = &mut self[block];
            if std::mem::replace(&mut data.visited, true) {
                continue;
            }
            (data.at, data.edges) = Default::default();
            stack.push((block, true));
            data.succs.iter().for_each(|&succ| stack.push((succ, false)));
            if structured && data.is_header() {
                if data.is_loop_header() {
                    stack.push((data.continue_target, false));
                }
                stack.push((data.merge, false));
            }
        }
        order.reverse();
        for &block in if self.structured { &[][..] } else { order } {
            let gone = |target: Block| target.is_some() && !self[target].visited;
            if gone(self[block].merge) || gone(self[block].continue_target) {
                self.clear_merge(block);
            }
        }
    }

    /// Returns whether all blocks are.
    fn mark_reachable(&mut self, order: &[Block]) -> bool {
        self[order[0]].at.reachable = true;
        let mut all = true;
        for &block in order {
            self[block].visited = false;
            if !self[block].at.reachable {
                all = false;
                continue;
            }
            for index in 0..self[block].succs.len() {
                let succ = self[block].succs[index];
                self[succ].at.reachable = true;
                self.count_edge(block, succ);
            }
        }
        all
    }

    #[inline]
    fn count_edge(&mut self, from: Block, to: Block) {
        let (count, last) = &mut self[to].edges;
        *count += u32::from(std::mem::replace(last, from) != from);
    }

    /// Drops unreachable blocks, apart from those that a reachable header names. They are emptied.
    fn keep_declared_targets(&mut self, order: &mut Vec<Block>, scratch: &mut Scratch) {
        let kept = &mut scratch.marked;
        kept.clear();
        order.retain(|&block| {
            if self[block].at.reachable {
                if self[block].is_header() {
                    kept.insert(self[block].merge);
                    kept.insert(self[block].continue_target);
                }
            } else if kept.get(block) {
                self.clear_merge(block);
                let terminator = self.terminator(block);
                self.rewrite(terminator, Op::Unreachable, &[], &[]);
                self[terminator].prev = Id::NONE;
                self[block].first = terminator;
                self[block].succs.clear();
            } else {
                // Keeps a stale predecessor list from taking the block for a live one.
                self[block].succs.clear();
                return false;
            }
            self[block].at = Position { reachable: self[block].at.reachable, ..Position::default() };
            true
        });
    }

    /// A loop keeps its back edge even if nothing takes it, and all of a continue construct must
    /// lead to that edge. So unreachable blocks there branch on, to the end of their construct.
    fn connect_stubs(&mut self, order: &[Block]) {
        for &block in order {
            let at = self[block].at;
            if at.reachable || !at.in_continue {
                continue;
            }
            let latch = self[at.parent].continue_target;
            let closes_loop = latch.is_some() && latch != at.parent && self[latch].at.index <= at.index;
            let target = if closes_loop { at.parent } else { self[at.parent].merge };
            self.rewrite(self.terminator(block), Op::Branch, &[], &[]);
            self[block].succs.push(target);
            self.add_edge(block, target);
            self.count_edge(block, target);
        }
    }

    /// Numbers the blocks and builds the construct tree.
    fn nest(&mut self, order: &[Block]) -> Result<(), Violation> {
        let mut open = Block::NONE;
        for (index, &block) in order.iter().enumerate() {
            self[block].at.index = index as u32;
            let (merge, continue_target) = (self[block].merge, self[block].continue_target);
            if merge.is_some() && std::mem::replace(&mut self[merge].at.merge_of, block).is_some() {
                return Err((block, "two headers share a merge block"));
            }
            if continue_target.is_some() && continue_target != block {
                let earlier = std::mem::replace(&mut self[continue_target].at.continue_of, block);
                if earlier.is_some() && self.structured {
                    return Err((block, "two loops share a continue target"));
                }
                if self.structured && (self[continue_target].at.index != 0 || continue_target == order[0]) {
                    return Err((block, "a continue target comes before its loop's header"));
                }
            }
            if !self.structured {
                continue;
            }
            let Position { merge_of, continue_of, .. } = self[block].at;
            if merge_of.is_some() && continue_of.is_some() {
                return Err((merge_of, "a merge block is also a continue target"));
            }
            if merge_of.is_some() {
                if merge_of != open {
                    return Err((
                        merge_of,
                        "constructs overlap, or a merge block is reached past its header",
                    ));
                }
                open = self[open].at.parent;
            }
            if continue_of.is_some() && continue_of != open {
                return Err((continue_of, "a continue target lies inside another construct"));
            }
            let (outer, latch) = (self[open].at, self[open].continue_target);
            let past_latch = latch.is_some() && latch != open && self[latch].at.index != 0;
            let breakable = latch.is_some() || self.is_switch(open);
            let at = &mut self[block].at;
            at.parent = open;
            at.depth = outer.depth + u16::from(open.is_some());
            at.in_loop = if continue_target.is_some() { block } else { outer.in_loop };
            at.in_breakable = if breakable { open } else { outer.in_breakable };
            at.in_continue = outer.in_continue || past_latch;
            if u32::from(at.depth) > limits::NESTING {
                return Err((block, "control flow nests deeper than the limit of 4096"));
            }
            if merge.is_some() {
                open = block;
            }
        }
        match open.get() {
            Some(header) => Err((header, "a merge block comes before its header")),
            None => Ok(()),
        }
    }

    /// Brings predecessor lists and phis in line with the edges that exist.
    fn drop_stale_edges(&mut self, order: &[Block], scratch: &mut Scratch) {
        for &block in order {
            if self[block].edges.0 as usize == self[block].preds.len() {
                continue;
            }
            // An edge that was removed and added again is listed twice. The later entry is its own.
            scratch.marked.clear();
            let listed = |pred: Block| order.get(self[pred].at.index as usize) == Some(&pred);
            let exists = |&pred: &Block| {
                listed(pred) && scratch.marked.insert(pred) && self[pred].succs.contains(&block)
            };
            let mut keep: smallvec::SmallVec<[bool; 16]> =
                self[block].preds.iter().rev().map(exists).collect();
            keep.reverse();
            self.retain_preds(block, &keep);
        }
    }

    pub(super) fn find_dominators(&mut self, func: Func) {
        if let [only] = self[func].blocks[..] {
            self[only].at.dominated = (0, 1);
            return;
        }
        let order = std::mem::take(&mut self[func].blocks);
        let mut scratch = self.cfg_scratch.take().unwrap_or_default();
        let (m, dominators) = (&*self, &mut scratch.dominators);
        dominators.compute(order.len() as u32, |index| {
            let data = &m[order[index as usize]];
            // An unreachable block hangs under the header that names it.
            let owner = if data.at.merge_of.is_some() { &data.at.merge_of } else { &data.at.continue_of };
            let above = if data.at.reachable { data.preds() } else { std::slice::from_ref(owner) };
            // A structured loop is entered at its header, so its back edge decides nothing.
            let decides = move |from: &&Position| from.reachable && (from.index < index || !m.structured);
            above.iter().map(|&pred| &m[pred].at).filter(decides).map(|from| from.index)
        });
        for (index, &block) in order.iter().enumerate() {
            let at = &mut self[block].at;
            at.idom = order[dominators.immediate(index as u32) as usize];
            at.dominated = dominators.span(index as u32);
        }
        self[order[0]].at.idom = Block::NONE;
        self.cfg_scratch = Some(scratch);
        self[func].blocks = order;
    }
}
