//! The project's development tasks.

mod grammar;
mod tools;

use std::path::Path;

use clap::Parser;

/// Development tasks for Spirhone.
#[derive(Parser)]
enum Task {
    /// Regenerate the grammar tables of crates/spirv.
    Grammar(grammar::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Grammar(args) => grammar::run(&args),
    }
}

/// The root of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository")
}
