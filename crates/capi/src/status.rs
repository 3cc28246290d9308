//! How a call can end.

use spirhone::Error;

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum spirhone_status {
    SPIRHONE_OK = 0,
    /// A pointer is NULL or misaligned, or a text is not UTF-8.
    SPIRHONE_BAD_ARGUMENT = 1,
    /// A flag is unknown, or its value is wrong.
    SPIRHONE_BAD_FLAG = 2,
    /// A module breaks a rule of SPIR-V.
    SPIRHONE_INVALID = 3,
    /// A module uses something that this version does not know, and the job had to change it.
    SPIRHONE_UNSUPPORTED = 4,
    /// A module is past a stated limit.
    SPIRHONE_LIMIT = 5,
    /// The job cannot be done on these modules, or with these values.
    SPIRHONE_REFUSED = 6,
    /// `--verify` found that the result does not do what the input did.
    SPIRHONE_VERIFY_FAILED = 7,
    /// A fault in Spirhone. The context can still be used.
    SPIRHONE_INTERNAL = 8,
}

pub struct Failure {
    pub status: spirhone_status,
    pub message: String,
    pub word: usize,
}

impl Failure {
    pub fn new(status: spirhone_status, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), word: 0 }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use spirhone_status::*;
        let status = match error {
            Error::Flag(_) => SPIRHONE_BAD_FLAG,
            Error::Invalid { .. } => SPIRHONE_INVALID,
            Error::Unsupported { .. } => SPIRHONE_UNSUPPORTED,
            Error::Limit(_) => SPIRHONE_LIMIT,
            Error::Refused(_) => SPIRHONE_REFUSED,
            Error::Different(_) => SPIRHONE_VERIFY_FAILED,
            _ => SPIRHONE_INTERNAL,
        };
        Self { word: error.offset().unwrap_or(0), ..Self::new(status, error) }
    }
}
