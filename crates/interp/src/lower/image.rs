//! Sampling, storage images and image queries.

use spirhone_ir::{Id, Scalar};
use spirhone_spirv::{Dim, ImageOperands, Op};

use super::{Lowerer, Operation, Result};
use crate::generate::mix;
use crate::layout::{LOGICAL_STRIDE, Leaf, Meaning};
use crate::program::{Address, NoiseStep, Register, Step, UNDEFINED, ZERO};

/// Each optional operand that has ids, how many, and the operand that means the same.
const OPERANDS: [(ImageOperands, usize, ImageOperands); 11] = {
    use ImageOperands as I;
    [
        (I::Bias, 1, I::Bias),
        (I::Lod, 1, I::Lod),
        (I::Grad, 2, I::Grad),
        (I::ConstOffset, 1, I::Offset),
        (I::Offset, 1, I::Offset),
        (I::ConstOffsets, 1, I::Offsets),
        (I::Sample, 1, I::Sample),
        (I::MinLod, 1, I::MinLod),
        (I::MakeTexelAvailable, 1, I::None),
        (I::MakeTexelVisible, 1, I::None),
        (I::Offsets, 1, I::Offsets),
    ]
};

/// The optional operands of an instruction, each with what it means.
fn optional(operation: Operation<'_>) -> impl Iterator<Item = (ImageOperands, Id)> {
    let mask = ImageOperands(operation.lits.first().copied().unwrap_or(0));
    let present = OPERANDS.into_iter().filter(move |operand| mask.contains(operand.0));
    let meanings = present.flat_map(|(_, count, meaning)| std::iter::repeat_n(meaning, count));
    meanings.zip(operation.args.iter().copied().skip(operation.op.info().leading_ids.into()))
}

impl Lowerer<'_> {
    /// The dimensionality of an image, sampled image or pointer to one, and whether it has layers.
    fn image_form(&self, operation: Operation) -> Result<(Dim, bool)> {
        let m = self.m;
        let ty = m.ty(operation.arg(0)?);
        let ty = m.pointee(ty).or((m.op(ty) == Op::TypeSampledImage).then(|| m.arg(ty, 0))).unwrap_or(ty);
        if m.op(ty) == Op::TypeImage {
            Ok((Dim(m.lits(ty)[0]), m.lits(ty)[2] == 1))
        } else {
            Err(operation.ill_typed())
        }
    }

    /// The components of the coordinate that the image uses. Any others may be undefined.
    fn coordinate(&mut self, operation: Operation) -> Result<Vec<(Register, Scalar)>> {
        let (dim, layered) = self.image_form(operation)?;
        let axes = match dim {
            Dim::Dim1D | Dim::Buffer => 1,
            Dim::Dim3D | Dim::Cube => 3,
            _ => 2,
        };
        let mut coordinate = self.typed(operation.arg(1)?)?;
        let projects = operation.op.name().contains("Proj");
        coordinate.truncate(
            axes + usize::from(layered && operation.op != Op::ImageQueryLod) + usize::from(projects),
        );
        Ok(coordinate)
    }

    pub(super) fn image(&mut self, operation: Operation) -> Result<Option<Vec<Register>>> {
        use Op::*;
        let (m, Operation { op, ty, args, .. }) = (self.m, operation);
        let name = op.name();
        let samples = ["OpImageSample", "OpImageSparseSample"].iter().any(|prefix| name.starts_with(prefix));
        Ok(Some(match op {
            ImageSampleFootprintNV | ImageSampleWeightedQCOM => return Ok(None),
            ImageFetch | ImageGather | ImageDrefGather | ImageQueryLod => self.sample(operation)?,
            ImageSparseFetch | ImageSparseGather | ImageSparseDrefGather => self.sample(operation)?,
            _ if samples => self.sample(operation)?,
            ImageRead if self.image_form(operation)?.0 == Dim::SubpassData => self.sample(operation)?,
            ImageRead | ImageSparseRead => {
                let (resident, leaves) = (usize::from(op == ImageSparseRead), self.leaves(ty)?);
                let &leaf = leaves.last().ok_or_else(|| operation.ill_typed())?;
                let components = self.texel(operation, leaf)?.into_iter().take(leaves.len() - resident);
                std::iter::repeat_n(ZERO, resident)
                    .chain(components.map(|from| self.load_from(from)))
                    .collect()
            }
            ImageWrite => {
                let values = self.typed(operation.arg(2)?)?;
                let scalar = values.first().ok_or_else(|| operation.ill_typed())?.1;
                let values = values.iter().map(|value| value.0).chain([UNDEFINED; 3]);
                let components = self.texel(operation, Leaf { scalar, meaning: Meaning::Plain })?;
                components.into_iter().zip(values).for_each(|(to, from)| self.store_to(to, from));
                Vec::new()
            }
            ImageTexelPointer => {
                let leaves = self.leaves(m.pointee(ty).ok_or_else(|| operation.ill_typed())?)?;
                vec![self.texel(operation, *leaves.first().ok_or_else(|| operation.ill_typed())?)?[0].pointer]
            }
            ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples => {
                let (image, level) = (
                    self.scalar(operation.arg(0)?)?,
                    args.get(1).map_or(Ok(ZERO), |&level| self.scalar(level))?,
                );
                let parts = match op {
                    ImageQueryLevels => 3..4,
                    ImageQuerySamples => 4..5,
                    _ => 0..self.leaf_count(ty)?.min(3),
                };
                parts.map(|which| self.compute(|to| Step::Extent { to, image, level, which })).collect()
            }
            _ => return Ok(None),
        }))
    }

    fn sample(&mut self, operation: Operation) -> Result<Vec<Register>> {
        let Operation { op, args, .. } = operation;
        let mut operands = vec![(0, self.typed(args[0])?), (1, self.coordinate(operation)?)];
        if op.info().leading_ids > 2 {
            operands.push((2, self.typed(args[2])?));
        }
        let mut salt = op as u64;
        for (meaning, id) in optional(operation).filter(|operand| operand.0 != ImageOperands::None) {
            // The second gradient must not pass for the first.
            let role = 3 + 2 * meaning.0.ilog2();
            operands.push((
                role + u32::from(operands.last().is_some_and(|last| last.0 == role)),
                self.typed(id)?,
            ));
            if meaning == ImageOperands::Grad || meaning == ImageOperands::MinLod {
                salt = mix(salt, meaning.0.into());
            }
        }
        let tagged = |(role, values): (u32, Vec<(Register, Scalar)>)| {
            (role << 8..).zip(values).map(|(tag, (register, scalar))| (tag, register, scalar))
        };
        let (terms, results) =
            (operands.into_iter().flat_map(tagged).collect(), self.allocate(operation.ty)?);
        let registers = results.iter().map(|result| result.0).collect();
        let needs_quad = op.name().ends_with("ImplicitLod") || op == Op::ImageQueryLod;
        self.emit(Step::Noise(Box::new(NoiseStep { salt, terms, results, is_texture: true, needs_quad })));
        Ok(registers)
    }

    /// The four components of the texel that an instruction addresses.
    fn texel(&mut self, operation: Operation, leaf: Leaf) -> Result<[Address; 4]> {
        let (mut image, mut sample) = (
            self.scalar(operation.arg(0)?)?,
            optional(operation).find(|o| o.0 == ImageOperands::Sample).map(|o| o.1),
        );
        if operation.op == Op::ImageTexelPointer {
            (image, sample) =
                (self.compute(|to| Step::Handle { to, pointer: image }), Some(operation.arg(2)?));
        }
        let mut at = [ZERO, ZERO, ZERO, sample.map_or(Ok(ZERO), |sample| self.scalar(sample))?];
        at.iter_mut().zip(self.coordinate(operation)?).take(3).for_each(|(axis, value)| *axis = value.0);
        let pointer = self.compute(|to| Step::Texel { to, image, at, scalar: leaf.scalar });
        Ok([0, 1, 2, 3].map(|component| Address {
            pointer,
            offset: component * LOGICAL_STRIDE as u32,
            leaf,
            physical: false,
        }))
    }
}
