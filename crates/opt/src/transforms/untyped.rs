//! Turns the pointers into memory with an explicit layout into untyped pointers.

use spirhone_ir::{Flags, Id, Module};
use spirhone_spirv::{Capability, Op, StorageClass};

use super::edit::*;
use super::{Refusal, duplicates, refuse};

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    use StorageClass as S;
    let shared_has_layout = m.implies_capability(Capability::WorkgroupMemoryExplicitLayoutKHR);
    let converts = |m: &Module, ty: Id| match m.storage_class(ty).filter(|_| m.op(ty) == Op::TypePointer) {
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
            (op, Some(_)) if op.name().starts_with("OpCooperative") || op == Op::RawAccessChainNV => {
                return refuse(format!(
                    "{} takes its meaning from the type that its pointer points to",
                    op.name()
                ));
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
