//! The end of a correlation: turning its values into variances or terms.

use super::{
    Complex, Outlet,
    ends::{Half, Tile},
    passes::LEAST_POINTS,
};
use crate::{
    block::warp::{ballot, reduce},
    matching::{
        moments::Moments,
        term::{Term, Terms},
        variance::Variance,
        weighing::Weighing,
    },
};
use core::array::from_fn;
use cuda_std::{
    atomic::{atomic_fetch_add_relaxed_u64_device, atomic_load_relaxed_32_device},
    bits::{mad_wide, opaque},
    math::settle,
    memory::{load_global_32, load_global_64, store_global_32},
    warp::lane_id,
};

impl Tile<'_> {
    /// Turns the `values` of a correlation into variances or terms, as `outlet` says, and counts
    /// those that are unsettled.
    ///
    /// # Safety
    /// See [`Tile`]. A barrier has followed [`pixels`](Self::pixels).
    #[inline(always)]
    pub unsafe fn unfold(
        &self,
        values: impl Fn(u32, usize) -> f64,
        outlet: Outlet,
        means: *const Complex,
        weighing: &Weighing,
    ) {
        // SAFETY: the caller's conditions, and only windows of the tile are not done.
        unsafe {
            let origin = self.arrays.origins.add(self.number);
            // The low half makes this a bound, and NaN unless all pixels are finite.
            let high = atomic_load_relaxed_32_device(&raw const (*origin).radius);
            let radius = f64::from_bits(u64::from(high) << 32 | u64::from(u32::MAX));
            let (mut windows, mut unsettled, mut half) = (self.windows(), 0_u32, 0);
            while opaque(half) < 2 {
                let mut variances = [Variance::FLAT; LEAST_POINTS];
                if outlet == Outlet::Variances {
                    let pivot = (*origin).pivot.into();
                    let means = means.byte_add(half as usize * size_of::<f64>());
                    let means: Half<u64> =
                        from_fn(|k| load_global_64(self.seats.address(means, k).cast()));
                    for k in 0..LEAST_POINTS {
                        let window =
                            Moments::around(pivot, f64::from_bits(means[k]), values(half, k));
                        variances[k] = weighing.masked_variance(window, radius);
                    }
                }
                let windows = windows();
                match outlet {
                    Outlet::Variances => windows.write_variances(variances, weighing),
                    _ => unsettled += windows.write_terms(|k| values(half, k), radius),
                }
                half += 1;
            }
            if ballot(unsettled > 0) != 0 {
                let unsettled = reduce(unsettled, |a, b| a + b);
                if lane_id() == 0 {
                    atomic_fetch_add_relaxed_u64_device(
                        &raw mut (*self.arrays.report).unsettled,
                        unsettled.into(),
                    );
                }
            }
        }
    }

    /// Gives the windows of each half in turn.
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    unsafe fn windows(&self) -> impl FnMut() -> Windows {
        let (search, tiling) = (&self.group.search, &self.group.tiling);
        let (frame, corner) = tiling.origin(self.number);
        let [depth, height, width]: [_; 3] =
            from_fn(|axis| tiling.windows[axis].min(search.scores[axis] - corner[axis]) as u32);
        let depth = if self.is_in_group { depth } else { 0 };
        let (first, mut place) = (search.window(frame, corner), self.group.walk(self.first));
        let (variances, terms) =
            (self.arrays.variances.wrapping_add(first), self.arrays.terms.after(first));
        #[inline(always)]
        move || {
            let (mut offsets, mut known) = ([0; LEAST_POINTS], [Variance::DONE; LEAST_POINTS]);
            for k in 0..LEAST_POINTS {
                let [z, y, x] = place();
                let row = z.wrapping_mul(search.scores[1] as u32).wrapping_add(y);
                offsets[k] = row.wrapping_mul(search.scores[2] as u32).wrapping_add(x) as i32;
                if (z < depth) & (y < height) & (x < width) {
                    // SAFETY: the window is the tile's.
                    known[k] =
                        Variance(unsafe { load_global_32(word(variances, offsets[k])) } as i32);
                }
            }
            Windows { offsets, known, variances, terms }
        }
    }
}

/// The word `offset` places after `first`. Worked out afresh like this, it takes no registers meanwhile.
#[inline(always)]
fn word<T>(first: *mut T, offset: i32) -> *mut u32 {
    first.with_addr(mad_wide(offset, size_of::<u32>() as i32, first.addr() as i64) as usize).cast()
}

/// The windows that half of a thread's values belong to.
///
/// The unsafe methods share one condition: the windows come from a [`Tile`].
struct Windows {
    /// How far each lies from the tile's first.
    offsets: Half<i32>,
    /// Their variances so far. Where there is no window, it is done.
    known: Half<Variance>,
    /// The variance of the tile's first window.
    variances: *mut Variance,
    /// Its term.
    terms: Terms,
}

impl Windows {
    /// Replaces the variances of those that were not found to be constant without the mask.
    ///
    /// # Safety
    /// See [`Windows`].
    #[inline(always)]
    unsafe fn write_variances(&self, variances: Half<Variance>, weighing: &Weighing) {
        let kept = if weighing.finds_constants() { Variance::DONE } else { Variance::FLAT };
        for k in 0..LEAST_POINTS {
            let (known, found) = (self.known[k], variances[k].0 as u32);
            if (known != Variance::DONE) & (known != kept) {
                // SAFETY: the window is the tile's.
                unsafe { store_global_32(word(self.variances, self.offsets[k]), found) };
            }
        }
    }

    /// Writes the terms, and counts those that are unsettled.
    ///
    /// # Safety
    /// See [`Windows`].
    #[inline(always)]
    unsafe fn write_terms(&self, covariance: impl Fn(usize) -> f64, radius: f64) -> u32 {
        let (least, mut unsettled) = (Weighing::least_accurate(radius), 0);
        let store = |first: *mut f32, k: usize, value: f32| {
            settle(value);
            if self.known[k] != Variance::DONE {
                // SAFETY: the window is the tile's.
                unsafe { store_global_32(word(first, self.offsets[k]), value.to_bits()) };
            }
        };
        for k in 0..LEAST_POINTS {
            let score = Weighing::term(covariance(k), self.known[k], least).score;
            // Hidden, the score is tested afresh, where its conditions would all be kept until the end.
            unsettled += u32::from(opaque(score.to_bits()) == Term::UNSETTLED.score.to_bits());
            store(self.terms.scores, k, score);
        }
        if self.terms.to_deviations > 0 {
            let deviations = self.terms.after(self.terms.to_deviations).scores;
            for k in 0..LEAST_POINTS {
                store(deviations, k, Term::new(0.0, self.known[k]).deviation);
            }
        }
        unsettled
    }
}
