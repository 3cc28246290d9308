//! Rules that change the bits of a float result, for `--fast-math` and for modules that grant it.

use spirhone_ir::Id;
use spirhone_spirv::Op::{self, *};

use super::Builder;
use super::float::reciprocal;
use super::site::{Basic, Site, rule};
use crate::analysis::Freedom;

pub fn rewrite(b: &mut Builder, s: Site) -> Option<Id> {
    match s.op {
        FAdd => s.either_way(b, |b, s| interpolation(b, s).or_else(|| fuse(b, s))),
        FSub => fuse(b, s),
        FMul | VectorTimesScalar => s.either_way(b, product),
        FDiv => quotient(b, s),
        GlslFMix => mix(b, s),
        GlslPow if b.may(s, Freedom::REAL) => power(b, s),
        _ => function(b, s),
    }
}

fn fuse(b: &mut Builder, s: Site) -> Option<Id> {
    let (FMul, [p, q, _]) = b.dies(s.x).then_some(s.left)? else { return None };
    if !b.may(s, Freedom::CONTRACT) || !b.is_shader() {
        return None;
    }
    let addend = if s.op == FSub { b.negated(s, s.y)? } else { s.y };
    rule(b.make(GlslFma, s.ty, &[p, q, addend]))
}

/// `from * (1 - t) + to * t`.
fn interpolation(b: &mut Builder, s: Site) -> Option<Id> {
    let ((FMul, [p, q, _]), (FMul, [r, t, _])) = (s.left, s.right) else { return None };
    let weighs = |rest: Id, weight: Id| {
        matches!(b.def(rest), (FSub, [one, other, _]) if other == weight && b.number_in(one) == Some(1.0))
            && b.dies(rest)
    };
    let orders = [[p, q, r, t], [p, q, t, r], [q, p, r, t], [q, p, t, r]];
    let [from, _, to, weight] = orders.into_iter().find(|order| weighs(order[1], order[3]))?;
    match b.dies(s.x) && b.dies(s.y) && b.may(s, Freedom::REAL) && b.is_shader() {
        true => rule(b.make(GlslFMix, s.ty, &[from, to, weight])),
        false => None,
    }
}

fn product(b: &mut Builder, s: Site) -> Option<Id> {
    let (Site { x, y, ty, .. }, (op, [p, q, _])) = (s, s.left);
    let is_even = b.m.ty(x) == b.m.ty(y);
    match op {
        Nop => None,
        _ if !b.may(s, Freedom::REAL) => None,
        FDiv if q == y => rule(p),
        FDiv if is_even && b.dies(x) && b.number_in(p) == Some(1.0) => rule(b.make(FDiv, ty, &[y, q])),
        GlslSqrt if x == y => rule(p),
        GlslExp | GlslExp2
            if let (other, [r, ..]) = s.right
                && other == op
                && is_even
                && b.dies(x)
                && b.dies(y) =>
        {
            let sum = b.make(FAdd, ty, &[p, r]);
            rule(b.make(op, ty, &[sum]))
        }
        // Two scalars are multiplied for less than a vector is.
        VectorTimesScalar if !is_even && b.dies(x) => {
            let factor = b.make(FMul, b.m.ty(y), &[q, y]);
            rule(b.make(VectorTimesScalar, ty, &[p, factor]))
        }
        Select
            if is_even
                && b.dies(x)
                && let (_, [_, yes, no]) = s.left =>
        {
            let mut times = |k: Id| match b.number_in(k)? {
                0.0 => Some(b.m.zero(ty)),
                number => (number == 1.0).then_some(y),
            };
            let arms = [times(yes)?, times(no)?];
            rule(b.make(Select, ty, &[p, arms[0], arms[1]]))
        }
        _ => None,
    }
}

fn quotient(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, ty, .. } = s;
    let ((above, [p, q, _]), (below, [r, t, _])) = (s.left, s.right);
    let repeated = b.repeated(y);
    let is_length = |b: &Builder, value: Id| matches!(b.def(value), (GlslLength, [of, ..]) if of == x);
    match (above, below) {
        _ if b.may(s, Freedom::RECIPROCAL)
            && let Some(k) = reciprocal(b, s, y) =>
        {
            rule(b.make(FMul, ty, &[x, k]))
        }
        _ if x == y && b.may(s, Freedom::FINITE) => rule(b.float(s, 1.0)),
        _ if b.number_in(x) == Some(0.0) && b.may(s, Freedom::ORDINARY) => rule(x),
        _ if b.may(s, Freedom::REAL) && repeated.is_some_and(|divisor| is_length(b, divisor)) => {
            rule(b.make(GlslNormalize, ty, &[x]))
        }
        _ if b.dies(y)
            && b.may(s, Freedom::RECIPROCAL)
            && let Some(divisor) = repeated =>
        {
            let lane = Site { ty: b.m.ty(divisor), ..s };
            let one = b.float(lane, 1.0);
            let factor = b.make(FDiv, lane.ty, &[one, divisor]);
            rule(b.binary(s, Basic::Mul, x, factor))
        }
        _ if !b.may(s, Freedom::REAL) => None,
        (FMul, _) if p == y || q == y => rule(if p == y { q } else { p }),
        (_, GlslSqrt) if b.dies(y) => {
            let inverse = b.make(GlslInverseSqrt, ty, &[r]);
            rule(b.make(FMul, ty, &[x, inverse]))
        }
        (_, FDiv) if b.number_in(r) == Some(1.0) => rule(b.make(FMul, ty, &[x, t])),
        // A product is cheaper than a second division.
        (FDiv, _) if b.dies(x) => {
            let divisor = b.make(FMul, ty, &[q, y]);
            rule(b.make(FDiv, ty, &[p, divisor]))
        }
        _ => None,
    }
}

fn mix(b: &mut Builder, s: Site) -> Option<Id> {
    match b.number_in(s.z) {
        Some(0.0) if b.may(s, Freedom::ORDINARY) => rule(s.x),
        Some(1.0) if b.may(s, Freedom::ORDINARY) => rule(s.y),
        _ if s.x == s.y && b.may(s, Freedom::REAL) => rule(s.x),
        _ if b.number_in(s.x) == Some(0.0) && b.may(s, Freedom::ORDINARY) => {
            rule(b.make(FMul, s.ty, &[s.y, s.z]))
        }
        _ => None,
    }
}

fn power(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, ty, .. } = s;
    match b.number_in(y) {
        Some(0.0) => rule(b.float(s, 1.0)),
        Some(1.0) => rule(x),
        Some(2.0) => rule(b.make(FMul, ty, &[x, x])),
        Some(0.5) => rule(b.make(GlslSqrt, ty, &[x])),
        Some(-0.5) => rule(b.make(GlslInverseSqrt, ty, &[x])),
        Some(-1.0) => {
            let one = b.float(s, 1.0);
            rule(b.make(FDiv, ty, &[one, x]))
        }
        _ if b.number_in(x) == Some(2.0) => rule(b.make(GlslExp2, ty, &[y])),
        _ => None,
    }
}

const INVERSES: [(Op, Op); 3] = [(GlslExp, GlslLog), (GlslExp2, GlslLog2), (GlslRadians, GlslDegrees)];

fn function(b: &mut Builder, s: Site) -> Option<Id> {
    let (inner, [p, q, _]) = s.op.is_glsl().then_some(s.left)?;
    let merges = b.dies(s.x) && b.may(s, Freedom::CONTRACT);
    match (s.op, inner) {
        (GlslSqrt, Dot) if p == q && merges => rule(b.make(GlslLength, s.ty, &[p])),
        (GlslLength, FSub) if merges => rule(b.make(GlslDistance, s.ty, &[p, q])),
        _ if !b.may(s, Freedom::REAL) => None,
        (GlslLength, _) if b.m.ty(s.x) == s.ty => rule(b.make(GlslFAbs, s.ty, &[s.x])),
        (GlslLength, GlslNormalize) => rule(b.float(s, 1.0)),
        (GlslNormalize, GlslNormalize) => rule(s.x),
        (GlslSqrt, FMul) if p == q => rule(b.make(GlslFAbs, s.ty, &[p])),
        (GlslCos | GlslCosh, FNegate | GlslFAbs) => rule(b.make(s.op, s.ty, &[p])),
        _ if INVERSES.contains(&(s.op, inner)) || INVERSES.contains(&(inner, s.op)) => rule(p),
        _ => None,
    }
}
