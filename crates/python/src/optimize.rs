//! `optimize`

use std::cell::Cell;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use spirhone::{Optimizer, Options};

use crate::convert::{bytes, default_flags, options, words};
use crate::errors::{exception, warn};

/// Most shaders are so small that setting up would cost as much as optimizing.
struct Worker {
    flags: Vec<String>,
    optimizer: Optimizer,
    output: Vec<u32>,
}

thread_local! {
    // Taken for the length of a call, since a warning runs Python code that may call again.
    static WORKER: Cell<Option<Box<Worker>>> = const { Cell::new(None) };
}

/// Applies the command line's flags to a module, which is a binary or assembly text.
#[pyfunction]
#[pyo3(signature = (data, flags = default_flags()))]
pub fn optimize(py: Python<'_>, data: PyBackedBytes, flags: Vec<String>) -> PyResult<Py<PyBytes>> {
    let new =
        || Worker { flags: Vec::new(), optimizer: Optimizer::new(Options::default()), output: Vec::new() };
    let mut worker = WORKER.take().unwrap_or_else(|| Box::new(new()));
    let result = worker.run(py, &data, flags);
    WORKER.set(Some(worker));
    result
}

impl Worker {
    fn run(&mut self, py: Python<'_>, data: &[u8], flags: Vec<String>) -> PyResult<Py<PyBytes>> {
        let Self { optimizer, output, .. } = self;
        if flags != self.flags {
            optimizer.set_options(options(&flags)?);
            self.flags = flags;
        }
        let env = optimizer.options().target_env;
        let result = py.detach(|| words(data, env).map(|words| optimizer.run_into(&words, output)))?;
        if let Some(report) = optimizer.report().describe("the module") {
            py.import("sys")?.getattr("stderr")?.call_method1("write", (report + "\n",))?;
        }
        result.map_err(exception)?;
        optimizer.warnings().iter().try_for_each(|warning| warn(py, warning.to_string()))?;
        Ok(bytes(py, output))
    }
}
