//! A pipeline and its inputs, as plain data that can be edited, sent to a worker and hashed.

use std::collections::BTreeMap;
use std::time::Duration;

use ash::vk;
use serde::{Deserialize, Serialize};

/// An index into `Job::objects`.
pub type ObjectId = usize;

/// One pipeline, run once for each round of inputs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub stages: Vec<Stage>,
    /// The little-endian bytes of the specialization constants that are set, by id.
    pub spec_constants: BTreeMap<u32, Vec<u8>>,
    pub objects: Vec<Object>,
    pub bindings: Vec<Binding>,
    pub push_constants: Option<ObjectId>,
    /// The `vk::ShaderStageFlags` that see the push constants.
    pub push_stages: u32,
    /// Workgroup counts, one for each round. A draw with a vertex shader ignores the values.
    pub groups: Vec<[u32; 3]>,
    pub draw: Option<Draw>,
    pub preamble: Option<Preamble>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    /// One bit of `vk::ShaderStageFlags`.
    pub flag: u32,
    pub entry_point: String,
    pub words: Vec<u32>,
    /// Which of the planned modules this is. `None` for a stand-in that completes the pipeline.
    pub module: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    pub kind: Kind,
    /// Whether it is read back and compared.
    pub is_observed: bool,
    /// What it holds at the start of each round.
    pub contents: Vec<Contents>,
}

/// Formats and view types are Vulkan's numbers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Kind {
    Buffer,
    TexelBuffer {
        format: i32,
    },
    Image(Image),
    /// A sampler, or the lack of an acceleration structure.
    Nothing,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Image {
    pub format: i32,
    pub texel_bytes: u32,
    pub view_type: i32,
    pub extent: [u32; 3],
    pub layers: u32,
    pub levels: u32,
    /// A multisampled image is cleared, since nothing can be copied into it.
    pub is_multisampled: bool,
    /// The `vk::ImageUsageFlags`, besides transfers.
    pub usage: u32,
}

impl Image {
    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        self.extent.map(|size| (size >> level).max(1))
    }

    /// Where a level starts in the contents. Past the last level, their size.
    pub fn level_offset(&self, level: u32) -> usize {
        let texels: u32 = (0..level).map(|level| self.level_extent(level).iter().product::<u32>()).sum();
        (texels * self.layers * self.texel_bytes) as usize
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    pub bytes: Vec<u8>,
    /// Offsets at which the device address of a buffer goes.
    pub addresses: Vec<(usize, ObjectId)>,
    /// How to compare what starts at each byte. Bytes past the end compare exactly.
    #[serde(skip)]
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Field {
    #[default]
    Exact,
    /// A float of this many bytes.
    Float(u8),
    /// A fixed-point number of this many bytes, whose last bit depends on rounding.
    Normalized(u8),
    /// This many bytes that the shader need not write.
    Undefined(u8),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    /// A `vk::DescriptorType`.
    pub descriptor: i32,
    /// The `vk::ShaderStageFlags` that see it.
    pub stages: u32,
    /// Whether its sampler compares depths.
    pub compares: bool,
    pub elements: Vec<ObjectId>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Draw {
    /// A `vk::PrimitiveTopology`.
    pub topology: i32,
    pub patch_size: u32,
    pub vertices: u32,
    pub size: u32,
    /// A location, a `vk::Format` of four 32-bit components, and a buffer.
    pub attributes: Vec<(u32, i32, ObjectId)>,
    /// By location.
    pub colors: BTreeMap<u32, ObjectId>,
    /// By input attachment index.
    pub inputs: BTreeMap<u32, ObjectId>,
    pub depth: ObjectId,
}

/// A compute shader that runs once before the pipeline, and sees the same resources.
#[derive(Clone, Serialize, Deserialize)]
pub struct Preamble {
    pub stage: Stage,
    /// The storage buffer that it writes, which hides any other binding of the same number.
    pub output: Binding,
}

/// What a job did.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// For each round, the final bytes of the observed objects that changed.
    pub rounds: Vec<BTreeMap<ObjectId, Vec<u8>>>,
    /// Errors from the validation layers.
    pub complaints: Vec<String>,
    /// Processor time. Lavapipe leaves most of its compilation to the first run.
    pub creation_time: Duration,
    pub run_times: Vec<Duration>,
}

impl Job {
    /// The same job with other modules, given in the order in which it was planned.
    pub fn with_modules(&self, modules: &[impl AsRef<[u32]>]) -> Job {
        let mut job = self.clone();
        for stage in &mut job.stages {
            if let Some(index) = stage.module {
                stage.words = modules[index].as_ref().to_vec();
            }
        }
        job
    }

    /// Lets every stage see every resource. As planned, a stage sees only those that it uses.
    pub fn share_resources(&mut self) {
        self.push_stages = vk::ShaderStageFlags::ALL.as_raw();
        let is_attachment =
            |binding: &Binding| binding.descriptor == vk::DescriptorType::INPUT_ATTACHMENT.as_raw();
        for binding in self.bindings.iter_mut().filter(|binding| !is_attachment(binding)) {
            binding.stages = self.push_stages;
        }
    }

    /// What the first buffer at a binding holds at the start of a round.
    pub fn bytes_at(&self, set: u32, binding: u32, round: usize) -> Option<&[u8]> {
        let binding = self.bindings.iter().find(|it| (it.set, it.binding) == (set, binding))?;
        Some(&self.objects[binding.elements[0]].contents[round].bytes)
    }

    /// Adds a uniform block that every stage sees, with the bytes that `fill` gives for each round.
    pub fn add_uniform(&mut self, set: u32, binding: u32, mut fill: impl FnMut(&Job, usize) -> Vec<u8>) {
        let contents = |round| Contents { bytes: fill(self, round), ..Contents::default() };
        let contents = (0..self.groups.len()).map(contents).collect();
        self.bindings.push(Binding {
            set,
            binding,
            descriptor: vk::DescriptorType::UNIFORM_BUFFER.as_raw(),
            stages: vk::ShaderStageFlags::ALL.as_raw(),
            compares: false,
            elements: vec![self.objects.len()],
        });
        let name = format!("the block at {set}:{binding}");
        self.objects.push(Object { name, kind: Kind::Buffer, is_observed: false, contents });
    }

    /// Adds a uniform block that one workgroup of the compute shader `main` fills first, as a storage
    /// buffer at the same binding. Set `preamble.output` if it writes at another.
    pub fn add_computed_uniform(&mut self, set: u32, binding: u32, size: usize, words: Vec<u32>) {
        self.add_uniform(set, binding, |_, _| vec![0; size]);
        let descriptor = vk::DescriptorType::STORAGE_BUFFER.as_raw();
        let output = Binding { descriptor, ..self.bindings[self.bindings.len() - 1].clone() };
        let flag = vk::ShaderStageFlags::COMPUTE.as_raw();
        self.preamble =
            Some(Preamble { stage: Stage { flag, entry_point: "main".into(), words, module: None }, output });
    }
}
