//! An array of any type that lies in memory or in a file, and that is turned or cut without a copy.

use std::marker::PhantomData;
use std::ops::Range;

use super::input::Contents;
use crate::array::{Input, Memory, Room, Source, Spec, Strided};
use crate::{AnyArray, DType, Element, Result};

/// An array on the host, to read.
pub struct Samples<'a> {
    /// Always within the owner's memory, or memory that is borrowed for `'a`.
    strided: Strided,
    owner: Owner<'a>,
}

enum Owner<'a> {
    Borrowed(PhantomData<&'a [u8]>),
    Array(AnyArray),
    Bytes { _contents: Contents<'a> },
}

impl<'a> Samples<'a> {
    /// The array at `source`, which is on the host.
    pub fn borrowed(source: Source<'a>) -> Self {
        assert!(source.gpu().is_none());
        Self { strided: source.strided().clone(), owner: Owner::Borrowed(PhantomData) }
    }

    /// The row-major array at `start` in a file. The file comes back unless it holds that, aligned.
    pub fn within(contents: Contents<'a>, start: usize, spec: &Spec) -> Result<Self, Contents<'a>> {
        let bytes = spec.checked_len().ok().map(|len| len * spec.dtype.size());
        let block = bytes.and_then(|bytes| contents.get(start..)?.get(..bytes));
        match block.map(|block| block.as_ptr() as usize) {
            Some(address) if address.is_multiple_of(spec.dtype.size()) => Ok(Self {
                strided: Strided::dense(address, spec.dtype, &spec.shape, None),
                owner: Owner::Bytes { _contents: contents },
            }),
            _ => Err(contents),
        }
    }

    pub fn dtype(&self) -> DType {
        self.strided.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.strided.shape
    }

    pub fn spec(&self) -> Spec {
        Spec { dtype: self.dtype(), shape: self.shape().to_vec() }
    }

    pub fn source(&self) -> Source<'_> {
        // SAFETY: the elements are aligned and lie in memory that `self` keeps unchanged.
        unsafe { Source::from_strided(self.strided.clone()) }
    }

    pub fn view(&self) -> Samples<'_> {
        Samples::borrowed(self.source())
    }

    /// With the axes in `order`.
    pub fn permuted(mut self, order: &[usize]) -> Self {
        self.strided = self.strided.permuted(order);
        self
    }

    pub fn with_axis_moved(self, from: usize, to: usize) -> Self {
        let order = moving_axis(self.shape().len(), from, to);
        self.permuted(&order)
    }

    pub fn flipped(mut self, axis: usize) -> Self {
        let last = self.shape()[axis].saturating_sub(1);
        let bytes = (last * self.dtype().size()) as isize * self.strided.strides[axis];
        self.strided.address = self.strided.address.wrapping_add_signed(bytes);
        self.strided.strides[axis] *= -1;
        self
    }

    /// Only this `range` of the last axis.
    pub fn channels(mut self, range: Range<usize>) -> Self {
        self.strided = self.strided.channels(range);
        self
    }

    /// One entry of the last axis, without that axis.
    pub fn channel(self, index: usize) -> Self {
        let mut channel = self.channels(index..index + 1);
        channel.strided.shape.pop();
        channel.strided.strides.pop();
        channel
    }

    /// With a new last axis, along which each element comes `count` times.
    pub fn repeated(mut self, count: usize) -> Self {
        self.strided.shape.push(count);
        self.strided.strides.push(0);
        self
    }

    /// The same elements in row-major order, with another `shape` of the same size.
    pub fn reshaped(self, shape: &[usize]) -> Result<Self> {
        assert_eq!(shape.iter().product::<usize>(), self.source().len());
        let dense = self.row_major()?;
        let strided = Strided::dense(dense.strided.address, dense.dtype(), shape, None);
        Ok(Self { strided, ..dense })
    }

    /// The same values as `dtype`, by way of f32. Integers round to nearest and saturate.
    pub fn converted(self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self) } else { self.copied(dtype) }
    }

    /// Lends the elements in row-major order, as `T`: their own type, or bytes.
    pub fn with_slice<T: bytemuck::Pod, R>(&self, read: impl FnOnce(&[T]) -> R) -> Result<R> {
        let dense = self.view().row_major()?;
        let (address, bytes) = (dense.strided.address, dense.strided.bytes());
        // SAFETY: row-major elements fill these bytes, which `dense` keeps unchanged.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, bytes) };
        Ok(read(bytemuck::cast_slice(bytes)))
    }

    /// The elements in memory of their own. It copies only if they are not there already.
    pub fn into_array(self) -> Result<AnyArray> {
        let is_all_of = |array: &AnyArray| {
            let whole = Source::from(array);
            let (whole, own) = (whole.strided(), &self.strided);
            (whole.address, whole.dtype, &whole.shape, &whole.strides)
                == (own.address, own.dtype, &own.shape, &own.strides)
        };
        match self.owner {
            Owner::Array(array) if is_all_of(&array) => Ok(array),
            _ => with_element!(self.dtype(), T => Ok(self.source().to_array::<T>()?.into())),
        }
    }

    fn row_major(self) -> Result<Self> {
        if self.strided.is_ready(self.dtype(), None) { Ok(self) } else { self.copied(self.dtype()) }
    }

    fn copied(&self, dtype: DType) -> Result<Samples<'static>> {
        let mut room = Room::zeroed(&Spec { dtype, ..self.spec() })?;
        room.target().assign(&self.source())?;
        Ok(room.into())
    }
}

impl<'a> From<&'a Samples<'_>> for Source<'a> {
    fn from(samples: &'a Samples) -> Self {
        samples.source()
    }
}

impl<'a> Input<'a> for &'a Samples<'_> {
    /// Unused: the result takes its type from the [`Spec`].
    type Element = f32;
    type Like<U: Element> = AnyArray;
}

impl From<AnyArray> for Samples<'static> {
    fn from(array: AnyArray) -> Self {
        Self { strided: Source::from(&array).strided().clone(), owner: Owner::Array(array) }
    }
}

impl From<Room> for Samples<'static> {
    fn from(room: Room) -> Self {
        match room.into_parts() {
            (strided, Memory::Array(array)) => Self { strided, owner: Owner::Array(array) },
            (strided, Memory::Mapped(map)) => {
                Self { strided, owner: Owner::Bytes { _contents: map } }
            }
        }
    }
}

/// The order of `rank` axes that takes the one at `from` to `to`.
pub fn moving_axis(rank: usize, from: usize, to: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..rank).filter(|&axis| axis != from).collect();
    order.insert(to, from);
    order
}
