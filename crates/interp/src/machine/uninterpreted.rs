//! Stand-ins for instructions whose real result depends on the device or the scene.

use spirhone_ir::Scalar;
use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_spirv::Op;

use super::{Lane, Machine, Value};
use crate::generate::{Role, mix, unit};
use crate::layout::{Leaf, Meaning};
use crate::outcome::{Event, Stop};
use crate::program::{EffectStep, NoiseStep};

impl Machine<'_> {
    /// Integer terms choose a wave, and float terms a place on it.
    pub(super) fn noise(&mut self, step: &NoiseStep, lanes: &[Lane]) -> Result<(), Stop> {
        self.spend(lanes.len() * (step.terms.len() + 2 * step.results.len()))?;
        for &lane in lanes {
            if step.needs_quad && self.quad(lane, lanes).is_none() {
                step.results.iter().for_each(|&(to, _)| self.registers.set(to, lane, self.garbage));
                continue;
            }
            let (mut wave, mut place, mut defined) = (self.style.random(step.salt, 0), 0.0, true);
            for &(tag, register, scalar) in &step.terms {
                let value = self.registers.get(register, lane);
                let (bits, number) = (value.bits & scalar.mask(), to_f64(scalar, value.bits));
                defined &= value.defined;
                if scalar.is_float() && number.is_finite() {
                    place += number * (0.5 + 2.0 * unit(mix(tag.into(), 0)));
                } else if bits != 0 {
                    wave = mix(wave, if scalar.is_float() { tag.into() } else { mix(tag.into(), bits) });
                }
            }
            let colour = mix(wave, (place * 64.0) as i64 as u64);
            for (index, &(to, leaf)) in step.results.iter().enumerate() {
                let random = mix(wave, index as u64);
                let bits = if !leaf.scalar.is_float() {
                    self.made_up(leaf, mix(colour, index as u64))
                } else if step.is_texture && self.style.palette {
                    from_f64(leaf.scalar, (colour >> (index & 1) & 1) as f64)
                } else {
                    let phase = place * (0.75 + unit(random)) + unit(random << 32);
                    from_f64(leaf.scalar, 2.0 * (phase - phase.floor() - 0.5).abs())
                };
                self.registers.set(to, lane, Value { bits, defined });
            }
        }
        Ok(())
    }

    fn made_up(&self, leaf: Leaf, random: u64) -> u64 {
        match leaf {
            Leaf { scalar: Scalar::Bool, .. } => random & 1,
            Leaf { meaning: Meaning::Opaque, scalar } => random & scalar.mask(),
            _ => self.program.scalar(&self.style, Role::Data, leaf, random),
        }
    }

    /// Results depend only on the event's number, since its operands are compared anyway.
    pub(super) fn effect(&mut self, step: &EffectStep, lanes: &[Lane]) -> Result<(), Stop> {
        self.spend(lanes.len() * (32 + step.operands.len() + step.results.len()))?;
        for &lane in lanes {
            let operands =
                step.operands.iter().map(|&(from, scalar)| self.registers.get(from, lane).observed(scalar));
            let mut event = Event { op: step.op, operands: operands.collect(), outputs: Default::default() };
            if matches!(step.op, Op::EmitVertex | Op::EmitStreamVertex) {
                event.outputs = self.outputs(lane)?;
                self.forget_outputs(lane)?;
            }
            let invocation = self.first_invocation + u32::from(lane);
            let events = self.outcome.events.entry(invocation).or_default();
            let random = self.style.random(invocation.into(), events.len() as u64);
            events.push(event);
            for (index, &(to, leaf)) in step.results.iter().enumerate() {
                let value = Value::new(self.made_up(leaf, mix(random, index as u64)));
                self.registers.set(to, lane, value);
            }
        }
        Ok(())
    }
}
