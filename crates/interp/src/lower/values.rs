//! Arithmetic and composites, and the choice of how to lower any other instruction.

use std::ops::Range;

use spirhone_ir::eval::{self, LaneOp};
use spirhone_ir::{Flags, Id, Lanes, Scalar, Shape};
use spirhone_spirv::{Class, Decoration, Op};

use super::{Lowerer, Operation, Result};
use crate::layout::{LOGICAL_STRIDE, Meaning};
use crate::program::{Register, Step, UNDEFINED, VectorStep, ZERO};

impl Lowerer<'_> {
    pub(super) fn operation(&mut self, operation: Operation) -> Result<()> {
        let Operation { id, op, ty, .. } = operation;
        if self.m[id].flags.contains(Flags::FAST_MATH_MODE) {
            self.program.fast_math |= self.m.decoration_value(id, Decoration::FPFastMathMode) != Some(0);
        }
        let result = match op {
            _ if LaneOp::supports(op) && op != Op::Select => Some(self.lanewise(operation)?),
            _ if op.info().class == Class::Atomic => Some(self.atomic(operation)?),
            _ => [Self::rearrange, Self::memory, Self::whole_vectors, Self::image, Self::group]
                .into_iter()
                .find_map(|lower| lower(self, operation).transpose())
                .transpose()?,
        };
        let result = result.map_or_else(|| self.uninterpreted(operation), Ok)?;
        if ty.is_some() {
            if result.len() != self.leaf_count(ty)? {
                return Err(operation.ill_typed());
            }
            self.define(id, result);
        }
        Ok(())
    }

    /// One scalar operation, folded if its operands are constants. `None` if the types do not suit it.
    pub(super) fn lane(&mut self, op: Op, result: Scalar, args: &[(Register, Scalar)]) -> Option<Register> {
        let shapes: smallvec::SmallVec<[Shape; 4]> = args.iter().map(|arg| Shape::scalar(arg.1)).collect();
        let lane_op = LaneOp::new(op, Shape::scalar(result), &shapes)?;
        let registers: [Register; 4] = std::array::from_fn(|index| args.get(index).map_or(ZERO, |arg| arg.0));
        if let [Some(a), Some(b), Some(c), Some(d)] = registers.map(|register| self.known(register))
            && let Some(bits) = lane_op.apply([a, b, c, d])
        {
            return Some(self.constant(bits));
        }
        if result == Scalar::Bool && args[0].1 != Scalar::Bool {
            for &(register, scalar) in args {
                self.program.thresholds.extend(self.known[register as usize].map(|bits| (scalar, bits)));
            }
        }
        let absorbing = match op {
            Op::BitwiseAnd | Op::LogicalAnd | Op::IMul => 0,
            Op::BitwiseOr | Op::LogicalOr => result.mask(),
            _ => return Some(self.compute(|to| Step::Lane { op: lane_op, to, args: registers })),
        };
        Some(self.compute(|to| Step::Absorb {
            op: lane_op,
            to,
            args: [registers[0], registers[1]],
            absorbing,
        }))
    }

    fn lanewise(&mut self, operation: Operation) -> Result<Vec<Register>> {
        // A driver may round halves either way, as long as it is always the same way.
        let op = if operation.op == Op::GlslRound { Op::GlslRoundEven } else { operation.op };
        let args = operation.args.iter().map(|&arg| self.typed(arg)).collect::<Result<Vec<_>>>()?;
        let leaves = self.leaves(operation.ty)?;
        self.count_arithmetic(leaves.len());
        let mut result = Vec::with_capacity(leaves.len());
        for (index, leaf) in leaves.into_iter().enumerate() {
            let operands = args.iter().map(|arg| arg.get(if arg.len() == 1 { 0 } else { index }).copied());
            let operands = operands
                .collect::<Option<smallvec::SmallVec<[_; 4]>>>()
                .ok_or_else(|| operation.ill_typed())?;
            let exact = self.lane(op, leaf.scalar, &operands);
            result.push(exact.unwrap_or_else(|| self.noise(op as u64, &operands, &[leaf])[0]));
        }
        Ok(result)
    }

    fn select(&mut self, condition: Register, arms: [Register; 2]) -> Register {
        match self.known(condition) {
            Some(bits) => arms[usize::from(bits == 0)],
            None => self.compute(|to| Step::Select { to, condition, arms }),
        }
    }

    /// The scalars of a composite that literal indices lead to.
    fn part(&mut self, operation: Operation, composite: Id) -> Result<Range<usize>> {
        let (whole, mut start) = (self.value_layout(self.m.ty(composite))?, 0);
        let mut layout = &whole;
        for &index in operation.lits {
            let (offset, child) = layout.child(index.into()).ok_or(crate::Error::BadSpecialization)?;
            (start, layout) = (start + (offset / LOGICAL_STRIDE) as usize, child);
        }
        Ok(start..start + layout.leaves as usize)
    }

    fn concatenate(&mut self, values: &[Id]) -> Result<Vec<Register>> {
        let mut all = Vec::new();
        values.iter().try_for_each(|&value| self.value(value).map(|part| all.extend_from_slice(&part)))?;
        Ok(all)
    }

    /// Instructions that only choose among their operands' scalars.
    fn rearrange(&mut self, operation: Operation) -> Result<Option<Vec<Register>>> {
        use Op::*;
        let Operation { id, op, ty, args, lits } = operation;
        let ill_typed = || operation.ill_typed();
        Ok(Some(match op {
            Undef | ConstantNull => self.filled(operation)?,
            Nop | MemoryBarrier | AssumeTrueKHR | LifetimeStart | LifetimeStop => Vec::new(),
            BeginInvocationInterlockEXT | EndInvocationInterlockEXT => Vec::new(),
            CopyObject | CopyLogical | ExpectKHR => {
                if let Some(layout) = self.pointees.get(&operation.arg(0)?) {
                    self.pointees.insert(id, layout.clone());
                }
                self.value(args[0])?.to_vec()
            }
            // One operand may stand for all members, as in a cooperative matrix.
            CompositeConstruct
            | ConstantComposite
            | SpecConstantComposite
            | CompositeConstructReplicateEXT
            | ConstantCompositeReplicateEXT
            | SpecConstantCompositeReplicateEXT => {
                let count = self.leaf_count(ty)?;
                self.concatenate(args)?.into_iter().cycle().take(count).collect()
            }
            SampledImage => self.concatenate(args)?,
            Image => vec![self.scalar(operation.arg(0)?)?],
            CompositeExtract => {
                let part = self.part(operation, operation.arg(0)?)?;
                self.value(args[0])?.get(part).ok_or_else(ill_typed)?.to_vec()
            }
            CompositeInsert => {
                let (part, mut whole) =
                    (self.part(operation, operation.arg(1)?)?, self.value(args[1])?.to_vec());
                whole.splice(part, self.value(args[0])?.iter().copied());
                whole
            }
            VectorShuffle => {
                let both = self.concatenate(args)?;
                lits.iter().map(|&lane| both.get(lane as usize).copied().unwrap_or(UNDEFINED)).collect()
            }
            Select => {
                let (conditions, no) = (self.value(operation.arg(0)?)?, self.value(operation.arg(2)?)?);
                self.count_arithmetic(no.len());
                let yes = self.value(args[1])?;
                let lanes = yes.iter().zip(no.iter()).zip(conditions.iter().cycle());
                lanes.map(|((&yes, &no), &condition)| self.select(condition, [yes, no])).collect()
            }
            VectorExtractDynamic | VectorInsertDynamic => {
                let vector = self.value(operation.arg(0)?)?;
                let index = *self.typed(args[args.len() - 1])?.first().ok_or_else(ill_typed)?;
                let (component, mut extracted, mut inserted) =
                    (self.scalar(operation.arg(1)?)?, UNDEFINED, Vec::new());
                for (position, &old) in vector.iter().enumerate() {
                    let position = (self.constant(position as u64), index.1);
                    let here = self.lane(IEqual, Scalar::Bool, &[index, position]).ok_or_else(ill_typed)?;
                    match op {
                        VectorExtractDynamic => extracted = self.select(here, [old, extracted]),
                        _ => inserted.push(self.select(here, [component, old])),
                    }
                }
                if op == VectorExtractDynamic { vec![extracted] } else { inserted }
            }
            Bitcast => self.bitcast(operation)?,
            CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV => {
                let count = self.leaf_count(operation.arg(0)?)?;
                vec![self.constant(count as u64)]
            }
            FunctionCall => {
                let values = args[1..].iter().map(|&arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
                self.call(args[0], &values)?
            }
            _ => return Ok(None),
        }))
    }

    fn bitcast(&mut self, operation: Operation) -> Result<Vec<Register>> {
        let (from, to) = (self.typed(operation.arg(0)?)?, self.leaves(operation.ty)?);
        let (Some(&(_, scalar)), Some(&leaf)) = (from.first(), to.first()) else {
            return Err(operation.ill_typed());
        };
        let exposes_nan = scalar.is_float() && scalar != leaf.scalar && leaf.meaning != Meaning::Opaque;
        let bits = |&(from, _): &(Register, Scalar)| match self.known(from) {
            None if exposes_nan => self.compute(|to| Step::FloatBits { to, from, scalar }),
            _ => from,
        };
        let registers: Vec<Register> = from.iter().map(bits).collect();
        if registers.len() == to.len() {
            return Ok(registers);
        }
        // Piece by piece, so that an undefined component spoils no other.
        let (taken, given) = ((from.len() / to.len()).max(1), (to.len() / from.len()).max(1));
        let (from, to) = (Shape::vector(scalar, taken as u8), Shape::vector(leaf.scalar, given as u8));
        let pieces = registers
            .chunks(taken)
            .map(|piece| self.vector_step(Op::Bitcast, vec![to], vec![(from, piece.to_vec())]));
        match pieces.collect::<Option<Vec<_>>>() {
            Some(pieces) => Ok(pieces.concat()),
            // Numbers narrower than a byte.
            None => self.uninterpreted(operation),
        }
    }

    /// `None` if the evaluator does not take these shapes.
    pub(super) fn vector_step(
        &mut self,
        op: Op,
        results: Vec<Shape>,
        args: Vec<(Shape, Vec<Register>)>,
    ) -> Option<Vec<Register>> {
        if args.iter().any(|arg| arg.0.count() > Lanes::MAX) {
            return None;
        }
        let zeros: Vec<Lanes> = args.iter().map(|arg| Lanes::splat(arg.0, 0)).collect();
        let error = match results[..] {
            [first, second] => eval::evaluate_pair(op, [first, second], &zeros).err(),
            _ => eval::evaluate(op, results[0], &zeros).err(),
        };
        if error == Some(eval::Unknown::Unsupported) {
            return None;
        }
        let registers: Vec<Register> =
            (0..results.iter().map(|shape| shape.count()).sum()).map(|_| self.register()).collect();
        self.emit(Step::Vector(Box::new(VectorStep { op, to: registers[0], results, args })));
        Some(registers)
    }

    fn whole_vectors(&mut self, operation: Operation) -> Result<Option<Vec<Register>>> {
        let (m, Operation { op, ty, args, .. }) = (self.m, operation);
        let (evaluated, types, values) = match op {
            Op::GlslModf | Op::GlslFrexp => {
                let second = m.pointee(m.ty(operation.arg(1)?)).ok_or_else(|| operation.ill_typed())?;
                (
                    if op == Op::GlslModf { Op::GlslModfStruct } else { Op::GlslFrexpStruct },
                    vec![ty, second],
                    &args[..1],
                )
            }
            _ if eval::supports_pair(op) && m.args(ty).len() == 2 => (op, m.args(ty).to_vec(), args),
            _ if eval::supports(op) => (op, vec![ty], args),
            _ => return Ok(None),
        };
        let Some(results) = types.iter().map(|&ty| m.shape(ty)).collect::<Option<Vec<Shape>>>() else {
            return Ok(None);
        };
        let mut operands = Vec::new();
        for &value in values {
            let Some(shape) = m.shape_of(value) else { return Ok(None) };
            operands.push((shape, self.value(value)?.to_vec()));
        }
        let first = results[0].count();
        self.count_arithmetic(scalar_operations(op, first, &operands));
        let Some(mut registers) = self.vector_step(evaluated, results, operands) else { return Ok(None) };
        if evaluated != op {
            let second = registers.split_off(first);
            self.store_registers(args[1], types[1], &second)?;
        }
        Ok(Some(registers))
    }
}

/// How many scalar instructions would do the work of one on whole vectors.
fn scalar_operations(op: Op, results: usize, args: &[(Shape, Vec<Register>)]) -> usize {
    let (first, last) =
        (args.first().map_or(1, |arg| arg.0.count()), args.last().map_or(1, |arg| arg.0.rows.into()));
    match op {
        Op::Transpose | Op::GlslPackDouble2x32 | Op::GlslUnpackDouble2x32 => 0,
        Op::Any | Op::All => first - 1,
        Op::Dot | Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
            results * (2 * last - 1)
        }
        Op::GlslLength | Op::GlslDeterminant => 2 * first,
        Op::GlslDistance | Op::GlslNormalize | Op::GlslCross | Op::GlslFaceForward => 3 * first,
        Op::GlslReflect => 4 * first,
        Op::GlslRefract | Op::GlslMatrixInverse => 8 * first,
        _ => results.max(first),
    }
}
