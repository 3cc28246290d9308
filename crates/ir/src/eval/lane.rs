//! Instructions that compute each component from the same component of their operands.

use std::f64::consts::PI;

use spirhone_spirv::Op;

use super::float::{Rounded, from_f64, max, min, to_f64};
use crate::{Scalar, Shape};

/// The types that an opcode takes and gives.
#[derive(Clone, Copy, Debug)]
enum Signature {
    /// This many operands of the result's type.
    Int(u8),
    Float(u8),
    Bool(u8),
    IntCompare,
    /// This many operands of one float type, giving a boolean.
    FloatTest(u8),
    Shift,
    /// This many operands of the result's type, then a scalar offset and count.
    BitField(u8),
    IntToInt,
    IntToFloat,
    FloatToInt,
    FloatToFloat,
    Ldexp,
    TimesScalar,
    Select,
}

#[rustfmt::skip]
const fn signature(op: Op) -> Option<Signature> {
    use Op::*;
    Some(match op {
        SNegate | Not | BitReverse | GlslSAbs | GlslSSign | GlslFindILsb | GlslFindSMsb
        | GlslFindUMsb => Signature::Int(1),
        IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod | BitwiseOr | BitwiseXor | BitwiseAnd
        | GlslUMin | GlslSMin | GlslUMax | GlslSMax => Signature::Int(2),
        GlslUClamp | GlslSClamp => Signature::Int(3),
        FNegate | QuantizeToF16 | GlslRound | GlslRoundEven | GlslTrunc | GlslFAbs | GlslFSign
        | GlslFloor | GlslCeil | GlslFract | GlslRadians | GlslDegrees | GlslSin | GlslCos | GlslTan
        | GlslAsin | GlslAcos | GlslAtan | GlslSinh | GlslCosh | GlslTanh | GlslAsinh | GlslAcosh
        | GlslAtanh | GlslExp | GlslLog | GlslExp2 | GlslLog2 | GlslSqrt
        | GlslInverseSqrt => Signature::Float(1),
        FAdd | FSub | FMul | FDiv | FRem | FMod | GlslAtan2 | GlslPow | GlslFMin | GlslFMax
        | GlslNMin | GlslNMax | GlslStep => Signature::Float(2),
        GlslFClamp | GlslNClamp | GlslFMix | GlslSmoothStep | GlslFma | FmaKHR => Signature::Float(3),
        LogicalNot => Signature::Bool(1),
        LogicalEqual | LogicalNotEqual | LogicalOr | LogicalAnd => Signature::Bool(2),
        IEqual | INotEqual | UGreaterThan | SGreaterThan | UGreaterThanEqual | SGreaterThanEqual
        | ULessThan | SLessThan | ULessThanEqual | SLessThanEqual => Signature::IntCompare,
        IsNan | IsInf | IsFinite | SignBitSet => Signature::FloatTest(1),
        FOrdEqual | FUnordEqual | FOrdNotEqual | FUnordNotEqual | FOrdLessThan | FUnordLessThan
        | FOrdGreaterThan | FUnordGreaterThan | FOrdLessThanEqual | FUnordLessThanEqual
        | FOrdGreaterThanEqual | FUnordGreaterThanEqual | Ordered | Unordered => Signature::FloatTest(2),
        ShiftRightLogical | ShiftRightArithmetic | ShiftLeftLogical => Signature::Shift,
        BitFieldSExtract | BitFieldUExtract => Signature::BitField(1),
        BitFieldInsert => Signature::BitField(2),
        UConvert | SConvert | BitCount => Signature::IntToInt,
        ConvertSToF | ConvertUToF => Signature::IntToFloat,
        ConvertFToS | ConvertFToU => Signature::FloatToInt,
        FConvert => Signature::FloatToFloat,
        GlslLdexp => Signature::Ldexp,
        VectorTimesScalar | MatrixTimesScalar => Signature::TimesScalar,
        Select => Signature::Select,
        _ => return None,
    })
}

/// A component-wise instruction whose types have been checked, ready to run on many components.
#[derive(Clone, Copy, Debug)]
pub struct LaneOp {
    op: Op,
    signature: Signature,
    result: Scalar,
    first: Scalar,
    last: Scalar,
}

impl LaneOp {
    pub const fn supports(op: Op) -> bool {
        signature(op).is_some()
    }

    /// `None` unless `op` is component-wise and the shapes suit it. A scalar operand of a wider
    /// result stands for every component.
    pub fn new(op: Op, result: Shape, args: &[Shape]) -> Option<Self> {
        let signature = signature(op)?;
        let (&first, &last) = (args.first()?, args.last()?);
        let (to, from) = (result.scalar, first.scalar);
        let all = |count: u8, shape: Shape| args.len() == count.into() && args.iter().all(|&a| a == shape);
        let of = |scalar: Scalar| Shape { scalar, ..result };
        let int_second = || args == [result, of(last.scalar)] && last.scalar.is_int();
        let well_typed = match signature {
            Signature::Int(count) => to.is_int() && all(count, result),
            Signature::Float(count) => to.is_float() && all(count, result),
            Signature::Bool(count) => to == Scalar::Bool && all(count, result),
            Signature::IntCompare => to == Scalar::Bool && from.is_int() && all(2, of(from)),
            Signature::FloatTest(count) => to == Scalar::Bool && from.is_float() && all(count, of(from)),
            Signature::Shift => to.is_int() && int_second(),
            Signature::Ldexp => to.is_float() && int_second(),
            Signature::BitField(count) => {
                let (values, range) = args.split_at_checked(count.into())?;
                to.is_int()
                    && values.iter().all(|&value| value == result)
                    && range.len() == 2
                    && range.iter().all(|bound| bound.count() == 1 && bound.scalar.is_int())
            }
            Signature::IntToInt => from.is_int() && to.is_int() && all(1, of(from)),
            Signature::IntToFloat => from.is_int() && to.is_float() && all(1, of(from)),
            Signature::FloatToInt => from.is_float() && to.is_int() && all(1, of(from)),
            Signature::FloatToFloat => from.is_float() && to.is_float() && all(1, of(from)),
            Signature::TimesScalar => to.is_float() && args == [result, Shape::scalar(to)],
            Signature::Select => {
                (first == of(Scalar::Bool) || first == Shape::scalar(Scalar::Bool))
                    && args[1..] == [result, result]
            }
        };
        well_typed.then_some(Self { op, signature, result: to, first: from, last: last.scalar })
    }

    pub fn op(self) -> Op {
        self.op
    }

    pub fn result(self) -> Scalar {
        self.result
    }

    /// The type of the first operand.
    pub fn operand(self) -> Scalar {
        self.first
    }

    /// One component of the result, or `None` where it is undefined. Operands are zero-extended, and
    /// those that the opcode does not take are ignored.
    #[inline]
    pub fn apply(self, args: [u64; 4]) -> Option<u64> {
        self.compute::<true>(args)
    }

    /// Like [`Self::apply`], for a caller that stands in for a device. Where the result is undefined or
    /// left to the driver, it is what the usual formula gives, or else zero.
    #[inline]
    pub fn apply_anyway(self, args: [u64; 4]) -> u64 {
        self.compute::<false>(args).unwrap_or(0)
    }

    #[inline]
    fn compute<const STRICT: bool>(self, args: [u64; 4]) -> Option<u64> {
        let [a, b, c, _] = args;
        let (to, from) = (self.result, self.first);
        Some(match self.signature {
            Signature::Float(_) | Signature::TimesScalar => match self.op {
                Op::FNegate => a ^ to.sign_bit(),
                Op::GlslFAbs => a & !to.sign_bit(),
                op => from_f64(to, float::<STRICT>(op, to, to_f64(to, a), to_f64(to, b), to_f64(to, c))?),
            },
            Signature::FloatTest(_) => float_test(self.op, to_f64(from, a), to_f64(from, b))?.into(),
            Signature::Select => {
                if a != 0 {
                    b
                } else {
                    c
                }
            }
            Signature::FloatToFloat => from_f64(to, to_f64(from, a)),
            Signature::FloatToInt => float_to_int(self.op == Op::ConvertFToS, to, to_f64(from, a))?,
            Signature::IntToFloat => {
                let value = if self.op == Op::ConvertSToF { from.signed(a).into() } else { i128::from(a) };
                // By way of f64 a 64-bit integer would round twice. What f64 rounds, f16 overflows.
                from_f64(to, if to == Scalar::F32 { f64::from(value as f32) } else { value as f64 })
            }
            Signature::Ldexp => {
                let exponent = self.last.signed(b).clamp(-5000, 5000) as i32;
                let x = to_f64(to, a);
                let scaled = Rounded(to).round(libm::scalbn(x, exponent));
                let largest = if to == Scalar::F64 { 1024 } else { 128 };
                if exponent > largest || (scaled.is_infinite() && x.is_finite()) {
                    return None;
                }
                from_f64(to, scaled)
            }
            _ => integer(self.op, from, args)? & to.mask(),
        })
    }
}

#[inline]
fn integer(op: Op, ty: Scalar, [a, b, c, d]: [u64; 4]) -> Option<u64> {
    use Op::*;
    let (x, y, z) = (ty.signed(a), ty.signed(b), ty.signed(c));
    let width = u64::from(ty.bits());
    let divisible = || (b != 0 && (a != ty.sign_bit() || y != -1)).then_some(());
    let highest_bit = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    let field = |offset: u64, count: u64| {
        (offset.saturating_add(count) <= width).then(|| ((1u128 << count) - 1) as u64)
    };
    Some(match op {
        IAdd => a.wrapping_add(b),
        ISub => a.wrapping_sub(b),
        IMul => a.wrapping_mul(b),
        SNegate => a.wrapping_neg(),
        UDiv => a.checked_div(b)?,
        UMod => a.checked_rem(b)?,
        SDiv => divisible().map(|()| x / y)? as u64,
        SRem => divisible().map(|()| x % y)? as u64,
        SMod => {
            let rest = divisible().map(|()| x % y)?;
            (if rest != 0 && (rest < 0) != (y < 0) { rest + y } else { rest }) as u64
        }
        Not | LogicalNot => !a,
        BitwiseOr | LogicalOr => a | b,
        BitwiseAnd | LogicalAnd => a & b,
        BitwiseXor | LogicalNotEqual => a ^ b,
        ShiftLeftLogical => (b < width).then(|| a << b)?,
        ShiftRightLogical => (b < width).then(|| a >> b)?,
        ShiftRightArithmetic => (b < width).then(|| x >> b)? as u64,
        BitReverse => a.reverse_bits() >> (64 - width),
        BitCount => a.count_ones().into(),
        BitFieldUExtract => field(b, c)? & a.wrapping_shr(b as u32),
        BitFieldSExtract => {
            let mask = field(b, c)?;
            let bits = a.wrapping_shr(b as u32) & mask;
            if bits > mask >> 1 { bits | !mask } else { bits }
        }
        BitFieldInsert => {
            let mask = field(c, d)?.wrapping_shl(c as u32);
            a & !mask | b.wrapping_shl(c as u32) & mask
        }
        IEqual | LogicalEqual => (a == b).into(),
        INotEqual => (a != b).into(),
        UGreaterThan => (a > b).into(),
        SGreaterThan => (x > y).into(),
        UGreaterThanEqual => (a >= b).into(),
        SGreaterThanEqual => (x >= y).into(),
        ULessThan => (a < b).into(),
        SLessThan => (x < y).into(),
        ULessThanEqual => (a <= b).into(),
        SLessThanEqual => (x <= y).into(),
        UConvert => a,
        SConvert => x as u64,
        GlslSAbs => x.unsigned_abs(),
        GlslSSign => x.signum() as u64,
        GlslUMin => a.min(b),
        GlslUMax => a.max(b),
        GlslSMin => x.min(y) as u64,
        GlslSMax => x.max(y) as u64,
        GlslUClamp => (b <= c).then(|| a.clamp(b, c))?,
        GlslSClamp => (y <= z).then(|| x.clamp(y, z))? as u64,
        GlslFindILsb => highest_bit(a & a.wrapping_neg()),
        GlslFindUMsb => highest_bit(a),
        GlslFindSMsb => highest_bit((x ^ (x >> 63)) as u64),
        _ => return None,
    })
}

/// The result before its last rounding.
#[inline]
fn float<const STRICT: bool>(op: Op, ty: Scalar, x: f64, y: f64, z: f64) -> Option<f64> {
    use Op::*;
    let r = Rounded(ty);
    let unless = |undefined: bool, value: f64| (!(STRICT && undefined)).then_some(value);
    Some(match op {
        FAdd => x + y,
        FSub => x - y,
        FMul | VectorTimesScalar | MatrixTimesScalar => x * y,
        FDiv => x / y,
        FRem => r.remainder::<STRICT>(x, y, libm::trunc)?,
        FMod => r.remainder::<STRICT>(x, y, libm::floor)?,
        GlslFma | FmaKHR if ty == Scalar::F32 => libm::fmaf(x as f32, y as f32, z as f32).into(),
        GlslFma | FmaKHR => libm::fma(x, y, z),
        QuantizeToF16 if x.abs() < half::f16::MIN_POSITIVE.to_f64_const() => libm::copysign(0.0, x),
        QuantizeToF16 => Rounded(Scalar::F16).round(x),
        GlslRound => unless((x - libm::trunc(x)).abs() == 0.5, libm::roundeven(x))?,
        GlslRoundEven => libm::roundeven(x),
        GlslTrunc => libm::trunc(x),
        GlslFloor => libm::floor(x),
        GlslCeil => libm::ceil(x),
        GlslFract => x - libm::floor(x),
        GlslFSign => unless(x.is_nan(), if x == 0.0 { 0.0 } else { x.signum() })?,
        GlslRadians => x * r.round(PI / 180.0),
        GlslDegrees => x * r.round(180.0 / PI),
        GlslSin => libm::sin(x),
        GlslCos => libm::cos(x),
        GlslTan => libm::tan(x),
        GlslAsin => unless(x.abs() > 1.0, libm::asin(x))?,
        GlslAcos => unless(x.abs() > 1.0, libm::acos(x))?,
        GlslAtan => libm::atan(x),
        GlslAtan2 => unless(x == 0.0 && y == 0.0, libm::atan2(x, y))?,
        GlslSinh => libm::sinh(x),
        GlslCosh => libm::cosh(x),
        GlslTanh => libm::tanh(x),
        GlslAsinh => libm::asinh(x),
        GlslAcosh => unless(x < 1.0, libm::acosh(x))?,
        GlslAtanh => unless(x.abs() >= 1.0, libm::atanh(x))?,
        GlslPow => {
            // Drivers compute exp2(y * log2(x)), which is NaN where C's pow makes an exception.
            let exception = (x == 1.0 && !y.is_finite()) || (y == 0.0 && !x.is_finite());
            unless(x < 0.0 || (x == 0.0 && y <= 0.0) || exception, libm::pow(x.abs(), y))?
        }
        GlslExp => libm::exp(x),
        GlslExp2 => libm::exp2(x),
        GlslLog => unless(x <= 0.0, libm::log(x))?,
        GlslLog2 => unless(x <= 0.0, libm::log2(x))?,
        GlslSqrt => unless(x < 0.0, libm::sqrt(x))?,
        GlslInverseSqrt => unless(x <= 0.0, 1.0 / libm::sqrt(x))?,
        GlslFMin => unless(x.is_nan() || y.is_nan(), min(x, y))?,
        GlslFMax => unless(x.is_nan() || y.is_nan(), max(x, y))?,
        GlslFClamp => unless(y > z || x.is_nan() || y.is_nan() || z.is_nan(), min(max(x, y), z))?,
        GlslNMin => min(x, y),
        GlslNMax => max(x, y),
        GlslNClamp => unless(y > z, min(max(x, y), z))?,
        GlslFMix => r.mul(x, r.sub(1.0, z)) + r.mul(y, z),
        GlslStep => unless(x.is_nan() || y.is_nan(), if y < x { 0.0 } else { 1.0 })?,
        GlslSmoothStep => {
            let t = r.round(r.sub(z, x) / r.sub(y, x)).clamp(0.0, 1.0);
            unless(x >= y || t.is_nan(), r.mul(t, t) * r.sub(3.0, 2.0 * t))?
        }
        _ => return None,
    })
}

#[inline]
fn float_test(op: Op, x: f64, y: f64) -> Option<bool> {
    use Op::*;
    let unordered = x.is_nan() || y.is_nan();
    Some(match op {
        IsNan => x.is_nan(),
        IsInf => x.is_infinite(),
        IsFinite => x.is_finite(),
        SignBitSet => x.is_sign_negative(),
        Ordered => !unordered,
        Unordered => unordered,
        FOrdEqual => x == y,
        FOrdNotEqual => x != y && !unordered,
        FOrdLessThan => x < y,
        FOrdGreaterThan => x > y,
        FOrdLessThanEqual => x <= y,
        FOrdGreaterThanEqual => x >= y,
        FUnordEqual => x == y || unordered,
        FUnordNotEqual => x != y,
        FUnordLessThan => x < y || unordered,
        FUnordGreaterThan => x > y || unordered,
        FUnordLessThanEqual => x <= y || unordered,
        FUnordGreaterThanEqual => x >= y || unordered,
        _ => return None,
    })
}

fn float_to_int(signed: bool, to: Scalar, value: f64) -> Option<u64> {
    let (whole, half_range) = (libm::trunc(value), to.sign_bit() as f64);
    if signed {
        (-half_range..half_range).contains(&whole).then_some(whole as i64 as u64 & to.mask())
    } else {
        (0.0..2.0 * half_range).contains(&whole).then_some(whole as u64)
    }
}
