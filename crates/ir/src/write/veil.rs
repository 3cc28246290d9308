//! Hides the constants that would make a module invalid, each behind an `OpCopyObject`.
//!
//! A negative index is undefined behaviour only where it is reached, and a shader may guard it. As a
//! constant it is invalid wherever it stands. Any pass may make an operand constant, so this comes last.

use smallvec::SmallVec;
use spirhone_spirv::{ExecutionMode, Op};

use super::Writer;
use crate::{Id, Module};

#[inline]
pub(super) fn may_refuse_constants(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | CopyMemorySized
    ) || matches!(op, UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR | SetMeshOutputsEXT)
        || matches!(op, UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR)
}

/// Whether a constant with these `bits` cannot be the argument at `index`.
fn is_refused(m: &Module, id: Id, index: usize, bits: u64) -> bool {
    let ty = m.ty(m.arg(id, index));
    let is_negative = m.shape(ty).is_some_and(|shape| bits & shape.scalar.sign_bit() != 0) && m.is_signed(ty);
    match m.op(id) {
        Op::CopyMemorySized => index == 2 && (bits == 0 || is_negative),
        Op::SetMeshOutputsEXT => {
            let limit =
                if index == 0 { ExecutionMode::OutputVertices } else { ExecutionMode::OutputPrimitivesEXT };
            m.modes(limit).any(|mode| bits > m.lits(mode)[1].into())
        }
        _ => is_negative && m.storage_class(m.ty(id)).is_some_and(|class| !m.is_physical(class)),
    }
}

impl Writer {
    /// Writes an instruction whose ids come before its literals.
    pub(super) fn veiled(&mut self, m: &Module, id: Id) {
        let mut copies: SmallVec<[(usize, u32); 2]> = SmallVec::new();
        for (index, &arg) in m.args(id).iter().enumerate() {
            if m.constant_bits(arg).is_some_and(|bits| is_refused(m, id, index, bits)) {
                let operands = [self.numbers.of(m.ty(arg)), self.numbers.fresh(), self.numbers.of(arg)];
                self.numbers.plain(Op::CopyObject, operands, &mut self.code);
                copies.push((index, operands[1]));
            }
        }
        let first_arg = self.code.len() + if m.op(id).info().has_result { 3 } else { 1 };
        self.inst(m, id);
        copies.iter().for_each(|&(index, copy)| self.code[first_arg + index] = copy);
    }
}
