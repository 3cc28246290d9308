//! Rewrite rules. A rule returns a value that equals the instruction, made with the builder.
//!
//! No rule makes code worse: it replaces one instruction by at most one, unless it knows that the
//! others that it absorbs have no other use. Constants are on the right of commutative operations.

mod aggregate;
mod float;
mod integer;
mod lanes;
mod logic;
mod pointer;
mod vectorize;

use spirhone_ir::{Id, Props, Typing};
use spirhone_spirv::Op;

pub use aggregate::copied_from;
pub use logic::opposite_test;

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
        Op::VectorExtractDynamic | Op::VectorInsertDynamic if moves => aggregate::constant_lane(b, id),
        Op::AccessChain | Op::InBoundsAccessChain if b.does(Work::ALGEBRA) => pointer::chain(b, id),
        _ if b.does(Work::ALGEBRA) => algebra(b, id, op),
        _ => None,
    }
}

fn algebra(b: &mut Builder, id: Id, op: Op) -> Option<Id> {
    let effects = spirhone_ir::effects(op);
    if effects.has(Props::COMMUTATIVE) && b.m.is_constant(b.m.arg(id, 0)) && !b.m.is_constant(b.m.arg(id, 1))
    {
        b.m.args_mut(id).swap(0, 1);
    }
    if op == Op::Select {
        return logic::select(b, id);
    }
    let shape = b.m.shape_of(id)?;
    match effects.typing {
        Typing::Int | Typing::Shift => integer::arithmetic(b, id, shape.scalar),
        Typing::Bool => logic::boolean(b, id),
        Typing::IntTest | Typing::FloatTest => b.known_by_opposite(id).or_else(|| logic::comparison(b, id)),
        _ if op == Op::Bitcast => integer::bitcast(b, id),
        _ if shape.scalar.is_float() => float::arithmetic(b, id, shape.scalar),
        _ => None,
    }
}
