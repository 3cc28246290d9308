//! Marks every operation on 32-bit floats as `RelaxedPrecision`.

use spirhone_ir::{Flags, Id, Module, Scalar, Typing};
use spirhone_spirv::Op;

use super::edit::code;

pub fn run(m: &mut Module) {
    // The decoration needs the Shader capability.
    if !m.is_structured() {
        return;
    }
    for id in code(m) {
        let subject = if m.effects(id).typing == Typing::FloatTest { m.arg(id, 0) } else { id };
        let is_exact = matches!(m.op(id), Op::Bitcast | Op::FunctionCall | Op::Undef | Op::ExtInst)
            || m.effects(id).access == spirhone_ir::Access::Atomic;
        if is_single(m, subject) && !is_exact {
            m[id].flags |= Flags::RELAXED_PRECISION;
        }
    }
}

/// Whether a value is a scalar, vector or matrix of 32-bit floats.
pub fn is_single(m: &Module, value: Id) -> bool {
    m.shape_of(value).is_some_and(|shape| shape.scalar == Scalar::F32)
}
