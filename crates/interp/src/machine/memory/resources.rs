//! Questions about buffers and images, and pointers to their texels and tiles.

use spirhone_ir::Scalar;

use super::OUTSIDE_IMAGE;
use crate::inputs;
use crate::layout::LOGICAL_STRIDE;
use crate::machine::{Lane, Machine, Value};
use crate::outcome::Contents;
use crate::place::{Binding, Resource};
use crate::program::pointer::{FAR, TEXEL_SPACE};
use crate::program::{Register, TileStep};

impl Machine<'_> {
    pub(in crate::machine) fn array_length(
        &mut self,
        to: Register,
        pointer: Register,
        offset: u64,
        stride: u64,
        lanes: &[Lane],
    ) {
        for &lane in lanes {
            let pointer = self.registers.get(pointer, lane);
            let length = self.region(pointer.bits).map_or(self.garbage, |region| {
                let size = self.memory.regions[region].contents.bytes.len() as u64;
                Value::new(size.saturating_sub(u64::from(pointer.bits as u32) + offset) / stride)
            });
            self.registers.set(to, lane, length.defined_if(pointer.defined));
        }
    }

    pub(in crate::machine) fn handle(&mut self, to: Register, pointer: Register, lanes: &[Lane]) {
        for &lane in lanes {
            let Value { bits, defined } = self.registers.get(pointer, lane);
            let resource =
                self.space(bits).and_then(|(_, space)| space.descriptor((bits >> 32) as u32 & 0xffff));
            // Elements of an array of descriptors that has several dimensions are told apart by the offset.
            let identity = resource.map_or(0, Resource::key).wrapping_add(u64::from(bits as u32));
            self.registers.set(to, lane, Value { bits: identity, defined });
        }
    }

    pub(in crate::machine) fn texel(
        &mut self,
        to: Register,
        image: Register,
        at: [Register; 4],
        scalar: Scalar,
        lanes: &[Lane],
    ) {
        for &lane in lanes {
            let (image, at) = (self.registers.get(image, lane), at.map(|at| self.registers.get(at, lane)));
            let defined = image.defined && at.iter().all(|at| at.defined);
            let ((binding, element), at) = (Binding::of_handle(image.bits), at.map(|at| at.bits as u32));
            let [width, height, depth, _, samples] = self.inputs.extent(&self.style, binding);
            let mut region = OUTSIDE_IMAGE;
            if at.iter().zip([width, height, depth, samples]).all(|(&at, size)| at < size) {
                let resource = self.inputs.resolve(Resource::Texel(binding, element, at));
                region = self.memory.by_resource.get(&resource).copied().unwrap_or_else(|| {
                    let generate = || inputs::texel(&self.style, resource, scalar);
                    let contents =
                        Contents::new(self.inputs.memory.entry(resource).or_insert_with(generate).clone());
                    self.memory.add(Some(resource), None, contents, true)
                });
            }
            let high = (TEXEL_SPACE << 16) + region as u64;
            self.memory.by_pointer.insert(high as u32, region);
            self.registers.set(to, lane, Value { bits: high << 32, defined });
        }
    }

    pub(in crate::machine) fn extent(
        &mut self,
        to: Register,
        image: Register,
        level: Register,
        which: usize,
        lanes: &[Lane],
    ) {
        let (inputs, style) = (&*self.inputs, &self.style);
        self.registers.compute(to, lanes, |registers, lane| {
            let (image, level) = (registers.get(image, lane), registers.get(level, lane));
            let size = inputs.extent(style, Binding::of_handle(image.bits).0)[which];
            Value::new(size.unbounded_shr(level.bits as u32).max(1).into())
                .defined_if(image.defined && level.defined)
        });
    }

    /// The elements of a cooperative matrix are dealt out to a subgroup's lanes in memory order.
    pub(in crate::machine) fn tile(&mut self, step: &TileStep, lanes: &[Lane]) {
        let (subgroup_size, [lines, length]) = (self.subgroup_size as u64, step.size);
        self.registers.compute(step.to, lanes, |registers, lane| {
            let (base, stride) = (registers.get(step.pointer, lane), registers.get(step.stride, lane));
            let element =
                (step.component * subgroup_size + u64::from(lane) % subgroup_size) % (lines * length);
            let line =
                (element / length).saturating_mul(stride.bits as u32 as u64 * step.units[0]).min(FAR / 16);
            let byte = line + element % length * step.units[1];
            let bits = base
                .bits
                .wrapping_add(step.spread.map_or(byte, |size| byte / size * LOGICAL_STRIDE + byte % size));
            Value { bits, defined: base.defined && stride.defined }
        });
    }
}
