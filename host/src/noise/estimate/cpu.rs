//! A few differences bracket the median, so one parallel pass need keep only those in the bracket.

use super::Found;
use crate::{
    DType, Element, Result,
    array::{Pixel, Source, Strided},
    device::Cpu,
    vectorised,
};
use kernels_gpu::{
    array::read_as_f32,
    noise::{
        estimate::Sampling,
        median::{BIN_SHIFT, Histogram},
    },
};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::ops::Range;

/// Few enough for a [`Census`] to count them in 16 bits.
const PLACES_A_TASK: usize = 1 << 14;

/// An array with more samples than this for each place is not worth a dense copy.
const DENSE: usize = 4;

/// The sizes that are worked out, and then compared, together.
const RUN: usize = 512;

/// The bits of the least and the greatest size that counts. Bits order as sizes do.
const ALL: [u32; 2] = [1, f32::MAX.to_bits()];

/// How some sizes lie round a bracket. Its ends are only counted, since integers tie a lot.
#[derive(Clone, Default)]
struct Census {
    /// The sizes below the bracket, up to its start, up to its end, and all of them.
    counts: [usize; 4],
    inside: Vec<u32>,
    /// A [`Histogram`] of them all, or nothing if none is wanted.
    bins: Vec<u16>,
}

/// `sift` is given a size and its first sample, and returns that size, or NaN to leave it out.
pub fn differences<T: Element + Pixel>(
    cpu: &Cpu,
    image: &Source,
    sampling: Sampling,
    sift: impl Fn(f32, f32) -> f32 + Copy + Sync,
) -> Result<Found> {
    let array = image.strided();
    if array.gpu.is_some()
        || array.is_ready(T::DTYPE, None)
        || image.len() <= DENSE * sampling.count
    {
        let values = &image.on_cpu::<T>(cpu)?[..];
        return middle::<T>(
            cpu,
            sampling,
            #[inline(always)]
            move |first| {
                let size = sampling.magnitude(
                    first,
                    #[inline(always)]
                    |at| values[at].to_f32(),
                );
                sift(size, values[first].to_f32())
            },
        );
    }
    // With steps of one bit each, a difference names its corners by number.
    let numbered =
        Sampling { steps: [0, 1, 2].map(|axis| sampling.steps[axis].min(1) << axis), ..sampling };
    let corners: [isize; 8] = std::array::from_fn(|corner| {
        (0..3).map(|axis| byte_offset(array, sampling.steps[axis] * (corner >> axis & 1))).sum()
    });
    middle::<T>(cpu, sampling, |first| {
        let first = (array.address as *const u8).wrapping_offset(byte_offset(array, first));
        // SAFETY: the sampling names only elements of the image, which is on the host.
        let corner = |at: usize| unsafe { read_as_f32(first.offset(corners[at]), array.dtype) };
        sift(numbered.magnitude(0, corner), corner(0))
    })
}

/// Where the element at `index` in row-major order lies.
fn byte_offset(array: &Strided, mut index: usize) -> isize {
    let mut offset = 0;
    for (&side, &stride) in array.shape.iter().zip(&array.strides).rev() {
        (offset, index) = (offset + stride * (index % side) as isize, index / side);
    }
    offset * array.dtype.size() as isize
}

/// `size` gives that of the difference from an element.
fn middle<T: Element>(
    cpu: &Cpu,
    sampling: Sampling,
    size: impl Fn(usize) -> f32 + Copy + Sync,
) -> Result<Found> {
    let mut bracket = likely_bracket(&sampling, size);
    // Integers have no rounding errors to look for.
    let bins = if T::DTYPE == DType::F32 { size_of::<Histogram>() / size_of::<u64>() } else { 0 };
    loop {
        let empty = Census { bins: vec![0; bins], ..Census::default() };
        let mut parts = vec![empty; sampling.count.div_ceil(PLACES_A_TASK)];
        cpu.unwatched().for_each(parts.iter_mut().enumerate(), |(task, part)| {
            let end = sampling.count.min((task + 1) * PLACES_A_TASK);
            let mut sizes = [0; RUN];
            for start in (task * PLACES_A_TASK..end).step_by(RUN) {
                let indices = start..end.min(start + RUN);
                let sizes = &mut sizes[..indices.len()];
                measure(&sampling, indices, size, sizes);
                part.add(sizes, bracket);
            }
        })?;
        match Census::merged(&parts).middle(bracket) {
            Some(middle) => {
                return Ok(Found { middle: middle.map(f32::from_bits), histogram: summed(&parts) });
            }
            None => bracket = ALL,
        }
    }
}

fn summed(parts: &[Census]) -> Histogram {
    let mut histogram = [0; _];
    for part in parts {
        histogram.iter_mut().zip(&part.bins).for_each(|(sum, &count)| *sum += u64::from(count));
    }
    histogram
}

/// Two sizes that almost surely enclose the middle ones. They affect only the time taken.
fn likely_bracket(sampling: &Sampling, size: impl Fn(usize) -> f32) -> [u32; 2] {
    let mut generator = SmallRng::seed_from_u64(0);
    let draw = |_| {
        let place = sampling.place(generator.random_range(0..sampling.count));
        size(sampling.first(place)).to_bits()
    };
    let mut sizes: Vec<_> = (0..4 * sampling.count.isqrt()).map(draw).collect();
    sizes.retain(|&size| size <= ALL[1]);
    sizes.sort_unstable();
    // Three and a half standard deviations of the median's rank, each way.
    let (middle, margin) = (sizes.len() / 2, 7 * sizes.len().isqrt() / 4 + 1);
    if margin < middle { [sizes[middle - margin], sizes[middle + margin]] } else { ALL }
}

/// Fills `sizes` with the bits of the chosen differences `indices`, dividing only once a row.
fn measure(
    sampling: &Sampling,
    indices: Range<usize>,
    size: impl Fn(usize) -> f32,
    sizes: &mut [u32],
) {
    let (mut row, mut row_first) = (0..0, 0);
    for (index, bits) in indices.zip(sizes) {
        let place = sampling.place(index);
        if place >= row.end {
            let start = place - place % sampling.sides[0];
            (row, row_first) = (start..start + sampling.sides[0], sampling.first(start));
        }
        let first = row_first + (place - row.start) * sampling.strides[0];
        *bits = size(first).to_bits();
    }
}

impl Census {
    fn add(&mut self, sizes: &mut [u32], [low, high]: [u32; 2]) {
        vectorised!(|_| {
            for (count, most) in self.counts.iter_mut().zip([low - 1, low, high, ALL[1]]) {
                *count += sizes.iter().map(|&size| u32::from(size <= most)).sum::<u32>() as usize;
            }
        });
        if !self.bins.is_empty() {
            sizes.iter().for_each(|size| self.bins[(size >> BIN_SHIFT) as usize] += 1);
        }
        let mut kept = 0;
        for index in 0..sizes.len() {
            // The next size overwrites one that is outside, which spares a branch.
            let size = sizes[index];
            sizes[kept] = size;
            kept += usize::from((low < size) & (size < high));
        }
        self.inside.extend_from_slice(&sizes[..kept]);
    }

    fn merged(parts: &[Self]) -> Self {
        let counts = std::array::from_fn(|kind| parts.iter().map(|part| part.counts[kind]).sum());
        let inside = parts.iter().map(|part| &part.inside[..]).collect::<Vec<_>>().concat();
        Self { counts, inside, ..Self::default() }
    }

    /// The two middle sizes, if both are in the bracket.
    fn middle(mut self, [low, high]: [u32; 2]) -> Option<[u32; 2]> {
        let [below, to_low, to_high, all] = self.counts;
        let Some(last) = all.checked_sub(1) else { return Some([0; 2]) };
        let mut size = |rank: usize| {
            (below..to_high).contains(&rank).then(|| match rank.checked_sub(to_low) {
                None => low,
                Some(rank) if rank < self.inside.len() => *self.inside.select_nth_unstable(rank).1,
                Some(_) => high,
            })
        };
        Some([size(last / 2)?, size(all / 2)?])
    }
}
