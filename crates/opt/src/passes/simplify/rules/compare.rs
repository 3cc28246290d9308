//! Rules for comparisons. Each is the set of outcomes for which it holds.

use spirhone_ir::{Flags, Id, Scalar};
use spirhone_spirv::Op::{self, *};

use super::Builder;
use super::site::{Basic, Site, basic, rule};
use crate::analysis::Freedom;

pub const LESS: u8 = 1;
const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;
const ORDERED: u8 = LESS | EQUAL | GREATER;
const UNORDERED: u8 = 8;

/// How operands are ordered. A test of integers for equality counts as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Unsigned,
    Signed,
    Float,
}

/// The opcodes by their outcomes. `Nop` stands where there is none, or none for shaders.
#[rustfmt::skip]
const OPS: [(Order, &[Op]); 3] = [
    (Order::Unsigned, &[Nop, ULessThan, IEqual, ULessThanEqual, UGreaterThan, INotEqual, UGreaterThanEqual]),
    (Order::Signed, &[Nop, SLessThan, IEqual, SLessThanEqual, SGreaterThan, INotEqual, SGreaterThanEqual]),
    (Order::Float, &[
        Nop, FOrdLessThan, FOrdEqual, FOrdLessThanEqual, FOrdGreaterThan, FOrdNotEqual, FOrdGreaterThanEqual, Nop,
        Nop, FUnordLessThan, FUnordEqual, FUnordLessThanEqual, FUnordGreaterThan, FUnordNotEqual,
        FUnordGreaterThanEqual,
    ]),
];

static TESTS: [Option<Test>; Op::COUNT] = {
    let (mut tests, mut row) = ([None; Op::COUNT], OPS.len());
    while row > 0 {
        row -= 1;
        let ((order, ops), mut outcomes) = (OPS[row], 0);
        while outcomes < ops.len() {
            tests[ops[outcomes] as usize] = Some(Test { order, outcomes: outcomes as u8 });
            outcomes += 1;
        }
    }
    tests[Nop as usize] = None;
    tests
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    pub order: Order,
    pub outcomes: u8,
}

impl Test {
    #[inline]
    pub fn of(op: Op) -> Option<Self> {
        TESTS[op as usize]
    }

    fn op(self) -> Option<Op> {
        OPS[self.order as usize].1.get(usize::from(self.outcomes)).copied().filter(|&op| op != Nop)
    }

    fn all(self) -> u8 {
        if self.order == Order::Float { ORDERED | UNORDERED } else { ORDERED }
    }

    /// The same test of the operands in the other order.
    pub fn mirrored(self) -> Self {
        let sides = (self.outcomes & LESS) << 2 | (self.outcomes & GREATER) >> 2;
        Self { outcomes: self.outcomes & (EQUAL | UNORDERED) | sides, ..self }
    }

    pub fn is_equality(self) -> bool {
        self == self.mirrored()
    }

    /// The result, if it is the same for all the outcomes that are `possible`.
    fn decide(self, possible: u8) -> Option<u64> {
        (self.outcomes & possible == 0).then_some(0).or((possible & !self.outcomes == 0).then_some(1))
    }
}

/// The comparison that is true just where `op` is false.
pub fn opposite_test(op: Op) -> Option<Op> {
    let test = Test::of(op)?;
    Test { outcomes: test.outcomes ^ test.all(), ..test }.op()
}

pub fn comparison(b: &mut Builder, s: Site) -> Option<Id> {
    let (Site { x, y, ty, .. }, test) = (s, Test::of(s.op)?);
    let mirrored = test.mirrored().op()?;
    if x == y
        && let Some(result) = test.decide(test.all() & (EQUAL | UNORDERED))
    {
        rule(b.m.splat(ty, result))
    } else if !b.m.is_constant(y)
        && mirrored != s.op
        && (b.m.is_constant(x) || b.exists(mirrored, ty, [y, x]))
    {
        rule(b.make(mirrored, ty, &[y, x]))
    } else if test.order == Order::Float {
        floats(b, s, mirrored)
    } else {
        integers(b, s, test)
    }
}

fn floats(b: &mut Builder, s: Site, mirrored: Op) -> Option<Id> {
    match (s.left, s.right) {
        ((FNegate, [p, ..]), (FNegate, [q, ..])) => rule(b.make(mirrored, s.ty, &[p, q])),
        ((FNegate, [p, ..]), _) if let Some(k) = b.derived_constant(FNegate, b.m.ty(p), &[s.y]) => {
            rule(b.make(mirrored, s.ty, &[p, k]))
        }
        ((FSub, [p, q, _]), _) if b.number_in(s.y) == Some(0.0) && b.grants(s.id, Freedom::REAL) => {
            rule(b.make(s.op, s.ty, &[p, q]))
        }
        _ => None,
    }
}

fn integers(b: &mut Builder, s: Site, test: Test) -> Option<Id> {
    let (k, operand) = (b.splat(s.y)?, b.m.ty(s.x));
    let scalar = b.m.shape(operand).filter(|_| !b.m[s.id].flags.contains(Flags::RELAXED_PRECISION))?.scalar;
    match basic(s.left) {
        _ if let Some(result) = test.decide(outcomes(b, s.x, k, scalar, test.order)) => {
            rule(b.m.splat(s.ty, result))
        }
        _ if !test.is_equality() || !b.dies(s.x) => None,
        (Basic::Sub | Basic::Xor, p, q) if k == 0 => rule(b.make(s.op, s.ty, &[p, q])),
        (Basic::Add, p, j) if let Some(k) = b.derived_constant(ISub, operand, &[s.y, j]) => {
            rule(b.make(s.op, s.ty, &[p, k]))
        }
        _ => None,
    }
}

/// How `x` can compare with `k`.
pub fn outcomes(b: &mut Builder, x: Id, k: u64, scalar: Scalar, order: Order) -> u8 {
    let (bits, half) = (b.bits(x), i128::from(scalar.sign_bit()));
    let is_signed = order == Order::Signed;
    let (low, high) =
        if is_signed && !bits.is_non_negative(scalar) { (-half, half - 1) } else { (0, bits.max.into()) };
    let number = if is_signed { scalar.signed(k).into() } else { i128::from(k) };
    let may_equal = k & !bits.possible == 0 && k <= bits.max;
    (u8::from(low < number) * LESS) | (u8::from(may_equal) * EQUAL) | (u8::from(high > number) * GREATER)
}

/// The negation of a comparison.
pub fn negated(b: &mut Builder, s: Site) -> Option<Id> {
    let (op, [p, q, _]) = b.dies(s.x).then_some(s.left)?;
    let opposite = opposite_test(op)?;
    rule(b.make_like(s.x, opposite, s.ty, &[p, q]))
}

/// The and or the or of two comparisons.
pub fn joined(b: &mut Builder, s: Site) -> Option<Id> {
    let ((left, [p, q, _]), (right, [r, t, _])) = (s.left, s.right);
    let (left, right) = (Test::of(left)?, Test::of(right)?);
    if !b.m.same_decorations(s.x, s.y) {
        return None;
    }
    let right = match [r, t] {
        same if same == [p, q] => right,
        swapped if swapped == [q, p] => right.mirrored(),
        _ => return s.either_way(b, in_bounds),
    };
    let order = if left.is_equality() { right.order } else { left.order };
    let outcomes =
        if s.op == LogicalAnd { left.outcomes & right.outcomes } else { left.outcomes | right.outcomes };
    let test = Test { order, outcomes };
    match test.decide(test.all()) {
        _ if order != right.order && !right.is_equality() => None,
        Some(result) => rule(b.m.splat(s.ty, result)),
        None => rule(b.make_like(s.x, test.op()?, s.ty, &[p, q])),
    }
}

/// A negative number is larger than any bound, once both are read as unsigned.
fn in_bounds(b: &mut Builder, s: Site) -> Option<Id> {
    let ((sign_test, [x, zero, _]), (bound_test, [same, bound, _])) = (s.left, s.right);
    let op = match (sign_test, s.op, bound_test) {
        (SGreaterThanEqual, LogicalAnd, SLessThan | SLessThanEqual)
        | (SLessThan, LogicalOr, SGreaterThanEqual | SGreaterThan) => {
            Test { order: Order::Unsigned, ..Test::of(bound_test)? }.op()?
        }
        _ => return None,
    };
    let scalar = b.m.shape_of(x)?.scalar;
    match x == same && b.splat(zero) == Some(0) && b.bits(bound).is_non_negative(scalar) {
        true => rule(b.make(op, s.ty, &[x, bound])),
        false => None,
    }
}
