//! `spirhone explain`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use spirhone::link::Linker;
use spirhone::{Error, Options, explain};

use super::optimize::args;
use crate::input::{Found, Input, find_modules};
use crate::output;

const HELP: &str = "Arguments:
  IN               One module
  STAGE...         The modules of one pipeline, which are linked
  DIR...           Folders of modules, for a sortable table
  --table          The table, for files
  -o REPORT.html   The page to write, or - for standard output

The optimizer's flags apply, and link's to a pipeline. Without any, it is -O.";

#[derive(clap::Args)]
#[command(override_usage = "spirhone explain [FLAGS] IN... -o REPORT.html", after_help = HELP)]
pub struct Args {
    #[arg(hide = true, required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub fn run(Args { words }: Args) -> Result<ExitCode> {
    let args::Args { mut flags, inputs, output, jobs, .. } = args::Args::parse(words)?;
    let report = output.context("explain writes one page: add `-o REPORT.html`")?;
    ensure!(!inputs.is_empty(), "explain needs a module, the stages of a pipeline, or a folder");
    ensure!(jobs <= 1, "explain times each step, so it runs on one thread; leave out -j");
    let is_module = report
        .extension()
        .is_some_and(|it| ["spv", "spvasm"].iter().any(|name| it.eq_ignore_ascii_case(name)));
    let is_input = inputs.iter().any(|input| output::is_same_file(input, &report));
    ensure!(!is_module && !is_input, "the report is a web page, and {} names a module", report.display());

    let wants_table = flags.extract_if(.., |flag| flag == "--table").count() > 0;
    let (page, status) = match &inputs[..] {
        _ if wants_table || inputs.iter().any(|input| input.is_dir()) => {
            table(&inputs, &Options::parse(&flags)?)?
        }
        [input] => (module(input, &Options::parse(&flags)?)?, ExitCode::SUCCESS),
        _ => (pipeline(&inputs, Linker::parse(&flags)?)?, ExitCode::SUCCESS),
    };
    output::write(&report, page.as_bytes()).map(|()| status)
}

fn module(path: &Path, options: &Options) -> Result<String> {
    let input = Input::read(path, options.target_env)?;
    explain::module(&input.name, &input.words, options).map_err(|error| input.explain(&error))
}

fn pipeline(paths: &[PathBuf], mut linker: Linker) -> Result<String> {
    let inputs = paths.iter().map(|path| Input::read(path, linker.options().target_env));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let modules: Vec<_> = inputs.iter().map(|input| (input.name.as_str(), &input.words[..])).collect();
    explain::pipeline(&modules, &mut linker).map_err(|fault| {
        let error = fault.module.map_or_else(|| anyhow!("{fault}"), |at| inputs[at].explain(&fault.error));
        match fault.error {
            Error::Refused(_) => anyhow!("{error}; if the files are not one pipeline, add --table"),
            _ => error,
        }
    })
}

/// A bad file is listed in the page, and stops no other.
fn table(inputs: &[PathBuf], options: &Options) -> Result<(String, ExitCode)> {
    let (mut table, mut status) = (explain::Table::new(options)?, ExitCode::SUCCESS);
    for found in find_modules(inputs, None) {
        let add = |Found { path, relative }| {
            let input = Input::read(&path, options.target_env)?;
            let is_in_one_folder = matches!(inputs, [folder] if folder.is_dir());
            let name = if is_in_one_folder { relative.display().to_string() } else { input.name.clone() };
            table.add(&name, &input.words).map_err(|error| input.explain(&error))
        };
        if let Err(error) = found.and_then(add) {
            output::report(&error);
            table.add_problem(format!("{error:#}"));
            status = ExitCode::FAILURE;
        }
    }
    let title = match inputs {
        [one] => one.display().to_string(),
        many => format!("{} and {} more", many[0].display(), many.len() - 1),
    };
    Ok((table.render(&title), status))
}
