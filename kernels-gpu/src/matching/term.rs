//! One channel's score of one window, and the rules for when it can be trusted.

use super::moments::{FLAT, Moments};
use bytemuck::Zeroable;
use cuda_std::math::sqrt_f64;

/// Bounds the error of a correlation by transforms, as a share of the largest value times the sum
/// of the taps' magnitudes: 32 roundings.
const NOISE: f64 = 1.0 / (1u64 << 48) as f64;

/// The error that [`NOISE`] may leave in a score whose variance is accurate.
const PLAIN_BUDGET: f64 = 4e-6;

/// The relative error that [`NOISE`] may leave in a variance.
const VARIANCE_BUDGET: f64 = 5e-5;

/// One channel's result for one window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    /// The score, or NaN where it has to be worked out again.
    pub score: f32,
    /// The window's standard deviation, which weighs the channel in a joint score.
    pub deviation: f32,
}

// SAFETY: all zeros are [`Term::FLAT`].
unsafe impl Zeroable for Term {}

impl Term {
    /// The result for a constant window.
    pub const FLAT: Self = Self { score: 0.0, deviation: 0.0 };

    /// Stands for a result that rounding may have spoilt.
    pub const UNSETTLED: Self = Self { score: f32::NAN, deviation: 0.0 };

    /// Whether this is [`UNSETTLED`](Self::UNSETTLED).
    #[inline(always)]
    pub fn is_unsettled(self) -> bool {
        self.score.is_nan()
    }

    /// The result for a window's accurate moments and its covariance with the standardised template.
    #[inline(always)]
    pub fn new(covariance: f64, window: Moments, flatness: f64) -> Self {
        if window.is_flat(flatness) {
            return Self::FLAT;
        }
        let deviation = sqrt_f64(window.variance);
        Self { score: clamp((covariance / deviation) as f32), deviation: deviation as f32 }
    }

    /// [`new`](Self::new) for a covariance from transforms of values no larger than `radius`.
    #[inline(always)]
    pub fn transformed(covariance: f64, window: Moments, flatness: f64, radius: f64) -> Self {
        let least = NOISE / PLAIN_BUDGET * radius;
        if !window.is_flat(flatness) && window.variance < least * least {
            return Self::UNSETTLED;
        }
        Self::new(covariance, window, flatness)
    }

    /// The result under a mask, where the `weighted` moments come from transforms too.
    ///
    /// `whole` describes the window without the mask. No window that varies under the mask has a
    /// variance below `least_variance`.
    #[inline(always)]
    pub fn masked(
        covariance: f64,
        weighted: Moments,
        whole: Moments,
        least_variance: f64,
        radius: f64,
    ) -> Self {
        let error = 3.0 * NOISE * radius * radius;
        let flat_variance = weighted.flat_variance(FLAT);
        if whole.variance <= 0.0 || weighted.variance + error < flat_variance.max(least_variance) {
            Self::FLAT
        } else if weighted.variance < (flat_variance + error).max(error / VARIANCE_BUDGET) {
            Self::UNSETTLED
        } else {
            Self::new(covariance, weighted, FLAT)
        }
    }
}

/// Brings a score into -1..=1, and NaN with it.
#[inline(always)]
#[expect(clippy::manual_clamp, reason = "`clamp` keeps NaN, which marks unsettled windows")]
pub fn clamp(score: f32) -> f32 {
    score.max(-1.0).min(1.0)
}

/// A device array of scores, channel after channel, and perhaps of their deviations after those.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Terms {
    /// The first score.
    pub scores: *mut f32,
    /// How far each deviation lies from its score, or 0 where they are not wanted.
    pub to_deviations: usize,
}

impl Terms {
    /// The terms that follow the first `count`.
    #[inline(always)]
    pub fn after(self, count: usize) -> Self {
        Self { scores: self.scores.wrapping_add(count), ..self }
    }

    /// Loads a term. Without deviations, that field repeats the score.
    ///
    /// # Safety
    /// The array reaches `index`.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> Term {
        // SAFETY: the caller vouches for the index.
        unsafe {
            Term {
                score: *self.scores.add(index),
                deviation: *self.scores.add(index + self.to_deviations),
            }
        }
    }

    /// Stores a term.
    ///
    /// # Safety
    /// The array reaches `index`.
    #[inline(always)]
    pub unsafe fn write(self, index: usize, term: Term) {
        // SAFETY: the caller vouches for the index.
        unsafe {
            *self.scores.add(index) = term.score;
            if self.to_deviations > 0 {
                *self.scores.add(index + self.to_deviations) = term.deviation;
            }
        }
    }
}
