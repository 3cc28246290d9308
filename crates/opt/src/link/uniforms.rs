//! Uniform data by its bytes, so that one stage can read what another does through its own declaration.

use std::fmt;

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Traits};
use spirhone_spirv::{Decoration, Op, StorageClass};

use super::recipe::Numeric;

const MAX_DEPTH: u32 = 16;

/// Memory that does not change during a draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    PushConstants,
    UniformBuffer { set: u32, binding: u32 },
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PushConstants => write!(f, "push constants"),
            Self::UniformBuffer { set, binding } => write!(f, "uniform buffer {set}:{binding}"),
        }
    }
}

impl Resource {
    /// Arrays of descriptors have none, since they may be bound in part.
    pub(super) fn of(m: &Module, variable: Id) -> Option<Self> {
        let block = m.pointee(m.ty(variable)).filter(|&ty| m.op(ty) == Op::TypeStruct)?;
        if m.op(variable) != Op::Variable
            || m.traits(block).intersects(Traits::BUFFER_BLOCK | Traits::VOLATILE)
        {
            return None;
        }
        match StorageClass(m.lits(variable)[0]) {
            StorageClass::PushConstant => Some(Self::PushConstants),
            StorageClass::Uniform => Some(Self::UniformBuffer {
                set: m.decoration_value(variable, Decoration::DescriptorSet)?,
                binding: m.decoration_value(variable, Decoration::Binding)?,
            }),
            _ => None,
        }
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

    fn child(self, m: &Module, index: u32) -> Option<Self> {
        m.member_count(self.ty).filter(|&count| index < count)?;
        let ty = m.member_type(self.ty, index)?;
        if m.op(self.ty) != Op::TypeStruct {
            return Some(Self {
                ty,
                offset: self.stride(m)?.checked_mul(index)?.checked_add(self.offset)?,
                ..self
            });
        }
        let (mut offset, mut strides, mut is_row_major) = (None, [0, 4], false);
        for found in m.decorations(self.ty).filter(|found| found.member == Some(index)) {
            match found.kind {
                Decoration::Offset => offset = found.lits.first().copied(),
                Decoration::MatrixStride => strides[0] = *found.lits.first()?,
                kind => is_row_major |= kind == Decoration::RowMajor,
            }
        }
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
    fn index_of(self, m: &Module, offset: u32) -> Option<u32> {
        let within = offset.checked_sub(self.offset)?;
        match m.op(self.ty) {
            Op::TypeStruct => {
                let offsets = m.decorations(self.ty).filter(|found| found.kind == Decoration::Offset);
                offsets
                    .filter_map(|it| Some((*it.lits.first()?, it.member?)))
                    .filter(|it| it.0 <= within)
                    .max()
                    .map(|it| it.1)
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
    pub fn of(m: &Module, load: Id) -> Option<(Self, Numeric)> {
        let (mut pointer, mut indices) = (m.arg(load, 0), SmallVec::<[Id; 8]>::new());
        while matches!(m.op(pointer), Op::AccessChain | Op::InBoundsAccessChain) {
            indices.extend(m.args(pointer)[1..].iter().rev().copied());
            pointer = m.arg(pointer, 0);
        }
        let resource = Resource::of(m, pointer).filter(|_| m.lits(load).is_empty())?;
        let descend = |part: Part, &index| part.child(m, m.constant_index(index)?);
        indices.iter().rev().try_fold(Part::block(m, pointer)?, descend)?.field(m, resource)
    }

    /// One lane of a vector.
    pub fn lane(self, index: u32) -> Self {
        let offset = self.offset.saturating_add(self.row_stride.saturating_mul(index));
        Self { offset, column_stride: 0, row_stride: 0, ..self }
    }

    /// The indices that lead to these bytes in `variable`, if it declares them with the same type.
    pub fn path_in(self, m: &Module, variable: Id, numeric: Numeric) -> Option<SmallVec<[u32; 4]>> {
        let (mut part, mut path) = (Part::block(m, variable)?, SmallVec::new());
        while part.field(m, self.resource) != Some((self, numeric)) {
            let index = part.index_of(m, self.offset)?;
            path.push(index);
            part = part.child(m, index)?;
        }
        Some(path)
    }
}

/// Declares in `to` a block variable of `from`, unless its type needs some capability.
pub fn copy_block(from: &Module, variable: Id, to: &mut Module) -> Option<Id> {
    let class = StorageClass(from.lits(variable)[0]);
    let block = copy_type(from, from.pointee(from.ty(variable))?, to, 0, &mut Vec::new())?;
    let pointer = to.pointer_type(class, block);
    let copy = to.create(Op::Variable, pointer, &[], &[class.0]);
    to.globals.push(copy);
    copy_notes(from, variable, to, copy);
    Some(copy)
}

fn copy_type(from: &Module, ty: Id, to: &mut Module, depth: u32, done: &mut Vec<(Id, Id)>) -> Option<Id> {
    if let Some(numeric) = Numeric::of(from, ty) {
        return numeric.is_portable().then(|| numeric.declare(to));
    }
    if let Some(known) = done.iter().find(|known| known.0 == ty) {
        return Some(known.1);
    }
    let args: Vec<Id> = match from.op(ty) {
        _ if depth == MAX_DEPTH => return None,
        Op::TypeArray => {
            vec![
                copy_type(from, from.arg(ty, 0), to, depth + 1, done)?,
                to.constant_u32(from.member_count(ty)?),
            ]
        }
        Op::TypeStruct => from
            .args(ty)
            .iter()
            .map(|&member| copy_type(from, member, to, depth + 1, done))
            .collect::<Option<_>>()?,
        _ => return None,
    };
    let copy = to.add_type(from.op(ty), &args, &[]);
    copy_notes(from, ty, to, copy);
    to.describe_type(copy);
    done.push((ty, copy));
    Some(copy)
}

/// Copies the names, and the decorations that give the layout and the binding.
fn copy_notes(from: &Module, id: Id, to: &mut Module, copy: Id) {
    use Decoration as D;
    const COPIED: [D; 9] = [
        D::Block,
        D::Offset,
        D::ArrayStride,
        D::MatrixStride,
        D::RowMajor,
        D::ColMajor,
        D::DescriptorSet,
        D::Binding,
        D::RelaxedPrecision,
    ];
    to[copy].flags |= from[id].flags & Flags::RELAXED_PRECISION;
    let notes =
        from.notes(id).filter(|&note| from.note_decoration(note).is_none_or(|it| COPIED.contains(&it.kind)));
    for note in notes.collect::<Vec<_>>().into_iter().rev() {
        let note = to.create(from.op(note), Id::NONE, &[], from.lits(note));
        to.attach(copy, note);
    }
}
