//! Between Python's values and the library's.

use std::borrow::Cow;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyMapping, PyString};
use spirhone::Options;
use spirhone::format::{TargetEnv, load, to_bytes};
use spirhone::specialize::{Key, Value, Values};

use crate::errors::{InvalidModuleError, exception};

pub fn default_flags() -> Vec<String> {
    vec!["-O".into()]
}

pub fn options(flags: &[String]) -> PyResult<Options> {
    Options::parse(flags).map_err(exception)
}

/// Of a binary in either byte order, or of assembly text.
pub fn words(data: &[u8], env: Option<TargetEnv>) -> PyResult<Cow<'_, [u32]>> {
    load(data, env).map(|loaded| loaded.words).map_err(|error| InvalidModuleError::new_err(error.to_string()))
}

/// Like [`words`], for one of several modules.
pub fn nth_words(index: usize, data: &[u8], env: Option<TargetEnv>) -> PyResult<Cow<'_, [u32]>> {
    let fail = |error| InvalidModuleError::new_err(format!("module {index}: {error}"));
    load(data, env).map(|loaded| loaded.words).map_err(fail)
}

pub fn bytes(py: Python<'_>, words: &[u32]) -> Py<PyBytes> {
    PyBytes::new(py, &to_bytes(words)).unbind()
}

pub fn parse_json(py: Python<'_>, text: String) -> PyResult<Py<PyAny>> {
    Ok(py.import("json")?.call_method1("loads", (text,))?.unbind())
}

/// Of a mapping from ids or names.
pub fn values(mapping: &Bound<'_, PyMapping>) -> PyResult<Values> {
    let mut values = Values::new();
    for item in mapping.items()? {
        let (key, given): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
        let key = if key.is_instance_of::<PyString>() {
            Key::Name(key.extract()?)
        } else {
            Key::Id(key.extract()?)
        };
        let value = match () {
            _ if given.is_instance_of::<PyBool>() => Value::Bool(given.extract()?),
            _ if given.is_instance_of::<PyString>() => Value::Text(given.extract()?),
            _ if given.hasattr(pyo3::intern!(given.py(), "__index__"))? => Value::Int(given.extract()?),
            _ => Value::Float(given.extract().map_err(|_| {
                PyTypeError::new_err(format!(
                    "a constant takes a bool, an int, a float or a str, not {given:?}"
                ))
            })?),
        };
        values.set(key, value);
    }
    Ok(values)
}
