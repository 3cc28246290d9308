//! Copies instructions and blocks, for inlining and for loop transformations.

use spirhone_spirv::Op;

use super::Blocks;
use crate::{Block, Id, Module, Table};

/// The mapping from originals to their copies. What is not mapped stands for itself.
#[derive(Default)]
pub struct Cloner {
    values: Table<Id, Id>,
    blocks: Table<Block, Block>,
}

impl Cloner {
    pub fn clear(&mut self) {
        self.values.clear();
        self.blocks.clear();
    }

    #[inline]
    pub fn map(&mut self, original: Id, copy: Id) {
        self.values.set(original, copy);
    }

    #[inline]
    pub fn value(&self, original: Id) -> Id {
        self.values.get(original).get().unwrap_or(original)
    }

    #[inline]
    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(original).get().unwrap_or(original)
    }

    #[inline]
    fn each(&self, originals: &[Block]) -> Blocks {
        let mut copies = Blocks::new();
        originals.iter().for_each(|&original| copies.push(self.block(original)));
        copies
    }

    #[inline]
    fn map_args(&self, m: &mut Module, id: Id) {
        m.resolve_args(id);
        m.args_mut(id).iter_mut().for_each(|arg| *arg = self.value(*arg));
    }

    /// Copies an instruction whose operands are mapped already. The copy is in no block.
    #[inline]
    pub fn clone_inst(&mut self, m: &mut Module, id: Id) -> Id {
        m.resolve_args(id);
        let copy = m.duplicate_with(id, |arg| self.value(arg));
        self.map(id, copy);
        copy
    }

    fn clone_phi(&mut self, m: &mut Module, phi: Id) -> Id {
        let copy = m.duplicate(phi);
        self.map(phi, copy);
        copy
    }

    /// Copies blocks that are in structured order. Edges that leave them go to the same targets as
    /// the originals'; edges that enter them are listed, but left to the caller to make.
    pub fn clone_blocks(&mut self, m: &mut Module, blocks: &[Block]) {
        for &block in blocks {
            let copy = m.add_block();
            m[copy].at = m[block].at;
            self.blocks.set(block, copy);
        }
        for &block in blocks {
            let copy = self.block(block);
            let mut cursor = m.cursor(block);
            while let Some(id) = cursor.next(m) {
                // A phi's operands are mapped last, since they may come later.
                let new = if m.op(id) == Op::Phi { self.clone_phi(m, id) } else { self.clone_inst(m, id) };
                m.append(copy, new);
            }
            let data = &m[block];
            let (preds, succs) = (self.each(&data.preds), self.each(&data.succs));
            let header = (self.block(data.merge), self.block(data.continue_target), data.control);
            let new = &mut m[copy];
            (new.preds, new.succs) = (preds, succs);
            (new.merge, new.continue_target, new.control) = header;
        }
        for &block in blocks {
            let copy = self.block(block);
            let mut phi = m[copy].first;
            while m.op(phi) == Op::Phi {
                self.map_args(m, phi);
                phi = m[phi].next;
            }
            for index in 0..m[copy].succs.len() {
                let target = m[copy].succs[index];
                if target == m[block].succs[index] && m[target].preds.last() != Some(&copy) {
                    let edge = m.pred_index(target, block);
                    m.add_edge_with(copy, target, |m, phi| self.value(m.resolve(m.arg(phi, edge))));
                }
            }
        }
    }
}
