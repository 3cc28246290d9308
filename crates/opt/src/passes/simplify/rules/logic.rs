//! Rules for booleans, comparisons and selects.

use spirhone_ir::Id;
use spirhone_spirv::Op;

use super::Builder;

const OPPOSITES: [(Op, Op); 11] = [
    (Op::IEqual, Op::INotEqual),
    (Op::ULessThan, Op::UGreaterThanEqual),
    (Op::SLessThan, Op::SGreaterThanEqual),
    (Op::UGreaterThan, Op::ULessThanEqual),
    (Op::SGreaterThan, Op::SLessThanEqual),
    (Op::FOrdEqual, Op::FUnordNotEqual),
    (Op::FOrdNotEqual, Op::FUnordEqual),
    (Op::FOrdLessThan, Op::FUnordGreaterThanEqual),
    (Op::FOrdGreaterThan, Op::FUnordLessThanEqual),
    (Op::FOrdLessThanEqual, Op::FUnordGreaterThan),
    (Op::FOrdGreaterThanEqual, Op::FUnordLessThan),
];

/// The comparison that is true just where `op` is false.
pub fn opposite_test(op: Op) -> Option<Op> {
    OPPOSITES.iter().find_map(|&(a, b)| if op == a { Some(b) } else { (op == b).then_some(a) })
}

pub fn boolean(b: &mut Builder, id: Id) -> Option<Id> {
    let (ty, (op, [x, y, _])) = (b.m.ty(id), b.view(id));
    Some(match (op, y.get().and_then(|y| b.splat(y))) {
        (Op::LogicalAnd | Op::LogicalEqual, Some(1)) | (Op::LogicalOr | Op::LogicalNotEqual, Some(0)) => x,
        (Op::LogicalAnd, Some(0)) | (Op::LogicalOr, Some(1)) => y,
        (Op::LogicalEqual, Some(0)) | (Op::LogicalNotEqual, Some(1)) => b.make(Op::LogicalNot, ty, &[x]),
        (Op::LogicalAnd | Op::LogicalOr, _) if x == y => x,
        (Op::LogicalNot, _) if b.view(x).0 == Op::LogicalNot => b.m.arg(x, 0),
        _ => return None,
    })
}

pub fn comparison(b: &mut Builder, id: Id) -> Option<Id> {
    let (ty, (op, [x, y, _])) = (b.m.ty(id), b.view(id));
    let holds = match op {
        _ if x != y => return None,
        Op::IEqual
        | Op::ULessThanEqual
        | Op::SLessThanEqual
        | Op::UGreaterThanEqual
        | Op::SGreaterThanEqual => true,
        Op::INotEqual | Op::ULessThan | Op::SLessThan | Op::UGreaterThan | Op::SGreaterThan => false,
        _ => return None,
    };
    Some(b.m.splat(ty, holds.into()))
}

pub fn select(b: &mut Builder, id: Id) -> Option<Id> {
    let (ty, (_, [condition, yes, no])) = (b.m.ty(id), b.view(id));
    if let Some(bits) = b.splat(condition) {
        return Some(if bits == 1 { yes } else { no });
    }
    if yes == no || b.m.is_undef(no) {
        return Some(yes);
    }
    if b.m.is_undef(yes) {
        return Some(no);
    }
    if let (Op::LogicalNot, [opposite, ..]) = b.view(condition) {
        return Some(b.make(Op::Select, ty, &[opposite, no, yes]));
    }
    match (b.splat(yes), b.splat(no)) {
        _ if b.m.ty(condition) != ty => None,
        (Some(0), Some(1)) => Some(b.make(Op::LogicalNot, ty, &[condition])),
        (k, _) if k == Some(1) || yes == condition => Some(b.make(Op::LogicalOr, ty, &[condition, no])),
        (_, k) if k == Some(0) || no == condition => Some(b.make(Op::LogicalAnd, ty, &[condition, yes])),
        _ => None,
    }
}
