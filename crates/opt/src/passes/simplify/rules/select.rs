//! Rules for selects, and for minima, maxima and clamps.

use smallvec::SmallVec;
use spirhone_ir::{Id, Props};
use spirhone_spirv::Op::{self, *};
use spirhone_spirv::Version;

use super::super::fold;
use super::Builder;
use super::compare::{self, GREATER, LESS, Order, Test};
use super::site::{Site, rule};
use crate::analysis::Freedom;

/// The minimum, the maximum and the clamp of each order, then those that prefer a number to a NaN.
const BOUNDS: [[Op; 3]; 4] = [
    [GlslUMin, GlslUMax, GlslUClamp],
    [GlslSMin, GlslSMax, GlslSClamp],
    [GlslFMin, GlslFMax, GlslFClamp],
    [GlslNMin, GlslNMax, GlslNClamp],
];

/// What holds for a select of any type.
pub fn select(b: &mut Builder, id: Id) -> Option<Id> {
    let (ty, &[condition, yes, no]) = (b.m.ty(id), b.m.args(id)) else { return None };
    let arm = |b: &Builder, value: Id, index: usize| match b.view(value) {
        (Select, inner) if inner[0] == condition => inner[index],
        _ => value,
    };
    match b.view(condition) {
        _ if let Some(bits) = b.splat(condition) => rule(if bits == 1 { yes } else { no }),
        _ if yes == no || b.m.is_undef(yes) || b.m.is_undef(no) => {
            rule(if b.m.is_undef(no) { yes } else { no })
        }
        (LogicalNot, [opposite, ..]) => rule(b.make(Select, ty, &[opposite, no, yes])),
        _ if b.m.version >= Version::new(1, 4)
            && let Some(scalar) = b.repeated(condition) =>
        {
            rule(b.make(Select, ty, &[scalar, yes, no]))
        }
        _ if let arms = [arm(b, yes, 1), arm(b, no, 2)]
            && arms != [yes, no] =>
        {
            rule(b.make(Select, ty, &[condition, arms[0], arms[1]]))
        }
        _ => None,
    }
}

pub fn select_of_numbers(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x: condition, y: yes, z: no, ty, .. } = s;
    match (b.splat(yes), b.splat(no)) {
        _ if b.m.ty(condition) != ty => by_comparison(b, s).or_else(|| common_operation(b, s)),
        (Some(0), Some(1)) => rule(b.make(LogicalNot, ty, &[condition])),
        (k, _) if k == Some(1) || yes == condition => rule(b.make(LogicalOr, ty, &[condition, no])),
        (_, k) if k == Some(0) || no == condition => rule(b.make(LogicalAnd, ty, &[condition, yes])),
        _ => None,
    }
}

/// A select between the operands of its condition.
fn by_comparison(b: &mut Builder, s: Site) -> Option<Id> {
    let (op, [p, q, _]) = s.left;
    let test = Test::of(op)?;
    let is_less = test.outcomes & LESS != 0;
    let (when_less, when_greater) = if is_less { (s.y, s.z) } else { (s.z, s.y) };
    let [min, max, _] = BOUNDS[test.order as usize];
    let is_between = [s.y, s.z] == [p, q] || [s.y, s.z] == [q, p];
    let is_magnitude = || {
        let negates = matches!(b.def(when_less), (SNegate | FNegate, [value, ..]) if value == p);
        negates && when_greater == p && test.order != Order::Unsigned && b.number_in(q) == Some(0.0)
    };
    match test.is_equality() {
        _ if !(is_between || is_magnitude()) || !b.may(s, Freedom::NO_NAN | Freedom::NO_SIGNED_ZERO) => None,
        true if is_between => rule(when_less),
        equality if equality || !b.is_shader() || !b.dies(s.x) => None,
        _ if is_between => rule(b.make(if when_less == p { min } else { max }, s.ty, &[p, q])),
        _ => rule(b.make(if s.scalar.is_float() { GlslFAbs } else { GlslSAbs }, s.ty, &[p])),
    }
}

/// Two arms that differ in one operand: choose that, and compute once.
fn common_operation(b: &mut Builder, s: Site) -> Option<Id> {
    let (op, left) = (b.dies(s.y) && b.dies(s.z)).then(|| b.view(s.y))?;
    let (other, right) = b.view(s.z);
    if op != other || !is_lanewise(op) || op == Select || !b.m.same_decorations(s.y, s.z) {
        return None;
    }
    let mut args = SmallVec::<[Id; 4]>::from_slice(b.m.args(s.y));
    let mut differing = (0..args.len()).filter(|&index| args[index] != b.m.arg(s.z, index));
    let index = differing.next().filter(|&index| index < 3 && differing.next().is_none())?;
    // A constant operand is worth more to a driver than the instruction that would be saved.
    let suits = |value: Id| b.m.ty(value) == s.ty && !(b.m.is_constant(value) && b.m.effects(s.y).cost > 1);
    if !suits(left[index]) || !suits(right[index]) {
        return None;
    }
    args[index] = b.make_like(s.y, Select, s.ty, &[s.x, left[index], right[index]]);
    rule(b.make_like(s.y, op, s.ty, &args))
}

pub fn is_lanewise(op: Op) -> bool {
    let effects = spirhone_ir::effects(op);
    effects.has(Props::LANEWISE | Props::PURE) && !effects.has(Props::CONVERGENT)
}

/// An operation whose only variable operand is a select of two constants becomes one itself.
#[inline]
pub fn of_constants(b: &mut Builder, s: Site) -> Option<Id> {
    match (s.left.0, s.right.0) {
        (Select, _) => fold_into_arms(b, s, s.x),
        (_, Select) => fold_into_arms(b, s, s.y),
        _ => None,
    }
}

fn fold_into_arms(b: &mut Builder, s: Site, choice: Id) -> Option<Id> {
    let (Select, [condition, yes, no]) = b.view(choice) else { return None };
    if !(is_lanewise(s.op) || s.op == Bitcast) || b.m.lane_count(b.m.ty(choice)) != b.m.lane_count(s.ty) {
        return None;
    }
    let mut fold_with = |constant: Id| {
        let args: SmallVec<[Id; 4]> =
            b.m.args(s.id).iter().map(|&arg| if arg == choice { constant } else { arg }).collect();
        fold::constant(b, s.op, s.ty, &args)
    };
    let arms = [fold_with(yes)?, fold_with(no)?];
    // Two more constants are larger than the operation, unless they are booleans.
    match b.cx.goal != crate::Goal::Size || s.scalar == spirhone_ir::Scalar::Bool {
        true => rule(b.make(Select, s.ty, &[condition, arms[0], arms[1]])),
        false => None,
    }
}

/// A minimum, a maximum or a clamp.
pub fn bound(b: &mut Builder, s: Site) -> Option<Id> {
    let family = BOUNDS.iter().position(|family| family.contains(&s.op))?;
    let ([min, max, clamp], Site { x, y, z, ty, .. }) = (BOUNDS[family], s);
    let (inner, [p, q, r]) = s.left;
    let order = [Order::Unsigned, Order::Signed].get(family).copied();
    // Whether known bits keep `x` from being on this side of a constant.
    let never = |b: &mut Builder, side: u8, k: Id| {
        order
            .zip(b.splat(k))
            .is_some_and(|(order, k)| compare::outcomes(b, x, k, s.scalar, order) & side == 0)
    };
    let beyond = if s.op == min { GREATER } else { LESS };
    if s.op == clamp {
        return match inner == clamp && [q, r] == [y, z] {
            true => rule(b.fit(x, ty)),
            false if never(b, LESS, y) && never(b, GREATER, z) => rule(b.fit(x, ty)),
            false => None,
        };
    }
    match inner {
        _ if x == y || (inner == s.op && (p == y || q == y)) || never(b, beyond, y) => rule(b.fit(x, ty)),
        _ if never(b, (LESS | GREATER) ^ beyond, y) => rule(b.fit(y, ty)),
        _ if ![min, max].contains(&inner) || b.m.ty(p) != ty || !b.may(s, Freedom::IEEE) => None,
        _ if inner == s.op => {
            let k = fold::constant(b, s.op, ty, &[q, y])?;
            rule(b.make(s.op, ty, &[p, k]))
        }
        _ => {
            let (low, high) = if s.op == min { (q, y) } else { (y, q) };
            let least = b.dies(x).then(|| fold::constant(b, min, ty, &[low, high]))??;
            // A clamp takes the maximum first, which decides what becomes of a NaN.
            match b.m.constant_lanes(least) == b.m.constant_lanes(low)
                && (s.op == min || b.may(s, Freedom::NO_NAN))
            {
                true => rule(b.make(clamp, ty, &[p, low, high])),
                false => None,
            }
        }
    }
}
