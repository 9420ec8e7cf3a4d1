//! The mean and variance of every window, one axis at a time, without cancellation.
//!
//! Windows of width m that start within m places of each other share one item. Each is the sum of a
//! run that ends at that item and a run that starts after it, both measured from that item's mean.
//! So nothing outside a window enters its sums, and a constant window has a variance of exactly 0.

use super::term::Moments;

/// Sums of distances from a pivot. It passes through a [`Moments`] while it waits for its other half.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    distances: f64,
    squares: f64,
}

impl Run {
    /// Takes in one more item.
    #[inline(always)]
    pub fn add(&mut self, item: Moments, pivot: f64) {
        let distance = item.mean - pivot;
        self.distances += distance;
        self.squares += distance * distance + item.variance;
    }

    /// The run in the form that [`close`](Self::close) takes back.
    #[inline(always)]
    pub fn parked(self) -> Moments {
        Moments { mean: self.distances, variance: self.squares }
    }

    /// The moments of this run and a parked one, which have `1 / share` items together.
    #[inline(always)]
    pub fn close(self, parked: Moments, pivot: f64, share: f64) -> Moments {
        Moments::around(
            pivot,
            (self.distances + parked.mean) * share,
            (self.squares + parked.variance) * share,
        )
    }
}

/// Where [`slide`] keeps its results.
pub trait Line {
    /// What was last set at `index`.
    fn get(&self, index: usize) -> Moments;
    /// Stores `moments` at `index`.
    fn set(&mut self, index: usize, moments: Moments);
}

/// Sets `out[i]` to the moments of items `i..i + width`, for `i` below `count`, which is 1 to `width`.
///
/// Items are read `BATCH` at a time, so that their latencies overlap.
#[inline(always)]
pub fn slide<const BATCH: usize>(
    width: usize,
    count: usize,
    item: impl Fn(usize) -> Moments,
    out: &mut impl Line,
) {
    let (shared, share) = (width - 1, 1.0 / width as f64);
    let pivot = item(shared).mean;

    let mut run = Run::default();
    for batch in 0..width.div_ceil(BATCH) {
        let last = shared - batch * BATCH;
        let items: [Moments; BATCH] = core::array::from_fn(|k| item(last.saturating_sub(k)));
        for k in 0..BATCH {
            run.add(items[k], pivot);
            if last.wrapping_sub(k) < count {
                out.set(last - k, run.parked());
            }
        }
    }

    let mut run = Run::default();
    for batch in 0..count.div_ceil(BATCH) {
        let first = batch * BATCH;
        let index = |k: usize| (first + k).min(count - 1);
        let pairs: [_; BATCH] =
            core::array::from_fn(|k| (item(shared + index(k)), out.get(index(k))));
        for k in 0..BATCH {
            let (item, parked) = pairs[k];
            if first + k > 0 {
                run.add(item, pivot);
            }
            if first + k < count {
                out.set(first + k, run.close(parked, pivot, share));
            }
        }
    }
}
