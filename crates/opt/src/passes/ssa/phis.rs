//! Places phis, on the iterated dominance frontier of each value's stores.
//!
//! Two bounds keep the search near the accesses. If the first access is a store that dominates the
//! rest, no phi is needed outside its subtree. And none is needed past the last load, or past the
//! loops around that load.

use spirhone_ir::{Block, Flags, Func, Id, Module, Table, Traits};
use spirhone_spirv::Op;

use super::{Fate, NodeId, Promoter};
use crate::{Context, Goal};

/// Where one value is written and read.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    seen: bool,
    /// A block that stores the value before any other access, and dominates them all.
    scope: Block,
    last_store: Block,
    /// The last block that reads a value from another block.
    last_load: Block,
    /// The list of the blocks that store it, in [`Placer::links`].
    stores: u32,
}

#[derive(Default)]
pub(super) struct Placer {
    /// Linked lists of blocks. Entry 0 ends them.
    links: Vec<(Block, u32)>,
    frontiers: Table<Block, u32>,
    /// The last node that got a phi in each block.
    has_phi: Table<Block, NodeId>,
    pending: Vec<Block>,
    placed: Vec<Block>,
}

impl Placer {
    fn push(&mut self, block: Block, list: u32) -> u32 {
        self.links.push((block, list));
        self.links.len() as u32 - 1
    }

    fn find_frontiers(&mut self, m: &Module, func: Func) {
        self.frontiers.clear();
        self.has_phi.clear();
        for &join in m[func].blocks.iter().filter(|&&block| m[block].preds().len() > 1) {
            for mut runner in m[join].preds().iter().copied().filter(|&pred| m[pred].at.reachable) {
                while runner != m[join].at.idom && self.links[self.frontiers.get(runner) as usize].0 != join {
                    let list = self.push(join, self.frontiers.get(runner));
                    self.frontiers.set(runner, list);
                    runner = m[runner].at.idom;
                }
            }
        }
    }

    fn place(&mut self, m: &Module, node: NodeId, reach: Reach) {
        let inside = |block: Block| block != reach.scope && m.dominates(reach.scope, block);
        let (mut header, mut last) = (m[reach.last_load].at.in_loop, m[reach.last_load].at.index);
        while header.is_some() && inside(header) {
            last = m[m[header].merge()].at.index;
            header = m.outer_loop(header);
        }
        self.placed.clear();
        let mut link = reach.stores;
        while link != 0 {
            self.pending.push(self.links[link as usize].0);
            link = self.links[link as usize].1;
        }
        while let Some(block) = self.pending.pop() {
            let mut link = self.frontiers.get(block);
            while link != 0 {
                let (join, next) = self.links[link as usize];
                let live = (m[join].at.index <= last || !m.is_structured()) && inside(join);
                if live && std::mem::replace(self.has_phi.entry(join), node) != node {
                    self.placed.push(join);
                    self.pending.push(join);
                }
                link = next;
            }
        }
    }
}

impl Promoter {
    pub(super) fn place_phis(&mut self, m: &mut Module, cx: &Context, func: Func) {
        self.phi_nodes.clear();
        if m[func].blocks.len() == 1 {
            return;
        }
        self.placer.links.clear();
        self.placer.links.push((Block::NONE, 0));
        for index in 0..self.accesses.len() {
            let (id, target) = self.accesses[index];
            if matches!(m.op(id), Op::Load | Op::Store | Op::Variable) {
                let stores = m.op(id) != Op::Load;
                self.note_access(
                    m,
                    self.node(target.node).home,
                    m[id].block,
                    !stores || target.lane.is_some(),
                    stores,
                );
            }
        }
        let mut has_frontiers = false;
        for id in 1..self.nodes.len() as NodeId {
            let node = self.node(id);
            let (reach, ty, flags) = (node.reach, node.ty, m[node.variable].flags & Flags::RELAXED_PRECISION);
            let one_definition = reach.scope.is_some() && reach.last_store == reach.scope;
            if reach.last_load.is_none() || reach.stores == 0 || one_definition {
                continue;
            }
            if !std::mem::replace(&mut has_frontiers, true) {
                self.placer.find_frontiers(m, func);
            }
            self.placer.place(m, id, reach);
            if !self.placer.placed.is_empty()
                && m.traits(ty).contains(Traits::OPAQUE)
                && cx.goal != Goal::Legality
            {
                self.node_mut(id).fate =
                    if self.node(id).parent == 0 { Fate::Untouched } else { Fate::Variable };
                continue;
            }
            for &block in &self.placer.placed {
                let phi = m.add_phi(block, ty, Id::NONE);
                m[phi].flags |= flags;
                self.phi_nodes.set(phi, id);
            }
        }
    }

    fn note_access(&mut self, m: &Module, node: NodeId, block: Block, loads: bool, stores: bool) {
        match self.node(node).fate {
            Fate::Split => self
                .members(m, node)
                .into_iter()
                .for_each(|member| self.note_access(m, member, block, loads, stores)),
            Fate::Value => {
                let mut reach = self.node(node).reach;
                if !std::mem::replace(&mut reach.seen, true) && !loads {
                    reach.scope = block;
                } else if !m.dominates(reach.scope, block) {
                    reach.scope = Block::NONE;
                }
                if loads && reach.last_store != block {
                    reach.last_load = block;
                }
                if stores && std::mem::replace(&mut reach.last_store, block) != block {
                    reach.stores = self.placer.push(block, reach.stores);
                }
                self.node_mut(node).reach = reach;
            }
            _ => {}
        }
    }
}
