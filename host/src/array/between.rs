//! An array between two steps, where the work runs.

use super::{DeviceArray, Element, Source, Spec, Target, kinds::host_array};
use crate::{Result, device::Gpu};
use ndarray::{ArrayD, aview1};

pub enum Between<T: Element> {
    Host(ArrayD<T>),
    Gpu(DeviceArray<T>),
}

impl<T: Element> Between<T> {
    /// An array on `gpu`, or without one on the host.
    pub fn new(gpu: Option<&Gpu>, shape: &[usize]) -> Result<Self> {
        match gpu {
            Some(gpu) => DeviceArray::new(gpu, shape).map(Self::Gpu),
            None => host_array(&Spec { dtype: T::DTYPE, shape: shape.to_vec() }).map(Self::Host),
        }
    }

    pub fn source(&self) -> Source<'_> {
        match self {
            Self::Host(array) => array.into(),
            Self::Gpu(array) => array.into(),
        }
    }

    /// The same elements along one axis.
    pub fn flattened(&self) -> Source<'_> {
        match self {
            Self::Host(array) => aview1(array.as_slice().expect("a new array is row-major")).into(),
            Self::Gpu(array) => array.buffer().as_source(&[array.buffer().len()]),
        }
    }

    pub fn target(&mut self) -> Target<'_> {
        match self {
            Self::Host(array) => array.into(),
            Self::Gpu(array) => array.into(),
        }
    }
}
