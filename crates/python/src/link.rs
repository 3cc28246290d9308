//! `link`

use std::cell::Cell;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use spirhone::link::{Linker, Selection};

use crate::convert::{bytes, default_flags, nth_words, parse_json};
use crate::errors::{exception, exception_saying, warn};

thread_local! {
    static LINKER: Cell<Option<(Vec<String>, Linker)>> = const { Cell::new(None) };
}

#[derive(FromPyObject)]
pub enum Stage {
    Module(usize),
    EntryPoint(usize, String),
}

impl From<Stage> for Selection {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Module(module) => Self::all(module),
            Stage::EntryPoint(module, name) => Self { module, entry_point: Some(name) },
        }
    }
}

/// Modules that are valid only with each other.
#[pyclass(frozen, module = "spirhone")]
pub struct Linked {
    /// One for each module that was given, in the same order.
    #[pyo3(get)]
    modules: Vec<Py<PyBytes>>,
    linked: spirhone::link::Linked,
}

#[pymethods]
impl Linked {
    /// What linking did to a pipeline: a dictionary for each stage, in order.
    #[pyo3(signature = (pipeline = 0))]
    fn report(&self, py: Python<'_>, pipeline: usize) -> PyResult<Py<PyAny>> {
        if pipeline >= self.linked.report.pipelines.len() {
            return Err(PyIndexError::new_err(format!("there is no pipeline {pipeline}")));
        }
        parse_json(py, self.linked.to_json(pipeline, &[""; 0]))
    }
}

/// Optimizes the stages of a graphics pipeline together.
///
/// `pipelines` lists several that share modules. Each stage is a module's index, or that and an entry point.
#[pyfunction]
#[pyo3(signature = (modules, flags = default_flags(), *, pipelines = None))]
pub fn link(
    py: Python<'_>,
    modules: Vec<PyBackedBytes>,
    flags: Vec<String>,
    pipelines: Option<Vec<Vec<Stage>>>,
) -> PyResult<Linked> {
    let kept = LINKER.take().filter(|kept| kept.0 == flags).map(|kept| kept.1);
    let mut linker = kept.map_or_else(|| Linker::parse(&flags), Ok).map_err(exception)?;
    let result = py.detach(|| {
        let env = linker.options().target_env;
        let words = modules.iter().enumerate().map(|(index, data)| nth_words(index, data, env));
        let words = words.collect::<PyResult<Vec<_>>>()?;
        let select = |stages: Vec<Stage>| stages.into_iter().map(Selection::from).collect();
        let linked = match pipelines {
            Some(pipelines) => {
                linker.link_pipelines(&words, &Vec::from_iter(pipelines.into_iter().map(select)))
            }
            None => linker.link(&words),
        };
        linked.map_err(|error| exception_saying(&error.error, error.with_place()))
    });
    LINKER.set(Some((flags, linker)));
    let mut linked = result?;
    linked.warnings.iter().try_for_each(|(at, warning)| warn(py, format!("pipeline {at}: {warning}")))?;
    Ok(Linked { modules: linked.modules.drain(..).map(|words| bytes(py, &words)).collect(), linked })
}
