//! Scores straight from the definition, for the few windows that an engine left unsettled.

use super::{
    THREADS,
    moments::Moments,
    samples::Samples,
    search::{Search, flatten},
    standard::Weights,
    term::{Term, Terms},
    weighing::Weighing,
};
use cuda_std::{kernel, memory::assume_global, thread};

/// Scoring by the definition beats transforms up to about this many taps for each window of the map.
pub const RESOLVED_TAPS: usize = 64;

/// The term of one window. `pixel` reads the channel, and `tap` gives a pixel's tap and weight.
#[inline(always)]
pub fn exact_term(
    search: &Search,
    weighing: &Weighing,
    window: usize,
    pixel: impl Fn(usize) -> f64,
    tap: impl Fn(usize) -> (f64, f64),
) -> Term {
    let (frame, [z, y, x]) = search.locate(window);
    let [pivot_z, pivot_y, pivot_x] = weighing.heaviest;
    let pivot = pixel(search.pixel(frame, [z + pivot_z, y + pivot_y, x + pivot_x]));

    let [mut covariance, mut mean, mut square] = [0.0; 3];
    for slice in 0..search.template[0] {
        for line in 0..search.template[1] {
            let (row, first) = (
                search.pixel(frame, [z + slice, y + line, 0]),
                flatten(search.template, [slice, line, 0]),
            );
            // Summing each row on its own keeps the rounding error of a large template small.
            let mut sums = [0.0; 3];
            for column in 0..search.template[2] {
                let distance = pixel(row + search.source(2, x + column)) - pivot;
                let (tap, weight) = tap(first + column);
                sums[0] += tap * distance;
                sums[1] += weight * distance;
                sums[2] += weight * distance * distance;
            }
            [covariance, mean, square] = [covariance + sums[0], mean + sums[1], square + sums[2]];
        }
    }
    let window = Moments::around(pivot, mean, square);
    Term::new(covariance, window.variance_unless_flat(weighing.flatness))
}

/// Replaces the unsettled terms of one channel.
///
/// # Safety
/// `image` and `terms` start at that channel and have the sizes of `search`, as do `taps` and,
/// unless weights are equal, `mask`.
#[kernel(threads = THREADS)]
pub unsafe fn resolve(
    image: Samples,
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
        if window < search.windows() && terms.is_unsettled(window) {
            let tap = |index| (*taps.add(index), weights.share(mask, index));
            terms.write(
                window,
                exact_term(&search, &weighing, window, |index| image.pixel(index).into(), tap),
            );
        }
    }
}
