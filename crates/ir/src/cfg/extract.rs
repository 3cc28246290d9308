//! Copies the reachable part of a function into another module, and decides branches on the way.
//!
//! Blocks are taken in structured order, so when one is entered, all its forward edges are known
//! and its phis can be folded. A block that nothing reaches is never looked at. A decided selection
//! whose arms all run to their ends leaves no trace: its arm and its merge go on in the header's block.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use spirhone_spirv::Op;

use super::Blocks;
use crate::import::Import;
use crate::{Block, Flags, Func, Id, Module, Table};

#[derive(Default)]
pub(crate) struct Extraction {
    fates: Table<Block, Fate>,
    /// The indices of the blocks that are reached and not yet copied.
    reached: BinaryHeap<Reverse<u32>>,
    /// Blocks that may yet get more edges.
    open: Vec<Block>,
    /// The merge and continue targets of the headers that stay.
    declared: Vec<Block>,
    needs_tidying: bool,
}

/// What becomes of a block of the source.
#[derive(Clone, Copy, Default)]
struct Fate {
    /// The copy that starts with it.
    start: Block,
    /// The copy that ends with its terminator.
    end: Block,
    /// The one successor that it takes, if its branch is decided.
    only: Block,
    is_reached: bool,
    is_dissolved: bool,
}

impl<F: FnMut(&mut Module, Id) -> Option<Id>> Import<'_, F> {
    pub(crate) fn function(&mut self, func: Func) {
        let original = &self.from[func];
        let copy = self.to.function_of(self.state.copies.get(original.id));
        self.func = copy;
        self.to[copy].irregular = original.irregular;
        self.state.graph.fates.clear();
        let entry = original.blocks.first().map(|&entry| self.reach(entry));
        self.to[copy].blocks.extend(entry);
        for &param in &original.params {
            let param = self.inst(param);
            self.to[param].block = entry.unwrap_or_default();
            self.to[copy].params.push(param);
        }
        while let Some(Reverse(index)) = self.state.graph.reached.pop() {
            let mut block = original.blocks[index as usize];
            let home = self.enter(block);
            loop {
                self.copy_work(block, home);
                let Some(next) = self.leave(func, block, home) else { break };
                self.join(block, next, home);
                block = next;
            }
        }
        while let Some(block) = self.state.graph.open.pop() {
            let edges = self.connect(block);
            for phi in self.from.phis(block) {
                let values = self.phi_values(phi, &edges);
                self.to.rewrite(self.state.copies.get(phi), Op::Phi, &values, &[]);
            }
        }
        while let Some(block) = self.state.graph.declared.pop() {
            let fate = self.fate(block);
            if !fate.is_reached {
                self.to.terminate(fate.start, Op::Unreachable, &[], &[], &[]);
            }
        }
        // A selection whose branch is resolved is not valid as it stands.
        if std::mem::take(&mut self.state.graph.needs_tidying) {
            self.to.commit_and_tidy(copy);
        } else if entry.is_some() {
            self.to.commit(copy);
        }
    }

    fn fate(&self, block: Block) -> Fate {
        self.state.graph.fates.get(block)
    }

    fn start_of(&mut self, block: Block) -> Block {
        if self.fate(block).start.is_none() {
            let label = self.raw(self.from[block].label);
            self.state.graph.fates.entry(block).start = self.to.add_block_for(label);
        }
        self.fate(block).start
    }

    fn reach(&mut self, block: Block) -> Block {
        let graph = &mut self.state.graph;
        if !std::mem::replace(&mut graph.fates.entry(block).is_reached, true) {
            graph.reached.push(Reverse(self.from[block].at.index));
        }
        self.start_of(block)
    }

    fn declare(&mut self, block: Block) -> Block {
        if block.is_some() && self.fate(block).start.is_none() {
            self.state.graph.declared.push(block);
        }
        block.get().map_or(block, |block| self.start_of(block))
    }

    /// Gives the copy of `block` its predecessors. Returns their indices among the original's.
    fn connect(&mut self, block: Block) -> SmallVec<[usize; 4]> {
        let (home, mut edges) = (self.fate(block).start, SmallVec::new());
        for (index, &pred) in self.from[block].preds.iter().enumerate() {
            let Fate { end, only, .. } = self.fate(pred);
            if end.is_some() && (only.is_none() || only == block) {
                self.to[home].preds.push(end);
                edges.push(index);
            }
        }
        edges
    }

    fn phi_values(&mut self, phi: Id, edges: &[usize]) -> SmallVec<[Id; 4]> {
        edges.iter().map(|&edge| self.value(self.from.arg(phi, edge))).collect()
    }

    /// Starts the copy of a block, with its phis.
    fn enter(&mut self, block: Block) -> Block {
        let (from, home) = (self.from, self.fate(block).start);
        let is_open = !from.structured || from[block].is_loop_header();
        self.state.graph.open.extend(is_open.then_some(block));
        let edges = if is_open { SmallVec::new() } else { self.connect(block) };
        for phi in from.phis(block) {
            let values = self.phi_values(phi, &edges);
            self.merge_values(phi, Op::Phi, &values, home);
        }
        home
    }

    /// Goes on with `next` in the copy of `block`, its only predecessor that is left.
    fn join(&mut self, block: Block, next: Block, home: Block) {
        let edge = self.from[next].preds.iter().position(|&pred| pred == block).expect("an existing edge");
        for phi in self.from.phis(next) {
            let value = self.value(self.from.arg(phi, edge));
            self.merge_values(phi, Op::CopyObject, &[value], home);
        }
    }

    fn merge_values(&mut self, phi: Id, op: Op, values: &[Id], home: Block) {
        let is_marked = self.from[phi].flags.contains(Flags::NON_UNIFORM);
        let value = match values {
            [first, rest @ ..] if !is_marked && rest.iter().all(|value| value == first) => *first,
            _ => {
                let copy = self.raw(phi);
                self.patch_type_and_location(phi, copy);
                self.to.rewrite(copy, op, values, &[]);
                self.to.append(home, copy);
                copy
            }
        };
        self.map(phi, value);
    }

    fn copy_work(&mut self, block: Block, home: Block) {
        let from = self.from;
        for id in from.insts(block).filter(|&id| from.op(id) != Op::Phi && id != from[block].last) {
            let copy = self.inst(id);
            match (self.fold)(self.to, copy) {
                Some(value) => self.map(id, value),
                None => self.to.append(home, copy),
            }
        }
    }

    fn decide(&mut self, func: Func, block: Block) -> Option<Block> {
        let from = self.from;
        if !self.decides_branches || from[block].succs.len() < 2 || from[func].irregular {
            return None;
        }
        let condition = self.value(from.arg(from.terminator(block), 0));
        let target = from.target_for(block, self.to.constant_bits(condition)?);
        // A selection has no back edge, and asking would touch its dead targets.
        let is_selection = from[block].is_header() && !from[block].is_loop_header();
        (is_selection || from.can_keep_only(block, target)).then_some(target)
    }

    /// Ends the copy of a block, or returns the block that goes on in it.
    fn leave(&mut self, func: Func, block: Block, home: Block) -> Option<Block> {
        let (from, data) = (self.from, &self.from[block]);
        let only = self.decide(func, block);
        let is_decided_selection = only.is_some() && data.is_header() && !data.is_loop_header();
        let is_dissolved = is_decided_selection
            && (!from.structured || only == Some(data.merge) || has_no_early_exit(from, block));
        let fate = self.state.graph.fates.entry(block);
        (fate.end, fate.only, fate.is_dissolved) = (home, only.unwrap_or_default(), is_dissolved);

        let targets = if only.is_some() { only.as_slice() } else { &data.succs[..] };
        if let &[next] = targets {
            let at = &from[next].at;
            let starts_arm = is_dissolved && at.parent == block && !from[next].is_declared_target();
            let is_straight = starts_arm || self.fate(at.merge_of).is_dissolved;
            if is_straight && from.structured && !from[next].is_loop_header() {
                return Some(next);
            }
        }
        let terminator = self.inst(data.last);
        self.to.append(home, terminator);
        if data.is_header() && !is_dissolved {
            let header =
                (self.declare(data.merge), self.declare(data.continue_target), self.raw(data.control));
            let new = &mut self.to[home];
            (new.merge, new.continue_target, new.control) = header;
            self.state.graph.needs_tidying |= is_decided_selection;
        }
        self.to[home].succs = targets.iter().map(|&target| self.reach(target)).collect::<Blocks>();
        if only.is_some() && from.is_switch(block) && self.to[home].is_header() {
            let zero = self.to.constant_u32(0);
            self.to.rewrite(terminator, Op::Switch, &[zero], &[]);
        } else if only.is_some() {
            self.to.rewrite(terminator, Op::Branch, &[], &[]);
        }
        None
    }
}

/// Whether a selection's merge is entered only from its header and from the ends of its arms.
fn has_no_early_exit(m: &Module, header: Block) -> bool {
    let ends_arm =
        |pred: Block| m[pred].at.parent == header && !m[pred].is_header() && m[pred].succs.len() == 1;
    m[m[header].merge].preds.iter().all(|&pred| pred == header || ends_arm(pred))
}
