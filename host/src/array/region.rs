//! Boxes within an array, and work that takes an array box by box so as never to copy it whole.

use super::{PerAxis, Source, Strided};
use crate::{Result, device::Cpu};
use ndarray::Dimension;
use std::{
    ops::Range,
    sync::{Mutex, PoisonError},
};

/// Few enough samples to stay in a core's cache.
const SAMPLES_A_TASK: usize = 1 << 18;

/// A box: one range of indices for each axis.
pub type Region = Vec<Range<usize>>;

/// The boxes of at most `sides` that cover `region`, in row-major order.
pub fn tiles(region: &[Range<usize>], sides: &[usize]) -> impl ExactSizeIterator<Item = Region> {
    let counts = region.iter().zip(sides).map(|(range, &side)| range.len().div_ceil(side));
    ndarray::indices(counts.collect::<Vec<_>>()).into_iter().map(move |index| {
        let along = |(axis, &number): (usize, &usize)| {
            let start = region[axis].start + number * sides[axis];
            start..region[axis].end.min(start + sides[axis])
        };
        index.slice().iter().enumerate().map(along).collect()
    })
}

/// All of an array of `shape`.
pub fn whole(shape: &[usize]) -> Region {
    shape.iter().map(|&side| 0..side).collect()
}

/// `values` for the last axes of z, y and x, and `missing` for the others.
pub fn three_axes(values: &[usize], missing: usize) -> [usize; 3] {
    std::array::from_fn(|axis| {
        (values.len() + axis).checked_sub(3).map_or(missing, |at| values[at])
    })
}

/// The length of each side of `region`.
pub fn sides(region: &[Range<usize>]) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

/// `range` with a margin before it and one after, as far as an axis of `len` goes.
pub fn grown(range: &Range<usize>, [before, after]: [usize; 2], len: usize) -> Range<usize> {
    range.start.saturating_sub(before)..len.min(range.end.saturating_add(after))
}

/// `range`, counted from `origin`.
pub fn from_origin(range: &Range<usize>, origin: usize) -> Range<usize> {
    range.start - origin..range.end - origin
}

impl Strided {
    /// The part within `region`. Axes that it does not name stay whole.
    pub(crate) fn slice(&self, region: &[Range<usize>]) -> Self {
        let mut part = self.clone();
        for (axis, range) in region.iter().enumerate() {
            assert!(
                range.start <= range.end && range.end <= self.shape[axis],
                "{region:?} is outside"
            );
            let offset = self.strides[axis] * (range.start * self.dtype.size()) as isize;
            (part.address, part.shape[axis]) =
                (part.address.wrapping_add_signed(offset), range.len());
        }
        part
    }

    /// The same array with these `axes`, in this order. `None` is a new one of length 1, and those
    /// left out have length 1.
    pub(crate) fn with_axes(&self, axes: &[Option<usize>]) -> Self {
        let shape: PerAxis<_> =
            axes.iter().map(|axis| axis.map_or(1, |axis| self.shape[axis])).collect();
        assert_eq!(shape.iter().product::<usize>(), self.len(), "the axes are {axes:?}");
        let strides = axes.iter().map(|axis| axis.map_or(0, |axis| self.strides[axis])).collect();
        Self { shape, strides, ..self.clone() }
    }

    /// With the axes in `order`.
    pub(crate) fn permuted(&self, order: &[usize]) -> Self {
        self.with_axes(&order.iter().copied().map(Some).collect::<Vec<_>>())
    }

    /// Only this `range` of the last axis.
    pub(crate) fn channels(&self, range: Range<usize>) -> Self {
        let mut region = whole(&self.shape);
        region[self.shape.len() - 1] = range;
        self.slice(&region)
    }
}

impl Source<'_> {
    /// Calls `look` with each of many small boxes that cover this array, and its values in any
    /// order. Gives what it returns, in no fixed order.
    pub(crate) fn scan<R: Send>(
        &self,
        look: impl Fn(&[Range<usize>], &[f32]) -> Result<Option<R>> + Sync,
    ) -> Result<Vec<R>> {
        if self.gpu().is_some() {
            return Source::from(&self.to_array::<f32>()?).scan(look);
        }
        let (order, cpu) = (self.strided().memory_order(), Cpu::default());
        let (mut sides, mut left) = (self.shape().to_vec(), SAMPLES_A_TASK);
        for &axis in order.iter().rev() {
            sides[axis] = sides[axis].clamp(1, left);
            left /= sides[axis];
        }
        let order: Vec<_> = order.into_iter().map(Some).collect();
        let found = Mutex::new(Vec::new());
        cpu.try_for_each(tiles(&whole(self.shape()), &sides), |region| {
            let seen = look(&region, &self.slice(&region).with_axes(&order).on_cpu(&cpu.alone())?)?;
            found.lock().unwrap_or_else(PoisonError::into_inner).extend(seen);
            Ok(())
        })?;
        Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// How many values are `wanted`, and the index and value of the first.
    pub(crate) fn find(
        &self,
        wanted: impl Fn(f32) -> bool + Sync,
    ) -> Result<Option<(usize, Vec<usize>, f32)>> {
        let found = self.scan(|region, values| {
            let count = values.iter().filter(|&&value| wanted(value)).count();
            if count == 0 {
                return Ok(None);
            }
            let part = self.slice(region).to_array::<f32>()?;
            Ok(part.indexed_iter().find(|&(_, &value)| wanted(value)).map(|(at, &value)| {
                let at = at.slice().iter().zip(region).map(|(index, range)| range.start + index);
                (count, at.collect::<Vec<_>>(), value)
            }))
        })?;
        let count = found.iter().map(|(count, ..)| count).sum();
        Ok(found.into_iter().min_by(|a, b| a.1.cmp(&b.1)).map(|(_, at, value)| (count, at, value)))
    }
}
