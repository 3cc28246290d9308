//! `spirhone completions`

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use spirhone::flags::{FLAGS, Kind};
use spirhone::format::TargetEnv;

use crate::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut whole_command(), "spirhone", &mut script);
    // To clap, a flag with one dash has one letter. So these are given to it with two, and fish marks them `-l`.
    let script = String::from_utf8(script)?.replace("--O", "-O").replace(" -l O", " -o O");
    output::print(&script).map(|()| ExitCode::SUCCESS)
}

/// The command line, with the arguments that do not go through clap.
fn whole_command() -> Command {
    let path = |name: &'static str, hint| Arg::new(name).long(name).value_hint(hint);
    let output = || path("output", ValueHint::FilePath).short('o');
    let batch = || [path("out-dir", ValueHint::DirPath), Arg::new("jobs").short('j').long("jobs")];
    let linking = || spirhone::link::FLAGS.map(|(name, help)| switch(name).help(help));
    let extend = |command: Command| match command.get_name() {
        "explain" => with_flags(command).args(linking()).args([output(), switch("--table")]),
        "link" => with_flags(command)
            .args(linking())
            .args(batch())
            .args([path("pipelines", ValueHint::FilePath), switch("--json")]),
        "specialize" | "preamble" => command.arg(for_size()),
        _ => command,
    };
    let files = Arg::new("IN").num_args(1..).value_hint(ValueHint::AnyPath);
    let config = path("Oconfig", ValueHint::FilePath).help("Read flags from a file");
    with_flags(Cli::command().mut_subcommands(extend)).args([config, output()]).args(batch()).arg(files)
}

fn for_size() -> Arg {
    switch("--Os").help("Optimize for size")
}

fn switch(name: &'static str) -> Arg {
    Arg::new(name).long(&name[2..]).action(ArgAction::SetTrue)
}

fn with_flags(command: Command) -> Command {
    let offered = FLAGS.iter().filter(|flag| flag.kind != Kind::Refused && flag.name.starts_with("--"));
    let flags = offered.map(|flag| {
        let arg = switch(flag.key()).help(flag.help);
        let environments = || PossibleValuesParser::new(TargetEnv::ALL.iter().map(|env| env.name()));
        match flag.key() {
            "--target-env" => arg.action(ArgAction::Set).value_parser(environments()),
            _ if flag.needs_value() => arg.action(ArgAction::Set).value_hint(ValueHint::Other),
            _ => arg,
        }
    });
    let speed = Arg::new("-O").short('O').action(ArgAction::SetTrue).help("Optimize for speed");
    command.args(flags).args([speed, for_size()])
}
