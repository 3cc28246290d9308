//! Integer operations on specialization constants alone become `OpSpecConstantOp`, and so leave the
//! function. That waits for the late walk, since no rule sees into one.

use smallvec::SmallVec;
use spirhone_ir::{Id, Scalar, Shape, Typing};
use spirhone_spirv::Op;

use super::Builder;
use super::site::{Site, rule};
use crate::Goal;

pub fn whole(b: &mut Builder, s: Site) -> Option<Id> {
    let args = b.m.args(s.id);
    let args =
        args.iter().all(|&arg| b.m[arg].block.is_none()).then(|| SmallVec::<[Id; 4]>::from_slice(args))?;
    rule(operation(b, s.op, s.ty, &args)?)
}

pub fn operation(b: &mut Builder, op: Op, ty: Id, args: &[Id]) -> Option<Id> {
    let m = &*b.m;
    let is_specialized = |arg: Id| {
        matches!(
            m.op(arg),
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantOp
        )
    };
    // The constant is a word longer than the instruction.
    if !b.is_late() || b.cx.goal == Goal::Size || !args.iter().any(|&arg| is_specialized(arg)) {
        return None;
    }
    let is_plain =
        |ty: Id| matches!(m.shape(ty), Some(Shape { scalar: Scalar::I32 | Scalar::Bool, rows: 1, .. }));
    let is_fixed = |&arg: &Id| (is_specialized(arg) || m.is_constant(arg)) && is_plain(m.ty(arg));
    if !is_plain(ty) || !args.iter().all(is_fixed) {
        return None;
    }
    let (mut op, mut args) = (op, SmallVec::<[Id; 3]>::from_slice(args));
    match (op, spirhone_ir::effects(op).typing) {
        // A branch may be what keeps a divisor from zero, and a constant is computed in any case.
        (Op::UDiv | Op::UMod | Op::SDiv | Op::SMod | Op::SRem, _) => {
            m.constant_index(args[1]).filter(|&divisor| divisor != 0 && divisor != u32::MAX)?;
        }
        // Shaders have no constant cast, but a sum may change the sign.
        (Op::Bitcast, _) => {
            op = Op::IAdd;
            args.push(b.m.zero(ty));
        }
        (Op::Select, _) => {}
        (_, Typing::Int | Typing::Shift | Typing::Bool | Typing::IntTest)
            if !op.is_glsl() && op != Op::BitReverse => {}
        _ => return None,
    }
    Some(b.m.intern(Op::SpecConstantOp, ty, &args, &[op.info().opcode.into()]))
}
