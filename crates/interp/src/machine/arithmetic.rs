//! Steps that the evaluator computes.

use smallvec::SmallVec;
use spirhone_ir::eval::{self, LaneOp, from_f64, to_f64};
use spirhone_ir::{Lanes, Scalar};
use spirhone_spirv::Op;

use super::{Lane, Machine, Settings, Value};
use crate::generate::{mix, unit};
use crate::outcome::Stop;
use crate::program::{Register, VectorStep};

impl Settings {
    fn is_exact(&self) -> bool {
        !self.finite_only && self.jitter == 0
    }

    /// A result as fast math might give it.
    fn loosen(&self, op: Op, scalar: Scalar, to: Register, value: Value) -> Value {
        if !scalar.is_float() {
            return value;
        }
        let number = to_f64(scalar, value.bits);
        let mut value = value.defined_if(number.is_finite() || !self.finite_only);
        if self.jitter == 0 {
            return value;
        }
        // In the top eighth of the exponents, another order of the same operations may overflow.
        let largest = to_f64(scalar, from_f64(scalar, f64::INFINITY) - 1);
        if number.abs() > libm::pow(largest, 0.875) {
            value.bits = from_f64(scalar, number * f64::INFINITY);
            return value;
        }
        // Small whole numbers are mostly exact counts, but a quotient may become a product with a reciprocal.
        let ulp = to_f64(scalar, from_f64(scalar, 1.0) + 1) - 1.0;
        if number.fract() != 0.0 || number.abs() * ulp >= 2.0 || op == Op::FDiv {
            let error = (unit(mix(mix(self.jitter, to.into()), value.bits)) - 0.5) * 8.0 * ulp;
            value.bits = from_f64(scalar, number * (1.0 + error));
        }
        value
    }

    /// A first operand as fast math might take it. The terms of a sum of products may cancel, so that its
    /// error is that of the terms, and no fraction of the result.
    fn loosen_term(&self, op: Op, scalar: Scalar, from: Register, value: Value) -> Value {
        use Op::*;
        let has_terms = matches!(op, GlslFMix | GlslFma | FmaKHR | Dot | GlslCross | GlslDeterminant)
            || matches!(op, VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix);
        if self.jitter != 0 && has_terms { self.loosen(op, scalar, !from, value) } else { value }
    }
}

impl Machine<'_> {
    pub(super) fn lane_op(&mut self, op: LaneOp, to: Register, args: [Register; 4], lanes: &[Lane]) {
        let (garbage, settings) = (self.garbage, self.settings);
        self.registers.compute(to, lanes, |registers, lane| {
            let mut args = args.map(|arg| registers.get(arg, lane));
            args[0] = settings.loosen_term(op.op(), op.operand(), to, args[0]);
            let defined = args.iter().all(|arg| arg.defined);
            op.apply(args.map(|arg| arg.bits)).map_or(garbage, |bits| Value { bits, defined })
        });
        if matches!(op.op(), Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod) {
            self.outcome.bad_division |= lanes.iter().any(|&lane| {
                let [dividend, divisor] = [0, 1].map(|index| self.registers.get(args[index], lane));
                op.apply([dividend.bits, divisor.bits, 0, 0]).is_none() || !divisor.defined
            });
        }
        if !settings.is_exact() {
            let finite =
                |value: Value| !op.operand().is_float() || to_f64(op.operand(), value.bits).is_finite();
            self.registers.compute(to, lanes, |registers, lane| {
                let tame =
                    !settings.finite_only || args[..2].iter().all(|&arg| finite(registers.get(arg, lane)));
                settings.loosen(op.op(), op.result(), to, registers.get(to, lane)).defined_if(tame)
            });
        }
    }

    pub(super) fn float_bits(&mut self, to: Register, from: Register, scalar: Scalar, lanes: &[Lane]) {
        self.registers.compute(to, lanes, |registers, lane| {
            let value = registers.get(from, lane);
            value.defined_if(!to_f64(scalar, value.bits).is_nan())
        });
    }

    pub(super) fn vector_op(&mut self, step: &VectorStep, lanes: &[Lane]) -> Result<(), Stop> {
        let VectorStep { op, to, ref results, ref args } = *step;
        self.spend(lanes.len() * args.iter().map(|arg| 2 * arg.1.len()).sum::<usize>())?;
        let mut operands: SmallVec<[Lanes; 3]> = args.iter().map(|arg| Lanes::splat(arg.0, 0)).collect();
        for &lane in lanes {
            let mut defined = true;
            for (nth, (operand, (shape, registers))) in operands.iter_mut().zip(args).enumerate() {
                for (bits, &register) in operand.bits.iter_mut().zip(registers) {
                    let mut value = self.registers.get(register, lane);
                    if nth == 0 {
                        value = self.settings.loosen_term(op, shape.scalar, register, value);
                    }
                    *bits = value.bits & shape.scalar.mask();
                    defined &= value.defined;
                }
            }
            let members = match results[..] {
                [first, second] => {
                    eval::evaluate_pair(op, [first, second], &operands).ok().map(|[a, b]| [Some(a), Some(b)])
                }
                _ => eval::evaluate(op, results[0], &operands).ok().map(|only| [Some(only), None]),
            };
            let mut register = to;
            for (shape, member) in results.iter().zip(members.as_ref().unwrap_or(&[None, None])) {
                for index in 0..shape.count() {
                    let mut value =
                        member.as_ref().map_or(self.garbage, |m| Value { bits: m.bits[index], defined });
                    if !self.settings.is_exact() {
                        value = self.settings.loosen(op, shape.scalar, register, value);
                    }
                    self.registers.set(register, lane, value);
                    register += 1;
                }
            }
        }
        Ok(())
    }
}
