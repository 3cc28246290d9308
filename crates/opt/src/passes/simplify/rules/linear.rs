//! Rules for whole vectors and matrices.

use smallvec::SmallVec;
use spirhone_ir::Id;
use spirhone_spirv::Op::*;

use super::Builder;
use super::select::is_lanewise;
use super::site::{Site, rule};
use crate::Goal;
use crate::analysis::Freedom;

/// The scalar in all lanes of a construct or a constant.
fn lane_of(b: &mut Builder, vector: Id) -> Option<Id> {
    b.repeated(vector).or_else(|| b.splat(vector).and_then(|_| b.m.constant_member(vector, 0)))
}

/// A product with a repeated scalar needs no vector of it.
pub fn scaled(b: &mut Builder, s: Site) -> Option<Id> {
    let is_worthwhile =
        b.m.op(s.y) == CompositeConstruct || (b.cx.goal == Goal::Size && b.m.lane_count(s.ty) > 1);
    let factor = is_worthwhile.then(|| lane_of(b, s.y))??;
    rule(b.make(VectorTimesScalar, s.ty, &[s.x, factor]))
}

/// An operation on repeated scalars is done once, and its result repeated.
#[inline]
pub fn on_repeated(b: &mut Builder, s: Site) -> Option<Id> {
    if !b.m.args(s.id).iter().any(|&arg| b.repeated(arg).is_some() && b.dies(arg)) || !is_lanewise(s.op) {
        return None;
    }
    let mut args = SmallVec::<[Id; 4]>::from_slice(b.m.args(s.id));
    for arg in &mut args {
        if b.m.lane_count(b.m.ty(*arg)) > 1 {
            *arg = lane_of(b, *arg)?;
        }
    }
    let once = b.make(if s.op == VectorTimesScalar { FMul } else { s.op }, b.m.lane_type(s.ty), &args);
    rule(b.fit(once, s.ty))
}

pub fn rewrite(b: &mut Builder, s: Site) -> Option<Id> {
    let Site { x, y, ty, .. } = s;
    let ((left, [p, q, _]), (right, [r, t, _])) = (s.left, s.right);
    let regroups = |b: &Builder, product: Id| b.dies(product) && b.may(s, Freedom::REAL);
    match (s.op, left, right) {
        (Any | All, ..) if let Some(lane) = b.repeated(x) => rule(lane),
        (Transpose, Transpose, _) => rule(p),
        (MatrixTimesScalar, ..) if b.number_in(y) == Some(1.0) && b.may(s, Freedom::IEEE) => rule(x),
        (MatrixTimesVector, Transpose, _) => rule(b.make(VectorTimesMatrix, ty, &[y, p])),
        (VectorTimesMatrix, _, Transpose) => rule(b.make(MatrixTimesVector, ty, &[r, x])),
        (MatrixTimesMatrix, Transpose, Transpose) if b.dies(x) && b.dies(y) => {
            let rows = b.m.member_type(b.m.ty(r), 0)?;
            let transposed = b.m.intern_type(TypeMatrix, &[rows], &[b.m.member_count(b.m.ty(p))?]);
            let product = b.make(MatrixTimesMatrix, transposed, &[r, p]);
            rule(b.make(Transpose, ty, &[product]))
        }
        (Dot, FNegate, FNegate) if b.may(s, Freedom::IEEE) => rule(b.make(Dot, ty, &[p, r])),
        (GlslLength, FNegate | GlslFAbs, _) if b.may(s, Freedom::IEEE) => rule(b.make(GlslLength, ty, &[p])),
        // Two products with a vector are a fraction of the work of one product of matrices.
        (MatrixTimesVector, MatrixTimesMatrix, _) if regroups(b, x) => {
            let inner = b.make(MatrixTimesVector, b.m.member_type(b.m.ty(q), 0)?, &[q, y]);
            rule(b.make(MatrixTimesVector, ty, &[p, inner]))
        }
        (VectorTimesMatrix, _, MatrixTimesMatrix) if regroups(b, y) => {
            let inner = b.make(VectorTimesMatrix, b.m.member_type(b.m.ty(t), 0)?, &[x, r]);
            rule(b.make(VectorTimesMatrix, ty, &[inner, t]))
        }
        (Dot, ..) if b.m.is_constant(y) && b.may(s, Freedom::ORDINARY) => one_term(b, s),
        _ => None,
    }
}

/// A dot product with zero or with a unit axis.
fn one_term(b: &mut Builder, s: Site) -> Option<Id> {
    let weights = b.m.constant_lanes(s.y)?;
    let mut terms = (0..).zip(weights.as_slice()).filter(|&(_, &bits)| bits & !s.scalar.sign_bit() != 0);
    match (terms.next(), terms.next()) {
        (None, _) => rule(b.m.zero(s.ty)),
        (Some((lane, &bits)), None) if bits == spirhone_ir::eval::from_f64(s.scalar, 1.0) => {
            rule(b.make_with(CompositeExtract, s.ty, &[s.x], &[lane]))
        }
        _ => None,
    }
}
