//! Moves the work that depends only on uniforms out of a shader, and into a block that is filled once.
//!
//! ```
//! use spirhone::Options;
//! use spirhone::preamble::{Filler, Request, Source, hoist};
//!
//! let words = spirhone::format::assemble(include_str!("../../../../examples/blur.frag.spvasm"), None)?;
//! let split = hoist(&words, &Request::new(0, 7), &Options::default())?;
//! let block = split.block.expect("the shader computes with its push constants");
//!
//! // Draw with `split.shader`. Before that, dispatch `block.compute`, or fill the block here:
//! let mut filler = Filler::new(&block.compute)?;
//! assert_eq!(filler.inputs()[0].source, Source::PushConstants);
//! let push_constants = [1.0f32; 8].map(f32::to_le_bytes).concat();
//! let mut bytes = vec![0; filler.size()];
//! filler.fill(&[&push_constants], &mut bytes)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;

use serde_json::{Value, json};
use spirhone_ir::{Module, Verifier};
pub use spirhone_opt::preamble::{Input, Member, Request, Source};
use spirhone_opt::specialize::{Assignment, Constants};
use spirhone_opt::{Pipeline, Work, preamble};

use crate::error::guarded;
use crate::job::Job;
use crate::optimizer::in_host_order;
use crate::specialize::{Constant, Values, with_new_defaults};
use crate::verify::Verdict;
use crate::{Error, Options, Warning};

/// The `version` of [`Split::manifest`].
pub const MANIFEST_VERSION: u32 = 1;

/// A shader, and the work that was taken out of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    /// The lighter shader. Without a block it is only optimized.
    pub shader: Vec<u32>,
    /// `None` where nothing pays.
    pub block: Option<Block>,
    /// Of the optimized input.
    pub before: Arithmetic,
    pub after: Arithmetic,
    /// [`Options::verify`] could not tell whether the result is right.
    pub warning: Option<Warning>,
}

/// The arithmetic in a shader's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arithmetic {
    pub instructions: u64,
    /// An estimate of a GPU's scalar operations: 4 for a `vec4` sum, 64 for a `mat4` product.
    pub operations: u64,
}

/// The uniform block that the lighter shader reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    pub set: u32,
    pub binding: u32,
    /// In bytes.
    pub size: u32,
    /// By offset.
    pub members: Vec<Member>,
    /// What the contents depend on.
    pub inputs: Vec<Input>,
    pub constants: Vec<Constant>,
    /// One workgroup of its `main` writes the block, which it sees as a storage buffer at the same
    /// binding. It reads the inputs where the shader did.
    pub compute: Vec<u32>,
}

/// Splits a module in either byte order. `-O` is implied, unless `options` have `-Os`.
pub fn hoist(words: &[u32], request: &Request, options: &Options) -> Result<Split, Error> {
    let mut job = Job::new(options, "a preamble")?;
    job.optimize_fully();
    let measure = |m: &Module| {
        let (instructions, operations) = preamble::arithmetic(m);
        Arithmetic { instructions, operations }
    };
    guarded(|| {
        let (mut m, mut pipeline) = (job.read(words)?, Pipeline::default());
        request.check(&m)?;
        job.prepare(&mut m, &mut pipeline, Work::all())?;
        let before = measure(&m);
        let block =
            preamble::hoist(&mut m, request)?.map(|hoisted| describe(hoisted, request)).transpose()?;
        if block.is_some() {
            // The growth budget has been spent once.
            job.repeat(&mut m, &mut pipeline, Work::all() - Work::INLINE - Work::UNROLL - Work::UNSWITCH)?;
        }
        job.conclude(&mut m, &mut pipeline)?;
        let mut split = Split { shader: m.write()?, block, before, after: measure(&m), warning: None };
        split.warning = options.judge(|| {
            let original = with_new_defaults(words, options)?;
            match split.compare(&original, request.entry_point.as_deref()) {
                Ok(0) => Ok(Verdict::Unknown("no input was free of undefined behaviour".into())),
                Ok(_) => Ok(Verdict::Same),
                Err(Error::Refused(reason)) => Ok(Verdict::Unknown(reason)),
                Err(Error::Different(how)) if options.settings.fast_math => {
                    Ok(Verdict::Unknown(format!("fast math changes bits, {how}")))
                }
                Err(error) => Err(error),
            }
        })?;
        Ok(split)
    })
}

fn describe(hoisted: preamble::Hoisted, request: &Request) -> Result<Block, Error> {
    let preamble::Hoisted { mut compute, members, size } = hoisted;
    Verifier::default().verify(&mut compute).map_err(Error::Internal)?;
    let compute = compute.write()?;
    let filler = Filler::new(&compute).map_err(|error| Error::Internal(error.to_string()))?;
    let (inputs, constants) = (filler.inputs().to_vec(), filler.0.constants().cloned().collect());
    Ok(Block { set: request.set, binding: request.binding, size, members, inputs, constants, compute })
}

impl Split {
    /// The JSON text that tells an application how to use the block. `docs/preamble.md` describes it.
    pub fn manifest(&self) -> String {
        let inputs = self.block.iter().flat_map(|block| &block.inputs).map(input_json);
        let constants = self.block.iter().flat_map(|block| &block.constants);
        let constants = constants.map(|it| json!({"id": it.id, "name": it.name, "type": it.ty.to_string()}));
        let block = self.block.as_ref().map(|block| {
            let members: Value = block.members.iter().map(member_json).collect();
            json!({"set": block.set, "binding": block.binding, "size": block.size, "members": members})
        });
        let compute = json!({"entry_point": "main", "workgroups": [1, 1, 1]});
        let manifest = json!({
            "version": MANIFEST_VERSION,
            "block": block,
            "compute": block.as_ref().map(|_| compute),
            "inputs": inputs.collect::<Value>(),
            "spec_constants": constants.collect::<Value>(),
            "rerun": if block.is_some() { "when an input's ranges or a spec constant change" } else { "never" },
        });
        format!("{manifest:#}\n")
    }
}

fn member_json(member: &Member) -> Value {
    let Member { offset, scalar, rows, columns, matrix_stride, .. } = member;
    json!({"offset": offset, "type": scalar.to_string(), "rows": rows, "columns": columns, "matrix_stride": matrix_stride})
}

fn input_json(input: &Input) -> Value {
    let mut object = match input.source {
        Source::PushConstants => json!({"kind": "push_constants"}),
        Source::UniformBuffer { set, binding, element } => {
            json!({"kind": "uniform_buffer", "set": set, "binding": binding, "element": element})
        }
    };
    object["name"] = json!(input.name);
    object["min_size"] = json!(input.min_size);
    object["ranges"] =
        input.ranges.iter().map(|range| json!({"offset": range.start, "size": range.len()})).collect();
    object
}

/// Fills a block on the CPU. It holds its registers, so clone one for each thread.
#[derive(Clone)]
pub struct Filler(preamble::Filler);

impl Filler {
    /// `compute` is [`Block::compute`], or the compute shader that the command line wrote.
    pub fn new(compute: &[u32]) -> Result<Self, Error> {
        guarded(|| Ok(Self(preamble::Filler::new(&Module::read(&in_host_order(compute))?)?)))
    }

    /// What [`Self::fill`] takes, in order: any push constants, then the buffers by set and binding.
    pub fn inputs(&self) -> &[Input] {
        self.0.inputs()
    }

    /// The size of the block, in bytes.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Sets constants of [`Block::constants`] as the pipeline does. They start at their defaults.
    pub fn specialize(&mut self, values: &Values) -> Result<(), Error> {
        let mut assignment = Assignment::default();
        values.assign(&Constants::new(self.0.constants().cloned().collect()), &mut assignment)?;
        self.0.specialize(&assignment);
        Ok(())
    }

    /// Computes the block from the bytes of each input, as the shader would see them from offset 0.
    /// It allocates only for an error: an input shorter than its [`Input::min_size`], a wrong number of
    /// them, or too short a `block`.
    pub fn fill(&mut self, inputs: &[&[u8]], block: &mut [u8]) -> Result<(), Error> {
        Ok(self.0.fill(inputs, block)?)
    }
}
