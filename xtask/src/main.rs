//! The project's development tasks.

mod bench;
mod conformance;
mod grammar;
mod reference;
mod tools;
mod workload;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// Development tasks for Spirhone.
#[derive(Parser)]
enum Task {
    /// Check every output with the real spirv-val, and the text tools against spirv-as and spirv-dis.
    Conformance(conformance::Args),
    /// Measure speed and output size against spirv-opt.
    Bench(bench::Args),
    /// Regenerate the grammar tables of crates/spirv.
    Grammar(grammar::Args),
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Conformance(args) => conformance::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Grammar(args) => grammar::run(&args),
    }
}

/// The root of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository")
}

/// A path as messages show it: relative, if it is in the repository.
fn short(path: &Path) -> &Path {
    path.strip_prefix(root()).unwrap_or(path)
}
