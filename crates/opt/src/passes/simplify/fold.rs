//! Folds operations on constants, with the one evaluator.

use smallvec::SmallVec;
use spirhone_ir::{Id, Lanes, Module, Traits, eval};
use spirhone_spirv::Op;

use super::Builder;
use crate::Work;
use crate::analysis::FloatModes;

#[inline]
pub fn fold(b: &mut Builder, id: Id) -> Option<Id> {
    let all_constant = b.m.args(id).iter().all(|&arg| b.m.is_constant(arg));
    if all_constant && b.does(Work::FOLD_CONSTANTS) {
        evaluate(b.m, b.cx.floats, id, b.m.op(id))
    } else {
        None
    }
}

/// The constant that `op` gives for the operands of `id`. An operation whose result is undefined stays,
/// so that the device's own result does.
pub fn evaluate(m: &mut Module, floats: FloatModes, id: Id, op: Op) -> Option<Id> {
    let (ty, args) = (m.ty(id), SmallVec::<[Id; 4]>::from_slice(m.args(id)));
    compute(m, floats, op, ty, &args)
}

/// The same for an operation that is no instruction yet, if its operands are constants.
#[inline]
pub fn constant(b: &mut Builder, op: Op, ty: Id, args: &[Id]) -> Option<Id> {
    args.iter().all(|&arg| b.m.is_constant(arg)).then(|| compute(b.m, b.cx.floats, op, ty, args))?
}

fn compute(m: &mut Module, floats: FloatModes, op: Op, ty: Id, args: &[Id]) -> Option<Id> {
    if !eval::supports(op) && !eval::supports_pair(op) {
        return None;
    }
    if let Some(bits) = on_two_integers(m, op, ty, args) {
        return Some(m.constant(ty, &[bits]));
    }
    let args: SmallVec<[Lanes; 3]> = args.iter().map(|&arg| m.constant_lanes(arg)).collect::<Option<_>>()?;
    let exact = |scalar| floats.is_ieee(scalar) || matches!(op, Op::Bitcast | Op::Select);
    if !args.iter().all(|arg| exact(arg.shape.scalar)) {
        return None;
    }
    if eval::supports(op) {
        let result = eval::evaluate(op, m.shape(ty).filter(|shape| exact(shape.scalar))?, &args).ok()?;
        return Some(m.constant(ty, result.as_slice()));
    }
    let types = <[Id; 2]>::try_from(m.args(ty))
        .ok()
        .filter(|_| m.op(ty) == Op::TypeStruct && !m.traits(ty).contains(Traits::STORAGE_ONLY))?;
    let results = eval::evaluate_pair(op, [m.shape(types[0])?, m.shape(types[1])?], &args).ok()?;
    let members = [0, 1].map(|index| m.constant(types[index], results[index].as_slice()));
    Some(m.intern(Op::ConstantComposite, ty, &members, &[]))
}

#[inline]
fn on_two_integers(m: &Module, op: Op, ty: Id, args: &[Id]) -> Option<u64> {
    let &[a, b] = args else { return None };
    let operand = |id: Id| Some((m.shape_of(id)?, m.constant_bits(id)?));
    eval::on_two_integers(op, m.shape(ty)?, [operand(a)?, operand(b)?])
}
