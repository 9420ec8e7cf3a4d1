//! oxel's errors as Python exceptions.

use oxel::Error;
use pyo3::{
    PyErr,
    exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError},
};

pyo3::create_exception!(
    oxel,
    CudaError,
    PyRuntimeError,
    "The GPU or its driver failed, or is missing."
);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Scratch { .. } => PyOSError::new_err(message),
        Error::Cuda(_) => CudaError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
