//! Prepares loops for edits that add ways into or out of them.

use smallvec::{SmallVec, smallvec};
use spirhone_spirv::{Op, StorageClass};

use super::Blocks;
use crate::{Block, Func, Id, Module, Props, Table, Traits};

impl Module {
    /// Leads the edges that enter a loop through one new block, which takes over any part that the
    /// header had as a merge or continue target.
    pub fn add_preheader(&mut self, header: Block) -> Block {
        let at = self[header].at;
        let latch = self.back_edge_block(header);
        let entries: Blocks = self[header].preds.iter().copied().filter(|&pred| pred != latch).collect();
        let preheader = self.funnel(header, &entries);
        self[preheader].at = at;
        self[preheader].at.index = at.index - 1;
        self[preheader].at.in_loop = self.outer_loop(header);
        if let Some(owner) = std::mem::take(&mut self[header].at.merge_of).get() {
            self[owner].merge = preheader;
        }
        if let Some(owner) = std::mem::take(&mut self[header].at.continue_of).get() {
            self[owner].continue_target = preheader;
        }
        preheader
    }

    /// Makes every value that outlives one of the `loops` pass through a phi in its merge, so that
    /// new exits need only extend the phis. Handles and pointers are computed again instead.
    ///
    /// Drops from `loops` those with a value that can do neither, and leaves `func` committed.
    pub fn close_loops(&mut self, func: Func, loops: &mut Vec<Block>) {
        let mut reshaped = false;
        for &header in loops.iter() {
            if self[self[header].merge].is_loop_header() {
                self.add_preheader(self[header].merge);
                reshaped = true;
            }
        }
        if reshaped {
            self.commit(func);
        }
        let mut closing = std::mem::take(&mut self.closing);
        closing.chosen.clear();
        closing.phis.clear();
        loops.iter().for_each(|&header| closing.chosen.set(header, true));
        let mut cursor = self.body_cursor(func);
        while let Some(id) = cursor.next(self) {
            let block = self[id].block;
            if self.op(id) == Op::Phi
                || self
                    .args(id)
                    .iter()
                    .any(|&arg| self[arg].block != block && self[self[arg].block].at.in_loop.is_some())
            {
                closing.route_operands(self, id);
            }
        }
        loops.retain(|&header| closing.chosen.get(header));
        self.closing = closing;
    }

    /// Whether a copy of `id` anywhere below it gives the same value.
    pub fn can_recompute(&self, id: Id) -> bool {
        match self.op(id) {
            Op::Load => self.storage_class(self.ty(self.arg(id, 0))) == Some(StorageClass::UniformConstant),
            _ => self.effects(id).has(Props::PURE) && !self.effects(id).has(Props::CONVERGENT),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Closing {
    pub(super) chosen: Table<Block, bool>,
    /// For a value, its phi at the end of the innermost chosen loop around it.
    phis: Table<Id, Id>,
}

impl Closing {
    fn route_operands(&mut self, m: &mut Module, first: Id) {
        let mut users: SmallVec<[Id; 4]> = smallvec![first];
        while let Some(user) = users.pop() {
            for index in 0..m[user].arg_count() {
                let mut value = m.arg(user, index);
                let mut header = m[m[value].block].at.in_loop;
                let is_phi = m.op(user) == Op::Phi;
                let place = if is_phi { m[m[user].block].preds[index] } else { m[user].block };
                while header.is_some() && !m.construct_contains(header, place) {
                    let traits = m.traits(m.ty(value));
                    if !self.chosen.get(header) {
                        // Nothing changes about this loop's exits.
                    } else if m[user].is_debug_record() && self.phis.get(value).is_none() {
                        // A phi for a debugger's sake would change the code.
                        m.forget_record(user);
                        return;
                    } else if traits.contains(Traits::OPAQUE) && !is_phi && m.can_recompute(value) {
                        value = m.duplicate(value);
                        m.insert_before(user, value);
                        users.push(value);
                        break;
                    } else if traits.intersects(Traits::STORAGE_ONLY | Traits::HANDLE) {
                        self.chosen.set(header, false);
                    } else {
                        value = self.exit_phi(m, header, value);
                    }
                    header = m.outer_loop(header);
                }
                m.set_arg(user, index, value);
            }
        }
    }

    fn exit_phi(&mut self, m: &mut Module, header: Block, value: Id) -> Id {
        if let Some(phi) = self.phis.get(value).get() {
            return phi;
        }
        let (merge, ty) = (m[header].merge, m.ty(value));
        let preds = m[merge].preds.clone();
        let args: SmallVec<[Id; 4]> =
            preds.iter().map(|&pred| if m[pred].at.reachable { value } else { m.undef(ty) }).collect();
        let phi = m.create(Op::Phi, ty, &args, &[]);
        m[phi].flags = m[value].flags & (crate::Flags::RELAXED_PRECISION | crate::Flags::NON_UNIFORM);
        m.prepend(merge, phi);
        self.phis.set(value, phi);
        phi
    }
}
