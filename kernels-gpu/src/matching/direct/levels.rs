//! The integers that stand for pixels, and for their sums.

use super::Layout;
use crate::Pixel;
use crate::matching::{
    range::Range,
    term::{FLAT, Term},
};
use core::ops::{Add, Sub};
use cuda_std::{math::fma_f64, warp::WarpShuffleValue};

/// An unsigned sum. The limits on a template keep every sum from overflowing.
pub trait Sum:
    Add<Output = Self>
    + Sub<Output = Self>
    + WarpShuffleValue
    + Default
    + From<u32>
    + Into<u64>
    + 'static
{
    /// A `value` that fits.
    fn narrow(value: u64) -> Self;

    /// `total * count - a * b`, worked out exactly and then rounded.
    fn cross(total: Self, count: u32, a: Self, b: Self) -> f32;
}

impl Sum for u32 {
    #[inline(always)]
    fn narrow(value: u64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn cross(total: Self, count: u32, a: Self, b: Self) -> f32 {
        (u64::from(total) * u64::from(count)).wrapping_sub(u64::from(a) * u64::from(b)) as i64
            as f32
    }
}

impl Sum for u64 {
    #[inline(always)]
    fn narrow(value: u64) -> Self {
        value
    }

    #[inline(always)]
    fn cross(total: Self, count: u32, a: Self, b: Self) -> f32 {
        let exact = (u128::from(total) * u128::from(count))
            .wrapping_sub(u128::from(a) * u128::from(b)) as i128;
        // It is below 2^79. A value that fits 64 bits is converted whole, and others lose 16 bits first.
        let fits = exact == i128::from(exact as i64);
        let (kept, unit) = if fits { (exact as i64, 1.0) } else { ((exact >> 16) as i64, 65536.0) };
        kept as f32 * unit
    }
}

/// A pixel type of the direct engine.
pub trait Levels: Pixel {
    /// Holds a window's sum of squared levels.
    type Sum: Sum;
    /// The bytes in a level.
    const DIGITS: usize;

    /// The level of this pixel.
    fn level(self, scale: &Scale) -> u32;
}

impl Levels for u8 {
    type Sum = u32;
    const DIGITS: usize = 1;

    #[inline(always)]
    fn level(self, _: &Scale) -> u32 {
        self.into()
    }
}

impl Levels for u16 {
    type Sum = u64;
    const DIGITS: usize = 2;

    #[inline(always)]
    fn level(self, _: &Scale) -> u32 {
        self.into()
    }
}

impl Levels for f32 {
    type Sum = u64;
    const DIGITS: usize = 3;

    #[inline(always)]
    fn level(self, scale: &Scale) -> u32 {
        rounded(self.into(), scale.gain).wrapping_sub(scale.origin) as u32
    }
}

/// `value * gain` rounded to an integer, which must be below 2^51 in size.
#[inline(always)]
fn rounded(value: f64, gain: f64) -> i64 {
    // Adding this leaves the integer in the low bits of the sum.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    fma_f64(value, gain, SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) as i64
}

/// How the floats of a tile become levels: `round(value * gain) - origin`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    gain: f64,
    origin: i64,
    /// The value of one level.
    unit: f32,
    /// Whether only zeros are rounded to zero.
    keeps_zero: bool,
}

impl Scale {
    /// The scale that spreads `range` over 24 bits. No value but zero is smaller than `smallest`.
    #[inline(always)]
    pub(super) fn new(range: Range, smallest: f32) -> Self {
        let unit = (range.high() - range.low()) * (1.0 / f64::from((1 << 24) - 2));
        let gain = if unit > 0.0 { 1.0 / unit } else { 0.0 };
        Self {
            gain,
            origin: rounded(range.low(), gain),
            unit: unit as f32,
            keeps_zero: f64::from(smallest) >= unit,
        }
    }

    /// Turns a term of levels, whose window sums to `sum`, into one of pixels, if it can be trusted.
    #[inline(always)]
    pub(super) fn judge(&self, term: Term, sum: u64, layout: &Layout) -> Term {
        /// Covers the error of a deviation near the limit of flatness.
        const MARGIN: f32 = 1e-3;
        let total = self.origin.wrapping_mul(layout.pixels().into()).wrapping_add_unsigned(sum);
        let limit = (total as f32 * layout.share).abs() * FLAT as f32;
        let zeros = self.keeps_zero && total == 0 && term.deviation == 0.0;
        if zeros || term.deviation + 0.5 <= limit * (1.0 - MARGIN) {
            Term::FLAT
        } else if term.deviation >= layout.least_deviation.max(limit * (1.0 + MARGIN))
            && self.unit.is_normal()
        {
            Term { deviation: term.deviation * self.unit, ..term }
        } else {
            Term::UNSETTLED
        }
    }
}
