//! Scores straight from the definition, for the few windows that an engine left unsettled.

use super::{
    THREADS,
    search::{Search, flatten, unflatten, volume},
    term::{Moments, Term, Terms},
};
use crate::Pixel;
use cuda_std::{kernel, memory::assume_global, thread};

/// What turns one channel of a template into taps with mean 0 and variance 1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Standard {
    /// A value near the mean, from which differences are exact.
    pub pivot: f64,
    /// The rest of the mean.
    pub offset: f64,
    /// One over the standard deviation, or 0 for a flat template.
    pub scale: f64,
}

impl Standard {
    /// The tap of a template pixel whose share of all weight is `weight`.
    #[inline(always)]
    pub fn tap(self, value: f64, weight: f64) -> f64 {
        ((value - self.pivot) - self.offset) * self.scale * weight
    }
}

/// How windows are weighed and when they are flat.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Weighing {
    /// The place of the greatest weight. Distances from that pixel cancel least.
    pub heaviest: [usize; 3],
    /// See [`Moments::is_flat`].
    pub flatness: f64,
    /// See [`Term::masked`].
    pub least_variance: f64,
}

/// The term of one window. `sample` reads the channel, and `tap` gives a pixel's tap and weight.
#[inline(always)]
pub fn exact_term(
    search: &Search,
    weighing: &Weighing,
    window: usize,
    sample: impl Fn(usize) -> f64,
    tap: impl Fn(usize) -> (f64, f64),
) -> Term {
    let frame = window / volume(search.scores);
    let [z, y, x] = unflatten(search.scores, window % volume(search.scores));
    let [pivot_z, pivot_y, pivot_x] = weighing.heaviest;
    let pivot = sample(search.row(frame, z + pivot_z, y + pivot_y) + search.column(x + pivot_x));

    let [mut covariance, mut mean, mut square] = [0.0; 3];
    for slice in 0..search.template[0] {
        for line in 0..search.template[1] {
            let (row, first) = (
                search.row(frame, z + slice, y + line),
                flatten(search.template, [slice, line, 0]),
            );
            // Summing each row on its own keeps the rounding error of a large template small.
            let mut sums = [0.0; 3];
            for column in 0..search.template[2] {
                let distance = sample(row + search.column(x + column)) - pivot;
                let (tap, weight) = tap(first + column);
                sums[0] += tap * distance;
                sums[1] += weight * distance;
                sums[2] += weight * distance * distance;
            }
            [covariance, mean, square] = [covariance + sums[0], mean + sums[1], square + sums[2]];
        }
    }
    Term::new(covariance, Moments::around(pivot, mean, square), weighing.flatness)
}

/// The weight of template pixel `index` of `count`, where null `weights` are all equal.
///
/// # Safety
/// `weights` is null or holds `count` values.
#[inline(always)]
unsafe fn weight(weights: *const f64, index: usize, count: usize) -> f64 {
    // SAFETY: the caller vouches for the size.
    if weights.is_null() { 1.0 / count as f64 } else { unsafe { *weights.add(index) } }
}

/// Writes the taps of every `stride`-th sample of a template.
///
/// # Safety
/// `template` holds `count` such samples, `taps` has room for them, and `weights` is null or as long.
#[kernel(threads = THREADS)]
pub unsafe fn standardise(
    template: *const f32,
    count: usize,
    stride: usize,
    weights: *const f64,
    standard: Standard,
    taps: *mut f64,
) {
    let index = thread::index_x();
    if index < count {
        // SAFETY: the caller vouches for the sizes.
        unsafe {
            *taps.add(index) = standard
                .tap(template.add(index * stride).read().into(), weight(weights, index, count))
        };
    }
}

/// Replaces the unsettled terms of one channel.
///
/// # Safety
/// `image` and `terms` start at that channel and have the sizes of `search`, as do `taps` and,
/// unless it is null, `weights`.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn resolve<T: Pixel>(
    image: *const T,
    search: Search,
    taps: *const f64,
    weights: *const f64,
    weighing: Weighing,
    terms: Terms,
) {
    let window = thread::index_x();
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        assume_global(terms.scores);
        if window < search.windows() && terms.scores.add(window).read().is_nan() {
            let tap = |index| (*taps.add(index), weight(weights, index, volume(search.template)));
            terms.write(
                window,
                exact_term(
                    &search,
                    &weighing,
                    window,
                    |index| image.add(index).read().to_f32().into(),
                    tap,
                ),
            );
        }
    }
}
