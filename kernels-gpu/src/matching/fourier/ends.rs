//! The ends of a correlation: folding a tile into points, and turning points into terms.

use super::{
    Complex, Group, Outlet, Pass,
    passes::{LEAST_POINTS, Points, Seats},
};
use crate::{
    block::warp::{ballot, reduce, reduce_runs},
    matching::{
        moments::Moments,
        range::{Ends, Range},
        report::Report,
        samples::Samples,
        term::{Term, Terms},
        variance::Variance,
        weighing::Weighing,
    },
};
use core::array::from_fn;
use cuda_std::{
    atomic::{
        atomic_fetch_add_relaxed_u64_device, atomic_fetch_max_relaxed_u32_device,
        atomic_load_relaxed_32_device,
    },
    bits::{mad_wide, mul_wide, opaque},
    math::settle,
    memory::{assume_global, load_global_32, load_global_64, store_global_32},
    warp::{WARP_SIZE, lane_id},
};

/// What the values of a tile are measured from. It starts as zeros in each try.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Origin {
    /// The pixel in the tile's middle.
    pivot: f32,
    /// The high half of the greatest distance from it, as an `f64`.
    radius: u32,
}

/// What the ends of one channel's correlation read and write. No pointer is null.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arrays {
    /// The pixels of all frames.
    pub image: Samples,
    /// A tap or a weight for each pixel of the template.
    pub taps: *const f64,
    /// One for each tile of the search.
    pub origins: *mut Origin,
    /// One for each window, as [`Weighing`] gives them.
    pub variances: *mut Variance,
    /// One for each window.
    pub terms: Terms,
    /// What the host must see to.
    pub report: *mut Report,
}

impl Arrays {
    /// # Safety
    /// The arrays are in global memory.
    #[inline(always)]
    pub(super) unsafe fn assume_global(&self) {
        // SAFETY: the caller's condition.
        unsafe {
            assume_global(self.taps);
            assume_global(self.origins);
        }
    }
}

/// One number for each point of a thread: their real parts, or their imaginary ones.
type Half<T> = [T; LEAST_POINTS];

/// A thread's share of its tile, in the first or the last pass.
///
/// The unsafe methods share their conditions: all threads make the call, with the arrays that
/// [`correlate`](super::correlate) asks for.
pub(super) struct Tile<'a> {
    group: &'a Group,
    arrays: &'a Arrays,
    pass: Pass,
    seats: Seats,
    /// Its number in the search. Rows past the group's last repeat that.
    number: usize,
    is_in_group: bool,
    /// The index in the tile of the first point.
    first: u32,
}

impl<'a> Tile<'a> {
    #[inline(always)]
    pub fn new(group: &'a Group, arrays: &'a Arrays, pass: Pass) -> Self {
        let seats = pass.outer_seats();
        let (row, first) = pass.split(seats.first);
        let (number, is_in_group) = (group.first + row.min(group.count - 1), row < group.count);
        Self { group, arrays, pass, seats, number, is_in_group, first }
    }

    /// Both halves. Taking turns in a loop keeps the code short.
    #[inline(always)]
    fn halves<T: Copy + Default>(mut next: impl FnMut() -> Half<T>) -> [Half<T>; 2] {
        let (mut halves, mut half) = (<[Half<T>; 2]>::default(), 0);
        while opaque(half) < 2 {
            (halves, half) = ([halves[1], next()], half + 1);
        }
        halves
    }

    /// The template's taps, scaled to make up for the transforms.
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    pub unsafe fn taps(&self) -> Points {
        let sides = self.group.search.template.map(|side| side as u32);
        let scale = 1.0 / f64::from(self.pass.length());
        let mut place = self.group.walk(self.first);
        let [re, im] = Self::halves(
            #[inline(always)]
            || {
                from_fn(|_| {
                    let [z, y, x] = place();
                    match (z < sides[0]) & (y < sides[1]) & (x < sides[2]) {
                        // SAFETY: the place is inside the template.
                        true => unsafe {
                            *self.arrays.taps.add(((z * sides[1] + y) * sides[2] + x) as usize)
                        },
                        false => 0.0,
                    }
                })
            },
        );
        from_fn(|k| Complex { re: re[k] * scale, im: im[k] * scale })
    }

    /// The pixels' distances from the pivot, or their squares. It fills in the tile's [`Origin`].
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    pub unsafe fn pixels(&self, doubts: *const Range, is_squared: bool) -> Points {
        let Group { search, tiling, .. } = self.group;
        let (frame, corner) = tiling.origin(self.number);
        // Places are clamped in 32 bits, relative to the first pixel that the tile takes from the image.
        let image = self.arrays.image.after(search.pixel(frame, corner));
        let leads: [_; 3] = from_fn(|axis| search.lead[axis].saturating_sub(corner[axis]) as i32);
        let lasts: [_; 3] = from_fn(|axis| {
            let last = search.source(axis, corner[axis] + tiling.pixels[axis] - 1);
            (last - search.source(axis, corner[axis])) as i32
        });
        let (height, stride) = (search.image[1] as u32, image.stride as u32);
        let (start, pitch) = (image.address(0), stride.wrapping_mul(search.image[2] as u32));
        let address = |at: [u32; 3]| {
            let [z, y, x] =
                from_fn(|axis| (at[axis] as i32 - leads[axis]).min(lasts[axis]).max(0) as u32);
            let row = start.wrapping_add(mul_wide(z * height + y, pitch) as usize);
            row.wrapping_add(mul_wide(x, stride) as usize)
        };
        // SAFETY: every address is clamped to the frame, and the tile has an origin.
        unsafe {
            let doubt = if doubts.is_null() { Range::default() } else { *doubts.add(self.number) };
            let [middle] = image.read([address(tiling.pixels.map(|side| side as u32 / 2))]);
            let (mut place, mut ends) = (self.group.walk(self.first), Ends::NONE);
            let [re, im] = Self::halves(
                #[inline(always)]
                || {
                    let mut pixels: Half<f32> = image.read(from_fn(|_| address(place())));
                    if !doubts.is_null() {
                        pixels = from_fn(|k| doubt.narrow(pixels[k]));
                    }
                    (0..LEAST_POINTS).for_each(|k| ends = ends.with(pixels[k]));
                    pixels
                },
            );
            let pivot = if doubts.is_null() { middle } else { doubt.narrow(middle) };
            self.note(pivot, ends.range());
            let distance = |pixel: f32| f64::from(pixel) - f64::from(pivot);
            let mut points: Points =
                from_fn(|k| Complex { re: distance(re[k]), im: distance(im[k]) });
            if is_squared {
                for k in 0..LEAST_POINTS {
                    let Complex { re, im } = points[k];
                    points[k] = Complex { re: re * re, im: im * im };
                }
            }
            points
        }
    }

    /// Adds this thread's `range` of pixels to the tile's [`Origin`].
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    unsafe fn note(&self, pivot: f32, range: Range) {
        let radius = (range.centre() - f64::from(pivot)).abs() + range.radius();
        let lanes = (self.pass.length() / LEAST_POINTS as u32).min(WARP_SIZE);
        let high = reduce_runs((radius.to_bits() >> 32) as u32, lanes, u32::max);
        if self.is_in_group && lane_id() & (lanes - 1) == 0 {
            // SAFETY: the tile has an origin.
            unsafe {
                let origin = self.arrays.origins.add(self.number);
                atomic_fetch_max_relaxed_u32_device(&raw mut (*origin).radius, high);
                if f64::from_bits(u64::from(high) << 32).is_nan() {
                    let not_finite = &raw mut (*self.arrays.report).not_finite;
                    atomic_fetch_add_relaxed_u64_device(not_finite, 1);
                }
                if self.first == 0 {
                    (*origin).pivot = pivot;
                }
            }
        }
    }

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
                    Outlet::Variances => windows.write_variances(variances),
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
        let Group { search, tiling, .. } = self.group;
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
    /// Replaces the variances of those that are not constant.
    ///
    /// # Safety
    /// See [`Windows`].
    #[inline(always)]
    unsafe fn write_variances(&self, variances: Half<Variance>) {
        for k in 0..LEAST_POINTS {
            let (known, found) = (self.known[k], variances[k].0 as u32);
            if (known != Variance::DONE) & !known.is_flat() {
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
