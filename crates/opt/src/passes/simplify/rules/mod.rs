//! Rewrite rules. A rule returns a value that equals the instruction, made with the builder.
//!
//! No rule makes code worse: it replaces one instruction by at most one, unless it knows that the
//! others that it absorbs have no other use. Constants are on the right of commutative operations.

mod aggregate;
mod compare;
mod convert;
mod fast;
mod float;
mod index;
mod integer;
mod lanes;
mod lattice;
mod linear;
mod pointer;
mod ring;
mod select;
mod site;
mod specialized;
#[cfg(test)]
mod tests;
mod vectorize;

use spirhone_ir::{Id, Props, Typing};
use spirhone_spirv::Op;

pub use aggregate::copied_from;
pub use compare::opposite_test;

use self::site::Site;
use super::Builder;
use crate::Work;

#[inline]
pub fn rewrite(b: &mut Builder, id: Id) -> Option<Id> {
    let op = b.m.op(id);
    let moves = b.does(Work::PROPAGATE_COPIES);
    match op {
        Op::CopyObject if moves => Some(b.m.arg(id, 0)),
        Op::CompositeExtract if moves => aggregate::extract(b, id),
        Op::CompositeInsert if moves => aggregate::insert(b, id),
        Op::CompositeConstruct if moves => aggregate::construct(b, id),
        Op::CopyLogical if moves => aggregate::copy_logical(b, id),
        Op::VectorShuffle if moves => lanes::reassemble(b, id),
        Op::VectorExtractDynamic | Op::VectorInsertDynamic if moves => {
            aggregate::constant_lane(b, id).or_else(|| b.does(Work::ALGEBRA).then(|| algebra(b, id, op))?)
        }
        Op::AccessChain | Op::InBoundsAccessChain if b.does(Work::ALGEBRA) => {
            convert::without_casts(b, id).or_else(|| pointer::chain(b, id))
        }
        _ if b.does(Work::ALGEBRA) => algebra(b, id, op),
        _ => None,
    }
}

fn algebra(b: &mut Builder, id: Id, op: Op) -> Option<Id> {
    if op == Op::Select
        && let Some(value) = select::select(b, id)
    {
        return Some(value);
    }
    let (effects, ty) = (spirhone_ir::effects(op), b.m.ty(id));
    let shape = b.m.shape(ty)?;
    let [mut x, mut y, z] = b.m.first_args(id);
    let starts_global = b.m[x].block.is_none();
    if starts_global
        && effects.has(Props::COMMUTATIVE)
        && !b.m.is_constant(y)
        && (b.m[y].block.is_some() || b.m.is_constant(x))
    {
        (x, y) = (y, x);
        b.m.args_mut(id).swap(0, 1);
    }
    let mut s = Site { id, op, ty, scalar: shape.scalar, x, y, z, left: b.def(x), right: b.def(y) };
    if starts_global
        && b.is_late()
        && let Some(constant) = specialized::whole(b, s)
    {
        return Some(constant);
    }
    let found = match effects.typing {
        Typing::Int | Typing::Shift | Typing::IntTest => {
            convert::match_signs(b, &mut s);
            let casts = s.left.0 == Op::Bitcast || s.right.0 == Op::Bitcast;
            casts.then(|| convert::without_casts(b, id)).flatten().or_else(|| integers(b, s))
        }
        Typing::Bool => booleans(b, s),
        Typing::FloatTest => comparison(b, s),
        _ => others(b, s),
    };
    found
        .or_else(|| select::of_constants(b, s))
        .or_else(|| (b.is_late() && shape.rows > 1).then(|| linear::on_repeated(b, s))?)
        .or_else(|| (shape.scalar.is_float() && b.cx.floats.may_be_fast()).then(|| fast::rewrite(b, s))?)
}

#[inline]
fn comparison(b: &mut Builder, s: Site) -> Option<Id> {
    b.known_by_opposite(s.id).or_else(|| compare::comparison(b, s))
}

#[inline]
fn integers(b: &mut Builder, s: Site) -> Option<Id> {
    use Op::*;
    match s.op {
        IAdd | ISub => ring::rewrite(b, s).or_else(|| index::rewrite(b, s)),
        IMul => ring::rewrite(b, s).or_else(|| integer::by_constant(b, s)).or_else(|| index::rewrite(b, s)),
        SNegate => ring::rewrite(b, s),
        BitwiseAnd => lattice::rewrite(b, s).or_else(|| integer::by_constant(b, s)),
        BitwiseOr | BitwiseXor | Not => lattice::rewrite(b, s),
        UDiv | UMod | SDiv | SMod | SRem | ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            integer::by_constant(b, s)
        }
        GlslSAbs | GlslSSign => float::of_one(b, s),
        _ if s.op.is_glsl() => select::bound(b, s),
        _ => comparison(b, s),
    }
}

fn booleans(b: &mut Builder, s: Site) -> Option<Id> {
    match s.op {
        Op::LogicalEqual => lattice::equivalence(b, s),
        Op::LogicalNot => lattice::rewrite(b, s).or_else(|| compare::negated(b, s)),
        Op::LogicalNotEqual => lattice::rewrite(b, s),
        _ => lattice::rewrite(b, s).or_else(|| compare::joined(b, s)),
    }
}

#[inline]
fn others(b: &mut Builder, s: Site) -> Option<Id> {
    use Op::*;
    match s.op {
        FAdd | FSub | FNegate | VectorTimesScalar => ring::rewrite(b, s),
        FMul => ring::rewrite(b, s).or_else(|| s.either_way(b, linear::scaled)),
        FDiv => float::division(b, s),
        GlslFma | FmaKHR => float::fused(b, s),
        GlslFAbs | GlslFSign | GlslFloor | GlslCeil | GlslTrunc | GlslRound | GlslRoundEven
        | QuantizeToF16 => float::of_one(b, s),
        GlslFMin | GlslFMax | GlslFClamp | GlslNMin | GlslNMax | GlslNClamp => select::bound(b, s),
        Select => select::select_of_numbers(b, s),
        Bitcast => convert::bitcast(b, s),
        UConvert | SConvert => convert::without_casts(b, s.id).or_else(|| convert::resize(b, s)),
        FConvert | ConvertSToF | ConvertUToF | ConvertFToS | ConvertFToU => {
            convert::without_casts(b, s.id).or_else(|| convert::float(b, s))
        }
        VectorExtractDynamic | VectorInsertDynamic | BitFieldSExtract | BitFieldUExtract | BitFieldInsert => {
            convert::without_casts(b, s.id)
        }
        Any | All | Dot | GlslLength | Transpose | MatrixTimesScalar | MatrixTimesVector
        | VectorTimesMatrix | MatrixTimesMatrix => linear::rewrite(b, s),
        _ => None,
    }
}
