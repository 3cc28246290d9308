//! The edits that inlining needs: one return for a function, and a body in place of a call.

use smallvec::SmallVec;
use spirhone_spirv::Op;
use spirhone_spirv::debug_info::DEBUG_FUNCTION_DEFINITION;

use crate::{Block, Func, Id, Module, Traits};

/// The phis in a loop's merge that tell of a return from within the loop.
#[derive(Clone, Copy, Default)]
struct Pending {
    returned: Id,
    value: Id,
}

impl Module {
    pub fn returns(&self, block: Block) -> bool {
        matches!(self.op(self.terminator(block)), Op::Return | Op::ReturnValue)
    }

    /// Leaves `func` with at most one return, outside all constructs. Returns false, and changes
    /// nothing that matters, if some value would need a phi that its type forbids.
    ///
    /// The body goes into a loop that runs once, and each return becomes a break. No break can
    /// leave two loops, so the merge of each loop on the way tests a flag and breaks again.
    pub fn unify_returns(&mut self, func: Func, opaque_phis: bool) -> bool {
        let returning: Vec<Block> =
            self[func].blocks.iter().copied().filter(|&block| self.returns(block)).collect();
        if returning.len() <= 1 && returning.iter().all(|&block| self[block].at.parent.is_none()) {
            return true;
        }
        let ty = self.ty(self[func].id);
        let has_value = self.op(ty) != Op::TypeVoid;
        let unfit =
            has_value && !opaque_phis && self.traits(ty).intersects(Traits::OPAQUE | Traits::STORAGE_ONLY);
        if unfit || returning.len() > crate::limits::PREDECESSORS {
            return false;
        }
        let Some(loops) = self.close_loops_around(func, &returning) else { return false };

        let exit = self.add_block();
        let result = if has_value { self.add_phi(exit, ty, Id::NONE) } else { Id::NONE };
        let op = if has_value { Op::ReturnValue } else { Op::Return };
        self.terminate(exit, op, result.get().as_slice(), &[], &[]);
        let (mut yes, mut pending) = (Id::NONE, Vec::with_capacity(loops.len()));
        for &header in &loops {
            let (merge, bool_type) = (self[header].merge, self.bool_type());
            let no = self.splat(bool_type, 0);
            yes = self.splat(bool_type, 1);
            let value = has_value.then(|| self.undef(ty)).map(|undef| self.add_phi(merge, ty, undef));
            pending.push(Pending {
                returned: self.add_phi(merge, bool_type, no),
                value: value.unwrap_or_default(),
            });
        }
        let leave = |m: &mut Self, from: Block, value: Id| {
            let (target, phis) = match loops.binary_search(&m[from].at.in_loop) {
                Ok(index) => (m[loops[index]].merge, pending[index]),
                Err(_) => (exit, Pending { returned: Id::NONE, value: result }),
            };
            m.add_edge_with(from, target, |m, phi| match phi {
                _ if phi == phis.returned => yes,
                _ if phi == phis.value => value,
                _ => m.undef(m.ty(phi)),
            });
            target
        };
        for &block in &returning {
            let value = self.args(self.terminator(block)).first().copied().unwrap_or_default();
            let target = leave(self, block, value);
            self.set_branch(block, target);
        }
        for (&header, phis) in loops.iter().zip(&pending) {
            let merge = self[header].merge;
            let rest = self.split_before(self.first_after_phis(merge));
            if self[merge].at.reachable {
                self.terminate(merge, Op::BranchConditional, &[phis.returned], &[], &[rest]);
            } else {
                self.terminate(merge, Op::Branch, &[], &[], &[]);
            }
            let target = leave(self, merge, phis.value);
            self[merge].succs.insert(0, target);
        }
        if self.structured {
            let entry = self[func].entry();
            let body = self.split_before(self[entry].first);
            let (header, latch) = (self.add_block(), self.add_block());
            self.terminate(entry, Op::Branch, &[], &[], &[header]);
            self.terminate(header, Op::Branch, &[], &[], &[body]);
            self.terminate(latch, Op::Branch, &[], &[], &[header]);
            self.set_loop_merge(header, exit, latch, &[0]);
            // This record must be in the entry block.
            let definition =
                self.insts(body).find(|&id| self.record_kind(id) == Some(DEBUG_FUNCTION_DEFINITION));
            definition.into_iter().for_each(|id| self.move_before(self.terminator(entry), id));
        }
        self.commit(func);
        true
    }

    /// Closes the loops that have any of `blocks`, and returns them sorted.
    fn close_loops_around(&mut self, func: Func, blocks: &[Block]) -> Option<Vec<Block>> {
        let mut loops = Vec::new();
        self.closing.chosen.clear();
        for &block in blocks {
            let mut header = self[block].at.in_loop;
            while header.is_some() && self.closing.chosen.insert(header) {
                loops.push(header);
                header = self.outer_loop(header);
            }
        }
        let count = loops.len();
        if count > 0 {
            self.close_loops(func, &mut loops);
        }
        loops.sort_unstable();
        (loops.len() == count).then_some(loops)
    }

    /// Adds a phi that has `value` on every edge.
    pub fn add_phi(&mut self, block: Block, ty: Id, value: Id) -> Id {
        let args: SmallVec<[Id; 4]> = smallvec::smallvec![value; self[block].preds.len()];
        let phi = self.create(Op::Phi, ty, &args, &[]);
        self.prepend(block, phi);
        phi
    }

    /// Runs the blocks from `entry` to `exit` just before `call`. `exit` ends in a return, which
    /// goes; it is `NONE` for a body that never returns. Returns the block that now has what came
    /// before the call.
    pub fn splice_before(&mut self, call: Id, entry: Block, exit: Block) -> Block {
        let (head, tail) = self.split_in_two(call);
        self.terminate(head, Op::Branch, &[], &[], &[entry]);
        self.copy_location(call, self.terminator(head));
        if exit.is_some() {
            self.set_branch(exit, tail);
            self.add_edge(exit, tail);
        }
        head
    }
}
