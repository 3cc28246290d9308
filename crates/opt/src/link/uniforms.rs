//! Uniform data by its bytes, so that one stage can read what another does through its own declaration.

use std::borrow::Cow;
use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirhone_ir::{Id, Module, Traits};
use spirhone_spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::recipe::Numeric;

/// The layout of a struct with more members is looked up once.
const FEW_MEMBERS: usize = 16;

/// Data that is the same in every stage that works on a primitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    PushConstants,
    UniformBuffer {
        set: u32,
        binding: u32,
    },
    /// The built-in input, which needs the `MultiView` capability.
    ViewIndex,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PushConstants => write!(f, "push constants"),
            Self::UniformBuffer { set, binding } => write!(f, "uniform buffer {set}:{binding}"),
            Self::ViewIndex => write!(f, "ViewIndex"),
        }
    }
}

impl Resource {
    /// Arrays of descriptors have none, since they may be bound in part.
    pub(super) fn of(m: &Module, variable: Id) -> Option<Self> {
        let ty = m.pointee(m.ty(variable)).filter(|_| m.op(variable) == Op::Variable)?;
        let resource = match StorageClass(m.lits(variable)[0]) {
            StorageClass::Input if m.op(ty) == Op::TypeInt => {
                (m.built_in(variable) == Some(BuiltIn::ViewIndex)).then_some(Self::ViewIndex)
            }
            _ if m.op(ty) != Op::TypeStruct => None,
            _ if m.traits(ty).intersects(Traits::BUFFER_BLOCK | Traits::VOLATILE) => None,
            StorageClass::PushConstant => Some(Self::PushConstants),
            StorageClass::Uniform => Some(Self::UniformBuffer {
                set: m.decoration_value(variable, Decoration::DescriptorSet)?,
                binding: m.decoration_value(variable, Decoration::Binding)?,
            }),
            _ => None,
        };
        resource.filter(|resource| resource.is_plain_in(m))
    }

    /// With banks, an offset does not say which push constant is meant. With per-view attributes, no other
    /// output may depend on the view.
    pub(super) fn is_plain_in(self, m: &Module) -> bool {
        match self {
            Self::PushConstants => !m.has_capability(Capability::PushConstantBanksNV),
            Self::ViewIndex => !m.has_capability(Capability::PerViewAttributesNV),
            Self::UniformBuffer { .. } => true,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Member {
    offset: Option<u32>,
    matrix_stride: u32,
    is_row_major: bool,
}

#[derive(Clone)]
struct Members {
    by_index: SmallVec<[Member; FEW_MEMBERS]>,
    /// Each offset with its member's index, in order.
    by_offset: SmallVec<[(u32, u32); FEW_MEMBERS]>,
}

impl Members {
    fn of(m: &Module, ty: Id) -> Self {
        let mut by_index = SmallVec::from_elem(Member::default(), m.args(ty).len());
        for found in m.decorations(ty) {
            let Some(member): Option<&mut Member> = found.member.and_then(|at| by_index.get_mut(at as usize))
            else {
                continue;
            };
            match (found.kind, found.lits) {
                (Decoration::Offset, &[offset]) => member.offset = Some(offset),
                (Decoration::MatrixStride, &[stride]) => member.matrix_stride = stride,
                (kind, _) => member.is_row_major |= kind == Decoration::RowMajor,
            }
        }
        let mut by_offset: SmallVec<_> =
            by_index.iter().zip(0..).filter_map(|(member, index)| Some((member.offset?, index))).collect();
        by_offset.sort_unstable();
        Self { by_index, by_offset }
    }
}

/// The layouts of one module's large structs.
#[derive(Default)]
pub struct Layouts(FxHashMap<Id, Members>);

impl Layouts {
    /// Enters those in a variable's type.
    pub fn learn(&mut self, m: &Module, variable: Id) {
        let mut pending: SmallVec<[Id; 8]> = m.pointee(m.ty(variable)).into_iter().collect();
        let mut seen = FxHashSet::default();
        while let Some(ty) = pending.pop() {
            if m.args(ty).len() > FEW_MEMBERS {
                self.0.entry(ty).or_insert_with(|| Members::of(m, ty));
            }
            let is_new =
                |part: &&Id| matches!(m.op(**part), Op::TypeStruct | Op::TypeArray) && seen.insert(**part);
            pending.extend(m.args(ty).iter().filter(is_new).copied());
        }
    }

    fn of(&self, m: &Module, ty: Id) -> Cow<'_, Members> {
        self.0.get(&ty).map_or_else(|| Cow::Owned(Members::of(m, ty)), Cow::Borrowed)
    }
}

/// Where the scalars of a scalar, a vector or a matrix lie. A stride that it does not need is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub resource: Resource,
    offset: u32,
    column_stride: u32,
    row_stride: u32,
}

/// A part of a block.
#[derive(Clone, Copy)]
struct Part {
    ty: Id,
    offset: u32,
    column_stride: u32,
    row_stride: u32,
}

impl Part {
    fn block(m: &Module, variable: Id) -> Option<Self> {
        Some(Self { ty: m.pointee(m.ty(variable))?, offset: 0, column_stride: 0, row_stride: 4 })
    }

    fn stride(self, m: &Module) -> Option<u32> {
        match m.op(self.ty) {
            Op::TypeArray => m.decoration_value(self.ty, Decoration::ArrayStride),
            Op::TypeMatrix => Some(self.column_stride),
            Op::TypeVector => Some(self.row_stride),
            _ => None,
        }
    }

    fn child(self, m: &Module, layouts: &Layouts, index: u32) -> Option<Self> {
        m.member_count(self.ty).filter(|&count| index < count)?;
        let ty = m.member_type(self.ty, index)?;
        if m.op(self.ty) != Op::TypeStruct {
            return Some(Self {
                ty,
                offset: self.stride(m)?.checked_mul(index)?.checked_add(self.offset)?,
                ..self
            });
        }
        let Member { offset, matrix_stride, is_row_major } = layouts.of(m, self.ty).by_index[index as usize];
        let mut strides = [matrix_stride, 4];
        if is_row_major && strides[0] != 0 {
            strides.reverse();
        }
        Some(Self {
            ty,
            offset: offset?.checked_add(self.offset)?,
            column_stride: strides[0],
            row_stride: strides[1],
        })
    }

    /// The index of the child that has the byte at `offset`.
    fn index_of(self, m: &Module, layouts: &Layouts, offset: u32) -> Option<u32> {
        let within = offset.checked_sub(self.offset)?;
        match m.op(self.ty) {
            Op::TypeStruct => {
                let offsets = &layouts.of(m, self.ty).by_offset;
                offsets[..offsets.partition_point(|it| it.0 <= within)].last().map(|it| it.1)
            }
            Op::TypeMatrix if self.row_stride > self.column_stride => {
                (within % self.row_stride).checked_div(self.column_stride)
            }
            _ => within.checked_div(self.stride(m)?),
        }
    }

    fn field(self, m: &Module, resource: Resource) -> Option<(Field, Numeric)> {
        let numeric = Numeric::of(m, self.ty).filter(|it| it.shape.scalar.bits() == 32)?;
        let column_stride = if numeric.shape.columns > 1 { self.column_stride } else { 0 };
        let row_stride = if numeric.shape.rows > 1 { self.row_stride } else { 0 };
        Some((Field { resource, offset: self.offset, column_stride, row_stride }, numeric))
    }
}

impl Field {
    /// What a load reads, if that is 32-bit uniform data at a constant place.
    pub fn of(m: &Module, layouts: &Layouts, load: Id) -> Option<(Self, Numeric)> {
        let (mut pointer, mut indices) = (m.arg(load, 0), SmallVec::<[Id; 8]>::new());
        while matches!(m.op(pointer), Op::AccessChain | Op::InBoundsAccessChain) {
            indices.extend(m.args(pointer)[1..].iter().rev().copied());
            pointer = m.arg(pointer, 0);
        }
        let resource = Resource::of(m, pointer).filter(|_| m.lits(load).is_empty())?;
        let descend = |part: Part, &index| part.child(m, layouts, m.constant_index(index)?);
        indices.iter().rev().try_fold(Part::block(m, pointer)?, descend)?.field(m, resource)
    }

    /// One lane of a vector.
    pub fn lane(self, index: u32) -> Self {
        let offset = self.offset.saturating_add(self.row_stride.saturating_mul(index));
        Self { offset, column_stride: 0, row_stride: 0, ..self }
    }

    /// The indices that lead to these bytes in `variable`, if it declares them with the same type.
    pub fn path_in(
        self,
        m: &Module,
        layouts: &Layouts,
        variable: Id,
        numeric: Numeric,
    ) -> Option<SmallVec<[u32; 4]>> {
        let (mut part, mut path) = (Part::block(m, variable)?, SmallVec::new());
        while part.field(m, self.resource) != Some((self, numeric)) {
            let index = part.index_of(m, layouts, self.offset)?;
            path.push(index);
            part = part.child(m, layouts, index)?;
        }
        Some(path)
    }
}
