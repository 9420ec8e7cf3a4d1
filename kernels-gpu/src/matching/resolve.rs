//! Scores straight from the definition, for the few windows that an engine left unsettled.

use super::{
    THREADS,
    moments::Moments,
    search::{Search, flatten, unflatten, volume},
    standard::Weights,
    term::{Term, Terms},
    weighing::Weighing,
};
use crate::Pixel;
use cuda_std::{kernel, memory::assume_global, thread};

/// Scoring by the definition beats transforms up to about this many taps for each window of the map.
pub const RESOLVED_TAPS: usize = 64;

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

/// Replaces the unsettled terms of one channel.
///
/// # Safety
/// `image` and `terms` start at that channel and have the sizes of `search`, as do `taps` and,
/// unless weights are equal, `mask`.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn resolve<T: Pixel>(
    image: *const T,
    search: Search,
    taps: *const f64,
    mask: *const f64,
    weights: Weights,
    weighing: Weighing,
    terms: Terms,
) {
    let window = thread::index_x();
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        assume_global(terms.scores);
        if window < search.windows() && terms.scores.add(window).read().is_nan() {
            let tap = |index| (*taps.add(index), weights.share(mask, index));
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
