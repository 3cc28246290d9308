//! Rules for integer arithmetic and bits.

use spirhone_ir::{Id, Scalar};
use spirhone_spirv::Op;

use super::Builder;

pub fn arithmetic(b: &mut Builder, id: Id, scalar: Scalar) -> Option<Id> {
    let (ty, (op, [x, y, _])) = (b.m.ty(id), b.view(id));
    let k = y.get().and_then(|y| b.splat(y));
    let all_ones = Some(scalar.mask());
    Some(match (op, k) {
        (Op::IAdd | Op::ISub | Op::BitwiseOr | Op::BitwiseXor, Some(0)) => x,
        (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, Some(0)) => x,
        (Op::IMul | Op::UDiv | Op::SDiv, Some(1)) => x,
        (Op::IMul | Op::BitwiseAnd, Some(0)) | (Op::UMod | Op::SMod | Op::SRem, Some(1)) => b.m.zero(ty),
        (Op::BitwiseAnd, k) if k == all_ones => x,
        (Op::BitwiseOr, k) if k == all_ones => b.m.splat(ty, scalar.mask()),
        (Op::ISub | Op::BitwiseXor, _) if x == y => b.m.zero(ty),
        (Op::BitwiseAnd | Op::BitwiseOr, _) if x == y => x,
        (Op::SNegate | Op::Not, _) if b.view(x).0 == op => b.m.arg(x, 0),
        (Op::IAdd | Op::IMul | Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor, _) if b.m.is_constant(y) => {
            let (inner, [value, first, _]) = b.view(x);
            if inner != op || !b.m.is_constant(first) {
                return None;
            }
            let both = b.make(op, ty, &[first, y]);
            b.make(op, ty, &[value, both])
        }
        _ => return None,
    })
}

pub fn bitcast(b: &mut Builder, id: Id) -> Option<Id> {
    let (ty, x) = (b.m.ty(id), b.m.arg(id, 0));
    match b.view(x) {
        _ if b.m.ty(x) == ty => Some(x),
        (Op::Bitcast, [source, ..]) if b.m.shape_of(source).is_some() => {
            Some(b.make(Op::Bitcast, ty, &[source]))
        }
        _ => None,
    }
}
