//! Gives the members of a struct the offsets of a packing rule.
//!
//! Strides and nested structs may be shared with other types, so they stay as they are declared.

use spirhone_ir::{Id, Module};
use spirhone_spirv::{Decoration, Op};

use super::edit::{is_array, member_notes};
use super::{Refusal, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Std140,
    Std430,
    HlslCbuffer,
    Scalar,
}

impl Packing {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "std140" | "std140EnhancedLayout" => Some(Self::Std140),
            "std430" | "std430EnhancedLayout" => Some(Self::Std430),
            "hlslCbuffer" | "hlslCbufferPackOffset" => Some(Self::HlslCbuffer),
            "scalar" | "scalarEnhancedLayout" => Some(Self::Scalar),
            _ => None,
        }
    }

    fn vector(self, lane: u64, count: u32) -> Extent {
        let is_padded = matches!(self, Self::Std140 | Self::Std430);
        let slots = if is_padded { count.next_power_of_two() } else { 1 };
        Extent { size: lane * u64::from(count), align: lane * u64::from(slots) }
    }

    /// An array, a matrix or a struct of `size` bytes, whose parts need `align`.
    fn aggregate(self, size: u64, align: u64) -> Extent {
        let align = if matches!(self, Self::Std140 | Self::HlslCbuffer) { align.max(16) } else { align };
        Extent { size: if self == Self::HlslCbuffer { size } else { size.next_multiple_of(align) }, align }
    }

    fn repeat(self, element: Extent, count: u32, stride: Option<&[u32]>) -> Option<Extent> {
        let stride = u64::from(*stride?.first()?);
        let size = match self {
            // Only this rule lets the next member into the padding of the last element.
            Self::HlslCbuffer => u64::from(count.saturating_sub(1)) * stride + element.size,
            _ => u64::from(count) * stride,
        };
        let extent = self.aggregate(u32::try_from(size).ok()?.into(), element.align);
        (stride % extent.align == 0).then_some(extent)
    }
}

#[derive(Clone, Copy)]
struct Extent {
    size: u64,
    align: u64,
}

pub fn run(m: &mut Module, name: &str, rule: Packing) -> Result<(), Refusal> {
    let is_named = |&ty: &Id| m.op(ty) == Op::TypeStruct && m.name(ty).as_deref() == Some(name);
    let mut named: Vec<Id> = m.globals.iter().copied().filter(is_named).collect();
    if named.is_empty() {
        return refuse(format!("no struct is named `{name}`"));
    }
    // A front end gives the name to the struct's copy for locals too, which must have no layout.
    named.retain(|&ty| m.member_decoration(ty, 0, Decoration::Offset).is_some());
    if named.is_empty() {
        return refuse(format!("`{name}` has no explicit layout"));
    }
    named.sort_unstable();
    let mut layouts = Layouts { rule, structs: Default::default() };
    for ty in m.globals.clone() {
        if m.op(ty) != Op::TypeStruct {
            continue;
        }
        if named.binary_search(&ty).is_ok() {
            layouts.pack(m, ty).or_else(|member| {
                refuse(format!(
                    "member {member} of `{name}` has a stride or a size that the rule does not allow"
                ))
            })?;
        }
        layouts.measure(m, ty);
    }
    Ok(())
}

fn decoration<'m>(m: &'m Module, notes: &[Id], kind: Decoration) -> Option<&'m [u32]> {
    notes
        .iter()
        .filter_map(|&note| m.note_decoration(note))
        .find(|found| found.kind == kind)
        .map(|found| found.lits)
}

struct Layouts {
    rule: Packing,
    structs: spirhone_ir::Table<Id, Option<Extent>>,
}

impl Layouts {
    /// Fails with the member that cannot be placed.
    fn pack(&self, m: &mut Module, ty: Id) -> Result<(), u32> {
        let (mut end, mut offsets) = (0u64, Vec::new());
        for (member, notes) in (0u32..).zip(member_notes(m, ty)) {
            let Extent { size, align } = self.member(m, m.arg(ty, member as usize), &notes).ok_or(member)?;
            let mut offset = end.next_multiple_of(align);
            if self.rule == Packing::HlslCbuffer && offset % 16 + size > 16 {
                offset = offset.next_multiple_of(16);
            }
            offsets.push(u32::try_from(offset).or(Err(member))?);
            end = offset + size;
        }
        m.undecorate(ty, Decoration::Offset);
        for (member, offset) in (0..).zip(offsets) {
            m.decorate_member(ty, member, Decoration::Offset, &[offset]);
        }
        Ok(())
    }

    fn measure(&mut self, m: &Module, ty: Id) {
        let mut members = m.args(ty).iter().zip(member_notes(m, ty));
        let parts = members.try_fold((0, 1), |(end, align): (u64, u64), (&member, notes)| {
            let offset = u64::from(*decoration(m, &notes, Decoration::Offset)?.first()?);
            let part = self.member(m, member, &notes)?;
            Some((end.max(offset + part.size), align.max(part.align)))
        });
        self.structs.set(ty, parts.map(|(end, align)| self.rule.aggregate(end, align)));
    }

    fn member(&self, m: &Module, ty: Id, notes: &[Id]) -> Option<Extent> {
        let inwards = |&ty: &Id| is_array(m, ty).then(|| m.arg(ty, 0));
        let mut arrays: Vec<Id> = std::iter::successors(Some(ty), inwards).collect();
        let (ty, rule) = (arrays.pop()?, self.rule);
        let decoration = |kind| decoration(m, notes, kind);
        let element = match m.shape(ty) {
            Some(shape) => {
                let (lane, rows, columns) =
                    (u64::from(shape.scalar.bits().div_ceil(8)), shape.rows.into(), shape.columns.into());
                let stride = decoration(Decoration::MatrixStride);
                match decoration(Decoration::RowMajor) {
                    _ if columns == 1 => rule.vector(lane, rows),
                    Some(_) => rule.repeat(rule.vector(lane, columns), rows, stride)?,
                    None => rule.repeat(rule.vector(lane, rows), columns, stride)?,
                }
            }
            None if m.storage_class(ty).is_some() => rule.vector(8, 1),
            None => self.structs.get(ty)?,
        };
        arrays.iter().rev().try_fold(element, |element, &array| {
            let count = if m.op(array) == Op::TypeRuntimeArray { 1 } else { m.member_count(array)? };
            rule.repeat(element, count, m.decoration(array, Decoration::ArrayStride))
        })
    }
}
