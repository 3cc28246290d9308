//! The layouts of types.

use std::sync::Arc;

use spirhone_ir::{Id, Module, Scalar, Traits};
use spirhone_spirv::{BuiltIn, Decoration, Op, Scope, StorageClass};

use super::{Lowerer, MAX_SCALARS, Operation, Result};
use crate::Error;
use crate::layout::{LOGICAL_STRIDE, Layout, Leaf, MAX_DEPTH, Meaning, Member, Parts};
use crate::program::pointer::{ELEMENT_STRIDE, MAX_ELEMENTS};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Packing {
    /// One scalar after another, [`LOGICAL_STRIDE`] apart.
    Logical,
    /// As decorated. A struct member says how the matrices in it are stored.
    Explicit { matrix_stride: Option<u32>, row_major: bool },
}

const EXPLICIT: Packing = Packing::Explicit { matrix_stride: None, row_major: false };

/// The decorations of a variable or a struct member that the interpreter needs.
#[derive(Clone, Default)]
pub(super) struct Traced {
    pub name: Option<String>,
    pub offset: Option<u32>,
    pub matrix_stride: Option<u32>,
    pub row_major: bool,
    pub location: Option<u32>,
    pub component: Option<u32>,
    pub built_in: Option<BuiltIn>,
    pub flat: bool,
    pub patch: bool,
    pub restrict: bool,
    pub volatile: bool,
}

/// What is said about each of the `count` members of `id`, or with a count of `None`, about `id` itself.
pub(super) fn traced(m: &Module, id: Id, count: Option<usize>) -> Vec<Traced> {
    let mut all = vec![Traced::default(); count.unwrap_or(1)];
    for note in m.notes(id) {
        let Some(found) = m.note_decoration(note) else {
            if m.op(note) == Op::MemberName
                && let Some(member) = all.get_mut(m.lits(note)[0] as usize)
            {
                member.name = Some(m.string(note, 1)).filter(|name| !name.is_empty());
            }
            continue;
        };
        let index = found.member.unwrap_or(0) as usize;
        let Some(traced) = all.get_mut(index).filter(|_| found.member.is_some() == count.is_some()) else {
            continue;
        };
        let value = found.lits.first().copied();
        match found.kind {
            Decoration::Offset => traced.offset = value,
            Decoration::MatrixStride => traced.matrix_stride = value,
            Decoration::RowMajor => traced.row_major = true,
            Decoration::Location => traced.location = value,
            Decoration::Component => traced.component = value,
            Decoration::BuiltIn => traced.built_in = value.map(BuiltIn),
            Decoration::Flat | Decoration::PerPrimitiveEXT => traced.flat = true,
            Decoration::Patch => traced.patch = true,
            Decoration::Volatile => traced.volatile = true,
            Decoration::Restrict => traced.restrict = true,
            _ => {}
        }
    }
    all
}

pub(super) fn is_array(m: &Module, ty: Id) -> bool {
    matches!(m.op(ty), Op::TypeArray | Op::TypeRuntimeArray)
}

pub(super) fn is_block(m: &Module, ty: Id) -> bool {
    m.has_decoration(ty, Decoration::Block) || m.has_decoration(ty, Decoration::BufferBlock)
}

impl Lowerer<'_> {
    pub(super) fn packing(&self, class: StorageClass) -> Packing {
        use StorageClass as S;
        match class {
            S::Uniform
            | S::StorageBuffer
            | S::PushConstant
            | S::PhysicalStorageBuffer
            | S::ShaderRecordBufferKHR => EXPLICIT,
            S::Workgroup if self.workgroup_blocks.is_some() => EXPLICIT,
            _ => Packing::Logical,
        }
    }

    pub(super) fn is_descriptor_array(&self, ty: Id, class: StorageClass) -> bool {
        is_array(self.m, ty)
            && match class {
                StorageClass::UniformConstant => self.m.traits(ty).contains(Traits::OPAQUE),
                StorageClass::Uniform | StorageClass::StorageBuffer => is_block(self.m, self.m.arg(ty, 0)),
                _ => false,
            }
    }

    /// The layout of what a pointer of a storage class leads to.
    pub(super) fn stored_layout(&mut self, ty: Id, class: StorageClass) -> Result<Arc<Layout>> {
        if !self.is_descriptor_array(ty, class) {
            return self.layout(ty, self.packing(class), 0);
        }
        let element = self.layout(self.m.arg(ty, 0), self.packing(class), 0)?;
        let count = Some(self.array_length(ty)?.unwrap_or(MAX_ELEMENTS).min(MAX_ELEMENTS));
        Ok(Layout::new(Parts::Sequence { element, count, stride: ELEMENT_STRIDE }))
    }

    pub(super) fn value_layout(&mut self, ty: Id) -> Result<Arc<Layout>> {
        let layout = self.layout(ty, Packing::Logical, 0)?;
        if layout.leaves > MAX_SCALARS { Err(Error::TooLarge("a value")) } else { Ok(layout) }
    }

    pub(super) fn leaf_count(&mut self, ty: Id) -> Result<usize> {
        let count = self.value_layout(ty)?.leaves as usize;
        self.charge(count).map(|()| count)
    }

    pub(super) fn leaves(&mut self, ty: Id) -> Result<Vec<Leaf>> {
        let mut leaves = Vec::with_capacity(self.leaf_count(ty)?);
        self.value_layout(ty)?.visit(0, 0, &mut |_, leaf| leaves.push(leaf));
        Ok(leaves)
    }

    fn array_length(&self, ty: Id) -> Result<Option<u64>> {
        if self.m.op(ty) == Op::TypeRuntimeArray {
            return Ok(None);
        }
        let length = self.known_scalar(self.m.arg(ty, 1))?;
        match length {
            1..0x8000_0000 => Ok(Some(length)),
            _ if self.m.is_constant(self.m.arg(ty, 1)) => Err(Error::TooLarge("an array")),
            _ => Err(Error::BadSpecialization),
        }
    }

    /// The rows and columns of a cooperative matrix type.
    pub(super) fn tile_size(&self, ty: Id) -> Result<[u64; 2]> {
        let declaration = Operation::of(self.m, ty);
        let size = [self.known_scalar(declaration.arg(2)?)?, self.known_scalar(declaration.arg(3)?)?];
        if size.iter().all(|side| (1..1 << 16).contains(side)) {
            Ok(size)
        } else {
            Err(Error::BadSpecialization)
        }
    }

    fn layout(&mut self, ty: Id, packing: Packing, depth: u32) -> Result<Arc<Layout>> {
        let layout = match self.layouts.get(&(ty, packing)) {
            Some(layout) => layout.clone(),
            None if depth > MAX_DEPTH => return Err(Error::TooLarge("the nesting of a type")),
            None => Layout::new(self.parts(ty, packing, depth + 1)?),
        };
        if layout.depth > MAX_DEPTH {
            return Err(Error::TooLarge("the nesting of a type"));
        }
        self.layouts.insert((ty, packing), layout.clone());
        Ok(layout)
    }

    fn parts(&mut self, ty: Id, packing: Packing, depth: u32) -> Result<Parts> {
        let m = self.m;
        let leaf = |scalar, meaning| Parts::Leaf(Leaf { scalar, meaning });
        let extent = |layout: &Layout| match packing {
            Packing::Logical => layout.leaves.saturating_mul(LOGICAL_STRIDE),
            Packing::Explicit { .. } => layout.size,
        };
        let sequence = |element: Arc<Layout>, count, stride: Option<u32>| {
            let stride = stride.filter(|_| packing != Packing::Logical).map_or(extent(&element), u64::from);
            Parts::Sequence { element, count, stride }
        };
        let mut element = || self.layout(m.arg(ty, 0), packing, depth);
        Ok(match m.op(ty) {
            Op::TypeVoid => Parts::Struct(Vec::new()),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => match (m.shape(ty), m.lits(ty)) {
                (Some(shape), _) => {
                    leaf(shape.scalar, if m.is_signed(ty) { Meaning::Signed } else { Meaning::Plain })
                }
                // Such as bfloat16. It is stored like an integer, and its arithmetic is uninterpreted.
                (_, [..=8, ..]) => leaf(Scalar::I8, Meaning::Opaque),
                (_, [16, ..]) => leaf(Scalar::I16, Meaning::Opaque),
                _ => return Err(Error::Unsupported("a number of this width".to_owned())),
            },
            Op::TypeVector => sequence(element()?, Some(m.lits(ty)[0].into()), None),
            Op::TypeVectorIdEXT => sequence(element()?, self.array_length(ty)?, None),
            Op::TypeMatrix => {
                let (column, count) = (element()?, Some(m.lits(ty)[0].into()));
                match (packing, &column.parts) {
                    (
                        Packing::Explicit { matrix_stride, row_major: true },
                        Parts::Sequence { element, count: rows, .. },
                    ) => {
                        let column = Layout::new(sequence(element.clone(), *rows, matrix_stride));
                        sequence(column, count, Some(element.size as u32))
                    }
                    (Packing::Explicit { matrix_stride, .. }, _) => sequence(column, count, matrix_stride),
                    _ => sequence(column, count, None),
                }
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                sequence(element()?, self.array_length(ty)?, m.decoration_value(ty, Decoration::ArrayStride))
            }
            Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => {
                let (component, [rows, columns]) = (element()?, self.tile_size(ty)?);
                // Enough for a subgroup of 32 to hold a whole tile. A workgroup's matrix is only sampled.
                let most =
                    if self.known_scalar(m.arg(ty, 1))? == u64::from(Scope::Subgroup.0) { 64 } else { 2 };
                sequence(component, Some((rows * columns).div_ceil(32).min(most)), None)
            }
            Op::TypeStruct => {
                let (mut members, mut end) = (Vec::new(), 0u64);
                for (index, traced) in traced(m, ty, Some(m.args(ty).len())).into_iter().enumerate() {
                    let Traced { name, offset, matrix_stride, row_major, .. } = traced;
                    let (packing, offset) = match packing {
                        Packing::Logical => (packing, end),
                        _ => (Packing::Explicit { matrix_stride, row_major }, offset.map_or(end, u64::from)),
                    };
                    let layout = self.layout(m.arg(ty, index), packing, depth)?;
                    end = offset.saturating_add(extent(&layout));
                    members.push(Member { name: name.unwrap_or_else(|| index.to_string()), offset, layout });
                }
                Parts::Struct(members)
            }
            // A forward pointer's pointee is not looked at, so a type never contains itself.
            Op::TypePointer | Op::TypeUntypedPointerKHR => leaf(Scalar::I64, Meaning::Pointer),
            Op::TypeSampledImage => sequence(element()?, Some(2), None),
            _ => leaf(Scalar::I64, Meaning::Opaque),
        })
    }
}
