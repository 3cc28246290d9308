//! Rules for and, or, exclusive or and not, of booleans and of bits alike.

use spirhone_ir::Id;

use super::Builder;
use super::site::Basic::{self, And, Not, Or, Xor};
use super::site::{Site, basic, rule};

#[inline]
pub fn rewrite(b: &mut Builder, s: Site) -> Option<Id> {
    match Basic::of(s.op) {
        Not => match basic(s.left) {
            (Not, p, _) => rule(b.fit(p, s.ty)),
            _ => None,
        },
        outer => s.either_way(b, |b, s| binary(b, s, outer)),
    }
}

/// `LogicalEqual`.
pub fn equivalence(b: &mut Builder, s: Site) -> Option<Id> {
    match b.splat(s.y) {
        Some(1) => rule(s.x),
        Some(_) => rule(b.unary(s, Not, s.x)),
        None if s.x == s.y => rule(b.m.splat(s.ty, 1)),
        None => None,
    }
}

fn binary(b: &mut Builder, s: Site, outer: Basic) -> Option<Id> {
    let Site { x, y, ty, .. } = s;
    let ones = s.scalar.mask();
    // The constant that changes nothing. For `And` and `Or`, the opposite one decides.
    let (neutral, dual) = if outer == And { (ones, Or) } else { (0, And) };
    let constant = b.splat(y);
    match (outer, basic(s.left)) {
        _ if constant == Some(neutral) => rule(b.fit(x, ty)),
        (Xor, _) if constant == Some(ones) => rule(b.unary(s, Not, x)),
        _ if constant == Some(neutral ^ ones) => rule(b.m.splat(ty, neutral ^ ones)),
        (Xor, _) if x == y => rule(b.m.zero(ty)),
        _ if x == y => rule(b.fit(x, ty)),
        (_, (Not, p, _)) if p == y => rule(b.m.splat(ty, neutral ^ ones)),
        (Xor, (Xor, p, q)) if p == y || q == y => rule(b.fit(if p == y { q } else { p }, ty)),
        (_, (inner, p, q)) if inner == outer && (p == y || q == y) => rule(b.fit(x, ty)),
        (And | Or, (inner, p, q)) if inner == dual && (p == y || q == y) => rule(b.fit(y, ty)),
        (_, (inner, p, j))
            if inner == outer
                && let Some(k) = b.combine(s, outer, j, y) =>
        {
            rule(b.binary(s, outer, p, k))
        }
        (Xor, (Not, p, _)) if let (Not, q, _) = basic(s.right) => rule(b.binary(s, Xor, p, q)),
        (And | Or, (Not, p, _))
            if let (Not, q, _) = basic(s.right)
                && b.dies(x)
                && b.dies(y) =>
        {
            let inverse = b.binary(s, dual, p, q);
            rule(b.unary(s, Not, inverse))
        }
        (_, (inner, p, j))
            if inner == dual
                && let (other, q, k) = basic(s.right)
                && other == dual =>
        {
            let (common, left, right) = if p == q { (p, j, k) } else { (j == k).then_some((j, p, q))? };
            let rest = match b.combine(s, outer, left, right) {
                Some(constant) => constant,
                None => (b.dies(x) && b.dies(y)).then(|| b.binary(s, outer, left, right))?,
            };
            rule(b.binary(s, dual, common, rest))
        }
        _ => None,
    }
}
