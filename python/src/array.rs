//! Borrows the memory of NumPy arrays directly, and of CuPy and PyTorch arrays by DLPack.

use crate::{call::Object, errors::exception};
use dlpark::{
    ffi::{DLDataTypeCode, DLDeviceType},
    python::{ImportedDlpack, from_dlpack},
};
use numpy::{
    PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods, npyffi::NPY_ARRAY_WRITEABLE,
};
use oxel::{
    DType,
    array::{Spec, Strided},
    device::Gpu,
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{PyString, PyTuple},
};

/// What NumPy, CuPy and PyTorch call a type that results are written in.
fn dtype_name(py: Python<'_>, dtype: DType) -> &Bound<'_, PyString> {
    match dtype {
        DType::U8 => intern!(py, "uint8"),
        DType::U16 => intern!(py, "uint16"),
        DType::U32 => intern!(py, "uint32"),
        DType::U64 => intern!(py, "uint64"),
        DType::I8 => intern!(py, "int8"),
        DType::I16 => intern!(py, "int16"),
        DType::I32 => intern!(py, "int32"),
        DType::I64 => intern!(py, "int64"),
        DType::F16 | DType::Bf16 => intern!(py, "float16"),
        DType::F32 => intern!(py, "float32"),
        DType::F64 => intern!(py, "float64"),
    }
}

/// The package's `_arrays` module, which knows each library's ways.
pub fn arrays(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("oxel._arrays").map(Bound::unbind))?.bind(py))
}

/// What `_arrays` has for the library of `array`.
pub fn library<'py>(array: &Object<'py>) -> PyResult<Object<'py>> {
    static LIBRARY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // Not `__class__`: PyTorch crashes on a proxy that passes for a tensor.
    let kind = array.get_type();
    LIBRARY.import(array.py(), "oxel._arrays", "library")?.call1((kind,))
}

/// An array's memory, kept alive for as long as this value.
pub struct Borrowed<'py> {
    pub strided: Strided,
    pub is_writable: bool,
    owner: Object<'py>,
    _tensor: Option<ImportedDlpack>,
}

impl<'py> Borrowed<'py> {
    /// Borrows the argument `name`, or a converted copy if oxel cannot read it as it lies.
    pub fn new(name: &str, object: &Object<'py>) -> PyResult<Self> {
        if let Some(borrowed) = Self::from_numpy(object) {
            return Ok(borrowed);
        }
        let exported =
            library(object)?.call_method1(intern!(object.py(), "export"), (name, object))?;
        Self::from_numpy(&exported).map_or_else(|| Self::from_capsule(name, object, &exported), Ok)
    }

    /// A new array as `spec` describes, of the kind of `like`, which is in use on `gpu`.
    pub fn allocate(
        like: &Object<'py>,
        spec: &Spec,
        gpu: Option<Gpu>,
    ) -> PyResult<(Object<'py>, Self)> {
        let py = like.py();
        spec.checked_len().map_err(exception)?;
        let arguments = (like, PyTuple::new(py, &spec.shape)?, dtype_name(py, spec.dtype));
        let (array, address): (Object, Option<usize>) =
            library(like)?.call_method1(intern!(py, "empty"), arguments)?.extract()?;
        let Some(address) = address else {
            return Ok((array.clone(), Self::new("out", &array)?));
        };
        let strided = Strided::dense(address, spec.dtype, &spec.shape, gpu);
        Ok((array.clone(), Self { strided, is_writable: true, owner: array, _tensor: None }))
    }

    /// Whether the two arrays may share memory, at one address or through two maps of one file.
    pub fn overlaps(&self, other: &Self) -> PyResult<bool> {
        if self.strided.overlaps(&other.strided) {
            return Ok(true);
        }
        if self.strided.gpu.is_some() || other.strided.gpu.is_some() {
            return Ok(false);
        }
        let pair = [self, other].map(|array| (&array.owner, array.strided.address));
        let offsets = arrays(self.owner.py())?.call_method1("offsets_in_one_file", (pair,))?;
        let in_file = |array: &Self, address| Strided { address, ..array.strided.clone() };
        let offsets: Option<[usize; 2]> = offsets.extract()?;
        Ok(offsets.is_some_and(|[mine, its]| in_file(self, mine).overlaps(&in_file(other, its))))
    }

    fn from_numpy(object: &Object<'py>) -> Option<Self> {
        // A subclass may mean more than its memory holds, as a masked array does.
        let array = object.cast_exact::<PyUntypedArray>().ok()?;
        let descriptor = array.dtype();
        let dtype = DType::from_kind_and_size(descriptor.kind().into(), descriptor.itemsize())?;
        if !array.is_aligned() || descriptor.is_native_byteorder() == Some(false) {
            return None;
        }
        // SAFETY: the pointer is that of a live NumPy array.
        let raw = unsafe { &*array.as_array_ptr() };
        let strides = array.strides().iter().map(|bytes| bytes / dtype.size() as isize).collect();
        let strided = Strided {
            address: raw.fields.data as usize,
            dtype,
            shape: array.shape().into(),
            strides,
            gpu: None,
        };
        Some(Self {
            strided,
            is_writable: raw.fields.flags & NPY_ARRAY_WRITEABLE != 0,
            owner: object.clone(),
            _tensor: None,
        })
    }

    /// `exported` is a DLPack capsule of `object`, and the stream on which its data is ready.
    fn from_capsule(name: &str, object: &Object<'py>, exported: &Object<'py>) -> PyResult<Self> {
        let (capsule, stream): (Object, usize) = exported.extract()?;
        let imported = from_dlpack(capsule.as_borrowed(), None, None)?;
        let malformed = |fault| {
            PyValueError::new_err(format!("`{name}` is not a valid DLPack tensor: {fault}"))
        };
        let tensor = imported.validate().map_err(malformed)?;
        let (code, size) = (tensor.dtype().code, usize::from(tensor.dtype().bits / 8));
        let dtype = match code {
            DLDataTypeCode::INT => DType::from_kind_and_size('i', size),
            DLDataTypeCode::UINT => DType::from_kind_and_size('u', size),
            DLDataTypeCode::FLOAT => DType::from_kind_and_size('f', size),
            DLDataTypeCode::BFLOAT => Some(DType::Bf16),
            _ => None,
        };
        let dtype = dtype
            .ok_or_else(|| PyTypeError::new_err(format!("`{name}` must hold real numbers")))?;
        let gpu = match tensor.device().device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => None,
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
                let gpu = Gpu::open(tensor.device().device_id as usize).map_err(exception)?;
                // SAFETY: this is the array's library's current stream, which outlives the call.
                Some(unsafe { gpu.on_stream(stream) })
            }
            _ => {
                return Err(PyTypeError::new_err(format!(
                    "`{name}` must be on the host or on a CUDA GPU"
                )));
            }
        };
        let strided = Strided {
            address: tensor.data_ptr() as usize + tensor.byte_offset() as usize,
            dtype,
            shape: tensor.shape().iter().map(|&side| side as usize).collect(),
            strides: tensor
                .strides_or_compact()
                .map_err(malformed)?
                .iter()
                .map(|&stride| stride as isize)
                .collect(),
            gpu,
        };
        Ok(Self { strided, is_writable: true, owner: object.clone(), _tensor: Some(imported) })
    }
}
