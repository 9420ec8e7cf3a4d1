//! Sums over sliding windows, inside one thread and across the lanes of a warp.
//!
//! Nothing here subtracts. A running sum would keep the rounding error of a hot pixel long after
//! the pixel had left the window.

use crate::{
    block::warp::{shuffle_down, shuffle_up},
    nlm::formula::add_square,
};
use cuda_std::math::fma;

/// The most windows that a thread sums along one axis.
pub const MAX_WINDOWS: usize = 8;

/// The weights of a tapered window, from its centre outwards.
pub type Taps = [f32; 4];

/// Something that a window sums.
pub trait Term: Copy {
    /// The term itself.
    fn value(self) -> f32;
    /// `sum` plus the term.
    fn added_to(self, sum: f32) -> f32;
}

impl Term for f32 {
    #[inline(always)]
    fn value(self) -> f32 {
        self
    }

    #[inline(always)]
    fn added_to(self, sum: f32) -> f32 {
        sum + self
    }
}

/// The squared length of a difference of `C` channels. Squaring is free when it joins a sum.
#[derive(Clone, Copy)]
pub struct Squared<const C: usize>(pub [f32; C]);

impl<const C: usize> Squared<C> {
    #[inline(always)]
    fn add_from(self, first_channel: usize, mut sum: f32) -> f32 {
        for channel in first_channel..C {
            sum = add_square(sum, self.0[channel]);
        }
        sum
    }
}

impl<const C: usize> Term for Squared<C> {
    #[inline(always)]
    fn value(self) -> f32 {
        self.add_from(1, self.0[0] * self.0[0])
    }

    #[inline(always)]
    fn added_to(self, sum: f32) -> f32 {
        self.add_from(0, sum)
    }
}

/// A window of radius `P`, uniform unless `TAPERED`.
#[derive(Clone, Copy)]
pub struct Window<const P: usize, const TAPERED: bool>(pub Taps);

impl<const P: usize, const TAPERED: bool> Window<P, TAPERED> {
    const SIDE: usize = 2 * P + 1;

    /// The sums of the first `count` windows of the terms `0..count + 2 * P`, each added to `start`.
    #[inline(always)]
    pub fn along<T: Term>(
        self,
        count: usize,
        start: Option<f32>,
        term: impl Fn(usize) -> T,
    ) -> [f32; MAX_WINDOWS] {
        let mut sums = [0.0; MAX_WINDOWS];
        let started = |sum: f32| start.map_or(sum, |start| start + sum);
        if TAPERED {
            for first in 0..count {
                sums[first] = started(self.tapered(|tap| term(first + tap).value()));
            }
            return sums;
        }
        // Each window is a suffix of one block of terms and a prefix of the next: about three
        // additions, whatever its length.
        for group in 0..count.div_ceil(Self::SIDE + 1) {
            let first = group * (Self::SIDE + 1);
            let (windows, seam) = ((count - first).min(Self::SIDE + 1), first + Self::SIDE);
            let mut suffix = start.unwrap_or(0.0);
            for back in 1..Self::SIDE + 1 {
                let at = seam - back;
                suffix = if back == 1 && start.is_none() {
                    term(at).value()
                } else {
                    term(at).added_to(suffix)
                };
                if at < count {
                    sums[at] = suffix;
                }
            }
            let mut prefix = 0.0;
            for length in 1..windows {
                let (last, sum) = (term(seam + length - 1), &mut sums[first + length]);
                prefix = if length == 1 { last.value() } else { last.added_to(prefix) };
                *sum = match length {
                    1 => last.added_to(*sum),
                    _ if length == Self::SIDE => started(prefix),
                    _ => *sum + prefix,
                };
            }
        }
        sums
    }

    #[inline(always)]
    fn tapered(self, term: impl Fn(usize) -> f32) -> f32 {
        let mut sum = term(P);
        for tap in 1..P + 1 {
            sum = fma(self.0[tap], term(P - tap) + term(P + tap), sum);
        }
        sum
    }

    /// The sum of the window round each lane's `term`. It is meaningless within `P` of either end.
    #[inline(always)]
    pub fn across(self, term: f32) -> f32 {
        if TAPERED {
            let mut terms = [0.0; 2 * MAX_WINDOWS];
            for tap in 0..Self::SIDE {
                terms[tap] = from_lane(term, tap as isize - P as isize);
            }
            return self.tapered(|tap| terms[tap]);
        }
        let (pair, mut sum) = (term + from_lane(term, 1), from_lane(term, P as isize));
        for step in 0..P {
            sum += from_lane(pair, 2 * step as isize - P as isize);
        }
        sum
    }

    /// [`across`](Self::across) for lanes that hold two adjacent terms each.
    #[inline(always)]
    pub fn across_pairs(self, [left, right]: [f32; 2]) -> [f32; 2] {
        if TAPERED {
            let mut terms = [0.0; 2 * MAX_WINDOWS];
            for tap in 0..Self::SIDE + 1 {
                let column = tap as isize - P as isize;
                terms[tap] = from_lane(if column & 1 == 0 { left } else { right }, column >> 1);
            }
            return [self.tapered(|tap| terms[tap]), self.tapered(|tap| terms[tap + 1])];
        }
        let (pair, outermost) = (left + right, P.div_ceil(2) as isize);
        let mut core = pair;
        for lanes in 1..outermost {
            core += from_lane(pair, -lanes) + from_lane(pair, lanes);
        }
        let (before, after) = (from_lane(right, -outermost), from_lane(left, outermost));
        if P % 2 == 1 {
            [core + before, core + after]
        } else {
            [core + from_lane(pair, -outermost) + after, core + before + from_lane(pair, outermost)]
        }
    }
}

/// The `value` of the lane `lanes` above this one.
#[inline(always)]
fn from_lane(value: f32, lanes: isize) -> f32 {
    let distance = lanes.unsigned_abs() as u32;
    match lanes {
        0 => value,
        1.. => shuffle_down(value, distance),
        _ => shuffle_up(value, distance),
    }
}
