//! Makes a job from a pipeline's modules: its stages, what it draws, and the resources that they use.

mod resources;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};
use ash::vk::{self, ImageUsageFlags as Usage, ShaderStageFlags as Flag};
use fastrand::Rng;
use spirhone_spirv::{ExecutionMode, ExecutionModel, StorageClass};

use crate::format::{DEPTH, Format};
use crate::job::{Contents, Draw, Image, Job, Kind, Object, ObjectId, Stage};
use crate::reflect::{EntryPoint, Id, Locations, Module, Number};
use crate::stand_in;

pub const TARGET_SIZE: u32 = 48;
pub const TEXTURE_SIZE: u32 = 16;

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
