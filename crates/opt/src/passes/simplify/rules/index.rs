//! Rules for integer sums, which in shaders are mostly indices.
//!
//! Constant offsets move outwards, so that the copies of an unrolled loop share the rest. Terms that a
//! loop does not change are added before it.

use spirhone_ir::{Block, Id};
use spirhone_spirv::Op::{self, *};

use super::Builder;
use super::integer::{apply, step};
use super::site::{Def, Site, rule};
use crate::Work;

#[inline]
pub fn rewrite(b: &mut Builder, s: Site) -> Option<Id> {
    match s.op {
        _ if b.m.is_constant(s.y) => None,
        IAdd => s.either_way(b, |b, s| parts(b, s).or_else(|| offset(b, s)).or_else(|| invariant(b, s))),
        ISub => parts(b, s).or_else(|| offset(b, s)),
        _ => s.either_way(b, |b, s| next_row(b, s).or_else(|| invariant(b, s))),
    }
}

/// Puts together what was taken apart.
fn parts(b: &mut Builder, s: Site) -> Option<Id> {
    let signed = |k: u64| if s.op == ISub { k.wrapping_neg() } else { k };
    let (op, q, k) = step(b, s.right)?;
    match (step(b, s.left), op) {
        (_, BitwiseAnd) if s.op == ISub && q == s.x => rule(apply(b, s, BitwiseAnd, q, !k)),
        (Some((BitwiseAnd, p, j)), BitwiseAnd) if s.op == IAdd && p == q && j & k == 0 => {
            rule(apply(b, s, BitwiseAnd, p, j | k))
        }
        (Some((IMul, p, j)), UMod) if s.op == IAdd && j == k && step(b, b.def(p)) == Some((UDiv, q, k)) => {
            rule(b.fit(q, s.ty))
        }
        (Some((IMul, p, j)), IMul) if p == q => rule(apply(b, s, IMul, p, j.wrapping_add(signed(k)))),
        (_, IMul) if q == s.x && b.dies(s.y) => rule(apply(b, s, IMul, q, signed(k).wrapping_add(1))),
        (Some((IMul, p, j)), IMul) if j == k && b.dies(s.x) && b.dies(s.y) => {
            let rest = b.make(s.op, s.ty, &[p, q]);
            rule(apply(b, s, IMul, rest, k))
        }
        _ => None,
    }
}

/// The operands of a sum with a constant.
#[inline(always)]
fn plus_constant(b: &Builder, sum: Def) -> Option<(Id, Id)> {
    let (IAdd, [p, k, _]) = sum else { return None };
    b.m.is_constant(k).then_some((p, k))
}

#[inline]
fn offset(b: &mut Builder, s: Site) -> Option<Id> {
    let moves = |b: &Builder, from: Id, rest: [Id; 2]| b.dies(from) || b.exists(s.op, s.ty, rest);
    if b.m.is_constant(s.x) {
        None
    } else if let Some((p, k)) = plus_constant(b, s.left).filter(|&(p, _)| moves(b, s.x, [p, s.y])) {
        let rest = b.make(s.op, s.ty, &[p, s.y]);
        rule(b.make(IAdd, s.ty, &[rest, k]))
    } else if s.op == ISub {
        let (q, k) = plus_constant(b, s.right).filter(|&(q, _)| moves(b, s.y, [s.x, q]))?;
        let rest = b.make(ISub, s.ty, &[s.x, q]);
        rule(b.make(ISub, s.ty, &[rest, k]))
    } else {
        None
    }
}

/// `(row + k) * stride`, where `row * stride` is at hand and `k * stride` is free.
fn next_row(b: &mut Builder, s: Site) -> Option<Id> {
    let (row, k) = plus_constant(b, s.left).filter(|&(row, _)| b.exists(IMul, s.ty, [row, s.y]))?;
    let distance = match b.splat(k) {
        Some(1) => s.y,
        _ => b.combine(s, super::site::Basic::Mul, s.y, k)?,
    };
    let start = b.make(IMul, s.ty, &[row, s.y]);
    rule(b.make(IAdd, s.ty, &[start, distance]))
}

/// `(varying + fixed) + y` with `y` fixed as well, or the same of products.
#[inline]
fn invariant(b: &mut Builder, s: Site) -> Option<Id> {
    let (op, [p, q, _]) = s.left;
    let header = (op == s.op && b.dies(s.x)).then(|| b.m[b.m[s.id].block].at.in_loop.get())??;
    let is_fixed = |value: Id| {
        !b.m.is_constant(value)
            && b.m[value].block.get().is_none_or(|home| home != header && b.m.dominates(home, header))
    };
    if !is_fixed(s.y) || is_fixed(p) == is_fixed(q) || !b.does(Work::HOIST_INVARIANTS) {
        return None;
    }
    let (fixed, varying) = if is_fixed(p) { (p, q) } else { (q, p) };
    let both = make_before(b, header, op, s.ty, [fixed, s.y])?;
    rule(b.make(op, s.ty, &[varying, both]))
}

/// Computes an operation in the one block that enters a loop.
fn make_before(b: &mut Builder, header: Block, op: Op, ty: Id, args: [Id; 2]) -> Option<Id> {
    let m = &*b.m;
    let mut entries = m[header].preds().iter().filter(|&&pred| m[pred].at.index < m[header].at.index);
    let entry = *entries.next().filter(|_| entries.next().is_none())?;
    let site = std::mem::replace(&mut b.anchor, m.terminator(entry));
    let value = b.make(op, ty, &args);
    b.anchor = site;
    Some(value)
}
