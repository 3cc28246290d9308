//! What a rule sees of the walk: a view of values, and a way to make simplified ones.

use spirhone_ir::{Flags, Id, Module, Traits, Typing};
use spirhone_spirv::{Class, Op};

use super::{Phase, Simplifier, fold, rules};
use crate::analysis::Freedom;
use crate::{Context, Work};

/// Rules may make instructions that other rules rewrite, this many levels deep.
const MAX_DEPTH: u8 = 8;

pub struct Builder<'a> {
    pub m: &'a mut Module,
    pub cx: &'a mut Context,
    pub(super) state: &'a mut Simplifier,
    /// The instruction being rewritten. New ones go before it and take its decorations.
    pub anchor: Id,
    depth: u8,
}

impl<'a> Builder<'a> {
    pub(super) fn new(m: &'a mut Module, cx: &'a mut Context, state: &'a mut Simplifier) -> Self {
        Self { m, cx, state, anchor: Id::NONE, depth: 0 }
    }

    /// The simplest value that equals the pure instruction `id`.
    #[inline]
    pub(super) fn simplify(&mut self, id: Id) -> Id {
        let m = &*self.m;
        // Such a decoration may round or saturate, and no constant may have such a type.
        let untouchable =
            m[id].flags.contains(Flags::DECORATED) || m.traits(m.ty(id)).contains(Traits::STORAGE_ONLY);
        if !untouchable && self.depth < MAX_DEPTH {
            let outer = std::mem::replace(&mut self.anchor, id);
            self.depth += 1;
            let better = fold::fold(self, id).or_else(|| rules::rewrite(self, id));
            self.depth -= 1;
            self.anchor = outer;
            if let Some(value) = better.filter(|&value| value != id && self.m.ty(value) == self.m.ty(id)) {
                if !self.m.loses_marks(id, value) {
                    return value;
                }
                self.state.outcome.changed |= self.m.op(id) != Op::CopyObject;
                self.m.rewrite(id, Op::CopyObject, &[value], &[]);
            }
        }
        self.number(id)
    }

    #[inline]
    pub(super) fn replace(&mut self, id: Id, value: Id) {
        self.state.outcome.changed = true;
        if self.is_late() {
            self.cx.uses.inherit(value, id);
        }
        // A value made for the purpose takes over the name.
        if value > id
            && self.m[id].notes.is_some()
            && self.m[value].block.is_some()
            && self.m[value].notes.is_none()
            && self.m.same_decorations(id, value)
        {
            self.m[value].notes = self.m[id].notes;
        }
        self.m.replace_keeping_marks(id, value);
    }

    /// Makes a pure instruction, and returns its simplest form.
    #[inline]
    pub fn make(&mut self, op: Op, ty: Id, args: &[Id]) -> Id {
        self.make_with(op, ty, args, &[])
    }

    pub fn make_with(&mut self, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let id = self.emit(op, ty, args, lits);
        let value = self.simplify(id);
        self.settle(id, value)
    }

    /// Like [`Self::make`], with the decorations of `like` rather than the anchor's.
    pub fn make_like(&mut self, like: Id, op: Op, ty: Id, args: &[Id]) -> Id {
        let id = self.m.emit_before(self.anchor, op, ty, args, &[]);
        self.m.copy_location(like, id);
        self.m[id].flags = self.m[like].flags & Flags::MEANING;
        if self.m[like].flags.contains(Flags::FAST_MATH_MODE) {
            self.m[id].notes = self.m[like].notes;
        }
        let value = self.simplify(id);
        self.settle(id, value)
    }

    /// Makes a pure instruction that is in its simplest form already.
    pub fn make_final(&mut self, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let m = &*self.m;
        if (m.op(self.anchor), m.ty(self.anchor), m.args(self.anchor), m.lits(self.anchor))
            == (op, ty, args, lits)
        {
            return self.anchor;
        }
        let id = self.emit(op, ty, args, lits);
        let value = self.number(id);
        self.settle(id, value)
    }

    pub(super) fn settle(&mut self, id: Id, value: Id) -> Id {
        if value != id {
            self.m.remove(id);
        } else if self.is_late() {
            for &arg in self.m.args(id) {
                self.cx.uses.set_count(arg, self.cx.uses.count(arg).max(1));
            }
        }
        value
    }

    pub(super) fn emit(&mut self, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let (m, anchor) = (&mut *self.m, self.anchor);
        let id = m.emit_before(anchor, op, ty, args, lits);
        let mut inherited = Flags::RELAXED_PRECISION | Flags::NON_UNIFORM | Flags::INVARIANT;
        let flags = m[anchor].flags;
        if flags.intersects(Flags::NO_CONTRACTION | Flags::FAST_MATH_MODE) {
            let is_float = m.shape(ty).is_some_and(|shape| shape.scalar.is_float());
            let computes = is_float && (op.is_glsl() || op.info().class == Class::Arithmetic);
            inherited.set(Flags::NO_CONTRACTION, computes);
            if flags.contains(Flags::FAST_MATH_MODE)
                && (computes || m.effects(id).typing == Typing::FloatTest)
            {
                inherited |= Flags::FAST_MATH_MODE;
                m[id].notes = m[anchor].notes;
            }
        }
        m[id].flags = flags & inherited;
        id
    }

    #[inline]
    pub fn is_late(&self) -> bool {
        self.state.phase != Phase::Early
    }

    #[inline]
    pub fn does(&self, work: Work) -> bool {
        self.cx.does(work)
    }

    /// Whether `value` is an instruction that dies with its one user. Never true early.
    #[inline(always)]
    pub fn has_one_use(&self, value: Id) -> bool {
        self.is_late() && self.m[value].block.is_some() && self.cx.uses.count(value) == 1
    }

    /// The operation behind `value` and its first arguments, if a rule may merge it into the
    /// instruction at hand; else `Op::Nop`. Full precision is never merged into relaxed.
    #[inline(always)]
    pub fn view(&self, value: Id) -> (Op, [Id; 3]) {
        let (flags, outer) = (self.m[value].flags, self.m[self.anchor].flags);
        let stricter = (outer - flags).contains(Flags::RELAXED_PRECISION)
            || (flags - outer).contains(Flags::NON_UNIFORM);
        if stricter || flags.contains(Flags::DECORATED) || self.m[value].block.is_none() {
            return (Op::Nop, [Id::NONE; 3]);
        }
        (self.m.op(value), self.m.first_args(value))
    }

    /// The bits that all lanes of a constant share.
    #[inline(always)]
    pub fn splat(&self, value: Id) -> Option<u64> {
        self.m.constant_splat(value)
    }

    /// Whether the float instruction `id` grants all of `needed`.
    #[inline]
    pub fn grants(&self, id: Id, needed: Freedom) -> bool {
        self.cx.floats.freedom(self.m, id).contains(needed | Freedom::IEEE)
    }
}
