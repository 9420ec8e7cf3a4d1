//! An array that lives on a GPU.

use super::{Allocate, Element, Source, Spec, Strided, Target};
use crate::{
    Device, Error, Result,
    device::{Buffer, Gpu},
};
use ndarray::ArrayD;

/// A row-major array on a GPU. Operations on it return at once and leave their results there.
///
/// ```no_run
/// use oxel::{Device, DeviceArray, Operation, geometry::Resize, ndarray::Array2, nlm::Nlm};
///
/// let gpu = Device::cuda(0)?;
/// let image = DeviceArray::upload(&gpu, &Array2::<f32>::eye(512))?;
/// let clean = Nlm::new().h(0.1).run(&gpu, &image)?;
/// let small = Resize::new([128, 128]).run(&gpu, &clean)?.download()?;
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceArray<T: Element> {
    buffer: Buffer<'static, T>,
    shape: Vec<usize>,
}

impl<T: Element> DeviceArray<T> {
    /// Copies `array` to the GPU of `device`.
    pub fn upload<'a>(device: &Device, array: impl super::Input<'a, Element = T>) -> Result<Self> {
        let source = array.into();
        let mut uploaded = Self::new(&device.gpu()?, source.shape())?;
        uploaded.as_target().assign(&source)?;
        Ok(uploaded)
    }

    /// An array whose values are whatever its memory last held.
    pub fn new(gpu: &Gpu, shape: &[usize]) -> Result<Self> {
        let spec = Spec { dtype: T::DTYPE, shape: shape.to_vec() };
        Ok(Self { buffer: gpu.allocate(spec.checked_len()?)?, shape: spec.shape })
    }

    /// Waits for the array, and copies it to the host.
    pub fn download(&self) -> Result<ArrayD<T>> {
        Source::from(self).to_array()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The GPU that holds the array, and the stream to launch a kernel on.
    pub fn gpu(&self) -> &Gpu {
        self.buffer.gpu()
    }

    /// The address of the first element, for a kernel to read. Never dereference it on the host.
    pub fn as_ptr(&self) -> *const T {
        self.buffer.as_ptr()
    }

    /// The same address, for a kernel to write.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.buffer.as_mut_ptr()
    }

    /// The elements, without their shape.
    pub fn buffer(&self) -> &Buffer<'static, T> {
        &self.buffer
    }
}

impl<T: Element> Buffer<'_, T> {
    fn describe(&self, shape: &[usize]) -> Strided {
        let len = Spec { dtype: T::DTYPE, shape: shape.to_vec() }.checked_len();
        assert!(len.is_ok_and(|len| len <= self.len()), "the shape {shape:?} exceeds its buffer");
        Strided::dense(self.as_ptr() as usize, T::DTYPE, shape, Some(self.gpu().clone()))
    }

    /// The first elements as a row-major array of `shape`, for another operation to read.
    pub fn as_source(&self, shape: &[usize]) -> Source<'_> {
        // SAFETY: the description lies within this buffer, which stays borrowed.
        unsafe { Source::from_strided(self.describe(shape)) }
    }

    /// The first elements as a row-major array of `shape`, for another operation to fill.
    pub fn as_target(&mut self, shape: &[usize]) -> Target<'_> {
        // SAFETY: the description lies within this buffer, which stays borrowed exclusively.
        unsafe { Target::from_strided(self.describe(shape)) }
    }
}

impl<'a, T: Element> From<&'a DeviceArray<T>> for Source<'a> {
    fn from(array: &'a DeviceArray<T>) -> Self {
        array.buffer.as_source(&array.shape)
    }
}

impl<'a, T: Element> From<&'a mut DeviceArray<T>> for Target<'a> {
    fn from(array: &'a mut DeviceArray<T>) -> Self {
        array.buffer.as_target(&array.shape)
    }
}

impl<T: Element> Allocate for DeviceArray<T> {
    fn allocate(input: &Source, spec: &Spec) -> Result<Self> {
        let gpu = input.gpu().ok_or_else(|| Error::argument("input", "on the host", "on a GPU"))?;
        Self::new(gpu, &spec.shape)
    }

    fn as_target(&mut self) -> Target<'_> {
        self.into()
    }
}
