//! What scoring needs to know of a template, and how its rounding shares the error allowed.
//!
//! A score is a cosine, and rounding turns a template or window by at most the size of its error
//! over its standard deviation. Together the two angles must stay within [`BUDGET`].

use super::{Layout, Sum, levels::Scale};
use crate::matching::{
    moments::{FLAT, Moments},
    range::Range,
    term::{Term, clamp},
};
use cuda_std::math::{approx_rsqrt, int_to_f32, sqrt_f64};

/// How far rounding floats to levels may move a score. The rest of 1e-4 is for the last steps in `f32`.
const BUDGET: f64 = 9.5e-5;

/// The most bytes whose variance, times their number squared, fits 31 bits.
pub(super) const SMALL_PIXELS: u32 = 363;

/// The [`moments`](Summary::moments) of a lane's four windows in a row.
pub(super) type RowMoments = [[f32; 2]; 4];

/// One channel of a template.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Summary {
    /// The weighted sum of the levels.
    sum: u64,
    /// One over the sum of the weights times the levels' standard deviation, or 0 for a flat template.
    inverse_norm: f32,
    /// The levels' variance, times the sum of the weights squared.
    pub(super) spread: f32,
    /// The standard deviation, in levels, from which a rounded window's score is accurate.
    pub(super) least_deviation: f32,
    /// The low digits that the levels do without.
    pub(super) dropped: u32,
    /// Whether the template has neither NaN nor an infinity.
    pub(super) is_finite: bool,
}

impl Summary {
    /// The summary and standard deviation of levels with this sum and sum of squares.
    #[inline(always)]
    pub(super) fn exact(layout: &Layout, sum: u64, squares: u64) -> (Self, f64) {
        let spread = Sum::cross(squares, layout.weight, sum, sum);
        let norm = sqrt_f64(spread.into());
        let inverse_norm = if norm > 0.0 { (1.0 / norm) as f32 } else { 0.0 };
        let summary = Self {
            sum,
            inverse_norm,
            spread,
            least_deviation: (0.5 / BUDGET) as f32,
            dropped: 0,
            is_finite: true,
        };
        (summary, norm / layout.weight as f64)
    }

    /// The same for floats, without their low digit where that costs at most half of the budget.
    ///
    /// `sums` are those of the levels and their squares, the same without the low digit, and the
    /// squares of twice that digit's distance from its middle.
    #[inline(always)]
    pub(super) fn rounded(
        layout: &Layout,
        range: Range,
        scale: &Scale,
        sums: [u64; 5],
    ) -> (Self, f64) {
        let (count, (long, deviation)) =
            (layout.weight as f64, Self::exact(layout, sums[0], sums[1]));
        let (long, unit) = (Self { is_finite: !range.radius().is_nan(), ..long }, scale.unit());
        let mean = range.low() + sums[0] as f64 / count * unit;
        if !long.is_finite
            || (Moments { mean, variance: (deviation * unit) * (deviation * unit) }).is_flat(FLAT)
        {
            return (Self { inverse_norm: 0.0, ..long }, 0.0);
        }
        let short_error = 0.5 * (1.0 + sqrt_f64(sums[4] as f64 / count)) / deviation;
        let (summary, error) = match short_error <= BUDGET / 2.0 {
            true => (Self { dropped: 1, ..Self::exact(layout, sums[2], sums[3]).0 }, short_error),
            false => (long, 0.5 / deviation),
        };
        (Self { least_deviation: (0.5 / (BUDGET - error)) as f32, ..summary }, deviation * unit)
    }

    /// The variance and the covariance, each times the weight squared, of a window with this `product`
    /// with the template, and these sums of levels and squares.
    #[inline(always)]
    pub(super) fn moments<P: Sum, S: Sum>(
        &self,
        layout: &Layout,
        product: P,
        [sum, squares]: [S; 2],
    ) -> [f32; 2] {
        let spread = S::cross(squares, layout.weight, sum, sum);
        let covariance =
            P::cross(product, layout.weight, P::narrow(sum.into()), P::narrow(self.sum));
        [spread, covariance]
    }

    /// [`moments`](Self::moments) for up to [`SMALL_PIXELS`] bytes, which needs only 32 bits.
    #[inline(always)]
    pub(super) fn small_moments(
        &self,
        layout: &Layout,
        product: u32,
        [sum, squares]: [u32; 2],
    ) -> [f32; 2] {
        let cross = |total: u32, other: u32| {
            int_to_f32(
                total.wrapping_mul(layout.weight as u32).wrapping_sub(sum.wrapping_mul(other))
                    as i32,
            )
        };
        [cross(squares, sum), cross(product, self.sum as u32)]
    }

    /// The term for the moments of bytes.
    #[inline(always)]
    pub(super) fn exact_term(&self, layout: &Layout, moments: [f32; 2]) -> Term {
        self.term(layout, moments, true)
    }

    /// The term for a window's [`moments`](Self::moments).
    #[inline(always)]
    pub(super) fn term(
        &self,
        layout: &Layout,
        [spread, covariance]: [f32; 2],
        is_exact: bool,
    ) -> Term {
        let inverse = match is_exact {
            // A flat window then has no covariance either.
            true => approx_rsqrt(spread.max(1.0)),
            false if spread > 0.0 => approx_rsqrt(spread),
            false => 0.0,
        };
        Term {
            score: clamp(covariance * inverse * self.inverse_norm),
            deviation: spread * inverse * layout.share,
        }
    }
}
