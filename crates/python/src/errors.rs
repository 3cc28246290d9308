//! Exceptions and warnings.

use std::ffi::CString;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyUserWarning};
use pyo3::prelude::*;

create_exception!(spirhone, Error, PyException, "The base of Spirhone's exceptions.");
create_exception!(spirhone, FlagError, Error, "A flag is unknown, or its value is wrong.");
create_exception!(spirhone, InvalidModuleError, Error, "The data is not a valid SPIR-V module.");
create_exception!(
    spirhone,
    UnsupportedError,
    Error,
    "The module uses something that this version does not know."
);
create_exception!(spirhone, LimitError, Error, "The module is past a stated limit.");
create_exception!(
    spirhone,
    RefusedError,
    Error,
    "The job cannot be done on these modules, or with these values."
);
create_exception!(spirhone, VerifyError, Error, "`--verify` found that the result differs from the input.");
create_exception!(spirhone, InternalError, Error, "A fault in Spirhone.");
create_exception!(spirhone, OptimizerWarning, PyUserWarning, "A module was left unchanged, or unverified.");

pub fn exception(error: spirhone::Error) -> PyErr {
    exception_saying(&error, error.to_string())
}

pub fn exception_saying(error: &spirhone::Error, message: String) -> PyErr {
    use spirhone::Error::*;
    match error {
        Flag(_) => FlagError::new_err(message),
        Invalid { .. } => InvalidModuleError::new_err(message),
        Unsupported { .. } => UnsupportedError::new_err(message),
        Limit(_) => LimitError::new_err(message),
        Refused(_) => RefusedError::new_err(message),
        Different(_) => VerifyError::new_err(message),
        _ => InternalError::new_err(message),
    }
}

pub fn warn(py: Python<'_>, message: String) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<OptimizerWarning>(), &CString::new(message)?, 1)
}
