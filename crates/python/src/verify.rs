//! `verify`

use std::num::NonZeroU32;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyMapping;
use spirhone::verify::{Error, Options, Report, Verdict};

use crate::convert::{self, nth_words};
use crate::errors::{InvalidModuleError, RefusedError, exception};

/// What `verify` found. It is true only if the verdict is "same".
#[pyclass(frozen, module = "spirhone")]
pub struct Comparison(Report);

#[pymethods]
impl Comparison {
    /// "same", "different" or "unknown".
    #[getter]
    fn verdict(&self) -> &'static str {
        match self.0.verdict {
            Verdict::Same => "same",
            Verdict::Different(_) => "different",
            Verdict::Unknown(_) => "unknown",
        }
    }

    /// JSON for `spirhone run --inputs` that shows a difference.
    #[getter]
    fn inputs(&self) -> Option<&str> {
        let Verdict::Different(difference) = &self.0.verdict else { return None };
        difference.inputs.as_deref()
    }

    fn __bool__(&self) -> bool {
        self.0.verdict == Verdict::Same
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<Comparison {}>", self.0)
    }
}

/// Checks that `b` does what `a` does, by running both on generated inputs. It is testing, not proof.
///
/// `values` holds specialization constants of `a`, and `default_spec_constants` the others.
#[pyfunction]
#[pyo3(signature = (
    a, b, *, fast_math = false, seed = 0, effort = NonZeroU32::MIN, values = None, default_spec_constants = false
))]
#[allow(clippy::too_many_arguments)]
pub fn verify(
    py: Python<'_>,
    a: PyBackedBytes,
    b: PyBackedBytes,
    fast_math: bool,
    seed: u64,
    effort: NonZeroU32,
    values: Option<&Bound<'_, PyMapping>>,
    default_spec_constants: bool,
) -> PyResult<Comparison> {
    let values = values.map(convert::values).transpose()?.unwrap_or_default();
    py.detach(|| {
        let (a, b) = (nth_words(0, &a, None)?, nth_words(1, &b, None)?);
        let options = Options {
            fast_math,
            seed,
            effort: effort.get(),
            spec_constants: values.resolve(&a).map_err(exception)?,
            vary_spec_constants: !default_spec_constants,
            ..Options::default()
        };
        spirhone::verify::verify(&a, &b, &options).map(Comparison).map_err(|error| match error {
            Error::Module { index, cause } => InvalidModuleError::new_err(format!("module {index}: {cause}")),
            other => RefusedError::new_err(other.to_string()),
        })
    })
}
