//! `spirhone specialize`.

use std::collections::HashMap;

use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use spirhone::specialize::{Constant, Prepared, Specializer, Values};

use super::optimizer_flags::OptimizerFlags;
use crate::input::{Input, is_assembly, read_text};
use crate::output;

#[derive(clap::Args)]
#[command(override_usage = "spirhone specialize IN --set ID=VALUE... -o OUT
       spirhone specialize IN --variants FILE --out-dir DIR
       spirhone specialize IN --list")]
#[command(group = clap::ArgGroup::new("job").required(true).args(["output", "variants", "list"]))]
pub struct Args {
    /// A binary or assembly text, or - for standard input
    #[arg(value_name = "IN")]
    input: Option<PathBuf>,
    /// Set constants, by id or by name
    #[arg(long, value_name = "ID=VALUE", num_args = 1..)]
    set: Vec<String>,
    /// Make every other constant its default, instead of leaving it specializable
    #[arg(long)]
    freeze_rest: bool,
    /// The module to write, or - for standard output; text if it ends in .spvasm
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Make many variants. Each line of FILE is `NAME ID=VALUE...`, and adds to any --set
    #[arg(long, value_name = "FILE", requires = "out_dir")]
    variants: Option<PathBuf>,
    /// Where the variants go
    #[arg(long, value_name = "DIR", requires = "variants", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// The threads for --variants [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// Print each constant's id, name, type and default
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    flags: OptimizerFlags,
}

struct Variant {
    /// The file and line that it comes from.
    place: String,
    output: PathBuf,
    values: Values,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    // `--set` takes every word up to the next flag, which may include the input.
    let swallowed = args.set.iter().position(|word| !word.contains('=')).filter(|_| args.input.is_none());
    let path = swallowed.map(|at| args.set.remove(at).into()).or(args.input).context("no input is named")?;
    let options = args.flags.options()?;
    let mut values = Values::new();
    args.set.iter().try_for_each(|entry| values.parse(entry).map(drop)).context("--set")?;
    values.freeze_rest(args.freeze_rest);
    let input = Input::read(&path, options.target_env)?;
    let prepared = Prepared::new(&input.words, &options).map_err(|error| input.explain(&error))?;
    prepared.resolve(&values).map_err(|error| input.explain(&error))?;
    match (&args.output, args.variants.as_ref().zip(args.out_dir.as_ref())) {
        (Some(target), _) => {
            let mut specializer = Specializer::default();
            let words = specializer.run(&prepared, &values).map_err(|error| input.explain(&error))?;
            specializer
                .warning()
                .inspect(|warning| output::note(format_args!("warning: {}: {warning}", input.name)));
            output::write_module(target, &words)?;
        }
        (_, Some((file, folder))) => {
            let variants = read_variants(file, &path, folder, &values)?;
            let threads = rayon::ThreadPoolBuilder::new().num_threads(args.jobs.unwrap_or(0)).build()?;
            return Ok(threads.install(|| write_variants(&prepared, &variants)));
        }
        _ => output::print(&prepared.constants().iter().map(describe).collect::<String>())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(constant: &Constant) -> String {
    let name = constant.name.as_deref().unwrap_or("-").escape_debug();
    format!("{}\t{name}\t{}\t{}\n", constant.id, constant.ty, constant.default)
}

fn read_variants(file: &Path, input: &Path, folder: &Path, common: &Values) -> Result<Vec<Variant>> {
    let (mut variants, mut lines, mut places) = (Vec::new(), HashMap::new(), output::Places::default());
    let inputs = [places.of(input), places.of(file)];
    for (line, number) in read_text(file)?.lines().zip(1..) {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let Some(name) = words.next() else { continue };
        let place = format!("{}:{number}", file.display());
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            is_inside && !name.contains('='),
            "{place}: a line starts with a file name inside --out-dir, not `{name}`"
        );
        let has_extension = name.ends_with(".spv") || is_assembly(Path::new(name));
        let output = folder.join(if has_extension { name.to_owned() } else { format!("{name}.spv") });
        let written = places.of(&output);
        ensure!(!inputs.contains(&written), "{place}: the variant would overwrite the input");
        if let Some(earlier) = lines.insert(written, number) {
            bail!("{place}: line {earlier} also writes {}", output.display());
        }
        let mut values = common.clone();
        words.try_for_each(|entry| values.parse(entry).map(drop)).with_context(|| place.clone())?;
        variants.push(Variant { place, output, values });
    }
    ensure!(!variants.is_empty(), "{}: it lists no variants", file.display());
    Ok(variants)
}

/// One bad variant stops no other.
fn write_variants(prepared: &Prepared, variants: &[Variant]) -> ExitCode {
    let write = |specializer: &mut Specializer, variant: &Variant| {
        let words = specializer.run(prepared, &variant.values).with_context(|| variant.place.clone())?;
        specializer
            .warning()
            .inspect(|warning| output::note(format_args!("warning: {}: {warning}", variant.place)));
        output::create_folder_of(&variant.output)?;
        output::write_module(&variant.output, &words)
    };
    let errors: Vec<_> =
        variants.par_iter().map_init(Specializer::default, write).filter_map(Result::err).collect();
    errors.iter().for_each(output::report);
    output::note(format_args!("wrote {} of {} variants", variants.len() - errors.len(), variants.len()));
    if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
