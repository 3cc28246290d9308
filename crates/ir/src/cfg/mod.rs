//! The control flow graph, and every edit of it.
//!
//! A pass decides and this module edits. Edits come in batches: in between, a block's predecessors
//! may include edges that are gone, and its [`Position`] is stale. [`Module::commit`] ends a batch.
//! It drops what became unreachable, keeps the merge and continue targets that the structured rules
//! still need, and derives the order, the dominators and the construct tree again.

mod clone;
mod close;
mod commit;
mod dissolve;
mod edit;
mod extract;
mod inline;
mod tidy;
mod unroll;

use smallvec::SmallVec;
use spirhone_spirv::Op;

pub use clone::Cloner;
pub(crate) use close::Closing;
pub(crate) use commit::{Scratch, Violation};
pub(crate) use extract::Extraction;
pub use unroll::{ExitTest, Unrolling};

use crate::{Block, Func, Id, Module};

pub type Blocks = SmallVec<[Block; 4]>;

#[derive(Clone, Default)]
pub struct BlockData {
    /// Carries the block's name.
    pub label: Id,
    pub(crate) first: Id,
    pub(crate) last: Id,
    pub(crate) preds: Blocks,
    pub(crate) succs: Blocks,
    pub(crate) merge: Block,
    pub(crate) continue_target: Block,
    /// A header's merge instruction, which holds its selection or loop control.
    pub(crate) control: Id,
    /// Where the last search of `preds` ended. Edits come in order, so the next one starts there.
    pub(crate) search_from: u32,
    /// For `commit` alone: whether its search has been here, how many blocks branch here, and the last of them.
    pub(crate) visited: bool,
    pub(crate) edges: (u32, Block),
    pub at: Position,
}

/// What [`Module::commit`] derives about a block.
///
/// Blocks are in structured order: a header, its body, its continue construct, then its merge. So a
/// construct is the range of indices from its header up to its merge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub index: u32,
    /// The immediate dominator; `NONE` for the entry.
    pub idom: Block,
    pub(crate) dominated: (u32, u32),
    /// The header of the innermost construct around the block, its own aside.
    pub parent: Block,
    /// The header of the innermost loop that has the block, its own included.
    pub in_loop: Block,
    /// The header of the innermost loop or switch around the block, its own aside.
    pub in_breakable: Block,
    /// The header whose merge this is.
    pub merge_of: Block,
    /// The header, other than the block itself, whose continue target this is.
    pub continue_of: Block,
    pub depth: u16,
    /// Whether the block is within any continue construct.
    pub in_continue: bool,
    /// False for a merge or continue target that only its header's declaration keeps.
    pub reachable: bool,
}

impl BlockData {
    #[inline]
    pub fn first(&self) -> Id {
        self.first
    }

    /// Each predecessor once, in the order of the phis' arguments.
    #[inline]
    pub fn preds(&self) -> &[Block] {
        &self.preds
    }

    /// The terminator's targets: true then false, or the default then each case.
    #[inline]
    pub fn succs(&self) -> &[Block] {
        &self.succs
    }

    #[inline]
    pub fn merge(&self) -> Block {
        self.merge
    }

    #[inline]
    pub fn continue_target(&self) -> Block {
        self.continue_target
    }

    #[inline]
    pub fn is_header(&self) -> bool {
        self.merge.is_some()
    }

    #[inline]
    pub fn is_loop_header(&self) -> bool {
        self.continue_target.is_some()
    }

    /// Whether some header names the block as its merge or continue target.
    #[inline]
    pub fn is_declared_target(&self) -> bool {
        self.at.merge_of.is_some() || self.at.continue_of.is_some()
    }
}

impl Module {
    /// Whether every path to `b` passes `a`. Both are in one function, or `a` is `NONE`, the place
    /// of the globals.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (first, size) = self[a].at.dominated;
        self[b].at.dominated.0.wrapping_sub(first) < size || a.is_none()
    }

    /// Puts the blocks of `func` in a preorder of the dominator tree.
    pub fn dominator_order(&self, func: Func, order: &mut Vec<Block>) {
        order.clear();
        order.resize(self[func].blocks.len(), Block::NONE);
        self[func].blocks.iter().for_each(|&block| order[self[block].at.dominated.0 as usize] = block);
    }

    /// The header of the innermost loop around a loop.
    #[inline]
    pub fn outer_loop(&self, header: Block) -> Block {
        self[self[header].at.parent].at.in_loop
    }

    /// Whether `value` is defined before `block` starts, on every path.
    #[inline]
    pub fn available_before(&self, value: Id, block: Block) -> bool {
        self[value].block != block && self.dominates(self[value].block, block)
    }

    /// Whether `block` is in the construct of `header`, which includes the header but not its merge.
    #[inline]
    pub fn construct_contains(&self, header: Block, block: Block) -> bool {
        block.is_some() && self.construct_range(header).contains(&(self[block].at.index as usize))
    }

    /// The indices of a construct's blocks in their function's list.
    #[inline]
    pub fn construct_range(&self, header: Block) -> std::ops::Range<usize> {
        self[header].at.index as usize..self[self[header].merge].at.index as usize
    }

    #[inline]
    pub fn is_switch(&self, block: Block) -> bool {
        self.op(self.terminator(block)) == Op::Switch
    }

    /// The literals of a header's merge instruction: the control mask, then its parameters.
    pub fn merge_control(&self, header: Block) -> &[u32] {
        self.lits(self[header].control)
    }

    /// The values of a switch's cases, with their targets.
    pub fn switch_cases(&self, block: Block) -> impl Iterator<Item = (u64, Block)> + '_ {
        let terminator = self.terminator(block);
        let (lits, targets) = (self.lits(terminator), &self[block].succs[1..]);
        let mask = self.shape_of(self.arg(terminator, 0)).map_or(u64::MAX, |shape| shape.scalar.mask());
        let values = lits.chunks((lits.len() / targets.len().max(1)).max(1));
        let value = move |words: &[u32]| {
            words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word)) & mask
        };
        values.map(value).zip(targets.iter().copied())
    }

    /// Where a conditional branch or switch goes when its operand has `bits`.
    pub fn target_for(&self, block: Block, bits: u64) -> Block {
        match self.is_switch(block) {
            true => self
                .switch_cases(block)
                .find(|case| case.0 == bits)
                .map_or(self[block].succs[0], |case| case.1),
            false => self[block].succs[usize::from(bits == 0)],
        }
    }

    /// The block whose edge leads back to a loop's header.
    #[inline]
    pub fn back_edge_block(&self, header: Block) -> Block {
        let from_inside = |&pred: &Block| self[pred].at.index >= self[header].at.index;
        self[header].preds.iter().copied().rfind(from_inside).unwrap_or_default()
    }

    /// Whether a block has an edge from itself or a later block. Unlike a loop header, this also
    /// finds the loops of unstructured code.
    #[inline]
    pub fn starts_cycle(&self, block: Block) -> bool {
        self.back_edge_block(block).is_some()
    }

    /// The index of `pred` among the predecessors of `block`, and so among its phis' arguments.
    #[inline]
    pub fn pred_index(&mut self, block: Block, pred: Block) -> usize {
        let data = &mut self[block];
        let count = data.preds.len();
        let from = (data.search_from as usize).min(count - 1);
        // Outwards from the last hit, since a batch may run in either direction.
        let near = (0..count).flat_map(|step| [from + step, from.wrapping_sub(step + 1)]);
        let index =
            near.into_iter().find(|&index| data.preds.get(index) == Some(&pred)).expect("an existing edge");
        data.search_from = index as u32;
        index
    }

    /// Whether an edge from `block` to `target` breaks or continues, so that a conditional branch
    /// with that edge needs no merge of its own.
    pub fn is_loop_or_switch_exit(&self, block: Block, target: Block) -> bool {
        let (from, to) = (&self[block].at, &self[target].at);
        let breaks =
            to.merge_of.is_some() && (to.merge_of == from.in_loop || to.merge_of == from.in_breakable);
        breaks || (to.continue_of.is_some() && to.continue_of == from.in_loop)
    }
}
