//! Where the scalars of a type lie in memory.

use std::fmt::Write;
use std::sync::Arc;

use spirhone_ir::Scalar;

/// The distance between scalars in memory that has no explicit layout.
pub(crate) const LOGICAL_STRIDE: u64 = 8;

/// SPIR-V's own limit on nesting. It bounds every recursion over a layout.
pub(crate) const MAX_DEPTH: u32 = 255;

/// What a scalar's bits stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Plain,
    Signed,
    Pointer,
    /// An image, a ray query or the like.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Leaf {
    pub scalar: Scalar,
    pub meaning: Meaning,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub name: String,
    pub offset: u64,
    pub layout: Arc<Layout>,
}

#[derive(Debug)]
pub(crate) enum Parts {
    Leaf(Leaf),
    /// A vector, a matrix or an array. A runtime array has no count.
    Sequence {
        element: Arc<Layout>,
        count: Option<u64>,
        stride: u64,
    },
    Struct(Vec<Member>),
}

/// Sizes leave a runtime array out, and saturate.
#[derive(Debug)]
pub(crate) struct Layout {
    pub parts: Parts,
    pub leaves: u64,
    pub size: u64,
    pub depth: u32,
}

pub(crate) fn byte_size(scalar: Scalar) -> usize {
    scalar.bits().div_ceil(8) as usize
}

impl Layout {
    pub fn new(parts: Parts) -> Arc<Self> {
        let (leaves, size, depth) = match &parts {
            Parts::Leaf(leaf) => (1, byte_size(leaf.scalar) as u64, 0),
            Parts::Sequence { count: None | Some(0), element, .. } => (0, 0, element.depth),
            Parts::Sequence { count: Some(count), element, stride } => {
                let size = stride.saturating_mul(count - 1).saturating_add(element.size);
                (element.leaves.saturating_mul(*count), size, element.depth)
            }
            Parts::Struct(members) => members.iter().fold((0u64, 0, 0), |(leaves, size, depth), member| {
                let Member { offset, layout, .. } = member;
                let end = offset.saturating_add(layout.size);
                (leaves.saturating_add(layout.leaves), end.max(size), layout.depth.max(depth))
            }),
        };
        Arc::new(Self { parts, leaves, size, depth: depth + 1 })
    }

    /// The offset and layout of a member or element.
    pub fn child(&self, index: u64) -> Option<(u64, &Arc<Layout>)> {
        match &self.parts {
            Parts::Leaf(_) => None,
            Parts::Sequence { element, count, stride } => {
                count.is_none_or(|count| index < count).then(|| (stride.saturating_mul(index), element))
            }
            Parts::Struct(members) => {
                members.get(index as usize).map(|member| (member.offset, &member.layout))
            }
        }
    }

    /// The offset and stride of the runtime array at the end.
    pub fn open_end(&self) -> Option<(u64, u64)> {
        match &self.parts {
            Parts::Sequence { count: None, stride, .. } => Some((0, *stride.max(&1))),
            Parts::Struct(members) => {
                let last = members.last()?;
                last.layout.open_end().map(|(offset, stride)| (last.offset + offset, stride))
            }
            _ => None,
        }
    }

    /// How many elements a sequence at `start` has in memory that ends at `end`.
    pub fn length(&self, start: u64, end: u64) -> u64 {
        match &self.parts {
            Parts::Sequence { count, stride, .. } => {
                count.unwrap_or(end.saturating_sub(start) / stride.max(&1))
            }
            _ => 0,
        }
    }

    /// Visits each scalar with its offset. A runtime array reaches to `end`.
    pub fn visit(&self, start: u64, end: u64, visit: &mut impl FnMut(u64, Leaf)) {
        match &self.parts {
            Parts::Leaf(leaf) => visit(start, *leaf),
            Parts::Sequence { element, .. } if element.leaves == 0 => {}
            Parts::Sequence { element, stride, .. } => {
                (0..self.length(start, end))
                    .for_each(|index| element.visit(start + index * stride, end, visit));
            }
            Parts::Struct(members) => {
                members.iter().for_each(|m| m.layout.visit(start + m.offset, end, visit))
            }
        }
    }

    pub fn fields(&self) -> Vec<(u64, Leaf)> {
        let mut fields = Vec::with_capacity(self.leaves as usize);
        self.visit(0, 0, &mut |offset, leaf| fields.push((offset, leaf)));
        fields
    }

    /// The way to the scalar at `offset`, such as `.lights[2].color[0]`.
    pub fn path(&self, mut offset: u64) -> String {
        let (mut layout, mut path) = (self, String::new());
        loop {
            match &layout.parts {
                Parts::Leaf(_) => return path,
                Parts::Sequence { element, stride, .. } => {
                    // The columns of a row-major matrix are interleaved.
                    let within = match element.parts {
                        Parts::Sequence { stride: inner, .. } if inner > *stride => offset % inner,
                        _ => offset,
                    };
                    let index = within / stride.max(&1);
                    _ = write!(path, "[{index}]");
                    (layout, offset) = (element, offset - index * stride);
                }
                Parts::Struct(members) => {
                    let before = members.iter().filter(|member| member.offset <= offset);
                    let Some(member) = before.max_by_key(|member| member.offset) else { return path };
                    _ = write!(path, ".{}", member.name);
                    (layout, offset) = (&member.layout, offset - member.offset);
                }
            }
        }
    }
}
