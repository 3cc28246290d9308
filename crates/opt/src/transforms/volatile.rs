//! Marks as volatile the built-ins that can change while an invocation runs.

use rustc_hash::FxHashSet;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{
    BuiltIn, Capability, Decoration, ExecutionModel, MemoryAccess, Op, StorageClass, Version,
};

use super::edit::{add_to_mask, class_of, is_chain};
use super::reach::Reach;

pub fn run(m: &mut Module) {
    let (mut reach, mut entries) = (Reach::of(m), m.entry_points.clone());
    // The entry points of one stage are taken together, since they may share all their code.
    entries.sort_by_key(|&entry| m.execution_model(entry).0);
    let stages = entries.chunk_by(|&a, &b| m.execution_model(a) == m.execution_model(b)).collect::<Vec<_>>();
    for entries in stages {
        let model = m.execution_model(entries[0]);
        let changes =
            |&id: &Id| m.built_in(id).is_some_and(|built_in| can_change(built_in, model, m.version));
        let variables: Vec<Id> =
            entries.iter().flat_map(|&entry| &m.args(entry)[1..]).copied().filter(changes).collect();
        if !m.has_capability(Capability::VulkanMemoryModel) {
            for variable in variables {
                if !m.has_decoration(variable, Decoration::Volatile) {
                    m.decorate(variable, Decoration::Volatile, &[]);
                }
            }
        } else if !variables.is_empty() {
            // That model has no such decoration, and marks each load instead.
            let mut pointers: FxHashSet<Id> = variables.into_iter().collect();
            for func in reach.functions(m, entries.iter().map(|&entry| m.entry_function(entry))) {
                pointers.extend(
                    m[func].params.iter().filter(|&&id| class_of(m, id) == Some(StorageClass::Input)),
                );
                let mut cursor = m.body_cursor(func);
                while let Some(id) = cursor.next(m) {
                    if !m.args(id).first().is_some_and(|base| pointers.contains(base)) {
                        continue;
                    }
                    if m.op(id) == Op::Load {
                        add_to_mask(m, id, MemoryAccess::Volatile.0);
                    } else if is_chain(m, id) || m.op(id) == Op::CopyObject {
                        pointers.insert(id);
                    }
                }
            }
        }
    }
}

fn can_change(built_in: BuiltIn, model: ExecutionModel, version: Version) -> bool {
    use {BuiltIn as B, ExecutionModel as M};
    match built_in {
        B::HelperInvocation => model == M::Fragment && version >= Version::new(1, 6),
        B::RayTmaxKHR => model == M::IntersectionKHR,
        // A shader call may regroup the invocations.
        B::SMIDNV
        | B::WarpIDNV
        | B::SubgroupSize
        | B::SubgroupLocalInvocationId
        | B::SubgroupEqMask
        | B::SubgroupGeMask
        | B::SubgroupGtMask
        | B::SubgroupLeMask
        | B::SubgroupLtMask => {
            matches!(
                model,
                M::RayGenerationKHR | M::ClosestHitKHR | M::MissKHR | M::IntersectionKHR | M::CallableKHR
            )
        }
        _ => false,
    }
}
