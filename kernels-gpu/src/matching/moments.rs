//! The mean and variance of every window, one axis at a time, without cancellation.
//!
//! Windows that start close together share some items. Each is the sum of a run that ends at a
//! shared item and a run that starts after it, both measured from that item's mean. So nothing
//! outside a window enters its sums, and a constant window has a variance of exactly 0.

use super::variance::Variance;

/// The standard deviation, as a share of the mean, up to which inexact data counts as flat.
pub const FLAT: f64 = 1.0 / (1u64 << 20) as f64;

/// The mean and variance of some pixels.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable)]
#[repr(C)]
pub struct Moments {
    /// The mean.
    pub mean: f64,
    /// The mean squared distance from the mean.
    pub variance: f64,
}

impl From<f32> for Moments {
    #[inline(always)]
    fn from(pixel: f32) -> Self {
        // Only the negative zero adds nothing to any number, so that compilers drop the addition.
        Self { mean: pixel.into(), variance: -0.0 }
    }
}

impl Moments {
    /// The moments of pixels whose distances from `pivot` have this mean and mean square.
    #[inline(always)]
    pub fn around(pivot: f64, mean: f64, square: f64) -> Self {
        Self { mean: pivot + mean, variance: square - mean * mean }
    }

    /// The variance up to which these pixels are flat, where `flatness` is [`FLAT`] or 0.
    #[inline(always)]
    pub fn flat_variance(self, flatness: f64) -> f64 {
        (flatness * self.mean) * (flatness * self.mean)
    }

    /// Whether these pixels count as constant.
    #[inline(always)]
    pub fn is_flat(self, flatness: f64) -> bool {
        self.variance <= self.flat_variance(flatness)
    }

    /// The variance, or 0 if these pixels count as constant.
    #[inline(always)]
    pub fn variance_unless_flat(self, flatness: f64) -> Variance {
        let variance = Variance::new(self.variance);
        if self.is_flat(flatness) { Variance::FLAT } else { variance }
    }
}

/// Sums of distances from a pivot, and of their squares, over items of equal size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    distances: f64,
    squares: f64,
}

impl Run {
    /// The run of one item.
    #[inline(always)]
    pub fn of(item: impl Into<Moments>, pivot: f64) -> Self {
        let Moments { mean, variance } = item.into();
        Self { distances: mean - pivot, squares: (mean - pivot) * (mean - pivot) + variance }
    }

    /// Both runs together.
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { distances: self.distances + other.distances, squares: self.squares + other.squares }
    }

    /// This run `count` times over.
    #[inline(always)]
    pub fn times(self, count: f64) -> Self {
        Self { distances: self.distances * count, squares: self.squares * count }
    }

    /// The moments of a run of `1 / share` items.
    #[inline(always)]
    pub fn close(self, pivot: f64, share: f64) -> Moments {
        Moments::around(pivot, self.distances * share, self.squares * share)
    }

    /// The run in a form that can wait in the place of its window's result.
    #[inline(always)]
    pub fn park(self) -> Moments {
        Moments { mean: self.distances, variance: self.squares }
    }

    /// The inverse of [`park`](Self::park).
    #[inline(always)]
    pub fn unpark(parked: Moments) -> Self {
        Self { distances: parked.mean, squares: parked.variance }
    }
}
