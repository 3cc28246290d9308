//! The Python module. `spirhone.pyi` has its types.

mod convert;
mod errors;
mod link;
mod optimize;
mod preamble;
mod specialize;
mod verify;

use pyo3::prelude::*;

/// A fast SPIR-V shader optimizer.
#[pymodule(gil_used = false)]
mod spirhone {
    #[pymodule_export]
    use crate::errors::{
        Error, FlagError, InternalError, InvalidModuleError, LimitError, OptimizerWarning, RefusedError,
        UnsupportedError, VerifyError,
    };
    #[pymodule_export]
    use crate::link::{Linked, link};
    #[pymodule_export]
    use crate::optimize::optimize;
    #[pymodule_export]
    use crate::preamble::{Filler, Split, preamble};
    #[pymodule_export]
    use crate::specialize::{Constant, Prepared, specialize};
    #[pymodule_export]
    use crate::verify::{Comparison, verify};

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
