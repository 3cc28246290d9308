//! A SPIR-V interpreter, and the comparison of two modules by running them.
//!
//! [`Program::new`] prepares an entry point, [`Program::run`] runs it on [`Inputs`] and gives an
//! [`Outcome`], and [`Program::difference`] compares two outcomes. [`verify`] does all that on inputs
//! that it searches for.

mod compare;
mod entry;
mod generate;
mod inputs;
pub mod json;
mod layout;
mod lower;
mod machine;
mod outcome;
mod pipeline;
mod place;
mod program;
mod search;
mod verify;

pub use compare::Tolerance;
pub use entry::{entry_label, find_entry_point};
pub use inputs::{Extent, Inputs};
pub use machine::Settings;
pub use outcome::{Contents, Counts, Event, Observed, Outcome, Stop};
pub use pipeline::{StageRun, run_pipeline, verify_pipeline};
pub use place::{Binding, Port, Resource, Site};
pub use program::Program;
pub use search::covering_inputs;
pub use verify::{Difference, Options, Report, Verdict, verify};

/// Why a module cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the interpreter cannot run {0}")]
    Unsupported(String),
    #[error("{0} is too large for the interpreter")]
    TooLarge(&'static str),
    #[error("the specialization constants give a size or an index that is out of range")]
    BadSpecialization,
    #[error("{0}")]
    EntryPoint(String),
    #[error("{0}")]
    Inputs(String),
}
