//! Python values as Rust parameters and back. An error names the argument.

use crate::{
    array::arrays,
    call::{Call, Object},
    errors::exception,
};
use numpy::{PyReadonlyArrayDyn, ToPyArray};
use oxel::{
    Axes, ChannelAxis, Error,
    geometry::{Border, Model, Order, ResizeFilter, WarpFilter},
    matching::{Combine, Mode},
    ndarray::ArrayD,
    red_eye::RedEyeMethod,
    regularise::Penalty,
    sfego::Scale,
};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyOverflowError, PyTypeError},
    prelude::*,
    pybacked::PyBackedStr,
    types::{PyDict, PyTuple},
};
use std::iter;

/// A value that one Python argument gives.
pub trait Argument: Sized {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self>;
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>>;
}

/// A field of a parameter struct, or a whole one, that a call's arguments give.
pub trait Keywords {
    fn read(&mut self, name: &'static str, call: &Call) -> PyResult<()>;
    fn write(&self, name: &'static str, defaults: &Bound<PyDict>) -> PyResult<()>;
}

impl<T: Argument> Keywords for T {
    fn read(&mut self, name: &'static str, call: &Call) -> PyResult<()> {
        if let Some(object) = call.find(name) {
            *self = T::from_python(name, object)?;
        }
        Ok(())
    }

    fn write(&self, name: &'static str, defaults: &Bound<PyDict>) -> PyResult<()> {
        defaults.set_item(name, self.to_python(defaults.py())?)
    }
}

/// Ties fields of parameter structs to the Python arguments of the same name, or of the one given.
macro_rules! keywords {
    ($($type:ty: $($field:ident $(as $name:literal)?),+;)*) => {$(
        impl $crate::argument::Keywords for $type {
            fn read(&mut self, _: &'static str, call: &$crate::call::Call) -> pyo3::PyResult<()> {
                $(self.$field.read([$($name,)? stringify!($field)][0], call)?;)+
                Ok(())
            }

            fn write(&self, _: &'static str, defaults: &pyo3::Bound<pyo3::types::PyDict>) -> pyo3::PyResult<()> {
                $(self.$field.write([$($name,)? stringify!($field)][0], defaults)?;)+
                Ok(())
            }
        }
    )*};
}

keywords! { Axes: channel_axis, batch; }

/// Extracts a `T`. A number out of its range is a `ValueError`, and anything else a `TypeError`.
fn extract<'py, T: FromPyObjectOwned<'py>>(
    name: &'static str,
    object: &Object<'py>,
    expected: &str,
) -> PyResult<T> {
    object.extract().map_err(|cause| {
        let error = Error::argument(name, format!("{object:?}"), expected);
        match Into::<PyErr>::into(cause).is_instance_of::<PyOverflowError>(object.py()) {
            true => exception(error),
            false => PyTypeError::new_err(error.to_string()),
        }
    })
}

macro_rules! plain {
    ($($type:ty = $expected:literal,)*) => {$(
        impl Argument for $type {
            fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
                extract(name, object, $expected)
            }

            fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
                self.into_bound_py_any(py)
            }
        }
    )*};
}

plain! {
    bool = "True or False",
    f64 = "a number",
    u32 = "an integer from 0 to 2^32 - 1",
    u64 = "an integer from 0 to 2^64 - 1",
    usize = "an integer of at least 0",
}

impl Argument for f32 {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
        extract(name, object, "a number")
    }

    /// By way of its shortest decimal form, so that 0.8 does not show as 0.800000011920929.
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.to_string().parse::<f64>()?.into_bound_py_any(py)
    }
}

macro_rules! named {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
                oxel::parse_name(name, &extract::<PyBackedStr>(name, object, "a string")?).map_err(exception)
            }

            fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
                self.to_string().into_bound_py_any(py)
            }
        }
    )*};
}

named!(Border, Combine, Mode, Model, Order, Penalty, RedEyeMethod, ResizeFilter, WarpFilter);

impl<T: Argument> Argument for Option<T> {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
        (!object.is_none()).then(|| T::from_python(name, object)).transpose()
    }

    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.as_ref().map_or(Ok(py.None().into_bound(py)), |value| value.to_python(py))
    }
}

/// A lone value stands for a list of one.
impl<T: Argument> Argument for Vec<T> {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
        match object.try_iter() {
            // Asking Python for their number would take longer than reading them.
            Ok(mut items) => {
                iter::from_fn(|| items.next()).map(|item| T::from_python(name, &item?)).collect()
            }
            Err(_) => Ok(vec![T::from_python(name, object)?]),
        }
    }

    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let mut items = self.iter().map(|item| item.to_python(py)).collect::<PyResult<Vec<_>>>()?;
        if items.len() == 1 {
            Ok(items.remove(0))
        } else {
            PyTuple::new(py, items).map(Bound::into_any)
        }
    }
}

/// `...` stands for an argument that was left out.
impl Argument for ChannelAxis {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
        if object.is(object.py().Ellipsis()) {
            return Ok(Self::Unstated);
        }
        Ok(extract::<Option<isize>>(name, object, "an integer or None")?
            .map_or(Self::None, Self::At))
    }

    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self {
            Self::Unstated => py.Ellipsis().into_bound_py_any(py),
            Self::None => py.None().into_bound_py_any(py),
            Self::At(axis) => axis.into_bound_py_any(py),
        }
    }
}

impl Argument for Scale {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
        let [ratio, radius]: [Object; 2] =
            extract(name, object, "a list of (ratio, radius) pairs")?;
        Ok(Self::new(f64::from_python("ratio", &ratio)?, usize::from_python("radius", &radius)?))
    }

    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        (self.ratio, self.radius).into_bound_py_any(py)
    }
}

/// Matrices, landmarks and masks, which are small and are read on the host.
impl Argument for ArrayD<f64> {
    fn from_python(name: &'static str, object: &Object) -> PyResult<Self> {
        let values: PyReadonlyArrayDyn<f64> =
            arrays(object.py())?.call_method1("to_float64", (name, object))?.extract()?;
        Ok(values.as_array().to_owned())
    }

    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        Ok(self.to_pyarray(py).into_any())
    }
}
