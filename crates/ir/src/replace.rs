//! Replacing a value. It leaves an alias, which each user resolves when it is next visited.

use spirhone_spirv::Op;

use crate::{Flags, Func, Id, Inst, Module};

impl Module {
    /// Deletes an instruction from its block, and makes its uses mean `value` once resolved.
    #[inline]
    pub fn replace(&mut self, id: Id, value: Id) {
        self.unlink(id);
        self.alias(id, value);
    }

    /// [`Self::replace`] for what is in no block's list: a parameter, a local or a global.
    #[inline]
    pub fn alias(&mut self, id: Id, value: Id) {
        let value = self.resolve(value);
        assert_ne!(id, value, "a value cannot replace itself");
        self.discard(id);
        self[id].flags = Flags::REPLACED;
        self[id].next = value;
    }

    /// The value that now stands for `id`.
    #[inline]
    pub fn resolve(&self, mut id: Id) -> Id {
        while self[id].flags.contains(Flags::REPLACED) {
            id = self[id].next;
        }
        id
    }

    /// Returns the flags of all the arguments together.
    #[inline(always)]
    pub fn resolve_args(&mut self, id: Id) -> Flags {
        let mut all = Flags::empty();
        for &arg in self.args(id) {
            all |= self[arg].flags;
            if all.contains(Flags::REPLACED) {
                return self.follow_aliases(id);
            }
        }
        all
    }

    fn follow_aliases(&mut self, id: Id) -> Flags {
        let (range, mut all) = (self[id].arg_range(), Flags::empty());
        for slot in &mut self.pool[range] {
            if self.insts[*slot as usize].flags.contains(Flags::REPLACED) {
                *slot = Self::shorten_aliases(&mut self.insts, *slot as usize);
            }
            all |= self.insts[*slot as usize].flags;
        }
        all
    }

    /// Points a whole chain of replacements at its end, so that it is walked once.
    #[inline]
    fn shorten_aliases(insts: &mut [Inst], mut at: usize) -> u32 {
        let mut end = insts[at].next;
        while insts[end.0 as usize].flags.contains(Flags::REPLACED) {
            end = insts[end.0 as usize].next;
        }
        while insts[at].next != end {
            at = std::mem::replace(&mut insts[at].next, end).0 as usize;
        }
        end.0
    }

    /// Resolves every operand in the blocks of `func`.
    pub fn resolve_body(&mut self, func: Func) {
        let mut cursor = self.body_cursor(func);
        while let Some(id) = cursor.next(self) {
            self.resolve_args(id);
        }
    }

    /// Resolves the phis of `func`: all that a forward walk, resolving as it goes, can miss.
    pub fn resolve_phis(&mut self, func: Func) {
        for position in 0..self[func].blocks.len() {
            let mut id = self[self[func].blocks[position]].first;
            while self.op(id) == Op::Phi {
                self.resolve_args(id);
                id = self[id].next;
            }
        }
    }
}
