//! One file for each command.

mod assemble;
mod completions;
mod disassemble;
mod explain;
mod link;
pub mod optimize;
mod optimizer_flags;
mod preamble;
mod run;
mod specialize;
mod stats;
mod use_dominators;
mod verify;

use std::process::ExitCode;

// Only the arguments of the command that runs are built, which saves a tenth of a short run.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Optimize the stages of a pipeline together
    Link(link::Args),
    /// Assemble text into a binary module
    As(assemble::Args),
    /// Print a module as assembly text
    Dis(disassemble::Args),
    /// Make variants of a module, by giving values to its specialization constants
    Specialize(specialize::Args),
    /// Move the work that depends only on uniforms into a block that is filled once
    Preamble(preamble::Args),
    /// Run a shader in the interpreter and print what it writes
    Run(run::Args),
    /// Check that two modules do the same, by running both on generated inputs
    Verify(verify::Args),
    /// Count the bytes, functions, blocks and instructions of modules
    Stats(stats::Args),
    /// Write a web page that shows what the optimizer does to a module, a pipeline or a folder
    Explain(explain::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Link(args) => link::run(args),
            Self::As(args) => assemble::run(args),
            Self::Dis(args) => disassemble::run(args),
            Self::Specialize(args) => specialize::run(args),
            Self::Preamble(args) => preamble::run(args),
            Self::Run(args) => run::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Stats(args) => stats::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
