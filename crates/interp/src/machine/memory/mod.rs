//! Loads, stores and atomics.

mod resources;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use spirhone_ir::Scalar;

use super::race::{Access, Clock, History};
use super::{Lane, Machine, Status, Value};
use crate::generate::Role;
use crate::layout::{LOGICAL_STRIDE, Leaf, Meaning, byte_size};
use crate::outcome::{Contents, Mark, Stop, write_bits};
use crate::place::Resource;
use crate::program::pointer::{self, FAR, FIRST_SPACE, REGISTER_SPACE, TEXEL_SPACE};
use crate::program::{Address, AtomicStep, Bound, Register, Space, SpaceKind, Update};

struct Region {
    contents: Contents,
    /// Empty where there can be no race.
    history: Vec<History>,
    /// `None` for a workgroup's memory, which has no robust access.
    resource: Option<Resource>,
    /// The entry of `Program::spaces` that it was first reached through.
    space: Option<usize>,
}

pub(super) struct Memory {
    regions: Vec<Region>,
    /// By the high half of a pointer.
    by_pointer: FxHashMap<u32, usize>,
    by_resource: FxHashMap<Resource, usize>,
    pub clock: Clock,
}

/// A scalar in memory, for one lane.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pointer: Value,
    leaf: Leaf,
    physical: bool,
    atomic: bool,
}

impl Target {
    pub fn logical(pointer: u64, scalar: Scalar) -> Self {
        Self {
            pointer: Value::new(pointer),
            leaf: Leaf { scalar, meaning: Meaning::Plain },
            physical: false,
            atomic: false,
        }
    }

    fn register(self) -> Option<Register> {
        let bits = self.pointer.bits;
        (!self.physical && bits >> 32 == REGISTER_SPACE << 16).then_some(bits as u32 / LOGICAL_STRIDE as u32)
    }
}

const NOWHERE: Value = Value { bits: pointer::new(pointer::NULL_SPACE, 0), defined: false };
/// The region of texels outside an image. It has no bytes.
const OUTSIDE_IMAGE: usize = 0;

pub(super) fn advance(base: Value, index: i64, stride: u64, bound: Bound) -> Value {
    let distance = match bound {
        Bound::Below(count) if index as u64 >= count => return NOWHERE,
        Bound::InBuffer(count) if index as u64 >= count => {
            let distance = (index as u64).saturating_mul(stride);
            return if distance < FAR >> 8 {
                Value { bits: base.bits.wrapping_add(distance), defined: false }
            } else {
                NOWHERE
            };
        }
        Bound::Runtime => (index as u64).saturating_mul(stride).min(FAR),
        _ => (index as u64).wrapping_mul(stride),
    };
    Value { bits: base.bits.wrapping_add(distance), ..base }
}

impl Memory {
    pub fn new(width: usize, subgroup_size: usize) -> Self {
        let resource = Some(Resource::Device(0));
        let outside = Region { contents: Contents::default(), history: Vec::new(), resource, space: None };
        let by_pointer = FxHashMap::from_iter([((TEXEL_SPACE << 16) as u32, OUTSIDE_IMAGE)]);
        let clock = Clock::new(width, subgroup_size);
        Self { regions: vec![outside], by_pointer, by_resource: FxHashMap::default(), clock }
    }

    pub fn begin_workgroup(&mut self, first_invocation: u32) {
        self.clock.begin_workgroup(first_invocation);
        for region in self.regions.iter_mut().filter(|region| region.resource.is_none()) {
            region.contents.marks.fill(Mark { undefined: true, ..Mark::default() });
        }
        self.forget_accesses();
    }

    /// Orders what has happened to the workgroup's memory before all that follows.
    pub fn forget_accesses(&mut self) {
        for region in self.regions.iter_mut().filter(|region| region.resource.is_none()) {
            region.history = vec![[0; 4]; region.history.len()];
        }
    }

    pub fn into_contents(self) -> BTreeMap<Resource, Contents> {
        self.regions
            .into_iter()
            .skip(1)
            .filter_map(|region| Some((region.resource?, region.contents)))
            .collect()
    }

    fn add(
        &mut self,
        resource: Option<Resource>,
        space: Option<usize>,
        contents: Contents,
        shared: bool,
    ) -> usize {
        let history = vec![[0; 4]; if shared { contents.bytes.len() } else { 0 }];
        self.by_resource.extend(resource.map(|resource| (resource, self.regions.len())));
        self.regions.push(Region { contents, history, resource, space });
        self.regions.len() - 1
    }
}

impl Machine<'_> {
    #[inline]
    pub(super) fn locate(&self, address: Address, lane: Lane) -> Target {
        let mut pointer = self.registers.get(address.pointer, lane);
        pointer.bits = pointer.bits.wrapping_add(address.offset.into());
        Target { pointer, leaf: address.leaf, physical: address.physical, atomic: false }
    }

    fn space(&self, pointer: u64) -> Option<(usize, &Space)> {
        let index = (pointer >> 48).checked_sub(FIRST_SPACE)? as usize;
        Some((index, self.program.spaces.get(index)?))
    }

    pub(super) fn is_volatile(&self, pointer: u64) -> bool {
        self.space(pointer).is_some_and(|(_, space)| {
            space.volatile.iter().any(|range| range.contains(&(pointer & 0xffff_ffff)))
        })
    }

    /// The region of a logical pointer, which is set up when first needed.
    #[inline]
    fn region(&mut self, pointer: u64) -> Option<usize> {
        let high = (pointer >> 32) as u32;
        self.memory.by_pointer.get(&high).copied().or_else(|| self.open_region(pointer))
    }

    #[cold]
    fn open_region(&mut self, pointer: u64) -> Option<usize> {
        let high = (pointer >> 32) as u32;
        let (index, space) = self.space(pointer)?;
        let region = match space.descriptor(high & 0xffff) {
            Some(resource) => {
                let (resource, shared) = (self.inputs.resolve(resource), space.kind == SpaceKind::Storage);
                self.memory.by_resource.get(&resource).copied().unwrap_or_else(|| {
                    let contents =
                        Contents::new(self.program.buffer(self.inputs, &self.style, resource).clone());
                    self.memory.add(Some(resource), Some(index), contents, shared)
                })
            }
            None => {
                let size = space.layout.size as usize;
                let marks = vec![Mark { undefined: true, ..Mark::default() }; size];
                let contents = Contents { bytes: vec![self.garbage.bits as u8; size], marks };
                self.memory.add(None, Some(index), contents, true)
            }
        };
        self.memory.by_pointer.insert(high, region);
        Some(region)
    }

    /// The region of the word at a device address. New memory gets values of the type it is used as.
    fn device_word(&mut self, address: u64, target: Target) -> usize {
        let resource = Resource::Device(address & !3);
        self.memory.by_resource.get(&resource).copied().unwrap_or_else(|| {
            let bytes = self.inputs.memory.entry(resource).or_insert_with(|| {
                let size = byte_size(target.leaf.scalar) as u64;
                let byte = |address: u64| {
                    let random = self.style.random(address / size, 0);
                    (self.program.scalar(&self.style, Role::Data, target.leaf, random)
                        >> (address % size * 8)) as u8
                };
                (0..4).map(|index| byte(address & !3 | index)).collect()
            });
            self.memory.add(Some(resource), None, Contents::new(bytes.clone()), true)
        })
    }

    #[inline]
    fn watch(
        &mut self,
        region: usize,
        offset: usize,
        size: usize,
        lane: Lane,
        access: Access,
        atomic: bool,
    ) -> Result<(), Stop> {
        let Memory { regions, clock, .. } = &mut self.memory;
        let Some(history) = regions[region].history.get_mut(offset..offset + size) else { return Ok(()) };
        let races = if history.iter().all(|byte| *byte == history[0]) {
            let races = clock.races(&mut history[0], lane, access, atomic);
            history.fill(history[0]);
            races
        } else {
            history.iter_mut().fold(false, |races, byte| clock.races(byte, lane, access, atomic) | races)
        };
        if races && self.outcome.race.is_none() {
            let Region { resource, space, .. } = regions[region];
            let space = space.map(|index| &self.program.spaces[index]);
            let named = space.map(|space| format!("{}{}", space.name, space.layout.path(offset as u64)));
            self.outcome.race = named.or(resource.map(|resource| resource.to_string()));
        }
        if races && self.settings.stop_at_hazard { Err(Stop::Hazard) } else { Ok(()) }
    }

    #[inline]
    fn read(
        &mut self,
        region: usize,
        offset: usize,
        scalar: Scalar,
        lane: Lane,
        atomic: bool,
    ) -> Result<Value, Stop> {
        let Region { contents, resource, .. } = &mut self.memory.regions[region];
        let Some(found) = contents.get(offset, scalar) else {
            return Ok(if resource.is_some() { Value::new(0) } else { self.garbage });
        };
        contents.marks[offset].read.get_or_insert(scalar);
        self.watch(region, offset, byte_size(scalar), lane, Access::Read, atomic)?;
        Ok(Value { bits: found.bits, defined: found.defined })
    }

    /// Writes `part` of the target's scalar.
    fn write(
        &mut self,
        region: usize,
        offset: usize,
        part: Scalar,
        target: Target,
        lane: Lane,
        value: Value,
    ) -> Result<(), Stop> {
        let Region { contents, resource, .. } = &mut self.memory.regions[region];
        let Some(old) = contents.get(offset, part) else {
            return if resource.is_some() { Ok(()) } else { Err(Stop::Fault("stores outside a variable")) };
        };
        write_bits(&mut contents.bytes, offset as u64, part, value.bits);
        for mark in &mut contents.marks[offset..][..byte_size(part)] {
            (mark.written, mark.undefined) = (Some(target.leaf.scalar), !value.defined);
        }
        let access = if old.bits == value.bits & part.mask() { Access::Rewrite } else { Access::Write };
        self.watch(region, offset, byte_size(part), lane, access, target.atomic)
    }

    /// A load through a bad pointer gives an undefined value, so that it may be hoisted.
    #[inline]
    pub(super) fn load(&mut self, target: Target, lane: Lane) -> Result<Value, Stop> {
        let Target { pointer, leaf: Leaf { scalar, .. }, physical, atomic } = target;
        let value = if let Some(register) = target.register() {
            if register < self.program.registers { self.registers.get(register, lane) } else { self.garbage }
        } else if physical {
            let mut value = Value::new(0);
            for index in 0..byte_size(scalar) as u64 {
                let address = pointer.bits.wrapping_add(index);
                let region = self.device_word(address, target);
                let byte = self.read(region, address as usize & 3, Scalar::I8, lane, atomic)?;
                value =
                    Value { bits: value.bits | byte.bits << (8 * index), ..value }.defined_if(byte.defined);
            }
            self.spend(32)?;
            value
        } else if let Some(region) = self.region(pointer.bits) {
            self.read(region, pointer.bits as u32 as usize, scalar, lane, atomic)?
        } else {
            self.garbage
        };
        Ok(value.defined_if(pointer.defined))
    }

    #[inline]
    pub(super) fn store(&mut self, target: Target, lane: Lane, value: Value) -> Result<(), Stop> {
        const OUTSIDE: Stop = Stop::Fault("stores outside an array");
        let Target { pointer, leaf: Leaf { scalar, .. }, physical, .. } = target;
        if !physical && pointer.bits >> 48 == pointer::NULL_SPACE {
            return Err(OUTSIDE);
        }
        if !pointer.defined {
            self.undefined_behaviour("stores at an index that is undefined or past its array")?;
        }
        if let Some(register) = target.register() {
            (register < self.program.registers)
                .then(|| self.registers.set(register, lane, value))
                .ok_or(OUTSIDE)
        } else if self.status[usize::from(lane)] != Status::Live {
            Ok(())
        } else if physical {
            for index in 0..byte_size(scalar) as u64 {
                let address = pointer.bits.wrapping_add(index);
                let (region, byte) =
                    (self.device_word(address, target), Value { bits: value.bits >> (8 * index), ..value });
                self.write(region, address as usize & 3, Scalar::I8, target, lane, byte)?;
            }
            self.spend(32)
        } else {
            let region = self.region(pointer.bits).ok_or(OUTSIDE)?;
            self.write(region, pointer.bits as u32 as usize, scalar, target, lane, value)
        }
    }

    pub(super) fn atomic(&mut self, step: &AtomicStep, lanes: &[Lane]) -> Result<(), Stop> {
        for turn in 0..lanes.len() {
            let lane = lanes[if self.settings.reversed { lanes.len() - 1 - turn } else { turn }];
            let target = Target { atomic: true, ..self.locate(step.address, lane) };
            let (old, value) = (self.load(target, lane)?, self.registers.get(step.value, lane));
            let new = match step.update {
                Update::Keep => None,
                Update::Replace => Some(value),
                Update::ReplaceIf(expected) => {
                    let expected = self.registers.get(expected, lane);
                    Some(
                        if old.bits == expected.bits { value } else { old }
                            .defined_if(old.defined && expected.defined),
                    )
                }
                Update::Combine(op) => {
                    let new = op.apply([old.bits, value.bits, 0, 0]).map_or(self.garbage, Value::new);
                    Some(new.defined_if(old.defined && value.defined))
                }
            };
            new.map_or(Ok(()), |new| self.store(target, lane, new))?;
            self.registers.set(step.to, lane, old.defined_if(self.status[usize::from(lane)] == Status::Live));
        }
        Ok(())
    }
}
