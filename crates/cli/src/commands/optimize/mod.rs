//! `spirhone [FLAGS] IN -o OUT`, and batches.

pub mod args;
pub mod batch;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use spirhone::flags::{FLAGS, Kind};
use spirhone::{Optimizer, Options};

use crate::input::Input;
use crate::output;
use args::Args;

pub const USAGE: &str = "spirhone [FLAGS] IN -o OUT
       spirhone [FLAGS] IN... --out-dir DIR [-j N]
       spirhone COMMAND ...";

const OWN_ARGUMENTS: &[(&str, &str)] = &[
    ("IN", "A binary or assembly text, - for standard input, or in a batch a folder"),
    ("-o OUT", "The module to write, or - for standard output; text if it ends in .spvasm"),
    ("--out-dir DIR", "Optimize many modules, and mirror each folder's tree in DIR"),
    ("-j N", "The threads of a batch [default: one for each core]"),
    ("-Oconfig=FILE", "Read flags from a file"),
];

pub fn help() -> String {
    let row = |name: &str, help: &str| format!("  {name:<44} {help}\n");
    let own: String = OWN_ARGUMENTS.iter().map(|(name, help)| row(name, help)).collect();
    let section = |kind: Kind| {
        let rows: String =
            FLAGS.iter().filter(|flag| flag.kind == kind).map(|flag| row(flag.name, flag.help)).collect();
        format!("\n{}:\n{rows}", kind.heading())
    };
    format!("Inputs and outputs:\n{own}{}", Kind::ALL.map(section).concat())
}

pub fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let args = Args::parse(words)?;
    let options = Options::parse(&args.flags)?;
    let (input, output) = match (&args.inputs[..], &args.output, &args.out_dir) {
        ([], _, Some(_)) => bail!("--out-dir needs files or folders to optimize"),
        (inputs, _, Some(folder)) => return batch::run(&options, inputs, folder, args.jobs),
        ([input], None, _) if args.flags.is_empty() && !input.exists() => {
            bail!("`{}` is neither a command nor a file; see `spirhone --help`", input.display())
        }
        (_, None, _) => bail!("no output is named: add `-o FILE`, or `--out-dir DIR` for many modules"),
        ([], Some(output), _) => (Path::new("-"), output),
        ([input], Some(output), _) if !input.is_dir() => (input.as_path(), output),
        _ => bail!("-o takes one module; for several, or a folder, use `--out-dir DIR`"),
    };
    let mut worker = Worker::new(options);
    let result = worker.optimize(input);
    worker.notes.drain(..).for_each(output::note);
    output::write_module(output, result.map(|_| &worker.words)?)?;
    Ok(ExitCode::SUCCESS)
}

/// What one thread keeps from module to module.
struct Worker {
    optimizer: Optimizer,
    /// The last module, optimized.
    words: Vec<u32>,
    /// Warnings and reports that have yet to be shown.
    notes: Vec<String>,
}

impl Worker {
    fn new(options: Options) -> Self {
        Self { optimizer: Optimizer::new(options), words: Vec::new(), notes: Vec::new() }
    }

    fn optimize(&mut self, path: &Path) -> Result<Input> {
        let input = Input::read(path, self.optimizer.options().target_env)?;
        let result = self.optimizer.run_into(&input.words, &mut self.words);
        self.notes.extend(
            self.optimizer.warnings().iter().map(|warning| format!("warning: {}: {warning}", input.name)),
        );
        self.notes.extend(self.optimizer.report().describe(&input.name));
        result.map_err(|error| input.explain(&error))?;
        Ok(input)
    }
}
