//! What a run is given.

use std::collections::BTreeMap;

use spirhone_ir::Scalar;
use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_spirv::{BuiltIn, ExecutionModel};

use crate::generate::{Role, Style, mix, pick, unit};
use crate::layout::{LOGICAL_STRIDE, Leaf, Meaning};
use crate::outcome::write_bits;
use crate::place::{Binding, Port, Resource, Site};
use crate::program::{Program, Space, SpaceKind, Wire};

/// An image's width, height, depth or layers, levels and samples.
pub type Extent = [u32; 5];

/// The inputs of one run. Whatever a run needs and does not find here is generated from the seed and
/// added, so that the next run on the same `Inputs` sees the same values.
#[derive(Clone, Debug, PartialEq)]
pub struct Inputs {
    /// Seed 0 gives tame values. Others range from tame to extreme.
    pub seed: u64,
    /// Bits by `SpecId`, for [`Program::new`]. The others keep their defaults.
    pub spec_constants: BTreeMap<u32, u64>,
    pub workgroups: [u32; 3],
    /// Vertices, pixels or rays to run. Helper invocations fill up the last quad.
    pub invocations: u32,
    pub subgroup_size: u32,
    /// Bits of the stage's inputs.
    pub values: BTreeMap<Site, u64>,
    pub memory: BTreeMap<Resource, Vec<u8>>,
    /// Each of these bindings is given the buffer or image of another.
    pub aliases: BTreeMap<Binding, Binding>,
    pub extents: BTreeMap<Binding, Extent>,
}

impl Default for Inputs {
    fn default() -> Self {
        Self::from_seed(0)
    }
}

impl Inputs {
    pub fn from_seed(seed: u64) -> Self {
        Self {
            seed,
            spec_constants: BTreeMap::new(),
            workgroups: [1; 3],
            invocations: 4,
            subgroup_size: 32,
            values: BTreeMap::new(),
            memory: BTreeMap::new(),
            aliases: BTreeMap::new(),
            extents: BTreeMap::new(),
        }
    }

    /// The resource whose memory `resource` is given.
    pub fn resolve(&self, resource: Resource) -> Resource {
        let target = |binding| *self.aliases.get(&binding).unwrap_or(&binding);
        match resource {
            Resource::Buffer(binding, element) => Resource::Buffer(target(binding), element),
            Resource::Texel(binding, element, at) => Resource::Texel(target(binding), element, at),
            other => other,
        }
    }

    pub(crate) fn extent(&self, style: &Style, binding: Binding) -> Extent {
        let binding = self.aliases.get(&binding).unwrap_or(&binding);
        self.extents.get(binding).copied().unwrap_or_else(|| {
            let choices: &[u32] = if style.short { &[1, 2, 3] } else { &[16, 32, 48, 64, 256] };
            let random = |which| style.random(binding.handle(), which);
            let size = |which| pick(random(which), choices);
            [size(0), size(1), size(2), pick(random(3), &[1, 3, 5]), pick(random(4), &[1, 2, 4])]
        })
    }

    /// The bits of an input that is not computed from the invocation's position.
    pub(crate) fn value(&mut self, style: &Style, model: ExecutionModel, invocation: u32, wire: Wire) -> u64 {
        let Wire { port, vertex, scalar, shared } = wire;
        let site = Site { invocation: if shared { 0 } else { invocation }, vertex, port };
        let random =
            |invocation: u32| style.random(port.key(), u64::from(invocation) << 32 | u64::from(vertex));
        let attribute = |invocation| style.scalar(Role::Attribute, scalar, random(invocation));
        let (quad, corner) = (site.invocation & !3, site.invocation & 3);
        *self.values.entry(site).or_insert_with(|| match port {
            Port::BuiltIn { built_in: BuiltIn::FragCoord, element: axis @ 0..2 } => {
                from_f64(scalar, (random(quad) % 64 * 2 + u64::from(corner >> axis & 1)) as f64 + 0.5)
            }
            Port::BuiltIn { built_in: BuiltIn::VertexIndex | BuiltIn::VertexId, .. } => {
                self.seed % 3 * 3 + u64::from(invocation)
            }
            Port::BuiltIn { built_in: BuiltIn::PatchVertices, .. } => 3,
            Port::BuiltIn { .. } if scalar == Scalar::Bool => random(site.invocation) & 1,
            Port::BuiltIn { .. } if scalar.is_int() => random(site.invocation) % 3,
            Port::BuiltIn {
                built_in: BuiltIn::FragCoord | BuiltIn::TessCoord | BuiltIn::PointCoord, ..
            } => from_f64(scalar, unit(random(site.invocation))),
            _ if model == ExecutionModel::Fragment && scalar.is_float() && style.smooth && corner != 0 => {
                let step = (unit(random(site.invocation)) - 0.5) / 128.0;
                from_f64(scalar, to_f64(scalar, attribute(quad)) + step)
            }
            _ => attribute(site.invocation),
        })
    }
}

impl Program {
    /// Generates every buffer and stage input that `inputs` lacks, for a caller that needs their bytes.
    /// A runtime array of descriptors gets `open_count` of them.
    pub fn complete(&self, inputs: &mut Inputs, open_count: u32) {
        let style = Style::of(inputs.seed);
        for space in self.spaces.iter().filter(|space| space.has_bytes()) {
            for element in 0..space.descriptors.unwrap_or(open_count) {
                if let Some(resource) = space.descriptor(element) {
                    self.buffer(inputs, &style, inputs.resolve(resource));
                }
            }
        }
        for &wire in self.inputs.iter().flat_map(|input| &input.wires) {
            if !crate::machine::is_computed(wire.port) {
                (0..inputs.invocations).for_each(|index| _ = inputs.value(&style, self.model, index, wire));
            }
        }
    }

    /// Grows each buffer to the size of its block without the runtime array, as an application must.
    pub(crate) fn cover_fixed_parts(&self, inputs: &mut Inputs) {
        for resource in Vec::from_iter(
            inputs
                .memory
                .keys()
                .copied()
                .filter(|resource| matches!(resource, Resource::Buffer(..) | Resource::PushConstants)),
        ) {
            let size =
                self.views(inputs, resource).iter().map(|view| view.layout.size).max().unwrap_or(0) as usize;
            inputs.memory.entry(resource).and_modify(|bytes| bytes.resize(bytes.len().max(size), 0));
        }
    }

    /// The variables that are views of a resource, in the order of their use.
    pub(crate) fn views(&self, inputs: &Inputs, resource: Resource) -> Vec<&Space> {
        let element = if let Resource::Buffer(_, element) = resource { element } else { 0 };
        let sees =
            |space: &&Space| space.descriptor(element).is_some_and(|own| inputs.resolve(own) == resource);
        self.spaces.iter().filter(|space| space.has_bytes()).filter(sees).collect()
    }

    /// The bytes that a buffer starts with.
    pub(crate) fn buffer<'a>(
        &self,
        inputs: &'a mut Inputs,
        style: &Style,
        resource: Resource,
    ) -> &'a mut Vec<u8> {
        if !inputs.memory.contains_key(&resource) {
            let views = self.views(inputs, resource);
            let size = views.iter().map(|view| self.generated_size(style, resource, view)).max().unwrap_or(0);
            let mut bytes = vec![0; size as usize];
            // Of several views, the one with floats gives bytes that suit the others too.
            let narrowest_float = |view: &&&Space| {
                let mut narrowest = u32::MAX;
                let one_element = view.layout.open_end().map_or(0, |(offset, stride)| offset + stride);
                view.layout.visit(0, one_element, &mut |_, Leaf { scalar, .. }| {
                    narrowest = narrowest.min(if scalar.is_float() { scalar.bits() } else { u32::MAX });
                });
                (narrowest, view.layout.size)
            };
            if let Some(view) =
                if views.len() == 1 { views.first() } else { views.iter().min_by_key(narrowest_float) }
            {
                let data = view.layout.open_end().map_or(u64::MAX, |(offset, _)| offset);
                view.layout.visit(0, size, &mut |offset, leaf| {
                    let role = if offset < data { Role::Parameter } else { Role::Data };
                    let bits = self.scalar(style, role, leaf, style.random(resource.key(), offset));
                    write_bits(&mut bytes, offset, leaf.scalar, bits);
                });
            }
            inputs.memory.insert(resource, bytes);
        }
        inputs.memory.entry(resource).or_default()
    }

    fn generated_size(&self, style: &Style, resource: Resource, view: &Space) -> u64 {
        let Some((offset, stride)) = view.layout.open_end() else { return view.layout.size };
        let elements = match style.short {
            true => style.random(resource.key(), !0) % 4 + u64::from(offset == 0),
            false => (8192 / stride).max(2 * u64::from(self.workgroup_size.iter().product::<u32>())).max(64),
        };
        view.layout.size.max(offset + elements.min((1 << 18) / stride).max(1) * stride)
    }

    pub(crate) fn scalar(&self, style: &Style, role: Role, leaf: Leaf, random: u64) -> u64 {
        if leaf.meaning == Meaning::Pointer || (self.has_addresses && leaf.scalar == Scalar::I64) {
            return style.address(random, !self.restricts_addresses);
        }
        style.scalar(role, leaf.scalar, random)
    }
}

/// The bytes that a texel starts with.
pub(crate) fn texel(style: &Style, resource: Resource, scalar: Scalar) -> Vec<u8> {
    let mut bytes = vec![0; 4 * LOGICAL_STRIDE as usize];
    for component in 0..4 {
        let bits = style.scalar(Role::Data, scalar, mix(style.random(resource.key(), 0), component));
        write_bits(&mut bytes, component * LOGICAL_STRIDE, scalar, bits);
    }
    bytes
}

impl Space {
    pub fn has_bytes(&self) -> bool {
        matches!(self.kind, SpaceKind::Uniform | SpaceKind::Storage)
    }

    pub fn descriptor(&self, element: u32) -> Option<Resource> {
        match self.resource? {
            Resource::Buffer(binding, _) => Some(Resource::Buffer(binding, element)),
            other => Some(other),
        }
    }
}
