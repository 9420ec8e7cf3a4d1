//! When a window is flat, and when a score from transforms can be trusted.

use super::{doubt::Doubt, moments::Moments, range::Range, term::Term};

/// Bounds the error of a correlation by transforms, as a share of the largest value times the sum
/// of the taps' magnitudes: 32 roundings.
const NOISE: f64 = 1.0 / (1u64 << 48) as f64;

/// The error that [`NOISE`] may leave in a score whose variance is accurate.
const PLAIN_BUDGET: f64 = 4e-6;

/// The relative error that [`NOISE`] may leave in a variance.
const VARIANCE_BUDGET: f64 = 5e-5;

/// How the windows of an image are weighed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Weighing {
    /// The place of the greatest weight. Distances from that pixel cancel least.
    pub heaviest: [usize; 3],
    /// The least share of all weight that a pixel has, other than 0.
    pub lightest: f64,
    /// See [`Moments::is_flat`].
    pub flatness: f64,
    /// No window that varies has a smaller variance.
    pub least_variance: f64,
}

impl Weighing {
    /// Whether no window of values in `range` can come out of [`plain`](Self::plain) unsettled.
    pub fn is_certain(&self, range: Range) -> bool {
        self.least_variance >= Self::least_plain_variance(range)
    }

    #[inline(always)]
    fn least_plain_variance(range: Range) -> f64 {
        let deviation = NOISE / PLAIN_BUDGET * range.radius();
        deviation * deviation
    }

    /// The error of a variance from transforms of values in `range`.
    #[inline(always)]
    fn variance_error(range: Range) -> f64 {
        3.0 * NOISE * range.radius() * range.radius()
    }

    /// The term for a window's accurate moments, and a covariance from transforms of values in `range`.
    #[inline(always)]
    pub fn plain(&self, covariance: f64, window: Moments, range: Range) -> Term {
        if !window.is_flat(self.flatness) && window.variance < Self::least_plain_variance(range) {
            return Term::UNSETTLED;
        }
        Term::new(covariance, window, self.flatness)
    }

    /// The term under a mask, where the `weighted` moments come from transforms too. `whole`
    /// describes the window without the mask.
    #[inline(always)]
    pub fn masked(&self, covariance: f64, weighted: Moments, whole: Moments, range: Range) -> Term {
        let (error, flat_variance) =
            (Self::variance_error(range), weighted.flat_variance(self.flatness));
        if whole.variance <= 0.0
            || weighted.variance + error < flat_variance.max(self.least_variance)
        {
            Term::FLAT
        } else if weighted.variance < (flat_variance + error).max(error / VARIANCE_BUDGET) {
            Term::UNSETTLED
        } else {
            Term::new(covariance, weighted, self.flatness)
        }
    }

    /// The doubt of an unsettled window, given its moments under the mask if it `is_masked`.
    #[inline(always)]
    pub fn doubt(&self, window: Moments, is_masked: bool, range: Range) -> Doubt {
        Doubt::of(window, if is_masked { Self::variance_error(range) } else { 0.0 }, self.lightest)
    }
}
