//! A place in memory: a root, a path of indices, and what is known of that kind of memory.

use bitflags::bitflags;
use spirhone_ir::Id;

bitflags! {
    /// Kinds of memory that never overlap each other.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Spaces: u8 {
        const FUNCTION = 1 << 0;
        const PRIVATE = 1 << 1;
        const WORKGROUP = 1 << 2;
        /// Storage buffers, storage images and device addresses.
        const BUFFER = 1 << 3;
        const OUTPUT = 1 << 4;
        const TASK_PAYLOAD = 1 << 5;
        /// Ray payloads, hit attributes, and storage classes that are not known here.
        const OTHER = 1 << 6;
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Kind: u16 {
        /// The root is a variable.
        const VARIABLE = 1 << 0;
        /// The root is a variable that another variable, or a device address, may overlap.
        const ALIASED = 1 << 1;
        const PARAMETER = 1 << 2;
        /// A device address or an image: never a pointer into a `Restrict` variable.
        const EXTERNAL = 1 << 3;
        /// Does not change while the shader runs.
        const CONSTANT = 1 << 4;
        const VOLATILE = 1 << 5;
        /// Other invocations may change or watch it at any time.
        const COHERENT = 1 << 6;
        /// The first index chooses among descriptors, which may all be one buffer.
        const DESCRIPTORS = 1 << 7;
        /// Some unknown part of what the path names.
        const INEXACT = 1 << 8;
        /// Out of bounds, a store is dropped and a load gives zero.
        const ROBUST = 1 << 9;
        /// Not known to be in bounds.
        const UNBOUNDED = 1 << 10;
    }
}

/// One index: `base + offset`, where a constant has no base.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub base: Id,
    pub offset: u32,
    /// The value in the access chain; `NONE` if there is no such chain.
    pub value: Id,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub root: Id,
    /// The type of what is there; `NONE` behind an untyped pointer.
    pub ty: Id,
    pub kind: Kind,
    pub spaces: Spaces,
    /// Where its indices are in the [`Memory`](super::Memory) that made it.
    pub(super) len: u8,
    pub(super) start: u32,
}

/// How one place stands to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Contains,
    Inside,
    MayOverlap,
    Disjoint,
}

impl Place {
    /// The memory of any storage image.
    pub const IMAGE: Self = Self {
        root: Id::NONE,
        ty: Id::NONE,
        kind: Kind::EXTERNAL.union(Kind::INEXACT),
        spaces: Spaces::BUFFER,
        len: 0,
        start: 0,
    };

    pub fn depth(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is(self, kind: Kind) -> bool {
        self.kind.intersects(kind)
    }

    /// Whether only pointers derived from the root can reach it.
    #[inline]
    pub fn is_unaliased(self) -> bool {
        self.kind & (Kind::VARIABLE | Kind::ALIASED) == Kind::VARIABLE
    }

    /// Whether accesses to it may be merged, moved or dropped.
    #[inline]
    pub fn is_plain(self) -> bool {
        !self.is(Kind::VOLATILE | Kind::COHERENT)
    }

    pub(super) fn qualify(&mut self, kind: Kind) {
        self.kind |= kind;
        if !self.is_plain() {
            self.kind -= Kind::CONSTANT;
        }
    }

    /// Whether both came from one pointer, which is quicker to see than that they are equal.
    #[inline]
    pub fn is_identical(self, other: Self) -> bool {
        (self.root, self.start, self.len) == (other.root, other.start, other.len)
            && !(self.kind | other.kind).contains(Kind::INEXACT)
    }

    /// Any part of the root.
    pub fn widened(self) -> Self {
        Self { kind: self.kind | Kind::INEXACT, len: 0, start: 0, ..self }
    }
}
