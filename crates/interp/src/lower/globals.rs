//! Constants, global variables and execution modes.

use spirhone_ir::{Flags, Id, Key, Module, Scalar, Traits};
use spirhone_spirv::{
    BuiltIn, Capability, Class, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass,
};

use super::types::{is_block, traced};
use super::{Lowerer, Operation, Result};
use crate::Error;
use crate::entry::literal_bits;
use crate::layout::{LOGICAL_STRIDE, Layout, Parts};
use crate::place::{Binding, Resource};
use crate::program::pointer::{self, FIRST_SPACE, REGISTER_SPACE, TEXEL_SPACE};
use crate::program::{Interface, Register, Space, SpaceKind, Step, UNDEFINED, ZERO};

/// Descriptor sets that stand for what has no binding.
const HEAP_SET: u32 = 254;
const PLAIN_UNIFORM_SET: u32 = 255;

const MAX_SPACE_BYTES: u64 = 1 << 24;

/// The storage class of a variable, and the type that it holds.
fn variable_type(m: &Module, id: Id) -> Option<(StorageClass, Id)> {
    let ty = match m.op(id) {
        Op::Variable => m.pointee(m.ty(id))?,
        Op::UntypedVariableKHR => *m.args(id).first()?,
        _ => return None,
    };
    Some((m.storage_class(m.ty(id))?, ty))
}

fn is_workgroup_block(m: &Module, id: Id) -> bool {
    variable_type(m, id).is_some_and(|(class, ty)| class == StorageClass::Workgroup && is_block(m, ty))
}

impl Lowerer<'_> {
    pub(super) fn globals(&mut self, entry_point: Id) -> Result<()> {
        let m = self.m;
        self.workgroup_blocks = m.globals.iter().any(|&id| is_workgroup_block(m, id)).then_some(None);
        self.program.has_addresses = m.has_capability(Capability::PhysicalStorageBufferAddresses);
        for &id in &m.globals {
            // A constant that cannot be built is reported where it is used.
            if m.op(id).info().class == Class::ConstantCreation || m.op(id) == Op::Undef {
                _ = self.in_prologue(|this| this.global_constant(id));
            }
            self.note_restrictions(id);
        }
        self.execution_modes(m.arg(entry_point, 0))?;
        // These count even if no instruction names them, since they may have initializers.
        for &id in &m.args(entry_point)[1..] {
            if m.storage_class(m.ty(id)) == Some(StorageClass::Output) || is_workgroup_block(m, id) {
                self.value(id)?;
            }
        }
        Ok(())
    }

    pub(super) fn note_restrictions(&mut self, id: Id) {
        if self.program.has_addresses && self.m[id].flags.contains(Flags::DECORATED) {
            let restricts = |kind| kind == Decoration::RestrictPointer || kind == Decoration::Restrict;
            self.program.restricts_addresses |= self.m.decorations(id).any(|found| restricts(found.kind));
        }
    }

    fn execution_modes(&mut self, function: Id) -> Result<()> {
        let m = self.m;
        let mut size = [1; 3];
        for &mode in m.execution_modes.iter().filter(|&&mode| m.arg(mode, 0) == function) {
            match (ExecutionMode(m.lits(mode)[0]), &m.lits(mode)[1..], &m.args(mode)[1..]) {
                (ExecutionMode::LocalSize, &[x, y, z], _) => size = [x, y, z].map(u64::from),
                (ExecutionMode::LocalSizeId, _, &[x, y, z]) => {
                    size = [self.known_scalar(x)?, self.known_scalar(y)?, self.known_scalar(z)?];
                }
                (ExecutionMode::Invocations, &[count], _) => size[0] = count.into(),
                (ExecutionMode::OutputVertices, &[count], _)
                    if self.program.model == ExecutionModel::TessellationControl =>
                {
                    size[0] = count.into();
                }
                (ExecutionMode::DerivativeGroupQuadsKHR, ..) => self.program.square_quads = true,
                (ExecutionMode::FPFastMathDefault, _, &[_, flags]) => {
                    self.program.fast_math |= self.known_scalar(flags)? != 0
                }
                _ => {}
            }
        }
        for &id in &m.globals {
            if self.program.has_workgroups()
                && m.built_in(id) == Some(BuiltIn::WorkgroupSize)
                && variable_type(m, id).is_none()
            {
                for (side, &register) in size.iter_mut().zip(self.value(id)?.iter()) {
                    *side = self.known(register).ok_or(Error::BadSpecialization)?;
                }
            }
        }
        if !size.iter().all(|side| (1..=1024).contains(side)) {
            return Err(Error::BadSpecialization);
        }
        self.program.workgroup_size = size.map(|side| side as u32);
        Ok(())
    }

    fn global_constant(&mut self, id: Id) -> Result<()> {
        let (m, mut operation) = (self.m, Operation::of(self.m, id));
        if operation.op == Op::SpecConstantOp {
            let op = u16::try_from(operation.lits[0]).ok().and_then(Op::from_opcode);
            (operation.op, operation.lits) = (op.ok_or_else(|| operation.ill_typed())?, &operation.lits[1..]);
        }
        let Some(default) = literal_bits(m, id) else { return self.operation(operation) };
        let leaf = *self.leaves(operation.ty)?.first().ok_or_else(|| operation.ill_typed())?;
        let given =
            m.decoration_value(id, Decoration::SpecId).and_then(|spec_id| self.spec_constants.get(&spec_id));
        let register = self.constant(given.unwrap_or(&default) & leaf.scalar.mask());
        self.define(id, vec![register]);
        Ok(())
    }

    pub(super) fn filled(&mut self, operation: Operation) -> Result<Vec<Register>> {
        Ok(vec![
            if operation.op == Op::ConstantNull { ZERO } else { UNDEFINED };
            self.leaf_count(operation.ty)?
        ])
    }

    /// Sets up a global variable on its first use.
    pub(super) fn late_global(&mut self, id: Id) -> Result<()> {
        if self.m[id].block.is_some() {
            return Ok(());
        }
        match self.m.op(id) {
            Op::Variable | Op::UntypedVariableKHR => self.in_prologue(|this| this.variable(id)),
            // Its operands failed before it, so this only finds the cause again.
            Op::ConstantNull | Op::Undef => self.operation(Operation::of(self.m, id)),
            _ => Ok(()),
        }
    }

    /// Gives a variable its memory, and emits what initializes it.
    pub(super) fn variable(&mut self, id: Id) -> Result<()> {
        use {ExecutionModel as M, StorageClass as S};
        let (m, model) = (self.m, self.program.model);
        let Some((class, ty)) = variable_type(m, id) else { return self.heap(id) };
        let layout = self.stored_layout(ty, class)?;
        let is_mesh = matches!(model, M::MeshEXT | M::MeshNV);
        let (input, output) = match class {
            S::Input => (true, false),
            S::Output => (false, true),
            S::TaskPayloadWorkgroupEXT => (is_mesh, !is_mesh),
            S::IncomingRayPayloadKHR | S::IncomingCallableDataKHR => (true, true),
            S::HitAttributeKHR => (true, model == M::IntersectionKHR),
            _ => (false, false),
        };
        let pointer = match class {
            S::Output if is_mesh || matches!(model, M::TessellationControl | M::TaskNV) => {
                self.space(id, class, ty)?
            }
            S::UniformConstant
            | S::Uniform
            | S::StorageBuffer
            | S::PushConstant
            | S::ShaderRecordBufferKHR => self.space(id, class, ty)?,
            S::Workgroup | S::TaskPayloadWorkgroupEXT => self.space(id, class, ty)?,
            S::AtomicCounter | S::CrossWorkgroup | S::NodePayloadAMDX => {
                return Err(Error::Unsupported(format!("a variable of storage class {class:?}")));
            }
            _ => {
                let first = self.known.len() as Register;
                let end = first + self.fresh(ty)?.len() as Register;
                if !input {
                    self.emit(Step::Forget(first..end));
                }
                pointer::new(REGISTER_SPACE, u64::from(first) * LOGICAL_STRIDE)
            }
        };
        let register = self.constant(pointer);
        self.define(id, vec![register]);
        self.pointees.insert(id, layout.clone());
        self.note_restrictions(id);
        for is_input in [input.then_some(true), output.then_some(false)].into_iter().flatten() {
            self.leaf_count(ty)?;
            let interface = Interface {
                variable: id,
                name: self.name(id, ty),
                layout: layout.clone(),
                pointer,
                wires: self.wires(id, class, ty)?,
            };
            if is_input { &mut self.program.inputs } else { &mut self.program.outputs }.push(interface);
        }
        match m.args(id).get(usize::from(m.op(id) == Op::UntypedVariableKHR)) {
            // A chain of variables that point to each other would recurse.
            Some(&initializer) if class != S::Function && self.values[initializer.index()].is_none() => {
                Err(Operation::of(m, id).ill_typed())
            }
            Some(&initializer) => self.store(id, initializer),
            None => Ok(()),
        }
    }

    /// A descriptor heap is an array of descriptors of whatever type it is indexed as.
    fn heap(&mut self, id: Id) -> Result<()> {
        let built_in =
            self.m.built_in(id).ok_or_else(|| Error::Unsupported("a variable with no type".to_owned()))?;
        let pointer = self.add_space(Space {
            name: format!("{built_in:?}"),
            layout: Layout::new(Parts::Struct(Vec::new())),
            resource: Some(Resource::Buffer(Binding { set: HEAP_SET, binding: built_in.0 }, 0)),
            descriptors: None,
            kind: SpaceKind::Handle,
            restrict: false,
            volatile: Vec::new(),
        });
        let register = self.constant(pointer?);
        self.define(id, vec![register]);
        Ok(())
    }

    /// The buffer behind a descriptor in a heap. An untyped one has the type that it is first indexed as.
    pub(super) fn heap_buffer(&mut self, operation: Operation) -> Result<Register> {
        let (m, id) = (self.m, operation.id);
        let later = std::iter::successors(m[id].next().get(), |&user| m[user].next().get());
        let indexes = |&user: &Id| {
            matches!(m.op(user), Op::UntypedAccessChainKHR | Op::UntypedArrayLengthKHR)
                && m.arg(user, 1) == id
        };
        let ty = m.pointee(operation.ty).or_else(|| Some(m.arg(later.take(256).find(indexes)?, 0)));
        let space = self.space(id, self.class(id)?, ty.ok_or_else(|| operation.ill_typed())?)?;
        self.program.spaces.last_mut().into_iter().for_each(|space| space.descriptors = None);
        let element_bits = self.constant((pointer::MAX_ELEMENTS - 1) * pointer::ELEMENT_STRIDE);
        let descriptor =
            [self.scalar(operation.arg(0)?)?, element_bits].map(|register| (register, Scalar::I64));
        let element =
            self.lane(Op::BitwiseAnd, Scalar::I64, &descriptor).ok_or_else(|| operation.ill_typed())?;
        Ok(self.offset(element, space))
    }

    fn add_space(&mut self, space: Space) -> Result<u64> {
        let index = FIRST_SPACE + self.program.spaces.len() as u64;
        self.program.spaces.push(space);
        if index < TEXEL_SPACE {
            Ok(pointer::new(index, 0))
        } else {
            Err(Error::TooLarge("the number of variables"))
        }
    }

    fn name(&self, id: Id, ty: Id) -> String {
        let m = self.m;
        let named = [m.name(id), m.name(ty), m.built_in(id).map(|built_in| format!("{built_in:?}"))];
        named.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_else(|| {
            match (m.decoration_value(id, Decoration::Location), m.has_decoration(id, Decoration::Binding)) {
                (Some(location), _) => format!("location {location}"),
                (_, true) => self.binding(id).to_string(),
                _ => format!("{:?}", m.storage_class(m.ty(id)).unwrap_or(StorageClass::Generic)),
            }
        })
    }

    fn binding(&self, id: Id) -> Binding {
        let value = |kind| self.m.decoration_value(id, kind);
        match (value(Decoration::Binding), value(Decoration::Location)) {
            _ if self.m.op(id) == Op::BufferPointerEXT => Binding { set: HEAP_SET, binding: 0 },
            // One of OpenGL's plain uniforms.
            (None, Some(location)) => Binding { set: PLAIN_UNIFORM_SET, binding: location },
            (binding, _) => {
                Binding { set: value(Decoration::DescriptorSet).unwrap_or(0), binding: binding.unwrap_or(0) }
            }
        }
    }

    /// Returns the pointer to a new variable that several invocations share.
    fn space(&mut self, id: Id, class: StorageClass, ty: Id) -> Result<u64> {
        let m = self.m;
        let (mut layout, mut descriptors, mut element) = (self.stored_layout(ty, class)?, Some(1), ty);
        if self.is_descriptor_array(ty, class)
            && let Parts::Sequence { element: inner, count, .. } = &layout.parts
        {
            descriptors = count.filter(|_| m.op(ty) == Op::TypeArray).map(|count| count as u32);
            (layout, element) = (inner.clone(), m.arg(ty, 0));
        }
        let buffer = Some(Resource::Buffer(self.binding(id), 0));
        let (kind, resource) = match class {
            StorageClass::UniformConstant if m.traits(ty).contains(Traits::OPAQUE) => {
                let is_storage = m.op(element) == Op::TypeImage && m.lits(element)[4] == 2;
                (if is_storage { SpaceKind::StorageImage } else { SpaceKind::Handle }, buffer)
            }
            StorageClass::Uniform if m.traits(ty).contains(Traits::BUFFER_BLOCK) => {
                (SpaceKind::Storage, buffer)
            }
            StorageClass::StorageBuffer => (SpaceKind::Storage, buffer),
            StorageClass::Uniform | StorageClass::UniformConstant => (SpaceKind::Uniform, buffer),
            StorageClass::PushConstant => (SpaceKind::Uniform, Some(Resource::PushConstants)),
            StorageClass::ShaderRecordBufferKHR => (SpaceKind::Uniform, Some(Resource::ShaderRecord)),
            _ => (SpaceKind::Workgroup, None),
        };
        let too_large = |layout: &Layout| {
            let element = layout.open_end().map_or(0, |(offset, stride)| offset.saturating_add(stride));
            layout.size.max(layout.leaves).max(element) > MAX_SPACE_BYTES
        };
        if too_large(&layout) {
            return Err(Error::TooLarge("a variable"));
        }
        let members = traced(m, element, Some(m.args(element).len()));
        let restrict =
            m.has_decoration(id, Decoration::Restrict) || members.iter().any(|member| member.restrict);
        let whole = m.has_decoration(id, Decoration::Volatile);
        let extents = (0..)
            .zip(&members)
            .filter(|(_, member)| whole || member.volatile)
            .filter_map(|(index, _)| layout.child(index));
        let volatile = extents
            .map(|(offset, member)| offset..member.open_end().map_or(offset + member.size, |_| u64::MAX))
            .collect();
        let space =
            Space { volatile, name: self.name(id, element), layout, resource, descriptors, kind, restrict };
        let spaces = &mut self.program.spaces;
        let index = match self
            .workgroup_blocks
            .as_mut()
            .filter(|_| class == StorageClass::Workgroup && is_block(m, ty))
        {
            Some(shared) => *shared.get_or_insert(spaces.len()),
            None => spaces.len(),
        };
        match spaces.get_mut(index) {
            Some(shared) if shared.layout.size < space.layout.size => *shared = space,
            Some(_) => {}
            None => return self.add_space(space),
        }
        Ok(pointer::new(FIRST_SPACE + index as u64, 0))
    }
}
