//! Follows access chains through a block's explicit layout.

use rustc_hash::FxHashMap;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{Decoration, Op};

use super::{Register, byte_size};

#[derive(Clone, Copy, Default)]
pub(super) struct Pointer {
    pub variable: Id,
    /// Which of an array of descriptors.
    pub element: u32,
    /// What is there.
    pub ty: Id,
    pub offset: u32,
    /// Holds what computed indices add to the offset, which is at most `reach`.
    pub shift: Register,
    pub reach: u32,
    /// Of the innermost struct member.
    member: MemberLayout,
    /// In a column of a row-major matrix.
    is_scattered: bool,
}

#[derive(Clone, Copy, Default)]
struct MemberLayout {
    offset: u32,
    matrix_stride: u32,
    is_row_major: bool,
}

/// The members of each struct that has been looked into.
#[derive(Default)]
pub(super) struct Layouts(FxHashMap<Id, Vec<MemberLayout>>);

impl Layouts {
    fn member(&mut self, m: &Module, ty: Id, index: u32) -> Option<MemberLayout> {
        let members = self.0.entry(ty).or_insert_with(|| {
            let mut members = vec![MemberLayout::default(); m[ty].arg_count()];
            for found in m.decorations(ty) {
                let Some(member) = found.member.and_then(|index| members.get_mut(index as usize)) else {
                    continue;
                };
                match (found.kind, found.lits) {
                    (Decoration::Offset, &[offset]) => member.offset = offset,
                    (Decoration::MatrixStride, &[stride]) => member.matrix_stride = stride,
                    (Decoration::RowMajor, _) => member.is_row_major = true,
                    _ => {}
                }
            }
            members
        });
        members.get(index as usize).copied()
    }
}

impl Pointer {
    pub fn to_variable(m: &Module, variable: Id) -> Option<Self> {
        Some(Self { variable, ty: m.pointee(m.ty(variable))?, ..Self::default() })
    }

    pub fn is_descriptor_array(self, m: &Module) -> bool {
        m.op(self.ty) != Op::TypeStruct && m.pointee(m.ty(self.variable)) == Some(self.ty)
    }

    /// The bytes from one element, column or component to the next.
    pub fn stride(self, m: &Module) -> Option<u32> {
        let scalar = || m.shape(self.ty).map(|shape| byte_size(shape.scalar));
        match m.op(self.ty) {
            Op::TypeMatrix if self.member.is_row_major => scalar(),
            Op::TypeMatrix => Some(self.member.matrix_stride),
            Op::TypeVector if self.is_scattered => Some(self.member.matrix_stride),
            Op::TypeVector => scalar(),
            _ => m.decoration_value(self.ty, Decoration::ArrayStride),
        }
    }

    pub fn child(self, m: &Module, layouts: &mut Layouts, index: u32) -> Option<Self> {
        let ty = m.member_type(self.ty, index)?;
        if self.is_descriptor_array(m) {
            return Some(Self { ty, element: index, ..self });
        }
        if m.op(self.ty) == Op::TypeStruct {
            let member = layouts.member(m, self.ty, index)?;
            return Some(Self { ty, offset: self.offset.saturating_add(member.offset), member, ..self });
        }
        let offset = self.offset.saturating_add(index.saturating_mul(self.stride(m)?));
        let is_scattered = m.op(self.ty) == Op::TypeMatrix && self.member.is_row_major;
        Some(Self { ty, offset, is_scattered, ..self })
    }

    /// A pointer to each scalar, in order. The type must have a [`super::scalar_count`].
    pub fn scalars(self, m: &Module, layouts: &mut Layouts) -> Option<Vec<Self>> {
        let (mut pending, mut scalars) = (vec![self], Vec::new());
        while let Some(pointer) = pending.pop() {
            match m.member_count(pointer.ty) {
                Some(count) => {
                    for index in (0..count).rev() {
                        pending.push(pointer.child(m, layouts, index)?);
                    }
                }
                None => scalars.push(pointer),
            }
        }
        Some(scalars)
    }
}
