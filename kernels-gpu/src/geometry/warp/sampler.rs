//! The weights that a warp gives the pixels round a position.

use super::Position;
use crate::geometry::{
    alpha::unpremultiply,
    filter::{Kernel, MAX_TAPS},
    sample::{EMPTY_SUM, Sample, add_tap},
};
use core::{array::from_fn, ops::Range};
use cuda_std::{
    bits::opaque,
    math::{approx_recip, approx_rsqrt},
};

/// A filter, as terms along each axis and a rule that makes a tap's weight of its three terms.
pub trait Sampler: 'static {
    /// The taps along each axis.
    const TAPS: usize;
    /// The term of an axis that an image lacks.
    const NEUTRAL: f32 = 1.0;
    /// Whether a weight is the product of its terms. Other weights need dividing by their total.
    const IS_SEPARABLE: bool = true;

    /// The term of each tap along an axis, for a position with this `fraction`.
    fn terms(fraction: f32) -> [f32; MAX_TAPS];

    /// The weight of a tap.
    #[inline(always)]
    fn weight([z, y, x]: [f32; 3]) -> f32 {
        z * y * x
    }

    /// What a weighted sum is multiplied by, given the `total` of its weights.
    #[inline(always)]
    fn scale(total: f32) -> f32 {
        if Self::IS_SEPARABLE { 1.0 } else { approx_recip(total) }
    }
}

/// `terms[tap]`. Indexing by a number that is not a constant would move them to local memory.
#[inline(always)]
pub(super) fn pick<S: Sampler>(terms: [f32; MAX_TAPS], tap: u32) -> f32 {
    let mut bits = 0;
    for other in 0..S::TAPS {
        bits |= if other as u32 == tap { terms[other].to_bits() } else { 0 };
    }
    f32::from_bits(bits)
}

/// The terms of each axis at `positions`. An image has `D = 2`.
#[inline(always)]
pub(super) fn terms<S: Sampler, const D: usize>(positions: [Position; 3]) -> [[f32; MAX_TAPS]; 3] {
    let mut terms = [[S::NEUTRAL; MAX_TAPS]; 3];
    for axis in 3 - D..3 {
        terms[axis] = S::terms(positions[axis].fraction());
    }
    terms
}

/// [`terms`] from a loop that stays rolled.
#[inline(always)]
fn terms_in_turn<S: Sampler, const D: usize>(positions: [Position; 3]) -> [[f32; MAX_TAPS]; 3] {
    let mut fractions: [f32; 3] = from_fn(|index| positions[(index + 3 - D) % 3].fraction());
    let (mut terms, mut done) = ([[S::NEUTRAL; MAX_TAPS]; 3], 0);
    while done < D as u32 {
        terms = [terms[1], terms[2], S::terms(fractions[0])];
        (fractions, done) = ([fractions[1], fractions[2], fractions[0]], opaque(done + 1));
    }
    terms
}

/// The z and y of a `row` of a pixel's taps.
#[inline(always)]
pub(super) fn row_place<S: Sampler, const D: usize>(row: u32) -> [u32; 2] {
    if D == 2 { [0, row] } else { [row / S::TAPS as u32, row % S::TAPS as u32] }
}

/// One sample by the definition, in little code, from these `rows` of its taps. `row` finds the row of taps at a z and y, and
/// `read` gives the tap at an x in it, so many channels on. A colour's alpha is `to_alpha` channels
/// on, which is 0 for any other sample.
#[inline(always)]
pub(super) fn blend<T: Sample, S: Sampler, const D: usize, Row: Copy>(
    positions: [Position; 3],
    rows: Range<u32>,
    to_alpha: u32,
    row: impl Fn([u32; 2]) -> Row,
    read: impl Fn(Row, usize, u32) -> T,
) -> T {
    let terms = if S::TAPS == MAX_TAPS {
        terms_in_turn::<S, D>(positions)
    } else {
        terms::<S, D>(positions)
    };
    let (mut sum, mut total, mut index) = (EMPTY_SUM, EMPTY_SUM, rows.start);
    while index < rows.end {
        let [z, y] = row_place::<S, D>(index);
        let (row, [z, y]) = (row([z, y]), [pick::<S>(terms[0], z), pick::<S>(terms[1], y)]);
        for x in 0..S::TAPS {
            let weight = S::weight([z, y, terms[2][x]]);
            let alpha =
                if S::TAPS > 1 && to_alpha > 0 { read(row, x, to_alpha).to_f32() } else { 1.0 };
            sum = add_tap::<T>(sum, weight, read(row, x, 0).to_f32() * alpha);
            total = add_tap::<T>(total, weight, alpha);
        }
        index = if S::TAPS > 1 { opaque(index + 1) } else { index + 1 };
    }
    match S::TAPS > 1 && to_alpha > 0 {
        true => unpremultiply(sum, Some(total)),
        false => T::from_f32(sum * S::scale(total)),
    }
}

impl<K: Kernel> Sampler for K {
    const TAPS: usize = 2 * K::SUPPORT;

    #[inline(always)]
    fn terms(fraction: f32) -> [f32; MAX_TAPS] {
        K::weights(fraction)
    }
}

/// The nearest pixel alone.
pub struct Nearest;

impl Sampler for Nearest {
    const TAPS: usize = 1;

    #[inline(always)]
    fn terms(_: f32) -> [f32; MAX_TAPS] {
        [1.0; MAX_TAPS]
    }
}

/// Inverse distance, tapered to 0 at one pixel: max(0, 1 - r) / r.
pub struct Distance;

impl Sampler for Distance {
    const TAPS: usize = 2;
    const NEUTRAL: f32 = 0.0;
    const IS_SEPARABLE: bool = false;

    #[inline(always)]
    fn terms(fraction: f32) -> [f32; MAX_TAPS] {
        [fraction * fraction, (1.0 - fraction) * (1.0 - fraction), 0.0, 0.0, 0.0, 0.0]
    }

    #[inline(always)]
    fn weight([z, y, x]: [f32; 3]) -> f32 {
        // An exact hit is the only tap within one pixel, and gets the weight 1.
        let squared = z + y + x;
        let weight = approx_rsqrt(if squared == 0.0 { 0.25 } else { squared }) - 1.0;
        if squared < 1.0 { weight } else { 0.0 }
    }
}
