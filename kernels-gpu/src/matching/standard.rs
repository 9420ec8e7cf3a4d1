//! Brings a template to mean 0 and variance 1.
//!
//! Its moments are measured twice: from its heaviest pixel, and then from the mean that this gave.

use super::{THREADS, moments::Moments, report::Report, samples::Samples};
use crate::block::reduce;
use core::ops::Add;
use cuda_std::{kernel, math::sqrt_f64, shared::dynamic_shared_mem, thread, warp::WARP_SIZE};

/// The most blocks of [`measure_template`], each of which leaves a pair of sums.
pub const PARTS: usize = THREADS;

/// The pixels that a thread has in flight.
const BATCH: usize = 4;

const WARPS: usize = THREADS / WARP_SIZE as usize;

/// What turns one channel of a template into taps.
#[derive(Clone, Copy, Debug)]
pub struct Standard {
    pivot: f64,
    /// The mean's distance from the pivot.
    offset: f64,
    /// The standard deviation: 0 for a flat template, and NaN for one that is not finite.
    pub deviation: f64,
}

impl Standard {
    /// The second pivot, for pixels at a mean distance `mean` from the `first`. Being an `f32`, it
    /// leaves distances that are nearly always exact.
    #[inline(always)]
    pub fn pivot(first: f64, mean: f64) -> f64 {
        ((first + mean) as f32).into()
    }

    /// The standard for pixels whose distances from `pivot` have this mean and mean square.
    #[inline(always)]
    pub fn new(pivot: f64, [mean, square]: [f64; 2], flatness: f64) -> Self {
        let moments = Moments::around(pivot, mean, square);
        let deviation = if moments.is_flat(flatness) { 0.0 } else { sqrt_f64(moments.variance) };
        Self { pivot, offset: mean, deviation }
    }

    /// The tap of a pixel whose share of all weight is `weight`.
    #[inline(always)]
    pub fn tap(self, value: f64, weight: f64) -> f64 {
        let scale = if self.deviation > 0.0 { 1.0 / self.deviation } else { 0.0 };
        ((value - self.pivot) - self.offset) * scale * weight
    }
}

/// The weights of a template's pixels, on the device.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Weights {
    /// The number of pixels.
    pub count: usize,
    /// The index of a greatest weight.
    pub heaviest: usize,
    /// The share of each pixel, or 0 where a mask's array gives them.
    pub equal_share: f64,
}

impl Weights {
    /// The blocks of [`measure_template`].
    #[inline(always)]
    pub fn parts(&self) -> usize {
        self.count.div_ceil(BATCH * THREADS).min(PARTS)
    }

    /// This thread's one of the sums that those blocks left in `round`.
    ///
    /// # Safety
    /// That round is done.
    #[inline(always)]
    unsafe fn part(&self, parts: *const [f64; 2], round: usize) -> [f64; 2] {
        let thread = thread::thread_idx_x() as usize;
        // SAFETY: the caller vouches for the sums.
        if thread < self.parts() { unsafe { *parts.add(round * PARTS + thread) } } else { [0.0; 2] }
    }

    /// The share of pixel `index`.
    ///
    /// # Safety
    /// Unless shares are equal, `mask` reaches `index`.
    #[inline(always)]
    pub unsafe fn share(&self, mask: *const f64, index: usize) -> f64 {
        // SAFETY: the caller vouches for the size.
        if self.equal_share > 0.0 { self.equal_share } else { unsafe { *mask.add(index) } }
    }
}

/// Adds up a pair of sums over the block.
///
/// # Safety
/// All threads make the call. `scratch` is the shared memory, and each call has its own `turn`.
#[inline(always)]
unsafe fn total(sums: [f64; 2], scratch: *mut f64, turn: usize) -> [f64; 2] {
    // SAFETY: the caller's conditions.
    unsafe {
        let slots = |which: usize| scratch.add((2 * turn + which) * WARPS);
        [reduce(sums[0], THREADS, slots(0), Add::add), reduce(sums[1], THREADS, slots(1), Add::add)]
    }
}

/// Makes measurement `round`, 0 or 1, of one channel, into that round's `parts`.
///
/// # Safety
/// `template` and `mask` have the size of `weights`. The grid has [`Weights::parts`] blocks, and `parts`
/// room for two rounds, of which those before this one are done.
#[kernel(threads = THREADS, shared = 4 * WARPS * size_of::<f64>())]
pub unsafe fn measure_template(
    template: Samples,
    mask: *const f64,
    weights: Weights,
    round: usize,
    parts: *mut [f64; 2],
) {
    let (scratch, thread) = (dynamic_shared_mem(), thread::thread_idx_x() as usize);
    // SAFETY: the caller vouches for the sizes, and all threads take the same branch.
    unsafe {
        let mut pivot = f64::from(template.pixel(weights.heaviest));
        if round > 0 {
            pivot = Standard::pivot(pivot, total(weights.part(parts, 0), scratch, 0)[0]);
        }
        let mut sums = [0.0; 2];
        for batch in 0..weights.count.div_ceil(BATCH * PARTS * THREADS) {
            let wanted = |item: usize| {
                (batch * BATCH + item) * weights.parts() * THREADS + thread::index_x()
            };
            let index = |item: usize| wanted(item).min(weights.count - 1);
            let pixels =
                template.read::<BATCH>(core::array::from_fn(|item| template.address(index(item))));
            for item in 0..BATCH {
                let (wanted, index, distance) =
                    (wanted(item), index(item), f64::from(pixels[item]) - pivot);
                let weighted =
                    if index == wanted { weights.share(mask, index) * distance } else { 0.0 };
                sums = [sums[0] + weighted, sums[1] + weighted * distance];
            }
        }
        let sums = total(sums, scratch, 1);
        if thread == 0 {
            *parts.add(round * PARTS + thread::block_idx_x() as usize) = sums;
        }
    }
}

/// Writes the taps of one channel, and their standard deviation. It starts a `report`.
///
/// # Safety
/// `template`, `mask` and `taps` have the size of `weights`, and `parts` holds both measurements.
#[kernel(threads = THREADS, shared = 4 * WARPS * size_of::<f64>())]
#[allow(clippy::too_many_arguments)]
pub unsafe fn standardise(
    template: Samples,
    mask: *const f64,
    weights: Weights,
    parts: *const [f64; 2],
    flatness: f64,
    taps: *mut f64,
    deviation: *mut f64,
    report: *mut Report,
) {
    let (scratch, index) = (dynamic_shared_mem(), thread::index_x());
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        let first = f64::from(template.pixel(weights.heaviest));
        let pivot = Standard::pivot(first, total(weights.part(parts, 0), scratch, 0)[0]);
        let standard = Standard::new(pivot, total(weights.part(parts, 1), scratch, 1), flatness);
        if index < weights.count {
            *taps.add(index) =
                standard.tap(template.pixel(index).into(), weights.share(mask, index));
        }
        if index == 0 {
            *deviation = standard.deviation;
            *report = Report { unsettled: 0, not_finite: standard.deviation.is_nan().into() };
        }
    }
}
