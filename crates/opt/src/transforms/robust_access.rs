//! Clamps every index into an array, a matrix or a vector to the bounds of what it indexes.

use spirhone_ir::{Id, Module};
use spirhone_spirv::{AddressingModel, Capability, Op};

use super::edit::{class_of, code, emit, held, is_chain, resize_index};
use super::{Refusal, refuse};

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    if !m.is_structured() || m.lits(m.memory_model[0])[0] != AddressingModel::Logical.0 {
        return refuse("only the accesses of a shader with Logical addressing can be bounded");
    }
    for capability in [
        Capability::VariablePointersStorageBuffer,
        Capability::UntypedPointersKHR,
        Capability::RawAccessChainsNV,
    ] {
        if m.implies_capability(capability) {
            return refuse(format!("accesses cannot be bounded in a module with {capability:?}"));
        }
    }
    for id in code(m) {
        match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain => {
                let mut ty = held(m, m.arg(id, 0));
                for position in 1..m[id].arg_count() {
                    if m.op(ty) != Op::TypeStruct {
                        clamp(m, id, position, ty)?;
                    }
                    ty = m.indexed_type(ty, m.arg(id, position)).expect("a verified chain");
                }
            }
            Op::VectorExtractDynamic => clamp(m, id, 1, m.ty(m.arg(id, 0)))?,
            Op::VectorInsertDynamic => clamp(m, id, 2, m.ty(id))?,
            _ => {}
        }
    }
    Ok(())
}

/// Bounds the argument of `user` at `position`, which is a signed index into a `composite`.
fn clamp(m: &mut Module, user: Id, position: usize, composite: Id) -> Result<(), Refusal> {
    let index = m.arg(user, position);
    let Some(shape) = m.shape_of(index) else { return refuse("an index of this width cannot be bounded") };
    let largest = shape.scalar.mask() >> 1;
    let (index, last) = match m.member_count(composite) {
        Some(count) => {
            let last = largest.min(u64::from(count.saturating_sub(1)));
            if let Some(bits) = m.constant_bits(index) {
                let bounded = m.splat(m.ty(index), if bits > largest { 0 } else { bits.min(last) });
                m.set_arg(user, position, bounded);
                return Ok(());
            }
            (index, m.splat(m.ty(index), last))
        }
        None if m.constant_bits(index) == Some(0) => return Ok(()),
        None => {
            let count = count(m, user, position, composite)?;
            let bits = m.lits(m.ty(count))[0].max(shape.scalar.bits());
            let ty = m.int_type(bits, false);
            let count = if m.shape_of(count) == m.shape(ty) {
                count
            } else {
                emit(m, user, Op::UConvert, ty, &[count])
            };
            // An empty array has no last element, and the first is the least harmful.
            let (one, most) = (m.splat(ty, 1), m.splat(ty, 1 << (bits - 1)));
            let count = emit(m, user, Op::GlslUClamp, ty, &[count, one, most]);
            (resize_index(m, user, index, ty), emit(m, user, Op::ISub, ty, &[count, one]))
        }
    };
    let zero = m.splat(m.ty(index), 0);
    let clamped = emit(m, user, Op::GlslSClamp, m.ty(index), &[index, zero, last]);
    m.set_arg(user, position, clamped);
    Ok(())
}

/// The members of a composite whose size is not fixed.
fn count(m: &mut Module, user: Id, position: usize, composite: Id) -> Result<Id, Refusal> {
    let uint = m.int_type(32, false);
    match m.op(composite) {
        Op::TypeArray | Op::TypeVectorIdEXT => Ok(m.arg(composite, 1)),
        Op::TypeCooperativeMatrixKHR => Ok(emit(m, user, Op::CooperativeMatrixLengthKHR, uint, &[composite])),
        Op::TypeCooperativeMatrixNV => Ok(emit(m, user, Op::CooperativeMatrixLengthNV, uint, &[composite])),
        _ => match enclosing_block(m, user, position) {
            Some((block, member)) => Ok(m.emit_before(user, Op::ArrayLength, uint, &[block], &[member])),
            None => refuse("a runtime array of descriptors, or one that is a parameter, has no known length"),
        },
    }
}

/// A pointer to the struct that ends in the runtime array which `chain` indexes at `position`, and the
/// number of that member.
fn enclosing_block(m: &mut Module, chain: Id, position: usize) -> Option<(Id, u32)> {
    let mut path = m.args(chain)[..position].to_vec();
    while let [pointer] = path[..] {
        path = (is_chain(m, pointer) || m.op(pointer) == Op::CopyObject).then(|| m.args(pointer).to_vec())?;
    }
    let member = path.pop()?;
    let ty = path[1..].iter().try_fold(held(m, path[0]), |ty, &index| m.indexed_type(ty, index))?;
    let member = m.constant_index(member).filter(|_| m.op(ty) == Op::TypeStruct)?;
    if let [block] = path[..] {
        return Some((block, member));
    }
    let ty = m.pointer_type(class_of(m, chain)?, ty);
    Some((emit(m, chain, Op::AccessChain, ty, &path), member))
}
