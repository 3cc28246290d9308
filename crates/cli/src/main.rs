//! The `spirhone` command: a thin shell on the library.

mod commands;
mod input;
mod output;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;

#[derive(Parser)]
#[command(name = "spirhone", version, about = "A fast SPIR-V shader optimizer")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        output::report(&error);
        ExitCode::FAILURE
    })
}
