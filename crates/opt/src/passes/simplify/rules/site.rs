//! What the algebraic rules share: the instruction at hand, and ways to match and to make others.

use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_ir::{Flags, Id, Scalar};
use spirhone_spirv::{Capability, Op};

use super::super::fold;
use super::{Builder, specialized};
use crate::analysis::{Bits, Freedom};

/// The instruction being rewritten, which yields a scalar, a vector or a matrix.
#[derive(Clone, Copy)]
pub struct Site {
    pub id: Id,
    pub op: Op,
    pub ty: Id,
    pub scalar: Scalar,
    pub x: Id,
    pub y: Id,
    pub z: Id,
    /// What [`Builder::def`] says of `x` and of `y`, which nearly every rule asks.
    pub left: Def,
    pub right: Def,
}

/// An operation and its first arguments.
pub type Def = (Op, [Id; 3]);

#[inline(always)]
pub fn basic((op, [p, q, _]): Def) -> (Basic, Id, Id) {
    (Basic::of(op), p, q)
}

/// An operation that several kinds of scalar have, so that a rule for it is written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basic {
    Add,
    Sub,
    /// Of floats, one factor may be a scalar and the other a vector.
    Mul,
    Neg,
    And,
    Or,
    Xor,
    Not,
    Other,
}

impl Basic {
    #[inline(always)]
    pub fn of(op: Op) -> Self {
        // A load, where the match would be a jump that is hard to predict.
        static BY_OP: [Basic; Op::COUNT] = {
            let (mut table, mut index) = ([Basic::Other; Op::COUNT], 0);
            while index < Op::COUNT {
                table[index] = Basic::classify(Op::ALL[index]);
                index += 1;
            }
            table
        };
        BY_OP[op as usize]
    }

    const fn classify(op: Op) -> Self {
        match op {
            Op::IAdd | Op::FAdd => Self::Add,
            Op::ISub | Op::FSub => Self::Sub,
            Op::IMul | Op::FMul | Op::VectorTimesScalar => Self::Mul,
            Op::SNegate | Op::FNegate => Self::Neg,
            Op::BitwiseAnd | Op::LogicalAnd => Self::And,
            Op::BitwiseOr | Op::LogicalOr => Self::Or,
            Op::BitwiseXor | Op::LogicalNotEqual => Self::Xor,
            Op::Not | Op::LogicalNot => Self::Not,
            _ => Self::Other,
        }
    }

    fn op_for(self, scalar: Scalar) -> Op {
        let [for_integers, for_others] = match self {
            Self::Add => [Op::IAdd, Op::FAdd],
            Self::Sub => [Op::ISub, Op::FSub],
            Self::Mul => [Op::IMul, Op::FMul],
            Self::Neg => [Op::SNegate, Op::FNegate],
            Self::And => [Op::BitwiseAnd, Op::LogicalAnd],
            Self::Or => [Op::BitwiseOr, Op::LogicalOr],
            Self::Xor => [Op::BitwiseXor, Op::LogicalNotEqual],
            Self::Not => [Op::Not, Op::LogicalNot],
            Self::Other => [Op::Nop; 2],
        };
        if scalar.is_int() { for_integers } else { for_others }
    }
}

/// Wraps the result of each rule, so that the test can tell which ones have fired.
#[inline]
#[cfg_attr(test, track_caller)]
pub fn rule(value: Id) -> Option<Id> {
    #[cfg(test)]
    super::tests::record(std::panic::Location::caller());
    Some(value)
}

impl Site {
    /// Tries the rules of a commutative operation on both orders of its operands.
    #[inline(always)]
    pub fn either_way(self, b: &mut Builder, rules: impl Fn(&mut Builder, Site) -> Option<Id>) -> Option<Id> {
        let mut s = self;
        for _ in 0..2 {
            if let found @ Some(_) = rules(b, s) {
                return found;
            }
            (s.x, s.y, s.left, s.right) = (s.y, s.x, s.right, s.left);
        }
        None
    }
}

impl Builder<'_> {
    /// Like [`Self::view`], but a float operation is seen only if it grants all that the
    /// instruction at hand does. A rule then has only that one to ask.
    #[inline(always)]
    pub(super) fn def(&self, value: Id) -> Def {
        let inst = &self.m[value];
        if inst.block.is_none() {
            (Op::Nop, [Id::NONE; 3])
        } else if (inst.flags | self.m[self.anchor].flags).intersects(Flags::MEANING) {
            self.decorated_def(value)
        } else {
            (inst.op, self.m.first_args(value))
        }
    }

    fn decorated_def(&self, value: Id) -> Def {
        let marks =
            Flags::NO_CONTRACTION | Flags::INVARIANT | Flags::FAST_MATH_MODE | Flags::RELAXED_PRECISION;
        if (self.m[value].flags | self.m[self.anchor].flags).intersects(marks) && !self.may_absorb(value) {
            return (Op::Nop, [Id::NONE; 3]);
        }
        self.view(value)
    }

    fn may_absorb(&self, value: Id) -> bool {
        let (m, floats) = (&*self.m, &self.cx.floats);
        let (inner, outer) = (m[value].flags, m[self.anchor].flags);
        if m.effects(value).cost == 0 {
            return true;
        }
        // The width at which relaxed integers wrap is not known.
        if m.shape_of(value).is_some_and(|shape| shape.scalar.is_int()) {
            return !(inner | outer).contains(Flags::RELAXED_PRECISION);
        }
        !(inner - outer).intersects(Flags::NO_CONTRACTION | Flags::INVARIANT | Flags::FAST_MATH_MODE)
            && floats.freedom(m, value).contains(floats.freedom(m, self.anchor))
    }

    /// Whether `value` goes away with the instruction at hand, and runs as often as that.
    #[inline(always)]
    pub(super) fn dies(&self, value: Id) -> bool {
        let in_loop = |id: Id| self.m[self.m[id].block].at.in_loop;
        self.has_one_use(value) && in_loop(value) == in_loop(self.anchor)
    }

    pub(super) fn exists(&self, op: Op, ty: Id, args: [Id; 2]) -> bool {
        self.existing(op, ty, args).is_some()
    }

    /// This operation, if it has been computed on the way here and so costs nothing.
    pub(super) fn existing(&self, op: Op, ty: Id, [x, y]: [Id; 2]) -> Option<Id> {
        let commutes = spirhone_ir::effects(op).has(spirhone_ir::Props::COMMUTATIVE);
        let found = self.state.numbers.find(self.m, op, ty, &[x, y]);
        found.or_else(|| commutes.then(|| self.state.numbers.find(self.m, op, ty, &[y, x]))?).filter(
            |&found| {
                self.m.same_decorations(found, self.anchor)
                    && self.m.dominates(self.m[found].block, self.m[self.anchor].block)
            },
        )
    }

    /// Whether a rule that needs `freedom` of floats may fire. It needs nothing of integers.
    #[inline]
    pub(super) fn may(&self, s: Site, freedom: Freedom) -> bool {
        !s.scalar.is_float() || self.grants(s.id, freedom)
    }

    /// Whether the GLSL.std.450 instructions, and those for bit fields, are at hand.
    pub(super) fn is_shader(&self) -> bool {
        self.m.is_structured() && !self.m.has_capability(Capability::Kernel)
    }

    #[inline]
    pub(super) fn bits(&mut self, value: Id) -> Bits {
        self.cx.bits.of(self.m, value)
    }

    /// The number in all lanes of a constant. An integer is read as signed.
    #[inline(always)]
    pub(super) fn number_in(&self, value: Id) -> Option<f64> {
        let (bits, scalar) = (self.splat(value)?, self.m.shape_of(value)?.scalar);
        Some(if scalar.is_float() { to_f64(scalar, bits) } else { scalar.signed(bits) as f64 })
    }

    pub(super) fn float(&mut self, s: Site, number: f64) -> Id {
        self.m.splat(s.ty, from_f64(s.scalar, number))
    }

    /// The scalar that a construct repeats in all lanes of a vector.
    #[inline]
    pub(super) fn repeated(&self, value: Id) -> Option<Id> {
        let (Op::CompositeConstruct, [first, ..]) = self.view(value) else { return None };
        let is_lane =
            self.m.op(self.m.ty(value)) == Op::TypeVector && self.m.lane_count(self.m.ty(first)) == 1;
        (is_lane && self.m.args(value).iter().all(|&lane| lane == first)).then_some(first)
    }

    /// `value` as a `ty`: an integer of the other sign is cast, and a scalar is repeated.
    pub(super) fn fit(&mut self, value: Id, ty: Id) -> Id {
        let (from, lanes) = (self.m.ty(value), self.m.lane_count(ty));
        if from == ty {
            value
        } else if self.m.lane_count(from) == lanes {
            self.make(Op::Bitcast, ty, &[value])
        } else {
            self.make(
                Op::CompositeConstruct,
                ty,
                &smallvec::SmallVec::<[Id; 4]>::from_elem(value, lanes as usize),
            )
        }
    }

    /// The opcode, result type and operands of a basic operation on the site's kind of scalar.
    fn spell(&self, s: Site, basic: Basic, [x, y]: [Id; 2]) -> (Op, Id, [Id; 2]) {
        let (left, right) = (self.m.ty(x), self.m.ty(y));
        match basic.op_for(s.scalar) {
            Op::FMul if left != right && left == s.ty => (Op::VectorTimesScalar, left, [x, y]),
            Op::FMul if left != right => (Op::VectorTimesScalar, right, [y, x]),
            op => (op, if s.scalar.is_float() { left } else { s.ty }, [x, y]),
        }
    }

    pub(super) fn binary(&mut self, s: Site, basic: Basic, x: Id, y: Id) -> Id {
        let (op, ty, args) = self.spell(s, basic, [x, y]);
        self.make(op, ty, &args)
    }

    pub(super) fn unary(&mut self, s: Site, basic: Basic, x: Id) -> Id {
        let (op, ty, _) = self.spell(s, basic, [x, x]);
        self.make(op, ty, &[x])
    }

    /// An operation on two constants, if it needs no instruction.
    #[inline(always)]
    pub(super) fn combine(&mut self, s: Site, basic: Basic, x: Id, y: Id) -> Option<Id> {
        let are_global = self.m[x].block.is_none() && self.m[y].block.is_none();
        if are_global { self.combine_globals(s, basic, x, y) } else { None }
    }

    fn combine_globals(&mut self, s: Site, basic: Basic, x: Id, y: Id) -> Option<Id> {
        let (op, ty, args) = self.spell(s, basic, [x, y]);
        self.derived_constant(op, ty, &args).or_else(|| specialized::operation(self, op, ty, &args))
    }

    pub(super) fn negated(&mut self, s: Site, constant: Id) -> Option<Id> {
        let (op, ty, _) = self.spell(s, Basic::Neg, [constant; 2]);
        self.derived_constant(op, ty, &[constant])
    }

    /// Folds constants that the shader did not combine itself. So a float result must not leave the
    /// normal range, which for a relaxed instruction is that of 16 bits.
    pub(super) fn derived_constant(&mut self, op: Op, ty: Id, args: &[Id]) -> Option<Id> {
        let constant = fold::constant(self, op, ty, args)?;
        let lanes = self.m.constant_lanes(constant)?;
        let scalar = lanes.shape.scalar;
        let largest = match scalar {
            _ if !scalar.is_float() => return Some(constant),
            _ if scalar == Scalar::F16 || self.m[self.anchor].flags.contains(Flags::RELAXED_PRECISION) => 14,
            Scalar::F32 => 126,
            _ => 1022,
        };
        let may_vanish = !matches!(op, Op::FMul | Op::VectorTimesScalar | Op::FDiv);
        let is_normal = |&bits: &u64| {
            let size = to_f64(scalar, bits).abs();
            let exponent = (size.to_bits() >> 52) as i32 - 1023;
            (size == 0.0 && may_vanish) || (-largest..largest).contains(&exponent)
        };
        lanes.as_slice().iter().all(is_normal).then_some(constant)
    }
}
