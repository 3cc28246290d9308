//! Instructions whose result is a struct of two members.

use spirhone_spirv::Op;

use super::float::{from_f64, to_f64};
use super::{Unknown, fits, require, try_lanes};
use crate::{Lanes, Shape};

/// Whether [`evaluate_pair`] handles `op`.
pub const fn supports_pair(op: Op) -> bool {
    use Op::*;
    matches!(op, IAddCarry | ISubBorrow | UMulExtended | SMulExtended | GlslModfStruct | GlslFrexpStruct)
}

/// Computes both members, whose shapes are `result`.
pub fn evaluate_pair(op: Op, result: [Shape; 2], args: &[Lanes]) -> Result<[Lanes; 2], Unknown> {
    let [first, second] = result;
    let ty = first.scalar;
    require(supports_pair(op) && fits(first) && args.iter().all(|arg| arg.shape == first))?;
    require(match op {
        Op::GlslModfStruct => ty.is_float() && args.len() == 1 && second == first,
        Op::GlslFrexpStruct => {
            ty.is_float() && args.len() == 1 && second.scalar.is_int() && second.count() == first.count()
        }
        _ => ty.is_int() && args.len() == 2 && second == first,
    })?;
    let members = |lane: usize| {
        let (a, b) = (args[0].bits[lane], args[args.len() - 1].bits[lane]);
        let halves = |wide: u128| (wide as u64, (wide >> ty.bits()) as u64);
        Some(match op {
            Op::IAddCarry => halves(u128::from(a) + u128::from(b)),
            Op::ISubBorrow => (a.wrapping_sub(b), (a < b).into()),
            Op::UMulExtended => halves(u128::from(a) * u128::from(b)),
            Op::SMulExtended => halves((i128::from(ty.signed(a)) * i128::from(ty.signed(b))) as u128),
            Op::GlslModfStruct => {
                let (fraction, whole) = libm::modf(to_f64(ty, a));
                (from_f64(ty, fraction), from_f64(ty, whole))
            }
            _ => {
                let (significand, exponent) = libm::frexp(Some(to_f64(ty, a)).filter(|x| x.is_finite())?);
                (from_f64(ty, significand), exponent as u64)
            }
        })
    };
    Ok([try_lanes(first, |lane| Some(members(lane)?.0))?, try_lanes(second, |lane| Some(members(lane)?.1))?])
}
