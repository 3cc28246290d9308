//! The project's development tasks.

mod bench;
mod commands;
mod conformance;
mod driver;
mod executed;
mod expected;
mod flags;
mod grammar;
mod link;
mod preamble;
mod random;
mod reference;
mod scale;
mod specialize;
mod tools;
mod verify;
mod versus;
mod workload;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// Development tasks for Spirhone.
#[derive(Parser)]
enum Task {
    /// Check every output with the real spirv-val, and the text tools against spirv-as and spirv-dis.
    Conformance(conformance::Args),
    /// Run each flag alone, and spirv-opt's lists of passes, with spirv-val and the interpreter as judges.
    Flags(flags::Args),
    /// Measure speed and output size against spirv-opt.
    Bench(bench::Args),
    /// Time every command through every interface, one file as a process, and batches.
    BenchCommands(commands::Args),
    /// Check generated programs in the interpreter and with spirv-val, and shrink what fails.
    Random(random::Args),
    /// Run pipelines on lavapipe before and after optimization, and compare the results.
    Driver(driver::Args),
    /// Measure lavapipe's pipeline creation time and run time.
    DriverBench(driver::timing::Args),
    /// Test each of the evaluator's opcodes and widths against lavapipe.
    Evaluator,
    /// Measure how many mutants `verify` catches, of those that lavapipe tells apart.
    Mutants(driver::mutants::Args),
    /// Compare modules with their optimized forms in the interpreter.
    Verify(verify::Args),
    /// Count what `-O` leaves of file tests, beside spirv-opt.
    Versus(versus::Args),
    /// Measure how time and memory grow with the module, on generated shapes.
    Scale(scale::Args),
    /// Link pipelines, measure the savings and the time, and check the results.
    Link(link::Args),
    /// Print the folder of the reference tools, and install them if need be.
    Tools,
    /// Measure specialization against spirv-opt, or compare it with lavapipe's own.
    Specialize(specialize::Args),
    /// Generate an ubershader, and measure its variants against spirv-opt.
    Ubershader(specialize::ubershader::Args),
    /// Measure preambles, or compare what they draw on lavapipe.
    Preamble(preamble::Args),
    /// Regenerate the grammar tables of crates/spirv.
    Grammar(grammar::Args),
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run() -> anyhow::Result<()> {
    if spirhone_driver::serve_if_worker()? {
        return Ok(());
    }
    match Task::parse() {
        Task::Random(args) => random::run(&args),
        Task::Driver(args) => driver::run(&args),
        Task::DriverBench(args) => driver::timing::run(&args),
        Task::Evaluator => driver::evaluator::run(),
        Task::Mutants(args) => driver::mutants::run(&args),
        Task::Conformance(args) => conformance::run(&args),
        Task::Flags(args) => flags::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::BenchCommands(args) => commands::run(&args),
        Task::Verify(args) => verify::run(&args),
        Task::Versus(args) => versus::run(&args),
        Task::Scale(args) => scale::run(&args),
        Task::Link(args) => link::run(&args),
        Task::Tools => tools::prefix().map(|prefix| println!("{}", prefix.display())),
        Task::Specialize(args) => specialize::run(&args),
        Task::Ubershader(args) => specialize::ubershader::run(&args),
        Task::Preamble(args) => preamble::run(&args),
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
