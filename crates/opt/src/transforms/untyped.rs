//! Turns the pointers into memory with an explicit layout into untyped pointers.

use rustc_hash::FxHashSet;
use spirhone_ir::{Flags, Id, Module, Traits};
use spirhone_spirv::{Capability, Decoration, Op, StorageClass};

use super::edit::*;
use super::{Refusal, duplicates};

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    use StorageClass as S;
    let is_shared_block =
        |&(_, class, ty): &(Id, S, Id)| class == S::Workgroup && m.has_decoration(ty, Decoration::Block);
    let shared_has_layout = variables(m).iter().any(is_shared_block);
    let has_row_major =
        m.globals.iter().flat_map(|&id| m.decorations(id)).any(|found| found.kind == Decoration::RowMajor);
    let pointers =
        code(m).into_iter().filter(|&id| needs_types(m, id, has_row_major)).flat_map(|id| m.args(id));
    let mut typed: FxHashSet<S> = pointers.filter_map(|&pointer| class_of(m, pointer)).collect();
    // Only its type tells a `BufferBlock` from a uniform block.
    typed.extend(
        variables(m).iter().filter(|it| m.traits(it.2).contains(Traits::BUFFER_BLOCK)).map(|it| it.1),
    );
    // No variable may hold an untyped logical pointer that has a stride.
    let holders = m.globals.iter().filter(|&&ty| m.is_type(ty) && m.op(ty) != Op::TypeFunction);
    let logical = holders
        .flat_map(|&ty| m.args(ty))
        .filter_map(|&ty| Some((ty, m.storage_class(ty).filter(|&class| !m.is_physical(class))?)));
    typed.extend(logical.filter(|it| m.has_decoration(it.0, Decoration::ArrayStride)).map(|it| it.1));
    let converts = |m: &Module, ty: Id| match m
        .storage_class(ty)
        .filter(|class| m.op(ty) == Op::TypePointer && !typed.contains(class))
    {
        Some(S::Uniform | S::StorageBuffer | S::PushConstant | S::PhysicalStorageBuffer) => true,
        class => class == Some(S::Workgroup) && shared_has_layout,
    };
    let types: Vec<Id> = m.globals.iter().copied().filter(|&ty| converts(m, ty)).collect();
    if types.is_empty() {
        return Ok(());
    }
    for id in everything(m).collect::<Vec<_>>() {
        let typed =
            m.args(id).iter().copied().find(|&arg| m.op(arg) != Op::Function && converts(m, m.ty(arg)));
        let (op, pointer) = match (m.op(id), typed) {
            (Op::Variable, _) if converts(m, m.ty(id)) && m[id].block.is_none() => {
                (Op::UntypedVariableKHR, id)
            }
            (Op::TypeForwardPointer, _) if converts(m, m.arg(id, 0)) => {
                m.discard(id);
                continue;
            }
            (Op::AccessChain, Some(base)) => (Op::UntypedAccessChainKHR, base),
            (Op::InBoundsAccessChain, Some(base)) => (Op::UntypedInBoundsAccessChainKHR, base),
            (Op::PtrAccessChain, Some(base)) => (Op::UntypedPtrAccessChainKHR, base),
            (Op::InBoundsPtrAccessChain, Some(base)) => (Op::UntypedInBoundsPtrAccessChainKHR, base),
            (Op::ArrayLength, Some(base)) => (Op::UntypedArrayLengthKHR, base),
            (Op::CopyMemory, Some(_)) => {
                load_then_store(m, id)?;
                continue;
            }
            (Op::GlslModf | Op::GlslFrexp, Some(_)) => {
                store_second_result(m, id);
                continue;
            }
            _ => continue,
        };
        m[id].op = op;
        set_args(m, id, &[&[held(m, pointer)], m.args(id)].concat());
    }
    for ty in types {
        m.rewrite(ty, Op::TypeUntypedPointerKHR, &[], &[m.lits(ty)[0]]);
        m[ty].flags -= Flags::FORWARD;
    }
    duplicates::merge(m, |m, id| matches!(m.op(id), Op::TypeUntypedPointerKHR | Op::TypeFunction));
    add_capability(m, Capability::UntypedPointersKHR);
    set_extension(m, "SPV_KHR_untyped_pointers", true);
    Ok(())
}

/// Whether `id` takes a part of its meaning from a pointer's type, so that its storage class must stay typed.
fn needs_types(m: &Module, id: Id, has_row_major: bool) -> bool {
    if matches!(m.op(id), Op::RawAccessChainNV | Op::PtrDiff) || m.op(id).name().starts_with("OpCooperative")
    {
        return true;
    }
    // A rounding mode is only for a value that is stored through a pointer to 16-bit floats.
    if m.op(id) == Op::Store && m.has_decoration(m.arg(id, 1), Decoration::FPRoundingMode) {
        return true;
    }
    // The layout of a matrix is on the member that holds it, which an untyped pointer no longer names.
    let is_matrix = |ty: Id| m.op(innermost(m, ty)) == Op::TypeMatrix;
    let (true, [base, indices @ .., _]) = (is_chain(m, id), m.args(id)) else { return false };
    let parent = || indices.iter().try_fold(held(m, *base), |ty, &index| m.indexed_type(ty, index));
    is_matrix(held(m, id)) || (has_row_major && parent().is_some_and(is_matrix))
}
