//! What a storage class and the decorations say about the memory at the root of a pointer.

use spirhone_ir::{Flags, Id, Module, Traits};
use spirhone_spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::{Kind, Memory, Place, Spaces};

impl Memory {
    pub(super) fn root(&mut self, m: &Module, root: Id) -> Place {
        let class = m.storage_class(m.ty(root)).unwrap_or(StorageClass::Generic);
        let ty = m.pointee(m.ty(root)).unwrap_or_default();
        let traits = m.traits(ty);
        let is_variable = matches!(m.op(root), Op::Variable | Op::UntypedVariableKHR);
        let declared =
            if m[root].flags.contains(Flags::DECORATED) { declared_kind(m, root) } else { Kind::ALIASED };
        let mut kind = declared & (Kind::VOLATILE | Kind::COHERENT);
        let is_storage = traits.contains(Traits::BUFFER_BLOCK) || !is_variable;
        let spaces = match class {
            StorageClass::Function => Spaces::FUNCTION,
            StorageClass::Private => Spaces::PRIVATE,
            StorageClass::Workgroup => Spaces::WORKGROUP,
            StorageClass::Output => Spaces::OUTPUT,
            StorageClass::TaskPayloadWorkgroupEXT => Spaces::TASK_PAYLOAD,
            StorageClass::Uniform if is_storage => Spaces::BUFFER,
            StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer
            | StorageClass::CrossWorkgroup
            | StorageClass::Image => Spaces::BUFFER,
            StorageClass::Uniform
            | StorageClass::UniformConstant
            | StorageClass::PushConstant
            | StorageClass::Input
            | StorageClass::ShaderRecordBufferKHR => Spaces::empty(),
            StorageClass::RayPayloadKHR
            | StorageClass::IncomingRayPayloadKHR
            | StorageClass::CallableDataKHR
            | StorageClass::IncomingCallableDataKHR
            | StorageClass::HitAttributeKHR => Spaces::OTHER,
            _ => {
                kind |= Kind::COHERENT;
                Spaces::all()
            }
        };
        // Members keep these decorations in copies of a block, where they mean nothing.
        if !matches!(class, StorageClass::Function | StorageClass::Private) {
            let untyped = m.args(root).first().filter(|_| m.op(root) == Op::UntypedVariableKHR);
            kind |= member_kind(m, untyped.copied().unwrap_or(ty));
        }
        if is_variable {
            let shared = match spaces {
                Spaces::BUFFER => {
                    (declared.contains(Kind::ALIASED) && !self.members_are_restrict(m, ty))
                        || self.shares_binding(m, root)
                }
                Spaces::WORKGROUP => {
                    m.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR)
                        && (ty.is_none() || m.has_decoration(ty, Decoration::Block))
                }
                // Several payloads may be declared for one piece of memory.
                _ => spaces.contains(Spaces::OTHER),
            };
            kind |= if shared { Kind::VARIABLE | Kind::ALIASED } else { Kind::VARIABLE };
            kind.set(
                Kind::DESCRIPTORS,
                spaces == Spaces::BUFFER && m.op(ty) != Op::TypeStruct && m.is_structured(),
            );
        } else {
            kind |= Kind::UNBOUNDED;
            kind.set(Kind::PARAMETER, m.op(root) == Op::FunctionParameter);
            kind.set(
                Kind::EXTERNAL,
                matches!(class, StorageClass::PhysicalStorageBuffer | StorageClass::Image),
            );
            if !matches!(class, StorageClass::Function | StorageClass::UniformConstant) {
                kind |= self.unknown_origin(m);
            }
        }
        kind.set(Kind::INEXACT, ty.is_none());
        kind.set(Kind::ROBUST, matches!(class, StorageClass::StorageBuffer | StorageClass::Uniform));
        kind.set(Kind::CONSTANT, spaces.is_empty() && !kind.intersects(Kind::VOLATILE | Kind::COHERENT));
        Place { root, ty, kind, spaces, len: 0, start: 0 }
    }

    fn members_are_restrict(&mut self, m: &Module, block: Id) -> bool {
        *self.restrict_blocks.entry(block).get_or_insert_with(|| {
            let restricted = m
                .decorations(block)
                .filter(|found| found.kind == Decoration::Restrict && found.member.is_some());
            m.op(block) == Op::TypeStruct && Some(restricted.count() as u32) == m.member_count(block)
        })
    }

    /// Translators from HLSL declare several views of one descriptor, and may call each `Restrict`.
    fn shares_binding(&mut self, m: &Module, variable: Id) -> bool {
        let slot = |id: Id| {
            m.decoration_value(id, Decoration::DescriptorSet).zip(m.decoration_value(id, Decoration::Binding))
        };
        let bindings = self.bindings.get_or_insert_with(|| {
            let mut slots: Vec<_> = m.globals.iter().filter_map(|&id| slot(id)).collect();
            slots.sort_unstable();
            slots
        });
        slot(variable)
            .is_some_and(|own| bindings.get(bindings.partition_point(|&other| other < own) + 1) == Some(&own))
    }

    /// A pointer of unknown origin is as volatile and as coherent as anything in the module.
    fn unknown_origin(&mut self, m: &Module) -> Kind {
        *self.unknown_origin.get_or_insert_with(|| {
            let params = m.functions().flat_map(|func| &m[func].params);
            let kinds = m.globals.iter().chain(params).map(|&id| declared_kind(m, id));
            kinds.collect::<Kind>() & (Kind::VOLATILE | Kind::COHERENT)
        })
    }
}

/// What the decorations of `id` and its members say. `ALIASED` stands for the lack of `Restrict`.
pub(super) fn declared_kind(m: &Module, id: Id) -> Kind {
    let mut kind = Kind::ALIASED;
    for decoration in m.decorations(id) {
        match decoration.kind {
            Decoration::Volatile => kind |= Kind::VOLATILE,
            Decoration::Coherent => kind |= Kind::COHERENT,
            Decoration::Restrict => kind -= Kind::ALIASED,
            Decoration::BuiltIn if changes_while_running(m, BuiltIn(decoration.lits[0])) => {
                kind |= Kind::COHERENT
            }
            _ => {}
        }
    }
    kind
}

/// What the decorations of a type's members say, at any depth.
pub(super) fn member_kind(m: &Module, ty: Id) -> Kind {
    let mut kind = Kind::empty();
    kind.set(Kind::VOLATILE, m.traits(ty).contains(Traits::VOLATILE));
    kind.set(Kind::COHERENT, m.traits(ty).contains(Traits::COHERENT));
    kind
}

fn changes_while_running(m: &Module, built_in: BuiltIn) -> bool {
    match built_in {
        BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR => true,
        // A ray tracing call may resume on another lane.
        BuiltIn::SubgroupSize
        | BuiltIn::SubgroupLocalInvocationId
        | BuiltIn::SubgroupEqMask
        | BuiltIn::SubgroupGeMask
        | BuiltIn::SubgroupGtMask
        | BuiltIn::SubgroupLeMask
        | BuiltIn::SubgroupLtMask
        | BuiltIn::SMIDNV
        | BuiltIn::WarpIDNV => {
            m.has_capability(Capability::RayTracingKHR) || m.has_capability(Capability::RayTracingNV)
        }
        _ => false,
    }
}
