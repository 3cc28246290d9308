//! Chooses the values that go into the block.
//!
//! A candidate is a hoistable value with a user that stays. Its gain is the work that dies with it, less
//! its reload, and work that several users share is divided among them. The block is filled by gain per
//! byte. What is left out then stays, which makes its operands candidates in the next round.
//!
//! Where the budget binds, few and early values may beat many late ones. So a second plan takes only
//! what is reached by climbing the use graph's post-dominators from each load: never more values than loads.

use spirhone_ir::{Block, Func, Id, Module, Scalar, Table};
use spirhone_spirv::Op;

use super::cost;
use super::layout::{self, Packer, Slot};
use super::program::Program;
use crate::analysis::{Role, UseGraph};

const ROUNDS: usize = 4;

/// The slots of the block, by offset.
pub(super) fn choose(
    m: &Module,
    func: Func,
    program: &Program,
    pinned: &Table<Id, bool>,
    budget: u32,
) -> Vec<Slot> {
    let moves = |id: Id| program.computes(id) && !pinned.get(id);
    let graph = UseGraph::new(m, func, |id| if moves(id) { Role::Derived } else { Role::Pinned });
    let chooser = Chooser { m, func, program, pinned, graph: &graph, budget };
    let mut plan = chooser.plan(chooser.unfit());
    if plan.is_cramped {
        let climbed = chooser.plan(chooser.all_but_summits());
        plan = if climbed.gain > plan.gain { climbed } else { plan };
    }
    plan.slots.sort_by_key(|slot| slot.offset);
    plan.slots
}

struct Chooser<'a> {
    m: &'a Module,
    func: Func,
    program: &'a Program,
    /// What the shader must compute itself. The preamble may compute a copy.
    pinned: &'a Table<Id, bool>,
    graph: &'a UseGraph,
    budget: u32,
}

#[derive(Default)]
struct Plan {
    slots: Vec<Slot>,
    gain: f32,
    /// Something that pays did not fit.
    is_cramped: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Fate {
    #[default]
    Dies,
    Candidate,
    Stays,
}

/// Work that dies with a value.
#[derive(Clone, Copy, Default)]
struct Saving {
    operations: f32,
    loads: f32,
}

impl Chooser<'_> {
    fn moves(&self, id: Id) -> bool {
        self.program.computes(id) && !self.pinned.get(id)
    }

    fn movable(&self) -> impl Iterator<Item = Id> {
        self.graph.instructions().iter().copied().filter(|&id| self.moves(id))
    }

    /// The values that no slot can hold, or that only spread fewer computed bytes over more.
    fn unfit(&self) -> Table<Id, bool> {
        let (m, mut unfit) = (self.m, Table::default());
        // The bytes of a value that come from arithmetic.
        let mut computed: Table<Id, u32> = Table::default();
        for id in self.movable() {
            let size = layout::size(m, m.ty(id));
            let own = size.unwrap_or(u32::MAX);
            let mut sources = m.args(id).to_vec();
            sources.dedup();
            let inherited = sources.iter().fold(0u32, |sum, &arg| sum.saturating_add(computed.get(arg)));
            let works = cost::operations(m, id) > 0 || m.op(id) == Op::Phi;
            let bytes = if works && self.program.reads_uniforms(id) { own } else { inherited.min(own) };
            computed.set(id, bytes);
            let is_gather =
                matches!(m.op(id), Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle);
            unfit.set(id, size.is_none() || bytes == 0 || (is_gather && bytes < own));
        }
        unfit
    }

    /// Rules out all but the farthest storable post-dominator of each load.
    fn all_but_summits(&self) -> Table<Id, bool> {
        let (tree, mut unfit) = (self.graph.post_dominators(), self.unfit());
        let (mut summits, mut is_summit) = (Table::<Id, Id>::default(), Table::default());
        for id in tree.top_down().filter(|&id| self.moves(id)) {
            let above = tree.immediate(id).and_then(|parent| summits.get(parent).get());
            summits.set(id, above.unwrap_or(if unfit.get(id) { Id::NONE } else { id }));
            if self.m.op(id) == Op::Load {
                is_summit.set(summits.get(id), true);
            }
        }
        self.movable().for_each(|id| unfit.set(id, !is_summit.get(id)));
        unfit
    }

    fn plan(&self, mut unfit: Table<Id, bool>) -> Plan {
        let (mut best, mut is_cramped) = (Plan::default(), false);
        for _ in 0..ROUNDS {
            let mut candidates = self.gains(&self.fates(&unfit));
            let density =
                |&(id, gain): &(Id, f32)| gain / layout::size(self.m, self.m.ty(id)).unwrap_or(1) as f32;
            candidates.sort_by(|a, b| density(b).total_cmp(&density(a)));
            let (mut plan, mut packer) = (Plan::default(), Packer::new(self.budget));
            for &(value, gain) in &candidates {
                match (gain > 0.0).then(|| packer.place(self.m, value)).flatten() {
                    Some(slot) => {
                        plan.slots.push(slot);
                        plan.gain += gain;
                    }
                    None => {
                        unfit.set(value, true);
                        is_cramped |= gain > 0.0;
                    }
                }
            }
            let is_settled = plan.slots.len() == candidates.len();
            best = if plan.gain >= best.gain { plan } else { best };
            if is_settled {
                break;
            }
        }
        Plan { is_cramped, ..best }
    }

    /// What becomes of each instruction if every candidate is hoisted.
    fn fates(&self, unfit: &Table<Id, bool>) -> Table<Id, Fate> {
        let (m, mut fates) = (self.m, Table::default());
        let (mut wanted, mut branches) = (Table::<Id, bool>::default(), Table::<Block, bool>::default());
        for &block in m[self.func].blocks.iter().filter(|&&block| m[block].is_loop_header()) {
            m.phis(block).flat_map(|phi| m.args(phi)).for_each(|&arg| wanted.set(arg, true));
        }
        for &id in self.graph.instructions().iter().rev() {
            let block = m[id].block;
            // A selection goes when nothing in it stays.
            let fate = match m.op(id) {
                Op::Branch if !m[block].is_header() => Fate::Dies,
                Op::BranchConditional | Op::Switch if m[block].is_header() && !m[block].is_loop_header() => {
                    if branches.get(block) || !self.program.is_closed(m, block) {
                        Fate::Stays
                    } else {
                        Fate::Dies
                    }
                }
                _ if !self.moves(id) => Fate::Stays,
                _ if !wanted.get(id) => Fate::Dies,
                _ if unfit.get(id) => Fate::Stays,
                _ => Fate::Candidate,
            };
            fates.set(id, fate);
            if fate == Fate::Stays {
                m.args(id).iter().for_each(|&arg| wanted.set(arg, true));
                branches.set(m[block].at.parent, true);
                if m.op(id) == Op::Phi {
                    branches.set(m[block].at.merge_of, true);
                }
            }
        }
        fates
    }

    fn gains(&self, fates: &Table<Id, Fate>) -> Vec<(Id, f32)> {
        let (m, mut candidates) = (self.m, Vec::new());
        let mut savings: Table<Id, Saving> = Table::default();
        for &id in self.graph.instructions().iter().filter(|&&id| fates.get(id) != Fate::Stays) {
            let size = layout::size(m, m.ty(id)).unwrap_or(0);
            let mut saving = match m.op(id) {
                Op::Load => Saving { operations: 0.0, loads: cost::load(size) },
                Op::BranchConditional | Op::Switch => Saving { operations: 1.0, loads: 0.0 },
                _ if !self.program.reads_uniforms(id) => Saving::default(),
                _ => Saving { operations: cost::operations(m, id) as f32, loads: 0.0 },
            };
            // The first phi of a merge takes the credit for its branch.
            let header =
                m[m[id].block].at.merge_of.get().filter(|_| m.op(id) == Op::Phi && m[id].prev().is_none());
            let operands = m.args(id).iter().copied().chain(header.map(|header| m.terminator(header)));
            for operand in operands.filter(|&operand| fates.get(operand) == Fate::Dies) {
                let (part, users) = (savings.get(operand), self.graph.users(operand).len().max(1) as f32);
                saving.operations += part.operations / users;
                saving.loads += part.loads / users;
            }
            savings.set(id, saving);
            if fates.get(id) == Fate::Candidate {
                // A boolean is stored as a number, and tested again.
                let tests = m
                    .shape_of(id)
                    .filter(|shape| shape.scalar == Scalar::Bool)
                    .map_or(0, |shape| shape.count());
                let operations = saving.operations - tests as f32;
                let gain = if operations > 0.0 { operations + saving.loads - cost::load(size) } else { 0.0 };
                candidates.push((id, gain));
            }
        }
        candidates
    }
}
