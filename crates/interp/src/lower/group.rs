//! Instructions that involve other invocations.

use spirhone_ir::eval::{LaneOp, from_f64};
use spirhone_ir::{Scalar, Shape};
use spirhone_spirv::{Class, GroupOperation, Op, Scope};

use super::{Lowerer, Operation, Result};
use crate::program::{GroupStep, Register, Step, ZERO};

/// How a reduction combines two values, and the value that changes nothing.
fn reduction(op: Op, scalar: Scalar) -> Option<(Op, u64)> {
    use Op::*;
    let float = |value: f64| from_f64(scalar, value);
    Some(match op {
        GroupNonUniformIAdd => (IAdd, 0),
        GroupNonUniformFAdd => (FAdd, 0),
        GroupNonUniformIMul => (IMul, 1),
        GroupNonUniformFMul => (FMul, float(1.0)),
        GroupNonUniformSMin => (GlslSMin, scalar.mask() >> 1),
        GroupNonUniformUMin => (GlslUMin, scalar.mask()),
        GroupNonUniformFMin => (GlslNMin, float(f64::INFINITY)),
        GroupNonUniformSMax => (GlslSMax, scalar.sign_bit()),
        GroupNonUniformUMax => (GlslUMax, 0),
        GroupNonUniformFMax => (GlslNMax, float(f64::NEG_INFINITY)),
        GroupNonUniformBitwiseAnd => (BitwiseAnd, scalar.mask()),
        GroupNonUniformBitwiseOr => (BitwiseOr, 0),
        GroupNonUniformBitwiseXor => (BitwiseXor, 0),
        GroupNonUniformLogicalAnd | GroupNonUniformAll | GroupNonUniformQuadAllKHR | SubgroupAllKHR => {
            (LogicalAnd, 1)
        }
        GroupNonUniformLogicalOr | GroupNonUniformAny | GroupNonUniformQuadAnyKHR | SubgroupAnyKHR => {
            (LogicalOr, 0)
        }
        GroupNonUniformLogicalXor => (LogicalNotEqual, 0),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn group(&mut self, operation: Operation) -> Result<Option<Vec<Register>>> {
        use Op::*;
        let Operation { op, args, .. } = operation;
        let step = match op {
            ControlBarrier => Step::Barrier {
                subgroup: self.known_scalar(operation.arg(0)?)? == u64::from(Scope::Subgroup.0),
            },
            DemoteToHelperInvocation => Step::Demote,
            IsHelperInvocationEXT => return Ok(Some(vec![self.compute(|to| Step::IsHelper { to })])),
            _ if op.info().class == Class::Derivative => {
                let values = self.typed(operation.arg(0)?)?;
                self.count_arithmetic(values.len());
                let derive = |(from, scalar)| self.compute(|to| Step::Derivative { op, to, from, scalar });
                return Ok(Some(values.into_iter().map(derive).collect()));
            }
            GroupNonUniformPartitionEXT => return Ok(None),
            _ if operation.lits.first().is_some_and(|&kind| kind > GroupOperation::ClusteredReduce.0) => {
                return Ok(None);
            }
            SubgroupBallotKHR
            | SubgroupFirstInvocationKHR
            | SubgroupAllKHR
            | SubgroupAnyKHR
            | SubgroupAllEqualKHR
            | SubgroupReadInvocationKHR
            | GroupNonUniformQuadAllKHR
            | GroupNonUniformQuadAnyKHR => {
                return self.subgroup(operation).map(Some);
            }
            _ if op.info().class == Class::NonUniform || op == GroupNonUniformRotateKHR => {
                // The scope is always the subgroup.
                return self.subgroup(Operation { args: &args[1..], ..operation }).map(Some);
            }
            _ => return Ok(None),
        };
        self.emit(step);
        Ok(Some(Vec::new()))
    }

    fn subgroup(&mut self, operation: Operation) -> Result<Vec<Register>> {
        use Op::*;
        let Operation { op, args, lits, .. } = operation;
        let values = args.first().map_or(Ok(vec![(ZERO, Scalar::Bool)]), |&value| self.typed(value))?;
        let scalar = values.first().ok_or_else(|| operation.ill_typed())?.1;
        let (operand, cluster) = (
            args.get(1).map_or(Ok(ZERO), |&id| self.scalar(id))?,
            args.get(2).map(|&id| self.scalar(id)).transpose()?,
        );
        let shape = Shape::scalar(scalar);
        let combine = reduction(op, scalar)
            .and_then(|(op, identity)| Some((LaneOp::new(op, shape, &[shape; 2])?, identity)));
        let parts: Vec<(Vec<Register>, Register)> = match op {
            GroupNonUniformBallot | SubgroupBallotKHR => {
                (0..4).map(|word| (vec![values[0].0], self.constant(word))).collect()
            }
            GroupNonUniformInverseBallot
            | GroupNonUniformBallotBitExtract
            | GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => vec![(values.iter().map(|value| value.0).collect(), operand)],
            _ => values
                .iter()
                .map(|value| (std::iter::once(value.0).chain(cluster).collect(), operand))
                .collect(),
        };
        let operation = GroupOperation(lits.first().copied().unwrap_or(0));
        let step = |(value, operand)| {
            self.compute(|to| {
                Step::Group(Box::new(GroupStep { op, to, value, scalar, operand, operation, combine }))
            })
        };
        let results: Vec<Register> = parts.into_iter().map(step).collect();
        if !matches!(op, GroupNonUniformAllEqual | SubgroupAllEqualKHR) {
            return Ok(results);
        }
        let both = |all, next| {
            self.lane(LogicalAnd, Scalar::Bool, &[(all, Scalar::Bool), (next, Scalar::Bool)]).unwrap_or(all)
        };
        Ok(Vec::from_iter(results.into_iter().reduce(both)))
    }
}
