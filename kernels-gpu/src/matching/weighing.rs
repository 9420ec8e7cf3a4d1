//! When a window is flat, and when a score from transforms can be trusted.
//!
//! A window's variance is given as 0 if it is flat. If it is not known well enough, it is given as a
//! negative number, whose size bounds it. A *radius* bounds the values that were transformed.

use super::{doubt::Doubt, moments::Moments, range::Range, term::Term, variance::Variance};
use cuda_std::math::sqrt_f64;

/// Bounds the error of a correlation by transforms, as a share of the largest value times the sum
/// of the taps' magnitudes: 64 roundings.
const NOISE: f64 = 1.0 / (1u64 << 47) as f64;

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
    /// If that is above 0, no two pixels differ by more than this.
    pub white: f64,
}

impl Weighing {
    /// Whether no window can come out unsettled.
    pub fn is_certain(&self, is_masked: bool) -> bool {
        let (white, error) = (self.white, Self::variance_error(self.white));
        let flat = Moments { mean: white, variance: 0.0 }.flat_variance(self.flatness);
        let masked = flat + 2.0 * error + error / VARIANCE_BUDGET;
        self.least_variance > if is_masked { masked } else { Self::least_plain_variance(white) }
    }

    /// Whether [`masked_variance`](Self::masked_variance) knows every constant window to be flat, so
    /// that they need not be sought without the mask.
    #[inline(always)]
    pub fn finds_constants(&self) -> bool {
        2.0 * Self::variance_error(self.white) < self.least_variance
    }

    /// The error of a variance from transforms.
    #[inline(always)]
    fn variance_error(radius: f64) -> f64 {
        3.0 * NOISE * radius * radius
    }

    #[inline(always)]
    fn least_plain_variance(radius: f64) -> f64 {
        let deviation = NOISE / PLAIN_BUDGET * radius;
        deviation * deviation
    }

    /// The variance of a window whose `weighted` moments come from transforms.
    #[inline(always)]
    pub fn masked_variance(&self, weighted: Moments, radius: f64) -> Variance {
        let (error, flat) = (Self::variance_error(radius), weighted.flat_variance(self.flatness));
        let (variance, most) = (weighted.variance, weighted.variance + error);
        let is_flat = (most <= flat) | (most < self.least_variance);
        let is_faint = (variance - error <= flat) | (variance < error / VARIANCE_BUDGET);
        let found = Variance::new(if is_faint { most } else { variance });
        let varying = if is_faint { found.negative() } else { found };
        if is_flat { Variance::FLAT } else { varying }
    }

    /// The least variance whose term is accurate. If the radius is NaN, nothing would be gained by
    /// calling any unsettled.
    #[inline(always)]
    pub fn least_accurate(radius: f64) -> Variance {
        if radius.is_nan() {
            Variance::LEAST
        } else {
            Variance::new(Self::least_plain_variance(radius))
        }
    }

    /// The term for a window's variance and a covariance from transforms, given the
    /// [`least_accurate`](Self::least_accurate) variance.
    #[inline(always)]
    pub fn term(covariance: f64, variance: Variance, least: Variance) -> Term {
        let term = Term::new(covariance, variance);
        if !variance.is_flat() & (variance.0 < least.0) { Term::UNSETTLED } else { term }
    }

    /// The doubt of an unsettled window, given its heaviest pixel.
    #[inline(always)]
    pub fn doubt(&self, heaviest: f32, variance: Variance) -> Doubt {
        // No pixel that counts lies further than half of this from the mean.
        let reach = 2.02 * sqrt_f64(variance.size() / self.lightest);
        let end = |offset: f64| Range::of((f64::from(heaviest) + offset) as f32);
        Doubt { count: 1, values: end(-reach).join(end(reach)) }
    }
}
