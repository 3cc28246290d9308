//! `spirhone verify`, and the check behind `--verify`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use spirhone::verify::{Difference, Error, Options, Report, Verdict, spec_constant, verify};

use crate::input::Input;
use crate::output;

const DIFFERENT: u8 = 1;
const COULD_NOT_TELL: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 same, 1 different, 2 could not tell. This is testing, not proof.")]
pub struct Args {
    /// The original module
    a: PathBuf,
    /// The module that should do the same
    b: PathBuf,
    /// Let floats differ by a relative 0.001, and take infinities and NaNs not to occur
    #[arg(long)]
    fast_math: bool,
    /// Another seed gives other inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Try this many times as long
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    effort: u32,
    /// Hold a specialization constant, named or numbered, at a value
    #[arg(long, value_name = "ID=VALUE")]
    set: Vec<String>,
    /// Leave the other specialization constants at their defaults, as for a B in which they are frozen
    #[arg(long)]
    default_spec_constants: bool,
    /// Where to write inputs that show a difference [default: a new temporary file]
    #[arg(long, value_name = "FILE")]
    save_inputs: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Exit status 1 must mean nothing but a difference.
    Ok(ExitCode::from(compare(args).unwrap_or_else(|error| {
        output::report(&error);
        COULD_NOT_TELL
    })))
}

fn compare(args: Args) -> Result<u8> {
    let Args { fast_math, seed, effort, .. } = args;
    let modules = [Input::read(&args.a, None)?, Input::read(&args.b, None)?];
    let hold = |setting: &String| {
        let (name, value) =
            setting.split_once('=').with_context(|| format!("--set {setting}: expected ID=VALUE"))?;
        spec_constant(&modules[0].words, name, value).with_context(|| modules[0].name.clone())
    };
    let options = Options {
        spec_constants: args.set.iter().map(hold).collect::<Result<_>>()?,
        fast_math,
        seed,
        effort,
        vary_spec_constants: !args.default_spec_constants,
        ..Options::default()
    };
    let report = verify(&modules[0].words, &modules[1].words, &options).map_err(|error| match error {
        Error::Module { index, cause } => anyhow!("{}: {cause}", modules[index].name),
        other => other.into(),
    })?;
    output::print(&format!("{report}\n"))?;
    match save_inputs(&report, args.save_inputs.as_deref()) {
        Ok(Some(path)) => output::print(&format!(
            "to see it: spirhone run {} --inputs {}\n",
            modules[1].name,
            path.display()
        ))?,
        Ok(None) => {}
        Err(error) => output::report(&error),
    }
    Ok(match report.verdict {
        Verdict::Same => 0,
        Verdict::Different(_) => DIFFERENT,
        Verdict::Unknown(_) => COULD_NOT_TELL,
    })
}

/// Writes the inputs that show a difference, if there are any, and returns where.
fn save_inputs(report: &Report, path: Option<&Path>) -> Result<Option<PathBuf>> {
    let Verdict::Different(Difference { inputs: Some(inputs), .. }) = &report.verdict else {
        return Ok(None);
    };
    if let Some(path) = path {
        return output::write(path, inputs.as_bytes()).map(|()| Some(path.to_owned()));
    }
    let temporary = || -> Result<PathBuf> {
        let mut file = tempfile::Builder::new().prefix("spirhone-inputs-").suffix(".json").tempfile()?;
        file.write_all(inputs.as_bytes())?;
        Ok(file.keep()?.1)
    };
    temporary().map(Some).context("cannot save the inputs in a temporary file")
}
