//! The `spirhone` command: a thin shell on the library.

mod commands;
mod input;
mod output;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use commands::{Command, optimize};

#[derive(Parser)]
#[command(
    name = "spirhone",
    version,
    about = "A fast SPIR-V shader optimizer",
    arg_required_else_help = true
)]
#[command(bin_name = "spirhone", override_usage = optimize::USAGE)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    output::survive_size_limit();
    run().unwrap_or_else(|error| {
        output::report(&error);
        ExitCode::FAILURE
    })
}

fn run() -> anyhow::Result<ExitCode> {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let is_help = |arg: &OsString| ["-h", "--help", "-V", "--version"].iter().any(|name| arg == name);
    let is_command = |arg: &OsString| arg == "help" || arg.to_str().is_some_and(Command::has_subcommand);
    // spirv-opt's flags are ordered and have their own syntax, so they do not go through clap.
    let for_clap = match (args.first().is_none_or(is_command), args.iter().find(|arg| is_help(arg))) {
        (true, _) => &args[..],
        (false, Some(help)) => std::slice::from_ref(help),
        (false, None) => return optimize::run(args),
    };
    let needs_help = for_clap.first().is_none_or(|first| first == "help" || is_help(first));
    let command = if needs_help { Cli::command().after_help(optimize::help()) } else { Cli::command() };
    let matches = command.no_binary_name(true).get_matches_from(for_clap);
    Cli::from_arg_matches(&matches)?.command.run()
}
