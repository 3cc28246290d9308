//! Instructions and their operands.

use std::ops::Range;

use bitflags::bitflags;
use spirhone_spirv::Op;

use crate::module::present;
use crate::{Block, Func, Id, Module};

bitflags! {
    /// The common decorations of a value, and what the IR knows about an instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const RELAXED_PRECISION = 1 << 0;
        const NO_CONTRACTION = 1 << 1;
        const NON_UNIFORM = 1 << 2;
        const NO_SIGNED_WRAP = 1 << 3;
        const NO_UNSIGNED_WRAP = 1 << 4;
        /// A note holds an `FPFastMathMode`.
        const FAST_MATH_MODE = 1 << 5;
        /// A note holds any other decoration.
        const DECORATED = 1 << 6;
        /// Feeds an `Invariant` output.
        const INVARIANT = 1 << 7;
        /// Belongs to a debug info set: it keeps nothing alive and never affects the code.
        const DEBUG_RECORD = 1 << 8;
        /// A pointer type that `OpTypeForwardPointer` declares.
        const FORWARD = 1 << 9;
        const REPLACED = 1 << 10;
        /// The arguments have room up to the next power of two.
        const SPARE_ROOM = 1 << 11;
        const TYPE = 1 << 12;
        /// No operand of anything: part of a [`crate::Location`], or the import of GLSL.std.450.
        const LOCATION = 1 << 13;
        /// Some pass may have an entry for this value in a table of its own. Saves most look-ups.
        const NOTED = 1 << 14;

        /// What two values must share to stand for each other.
        const MEANING = 0xff;
    }
}

/// One instruction. Its operands are split in two runs of the pool: ids (the arguments), then
/// literal words. The grammar interleaves them again on output.
///
/// Three kinds differ from the binary form. A phi has one argument for each of its block's
/// predecessors, in their order. A terminator's targets are its block's successors. A GLSL.std.450
/// instruction has neither the set nor the number.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// `Op::Nop` once removed or replaced.
    pub op: Op,
    pub flags: Flags,
    pub ty: Id,
    /// Where the operands start in the pool.
    pub(crate) start: u32,
    pub(crate) arg_count: u16,
    pub(crate) lit_count: u16,
    /// The next instruction or note, or the replacement.
    pub(crate) next: Id,
    pub(crate) prev: Id,
    /// `NONE` for a global.
    pub block: Block,
    /// The newest name or decoration. Lists are never changed in place, so that copies share them.
    pub notes: Id,
}

impl Inst {
    pub(crate) const UNDEFINED: Self = Self {
        op: Op::Nop,
        flags: Flags::empty(),
        ty: Id::NONE,
        start: 0,
        arg_count: 0,
        lit_count: 0,
        next: Id::NONE,
        prev: Id::NONE,
        block: Block::NONE,
        notes: Id::NONE,
    };

    #[inline]
    pub fn next(&self) -> Id {
        self.next
    }

    #[inline]
    pub fn prev(&self) -> Id {
        self.prev
    }

    #[inline]
    pub fn arg_count(&self) -> usize {
        self.arg_count as usize
    }

    #[inline(always)]
    pub(crate) fn arg_range(&self) -> Range<usize> {
        self.start as usize..self.start as usize + self.arg_count()
    }

    #[inline(always)]
    fn lit_range(&self) -> Range<usize> {
        self.arg_range().end..self.arg_range().end + self.lit_count as usize
    }

    #[inline]
    pub fn is_debug_record(&self) -> bool {
        self.flags.contains(Flags::DEBUG_RECORD)
    }

    /// Types, constants and functions are in no block, so a link of theirs holds a derived fact instead.
    #[inline]
    pub(crate) fn cached(&self) -> u32 {
        self.prev.0
    }

    pub(crate) fn cache(&mut self, fact: u32) {
        self.prev = Id(fact);
    }
}

impl Module {
    #[inline(always)]
    pub fn op(&self, id: Id) -> Op {
        self[id].op
    }

    #[inline(always)]
    pub fn ty(&self, id: Id) -> Id {
        self[id].ty
    }

    #[inline(always)]
    pub fn args(&self, id: Id) -> &[Id] {
        bytemuck::cast_slice(present(self.pool.get(self[id].arg_range())))
    }

    #[inline]
    pub fn args_mut(&mut self, id: Id) -> &mut [Id] {
        let range = self[id].arg_range();
        bytemuck::cast_slice_mut(present(self.pool.get_mut(range)))
    }

    #[inline(always)]
    pub fn arg(&self, id: Id, index: usize) -> Id {
        debug_assert!(index < self[id].arg_count());
        Id(*present(self.pool.get(self[id].start as usize + index)))
    }

    /// The first three arguments, with `NONE` for those that it lacks.
    #[inline(always)]
    pub fn first_args(&self, id: Id) -> [Id; 3] {
        match *self.args(id) {
            [x, y] => [x, y, Id::NONE],
            [x, y, z, ..] => [x, y, z],
            [x] => [x, Id::NONE, Id::NONE],
            [] => [Id::NONE; 3],
        }
    }

    #[inline]
    pub fn set_arg(&mut self, id: Id, index: usize, value: Id) {
        self.args_mut(id)[index] = value;
    }

    #[inline(always)]
    pub fn lits(&self, id: Id) -> &[u32] {
        present(self.pool.get(self[id].lit_range()))
    }

    /// Not for a constant, whose value is interned.
    pub fn lits_mut(&mut self, id: Id) -> &mut [u32] {
        debug_assert_ne!(self.op(id), Op::Constant);
        let range = self[id].lit_range();
        &mut self.pool[range]
    }

    /// The arguments and the literals, as one run of words.
    #[inline(always)]
    pub fn operands(&self, id: Id) -> &[u32] {
        present(self.pool.get(self[id].start as usize..self[id].lit_range().end))
    }

    /// Makes an instruction that is in no block or section yet.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let (start, arg_count, lit_count) = self.push_operands(args, lits);
        self.push_inst(Inst { op, ty, start, arg_count, lit_count, ..Inst::UNDEFINED })
    }

    /// Returns their start and their counts.
    #[inline]
    fn push_operands(&mut self, args: &[Id], lits: &[u32]) -> (u32, u16, u16) {
        assert!(args.len() | lits.len() <= u16::MAX as usize, "too many operands for one instruction");
        let start = self.pool.len() as u32;
        args.iter().for_each(|arg| self.pool.push(arg.0));
        lits.iter().for_each(|&word| self.pool.push(word));
        (start, args.len() as u16, lits.len() as u16)
    }

    #[inline]
    pub(crate) fn push_inst(&mut self, inst: Inst) -> Id {
        self.insts.push(inst);
        Id(self.insts.len() as u32 - 1)
    }

    /// Gives `id` another operation. It keeps its type, decorations and place.
    #[inline]
    pub fn rewrite(&mut self, id: Id, op: Op, args: &[Id], lits: &[u32]) {
        let (start, arg_count, lit_count) = self.push_operands(args, lits);
        let inst = &mut self[id];
        if inst.op == Op::Constant {
            inst.cache(0);
        }
        (inst.op, inst.start, inst.arg_count, inst.lit_count) = (op, start, arg_count, lit_count);
        inst.flags.remove(Flags::SPARE_ROOM);
    }

    /// Copies an instruction with its decorations and location. The copy is in no block.
    #[inline]
    pub fn duplicate(&mut self, id: Id) -> Id {
        self.duplicate_with(id, |arg| arg)
    }

    /// [`Self::duplicate`], with each argument mapped.
    #[inline(always)]
    pub(crate) fn duplicate_with(&mut self, id: Id, map: impl Fn(Id) -> Id) -> Id {
        let (inst, start) = (self[id], self.pool.len() as u32);
        // Too few words to be worth a call of `memcpy`.
        for at in inst.arg_range() {
            self.pool.push(map(Id(*present(self.pool.get(at)))).0);
        }
        for at in inst.lit_range() {
            self.pool.push(*present(self.pool.get(at)));
        }
        let flags = inst.flags - Flags::SPARE_ROOM;
        let copy =
            self.push_inst(Inst { start, flags, next: Id::NONE, prev: Id::NONE, block: Block::NONE, ..inst });
        self.copy_location(id, copy);
        copy
    }

    /// Adds an argument to an instruction without literals, in amortized constant time.
    pub(crate) fn push_arg(&mut self, id: Id, value: Id) {
        let Inst { start, arg_count, flags, .. } = self[id];
        let (start, count) = (start as usize, arg_count as usize);
        assert!(arg_count < u16::MAX, "too many operands for one instruction");
        if !flags.contains(Flags::SPARE_ROOM) || count.is_power_of_two() {
            let moved = self.pool.len();
            self.pool.extend_from_within(start..start + count);
            self.pool.resize(moved + (count + 1).next_power_of_two(), 0);
            self[id].start = moved as u32;
            self[id].flags.insert(Flags::SPARE_ROOM);
        }
        self[id].arg_count += 1;
        self.set_arg(id, count, value);
    }

    /// Adds a variable of `Function` storage that holds a `pointee`.
    pub fn add_local(&mut self, func: Func, pointee: Id) -> Id {
        let ty = self.pointer_type(spirhone_spirv::StorageClass::Function, pointee);
        let id = self.create(Op::Variable, ty, &[], &[spirhone_spirv::StorageClass::Function.0]);
        self[id].block = self[func].entry();
        self[func].locals.push(id);
        id
    }
}
