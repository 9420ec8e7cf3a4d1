//! One channel's score of one window.

use super::variance::Variance;
use cuda_std::memory::load_global_32;

/// One channel's result for one window.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable)]
pub struct Term {
    /// The score, or NaN where it has to be worked out again.
    pub score: f32,
    /// The window's standard deviation, which weighs the channel in a joint score.
    pub deviation: f32,
}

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

    /// The result for a window's covariance with the standardised template, and its variance.
    #[inline(always)]
    pub fn new(covariance: f64, variance: Variance) -> Self {
        let score = clamp(variance.divide_by_root(covariance));
        let deviation = variance.divide_by_root(variance.size());
        if variance.is_flat() { Self::FLAT } else { Self { score, deviation } }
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

    /// Whether a term [is unsettled](Term::is_unsettled).
    ///
    /// # Safety
    /// The array is in global memory, and reaches `index`.
    #[inline(always)]
    pub unsafe fn is_unsettled(self, index: usize) -> bool {
        // SAFETY: the caller's conditions.
        f32::from_bits(unsafe { load_global_32(self.scores.add(index).cast()) }).is_nan()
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
