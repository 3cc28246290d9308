//! Operand kinds and their enumerants.

use std::fmt;

use crate::generated::S as Span;
use crate::generated::kinds::{ENUMERANTS, KINDS};
use crate::generated::pools::{CAPABILITIES, OPERANDS, REQUIREMENTS};
use crate::{Capability, OperandKind, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub kind: OperandKind,
    pub quantifier: Quantifier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    One,
    Optional,
    Variadic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Id,
    Literal,
    ValueEnum,
    BitEnum,
    /// A pair.
    Composite,
}

/// What a module must declare to use an instruction or an enumerant.
#[derive(Debug)]
pub struct Requirements {
    /// The first version that has it without an extension, if any does.
    pub version: Option<Version>,
    /// The last version that has it, if it was removed.
    pub last_version: Option<Version>,
    pub(crate) capabilities: Span,
    pub(crate) extensions: Span,
}

impl Requirements {
    /// Any one of these enables it. For a capability, these are the ones that it implies.
    pub fn capabilities(&self) -> &'static [Capability] {
        &CAPABILITIES[self.capabilities.range()]
    }

    /// Any one of these enables it before `version`.
    pub fn extensions(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.extensions.text().split_ascii_whitespace()
    }
}

/// The rarely read facts that instructions and enumerants have in common.
#[derive(Debug)]
pub(crate) struct Naming {
    pub(crate) name: Span,
    pub(crate) aliases: Span,
    pub(crate) requirements: u16,
}

impl Naming {
    pub(crate) fn all_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name.text()).chain(self.aliases.text().split_ascii_whitespace())
    }

    pub(crate) fn requirements(&self) -> &'static Requirements {
        &REQUIREMENTS[usize::from(self.requirements)]
    }
}

/// A named value that operands may follow: one of an enumeration, or an instruction of an extended set.
#[derive(Debug)]
pub struct Enumerant {
    pub value: u32,
    pub(crate) parameters: Span,
    pub(crate) naming: Naming,
}

impl Enumerant {
    pub fn name(&self) -> &'static str {
        self.naming.name.text()
    }

    #[inline]
    pub fn parameters(&self) -> &'static [Operand] {
        &OPERANDS[self.parameters.range()]
    }

    pub fn requirements(&self) -> &'static Requirements {
        self.naming.requirements()
    }

    pub fn capabilities(&self) -> &'static [Capability] {
        self.requirements().capabilities()
    }

    pub fn extensions(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.requirements().extensions()
    }

    #[inline]
    pub(crate) fn by_value(sorted: &'static [Self], value: u32) -> Option<&'static Self> {
        // The common values are dense, and so are their own index.
        let direct = sorted.get(value as usize).filter(|guess| guess.value == value);
        direct.or_else(|| sorted.binary_search_by_key(&value, |entry| entry.value).ok().map(|at| &sorted[at]))
    }

    pub(crate) fn by_name(list: &'static [Self], name: &str) -> Option<&'static Self> {
        let primary =
            list.iter().find(|entry| entry.naming.name.range().len() == name.len() && entry.name() == name);
        primary.or_else(|| list.iter().find(|entry| entry.naming.all_names().any(|known| known == name)))
    }
}

impl OperandKind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].0.text()
    }

    #[inline]
    pub const fn category(self) -> Category {
        KINDS[self as usize].1
    }

    #[inline]
    pub const fn is_id(self) -> bool {
        matches!(self.category(), Category::Id)
    }

    /// Sorted by value. Empty unless this is a value or bit enumeration.
    #[inline]
    pub fn enumerants(self) -> &'static [Enumerant] {
        &ENUMERANTS[KINDS[self as usize].2.range()]
    }

    /// For a bit enumeration, `value` is zero or a single bit.
    #[inline]
    pub fn enumerant(self, value: u32) -> Option<&'static Enumerant> {
        Enumerant::by_value(self.enumerants(), value)
    }

    /// Finds an enumerant by its name or one of its aliases.
    pub fn enumerant_named(self, name: &str) -> Option<&'static Enumerant> {
        Enumerant::by_name(self.enumerants(), name)
    }

    /// Writes an enumerant's name, or a mask's names with `|` between them. Unknown values are numbers.
    pub fn write_value(self, value: u32, out: &mut dyn fmt::Write) -> fmt::Result {
        let write_one = |value, out: &mut dyn fmt::Write| match self.enumerant(value) {
            Some(enumerant) => out.write_str(enumerant.name()),
            None => write!(out, "{value}"),
        };
        if self.category() != Category::BitEnum || value == 0 {
            return write_one(value, out);
        }
        bits(value).enumerate().try_for_each(|(index, bit)| {
            out.write_str(if index == 0 { "" } else { "|" })?;
            write_one(bit, out)
        })
    }
}

/// The set bits of a mask, lowest first.
#[inline]
pub(crate) fn bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = mask & mask.wrapping_neg();
        mask ^= bit;
        (bit != 0).then_some(bit)
    })
}
