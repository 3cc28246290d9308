//! Floats of every width, computed as `f64`.
//!
//! An `f64` has more than twice the precision of the narrower types, so rounding its sum, product,
//! quotient or square root again gives the correctly rounded narrow result.

use half::f16;

use crate::Scalar;

/// The number that `bits` hold as a float of type `scalar`.
#[inline]
pub fn to_f64(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F32 => f64::from(f32::from_bits(bits as u32)),
        Scalar::F16 => f16::from_bits(bits as u16).to_f64_const(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the float of type `scalar` that is nearest to `value`.
#[inline]
pub fn from_f64(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        // Hosts disagree on the sign and payload of a computed NaN.
        Scalar::F32 if value.is_nan() => 0x7fc0_0000,
        Scalar::F16 if value.is_nan() => 0x7e00,
        _ if value.is_nan() => 0x7ff8 << 48,
        Scalar::F32 => u64::from((value as f32).to_bits()),
        Scalar::F16 => u64::from(f16::from_f32_const(round_to_odd(value)).to_bits()),
        _ => value.to_bits(),
    }
}

/// Narrows so that a second rounding is still correct. `f16::from_f64` drops the low bits instead.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || nearest.is_infinite() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// Arithmetic that rounds to one float type after each step.
#[derive(Clone, Copy)]
pub(super) struct Rounded(pub Scalar);

impl Rounded {
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        to_f64(self.0, from_f64(self.0, value))
    }

    pub fn add(self, x: f64, y: f64) -> f64 {
        self.round(x + y)
    }

    pub fn sub(self, x: f64, y: f64) -> f64 {
        self.round(x - y)
    }

    pub fn mul(self, x: f64, y: f64) -> f64 {
        self.round(x * y)
    }

    /// The sum of the products, in order. It starts from -0, which changes no first term.
    pub fn dot(self, count: usize, pair: impl Fn(usize) -> (f64, f64)) -> f64 {
        (0..count).map(pair).fold(-0.0, |sum, (x, y)| self.add(sum, self.mul(x, y)))
    }

    /// `x - y * whole(x / y)`, which is how drivers compute both remainders.
    pub fn remainder<const STRICT: bool>(self, x: f64, y: f64, whole: fn(f64) -> f64) -> Option<f64> {
        let quotient = self.round(x / y);
        // Past this the quotient has no fraction left, and the result is rounding noise.
        let limit = match self.0 {
            Scalar::F16 => 1u64 << 11,
            Scalar::F32 => 1 << 24,
            _ => 1 << 53,
        };
        (!STRICT || y.is_finite() && quotient.abs() < limit as f64).then(|| x - self.mul(y, whole(quotient)))
    }
}

/// The lesser operand, with -0 below +0. A NaN loses to a number.
pub(super) fn min(x: f64, y: f64) -> f64 {
    if x.is_nan() || y < x || (y == x && y.is_sign_negative()) { y } else { x }
}

pub(super) fn max(x: f64, y: f64) -> f64 {
    -min(-x, -y)
}
