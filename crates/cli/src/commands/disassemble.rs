//! `spirhone dis`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use spirhone::format::{DisassembleOptions, disassemble};

use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A module, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The text file to write, or - for standard output
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
    /// Write ids as numbers, not as names
    #[arg(long)]
    raw_id: bool,
    /// Leave out the header comments
    #[arg(long)]
    no_header: bool,
    /// Do not line up the opcodes
    #[arg(long)]
    no_indent: bool,
    /// Accepted as spirv-dis accepts it; the text never has colour
    #[arg(long)]
    no_color: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let input = Input::read(&args.input, None)?;
    let options =
        DisassembleOptions { raw_ids: args.raw_id, no_header: args.no_header, no_indent: args.no_indent };
    let text = disassemble(&input.words, options).context(input.name)?;
    output::write(&args.output, text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
