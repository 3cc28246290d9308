//! `specialize`

use std::cell::RefCell;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyMapping};
use spirhone::specialize::{Specializer, Value};

use crate::convert::{self, bytes, default_flags, options, words};
use crate::errors::exception;

thread_local! {
    static SPECIALIZER: RefCell<Specializer> = RefCell::default();
}

/// A specialization constant.
#[pyclass(frozen, get_all, module = "spirhone")]
pub struct Constant {
    /// Its `SpecId`.
    id: u32,
    name: Option<String>,
    /// Such as `bool`, `i32` or `f16`.
    r#type: String,
    default: Py<PyAny>,
}

#[pymethods]
impl Constant {
    fn __repr__(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        format!("<Constant {} {name}: {} = {}>", self.id, self.r#type, self.default)
    }
}

/// A module that is decoded and optimized, ready to yield variants. Threads may share it.
#[pyclass(frozen, module = "spirhone")]
pub struct Prepared(spirhone::specialize::Prepared);

#[pymethods]
impl Prepared {
    #[new]
    #[pyo3(signature = (data, flags = default_flags()))]
    fn new(py: Python<'_>, data: PyBackedBytes, flags: Vec<String>) -> PyResult<Self> {
        let options = options(&flags)?;
        py.detach(|| {
            let words = words(&data, options.target_env)?;
            spirhone::specialize::Prepared::new(&words, &options).map(Self).map_err(exception)
        })
    }

    /// Every specialization constant of the module, by id.
    #[getter]
    fn constants(&self, py: Python<'_>) -> PyResult<Vec<Constant>> {
        let convert = |constant: &spirhone::specialize::Constant| {
            let default = match &constant.default {
                Value::Bool(flag) => flag.into_py_any(py),
                Value::Int(number) => number.into_py_any(py),
                Value::Float(number) => number.into_py_any(py),
                bits => bits.to_string().into_py_any(py),
            }?;
            Ok(Constant {
                id: constant.id,
                name: constant.name.clone(),
                r#type: constant.ty.to_string(),
                default,
            })
        };
        self.0.constants().iter().map(convert).collect()
    }

    /// Makes a variant. The other constants stay specializable, or with `freeze_rest` become their defaults.
    #[pyo3(signature = (values, *, freeze_rest = false))]
    fn specialize(&self, values: &Bound<'_, PyMapping>, freeze_rest: bool) -> PyResult<Py<PyBytes>> {
        let (py, mut values) = (values.py(), convert::values(values)?);
        values.freeze_rest(freeze_rest);
        let variant = py.detach(|| SPECIALIZER.with_borrow_mut(|it| it.run(&self.0, &values)));
        Ok(bytes(py, &variant.map_err(exception)?))
    }
}

/// Gives values to specialization constants, by id or by name. For many variants, use `Prepared`.
#[pyfunction]
#[pyo3(signature = (data, values, flags = default_flags(), *, freeze_rest = false))]
pub fn specialize(
    data: PyBackedBytes,
    values: &Bound<'_, PyMapping>,
    flags: Vec<String>,
    freeze_rest: bool,
) -> PyResult<Py<PyBytes>> {
    Prepared::new(values.py(), data, flags)?.specialize(values, freeze_rest)
}
