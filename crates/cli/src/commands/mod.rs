//! One file for each command.

mod assemble;
mod disassemble;
mod stats;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Assemble text into a binary module
    As(assemble::Args),
    /// Print a module as assembly text
    Dis(disassemble::Args),
    /// Count the bytes, functions, blocks and instructions of modules
    Stats(stats::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::As(args) => assemble::run(args),
            Self::Dis(args) => disassemble::run(args),
            Self::Stats(args) => stats::run(args),
        }
    }
}
