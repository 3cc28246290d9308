//! Literal numbers as text.

use std::fmt::Write;

use super::float::{ByteFormat, FloatFormat};
use crate::FPEncoding;

#[derive(Clone, Copy)]
pub(super) enum NumberType {
    Int {
        width: u8,
        signed: bool,
    },
    Float(FloatFormat),
    Byte(ByteFormat),
    /// Has no spelling but raw words.
    Opaque {
        words: u16,
    },
}

impl NumberType {
    pub(super) const WORD: Self = Self::Int { width: 32, signed: false };
    pub(super) const F32: Self = Self::Float(FloatFormat::F32);

    pub(super) fn int(width: u32, signed: bool) -> Self {
        if (1..=64).contains(&width) { Self::Int { width: width as u8, signed } } else { Self::opaque(width) }
    }

    pub(super) fn float(width: u32, encoding: Option<u32>) -> Self {
        match (width, encoding.map(FPEncoding)) {
            (8, Some(FPEncoding::Float8UnsignedE8M0EXT)) => Self::Byte(ByteFormat::PowerOfTwo),
            (8, Some(FPEncoding::MXInt8EXT)) => Self::Byte(ByteFormat::FixedPoint),
            _ => FloatFormat::new(width, encoding).map_or(Self::opaque(width), Self::Float),
        }
    }

    pub(super) fn opaque(width: u32) -> Self {
        Self::Opaque { words: width.div_ceil(32).clamp(1, u16::MAX.into()) as u16 }
    }

    pub(super) fn words(self) -> usize {
        match self {
            Self::Int { width, .. } => width.div_ceil(32).into(),
            Self::Float(format) => format.width().div_ceil(32) as usize,
            Self::Byte(_) => 1,
            Self::Opaque { words } => words.into(),
        }
    }

    /// Appends the words of the number that `text` spells, or says what was expected.
    pub(super) fn parse(self, text: &str, out: &mut Vec<u32>) -> Result<(), String> {
        let bits = match self {
            Self::Int { width, signed } => parse_int(text, width, signed).ok_or_else(|| {
                format!("{} integer of {width} bits", if signed { "a signed" } else { "an unsigned" })
            })?,
            Self::Float(format) => {
                format.parse(text).ok_or_else(|| format!("a float of {} bits", format.width()))?
            }
            Self::Byte(format) => format.parse(text).ok_or("a number that this 8-bit type holds exactly")?,
            Self::Opaque { .. } => return Err("raw words (`!0x1f`) for a number of this type".to_owned()),
        };
        out.extend_from_slice(&[bits as u32, (bits >> 32) as u32][..self.words()]);
        Ok(())
    }

    /// Writes text that assembles to `words` again.
    pub(super) fn write(self, words: &[u32], out: &mut String) {
        let bits = words.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
        let fits = |width: u32| width == 64 || bits >> width == 0;
        let as_signed = if words.len() == 1 { i64::from(bits as i32) } else { bits as i64 };
        match self {
            Self::Int { width, signed: false } if fits(width.into()) => write_unsigned(bits, out),
            Self::Int { width, signed: true } if sign_extend(as_signed as u64, width) == as_signed as u64 => {
                out.push_str(if as_signed < 0 { "-" } else { "" });
                write_unsigned(as_signed.unsigned_abs(), out);
            }
            Self::Byte(format) if fits(8) => format.write(bits as u8, out),
            Self::Float(format) if fits(format.width()) => format.write(bits, out),
            _ => {
                for (index, word) in words.iter().enumerate() {
                    _ = write!(out, "{}!{word:#x}", if index == 0 { "" } else { " " });
                }
            }
        }
    }
}

/// The bits of a float of any width and `FPEncoding`, as the assembler reads it.
pub fn parse_float(text: &str, width: u32, encoding: Option<u32>) -> Option<u64> {
    let mut words = Vec::new();
    NumberType::float(width, encoding).parse(text, &mut words).ok()?;
    Some(words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)))
}

pub(super) fn write_unsigned(value: u64, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(value));
}

fn sign_extend(bits: u64, width: u8) -> u64 {
    ((bits << (64 - width)) as i64 >> (64 - width)) as u64
}

/// Splits off a leading sign, and says whether it was a minus.
pub(super) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

pub(super) fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

/// Decimal, hexadecimal or octal, as in C. Hexadecimal may spell the bits of a negative number.
pub(super) fn parse_int(text: &str, width: u8, signed: bool) -> Option<u64> {
    let (negative, text) = split_sign(text);
    let (digits, radix) = match hex_digits(text) {
        Some(digits) => (digits, 16),
        None => (text, if text.starts_with('0') { 8 } else { 10 }),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let all_ones = u64::MAX >> (64 - width);
    match (signed, negative) {
        (false, true) => None,
        (false, false) => (magnitude <= all_ones).then_some(magnitude),
        (true, true) => (magnitude <= all_ones / 2 + 1).then_some(magnitude.wrapping_neg()),
        (true, false) if radix == 16 => (magnitude <= all_ones).then(|| sign_extend(magnitude, width)),
        (true, false) => (magnitude <= all_ones / 2).then_some(magnitude),
    }
}
