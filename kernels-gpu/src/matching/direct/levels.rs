//! The integers that stand for pixels, and for their sums.

use super::Layout;
use crate::Pixel;
use crate::matching::{moments::FLAT, range::Range, term::Term};
use core::ops::{Add, Sub};
use cuda_std::{
    bits::{byte_perm, mad_wide},
    math::{fma, fma_f64},
    warp::WarpShuffleValue,
};

/// An unsigned sum. The limits on a template keep every window's sum from overflowing.
pub trait Sum:
    Add<Output = Self>
    + Sub<Output = Self>
    + WarpShuffleValue
    + Default
    + From<u32>
    + Into<u64>
    + 'static
{
    /// The low bits of `value`.
    fn narrow(value: u64) -> Self;

    /// Wraps, as a sum over several windows may.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::narrow(u64::wrapping_add(self.into(), other.into()))
    }

    /// Undoes [`plus`](Self::plus).
    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::narrow(u64::wrapping_sub(self.into(), other.into()))
    }

    /// `self + a * b`, which fits.
    #[inline(always)]
    fn add_product(self, a: i32, b: i32) -> Self {
        match size_of::<Self>() {
            4 => (self.into() as u32).wrapping_add_signed(a * b).into(),
            _ => Self::narrow(mad_wide(a, b, self.into() as i64) as u64),
        }
    }

    /// `total * count - a * b`, worked out exactly and then rounded. Only a `total` from 2^53 up,
    /// which takes levels of floats, is rounded first.
    fn cross(total: Self, count: u64, a: Self, b: Self) -> f32;
}

impl Sum for u32 {
    #[inline(always)]
    fn narrow(value: u64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn cross(total: Self, count: u64, a: Self, b: Self) -> f32 {
        mad_wide(total as i32, count as i32, mad_wide(-(a as i32), b as i32, 0)) as f32
    }
}

impl Sum for u64 {
    #[inline(always)]
    fn narrow(value: u64) -> Self {
        value
    }

    #[inline(always)]
    fn cross(total: Self, count: u64, a: Self, b: Self) -> f32 {
        let (a, b) = (a as f64, b as f64);
        let product = a * b;
        (fma_f64(total as f64, count as f64, -product) - fma_f64(a, b, -product)) as f32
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

/// Each byte of four words, as the bytes of one word.
#[inline(always)]
pub(super) fn transpose([a, b, c, d]: [u32; 4]) -> [u32; 4] {
    let halves = |pairs: u32| {
        let (left, right) = (byte_perm(a, b, pairs), byte_perm(c, d, pairs));
        (byte_perm(left, right, 0x5410), byte_perm(left, right, 0x7632))
    };
    let (low, high) = (halves(0x5140), halves(0x7362));
    [low.0, low.1, high.0, high.1]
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
    unit: f64,
    /// Whether only zeros are rounded to zero.
    keeps_zero: bool,
}

impl Scale {
    /// The scale that spreads `range` over 24 bits. No value but zero is smaller than `smallest`.
    #[inline(always)]
    pub(super) fn new(range: Range, smallest: f32) -> Self {
        let unit = (range.high() - range.low()) * (1.0 / f64::from(TOP - 1));
        let gain = if unit > 0.0 { 1.0 / unit } else { 0.0 };
        Self {
            gain,
            origin: rounded(range.low(), gain),
            unit,
            keeps_zero: f64::from(smallest) >= unit,
        }
    }

    /// The value of one level.
    #[inline(always)]
    pub(super) fn unit(&self) -> f64 {
        self.unit
    }

    /// The judge of windows whose scores are accurate from `least_deviation` up.
    #[inline(always)]
    pub(super) fn judge(&self, least_deviation: f32) -> Judge {
        let (origin, unit) = (self.origin as f32, self.unit as f32);
        let least = if unit.is_normal() { least_deviation } else { f32::INFINITY };
        let zero = u32::try_from(self.origin.wrapping_neg())
            .ok()
            .filter(|&zero| self.keeps_zero && zero <= TOP);
        Judge { origin, unit, least, zero: zero.unwrap_or(TOP + 1) }
    }
}

/// The greatest level of a float.
const TOP: u32 = (1 << 24) - 1;

/// Covers the relative error of a deviation near the limit of flatness.
const MARGIN: f32 = 1e-3;

/// Decides which terms of rounded levels hold for the floats.
pub(super) struct Judge {
    origin: f32,
    unit: f32,
    /// The deviation from which a score is accurate.
    least: f32,
    /// The level that only zeros have, or one that nothing has.
    zero: u32,
}

impl Judge {
    /// Turns a term of levels, with this sum and sum of squares, into one of floats.
    #[inline(always)]
    pub fn review(&self, layout: &Layout, term: Term, [sum, squares]: [u64; 2]) -> Term {
        let zeros = u64::from(self.zero) * layout.weight;
        let is_zero = (sum == zeros) & (squares == zeros * u64::from(self.zero));
        let limit = fma(sum as f32, layout.share, self.origin).abs() * FLAT as f32;
        // Rounding the pixels and the sums moves a deviation by less than one level.
        let is_flat = is_zero | (term.deviation <= fma(limit, 1.0 - MARGIN, -1.0));
        let is_accurate = term.deviation >= self.least.max(limit * (1.0 + MARGIN));
        let varying = if is_accurate {
            Term { deviation: term.deviation * self.unit, ..term }
        } else {
            Term::UNSETTLED
        };
        if is_flat { Term::FLAT } else { varying }
    }
}
