//! The weights that a warp gives the pixels round a position.

use crate::geometry::filter::{Kernel, MAX_TAPS, weights};
use cuda_std::math::{approx_recip, approx_rsqrt};

/// A filter, as terms along each axis and a rule that makes a tap's weight of its three terms.
pub trait Sampler: 'static {
    /// The taps along each axis.
    const TAPS: usize;
    /// The term of an axis that an image lacks.
    const NEUTRAL: f32 = 1.0;
    /// Whether the weights need no dividing by their total.
    const SUMS_TO_ONE: bool = true;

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
        if Self::SUMS_TO_ONE { 1.0 } else { approx_recip(total) }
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

impl<K: Kernel> Sampler for K {
    const TAPS: usize = 2 * K::SUPPORT;

    #[inline(always)]
    fn terms(fraction: f32) -> [f32; MAX_TAPS] {
        weights::<K>(fraction)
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
    const SUMS_TO_ONE: bool = false;

    #[inline(always)]
    fn terms(fraction: f32) -> [f32; MAX_TAPS] {
        [fraction * fraction, (1.0 - fraction) * (1.0 - fraction), 0.0, 0.0, 0.0, 0.0]
    }

    #[inline(always)]
    fn weight([z, y, x]: [f32; 3]) -> f32 {
        match z + y + x {
            // An exact hit is the only tap within one pixel, so any weight would do.
            0.0 => 1.0,
            1.0.. => 0.0,
            squared => approx_rsqrt(squared) - 1.0,
        }
    }
}
