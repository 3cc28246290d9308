//! Rules for division and the functions of floats that keep every bit of the result.

use spirhone_ir::Id;
use spirhone_spirv::Op::*;

use super::Builder;
use super::site::{Site, rule};
use crate::analysis::Freedom;

pub fn may_be_negative_zero(b: &Builder, value: Id, depth: u32) -> bool {
    let may_be = |value: Id| depth == 4 || may_be_negative_zero(b, value, depth + 1);
    match b.def(value) {
        (ConvertSToF | ConvertUToF | GlslFAbs | GlslExp | GlslExp2 | GlslStep, _) => false,
        (FMul | Dot, [p, q, _]) => p != q,
        (FAdd, [p, q, _]) => may_be(p) && may_be(q),
        (FSub, [p, ..]) => may_be(p),
        _ => b.number_in(value).is_none_or(|number| number == 0.0 && number.is_sign_negative()),
    }
}

/// The reciprocal of a constant, unless it is out of range.
pub fn reciprocal(b: &mut Builder, s: Site, constant: Id) -> Option<Id> {
    let one = b.m.is_constant(constant).then(|| b.float(s, 1.0))?;
    b.derived_constant(FDiv, s.ty, &[one, constant])
}

fn is_power_of_two(b: &Builder, constant: Id) -> bool {
    b.m.constant_lanes(constant).is_some_and(|lanes| {
        let fraction = |&bits: &u64| spirhone_ir::eval::to_f64(lanes.shape.scalar, bits).to_bits() << 12;
        lanes.as_slice().iter().all(|bits| fraction(bits) == 0)
    })
}

pub fn division(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, ty, .. } = s;
    // The reciprocal would be one more constant to declare.
    let multiplies = b.cx.goal != crate::Goal::Size || b.number_in(y).is_some_and(|k| k.abs() == 1.0);
    match (s.left, s.right) {
        ((FNegate, [p, ..]), (FNegate, [q, ..])) if b.may(s, Freedom::IEEE) => {
            rule(b.make(FDiv, ty, &[p, q]))
        }
        ((FNegate, [p, ..]), _) if let Some(k) = b.negated(s, y) => rule(b.make(FDiv, ty, &[p, k])),
        (_, (FNegate, [q, ..])) if let Some(k) = b.negated(s, x) => rule(b.make(FDiv, ty, &[k, q])),
        _ if multiplies
            && is_power_of_two(b, y)
            && let Some(k) = reciprocal(b, s, y) =>
        {
            rule(b.make(FMul, ty, &[x, k]))
        }
        _ => None,
    }
}

pub fn fused(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, z, ty, .. } = s;
    let adds_nothing = |k: f64| k == 0.0 && (k.is_sign_negative() || b.may(s, Freedom::NO_SIGNED_ZERO));
    match (s.left, s.right, b.number_in(y)) {
        _ if !b.may(s, Freedom::IEEE) => None,
        (.., Some(1.0)) => rule(b.make(FAdd, ty, &[x, z])),
        (.., Some(-1.0)) => rule(b.make(FSub, ty, &[z, x])),
        (.., Some(0.0)) if b.may(s, Freedom::ORDINARY) => rule(z),
        _ if b.number_in(z).is_some_and(adds_nothing) => rule(b.make(FMul, ty, &[x, y])),
        ((FNegate, [p, ..]), (FNegate, [q, ..]), _) => rule(b.make(s.op, ty, &[p, q, z])),
        _ => None,
    }
}

/// Magnitudes, signs and roundings, of each other. The first two are for integers too.
pub fn of_one(b: &mut Builder, s: Site) -> Option<Id> {
    let rounds = |op| matches!(op, GlslFloor | GlslCeil | GlslTrunc | GlslRound | GlslRoundEven);
    let (inner, [p, q, _]) = s.left;
    match (s.op, inner) {
        _ if !b.may(s, Freedom::IEEE) => None,
        (GlslFAbs | GlslSAbs | GlslFSign | GlslSSign | QuantizeToF16, _) if inner == s.op => {
            rule(b.fit(s.x, s.ty))
        }
        (GlslFAbs, FNegate) | (GlslSAbs, SNegate) if b.m.ty(p) == s.ty => rule(b.make(s.op, s.ty, &[p])),
        (GlslFAbs, ConvertUToF | GlslExp | GlslExp2 | GlslStep) => rule(s.x),
        (GlslFAbs, FMul | Dot) if p == q => rule(s.x),
        // Both differences have this magnitude, and the earlier one stands for the two.
        (GlslFAbs, FSub) if b.existing(FSub, s.ty, [q, p]).is_some_and(|other| other < s.x) => {
            let difference = b.make(FSub, s.ty, &[q, p]);
            rule(b.make(GlslFAbs, s.ty, &[difference]))
        }
        (GlslSAbs, _) if b.bits(s.x).is_non_negative(s.scalar) => rule(b.fit(s.x, s.ty)),
        (op, _) if rounds(op) && (rounds(inner) || matches!(inner, ConvertSToF | ConvertUToF | GlslStep)) => {
            rule(s.x)
        }
        _ => None,
    }
}
