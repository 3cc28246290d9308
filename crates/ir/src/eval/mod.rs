//! The one evaluator: what pure numeric instructions compute.
//!
//! Results are the same on every host. Floats round to nearest even, keep denormals, and give one
//! canonical NaN. Inexact functions come from `libm`, or from the formula that Vulkan derives their
//! precision from, rounded at each step as a driver would.

mod float;
mod lane;
mod pair;
#[cfg(test)]
mod tests;
mod vector;

use spirhone_spirv::Op;

use crate::{Lanes, Shape};
pub use float::{from_f64, to_f64};
pub use lane::LaneOp;
pub use pair::{evaluate_pair, supports_pair};

/// Why an instruction has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// The opcode is not handled, or the shapes do not suit it.
    Unsupported,
    /// The specification gives no one result for these operands. That includes results that a driver
    /// chooses from a few, such as `Round(0.5)`, so the instruction may not become `OpUndef`.
    Undefined,
}

/// Whether [`evaluate`] handles `op` for operands of the right shapes.
pub const fn supports(op: Op) -> bool {
    LaneOp::supports(op) || vector::supports(op)
}

/// Computes `op` on its value operands. Literals, such as a packed vector format, are left out.
pub fn evaluate(op: Op, result: Shape, args: &[Lanes]) -> Result<Lanes, Unknown> {
    if !fits(result) || !args.iter().all(|arg| fits(arg.shape)) {
        return Err(Unknown::Unsupported);
    }
    if !LaneOp::supports(op) {
        return vector::evaluate(op, result, args);
    }
    let shapes: smallvec::SmallVec<[Shape; 4]> = args.iter().map(|arg| arg.shape).collect();
    let lane_op = LaneOp::new(op, result, &shapes).ok_or(Unknown::Unsupported)?;
    try_lanes(result, |lane| {
        let mut operands = [0; 4];
        for (operand, arg) in operands.iter_mut().zip(args) {
            *operand = arg.bits[if arg.shape.count() == 1 { 0 } else { lane }];
        }
        lane_op.apply(operands)
    })
}

fn fits(shape: Shape) -> bool {
    (1..=Lanes::MAX).contains(&shape.count())
}

fn try_lanes(shape: Shape, mut lane: impl FnMut(usize) -> Option<u64>) -> Result<Lanes, Unknown> {
    let mut defined = true;
    let lanes = Lanes::from_fn(shape, |index| {
        let bits = lane(index);
        defined &= bits.is_some();
        bits.unwrap_or(0)
    });
    if defined { Ok(lanes) } else { Err(Unknown::Undefined) }
}

fn require(well_typed: bool) -> Result<(), Unknown> {
    if well_typed { Ok(()) } else { Err(Unknown::Unsupported) }
}

/// The commonest case by far, without the cost of whole [`Lanes`]. `None` says nothing about the others.
#[inline]
pub fn on_two_integers(op: Op, result: Shape, [a, b]: [(Shape, u64); 2]) -> Option<u64> {
    let suits = |shape: &Shape| shape.count() == 1 && !shape.scalar.is_float();
    [result, a.0, b.0]
        .iter()
        .all(suits)
        .then(|| LaneOp::new(op, result, &[a.0, b.0])?.apply([a.1, b.1, 0, 0]))?
}
