//! Whether one outcome is among those that another allows.
//!
//! What the first run left undefined may be anything in the second. The second run's values are taken as
//! they are, defined or not: an undefined one holds arbitrary bits, which will rarely be the right ones.

use std::collections::BTreeMap;

use spirhone_ir::Scalar;
use spirhone_ir::eval::to_f64;
use spirhone_spirv::Op;

use crate::inputs::Inputs;
use crate::layout::{LOGICAL_STRIDE, byte_size};
use crate::outcome::{Contents, Event, Observed, Outcome, Stop};
use crate::place::{Port, Resource, Site};
use crate::program::Program;

/// What may differ between two outcomes. By default only the bits of a NaN may.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// The relative error of a 32-bit or 64-bit float. A 16-bit float is allowed twenty times that.
    pub relative: f64,
    pub ignore_printf: bool,
}

impl Tolerance {
    fn allows(self, expected: Observed, found: Observed) -> bool {
        let scalar = expected.scalar;
        if !expected.defined || expected.bits == found.bits {
            return true;
        }
        let (x, y) = (to_f64(scalar, expected.bits), to_f64(scalar, found.bits));
        let relative = self.relative * if scalar == Scalar::F16 { 20.0 } else { 1.0 };
        let close = relative > 0.0 && x.is_finite() && (x - y).abs() <= relative * x.abs().max(0.01);
        scalar.is_float() && ((x.is_nan() && y.is_nan()) || close)
    }

    fn check(
        self,
        expected: Observed,
        found: Observed,
        place: impl FnOnce() -> String,
    ) -> Result<(), String> {
        if self.allows(expected, found) {
            Ok(())
        } else {
            Err(format!("{} is {expected} in A and {found} in B", place()))
        }
    }
}

impl Program {
    /// The first way in which `b` differs from `a`, which is this program's outcome on `inputs`.
    pub fn difference(
        &self,
        inputs: &Inputs,
        a: &Outcome,
        b: &Outcome,
        tolerance: Tolerance,
    ) -> Option<String> {
        self.compare(inputs, a, b, tolerance).err()
    }

    fn compare(&self, inputs: &Inputs, a: &Outcome, b: &Outcome, tolerance: Tolerance) -> Result<(), String> {
        match b.stop {
            Some(Stop::Fault(cause)) => return Err(format!("B {cause}")),
            Some(_) => return Err("B does not end".to_owned()),
            None => {}
        }
        if a.discarded != b.discarded {
            return Err(format!("A discards invocations {:?}, and B {:?}", a.discarded, b.discarded));
        }
        for invocation in a.events.keys().chain(b.events.keys().filter(|key| !a.events.contains_key(key))) {
            let [a, b] = [a, b].map(|outcome| {
                let all = outcome.events.get(invocation).into_iter().flatten();
                all.filter(|event| !tolerance.ignore_printf || event.op != Op::ExtInst).collect::<Vec<_>>()
            });
            self.compare_events(&a, &b, tolerance)
                .map_err(|cause| format!("in invocation {invocation}, {cause}"))?;
        }
        // A ray payload that B does not name keeps the value that it came with.
        let mut outputs = a.outputs.clone();
        outputs.retain(|site, output| {
            let passes_through = matches!(site.port, Port::Payload(_) | Port::HitAttribute(_))
                && inputs.values.get(site) == Some(&output.bits);
            !passes_through || b.outputs.contains_key(site)
        });
        self.compare_outputs(&outputs, &b.outputs, tolerance)?;
        for resource in a.memory.keys().chain(b.memory.keys().filter(|key| !a.memory.contains_key(key))) {
            let untouched = || Contents::new(inputs.memory.get(resource).cloned().unwrap_or_default());
            match (a.memory.get(resource), b.memory.get(resource)) {
                (Some(a), Some(b)) => self.compare_memory(inputs, *resource, a, b, tolerance)?,
                (Some(a), None) => self.compare_memory(inputs, *resource, a, &untouched(), tolerance)?,
                (None, b) => {
                    b.map_or(Ok(()), |b| self.compare_memory(inputs, *resource, &untouched(), b, tolerance))?
                }
            }
        }
        match &b.race {
            Some(memory) if a.race.is_none() => Err(format!("B has a data race on {memory}")),
            _ if b.bad_division && !a.bad_division => {
                Err("B divides by zero, or overflows in a division".to_owned())
            }
            _ if a.volatile_accesses != b.volatile_accesses => {
                let [a, b] = [a, b].map(|Outcome { volatile_accesses: [loads, stores], .. }| {
                    format!("{loads} loads and {stores} stores")
                });
                Err(format!("volatile memory has {a} in A, and {b} in B"))
            }
            _ if b.partial_barrier && !a.partial_barrier => {
                Err("B has a barrier that not all invocations reach".to_owned())
            }
            _ => Ok(()),
        }
    }

    fn compare_outputs(
        &self,
        a: &BTreeMap<Site, Observed>,
        b: &BTreeMap<Site, Observed>,
        tolerance: Tolerance,
    ) -> Result<(), String> {
        for (&site, &expected) in a.iter().filter(|(_, expected)| expected.defined) {
            let found = b.get(&site).ok_or_else(|| format!("B has no {}", self.describe_output(site)))?;
            tolerance.check(expected, *found, || self.describe_output(site))?;
        }
        let extra = b.iter().find(|(site, found)| found.defined && !a.contains_key(site));
        extra.map_or(Ok(()), |(&site, _)| Err(format!("only B has {}", self.describe_output(site))))
    }

    fn compare_events(&self, a: &[&Event], b: &[&Event], tolerance: Tolerance) -> Result<(), String> {
        for index in 0..a.len().max(b.len()) {
            let kind =
                |events: &[&Event]| events.get(index).map(|event| (event.op.name(), event.operands.len()));
            if kind(a) != kind(b) {
                let [a, b] = [a, b].map(|events| kind(events).map_or("missing", |kind| kind.0));
                return Err(format!("effect {index} is {a} in A and {b} in B"));
            }
            let (a, b, name) = (a[index], b[index], || format!("effect {index} ({})", a[index].op.name()));
            for (position, (&expected, &found)) in a.operands.iter().zip(&b.operands).enumerate() {
                tolerance.check(expected, found, || format!("scalar {position} of {}", name()))?;
            }
            self.compare_outputs(&a.outputs, &b.outputs, tolerance)
                .map_err(|cause| format!("at {}, {cause}", name()))?;
        }
        Ok(())
    }

    fn compare_memory(
        &self,
        inputs: &Inputs,
        resource: Resource,
        a: &Contents,
        b: &Contents,
        tolerance: Tolerance,
    ) -> Result<(), String> {
        if a.bytes == b.bytes {
            return Ok(());
        }
        let differs = |&offset: &usize| a.bytes[offset] != b.bytes[offset] && !a.marks[offset].undefined;
        for offset in (0..a.bytes.len().min(b.bytes.len())).filter(differs) {
            let written = a.marks[offset].written.or(b.marks[offset].written).unwrap_or(Scalar::I8);
            let both = |scalar: Scalar| {
                let start = offset & !(byte_size(scalar) - 1);
                Some((start, a.get(start, scalar)?, b.get(start, scalar)?))
            };
            if let Some((start, expected, found)) = both(written).or_else(|| both(Scalar::I8)) {
                tolerance.check(expected, found, || self.describe_memory(inputs, resource, start as u64))?;
            }
        }
        Ok(())
    }

    fn describe_output(&self, site: Site) -> String {
        let named = self.outputs.iter().find_map(|output| {
            let index =
                output.wires.iter().position(|wire| (wire.port, wire.vertex) == (site.port, site.vertex))?;
            Some(format!("{}{} ", output.name, output.layout.path(index as u64 * LOGICAL_STRIDE)))
        });
        format!("output {}({}) of invocation {}", named.unwrap_or_default(), site.port, site.invocation)
    }

    fn describe_memory(&self, inputs: &Inputs, resource: Resource, offset: u64) -> String {
        match (resource, self.views(inputs, resource).last()) {
            (Resource::Texel(..), _) => format!("component {} of image {resource}", offset / LOGICAL_STRIDE),
            (Resource::Device(address), _) => format!("device address {:#x}", address + offset),
            (_, Some(view)) => {
                format!("{}{} (buffer {resource}, byte {offset})", view.name, view.layout.path(offset))
            }
            (_, None) => format!("byte {offset} of buffer {resource}"),
        }
    }
}
