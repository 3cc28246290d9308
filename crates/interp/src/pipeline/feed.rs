//! Gives a stage the outputs of the one before. Fragments lie in triangles of three successive vertices.

use std::collections::BTreeMap;

use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_ir::{Module, Scalar};
use spirhone_spirv::{Decoration, ExecutionModel, Op};

use crate::generate::{mix, unit};
use crate::program::{Interface, Wire};
use crate::{Inputs, Observed, Outcome, Port, Program, Site};

/// What a stage made. What belongs to a patch is with the first vertex, and so is a mesh's first primitive.
pub struct Vertices(Vec<BTreeMap<Port, Observed>>);

/// How an input is interpolated.
#[derive(Clone, Copy, Default)]
struct Mode {
    is_flat: bool,
    is_per_vertex: bool,
    /// Inputs with different values get different weights.
    weights: u64,
}

impl Vertices {
    /// `None` if there are none.
    pub fn of(program: &Program, outcome: &Outcome) -> Option<Self> {
        let mut vertices: BTreeMap<(u32, u32), BTreeMap<Port, Observed>> = BTreeMap::new();
        let emits = outcome
            .events
            .values()
            .flatten()
            .filter(|it| matches!(it.op, Op::EmitVertex | Op::EmitStreamVertex));
        for (event, nth) in emits.zip(0..) {
            vertices
                .insert((nth, 0), event.outputs.iter().map(|(site, &value)| (site.port, value)).collect());
        }
        for (site, &value) in &outcome.outputs {
            vertices.entry((site.invocation, site.vertex)).or_default().insert(site.port, value);
        }
        match program.model {
            ExecutionModel::Geometry => {}
            ExecutionModel::MeshEXT | ExecutionModel::MeshNV => vertices.retain(|_, it| has_position(it)),
            _ => _ = vertices.entry((0, 0)).or_default(),
        }
        (!vertices.is_empty()).then(|| Self(vertices.into_values().collect()))
    }

    fn get(&self, vertex: u32, wire: Wire, filler: Option<f64>) -> Option<u64> {
        let found =
            self.0[vertex as usize % self.0.len()].get(&wire.port).or_else(|| self.0[0].get(&wire.port));
        let filled = |filler: f64| {
            if wire.scalar.is_float() { from_f64(wire.scalar, filler) } else { filler.floor() as i64 as u64 }
        };
        match found {
            Some(value) if value.defined => Some(value.bits),
            None if !matches!(wire.port, Port::Location { .. }) => None,
            _ => Some(filler.map_or_else(|| found.map_or(0x5eed_5eed, |value| value.bits), filled)),
        }
        .map(|bits| bits & wire.scalar.mask())
    }

    pub fn feed(&self, m: &Module, program: &Program, inputs: &mut Inputs, filler: Option<f64>) {
        let is_fragment = program.model == ExecutionModel::Fragment;
        let lanes = program.lockstep_width(inputs) as u32;
        let first = (inputs.seed % self.0.len() as u64) as u32;
        for input in &program.inputs {
            for (index, &wire) in input.wires.iter().enumerate() {
                let mode = mode_of(m, input, index);
                for invocation in 0..if wire.shared { 1 } else { lanes } {
                    let bits = match wire.port {
                        Port::BuiltIn { .. } if is_fragment => None,
                        _ if !is_fragment => self.get(wire.vertex, wire, filler),
                        _ if mode.is_per_vertex => self.get(first + wire.vertex, wire, filler),
                        _ if is_per_primitive(m, input) => self.get(0, wire, filler),
                        _ if mode.is_flat || !wire.scalar.is_float() => self.get(first, wire, filler),
                        _ => {
                            let corners =
                                [0, 1, 2].map(|nth| self.get(first + nth, wire, filler).unwrap_or(0));
                            Some(interpolate(
                                wire.scalar,
                                corners,
                                mix(inputs.seed, mode.weights),
                                invocation,
                            ))
                        }
                    };
                    inputs.values.extend(
                        bits.map(|bits| (Site { invocation, vertex: wire.vertex, port: wire.port }, bits)),
                    );
                }
            }
        }
    }
}

fn has_position(vertex: &BTreeMap<Port, Observed>) -> bool {
    let position = Port::BuiltIn { built_in: spirhone_spirv::BuiltIn::Position, element: 0 };
    vertex.get(&position).is_some_and(|value| value.defined)
}

fn is_per_primitive(m: &Module, input: &Interface) -> bool {
    let block = m.pointee(m.ty(input.variable)).unwrap_or_default();
    m.decorations(input.variable)
        .chain(m.decorations(block))
        .any(|found| found.kind == Decoration::PerPrimitiveEXT)
}

/// The decorations of the variable, and of the block's member that has a scalar.
fn mode_of(m: &Module, input: &Interface, scalar: usize) -> Mode {
    let block = m.pointee(m.ty(input.variable)).unwrap_or_default();
    let members = (0..).map_while(|index| input.layout.child(index)).take(scalar + 1);
    let ends = members.scan(0, |end, (_, member)| {
        *end += member.leaves;
        Some(*end)
    });
    let member = Some(ends.take_while(|&end| end <= scalar as u64).count() as u32);
    let mut mode = Mode::default();
    for found in
        m.decorations(input.variable).chain(m.decorations(block).filter(|found| found.member == member))
    {
        match found.kind {
            Decoration::Flat => mode.is_flat = true,
            Decoration::PerVertexKHR => mode.is_per_vertex = true,
            Decoration::NoPerspective => mode.weights |= 1,
            Decoration::Centroid => mode.weights |= 2,
            Decoration::Sample => mode.weights |= 4,
            _ => {}
        }
    }
    mode
}

/// Equal values interpolate exactly. The pixels of a quad are near each other.
fn interpolate(scalar: Scalar, corners: [u64; 3], seed: u64, pixel: u32) -> u64 {
    if corners.iter().all(|&bits| bits == corners[0]) {
        return corners[0];
    }
    let weight = |axis: u32| {
        0.45 * unit(mix(seed, (pixel / 4 * 2 + axis).into())) + f64::from(pixel >> axis & 1) / 64.0
    };
    let ([a, b, c], (u, v)) = (corners.map(|bits| to_f64(scalar, bits)), (weight(0), weight(1)));
    from_f64(scalar, a * (1.0 - u - v) + b * u + c * v)
}
