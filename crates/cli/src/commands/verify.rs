//! `spirhone verify`, and the check behind `--verify`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use spirhone::verify::{Difference, Error, Options, Report, Verdict, spec_constant, verify, verify_pipeline};

use crate::input::Input;
use crate::output;

const DIFFERENT: u8 = 1;
const COULD_NOT_TELL: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 same, 1 different, 2 could not tell. This is testing, not proof.")]
pub struct Args {
    /// The original module and the one that should do the same, or all stages of pipeline A, then all of B
    #[arg(required = true, num_args = 2.., value_names = ["A", "B"])]
    modules: Vec<PathBuf>,
    /// Take A and B as whole pipelines, though each is one module
    #[arg(long)]
    pipeline: bool,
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
    ensure!(args.modules.len().is_multiple_of(2), "give as many modules for pipeline B as for pipeline A");
    let modules = args.modules.iter().map(|path| Input::read(path, None)).collect::<Result<Vec<_>>>()?;
    let words: Vec<&[u32]> = modules.iter().map(|module| &module.words[..]).collect();
    let (a, b) = words.split_at(words.len() / 2);
    let hold = |setting: &String| {
        let (name, value) =
            setting.split_once('=').with_context(|| format!("--set {setting}: expected ID=VALUE"))?;
        let elsewhere =
            |error| a[1..].iter().find_map(|words| spec_constant(words, name, value).ok()).ok_or(error);
        spec_constant(a[0], name, value).or_else(elsewhere).with_context(|| modules[0].name.clone())
    };
    let options = Options {
        spec_constants: args.set.iter().map(hold).collect::<Result<_>>()?,
        fast_math,
        seed,
        effort,
        vary_spec_constants: !args.default_spec_constants,
        ..Options::default()
    };
    let report = if args.pipeline || a.len() > 1 {
        verify_pipeline(a, b, &options)
    } else {
        verify(a[0], b[0], &options)
    };
    let report = report.map_err(|error| match error {
        Error::Module { index, cause } => anyhow!("{}: {cause}", modules[index].name),
        other => other.into(),
    })?;
    output::print(&format!("{report}\n"))?;
    match save_inputs(&report, args.save_inputs.as_deref()) {
        Ok(Some(path)) => {
            let names =
                Vec::from_iter(modules[a.len()..].iter().map(|module| module.name.as_str())).join(" ");
            let flag = if args.pipeline { " --pipeline" } else { "" };
            output::print(&format!("to see it: spirhone run {names}{flag} --inputs {}\n", path.display()))?
        }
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
