//! What a run leaves behind.

use std::collections::BTreeMap;
use std::fmt;

use spirhone_ir::Scalar;
use spirhone_ir::eval::to_f64;
use spirhone_spirv::Op;

use crate::layout::byte_size;
use crate::place::{Resource, Site};

/// A scalar as the application would see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observed {
    pub scalar: Scalar,
    pub bits: u64,
    /// If not, `bits` is one of the values that it could have.
    pub defined: bool,
}

/// An instruction that acts outside the shader, such as `OpEmitVertex` or `OpTraceRayKHR`.
#[derive(Clone, Debug)]
pub struct Event {
    pub op: Op,
    pub operands: Vec<Observed>,
    /// The outputs of an emitted vertex.
    pub outputs: BTreeMap<Site, Observed>,
}

/// Instructions executed, summed over invocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Without labels, source lines and non-semantic instructions.
    pub instructions: u64,
    /// Arithmetic, comparisons, conversions and selections, by the scalar operations that they stand for.
    pub arithmetic: u64,
}

/// Why a run did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    StepLimit,
    /// It did something after which there is no way on, such as a store outside a variable.
    Fault(&'static str),
    /// It met a hazard, and the settings said to stop there.
    Hazard,
}

/// The contents of a resource after a run.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub bytes: Vec<u8>,
    pub(crate) marks: Vec<Mark>,
}

/// What happened to a byte: the types that it was last written and first read as, and whether it is
/// defined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    pub written: Option<Scalar>,
    /// Set on a scalar's first byte only.
    pub read: Option<Scalar>,
    pub undefined: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Of the invocations that were not discarded. One never written is undefined.
    pub outputs: BTreeMap<Site, Observed>,
    pub discarded: Vec<u32>,
    /// For each invocation, in order.
    pub events: BTreeMap<u32, Vec<Event>>,
    /// Every resource that was touched.
    pub memory: BTreeMap<Resource, Contents>,
    pub counts: Counts,
    pub stop: Option<Stop>,
    /// The first thing done whose behaviour is undefined. The run went on with an arbitrary value.
    pub undefined_behaviour: Option<&'static str>,
    /// The first memory that two invocations raced for.
    pub race: Option<String>,
    /// Whether a barrier ran without some invocation that had not ended.
    pub partial_barrier: bool,
    /// Whether an integer division had, or may have had, no result. That was taken to be undefined.
    pub bad_division: bool,
    /// Scalars loaded from and stored to volatile buffers.
    pub volatile_accesses: [u64; 2],
    pub(crate) reached: Vec<bool>,
    pub(crate) steps: u64,
}

pub(crate) fn read_bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Writes the scalar if all of it fits.
pub(crate) fn write_bits(bytes: &mut [u8], offset: u64, scalar: Scalar, bits: u64) {
    let size = byte_size(scalar);
    if let Some(place) = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size)) {
        place.copy_from_slice(&bits.to_le_bytes()[..size]);
    }
}

impl Contents {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { marks: vec![Mark::default(); bytes.len()], bytes }
    }

    /// The scalar at `offset`, if it is inside.
    #[inline]
    pub fn get(&self, offset: usize, scalar: Scalar) -> Option<Observed> {
        let range = offset..offset + byte_size(scalar);
        let bits = read_bits(self.bytes.get(range.clone())?) & scalar.mask();
        Some(Observed { scalar, bits, defined: !self.marks[range].iter().any(|mark| mark.undefined) })
    }

    pub fn was_written(&self) -> bool {
        self.marks.iter().any(|mark| mark.written.is_some())
    }
}

impl Outcome {
    /// Whether the run had an effect that another run could get wrong.
    pub fn wrote_something(&self) -> bool {
        let stored = |contents: &Contents| contents.marks.iter().any(|m| m.written.is_some() && !m.undefined);
        self.outputs.values().any(|output| output.defined)
            || !self.discarded.is_empty()
            || !self.events.is_empty()
            || self.memory.values().any(stored)
    }

    /// Why the results cannot be relied on, if so.
    pub fn flaw(&self) -> Option<String> {
        match (self.undefined_behaviour, &self.race, self.stop) {
            (Some(cause), ..) | (_, None, Some(Stop::Fault(cause))) => Some(cause.to_owned()),
            (_, Some(memory), _) => Some(format!("has a data race on {memory}")),
            (_, _, Some(_)) => Some("does not end within the step limit".to_owned()),
            _ => None,
        }
    }
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if !self.defined => write!(f, "undefined"),
            Scalar::Bool => write!(f, "{}", self.bits != 0),
            Scalar::F64 => write!(f, "{:?}", f64::from_bits(self.bits)),
            Scalar::F16 | Scalar::F32 => write!(f, "{:?}", to_f64(self.scalar, self.bits) as f32),
            scalar if self.bits & scalar.sign_bit() != 0 => {
                write!(f, "{} ({:#x})", scalar.signed(self.bits), self.bits)
            }
            _ => write!(f, "{}", self.bits),
        }
    }
}
