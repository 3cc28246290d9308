//! Rules for sums, products and negations, of integers and of floats alike.
//!
//! They all hold for integers, which wrap. For floats each states the freedom that it needs.

use spirhone_ir::Id;

use super::Builder;
use super::site::Basic::{self, Add, Mul, Neg, Sub};
use super::site::{Site, basic, rule};
use crate::analysis::Freedom;

#[inline]
pub fn rewrite(b: &mut Builder, s: Site) -> Option<Id> {
    let regroups = !s.scalar.is_float() || b.cx.floats.may_be_fast();
    match Basic::of(s.op) {
        Neg => negation(b, s),
        Add => s.either_way(b, sum).or_else(|| regroups.then(|| s.either_way(b, regrouped_sum))?),
        Sub => difference(b, s).or_else(|| regroups.then(|| regrouped_difference(b, s))?),
        _ => s.either_way(b, product),
    }
}

fn negation(b: &mut Builder, s: Site) -> Option<Id> {
    match basic(s.left) {
        (Neg, p, _) if b.may(s, Freedom::IEEE) => rule(b.fit(p, s.ty)),
        _ if !b.dies(s.x) => None,
        (Sub, p, q) if b.may(s, Freedom::NO_SIGNED_ZERO) => rule(b.binary(s, Sub, q, p)),
        (Mul, p, k)
            if b.may(s, Freedom::IEEE)
                && let Some(k) = b.negated(s, k) =>
        {
            rule(b.binary(s, Mul, p, k))
        }
        _ => None,
    }
}

/// Whether adding `zero`, or else subtracting it, changes nothing. Adding +0 turns -0 into +0.
#[inline(always)]
fn is_neutral(b: &Builder, s: Site, zero: Id, adds: bool, other: Id) -> bool {
    match b.splat(zero) {
        None => false,
        Some(bits) if !s.scalar.is_float() => bits == 0,
        Some(bits) => {
            let is_exact = || (bits != 0) == adds || !super::float::may_be_negative_zero(b, other, 0);
            bits & !s.scalar.sign_bit() == 0
                && b.may(s, if is_exact() { Freedom::IEEE } else { Freedom::NO_SIGNED_ZERO })
        }
    }
}

#[inline(always)]
fn sum(b: &mut Builder, s: Site) -> Option<Id> {
    match basic(s.right) {
        (Neg, q, _) if b.may(s, Freedom::IEEE) => rule(b.binary(s, Sub, s.x, q)),
        _ if is_neutral(b, s, s.y, true, s.x) => rule(b.fit(s.x, s.ty)),
        _ => None,
    }
}

fn difference(b: &mut Builder, s: Site) -> Option<Id> {
    match basic(s.right) {
        _ if s.x == s.y && b.may(s, Freedom::FINITE) => rule(b.m.zero(s.ty)),
        (Neg, q, _) if b.may(s, Freedom::IEEE) => rule(b.binary(s, Add, s.x, q)),
        _ if is_neutral(b, s, s.y, false, s.x) => rule(b.fit(s.x, s.ty)),
        _ if is_neutral(b, s, s.x, true, Id::NONE) => rule(b.unary(s, Neg, s.y)),
        _ => None,
    }
}

#[inline(always)]
fn regrouped_sum(b: &mut Builder, s: Site) -> Option<Id> {
    let y = s.y;
    match basic(s.left) {
        (Sub, p, q) if q == y && b.may(s, Freedom::CANCEL) => rule(b.fit(p, s.ty)),
        _ if !b.may(s, Freedom::REGROUP) => None,
        (Add, p, j) if let Some(k) = b.combine(s, Add, j, y) => rule(b.binary(s, Add, p, k)),
        (Sub, p, j) if let Some(k) = b.combine(s, Sub, y, j) => rule(b.binary(s, Add, p, k)),
        (Sub, j, p) if let Some(k) = b.combine(s, Add, j, y) => rule(b.binary(s, Sub, k, p)),
        (Mul, ..) if Basic::of(s.right.0) == Mul => factor(b, s, Add),
        _ => None,
    }
}

fn regrouped_difference(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, .. } = s;
    if !b.may(s, Freedom::REGROUP) {
        return None;
    }
    let cancels = b.may(s, Freedom::CANCEL);
    let other = |p: Id, q: Id, term: Id| if p == term { Some(q) } else { (q == term).then_some(p) };
    match (basic(s.left), basic(s.right)) {
        ((Add, p, q), _) if cancels && let Some(rest) = other(p, q, y) => rule(b.fit(rest, s.ty)),
        (_, (Add, p, q)) if cancels && let Some(rest) = other(p, q, x) => rule(b.unary(s, Neg, rest)),
        ((Sub, p, q), _) if cancels && p == y => rule(b.unary(s, Neg, q)),
        (_, (Sub, p, q)) if cancels && p == x => rule(b.fit(q, s.ty)),
        ((Add, p, j), (Add, q, k)) if cancels && p == q => rule(b.binary(s, Sub, j, k)),
        ((Add, p, j), _) if let Some(k) = b.combine(s, Sub, j, y) => rule(b.binary(s, Add, p, k)),
        ((Sub, p, j), _) if let Some(k) = b.combine(s, Add, j, y) => rule(b.binary(s, Sub, p, k)),
        ((Sub, j, p), _) if let Some(k) = b.combine(s, Sub, j, y) => rule(b.binary(s, Sub, k, p)),
        (_, (Add, p, j)) if let Some(k) = b.combine(s, Sub, x, j) => rule(b.binary(s, Sub, k, p)),
        (_, (Sub, p, j)) if let Some(k) = b.combine(s, Add, x, j) => rule(b.binary(s, Sub, k, p)),
        (_, (Sub, j, p)) if let Some(k) = b.combine(s, Sub, x, j) => rule(b.binary(s, Add, p, k)),
        ((Mul, ..), _) => factor(b, s, Sub),
        _ => None,
    }
}

/// Takes the common factor out of a sum or difference of two products.
fn factor(b: &mut Builder, s: Site, outer: Basic) -> Option<Id> {
    let ((_, p, q), (Mul, r, t)) = (basic(s.left), basic(s.right)) else { return None };
    let pairings = [[p, r, q, t], [p, t, q, r], [q, r, p, t], [q, t, p, r]];
    let [common, _, left, right] = pairings.into_iter().find(|pairing| pairing[0] == pairing[1])?;
    if b.m.shape_of(left) != b.m.shape_of(right) || !b.may(s, Freedom::REAL) {
        return None;
    }
    let rest = match b.combine(s, outer, left, right) {
        Some(constant) => constant,
        None if b.dies(s.x) && b.dies(s.y) => b.binary(s, outer, left, right),
        None => return None,
    };
    rule(b.binary(s, Mul, common, rest))
}

#[inline(always)]
fn product(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, .. } = s;
    match (basic(s.left), b.number_in(y)) {
        (_, Some(1.0)) if b.may(s, Freedom::IEEE) => rule(b.fit(x, s.ty)),
        (_, Some(0.0)) if b.may(s, Freedom::ORDINARY) => rule(b.m.zero(s.ty)),
        (_, Some(-1.0)) if b.m.shape_of(x) == b.m.shape(s.ty) && b.may(s, Freedom::IEEE) => {
            rule(b.unary(s, Neg, x))
        }
        ((Neg, p, _), _) if b.may(s, Freedom::IEEE) => match basic(s.right) {
            (Neg, q, _) => rule(b.binary(s, Mul, p, q)),
            _ if let Some(k) = b.negated(s, y) => rule(b.binary(s, Mul, p, k)),
            _ => None,
        },
        ((Mul, p, j), _) if b.m[y].block.is_none() && b.may(s, Freedom::REASSOCIATE) => {
            let k = b.combine(s, Mul, j, y)?;
            rule(b.binary(s, Mul, p, k))
        }
        _ => None,
    }
}
