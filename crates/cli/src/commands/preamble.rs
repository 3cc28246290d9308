//! `spirhone preamble`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use spirhone::preamble::{Request, hoist};

use super::optimizer_flags::OptimizerFlags;
use crate::input::{Input, is_standard_stream};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A binary or assembly text
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where the new uniform block is bound. It must be free in every stage of the pipeline
    #[arg(long, value_name = "SET:N", value_parser = parse_binding)]
    binding: (u32, u32),
    /// Where the lighter shader, the compute shader and the manifest go
    #[arg(long, value_name = "DIR")]
    out_dir: PathBuf,
    /// The most bytes that the block may have
    #[arg(long, value_name = "BYTES", default_value_t = Request::DEFAULT_BUDGET)]
    budget: u32,
    /// Also move arithmetic that feeds a position or a depth. Do the same to any depth prepass
    #[arg(long)]
    hoist_position: bool,
    /// The entry point, if the module has several
    #[arg(long, value_name = "NAME")]
    entry_point: Option<String>,
    #[command(flatten)]
    flags: OptimizerFlags,
}

fn parse_binding(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers = text.split_once(':').and_then(|(set, binding)| set.parse().ok().zip(binding.parse().ok()));
    numbers.ok_or("expected a descriptor set and a binding, as in 0:3")
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(!is_standard_stream(&args.input), "standard input has no name in --out-dir; name a file");
    let options = args.flags.options()?;
    let input = Input::read(&args.input, options.target_env)?;
    let shader = args.out_dir.join(args.input.file_name().context("the input has no file name")?);
    ensure!(
        !output::is_same_file(&shader, &args.input),
        "the lighter shader would overwrite {}, which works without the new block; choose another --out-dir",
        input.name
    );
    let mut request = Request::new(args.binding.0, args.binding.1);
    (request.budget, request.hoist_position, request.entry_point) =
        (args.budget, args.hoist_position, args.entry_point);
    let split = hoist(&input.words, &request, &options).map_err(|error| input.explain(&error))?;

    split.warning.iter().for_each(|warning| output::note(format_args!("warning: {}: {warning}", input.name)));
    let mut files = output::Together::default();
    if let Some(block) = &split.block {
        files.add_module(&beside(&shader, ".preamble.spv"), &block.compute)?;
    }
    files.add(&beside(&shader, ".preamble.json"), split.manifest().as_bytes())?;
    files.add_module(&shader, &split.shader)?;
    files.commit()?;
    output::note(match &split.block {
        Some(block) => format!(
            "{}: a block of {} bytes at {}:{} takes the shader's arithmetic from {} operations to {}",
            input.name, block.size, block.set, block.binding, split.before.operations, split.after.operations
        ),
        None => format!("{}: nothing pays for a preamble, so no block is added", input.name),
    });
    Ok(ExitCode::SUCCESS)
}

/// `sky.vert.spv` gives `sky.vert` and the suffix. Only a module's own extension goes.
fn beside(shader: &Path, suffix: &str) -> PathBuf {
    let is_module = shader.extension().is_some_and(|end| end == "spv" || end == "spvasm");
    let mut name = if is_module { shader.with_extension("") } else { shader.to_owned() }.into_os_string();
    name.push(suffix);
    name.into()
}
