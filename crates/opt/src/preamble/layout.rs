//! The layout of the new block. It follows std140, which every device takes.

use rustc_hash::FxHashMap;
use spirhone_ir::{Id, Module, Scalar, Shape};
use spirhone_spirv::{Decoration, Op, StorageClass};

use super::Request;
use crate::specialize::Type;

/// One hoisted value in the block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    pub offset: u32,
    /// A boolean takes 32 bits, and is 0 or 1.
    pub scalar: Type,
    /// The components of a vector or of a column. 1 for a scalar.
    pub rows: u32,
    /// 1 for anything but a matrix.
    pub columns: u32,
    /// The bytes from one column of a matrix to the next.
    pub matrix_stride: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub value: Id,
    pub offset: u32,
}

/// The alignment and the size. Narrow numbers would need a capability for their storage.
fn extent(shape: Shape) -> Option<(u32, u32)> {
    let bytes = if shape.scalar == Scalar::Bool { 4 } else { shape.scalar.bits() / 8 };
    let (rows, columns) = (u32::from(shape.rows), u32::from(shape.columns));
    let alignment = bytes * rows.next_power_of_two();
    let stride = alignment.max(16);
    (bytes >= 4 && rows <= 4).then_some(if columns == 1 {
        (alignment, bytes * rows)
    } else {
        (stride, stride * columns)
    })
}

/// `None` for a type that the block cannot hold.
pub(super) fn size(m: &Module, ty: Id) -> Option<u32> {
    Some(extent(m.shape(ty)?)?.1)
}

fn matrix_stride(m: &Module, ty: Id) -> Option<u32> {
    Some(extent(m.shape(ty).filter(|shape| shape.columns > 1)?)?.0)
}

impl Slot {
    pub fn end(self, m: &Module) -> u32 {
        self.offset + size(m, m.ty(self.value)).unwrap_or(0)
    }

    pub fn member(self, m: &Module) -> Member {
        let ty = m.ty(self.value);
        let column = if m.op(ty) == Op::TypeMatrix { m.arg(ty, 0) } else { ty };
        Member {
            offset: self.offset,
            scalar: Type::of(m, m.lane_type(column)).expect("a number or a boolean"),
            rows: m.lane_count(column),
            columns: m.shape(ty).map_or(1, |shape| shape.columns.into()),
            matrix_stride: matrix_stride(m, ty),
        }
    }
}

/// Puts each value in the first gap that it fits.
pub(super) struct Packer {
    taken: Vec<bool>,
    /// For each alignment and size, the word before which there is no such gap.
    searched: FxHashMap<(u32, u32), usize>,
}

impl Packer {
    pub fn new(budget: u32) -> Self {
        Self { taken: vec![false; budget as usize / 4], searched: FxHashMap::default() }
    }

    pub fn place(&mut self, m: &Module, value: Id) -> Option<Slot> {
        let (alignment, size) = extent(m.shape_of(value)?)?;
        let start = self.searched.entry((alignment, size)).or_default();
        loop {
            let words = self.taken.get_mut(*start..*start + size as usize / 4)?;
            if !words.contains(&true) {
                words.fill(true);
                return Some(Slot { value, offset: *start as u32 * 4 });
            }
            *start += alignment as usize / 4;
        }
    }
}

pub(super) fn stored_type(m: &mut Module, ty: Id) -> Id {
    if m.op(m.lane_type(ty)) != Op::TypeBool {
        return ty;
    }
    let number = m.int_type(32, false);
    m.vector_type(number, m.lane_count(ty))
}

/// Declares the block's variable in the module that has the values of `slots`.
pub(super) fn declare(
    m: &mut Module,
    slots: &[Slot],
    request: &Request,
    class: StorageClass,
    kind: Decoration,
) -> Id {
    let members: Vec<Id> = slots.iter().map(|slot| stored_type(m, m.ty(slot.value))).collect();
    let block = m.add_type(Op::TypeStruct, &members, &[]);
    m.decorate(block, kind, &[]);
    for ((slot, &ty), index) in slots.iter().zip(&members).zip(0..) {
        m.decorate_member(block, index, Decoration::Offset, &[slot.offset]);
        if let Some(stride) = matrix_stride(m, ty) {
            m.decorate_member(block, index, Decoration::ColMajor, &[]);
            m.decorate_member(block, index, Decoration::MatrixStride, &[stride]);
        }
    }
    m.describe_type(block);
    let pointer = m.pointer_type(class, block);
    let variable = m.create(Op::Variable, pointer, &[], &[class.0]);
    m.globals.push(variable);
    m.decorate(variable, Decoration::DescriptorSet, &[request.set]);
    m.decorate(variable, Decoration::Binding, &[request.binding]);
    // A module without names has been stripped on purpose.
    if m.globals.iter().any(|&id| m.name(id).is_some()) {
        m.set_name(block, "Preamble");
        m.set_name(variable, "preamble");
    }
    variable
}
