//! Sums over a run of sliding windows whose width is known only at run time.

use super::run::RUN;
use cuda_std::{bits::opaque, math::fma, memory::load_global_32};

/// The greatest radius of a patch.
pub const MAX_RADIUS: usize = 20;

/// Half a run.
const HALF: usize = RUN / 2;

/// A patch along one axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Taps {
    /// Its 2 `radius` + 1 weights, in global memory.
    pub weights: *const f32,
    /// At most [`MAX_RADIUS`].
    pub radius: u32,
    /// Whether all the weights are 1.
    pub is_even: bool,
}

impl Taps {
    /// The weighted sums of the windows that start at the terms `0..RUN`.
    ///
    /// `terms` fills a slice of zeros with the terms from a given one on. Both that index and the
    /// slice's length are even, and the last term is `RUN + 2 * radius - 1`.
    ///
    /// # Safety
    /// The weights are readable.
    #[inline(always)]
    pub unsafe fn window_sums(&self, terms: impl Fn(usize, &mut [f32])) -> [f32; RUN] {
        let mut opening = [0.0; RUN];
        terms(0, &mut opening);
        if self.is_even && 2 * self.radius as usize >= HALF {
            self.overlapping_sums(opening, terms)
        } else {
            // SAFETY: the caller vouches for the weights.
            unsafe { self.weighted_sums(opening, terms) }
        }
    }

    /// Even windows that are longer than half a run share their middle with the rest of that half.
    /// Each is a suffix of `opening` terms, that middle and a prefix of closing terms, so nothing is
    /// subtracted and a longer window costs hardly more.
    #[inline(always)]
    fn overlapping_sums(
        &self,
        opening: [f32; RUN],
        terms: impl Fn(usize, &mut [f32]),
    ) -> [f32; RUN] {
        let (width, mut between, mut next) = (2 * self.radius, 0.0, RUN as u32);
        while next < width {
            let mut pair = [0.0; 2];
            terms(next as usize, &mut pair);
            (between, next) = (between + (pair[0] + pair[1]), opaque(next + 2));
        }
        let mut closing = [0.0; RUN];
        terms(width as usize, &mut closing);
        // A short window's closing terms overlap the opening ones, and must not count twice.
        let mut middles = [between; 2];
        for pair in 0..HALF / 2 {
            if (HALF + 2 * pair) < width as usize {
                middles[0] += opening[HALF + 2 * pair] + opening[HALF + 2 * pair + 1];
                middles[1] += closing[HALF - 2 * pair - 2] + closing[HALF - 2 * pair - 1];
            }
        }
        let mut sums = opening;
        for half in 0..2 {
            for window in (half * HALF..(half + 1) * HALF - 1).rev() {
                sums[window] += sums[window + 1];
            }
            for window in half * HALF..(half + 1) * HALF {
                middles[half] += closing[window];
                sums[window] += middles[half];
            }
        }
        sums
    }

    /// # Safety
    /// The weights are readable.
    #[inline(always)]
    unsafe fn weighted_sums(
        &self,
        opening: [f32; RUN],
        terms: impl Fn(usize, &mut [f32]),
    ) -> [f32; RUN] {
        let tap = |index: usize| {
            // SAFETY: there are 2 `radius` + 1 taps, taken as one and then four or two at a time.
            f32::from_bits(unsafe { load_global_32(self.weights.add(index).cast()) })
        };
        let (mut live, mut sums, outermost) = ([0.0; RUN + 4], [0.0; RUN], tap(0));
        for window in 0..RUN {
            (live[window], sums[window]) = (opening[window], outermost * opening[window]);
        }
        macro_rules! slide {
            ($done:expr, $count:literal) => {
                live[RUN..].fill(0.0);
                terms(RUN + $done, &mut live[RUN..RUN + $count]);
                for next in 1..$count + 1 {
                    let tap = tap($done + next);
                    for window in 0..RUN {
                        sums[window] = fma(tap, live[window + next], sums[window]);
                    }
                }
                for window in 0..RUN {
                    live[window] = live[window + $count];
                }
            };
        }
        let mut done = 0;
        while done + 4 <= 2 * self.radius {
            slide!(done as usize, 4);
            done = opaque(done + 4);
        }
        if done < 2 * self.radius {
            slide!(done as usize, 2);
        }
        sums
    }
}
