//! Clamps every index into an array, a matrix or a vector to the bounds of what it indexes.

use spirhone_ir::{Id, Module, Table};
use spirhone_spirv::{AddressingModel, Capability, Op, RawAccessChainOperands, StorageClass};

use super::edit::{add_to_mask, class_of, code, emit, held, is_chain, resize_index};
use super::{Refusal, refuse};

/// For a value that only repeats another, the first of them.
type Copies = Table<Id, Id>;

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    if !m.is_structured() || m.lits(m.memory_model[0])[0] != AddressingModel::Logical.0 {
        return refuse("only the accesses of a shader with Logical addressing can be bounded");
    }
    if m.implies_capability(Capability::VariablePointersStorageBuffer) {
        return refuse("accesses through variable pointers cannot be bounded");
    }
    let mut copies = Copies::default();
    for id in code(m) {
        if let (&[pointer], true) = (m.args(id), is_chain(m, id) || m.op(id) == Op::CopyObject) {
            copies.set(id, copies.get(pointer).get().unwrap_or(pointer));
        }
        match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain => {
                clamp_chain(m, &copies, id, held(m, m.arg(id, 0)), 1)?
            }
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => {
                clamp_chain(m, &copies, id, m.arg(id, 0), 2)?
            }
            // The driver bounds these, if it is asked to.
            Op::RawAccessChainNV if m.lits(id).iter().all(|&mask| mask == 0) => {
                if matches!(class_of(m, id), Some(StorageClass::StorageBuffer | StorageClass::Uniform)) {
                    add_to_mask(m, id, RawAccessChainOperands::RobustnessPerComponentNV.0);
                }
            }
            Op::VectorExtractDynamic => clamp(m, &copies, id, 1, m.ty(m.arg(id, 0)))?,
            Op::VectorInsertDynamic => clamp(m, &copies, id, 2, m.ty(id))?,
            _ => {}
        }
    }
    Ok(())
}

/// The indices of `chain` start at position `first`, and lead into `ty`.
fn clamp_chain(m: &mut Module, copies: &Copies, chain: Id, mut ty: Id, first: usize) -> Result<(), Refusal> {
    // Only the application knows the size of a descriptor heap.
    let base = m.arg(chain, first - 1);
    let is_heap = !is_chain(m, chain) && class_of(m, base) == Some(StorageClass::UniformConstant);
    for position in first..m[chain].arg_count() {
        if m.op(ty) != Op::TypeStruct && !(is_heap && m.op(ty) == Op::TypeRuntimeArray) {
            clamp(m, copies, chain, position, ty)?;
        }
        let Some(inner) = m.indexed_type(ty, m.arg(chain, position)) else {
            return refuse("the indices of an untyped access chain do not fit its type");
        };
        ty = inner;
    }
    Ok(())
}

/// Bounds the argument of `user` at `position`, which is a signed index into a `composite`.
fn clamp(m: &mut Module, copies: &Copies, user: Id, position: usize, composite: Id) -> Result<(), Refusal> {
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
            let count = count(m, copies, user, position, composite)?;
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
fn count(m: &mut Module, copies: &Copies, user: Id, position: usize, composite: Id) -> Result<Id, Refusal> {
    let uint = m.int_type(32, false);
    match m.op(composite) {
        Op::TypeArray | Op::TypeVectorIdEXT => Ok(m.arg(composite, 1)),
        Op::TypeCooperativeMatrixKHR => Ok(emit(m, user, Op::CooperativeMatrixLengthKHR, uint, &[composite])),
        Op::TypeCooperativeMatrixNV => Ok(emit(m, user, Op::CooperativeMatrixLengthNV, uint, &[composite])),
        _ if !is_chain(m, user) => match (&m.args(user)[..position], m.op(m.arg(user, 0))) {
            (&[block, base, member], Op::TypeStruct) => {
                let member = m.constant_index(member).unwrap_or_default();
                Ok(m.emit_before(user, Op::UntypedArrayLengthKHR, uint, &[block, base], &[member]))
            }
            _ => refuse(
                "a runtime array that an untyped pointer reaches outside its block has no known length",
            ),
        },
        _ => match enclosing_block(m, copies, user, position) {
            Some((block, member)) => Ok(m.emit_before(user, Op::ArrayLength, uint, &[block], &[member])),
            None => refuse("a runtime array of descriptors, or one that is a parameter, has no known length"),
        },
    }
}

/// A pointer to the struct that ends in the runtime array which `chain` indexes at `position`, and the
/// number of that member.
fn enclosing_block(m: &mut Module, copies: &Copies, chain: Id, position: usize) -> Option<(Id, u32)> {
    let mut path = m.args(chain)[..position].to_vec();
    if let [pointer] = path[..] {
        let pointer = copies.get(pointer).get().unwrap_or(pointer);
        path = is_chain(m, pointer).then(|| m.args(pointer).to_vec())?;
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
