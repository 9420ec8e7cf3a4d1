//! `oxel._native`, under the typed functions of the Python package.
//!
//! Each function takes the `locals()` of the one that it serves, and `defaults` gives those their
//! default values, so both stand once, in the Rust parameter types.

#[macro_use]
mod argument;
mod array;
mod call;
mod errors;
mod signals;

mod blocks;
mod denoise;
mod geometry;
mod matching;
mod sfego;
mod sort;

use argument::Keywords;
use call::Object;
use errors::exception;
use oxel::device::{Gpu, Properties};
use pyo3::{prelude::*, types::PyDict};
use std::ffi::OsString;

/// Adds each function to the module, and its parameters' defaults to the module's `defaults`.
macro_rules! export {
    ($module:expr; $($function:ident $(= $parameters:expr)?,)*) => {{
        $(
            $module.add_function(pyo3::wrap_pyfunction!($function, $module)?)?;
            $($crate::add_defaults($module, stringify!($function), &$parameters)?;)?
        )*
        Ok(())
    }};
}
use export;

fn add_defaults(
    module: &Bound<PyModule>,
    function: &str,
    parameters: &impl Keywords,
) -> PyResult<()> {
    let values = PyDict::new(module.py());
    parameters.write("", &values)?;
    module.getattr("defaults")?.setattr(function, namespace(&values)?)
}

fn namespace<'py>(values: &Bound<'py, PyDict>) -> PyResult<Object<'py>> {
    values.py().import("types")?.call_method("SimpleNamespace", (), Some(values))
}

#[pyfunction]
fn gpu_count(py: Python) -> usize {
    py.detach(|| Properties::of_all().map_or(0, |gpus| gpus.len()))
}

#[pyfunction]
fn release_memory(py: Python) -> PyResult<()> {
    py.detach(|| Gpu::opened().iter().try_for_each(Gpu::release_memory)).map_err(exception)
}

#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| oxel::command::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("CudaError", module.py().get_type::<errors::CudaError>())?;
    module.add("defaults", namespace(&PyDict::new(module.py()))?)?;
    for export in [
        blocks::export,
        denoise::export,
        geometry::export,
        matching::export,
        sfego::export,
        sort::export,
    ] {
        export(module)?;
    }
    export!(module; gpu_count, release_memory, command,)
}
