//! Floats of every width as text. Hexadecimal spells infinities and NaNs with the exponent one past the
//! largest finite one, so that every bit pattern has a spelling.

use std::fmt::Write;

use super::number::{hex_digits, split_sign};
use crate::FPEncoding;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct FloatFormat {
    exponent_bits: u8,
    fraction_bits: u8,
    /// How many bit patterns at the top are infinities and NaNs.
    non_finite: u64,
}

impl FloatFormat {
    pub(super) const F32: Self = Self::ieee(8, 23);
    const F64: Self = Self::ieee(11, 52);

    const fn ieee(exponent_bits: u8, fraction_bits: u8) -> Self {
        Self { exponent_bits, fraction_bits, non_finite: 1 << fraction_bits }
    }

    pub(super) fn new(width: u32, encoding: Option<u32>) -> Option<Self> {
        Some(match (width, encoding.map(FPEncoding)) {
            (16, None) => Self::ieee(5, 10),
            (32, None) => Self::F32,
            (64, None) => Self::F64,
            (16, Some(FPEncoding::BFloat16KHR)) => Self::ieee(8, 7),
            (8, Some(FPEncoding::Float8E5M2EXT)) => Self::ieee(5, 2),
            (8, Some(FPEncoding::Float8E4M3EXT)) => Self { non_finite: 1, ..Self::ieee(4, 3) },
            (6, Some(FPEncoding::Float6E2M3EXT)) => Self { non_finite: 0, ..Self::ieee(2, 3) },
            (6, Some(FPEncoding::Float6E3M2EXT)) => Self { non_finite: 0, ..Self::ieee(3, 2) },
            (4, Some(FPEncoding::Float4E2M1EXT)) => Self { non_finite: 0, ..Self::ieee(2, 1) },
            _ => return None,
        })
    }

    pub(super) fn width(self) -> u32 {
        (1 + self.exponent_bits + self.fraction_bits).into()
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The lowest bit pattern above the finite numbers.
    fn overflow(self) -> u64 {
        self.sign_bit() - self.non_finite
    }

    /// The magnitude of `bits` as `significand * 2^exponent`.
    fn decode(self, bits: u64) -> (u64, i64) {
        let one = 1 << self.fraction_bits;
        let (biased, fraction) = ((bits & !self.sign_bit()) / one, bits % one);
        let exponent = biased.max(1) as i64 - self.bias() - i64::from(self.fraction_bits);
        (if biased == 0 { fraction } else { one | fraction }, exponent)
    }

    /// The bits of `significand * 2^exponent`, rounded toward zero as spirv-as rounds.
    fn encode(self, significand: u64, exponent: i64) -> u64 {
        let Some(top) = significand.checked_ilog2() else { return 0 };
        let biased = exponent + i64::from(top) + self.bias();
        if biased >= 1 << self.exponent_bits {
            return self.overflow();
        }
        let dropped = 63 - i64::from(self.fraction_bits) + (1 - biased).max(0);
        let kept = (significand << (63 - top)).unbounded_shr(dropped.min(64) as u32);
        // A normal number's leading one carries into the exponent.
        ((biased.max(1) as u64 - 1) << self.fraction_bits) + kept
    }

    pub(super) fn parse(self, text: &str) -> Option<u64> {
        let (negative, text) = split_sign(text);
        let magnitude = match hex_digits(text) {
            Some(digits) => {
                parse_hex(digits).map(|(significand, exponent)| self.encode(significand, exponent))?
            }
            None if !text.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
            None if self == Self::F64 => text.parse().ok().filter(|value: &f64| value.is_finite())?.to_bits(),
            None => {
                let single = text.parse().ok().filter(|value: &f32| value.is_finite())?;
                let (significand, exponent) = Self::F32.decode(single.to_bits().into());
                Some(self.encode(significand, exponent)).filter(|&bits| bits < self.overflow())?
            }
        };
        (magnitude < self.sign_bit()).then_some(magnitude | if negative { self.sign_bit() } else { 0 })
    }

    pub(super) fn write(self, bits: u64, out: &mut String) {
        out.push_str(if bits & self.sign_bit() != 0 { "-" } else { "" });
        let bits = bits & !self.sign_bit();
        let ordinary = bits == 0 || (1 << self.fraction_bits..self.overflow()).contains(&bits);
        match self {
            Self::F32 if ordinary => write_decimal(f32::from_bits(bits as u32).into(), 9, out),
            Self::F64 if ordinary => write_decimal(f64::from_bits(bits), 17, out),
            _ => write_hex(self.decode(bits), out),
        }
    }
}

/// The two 8-bit formats that are not a sign, an exponent and a fraction. Every value has one exact spelling.
#[derive(Clone, Copy)]
pub(super) enum ByteFormat {
    /// E8M0: only an exponent.
    PowerOfTwo,
    /// MXInt8: a signed count of sixty-fourths.
    FixedPoint,
}

impl ByteFormat {
    fn value(self, bits: u8) -> f64 {
        match self {
            Self::PowerOfTwo => f64::from_bits((u64::from(bits) + 1023 - 127) << 52),
            Self::FixedPoint => f64::from(bits as i8) / 64.0,
        }
    }

    pub(super) fn parse(self, text: &str) -> Option<u64> {
        let wanted = f64::from_bits(FloatFormat::F64.parse(text)?);
        (0..=u8::MAX).find(|&bits| self.value(bits) == wanted).map(u64::from)
    }

    pub(super) fn write(self, bits: u8, out: &mut String) {
        let value = self.value(bits);
        out.push_str(if value < 0.0 { "-" } else { "" });
        write_hex(FloatFormat::F64.decode(value.to_bits()), out);
    }
}

/// Reads `1.8p+3` as a significand and a power of two.
fn parse_hex(text: &str) -> Option<(u64, i64)> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = digit.to_digit(16)?;
        match significand.leading_zeros() {
            4.. => significand = significand << 4 | u64::from(digit),
            _ => exponent += 4,
        }
    }
    Some((significand, exponent))
}

fn write_hex((significand, exponent): (u64, i64), out: &mut String) {
    let Some(top) = significand.checked_ilog2() else { return out.push_str("0x0p+0") };
    _ = write!(out, "0x1.{:016x}", significand.unbounded_shl(64 - top));
    trim_fraction(out);
    _ = write!(out, "p{:+}", exponent + i64::from(top));
}

/// C's `%g` with `digits` significant digits.
fn write_decimal(value: f64, digits: i32, out: &mut String) {
    if value < 1e9 && value.fract() == 0.0 {
        return super::number::write_unsigned(value as u64, out);
    }
    let scientific = format!("{value:.*e}", digits as usize - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if !(-4..digits).contains(&exponent) {
        out.push_str(mantissa);
        trim_fraction(out);
        _ = write!(out, "e{exponent:+03}");
    } else {
        let decimals = (digits - 1 - exponent) as usize;
        _ = write!(out, "{value:.decimals$}");
        if decimals > 0 {
            trim_fraction(out);
        }
    }
}

fn trim_fraction(out: &mut String) {
    out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(format: FloatFormat, bits: u64) -> String {
        let mut out = String::new();
        format.write(bits, &mut out);
        out
    }

    #[test]
    fn every_narrow_float_and_a_spread_of_wide_ones_round_trip() {
        let encodings = [None]
            .into_iter()
            .chain(crate::OperandKind::FPEncoding.enumerants().iter().map(|e| Some(e.value)));
        for format in
            encodings.flat_map(|encoding| (4..=64).filter_map(move |width| FloatFormat::new(width, encoding)))
        {
            let width = format.width();
            for index in 0..1u64 << width.min(16) {
                let bits = index.wrapping_mul(0x9e37_79b9_7f4a_7c15) & u64::MAX >> (64 - width);
                assert_eq!(format.parse(&text(format, bits)), Some(bits), "{}", text(format, bits));
            }
        }
    }

    #[test]
    fn singles_are_spelled_as_spirv_dis_spells_them() {
        for (value, expected) in [
            (0.1, "0.100000001"),
            (-0.0, "-0"),
            (1e10, "1e+10"),
            (1e-5, "9.99999975e-06"),
            (1e-40, "0x1.16c2p-133"),
            (f32::NEG_INFINITY, "-0x1p+128"),
            (f32::from_bits(0x7fc0_0000), "0x1.8p+128"),
        ] {
            assert_eq!(text(FloatFormat::F32, f32::to_bits(value).into()), expected);
        }
    }

    #[test]
    fn halves_round_toward_zero_and_refuse_overflow() {
        let half = FloatFormat::ieee(5, 10);
        assert_eq!(half.parse("0.99999"), Some(0x3bff));
        assert_eq!(half.parse("1e-7"), Some(1));
        assert_eq!(half.parse("70000"), None);
        assert_eq!(half.parse("inf"), None);
    }
}
