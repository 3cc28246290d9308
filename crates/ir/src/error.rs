//! Why a module cannot be read or written.

use thiserror::Error;

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum Error {
    /// The module breaks a rule of SPIR-V, in the instruction at word `offset`.
    #[error("word {offset}: {cause}")]
    Invalid { offset: usize, cause: String },
    /// The module may be valid, but uses something that the IR does not know.
    #[error("word {offset}: {what} is not supported")]
    Unsupported { offset: usize, what: String },
    /// The module is past one of the [`crate::limits`].
    #[error("{0}")]
    Limit(String),
}
