//! An array to read.

use super::{Allocate, DType, Element, Layout, Spec, Strided, copy::copy};
use crate::{
    Error, Result,
    device::{Buffer, Cpu, Gpu, reserved},
};
use ndarray::ArrayD;
use std::{borrow::Cow, marker::PhantomData, ops::Range};

/// Any array, borrowed for reading. Make one with `into()`.
#[derive(Clone, Debug)]
pub struct Source<'a> {
    strided: Strided,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Source<'a> {
    /// Borrows memory that another library owns.
    ///
    /// # Safety
    /// Every element is aligned, initialised and unchanged for `'a`. On a GPU that must hold in
    /// the order of the stream, until the work queued during `'a` is done.
    pub unsafe fn from_strided(strided: Strided) -> Self {
        Self { strided, borrow: PhantomData }
    }

    /// Where the elements lie.
    pub fn strided(&self) -> &Strided {
        &self.strided
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.strided.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.strided.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.strided.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The GPU that holds the array, if one does.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.strided.gpu.as_ref()
    }

    /// A dense copy on the host, as elements of `T`.
    pub fn to_array<T: Element>(&self) -> Result<ArrayD<T>> {
        let mut array =
            ArrayD::allocate(self, &Spec { dtype: T::DTYPE, shape: self.shape().to_vec() })?;
        array.as_target().assign(self)?;
        Ok(array)
    }

    /// The bits of the elements, as unsigned integers of their size.
    pub(crate) fn bits(self) -> Self {
        Self { strided: self.strided.bits(), ..self }
    }

    /// The same array with its axes in the order frames, channels, space.
    pub(crate) fn planar(&self, layout: &Layout) -> Self {
        Self { strided: self.strided.clone().with_channels_last(layout, false), ..*self }
    }

    /// The same array with its axes in the order frames, space, channels.
    pub(crate) fn interleaved(&self, layout: &Layout) -> Self {
        Self { strided: self.strided.clone().with_channels_last(layout, true), ..*self }
    }

    /// The same array, cut to at most its first `count` entries along `axis`.
    pub(crate) fn first(&self, axis: usize, count: usize) -> Self {
        let mut cut = self.clone();
        cut.strided.shape[axis] = count.min(self.shape()[axis]);
        cut
    }

    /// At most `count` evenly spaced entries along `axis`, which is not empty.
    pub(crate) fn thinned(mut self, axis: usize, count: usize) -> Self {
        let Strided { shape, strides, .. } = &mut self.strided;
        let step = shape[axis].div_ceil(count);
        (shape[axis], strides[axis]) = (shape[axis].div_ceil(step), strides[axis] * step as isize);
        self
    }

    /// The part within `region`. Axes that it does not name stay whole.
    pub(crate) fn slice(&self, region: &[Range<usize>]) -> Self {
        Self { strided: self.strided.slice(region), ..*self }
    }

    /// The entries within `range` along the first axis.
    pub(crate) fn layers(&self, range: Range<usize>) -> Self {
        self.slice(&[range])
    }

    /// The same array with these `axes`. `None` is a new one, and those left out have length 1.
    pub(crate) fn with_axes(&self, axes: &[Option<usize>]) -> Self {
        Self { strided: self.strided.with_axes(axes), ..*self }
    }

    /// The elements in row-major order as `T`, on the host.
    pub(crate) fn on_cpu<T: Element>(&self, cpu: &Cpu) -> Result<Cow<'a, [T]>> {
        if self.strided.is_ready(T::DTYPE, None) {
            // SAFETY: the borrowed memory is a dense run of `len` elements of `T`.
            return Ok(unsafe {
                std::slice::from_raw_parts(self.strided.address as *const T, self.len())
            }
            .into());
        }
        let mut values = reserved::<T>(self.len())?;
        let dense = Strided::dense(values.as_mut_ptr() as usize, T::DTYPE, self.shape(), None);
        // SAFETY: `dense` describes the new vector's room, all of which the copy fills.
        unsafe {
            copy(cpu, &self.strided, &dense)?;
            values.set_len(self.len());
        }
        Ok(values.into())
    }

    /// The elements in row-major order as `T`, on `gpu`.
    pub(crate) fn on_gpu<T: Element>(&self, gpu: &Gpu) -> Result<Buffer<'a, T>> {
        if self.strided.is_ready(T::DTYPE, Some(gpu)) {
            // SAFETY: the borrowed memory is a dense, aligned run of `len` elements on that GPU.
            return Ok(unsafe { Buffer::borrowed(gpu, self.strided.address, self.len()) });
        }
        let mut buffer = gpu.allocate::<T>(self.len())?;
        // SAFETY: the description is that of the new buffer.
        unsafe {
            let dense = Strided::dense(
                buffer.as_mut_ptr() as usize,
                T::DTYPE,
                self.shape(),
                Some(gpu.clone()),
            );
            copy(&Cpu::default(), &self.strided, &dense)?;
        }
        Ok(buffer)
    }

    /// Fails if the array, called `name`, is empty.
    pub(crate) fn require_samples(&self, name: &'static str) -> Result<()> {
        require_samples(name, self.shape())
    }

    /// Fails if the array, called `name`, has values that are not finite as `f32`, and says where.
    ///
    /// It reads the array on the host.
    pub(crate) fn require_finite(&self, name: &'static str) -> Result<()> {
        if !self.dtype().is_float() {
            return Ok(());
        }
        let found = self.find(|value| !value.is_finite())?;
        found.map_or(Ok(()), |(count, first, _)| Err(Error::NotFinite { name, count, first }))
    }
}

pub(super) fn require_samples(name: &'static str, shape: &[usize]) -> Result<()> {
    if shape.contains(&0) {
        Err(Error::shape(name, shape, "an array that is not empty"))
    } else {
        Ok(())
    }
}
