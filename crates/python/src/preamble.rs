//! `preamble`

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyMapping};
use spirhone::preamble::{Request, hoist};

use crate::convert::{self, bytes, default_flags, options, parse_json, words};
use crate::errors::exception;

/// A shader, and the work that was taken out of it.
#[pyclass(frozen, module = "spirhone")]
pub struct Split {
    /// The lighter shader.
    #[pyo3(get)]
    shader: Py<PyBytes>,
    /// The compute shader that fills the block. `None` where nothing pays, and there is no block.
    #[pyo3(get)]
    compute: Option<Py<PyBytes>>,
    split: spirhone::preamble::Split,
}

#[pymethods]
impl Split {
    /// Describes the block, and what it depends on.
    #[getter]
    fn manifest(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        parse_json(py, self.split.manifest())
    }
}

/// Moves the work that depends only on uniforms out of a shader, into a new block at `set` and `binding`.
#[pyfunction]
#[pyo3(signature = (
    data, set, binding, flags = default_flags(), *,
    budget = Request::DEFAULT_BUDGET, hoist_position = false, entry_point = None
))]
#[allow(clippy::too_many_arguments)]
pub fn preamble(
    py: Python<'_>,
    data: PyBackedBytes,
    set: u32,
    binding: u32,
    flags: Vec<String>,
    budget: u32,
    hoist_position: bool,
    entry_point: Option<String>,
) -> PyResult<Split> {
    let (options, mut request) = (options(&flags)?, Request::new(set, binding));
    (request.budget, request.hoist_position, request.entry_point) = (budget, hoist_position, entry_point);
    let split =
        py.detach(|| hoist(&words(&data, options.target_env)?, &request, &options).map_err(exception))?;
    let compute = split.block.as_ref().map(|block| bytes(py, &block.compute));
    Ok(Split { shader: bytes(py, &split.shader), compute, split })
}

/// Computes a preamble's block on the CPU, given its compute shader and the pipeline's constants.
#[pyclass(module = "spirhone")]
pub struct Filler(spirhone::preamble::Filler);

#[pymethods]
impl Filler {
    #[new]
    #[pyo3(signature = (compute, values = None))]
    fn new(compute: PyBackedBytes, values: Option<&Bound<'_, PyMapping>>) -> PyResult<Self> {
        let mut filler = spirhone::preamble::Filler::new(&words(&compute, None)?).map_err(exception)?;
        if let Some(values) = values {
            filler.specialize(&convert::values(values)?).map_err(exception)?;
        }
        Ok(Self(filler))
    }

    /// The block, from the contents of each of the manifest's `inputs`, in that order.
    fn fill<'py>(&mut self, py: Python<'py>, inputs: Vec<PyBackedBytes>) -> PyResult<Bound<'py, PyBytes>> {
        let inputs: Vec<&[u8]> = inputs.iter().map(AsRef::as_ref).collect();
        PyBytes::new_with(py, self.0.size(), |block| self.0.fill(&inputs, block).map_err(exception))
    }
}
