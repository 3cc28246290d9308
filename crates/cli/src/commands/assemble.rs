//! `spirhone as`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use spirhone::format::{AssembleOptions, TargetEnv};

use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Assembly text, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The module to write, or - for standard output
    #[arg(short, long)]
    output: PathBuf,
    /// Sets the module's version [default: the `; Version:` comment, else 1.6]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    /// Keep the numbers of ids such as %7
    #[arg(long)]
    preserve_numeric_ids: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = AssembleOptions { env: args.target_env, preserve_numeric_ids: args.preserve_numeric_ids };
    output::write_module(&args.output, &Input::read_with(&args.input, options)?.words)?;
    Ok(ExitCode::SUCCESS)
}
