//! The runs that start with `specialize` or `preamble`, and how the interpreter judges their results.

use anyhow::{Context, Result, bail, ensure};
use spirhone::Options;
use spirhone::preamble::{Block, Filler, Request, Source, Split, hoist};
use spirhone::specialize::{Prepared, Specializer, Value, Values};
use spirhone_interp::{
    Binding, Inputs, Program, Resource, Settings, Tolerance, Verdict, covering_inputs, find_entry_point,
    verify,
};
use spirhone_ir::Module;

/// What a job made.
pub struct Made {
    pub modules: Vec<Vec<u32>>,
    /// A preamble's manifest, on one line.
    pub manifest: String,
}

/// `None` unless the flags name a job. With `verifies`, the result must do what the input does.
pub fn run(words: &[u32], flags: &[String], verifies: bool) -> Option<Result<Made>> {
    match flags.split_first()? {
        (job, flags) if job == "specialize" => Some(specialize(words, flags, verifies)),
        (job, flags) if job == "preamble" => Some(preamble(words, flags, verifies)),
        _ => None,
    }
}

fn checked_options(flags: Vec<&String>) -> Result<Options> {
    let mut options = Options::parse(flags)?;
    options.check_each_pass = true;
    Ok(options)
}

fn specialize(words: &[u32], flags: &[String], verifies: bool) -> Result<Made> {
    let (mut values, mut others, mut freezes) = (Values::new(), Vec::new(), false);
    for flag in flags {
        match flag.as_str() {
            "--freeze-rest" => freezes = true,
            entry if !entry.starts_with('-') => _ = values.parse(entry)?,
            _ => others.push(flag),
        }
    }
    values.freeze_rest(freezes);
    let (prepared, mut specializer) =
        (Prepared::new(words, &checked_options(others)?)?, Specializer::default());
    let variant = specializer.run(&prepared, &values)?;
    ensure!(specializer.run(&prepared, &values)? == variant, "a second run gives other words");
    if verifies {
        let spec_constants = prepared.resolve(&values)?.into_iter().collect();
        let options =
            spirhone_interp::Options { spec_constants, vary_spec_constants: !freezes, ..Default::default() };
        let report = verify(&Module::read(words)?, &Module::read(&variant)?, &options);
        // The code that a variant drops counts as not reached.
        let is_thin = matches!(&report.verdict, Verdict::Unknown(reason) if reason.starts_with("under half"));
        ensure!(report.verdict == Verdict::Same || is_thin, "{report}");
    }
    Ok(Made { modules: vec![variant], manifest: String::new() })
}

fn preamble(words: &[u32], flags: &[String], verifies: bool) -> Result<Made> {
    let (mut request, mut others) = (Request::new(3, 9), Vec::new());
    for flag in flags {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("--hoist-position", _) => request.hoist_position = true,
            ("--budget", bytes) => request.budget = bytes.parse()?,
            _ => others.push(flag),
        }
    }
    let split = hoist(words, &request, &checked_options(others)?)?;
    ensure!(
        !verifies || compare_split(words, &split)? > 0,
        "the interpreter found no input to compare them on"
    );
    let manifest = serde_json::from_str::<serde_json::Value>(&split.manifest())?.to_string();
    Ok(Made {
        modules: [split.shader].into_iter().chain(split.block.map(|block| block.compute)).collect(),
        manifest,
    })
}

/// Runs the original, and the lighter shader with its block filled both ways. The results must have the
/// same bits. Returns the number of inputs that it compared them on.
pub fn compare_split(original: &[u32], split: &Split) -> Result<usize> {
    let [original, lighter] = [Module::read(original)?, Module::read(&split.shader)?];
    let program =
        |m: &Module, inputs: &Inputs| Program::new(m, find_entry_point(m, None)?, &inputs.spec_constants);
    let covering = covering_inputs(&original, find_entry_point(&original, None)?, &Default::default())?;
    let mut compared = 0;
    for mut inputs in covering.into_iter().chain((0..8).map(Inputs::from_seed)) {
        let before = program(&original, &inputs)?;
        before.complete(&mut inputs, 8);
        let expected = before.run(&mut inputs, Settings::default());
        if expected.flaw().is_some() {
            continue;
        }
        let mut fillings = vec![("nothing", inputs.clone())];
        if let Some(block) = &split.block {
            let resource = Resource::Buffer(Binding { set: block.set, binding: block.binding }, 0);
            inputs.memory.insert(resource, vec![0; block.size as usize]);
            let mut computed = program(&Module::read(&block.compute)?, &inputs)?
                .run(&mut inputs.clone(), Settings::default());
            if let Some(flaw) = computed.flaw() {
                bail!("the compute shader {flaw}");
            }
            ensure!(expected.bad_division || !computed.bad_division, "the compute shader divides by zero");
            let with = |bytes| {
                let mut filled = inputs.clone();
                filled.memory.insert(resource, bytes);
                filled
            };
            let written = computed.memory.remove(&resource).context("the compute shader writes nothing")?;
            fillings =
                vec![("the compute shader", with(written.bytes)), ("the CPU", with(fill(block, &inputs)?))];
        }
        for (way, mut inputs) in fillings {
            let found = program(&lighter, &inputs)?.run(&mut inputs, Settings::default());
            if let Some(difference) = before.difference(&inputs, &expected, &found, Tolerance::default()) {
                bail!("with the block filled by {way}: {difference}");
            }
        }
        compared += 1;
    }
    Ok(compared)
}

fn fill(block: &Block, inputs: &Inputs) -> Result<Vec<u8>> {
    let bytes_of = |source| {
        let resource = match source {
            Source::PushConstants => Resource::PushConstants,
            Source::UniformBuffer { set, binding, element } => {
                Resource::Buffer(Binding { set, binding }, element)
            }
        };
        inputs.memory.get(&inputs.resolve(resource))
    };
    fill_block(block, |id| inputs.spec_constants.get(&id).copied(), bytes_of)
}

/// Fills a block on the CPU, from the bits of the constants that are set and the bytes of the inputs.
pub fn fill_block<'a>(
    block: &Block,
    bits_of: impl Fn(u32) -> Option<u64>,
    bytes_of: impl Fn(Source) -> Option<&'a Vec<u8>>,
) -> Result<Vec<u8>> {
    let (mut filler, mut values) = (Filler::new(&block.compute)?, Values::new());
    for constant in &block.constants {
        bits_of(constant.id).into_iter().for_each(|bits| _ = values.set(constant.id, Value::Bits(bits)));
    }
    filler.specialize(&values)?;
    let sources: Vec<&[u8]> =
        block.inputs.iter().map(|input| bytes_of(input.source).map_or(&[][..], Vec::as_slice)).collect();
    let mut bytes = vec![0; filler.size()];
    filler.fill(&sources, &mut bytes)?;
    Ok(bytes)
}
