//! The optimizer's flags, for a command that optimizes on its way.

use clap::{Arg, ArgAction, ArgMatches, Command, Error};
use spirhone::Options;
use spirhone::flags::FLAGS;

/// In the order in which they were given.
pub struct OptimizerFlags(Vec<String>);

impl OptimizerFlags {
    pub fn options(&self) -> Result<Options, spirhone::Error> {
        Options::parse(&self.0)
    }
}

fn long_flags() -> impl Iterator<Item = (&'static str, bool)> {
    FLAGS.iter().filter_map(|flag| Some((flag.key().strip_prefix("--")?, flag.needs_value())))
}

impl clap::Args for OptimizerFlags {
    fn augment_args(command: Command) -> Command {
        let long = long_flags().map(|(name, needs_value)| {
            let arg = Arg::new(name).long(name).action(ArgAction::Append);
            if needs_value { arg } else { arg.num_args(0..=1).require_equals(true).default_missing_value("") }
        });
        // To clap, `-Os` is two switches.
        let short = [Arg::new("O").short('O'), Arg::new("s").short('s').requires("O")];
        let all = long.chain(short.map(|arg| arg.action(ArgAction::SetTrue)));
        command.args(all.map(|arg| arg.hide(true))).after_help(
            "It also takes the flags of `spirhone --help`, such as -Os, --fast-math and --strip-debug. The default is -O.",
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for OptimizerFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut flags = Vec::new();
        for (name, _) in long_flags() {
            let uses = matches
                .indices_of(name)
                .into_iter()
                .flatten()
                .zip(matches.get_many::<String>(name).into_iter().flatten());
            flags.extend(uses.map(|(at, value)| {
                (at, format!("--{name}{}{value}", if value.is_empty() { "" } else { "=" }))
            }));
        }
        if let Some(at) = matches.index_of("O").filter(|_| matches.get_flag("O")) {
            flags.push((at, if matches.get_flag("s") { "-Os" } else { "-O" }.into()));
        }
        flags.sort();
        Ok(Self(flags.into_iter().map(|flag| flag.1).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
