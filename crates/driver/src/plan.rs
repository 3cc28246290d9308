//! Makes a job from a pipeline's modules: the resources that they use, with generated contents.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, DescriptorType as Descriptor, ImageUsageFlags as Usage, ShaderStageFlags as Flag};
use fastrand::Rng;
use spirhone_spirv::{Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass};

use crate::format::{DEPTH, Format};
use crate::job::{Binding, Contents, Draw, Field, Image, Job, Kind, Object, ObjectId, Stage};
use crate::reflect::{EntryPoint, Id, Locations, Module, Number, Variable, WHOLE};
use crate::stand_in;
use crate::values::{self, Filler, OPEN_BUFFER_BYTES};

pub const TARGET_SIZE: u32 = 48;
pub const TEXTURE_SIZE: u32 = 16;
/// An array of descriptors repeats this many objects.
const DISTINCT_ELEMENTS: u32 = 4;
const MAX_ELEMENTS: u32 = 4096;

/// Two quads, the second small. Twelve vertices also make whole lines and patches.
#[rustfmt::skip]
const CORNERS: [[f32; 2]; 12] = [
    [-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9], [-0.9, -0.9], [0.9, 0.9],
    [-0.2, 0.3], [-0.2, -0.2], [0.3, -0.2], [0.3, 0.3], [0.3, -0.2], [-0.2, 0.3],
];

/// How inputs are generated.
#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    pub seed: u64,
    /// Compiling costs far more than running, so a pipeline runs on several sets of inputs.
    pub rounds: usize,
    /// Integers take any value. Most shaders need small ones, as indices and loop bounds.
    pub has_wide_integers: bool,
}

impl Default for Inputs {
    fn default() -> Self {
        Inputs { seed: 0, rounds: 3, has_wide_integers: false }
    }
}

fn stage_flag(model: ExecutionModel) -> Result<Flag> {
    Ok(match model {
        ExecutionModel::Vertex => Flag::VERTEX,
        ExecutionModel::TessellationControl => Flag::TESSELLATION_CONTROL,
        ExecutionModel::TessellationEvaluation => Flag::TESSELLATION_EVALUATION,
        ExecutionModel::Geometry => Flag::GEOMETRY,
        ExecutionModel::Fragment => Flag::FRAGMENT,
        ExecutionModel::GLCompute => Flag::COMPUTE,
        ExecutionModel::TaskEXT => Flag::TASK_EXT,
        ExecutionModel::MeshEXT => Flag::MESH_EXT,
        _ => bail!("not a compute or rasterization stage"),
    })
}

struct Planner {
    job: Job,
    inputs: Inputs,
    rng: Rng,
    input_attachments: BTreeMap<u32, ObjectId>,
    /// The buffer that addresses of each type point to, in the current module.
    heaps: HashMap<Id, ObjectId>,
}

impl Job {
    /// Plans a run of one pipeline, whose valid modules come in any order. It takes the first entry point
    /// of each stage. A missing vertex or fragment shader gets a stand-in. The error says why
    /// the pipeline cannot be run.
    pub fn plan(modules: &[impl AsRef<[u32]>], inputs: Inputs) -> Result<Job> {
        let mut stages = Vec::new();
        for (index, words) in modules.iter().enumerate() {
            for entry in Module::read(words.as_ref())?.entry_points {
                let (flag, words) = (stage_flag(entry.model)?.as_raw(), words.as_ref().to_vec());
                if stages.iter().all(|stage: &Stage| stage.flag != flag) {
                    stages.push(Stage { flag, entry_point: entry.name, words, module: Some(index) });
                }
            }
        }
        complete(&mut stages)?;
        let groups =
            (0..inputs.rounds).map(|round| if round % 3 == 2 { [2, 2, 1] } else { [1; 3] }).collect();
        let mut planner = Planner {
            job: Job { groups, ..Job::default() },
            inputs,
            rng: Rng::with_seed(inputs.seed),
            input_attachments: BTreeMap::new(),
            heaps: HashMap::new(),
        };
        let mut draw = Draw {
            topology: vk::PrimitiveTopology::TRIANGLE_LIST.as_raw(),
            vertices: CORNERS.len() as u32,
            size: TARGET_SIZE,
            ..Draw::default()
        };
        for stage in &stages {
            let module = Module::read(&stage.words)?;
            let entry = entry_of(&module, stage);
            planner.resources(&module, entry, stage.flag)?;
            planner.draw_state(&module, entry, &mut draw)?;
        }
        if stages[0].flag != Flag::COMPUTE.as_raw() {
            draw.depth = planner.attachment("depth".into(), DEPTH, 1, Usage::DEPTH_STENCIL_ATTACHMENT);
            planner.job.draw = Some(Draw { inputs: planner.input_attachments, ..draw });
        }
        Ok(Job { stages, ..planner.job })
    }
}

fn entry_of<'a>(module: &'a Module, stage: &Stage) -> &'a EntryPoint {
    let is_stage =
        |entry: &&EntryPoint| stage_flag(entry.model).is_ok_and(|flag| flag.as_raw() == stage.flag);
    module.entry_points.iter().find(is_stage).expect("the stage came from this module")
}

/// Sorts the stages, and adds stand-ins or says what is missing.
fn complete(stages: &mut Vec<Stage>) -> Result<()> {
    use Flag as F;
    let order = [
        F::COMPUTE,
        F::TASK_EXT,
        F::MESH_EXT,
        F::VERTEX,
        F::TESSELLATION_CONTROL,
        F::TESSELLATION_EVALUATION,
        F::GEOMETRY,
        F::FRAGMENT,
    ];
    stages.sort_by_key(|stage| order.iter().position(|flag| flag.as_raw() == stage.flag));
    let present = Flag::from_raw(stages.iter().map(|stage| stage.flag).sum());
    if present.contains(Flag::COMPUTE) {
        stages.truncate(1);
        return Ok(());
    }
    let is_whole = !present.is_empty()
        && !present.contains(Flag::VERTEX | Flag::MESH_EXT)
        && (present.contains(Flag::MESH_EXT) || !present.contains(Flag::TASK_EXT))
        && present.contains(Flag::TESSELLATION_CONTROL) == present.contains(Flag::TESSELLATION_EVALUATION);
    ensure!(is_whole, "the other stages of its pipeline are missing");
    let locations = |stage: &Stage, class| {
        let module = Module::read(&stage.words)?;
        module.locations(entry_of(&module, stage), class)
    };
    let stand_in =
        |flag: Flag, words| Stage { flag: flag.as_raw(), entry_point: "main".into(), words, module: None };
    if !present.contains(Flag::FRAGMENT) {
        let words = stand_in::fragment(&locations(&stages[stages.len() - 1], StorageClass::Output)?)?;
        stages.push(stand_in(Flag::FRAGMENT, words));
    }
    if !present.intersects(Flag::VERTEX | Flag::MESH_EXT) {
        let words = stand_in::vertex(&locations(&stages[0], StorageClass::Input)?)?;
        stages.insert(0, stand_in(Flag::VERTEX, words));
    }
    Ok(())
}

fn flat_image(format: Format, size: u32, usage: Usage) -> Image {
    Image {
        format: format.raw,
        texel_bytes: (format.bytes * format.components) as u32,
        view_type: vk::ImageViewType::TYPE_2D.as_raw(),
        extent: [size, size, 1],
        layers: 1,
        levels: 1,
        is_multisampled: false,
        usage: usage.as_raw(),
    }
}

impl Planner {
    fn object(
        &mut self,
        name: &str,
        kind: Kind,
        is_observed: bool,
        mut fill: impl FnMut(&mut Rng, usize) -> Contents,
    ) -> ObjectId {
        let contents = (0..self.inputs.rounds).map(|round| fill(&mut self.rng, round)).collect();
        self.job.objects.push(Object { name: name.into(), kind, is_observed, contents });
        self.job.objects.len() - 1
    }

    fn resources(&mut self, module: &Module, entry: &EntryPoint, stage: u32) -> Result<()> {
        self.heaps.clear();
        let constants = values::spec_constants(module).into_iter();
        self.job.spec_constants.extend(constants.map(|(id, value)| (id, value.to_le_bytes().into())));
        for variable in module.used_variables(entry) {
            let decoration = |kind| module.decoration(variable.id, WHOLE, kind);
            if variable.class == StorageClass::PushConstant {
                self.push_constants(module, variable.ty, stage);
            } else if let Some(binding) = decoration(Decoration::Binding) {
                let set = decoration(Decoration::DescriptorSet).unwrap_or(0);
                ensure!(set < 8, "more descriptor sets than the driver has");
                self.binding(module, &variable, (set, binding), stage)?;
            } else if variable.class == StorageClass::UniformConstant {
                bail!("a resource without a binding");
            }
        }
        Ok(())
    }

    /// Stages may declare different parts of the push constants.
    fn push_constants(&mut self, module: &Module, ty: Id, stage: u32) {
        let object = self.buffer(module, "push constants", false, |filler| filler.block(ty));
        self.job.push_stages |= stage;
        match self.job.push_constants {
            Some(earlier) => self.extend(earlier, object),
            None => self.job.push_constants = Some(object),
        }
    }

    /// Gives a buffer what another view of it declares and it lacks so far.
    fn extend(&mut self, buffer: ObjectId, view: ObjectId) {
        let views = std::mem::replace(
            &mut self.job.objects[view].contents,
            vec![Contents::default(); self.inputs.rounds],
        );
        self.job.objects[view].kind = Kind::Nothing;
        let has_floats =
            |contents: &Contents| contents.fields.iter().any(|field| matches!(field, Field::Float(_)));
        for (contents, mut view) in self.job.objects[buffer].contents.iter_mut().zip(views) {
            // Any bits make an integer, but not a plausible float.
            if !has_floats(contents) && has_floats(&view) {
                std::mem::swap(contents, &mut view);
            }
            let declared =
                |bytes: &[u8]| bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| (last | 3) + 1);
            let end = declared(&contents.bytes).min(view.bytes.len());
            if contents.bytes.len() <= view.bytes.len() {
                contents.bytes.splice(end.., view.bytes[end..].iter().copied());
                contents.fields.resize(end, Field::Exact);
                contents.fields.extend(view.fields.iter().skip(end));
                contents.addresses.extend(view.addresses.iter().filter(|address| address.0 >= end));
            }
        }
    }

    fn buffer(
        &mut self,
        module: &Module,
        name: &str,
        is_observed: bool,
        fill: impl Fn(Filler) -> Contents,
    ) -> ObjectId {
        let has_wide_integers = self.inputs.has_wide_integers;
        let object = self.object(name, Kind::Buffer, is_observed, |rng, round| {
            fill(Filler { module, rng, round, has_wide_integers, contents: Contents::default() })
        });
        for round in 0..self.inputs.rounds {
            let mut addresses = std::mem::take(&mut self.job.objects[object].contents[round].addresses);
            addresses.iter_mut().for_each(|(_, target)| *target = self.heap(module, *target as Id));
            self.job.objects[object].contents[round].addresses = addresses;
        }
        object
    }

    fn heap(&mut self, module: &Module, pointee: Id) -> ObjectId {
        if let Some(&object) = self.heaps.get(&pointee) {
            return object;
        }
        // Entered first, for types that point to themselves.
        self.heaps.insert(pointee, self.job.objects.len());
        self.buffer(module, "memory behind an address", true, |filler| match pointee {
            0 => Format::widest(Number::Float(32)).texels(OPEN_BUFFER_BYTES, filler.rng, false),
            _ => filler.heap(pointee),
        })
    }

    fn binding(&mut self, module: &Module, variable: &Variable, slot: (u32, u32), stage: u32) -> Result<()> {
        let (mut ty, mut count) = (variable.ty, 1u32);
        while let (Op::TypeArray | Op::TypeRuntimeArray, operands) = module.ty(ty) {
            count = count.saturating_mul(operands.get(1).map_or(8, |&length| module.length(length)));
            ty = operands[0];
        }
        ensure!(count <= MAX_ELEMENTS, "a huge array of descriptors");
        let name = format!("{}:{} {}", slot.0, slot.1, module.name(variable.id, WHOLE));
        let earlier = self.job.bindings.iter().position(|it| (it.set, it.binding) == slot);
        let compares = module.is_compared(variable.id);
        let mut descriptor = Descriptor::SAMPLER;
        let mut objects = Vec::new();
        for element in 0..count.min(DISTINCT_ELEMENTS) {
            let object;
            (descriptor, object) = self.descriptor(module, variable, ty, name.trim_end(), compares)?;
            if descriptor == Descriptor::INPUT_ATTACHMENT {
                let first = module.decoration(variable.id, WHOLE, Decoration::InputAttachmentIndex);
                self.input_attachments.insert(first.unwrap_or(0) + element, object);
            }
            objects.push(object);
        }
        let elements: Vec<ObjectId> = objects.iter().copied().cycle().take(count as usize).collect();
        let (set, binding, raw) = (slot.0, slot.1, descriptor.as_raw());
        let Some(earlier) = earlier else {
            self.job.bindings.push(Binding {
                set,
                binding,
                descriptor: raw,
                stages: stage,
                compares,
                elements,
            });
            return Ok(());
        };
        let shared = &mut self.job.bindings[earlier];
        shared.stages |= stage;
        shared.compares |= compares;
        if shared.descriptor != raw {
            // HLSL puts a texture and its sampler at one binding.
            let is_sampling = |raw| raw <= Descriptor::SAMPLED_IMAGE.as_raw();
            ensure!(
                is_sampling(raw) && is_sampling(shared.descriptor),
                "one binding with two descriptor types"
            );
            if shared.descriptor == Descriptor::SAMPLER.as_raw() {
                shared.elements = elements;
            } else if descriptor == Descriptor::SAMPLER && shared.elements.len() < elements.len() {
                shared.elements.resize(elements.len(), shared.elements[0]);
            }
            shared.descriptor = Descriptor::COMBINED_IMAGE_SAMPLER.as_raw();
        } else if matches!(descriptor, Descriptor::UNIFORM_BUFFER | Descriptor::STORAGE_BUFFER) {
            shared
                .elements
                .clone()
                .into_iter()
                .zip(objects)
                .for_each(|(buffer, view)| self.extend(buffer, view));
        }
        Ok(())
    }

    fn descriptor(
        &mut self,
        module: &Module,
        variable: &Variable,
        ty: Id,
        name: &str,
        compares: bool,
    ) -> Result<(Descriptor, ObjectId)> {
        Ok(match module.ty(ty) {
            (Op::TypeStruct, _) => {
                let is_storage = variable.class == StorageClass::StorageBuffer
                    || module.decoration(ty, WHOLE, Decoration::BufferBlock).is_some();
                let descriptor =
                    if is_storage { Descriptor::STORAGE_BUFFER } else { Descriptor::UNIFORM_BUFFER };
                (descriptor, self.buffer(module, name, is_storage, |filler| filler.block(ty)))
            }
            (Op::TypeImage, _) => self.image(module, ty, name, compares)?,
            (Op::TypeSampledImage, &[image]) => match self.image(module, image, name, compares)? {
                (Descriptor::SAMPLED_IMAGE, object) => (Descriptor::COMBINED_IMAGE_SAMPLER, object),
                other => other,
            },
            (op @ (Op::TypeSampler | Op::TypeAccelerationStructureKHR), _) => {
                let descriptor = if op == Op::TypeSampler {
                    Descriptor::SAMPLER
                } else {
                    Descriptor::ACCELERATION_STRUCTURE_KHR
                };
                (descriptor, self.object(name, Kind::Nothing, false, |_, _| Contents::default()))
            }
            (op, _) => bail!("a descriptor of {}", op.name()),
        })
    }

    fn image(
        &mut self,
        module: &Module,
        ty: Id,
        name: &str,
        compares: bool,
    ) -> Result<(Descriptor, ObjectId)> {
        use vk::ImageViewType as View;
        let &[texel, dim, depth, arrayed, multisampled, sampled, declared, ..] = module.ty(ty).1 else {
            bail!("a bad image type")
        };
        let (dim, is_storage, is_array) =
            (Dim(dim), sampled == 2 && Dim(dim) != Dim::SubpassData, arrayed == 1);
        let number = module.number(texel).context("an image without a texel type")?;
        let format = match (compares || depth == 1) && sampled == 1 && number == Number::Float(32) {
            true => DEPTH,
            false => Format::of(ImageFormat(declared), number).context("a packed or 64-bit image format")?,
        };
        if dim == Dim::Buffer {
            let descriptor =
                if is_storage { Descriptor::STORAGE_TEXEL_BUFFER } else { Descriptor::UNIFORM_TEXEL_BUFFER };
            let kind = Kind::TexelBuffer { format: format.raw };
            return Ok((
                descriptor,
                self.object(name, kind, is_storage, |rng, _| format.texels(4096, rng, false)),
            ));
        }
        let (descriptor, usage, size) = match dim {
            Dim::SubpassData => (Descriptor::INPUT_ATTACHMENT, Usage::INPUT_ATTACHMENT, TARGET_SIZE),
            _ if is_storage => (Descriptor::STORAGE_IMAGE, Usage::STORAGE, TEXTURE_SIZE),
            _ => (Descriptor::SAMPLED_IMAGE, Usage::SAMPLED, TEXTURE_SIZE),
        };
        let (views, extent, faces) = match dim {
            Dim(0) => ([View::TYPE_1D, View::TYPE_1D_ARRAY], [size, 1, 1], 1),
            Dim(2) => ([View::TYPE_3D; 2], [size, size, 4], 1),
            Dim::Cube => ([View::CUBE, View::CUBE_ARRAY], [size, size, 1], 6),
            _ => ([View::TYPE_2D, View::TYPE_2D_ARRAY], [size, size, 1], 1),
        };
        let image = Image {
            view_type: views[usize::from(is_array)].as_raw(),
            extent,
            layers: if is_array { 3 * faces } else { faces },
            levels: if usage == Usage::SAMPLED && multisampled == 0 { 2 } else { 1 },
            is_multisampled: multisampled == 1,
            ..flat_image(format, size, usage)
        };
        let fill =
            |rng: &mut Rng, round| format.texels(image.level_offset(image.levels), rng, round % 3 == 1);
        Ok((descriptor, self.object(name, Kind::Image(image), is_storage && multisampled == 0, fill)))
    }

    fn attachment(&mut self, name: String, format: Format, written: u32, usage: Usage) -> ObjectId {
        let image = flat_image(format, TARGET_SIZE, usage);
        let blank = format.blank(image.level_offset(1), written as usize);
        self.object(&name, Kind::Image(image), true, |_, _| blank.clone())
    }

    fn draw_state(&mut self, module: &Module, entry: &EntryPoint, draw: &mut Draw) -> Result<()> {
        use vk::PrimitiveTopology as Topology;
        let has = |mode| module.has_mode(entry, mode);
        match entry.model {
            ExecutionModel::Vertex => self.attributes(module.locations(entry, StorageClass::Input)?, draw),
            ExecutionModel::TessellationControl | ExecutionModel::TessellationEvaluation => {
                draw.topology = Topology::PATCH_LIST.as_raw();
                draw.patch_size = draw.patch_size.max(if has(ExecutionMode::Quads) { 4 } else { 3 });
            }
            ExecutionModel::Geometry if draw.patch_size == 0 => {
                let topologies = [
                    (ExecutionMode::InputPoints, Topology::POINT_LIST),
                    (ExecutionMode::InputLines, Topology::LINE_LIST),
                    (ExecutionMode::InputLinesAdjacency, Topology::LINE_LIST_WITH_ADJACENCY),
                    (ExecutionMode::InputTrianglesAdjacency, Topology::TRIANGLE_LIST_WITH_ADJACENCY),
                ];
                draw.topology =
                    topologies.iter().find(|it| has(it.0)).map_or(draw.topology, |it| it.1.as_raw());
            }
            ExecutionModel::Fragment => {
                for (location, (number, lanes)) in module.locations(entry, StorageClass::Output)? {
                    ensure!(location < 8, "more attachments than the driver has");
                    let (name, format) = (format!("color {location}"), Format::widest(number));
                    draw.colors
                        .insert(location, self.attachment(name, format, lanes, Usage::COLOR_ATTACHMENT));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn attributes(&mut self, locations: Locations, draw: &mut Draw) {
        for (location, (number, _)) in locations {
            let format = Format::widest(number);
            let fill = |rng: &mut Rng, _| {
                let mut contents = format.texels(16 * CORNERS.len(), rng, false);
                if location == 0 && number == Number::Float(32) {
                    let position = CORNERS.iter().flat_map(|&[x, y]| [x, y, 0.3 + 0.1 * x * y, 1.0]);
                    position.enumerate().for_each(|(index, value)| contents.put_float(4 * index, 4, value));
                }
                contents
            };
            draw.attributes.push((
                location,
                format.raw,
                self.object("an attribute", Kind::Buffer, false, fill),
            ));
        }
    }
}
