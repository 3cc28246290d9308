//! The tables that `cargo xtask grammar` writes, and the shorthand that they are written in.
#![allow(non_snake_case, non_upper_case_globals)]

use std::ops::Range;

use crate::operand::Naming;
use crate::{
    Capability as C, Category, Enumerant, OpInfo, Operand, OperandKind as K, Quantifier, Requirements,
    Version,
};

macro_rules! ops {
    ($($name:ident,)*) => {
        /// A core or GLSL.std.450 instruction. The values are dense, to index tables; they are not opcodes.
        #[repr(u16)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $($name,)* }

        impl Op {
            pub const COUNT: usize = [$(Op::$name,)*].len();
            pub const ALL: [Op; Op::COUNT] = [$(Op::$name,)*];
        }
    };
}

macro_rules! value_enum {
    ($kind:ident: $($name:ident = $value:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $kind(pub u32);

        impl $kind { $(pub const $name: Self = Self($value);)* }

        impl std::fmt::Debug for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                crate::OperandKind::$kind.write_value(self.0, f)
            }
        }
    };
}

macro_rules! bit_enum {
    ($kind:ident: $($constants:tt)*) => {
        value_enum! { $kind: $($constants)* }

        impl $kind {
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }
        }

        impl std::ops::BitOr for $kind {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

#[rustfmt::skip]
pub mod debug_info;
#[rustfmt::skip]
pub(crate) mod enums;
#[rustfmt::skip]
pub(crate) mod ext_sets;
#[rustfmt::skip]
pub(crate) mod generators;
#[rustfmt::skip]
pub(crate) mod kinds;
#[rustfmt::skip]
pub(crate) mod ops;
#[rustfmt::skip]
pub(crate) mod pools;

/// A start and a length in one of the pools. Unlike a slice, it needs no relocation at start-up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct S(u16, u16);

impl S {
    pub(crate) fn range(self) -> Range<usize> {
        usize::from(self.0)..usize::from(self.0) + usize::from(self.1)
    }

    pub(crate) fn text(self) -> &'static str {
        &pools::TEXT[self.range()]
    }
}

const fn one(kind: K) -> Operand {
    Operand { kind, quantifier: Quantifier::One }
}

const fn opt(kind: K) -> Operand {
    Operand { kind, quantifier: Quantifier::Optional }
}

const fn many(kind: K) -> Operand {
    Operand { kind, quantifier: Quantifier::Variadic }
}

const fn v(major: u8, minor: u8) -> Option<Version> {
    Some(Version::new(major, minor))
}

const fn op(
    opcode: u16,
    class: ops::Class,
    typed: bool,
    result: bool,
    operands: &'static [Operand],
) -> OpInfo {
    OpInfo::new(opcode, class, typed, result, operands)
}

const fn N(name: S, aliases: S, requirements: u16) -> Naming {
    Naming { name, aliases, requirements }
}

const fn E(value: u32, parameters: S, naming: Naming) -> Enumerant {
    Enumerant { value, parameters, naming }
}

const fn R(
    version: Option<Version>,
    last_version: Option<Version>,
    capabilities: S,
    extensions: S,
) -> Requirements {
    Requirements { version, last_version, capabilities, extensions }
}
