//! Fills the block on the CPU, by running the preamble's compute shader with the one evaluator.
//!
//! Every scalar has a register, so an instruction that only moves components costs nothing. Guards are not
//! needed here: a read past the end of an input gives zero, and no operation traps.

mod lower;
mod pointer;

use std::ops::Range;

use spirhone_ir::eval::{self, LaneOp};
use spirhone_ir::{Id, Lanes, Module, Scalar, Shape};
use spirhone_spirv::Op;

use crate::Refusal;
use crate::specialize::{Assignment, Constant};

/// An aggregate may have this many scalars, this many levels deep.
const MAX_SCALARS: u32 = 256;
const MAX_DEPTH: u32 = 8;

/// Where the application keeps the bytes of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    PushConstants,
    UniformBuffer {
        set: u32,
        binding: u32,
        /// The index in an array of descriptors, or 0.
        element: u32,
    },
}

/// Memory that the preamble reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    pub source: Source,
    pub name: Option<String>,
    /// The bytes that it may read, in order. The block is stale once one of them changes.
    pub ranges: Vec<Range<u32>>,
    /// The end of those that it reads in any case.
    pub min_size: u32,
}

/// Register 0 is always zero.
type Register = u32;

#[derive(Clone, Copy)]
struct Operand {
    shape: Shape,
    /// Where its registers start in [`Filler::operands`].
    start: u32,
}

#[derive(Clone)]
enum Step {
    /// The register `shift` holds a further offset.
    Read {
        to: Register,
        input: u32,
        offset: u32,
        shift: Register,
        bytes: u8,
    },
    /// `base + index * stride`, which saturates.
    Offset {
        to: Register,
        base: Register,
        index: Register,
        stride: u32,
    },
    Pick {
        to: Register,
        condition: Register,
        taken: Register,
        skipped: Register,
    },
    Lane {
        to: Register,
        op: LaneOp,
        args: [Register; 4],
    },
    Whole {
        to: Register,
        op: Op,
        result: Shape,
        args: [Operand; 3],
        count: u8,
    },
}

#[derive(Clone, Copy)]
struct Write {
    offset: u32,
    bytes: u8,
    from: Register,
}

#[derive(Clone, Default)]
pub struct Filler {
    inputs: Vec<Input>,
    constants: Vec<(Constant, Register)>,
    steps: Vec<Step>,
    operands: Vec<Register>,
    writes: Vec<Write>,
    registers: Vec<u64>,
    size: u32,
}

impl Filler {
    /// `compute` is a preamble's compute shader.
    pub fn new(compute: &Module) -> Result<Self, Refusal> {
        lower::lower(compute).ok_or_else(|| Refusal("this is not the compute shader of a preamble".into()))
    }

    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    pub fn constants(&self) -> impl Iterator<Item = &Constant> {
        self.constants.iter().map(|entry| &entry.0)
    }

    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The constants that `values` leaves out keep what they have.
    pub fn specialize(&mut self, values: &Assignment) {
        for (constant, register) in &self.constants {
            let register = &mut self.registers[*register as usize];
            *register = constant.bits_in(values).unwrap_or(*register);
        }
    }

    /// `inputs` are in the order of [`Self::inputs`]. Padding in `block` is left as it is.
    pub fn fill(&mut self, inputs: &[&[u8]], block: &mut [u8]) -> Result<(), Refusal> {
        self.check(inputs, block)?;
        let registers = &mut self.registers[..];
        for step in &self.steps {
            let get = |register: Register| registers[register as usize];
            let (to, value) = match *step {
                Step::Read { to, input, offset, shift, bytes } => (
                    to,
                    read(inputs[input as usize], get(shift).saturating_add(offset.into()), bytes)
                        .unwrap_or(0),
                ),
                Step::Offset { to, base, index, stride } => {
                    (to, get(base).saturating_add(get(index).saturating_mul(stride.into())))
                }
                Step::Pick { to, condition, taken, skipped } => {
                    (to, get(if get(condition) != 0 { taken } else { skipped }))
                }
                Step::Lane { to, op, args } => (to, op.apply_anyway(args.map(get))),
                Step::Whole { to, op, result, ref args, count } => {
                    let mut values = [Lanes { shape: result, bits: [0; Lanes::MAX] }; 3];
                    for (value, arg) in values.iter_mut().zip(&args[..count.into()]) {
                        value.shape = arg.shape;
                        let sources = &self.operands[arg.start as usize..][..arg.shape.count()];
                        value.bits.iter_mut().zip(sources).for_each(|(bits, &source)| *bits = get(source));
                    }
                    let lanes = eval::evaluate(op, result, &values[..count.into()])
                        .unwrap_or_else(|_| undefined(result));
                    registers[to as usize..][..result.count()].copy_from_slice(lanes.as_slice());
                    continue;
                }
            };
            registers[to as usize] = value;
        }
        for &Write { offset, bytes, from } in &self.writes {
            let (place, value) = (&mut block[offset as usize..], registers[from as usize].to_le_bytes());
            // Copies of a fixed length are single moves.
            if bytes == 4 {
                place[..4].copy_from_slice(&value[..4])
            } else {
                place[..8].copy_from_slice(&value)
            }
        }
        Ok(())
    }

    fn check(&self, inputs: &[&[u8]], block: &[u8]) -> Result<(), Refusal> {
        if inputs.len() != self.inputs.len() {
            return Err(Refusal(format!(
                "the preamble has {} inputs, but {} are given",
                self.inputs.len(),
                inputs.len()
            )));
        }
        let short = |what: String, has: usize, needs: u32| {
            Err(Refusal(format!("{what} has {has} bytes, but needs {needs}")))
        };
        match self.inputs.iter().zip(inputs).position(|(input, bytes)| bytes.len() < input.min_size as usize)
        {
            Some(at) => short(format!("input {at}"), inputs[at].len(), self.inputs[at].min_size),
            None if block.len() < self.size() => short("the block".into(), block.len(), self.size),
            None => Ok(()),
        }
    }
}

#[inline]
fn read(input: &[u8], offset: u64, bytes: u8) -> Option<u64> {
    let rest = input.get(usize::try_from(offset).ok()?..)?;
    Some(match bytes {
        4 => u32::from_le_bytes(*rest.first_chunk()?).into(),
        _ => rest.get(..bytes.into())?.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)),
    })
}

/// Such as the inverse of a singular matrix.
fn undefined(shape: Shape) -> Lanes {
    Lanes::splat(shape, if shape.scalar.is_float() { eval::from_f64(shape.scalar, f64::NAN) } else { 0 })
}

/// Whether `op` only rearranges the scalars of its operands.
pub(super) fn is_move(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        CompositeConstruct | CompositeExtract | CompositeInsert | VectorShuffle | CopyObject | CopyLogical
    )
}

/// How many registers a type takes. `None` unless it is a few numbers or booleans.
pub(super) fn scalar_count(m: &Module, ty: Id) -> Option<u32> {
    fn count(m: &Module, ty: Id, depth: u32) -> Option<u32> {
        let member = |ty: Id| count(m, ty, depth.checked_sub(1)?);
        let total = match m.op(ty) {
            Op::TypeArray => member(m.arg(ty, 0))?.checked_mul(m.member_count(ty)?)?,
            Op::TypeStruct => m
                .args(ty)
                .iter()
                .try_fold(0, |sum, &ty| Some(sum + member(ty)?).filter(|&sum| sum <= MAX_SCALARS))?,
            _ => m.shape(ty)?.count() as u32,
        };
        (1..=MAX_SCALARS).contains(&total).then_some(total)
    }
    count(m, ty, MAX_DEPTH)
}

fn byte_size(scalar: Scalar) -> u32 {
    scalar.bits() / 8
}
