//! Any other instruction: a made-up function of its operands, or a recorded effect.

use spirhone_ir::{Id, Scalar};
use spirhone_spirv::{ExtSet, Op, StorageClass};

use super::{Lowerer, Operation, Registers, Result};
use crate::Error;
use crate::generate::mix;
use crate::layout::{Leaf, Meaning};
use crate::program::{EffectStep, NoiseStep, Register, Step};

impl Lowerer<'_> {
    pub(super) fn noise(
        &mut self,
        salt: u64,
        operands: &[(Register, Scalar)],
        leaves: &[Leaf],
    ) -> Vec<Register> {
        let terms = (0..).zip(operands).map(|(tag, &(register, scalar))| (tag, register, scalar)).collect();
        let results: Vec<_> = leaves.iter().map(|&leaf| (self.register(), leaf)).collect();
        let registers = results.iter().map(|result| result.0).collect();
        self.emit(Step::Noise(Box::new(NoiseStep {
            salt,
            terms,
            results,
            is_texture: false,
            needs_quad: false,
        })));
        registers
    }

    pub(super) fn uninterpreted(&mut self, operation: Operation) -> Result<Vec<Register>> {
        use Op::*;
        let (m, Operation { id, op, ty, args, lits }) = (self.m, operation);
        let leaves = if ty.is_some() { self.leaves(ty)? } else { Vec::new() };
        let set = matches!(op, ExtInst | ExtInstWithForwardRefsKHR).then(|| m.ext_set(id));
        if set.is_some_and(|set| set.is_non_semantic() && set != ExtSet::DebugPrintf) {
            return self.filled(operation);
        }
        if m.storage_class(ty).is_some_and(|class| class != StorageClass::PhysicalStorageBuffer) {
            return Err(Error::Unsupported(op.name().to_owned()));
        }
        let is_effect =
            leaves.is_empty() || matches!(op, RayQueryProceedKHR | ReportIntersectionKHR | ReadClockKHR);
        let mut salt = lits.iter().fold(op as u64, |salt, &word| mix(salt, word.into()));
        let (mut operands, mut updated, mut functions) = (Vec::new(), Vec::new(), Vec::new());
        // A tensor load keeps its old object only where a view clips, so that is mostly undefined.
        let is_read = |&(index, _): &(usize, &Id)| op != CooperativeMatrixLoadTensorNV || index != 1;
        for (_, &arg) in args.iter().enumerate().filter(is_read) {
            match (m.op(arg), m.storage_class(m.ty(arg))) {
                (Function, _) => functions.push(arg),
                (String | ExtInstImport, _) => {
                    salt = m.lits(arg).iter().fold(salt, |salt, &word| mix(salt, word.into()))
                }
                _ if m.ty(arg).is_none() => {}
                (_, None | Some(StorageClass::PhysicalStorageBuffer)) => operands.extend(self.typed(arg)?),
                (_, Some(class)) => match m.pointee(m.ty(arg)).filter(|_| is_own(class)) {
                    Some(pointee) => {
                        let contents = self.load(arg, pointee)?.into_iter().zip(self.leaves(pointee)?);
                        // An object such as a ray query holds nothing but what earlier effects gave it.
                        let shown =
                            contents.filter(|(_, leaf)| !is_effect || leaf.meaning != Meaning::Opaque);
                        operands.extend(shown.map(|(register, leaf)| (register, leaf.scalar)));
                        updated.extend((class != StorageClass::Input).then_some((arg, pointee)));
                    }
                    None => {
                        let pointer = self.scalar(arg)?;
                        operands.push((self.compute(|to| Step::Handle { to, pointer }), Scalar::I64));
                    }
                },
            }
        }
        for function in functions {
            let results = self.try_function(function, salt, &operands)?;
            operands.extend(results);
        }
        if !is_effect {
            return Ok(self.noise(salt, &operands, &leaves));
        }
        operands.push((self.constant(salt), Scalar::I64));
        let mut parts = vec![leaves.into_iter().map(|leaf| (self.register(), leaf)).collect()];
        updated.iter().try_for_each(|&(_, ty)| self.allocate(ty).map(|part| parts.push(part)))?;
        self.emit(Step::Effect(Box::new(EffectStep { op, operands, results: parts.concat() })));
        let registers = |part: &[(Register, Leaf)]| part.iter().map(|result| result.0).collect::<Vec<_>>();
        for ((pointer, ty), part) in updated.into_iter().zip(&parts[1..]) {
            self.store_registers(pointer, ty, &registers(part))?;
        }
        Ok(registers(&parts[0]))
    }

    /// Calls a function that an instruction takes as an operand, on made-up arguments, so that the
    /// instruction's result depends on its code.
    fn try_function(
        &mut self,
        function: Id,
        salt: u64,
        operands: &[(Register, Scalar)],
    ) -> Result<Vec<(Register, Scalar)>> {
        let (m, mut args) = (self.m, Vec::<Registers>::new());
        for (index, &param) in (0..).zip(&m[m.function_of(function)].params) {
            let leaves = self.leaves(m.ty(param))?;
            let mut registers = self.noise(mix(salt, index), operands, &leaves);
            // Integers are coordinates in a block, which mostly index small arrays.
            for (register, leaf) in
                registers.iter_mut().zip(leaves).filter(|(_, leaf)| leaf.meaning != Meaning::Pointer)
            {
                let low_bits = (self.constant(31), leaf.scalar);
                *register = self
                    .lane(Op::BitwiseAnd, leaf.scalar, &[(*register, leaf.scalar), low_bits])
                    .unwrap_or(*register);
            }
            args.push(registers.into());
        }
        let (results, leaves) = (self.call(function, &args)?, self.leaves(m.ty(function))?);
        Ok(results.into_iter().zip(leaves.into_iter().map(|leaf| leaf.scalar)).collect())
    }
}

/// Whether memory of a class belongs to one invocation.
fn is_own(class: StorageClass) -> bool {
    use StorageClass as S;
    matches!(class, S::Function | S::Private | S::Input | S::RayPayloadKHR | S::IncomingRayPayloadKHR)
        || matches!(
            class,
            S::CallableDataKHR
                | S::IncomingCallableDataKHR
                | S::HitObjectAttributeNV
                | S::HitObjectAttributeEXT
        )
}
