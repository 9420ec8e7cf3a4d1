//! Where an array's elements lie in memory.

use super::{DType, Layout};
use crate::device::{ALIGNMENT, Gpu};
use smallvec::SmallVec;
use std::ops::Range;

/// A value for each axis. A call copies a dozen of these, and the usual few need no allocation.
pub type PerAxis<T> = SmallVec<[T; 4]>;

/// The description of an array that something else owns, on the host or on a GPU.
#[derive(Clone, Debug)]
pub struct Strided {
    /// The address of the element whose indices are all 0.
    pub address: usize,
    /// The type of the elements.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: PerAxis<usize>,
    /// The distance in elements between neighbours along each axis.
    pub strides: PerAxis<isize>,
    /// The GPU that holds the array, with the stream that orders its use, or `None` for the host.
    pub gpu: Option<Gpu>,
}

impl Strided {
    /// An array in row-major order without gaps.
    pub fn dense(address: usize, dtype: DType, shape: &[usize], gpu: Option<Gpu>) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        Self {
            address,
            dtype,
            shape: shape.into(),
            strides: (0..shape.len()).map(stride).collect(),
            gpu,
        }
    }

    /// The same memory as unsigned integers of the elements' size.
    pub(super) fn bits(self) -> Self {
        let dtype = match self.dtype.size() {
            1 => DType::U8,
            2 => DType::U16,
            4 => DType::U32,
            _ => DType::U64,
        };
        Self { dtype, ..self }
    }

    /// Whether the two arrays may share memory.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.extent(), other.extent());
        self.gpu.is_some() == other.gpu.is_some()
            && mine.start < theirs.end
            && theirs.start < mine.end
    }

    /// The addresses from the lowest element to the end of the highest.
    fn extent(&self) -> Range<usize> {
        let mut extent = self.address..self.address + self.dtype.size();
        for (&side, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = side.saturating_sub(1) * stride.unsigned_abs() * self.dtype.size();
            if stride < 0 { extent.start -= reach } else { extent.end += reach }
        }
        extent
    }

    /// An address in the middle of the array's memory.
    pub(crate) fn middle(&self) -> usize {
        let Range { start, end } = self.extent();
        start.midpoint(end)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }

    /// Whether the elements fill their memory without gaps, taking the axes in `order`.
    fn is_dense_in(&self, order: impl DoubleEndedIterator<Item = usize>) -> bool {
        let mut expected = 1;
        order.rev().all(|axis| {
            let fits = self.shape[axis] == 1 || self.strides[axis] == expected;
            expected *= self.shape[axis] as isize;
            fits
        })
    }

    /// The axes from the longest stride to the shortest.
    pub(super) fn memory_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.shape.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].unsigned_abs()));
        order
    }

    /// Whether the elements fill their memory without gaps, with the axes in some order.
    pub(super) fn is_packed(&self) -> bool {
        self.is_dense_in(self.memory_order().into_iter())
    }

    /// Whether the elements have no gaps, but lie in another order than row-major.
    pub(crate) fn is_turned(&self) -> bool {
        !self.is_dense_in(0..self.shape.len()) && self.is_packed()
    }

    /// Whether a back end on `gpu`, or on the host, can work on this memory as dense `dtype`.
    pub(crate) fn is_ready(&self, dtype: DType, gpu: Option<&Gpu>) -> bool {
        self.dtype == dtype
            && self.len() > 0
            && self.gpu.as_ref().map(Gpu::ordinal) == gpu.map(Gpu::ordinal)
            && (gpu.is_none() || self.address.is_multiple_of(ALIGNMENT))
            && self.is_dense_in(0..self.shape.len())
    }

    /// Moves the channel axis, if any, before the spatial axes or after them.
    pub(super) fn with_channels_last(mut self, layout: &Layout, last: bool) -> Self {
        if let Some(from) = layout.channel_axis {
            let to = if last { self.shape.len() - 1 } else { usize::from(layout.batch) };
            let (side, stride) = (self.shape.remove(from), self.strides.remove(from));
            self.shape.insert(to, side);
            self.strides.insert(to, stride);
        }
        self
    }
}
