//! The list of instructions in a block: stepping through it, and changing it.

use spirhone_spirv::Op;

use crate::{Block, Func, Id, Inst, Module};

/// Steps through a block without borrowing the module. The current instruction may be removed or
/// moved; what is inserted right after it is not visited.
pub struct InstCursor(Id);

impl InstCursor {
    #[inline]
    pub fn next(&mut self, m: &Module) -> Option<Id> {
        let id = self.0.get()?;
        self.0 = m[id].next;
        Some(id)
    }
}

/// An [`InstCursor`] over all blocks of a function.
pub struct BodyCursor {
    func: Func,
    position: usize,
    insts: InstCursor,
}

impl BodyCursor {
    #[inline]
    pub fn next(&mut self, m: &Module) -> Option<Id> {
        while self.insts.0.is_none() {
            self.insts = m.cursor(*m[self.func].blocks.get(self.position)?);
            self.position += 1;
        }
        self.insts.next(m)
    }
}

impl Module {
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Id> + '_ {
        let mut cursor = self.cursor(block);
        std::iter::from_fn(move || cursor.next(self))
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Id> + '_ {
        self.insts(block).take_while(|&id| self.op(id) == Op::Phi)
    }

    /// The instructions that do a block's work: no phis, debug records or terminator.
    pub fn work(&self, block: Block) -> impl Iterator<Item = Id> + '_ {
        self.insts(block)
            .filter(|&id| self.op(id) != Op::Phi && !self[id].is_debug_record() && self[id].next.is_some())
    }

    #[inline]
    pub fn cursor(&self, block: Block) -> InstCursor {
        InstCursor(self[block].first)
    }

    pub fn cursor_at(&self, id: Id) -> InstCursor {
        InstCursor(id)
    }

    pub fn body_cursor(&self, func: Func) -> BodyCursor {
        BodyCursor { func, position: 0, insts: InstCursor(Id::NONE) }
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Id {
        self[block].last
    }

    pub fn first_after_phis(&self, block: Block) -> Id {
        self.insts(block).find(|&id| self.op(id) != Op::Phi).unwrap_or_default()
    }

    #[inline]
    fn link(&mut self, block: Block, prev: Id, id: Id, next: Id) {
        let inst = &mut self[id];
        (inst.block, inst.prev, inst.next) = (block, prev, next);
        if prev.is_some() {
            self[prev].next = id
        } else {
            self[block].first = id
        }
        if next.is_some() { self[next].prev = id } else { self[block].last = id }
    }

    #[inline]
    pub fn append(&mut self, block: Block, id: Id) {
        self.link(block, self[block].last, id, Id::NONE);
    }

    pub fn prepend(&mut self, block: Block, id: Id) {
        self.link(block, Id::NONE, id, self[block].first);
    }

    #[inline]
    pub fn insert_before(&mut self, anchor: Id, id: Id) {
        self.link(self[anchor].block, self[anchor].prev, id, anchor);
    }

    /// Makes an instruction before `anchor`, at the same source location.
    #[inline]
    pub fn emit_before(&mut self, anchor: Id, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let id = self.create(op, ty, args, lits);
        self.insert_before(anchor, id);
        self.copy_location(anchor, id);
        id
    }

    /// Takes an instruction out of its block, to put it elsewhere.
    #[inline]
    pub fn unlink(&mut self, id: Id) {
        let Inst { block, prev, next, .. } = self[id];
        if prev.is_some() {
            self[prev].next = next
        } else {
            self[block].first = next
        }
        if next.is_some() { self[next].prev = prev } else { self[block].last = prev }
    }

    pub fn move_before(&mut self, anchor: Id, id: Id) {
        self.unlink(id);
        self.insert_before(anchor, id);
    }

    /// Deletes an instruction from its block.
    #[inline]
    pub fn remove(&mut self, id: Id) {
        self.unlink(id);
        self.discard(id);
    }

    /// Deletes an instruction that is in no block's list.
    #[inline]
    pub fn discard(&mut self, id: Id) {
        let inst = &mut self[id];
        (inst.op, inst.arg_count, inst.lit_count) = (Op::Nop, 0, 0);
    }
}
