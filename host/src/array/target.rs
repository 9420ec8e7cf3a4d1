//! An array to fill.

use super::{DType, Element, Layout, Source, Strided, copy::copy};
use crate::{
    Error, Result,
    device::{Buffer, Cpu, Gpu, zeroed},
};
use std::{marker::PhantomData, ops::Range};

/// Any array, borrowed for writing. Make one with `into()`.
#[derive(Debug)]
pub struct Target<'a> {
    strided: Strided,
    borrow: PhantomData<&'a mut [u8]>,
}

impl Target<'_> {
    /// Borrows memory that another library owns.
    ///
    /// # Safety
    /// As for [`Source::from_strided`], and nothing else uses the memory meanwhile, not even the
    /// call's inputs.
    pub unsafe fn from_strided(strided: Strided) -> Self {
        Self { strided, borrow: PhantomData }
    }

    /// The same array, borrowed for a shorter time.
    pub(crate) fn reborrow(&mut self) -> Target<'_> {
        Target { strided: self.strided.clone(), borrow: PhantomData }
    }

    /// The part within `region`. Axes that it does not name stay whole.
    pub(crate) fn slice(&mut self, region: &[Range<usize>]) -> Target<'_> {
        Target { strided: self.strided.slice(region), borrow: PhantomData }
    }

    /// The entries within `range` along the first axis.
    pub(crate) fn layers(&mut self, range: Range<usize>) -> Target<'_> {
        self.slice(&[range])
    }

    /// The same array with these `axes`. `None` is a new one, and those left out have length 1.
    pub(crate) fn with_axes(self, axes: &[Option<usize>]) -> Self {
        Self { strided: self.strided.with_axes(axes), ..self }
    }

    /// The entries before `index` along the first axis, and the others.
    pub(crate) fn split_at(&mut self, index: usize) -> (Target<'_>, Target<'_>) {
        let part = |range| Target { strided: self.strided.slice(&[range]), borrow: PhantomData };
        (part(0..index), part(index..self.shape()[0]))
    }

    /// The same array, to read.
    pub(crate) fn as_source(&self) -> Source<'_> {
        // SAFETY: nothing writes while this target is borrowed.
        unsafe { Source::from_strided(self.strided.clone()) }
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

    /// The bits of the elements, as unsigned integers of their size.
    pub(crate) fn bits(self) -> Self {
        Self { strided: self.strided.bits(), ..self }
    }

    /// The same array with its axes in the order frames, channels, space.
    pub(crate) fn planar(self, layout: &Layout) -> Self {
        Self { strided: self.strided.with_channels_last(layout, false), ..self }
    }

    /// The same array with its axes in the order frames, space, channels.
    pub(crate) fn interleaved(self, layout: &Layout) -> Self {
        Self { strided: self.strided.with_channels_last(layout, true), ..self }
    }

    /// Fails unless the array has `shape` and a type that results are written in.
    pub(crate) fn require_shape(&self, shape: &[usize]) -> Result<()> {
        if self.shape() != shape {
            return Err(Error::shape(
                "out",
                self.shape(),
                format!("of the result's shape, {shape:?}"),
            ));
        }
        match self.dtype() {
            half @ (DType::F16 | DType::Bf16) => {
                Err(Error::argument("out", half, "f32, f64 or an integer type"))
            }
            _ => Ok(()),
        }
    }

    /// Copies `source` in, wherever the two lie. Another type is converted through `f32`.
    pub fn assign(self, source: &Source) -> Result<()> {
        self.require_shape(source.shape())?;
        // SAFETY: both arrays are borrowed and have one shape.
        unsafe { copy(&Cpu::default(), source.strided(), &self.strided) }
    }

    /// Fills the array with what `work` writes to a row-major slice on the host, which is the
    /// array's own memory where possible. `work` must write every element.
    pub(crate) fn fill_on_cpu<T: Element, R>(
        self,
        cpu: &Cpu,
        work: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        let len = self.strided.len();
        if self.strided.is_ready(T::DTYPE, None) {
            // SAFETY: the borrowed memory is a dense run of `len` elements of `T`.
            return work(unsafe {
                std::slice::from_raw_parts_mut(self.strided.address as *mut T, len)
            });
        }
        let mut values = zeroed::<T>(len)?;
        let info = work(&mut values)?;
        let dense = Strided::dense(values.as_ptr() as usize, T::DTYPE, self.shape(), None);
        // SAFETY: `dense` describes the new vector.
        unsafe { copy(cpu, &dense, &self.strided)? };
        Ok(info)
    }

    /// As [`fill_on_cpu`](Self::fill_on_cpu), with a buffer on `gpu`.
    pub(crate) fn fill_on_gpu<T: Element, R>(
        self,
        gpu: &Gpu,
        work: impl FnOnce(&mut Buffer<T>) -> Result<R>,
    ) -> Result<R> {
        let len = self.strided.len();
        if self.strided.is_ready(T::DTYPE, Some(gpu)) {
            // SAFETY: the borrowed memory is a dense, aligned run of `len` elements on that GPU.
            return work(&mut unsafe { Buffer::borrowed(gpu, self.strided.address, len) });
        }
        let mut buffer = gpu.allocate::<T>(len)?;
        let info = work(&mut buffer)?;
        let dense =
            Strided::dense(buffer.as_ptr() as usize, T::DTYPE, self.shape(), Some(gpu.clone()));
        // SAFETY: `dense` describes the new buffer.
        unsafe { copy(&Cpu::default(), &dense, &self.strided)? };
        Ok(info)
    }

    /// As [`fill_on_cpu`](Self::fill_on_cpu), but the slice starts with the array's values.
    pub(crate) fn update_on_cpu<T: Element, R>(
        self,
        cpu: &Cpu,
        work: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        let own = self.strided.clone();
        self.fill_on_cpu(cpu, |values: &mut [T]| {
            let dense = Strided::dense(values.as_mut_ptr() as usize, T::DTYPE, &own.shape, None);
            // SAFETY: `dense` describes the slice.
            unsafe { copy_if_apart(cpu, &own, &dense)? };
            work(values)
        })
    }

    /// As [`fill_on_gpu`](Self::fill_on_gpu), but the buffer starts with the array's values.
    pub(crate) fn update_on_gpu<T: Element, R>(
        self,
        gpu: &Gpu,
        work: impl FnOnce(&mut Buffer<T>) -> Result<R>,
    ) -> Result<R> {
        let own = self.strided.clone();
        self.fill_on_gpu(gpu, |buffer: &mut Buffer<T>| {
            let address = buffer.as_mut_ptr() as usize;
            let dense = Strided::dense(address, T::DTYPE, &own.shape, Some(gpu.clone()));
            // SAFETY: `dense` describes the buffer.
            unsafe { copy_if_apart(&Cpu::default(), &own, &dense)? };
            work(buffer)
        })
    }
}

/// # Safety
/// Both describe live memory of one shape, and `dense` is writable: `own` itself, or new memory.
unsafe fn copy_if_apart(cpu: &Cpu, own: &Strided, dense: &Strided) -> Result<()> {
    // SAFETY: the caller's conditions, with the arrays apart, are those of the copy.
    if own.address == dense.address { Ok(()) } else { unsafe { copy(cpu, own, dense) } }
}
