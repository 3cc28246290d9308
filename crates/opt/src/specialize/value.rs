//! The values that a user gives to constants, and the types that they must fit.

use std::fmt;

use smallvec::SmallVec;
use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_ir::{Id, Module, Scalar};
use spirhone_spirv::{FPEncoding, Op, parse_float};

/// A scalar type. It is shown as `bool`, `i32`, `u8`, `f16` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int {
        width: u32,
        signed: bool,
    },
    /// `encoding` is SPIR-V's `FPEncoding`, for a format such as bfloat16.
    Float {
        width: u32,
        encoding: Option<u32>,
    },
}

/// The value of a specialization constant.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    /// Suits an integer that can hold it, any float, and as 0 or 1 a boolean.
    Int(i128),
    /// Suits a float in whose range it lies, and is rounded to it.
    Float(f64),
    /// The bytes that `VkSpecializationInfo` would hold, as a little-endian number. Suits any type.
    Bits(u64),
    /// `true`, `false`, a decimal number, a hexadecimal float, or bits such as `0x3f800000`.
    Text(String),
}

impl Type {
    /// `None` for what is no scalar type of at most 64 bits.
    pub fn of(m: &Module, ty: Id) -> Option<Self> {
        match (m.op(ty), m.lits(ty)) {
            (Op::TypeBool, _) => Some(Self::Bool),
            (Op::TypeInt, &[width @ 1..=64, signed]) => Some(Self::Int { width, signed: signed == 1 }),
            (Op::TypeFloat, &[width @ 1..=64, ref encoding @ ..]) => {
                Some(Self::Float { width, encoding: encoding.first().copied() })
            }
            _ => None,
        }
    }

    /// The bits that it takes in `VkSpecializationInfo` or in a buffer. A boolean has 32.
    pub fn width(self) -> u32 {
        match self {
            Self::Bool => 32,
            Self::Int { width, .. } | Self::Float { width, .. } => width,
        }
    }

    pub(super) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    /// The words of a number in an instruction. A narrow signed one fills its word with the sign.
    pub(super) fn literal(self, bits: u64) -> SmallVec<[u32; 2]> {
        let is_negative = matches!(self, Self::Int { width, signed: true } if bits >> (width - 1) & 1 == 1);
        let bits = if is_negative { bits | !self.mask() } else { bits & self.mask() };
        [bits as u32, (bits >> 32) as u32].into_iter().take(self.width().div_ceil(32) as usize).collect()
    }

    fn ieee(self) -> Option<Scalar> {
        let Self::Float { width, encoding: None } = self else { return None };
        [Scalar::F16, Scalar::F32, Scalar::F64].into_iter().find(|scalar| scalar.bits() == width)
    }
}

impl Value {
    /// `None` if the value does not suit the type.
    pub(super) fn bits(&self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (&Self::Bits(bits), _) => (bits <= ty.mask()).then_some(bits),
            (Self::Text(text), _) => Self::parse(text.trim(), ty)?.bits(ty),
            (&Self::Bool(flag), Type::Bool) => Some(flag.into()),
            (&Self::Int(number @ 0..=1), Type::Bool) => Some(number as u64),
            (&Self::Int(number), Type::Int { width, signed }) => {
                let lowest = if signed { -1 << (width - 1) } else { 0 };
                (lowest..lowest + (1 << width)).contains(&number).then_some(number as u64 & ty.mask())
            }
            (&Self::Int(number), Type::Float { .. }) => Self::Text(number.to_string()).bits(ty),
            (&Self::Float(number), Type::Float { width, encoding }) => match ty.ieee() {
                Some(scalar) => Some(from_f64(scalar, number))
                    .filter(|&bits| to_f64(scalar, bits).is_finite() == number.is_finite()),
                None => parse_float(&number.to_string(), width, encoding),
            },
            _ => None,
        }
    }

    fn parse(text: &str, ty: Type) -> Option<Self> {
        let hexadecimal = text.strip_prefix("0x").or(text.strip_prefix("0X"));
        if let Some(bits) = hexadecimal.and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            return Some(Self::Bits(bits));
        }
        let Type::Float { width, encoding } = ty else {
            return text.parse().map(Self::Bool).ok().or(text.parse().map(Self::Int).ok());
        };
        // Parsed at its own width, a number is rounded once.
        let number = if width == 32 { text.parse::<f32>().map(f64::from) } else { text.parse() };
        match number {
            Ok(number) if number.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => None,
            Ok(number) => Some(Self::Float(number)),
            Err(_) => parse_float(text, width, encoding).map(Self::Bits),
        }
    }

    /// What the bits of a `ty` stand for.
    pub fn from_bits(ty: Type, bits: u64) -> Self {
        match (ty, ty.ieee()) {
            (Type::Bool, _) => Self::Bool(bits != 0),
            (Type::Int { width, signed: true }, _) => {
                Self::Int(i128::from(bits) << (128 - width) >> (128 - width))
            }
            (Type::Int { .. }, _) => Self::Int(bits.into()),
            (_, Some(scalar)) => Self::Float(to_f64(scalar, bits)),
            _ => Self::Bits(bits),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => write!(f, "bool"),
            Self::Int { width, signed } => write!(f, "{}{width}", if signed { 'i' } else { 'u' }),
            Self::Float { encoding: Some(encoding), .. } if encoding == FPEncoding::BFloat16KHR.0 => {
                write!(f, "bf16")
            }
            Self::Float { width, .. } => write!(f, "f{width}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Bits(bits) => write!(f, "{bits:#x}"),
            Self::Text(text) => write!(f, "{text}"),
        }
    }
}

macro_rules! conversions {
    ($($variant:ident: $($from:ty)*;)*) => {$($(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Bool: bool;
    Int: i8 i16 i32 i64 u8 u16 u32 u64;
    Float: f32 f64;
    Text: &str String;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_fits_its_type_or_is_refused() {
        let int = |width, signed| Type::Int { width, signed };
        let float = |width| Type::Float { width, encoding: None };
        let bfloat = Type::Float { width: 16, encoding: Some(FPEncoding::BFloat16KHR.0) };
        let cases = [
            ("true", Type::Bool, Some(1)),
            ("0", Type::Bool, Some(0)),
            ("2", Type::Bool, None),
            ("true", int(32, true), None),
            ("1.5", int(32, true), None),
            ("-128", int(8, true), Some(0x80)),
            ("128", int(8, true), None),
            ("-1", int(32, false), None),
            ("010", int(32, false), Some(10)),
            ("0xffffffff", int(32, true), Some(0xffff_ffff)),
            ("0x100", int(8, false), None),
            ("18446744073709551615", int(64, false), Some(u64::MAX)),
            ("2", float(32), Some(0x4000_0000)),
            ("-0", float(32), Some(0x8000_0000)),
            ("0x1.8p1", float(32), Some(0x4040_0000)),
            ("1e39", float(32), None),
            ("inf", float(16), Some(0x7c00)),
            ("0.1", float(16), Some(0x2e66)),
            ("70000", float(16), None),
            ("0.1", float(64), Some(0.1f64.to_bits())),
            ("1.5", bfloat, Some(0x3fc0)),
            ("", float(32), None),
        ];
        for (text, ty, bits) in cases {
            assert_eq!(Value::from(text).bits(ty), bits, "{text} as {ty}");
        }
    }
}
