//! Finds the capabilities, extensions and imports that a module uses.
//!
//! Where any one of several would do, all count as used.

use rustc_hash::FxHashSet;
use spirhone_ir::{Access, Flags, Id, Module, Scalar, Table, Traits};
use spirhone_spirv::{
    Capability as C, Category, Cursor, Decoration, Dim, ImageFormat, ImageOperands, Op, OperandKind,
    Requirements, Scope, StorageClass, Tail, walk,
};

use crate::transforms::edit::everything;

#[derive(Default)]
pub struct Needs {
    pub capabilities: FxHashSet<C>,
    pub extensions: FxHashSet<&'static str>,
    pub imports: FxHashSet<Id>,
    /// The widths, of 8 and 16, among the numbers that each type contains.
    narrow: Table<Id, u8>,
}

impl Needs {
    pub fn of(m: &Module) -> Self {
        let (mut needs, mut seen, mut flags) = (Self::default(), [false; Op::COUNT], Flags::empty());
        needs.find_narrow_types(m);
        for id in everything(m) {
            flags |= m[id].flags;
            let mut visit = |id: Id| {
                if !std::mem::replace(&mut seen[m.op(id) as usize], true) {
                    needs.add(m.op(id).requirements());
                }
                needs.operands(m, id);
            };
            visit(id);
            m.notes(id).for_each(&mut visit);
            let location = m.location(id);
            [location.scope, location.debug_line].into_iter().filter_map(Id::get).for_each(visit);
            needs.prose(m, id);
        }
        for (flag, kind) in [
            (Flags::NON_UNIFORM, Decoration::NonUniform),
            (Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP, Decoration::NoSignedWrap),
        ] {
            if flags.intersects(flag) {
                needs.enumerant(OperandKind::Decoration, kind.0);
            }
        }
        needs.when(m.entry_points.is_empty(), &[C::Linkage]);
        needs
    }

    fn add(&mut self, requirements: &Requirements) {
        self.capabilities.extend(requirements.capabilities());
        self.extensions.extend(requirements.extensions());
    }

    fn when(&mut self, holds: bool, capabilities: &[C]) {
        if holds {
            self.capabilities.extend(capabilities);
        }
    }

    fn enumerant(&mut self, kind: OperandKind, value: u32) {
        if let Some(enumerant) = kind.enumerant(value) {
            self.add(enumerant.requirements());
        }
    }

    fn operands(&mut self, m: &Module, id: Id) {
        let (op, info) = (m.op(id), m.op(id).info());
        if !m.imports.is_empty() {
            self.imports.extend(m.args(id).iter().filter(|&&arg| m.op(arg) == Op::ExtInstImport));
        }
        if matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            return m
                .ext_set(id)
                .instruction(m.lits(id)[0])
                .into_iter()
                .for_each(|it| self.add(it.requirements()));
        }
        for (operand, &arg) in info.operands.iter().zip(m.args(id)) {
            if operand.kind == OperandKind::IdScope {
                self.scope(m, arg);
            }
        }
        let is_plain = matches!(op, Op::Name | Op::MemberName | Op::Constant | Op::SpecConstant | Op::Switch);
        if !m.lits(id).is_empty() && !is_plain && info.tail != Tail::Literals {
            // A note lacks its target.
            let is_note = info.class == spirhone_spirv::Class::Annotation;
            let mut scan =
                Scan { needs: self, m, args: m.args(id), lits: m.lits(id), kind: OperandKind::IdRef };
            _ = walk(&info.operands[usize::from(is_note)..], &mut scan);
        }
    }

    fn scope(&mut self, m: &Module, scope: Id) {
        let may_be = |wanted: Scope| m.constant_index(scope).is_none_or(|value| value == wanted.0);
        self.when(may_be(Scope::Subgroup), &[C::GroupNonUniform]);
        self.when(may_be(Scope::Device), &[C::VulkanMemoryModelDeviceScope]);
        self.when(may_be(Scope::ShaderCallKHR), &[C::RayTracingKHR]);
    }

    /// The uses that the grammar does not record.
    fn prose(&mut self, m: &Module, id: Id) {
        let lacks_format = |image: Id| {
            let ty = m.ty(image);
            m.op(ty) != Op::TypeImage
                || (m.lits(ty)[5] == ImageFormat::Unknown.0 && m.lits(ty)[0] != Dim::SubpassData.0)
        };
        match (m.op(id), m.lits(id)) {
            (Op::TypeInt | Op::TypeFloat, &[width, ..]) => self.number(m, id, width),
            (Op::TypeImage, &[dim, _, arrayed, multisampled, sampled, ..]) => {
                let (dim, is_storage) = (Dim(dim), sampled != 1);
                self.when(is_storage && dim == Dim::Dim1D, &[C::Image1D]);
                self.when(is_storage && dim == Dim::Buffer, &[C::ImageBuffer]);
                self.when(is_storage && dim == Dim::Rect, &[C::ImageRect]);
                self.when(dim == Dim::Cube && arrayed == 1, &[C::SampledCubeArray]);
                self.when(is_storage && dim == Dim::Cube && arrayed == 1, &[C::ImageCubeArray]);
                self.when(is_storage && multisampled == 1, &[C::StorageImageMultisample]);
                self.when(is_storage && multisampled == 1 && arrayed == 1, &[C::ImageMSArray]);
                self.when(is_wide(m, m.arg(id, 0)), &[C::Int64ImageEXT]);
            }
            (Op::TypePointer | Op::TypeUntypedPointerKHR, &[class]) => {
                self.pointer(m, id, StorageClass(class))
            }
            (Op::ImageRead | Op::ImageSparseRead, _) => {
                self.when(lacks_format(m.arg(id, 0)), &[C::StorageImageReadWithoutFormat])
            }
            (Op::ImageWrite, _) => {
                self.when(lacks_format(m.arg(id, 0)), &[C::StorageImageWriteWithoutFormat])
            }
            (
                Op::ImageGather | Op::ImageDrefGather | Op::ImageSparseGather | Op::ImageSparseDrefGather,
                &[mask],
            ) => self.when(ImageOperands(mask).contains(ImageOperands::Offsets), &[C::ImageGatherExtended]),
            // Ray flags are values, which may be computed.
            (Op::TypeAccelerationStructureKHR, _) => self.when(true, &[C::RayTraversalPrimitiveCullingKHR]),
            _ if m.effects(id).access == Access::Atomic => {
                let stored = m.args(id).last().filter(|_| m.ty(id).is_none()).map(|&value| m.ty(value));
                self.when(is_wide(m, stored.unwrap_or(m.ty(id))), &[C::Int64Atomics]);
            }
            _ => {}
        }
    }

    fn number(&mut self, m: &Module, ty: Id, width: u32) {
        let own = match (m.op(ty), width) {
            (Op::TypeInt, 8) => C::Int8,
            (Op::TypeInt, 16) => C::Int16,
            (Op::TypeInt, 64) => C::Int64,
            (Op::TypeFloat, 16) => C::Float16,
            (Op::TypeFloat, 64) => C::Float64,
            _ => return,
        };
        self.capabilities.insert(own);
        // Then a storage capability is what lets the type be declared.
        if m.traits(ty).contains(Traits::STORAGE_ONLY) {
            self.narrow_storage(width as u8, |_| true);
        }
    }

    fn pointer(&mut self, m: &Module, ty: Id, class: StorageClass) {
        use StorageClass as S;
        let pointee = m.pointee(ty);
        let is_buffer =
            matches!(class, S::StorageBuffer | S::PhysicalStorageBuffer | S::ShaderRecordBufferKHR);
        self.narrow_storage(
            pointee.map_or(8 | 16, |pointee| self.narrow.get(pointee)),
            |grants| match grants {
                // A `BufferBlock` is a storage buffer in the uniform class.
                S::StorageBuffer => is_buffer || class == S::Uniform,
                S::Input => matches!(class, S::Input | S::Output),
                _ => grants == class,
            },
        );
        self.when(
            matches!(class, S::Uniform | S::UniformConstant | S::StorageBuffer)
                && pointee.is_none_or(|pointee| m.op(pointee) == Op::TypeRuntimeArray),
            &[C::RuntimeDescriptorArray],
        );
    }

    fn narrow_storage(&mut self, widths: u8, is_used: impl Fn(StorageClass) -> bool) {
        for (width, class, capability) in [
            (16, StorageClass::StorageBuffer, C::StorageBuffer16BitAccess),
            (16, StorageClass::Uniform, C::UniformAndStorageBuffer16BitAccess),
            (16, StorageClass::PushConstant, C::StoragePushConstant16),
            (16, StorageClass::Input, C::StorageInputOutput16),
            (8, StorageClass::StorageBuffer, C::StorageBuffer8BitAccess),
            (8, StorageClass::Uniform, C::UniformAndStorageBuffer8BitAccess),
            (8, StorageClass::PushConstant, C::StoragePushConstant8),
        ] {
            self.when(widths & width != 0 && is_used(class), &[capability]);
        }
    }

    /// A type is made after its members, but only one that was read is also listed after them.
    fn find_narrow_types(&mut self, m: &Module) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &ty in m.globals.iter().filter(|&&id| m.is_type(id)) {
                let widths = match (m.op(ty), m.lits(ty)) {
                    (Op::TypeInt | Op::TypeFloat, &[width @ (8 | 16), ..]) => width as u8,
                    (Op::TypePointer, _) => 0,
                    _ => m.args(ty).iter().fold(0, |widths, &member| widths | self.narrow.get(member)),
                };
                changed |= std::mem::replace(self.narrow.entry(ty), widths) != widths;
            }
        }
    }
}

fn is_wide(m: &Module, ty: Id) -> bool {
    m.shape(ty).is_some_and(|shape| shape.scalar == Scalar::I64)
}

/// Notes the needs of each enumerant among an instruction's operands.
struct Scan<'a> {
    needs: &'a mut Needs,
    m: &'a Module,
    args: &'a [Id],
    lits: &'a [u32],
    kind: OperandKind,
}

impl Cursor for Scan<'_> {
    fn has(&self, is_id: bool) -> bool {
        if is_id { !self.args.is_empty() } else { !self.lits.is_empty() }
    }

    fn id(&mut self) {
        if self.kind == OperandKind::IdScope {
            self.needs.scope(self.m, self.args[0]);
        }
        self.args = &self.args[1..];
    }

    fn literal(&mut self) -> u32 {
        let (word, kind) = (self.lits[0], self.kind);
        self.lits = &self.lits[1..];
        match kind.category() {
            Category::ValueEnum => self.needs.enumerant(kind, word),
            Category::BitEnum => (0..32)
                .filter(|bit| word >> bit & 1 == 1)
                .for_each(|bit| self.needs.enumerant(kind, 1 << bit)),
            _ if kind == OperandKind::LiteralSpecConstantOpInteger => {
                Op::from_opcode(word as u16).into_iter().for_each(|op| self.needs.add(op.requirements()))
            }
            _ => {}
        }
        word
    }

    fn number_words(&self) -> usize {
        1
    }

    fn enter(&mut self, kind: OperandKind) {
        self.kind = kind;
    }
}
