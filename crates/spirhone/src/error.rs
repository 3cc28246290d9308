//! What can go wrong.

use thiserror::Error;

use crate::format::DecodeError;

/// Why a job failed. Its text is one line for the user.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The module breaks a rule of SPIR-V, in the instruction at word `offset`.
    #[error("word {offset}: {cause}")]
    Invalid { offset: usize, cause: String },
    /// The module uses something that this version does not know, and the job had to change it.
    #[error("word {offset}: {what} is not supported")]
    Unsupported { offset: usize, what: String },
    /// The module is past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// A flag is unknown, or its value is wrong.
    #[error("{0}")]
    Flag(String),
    /// The job cannot be done on this module.
    #[error("{0}")]
    Refused(String),
    /// [`crate::Options::verify`] found that the result does not do what the module did.
    #[error("the result (B) differs from the input (A): {0}; please report it with this module")]
    Different(String),
    /// A fault in Spirhone.
    #[error("internal error: {0}; please report it with this module")]
    Internal(String),
}

impl Error {
    /// The offset, in words, of the instruction at fault.
    pub fn offset(&self) -> Option<usize> {
        match *self {
            Self::Invalid { offset, .. } | Self::Unsupported { offset, .. } => Some(offset),
            _ => None,
        }
    }
}

impl From<spirhone_ir::Error> for Error {
    fn from(error: spirhone_ir::Error) -> Self {
        match error {
            spirhone_ir::Error::Invalid { offset, cause } => Self::Invalid { offset, cause },
            spirhone_ir::Error::Unsupported { offset, what } => Self::Unsupported { offset, what },
            spirhone_ir::Error::Limit(limit) => Self::Limit(limit),
        }
    }
}

impl From<DecodeError> for Error {
    fn from(DecodeError { offset, message }: DecodeError) -> Self {
        Self::Invalid { offset, cause: message }
    }
}

impl From<spirhone_opt::Refusal> for Error {
    fn from(refusal: spirhone_opt::Refusal) -> Self {
        Self::Refused(refusal.0)
    }
}

/// Runs `job`, and turns a panic in it into an error.
pub(crate) fn guarded<T>(job: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Internal(message.unwrap_or("a panic").into()))
    })
}
