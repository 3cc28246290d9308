//! Puts each `OpSampledImage`, and each load of an image or sampler, in the block of its user.
//!
//! The first is a rule of SPIR-V, and drivers rely on the second. The other passes ignore both, and
//! this one runs after them.

use smallvec::{SmallVec, smallvec};
use spirhone_ir::{Func, Id, Module, Table, Traits};
use spirhone_spirv::Op;

#[derive(Default)]
pub struct Handles {
    /// The latest copy of each handle.
    copies: Table<Id, Id>,
    /// The module has a type of handle.
    any: bool,
}

impl Handles {
    pub fn begin_module(&mut self, m: &Module) {
        self.any = m.globals.iter().any(|&id| matches!(m.op(id), Op::TypeImage | Op::TypeSampler));
    }
    pub fn run(&mut self, m: &mut Module, func: Func) {
        if m[func].blocks.len() < 2 || !self.any {
            return;
        }
        self.copies.clear();
        let mut copied = Vec::new();
        let mut cursor = m.body_cursor(func);
        while let Some(id) = cursor.next(m) {
            if m.effects(id).typing == spirhone_ir::Typing::Other
                && m.op(id) != Op::Phi
                && !m[id].is_debug_record()
            {
                self.localize_operands(m, id, &mut copied);
            }
        }
        if !copied.is_empty() {
            remove_unused(m, func, &mut self.copies, copied);
        }
    }

    #[inline]
    fn localize_operands(&mut self, m: &mut Module, first: Id, copied: &mut Vec<Id>) {
        let block = m[first].block;
        let is_far = |m: &Module, value: Id| {
            m[value].block != block
                && m[value].block.is_some()
                && m.traits(m.ty(value)).contains(Traits::HANDLE)
                && m.can_recompute(value)
        };
        if !m.args(first).iter().any(|&arg| is_far(m, arg)) {
            return;
        }
        let mut users: SmallVec<[(Id, usize); 4]> = smallvec![(first, 0)];
        // Depth first, so that a copy comes before each user that shares it.
        while let Some((user, index)) = users.pop() {
            let Some(&value) = m.args(user).get(index) else {
                if user != first {
                    m.insert_before(first, user);
                }
                continue;
            };
            users.push((user, index + 1));
            if is_far(m, value) {
                if m[self.copies.get(value)].block != block {
                    let copy = m.duplicate(value);
                    self.copies.set(value, copy);
                    copied.push(value);
                    users.push((copy, 0));
                }
                m.set_arg(user, index, self.copies.get(value));
            }
        }
    }
}

/// Removes the originals that have no user left.
fn remove_unused(m: &mut Module, func: Func, user_of: &mut Table<Id, Id>, mut originals: Vec<Id>) {
    originals.sort_unstable();
    originals.dedup();
    user_of.clear();
    // A phi on a back edge comes before the value that it uses.
    for phi in m[func].blocks.iter().flat_map(|&block| m.phis(block)) {
        m.args(phi).iter().for_each(|&arg| user_of.set(arg, phi));
    }
    let mut records = Vec::new();
    for position in (0..m[func].blocks.len()).rev() {
        let mut id = m.terminator(m[func].blocks[position]);
        while id.is_some() {
            let previous = m[id].prev();
            if m[id].is_debug_record() {
                records.push(id);
            } else if user_of.get(id).is_none() && originals.binary_search(&id).is_ok() {
                m.remove(id);
            } else {
                m.args(id).iter().for_each(|&arg| user_of.set(arg, id));
            }
            id = previous;
        }
    }
    for record in records {
        if m.args(record).iter().any(|&arg| m.op(arg) == Op::Nop) {
            m.remove(record);
        }
    }
}
