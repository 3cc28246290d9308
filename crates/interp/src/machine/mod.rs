//! Runs a program.
//!
//! The invocations of a workgroup, or of a batch of vertices or pixels, run in lockstep. They part at a
//! branch and meet again at the merge block, as under maximal reconvergence. Barriers, derivatives and
//! subgroup operations then need no scheduler, and each step is decoded once for all invocations.
//! Lockstep would hide a missing barrier, so memory watches for races.

mod arithmetic;
mod control;
mod group;
mod memory;
mod race;
mod stage;
mod uninterpreted;

use spirhone_ir::Scalar;

use crate::generate::{Style, mix};
use crate::inputs::Inputs;
use crate::outcome::{Observed, Outcome, Stop};
use crate::program::{Program, Register, Step};
use memory::Memory;
pub(crate) use stage::is_computed;

/// How to run, apart from the inputs.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Scalar operations, summed over invocations, after which the run is stopped.
    pub step_limit: u64,
    /// Stop at the first race or undefined behaviour, rather than go on with an arbitrary value.
    pub stop_at_hazard: bool,
    /// Infinities and NaNs are undefined, as fast math has it.
    pub finite_only: bool,
    /// Unless zero, the seed of a small error in every float result.
    pub jitter: u64,
    /// Invocations take turns in the opposite order.
    pub reversed: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            step_limit: 200_000_000,
            stop_at_hazard: false,
            finite_only: false,
            jitter: 0,
            reversed: false,
        }
    }
}

/// An invocation's index among those in lockstep.
type Lane = u16;

/// An undefined value still has bits, so that a run can go on.
#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    defined: bool,
}

impl Value {
    fn new(bits: u64) -> Self {
        Self { bits, defined: true }
    }

    fn defined_if(self, condition: bool) -> Self {
        Self { defined: self.defined & condition, ..self }
    }

    fn observed(self, scalar: Scalar) -> Observed {
        Observed { scalar, bits: self.bits & scalar.mask(), defined: self.defined }
    }
}

/// Each register's values for all lanes lie together.
struct Registers {
    width: usize,
    bits: Vec<u64>,
    defined: Vec<bool>,
}

impl Registers {
    #[inline]
    fn get(&self, register: Register, lane: Lane) -> Value {
        let index = register as usize * self.width + usize::from(lane);
        Value { bits: self.bits[index], defined: self.defined[index] }
    }

    #[inline]
    fn set(&mut self, register: Register, lane: Lane, value: Value) {
        let index = register as usize * self.width + usize::from(lane);
        self.bits[index] = value.bits;
        self.defined[index] = value.defined;
    }

    #[inline]
    fn compute(&mut self, to: Register, lanes: &[Lane], mut value: impl FnMut(&Self, Lane) -> Value) {
        for &lane in lanes {
            self.set(to, lane, value(self, lane));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Live,
    /// Runs for the sake of its quad, and writes nothing.
    Helper,
    Demoted,
    Discarded,
}

struct Machine<'a> {
    program: &'a Program,
    inputs: &'a mut Inputs,
    settings: Settings,
    style: Style,
    /// What stands in for an undefined value.
    garbage: Value,
    registers: Registers,
    memory: Memory,
    status: Vec<Status>,
    /// How many lanes have not ended.
    running: usize,
    workgroup: [u32; 3],
    /// The number of lane 0 among all invocations of the run.
    first_invocation: u32,
    subgroup_size: usize,
    outcome: Outcome,
}

const MAX_REGISTER_VALUES: usize = 1 << 26;
const MAX_LANES: usize = 4096;

impl Program {
    /// Runs the entry point. Inputs that were left out are generated and added to `inputs`.
    pub fn run(&self, inputs: &mut Inputs, settings: Settings) -> Outcome {
        let width = self.lockstep_width(inputs);
        let size = width.saturating_mul(self.registers as usize);
        let mut outcome = Outcome { reached: vec![false; self.blocks.len()], ..Outcome::default() };
        if width > MAX_LANES || size > MAX_REGISTER_VALUES {
            outcome.stop = Some(Stop::Fault("has too many invocations for the interpreter's memory"));
            return outcome;
        }
        let subgroup_size = inputs.subgroup_size.clamp(4, 128).next_power_of_two() as usize;
        let mut machine = Machine {
            program: self,
            settings,
            style: Style::of(inputs.seed),
            garbage: Value { bits: mix(inputs.seed, !0), defined: false },
            registers: Registers { width, bits: vec![0; size], defined: vec![false; size] },
            memory: Memory::new(width, subgroup_size),
            status: Vec::new(),
            running: 0,
            workgroup: [0; 3],
            first_invocation: 0,
            subgroup_size,
            inputs,
            outcome,
        };
        machine.outcome.stop = machine.dispatch().err();
        Outcome { memory: machine.memory.into_contents(), ..machine.outcome }
    }
}

impl Machine<'_> {
    fn undefined_behaviour(&mut self, cause: &'static str) -> Result<(), Stop> {
        self.outcome.undefined_behaviour.get_or_insert(cause);
        if self.settings.stop_at_hazard { Err(Stop::Hazard) } else { Ok(()) }
    }

    fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.outcome.steps += steps as u64;
        if self.outcome.steps > self.settings.step_limit { Err(Stop::StepLimit) } else { Ok(()) }
    }

    fn step(&mut self, step: &Step, lanes: &[Lane]) -> Result<(), Stop> {
        let garbage = self.garbage;
        match *step {
            Step::Copy { to, from } => self.registers.compute(to, lanes, |r, lane| r.get(from, lane)),
            Step::Forget(ref range) => {
                self.spend(range.len() * lanes.len() / 4)?;
                range.clone().for_each(|to| self.registers.compute(to, lanes, |_, _| garbage));
            }
            Step::Lane { op, to, args } => self.lane_op(op, to, args, lanes),
            Step::Absorb { op, to, args, absorbing } => self.registers.compute(to, lanes, |r, lane| {
                let [a, b] = args.map(|arg| r.get(arg, lane));
                let absorbs = |value: Value| value.defined && value.bits == absorbing;
                let defined = (a.defined && b.defined) || absorbs(a) || absorbs(b);
                op.apply([a.bits, b.bits, 0, 0]).map_or(garbage, |bits| Value { bits, defined })
            }),
            Step::Select { to, condition, arms } => self.registers.compute(to, lanes, |r, lane| {
                let condition = r.get(condition, lane);
                r.get(arms[usize::from(condition.bits & 1 == 0)], lane).defined_if(condition.defined)
            }),
            Step::FloatBits { to, from, scalar } => self.float_bits(to, from, scalar, lanes),
            Step::Vector(ref step) => self.vector_op(step, lanes)?,
            Step::Index { to, base, index, scalar, stride, bound } => {
                self.registers.compute(to, lanes, |r, lane| {
                    let (base, index) = (r.get(base, lane), r.get(index, lane));
                    memory::advance(base, scalar.signed(index.bits), stride, bound).defined_if(index.defined)
                })
            }
            Step::Tally { pointer, flagged, is_store, scalars } => {
                let count = lanes
                    .iter()
                    .filter(|&&lane| flagged || self.is_volatile(self.registers.get(pointer, lane).bits))
                    .count();
                self.outcome.volatile_accesses[usize::from(is_store)] += count as u64 * u64::from(scalars);
            }
            Step::Load { to, from } => {
                for &lane in lanes {
                    let value = self.load(self.locate(from, lane), lane)?;
                    self.registers.set(to, lane, value);
                }
            }
            Step::Store { to, from } => {
                for &lane in lanes {
                    self.store(self.locate(to, lane), lane, self.registers.get(from, lane))?;
                }
            }
            Step::Atomic(ref step) => self.atomic(step, lanes)?,
            Step::ArrayLength { to, pointer, offset, stride } => {
                self.array_length(to, pointer, offset, stride, lanes)
            }
            Step::Handle { to, pointer } => self.handle(to, pointer, lanes),
            Step::Texel { to, image, at, scalar } => self.texel(to, image, at, scalar, lanes),
            Step::Extent { to, image, level, which } => self.extent(to, image, level, which, lanes),
            Step::Tile(ref step) => self.tile(step, lanes),
            Step::Barrier { subgroup } => {
                self.outcome.partial_barrier |= !subgroup && lanes.len() < self.running;
                self.memory.clock.barrier(subgroup, lanes);
            }
            Step::Derivative { op, to, from, scalar } => self.derivative(op, to, from, scalar, lanes),
            Step::Group(ref step) => self.group_op(step, lanes),
            Step::Demote => self.demote(lanes),
            Step::IsHelper { to } => {
                let status = &self.status;
                self.registers.compute(to, lanes, |_, lane| {
                    Value::new((status[usize::from(lane)] != Status::Live).into())
                });
            }
            Step::Noise(ref step) => self.noise(step, lanes)?,
            Step::Effect(ref step) => self.effect(step, lanes)?,
        }
        Ok(())
    }
}
