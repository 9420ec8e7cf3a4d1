//! The start of a correlation: folding a tile or a template into points.

use super::{
    Complex,
    ends::{Half, Tile},
    passes::{LEAST_POINTS, Points},
};
use crate::{
    block::warp::reduce_runs,
    matching::range::{Ends, Range},
};
use core::array::from_fn;
use cuda_std::{
    atomic::{atomic_fetch_add_relaxed_u64_device, atomic_fetch_max_relaxed_u32_device},
    bits::{mul_wide, opaque},
    warp::{WARP_SIZE, lane_id},
};

impl Tile<'_> {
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

    /// The pixels' distances from the pivot, or their squares. It fills in the tile's origin.
    ///
    /// # Safety
    /// See [`Tile`].
    #[inline(always)]
    pub unsafe fn pixels(&self, doubts: *const Range, is_squared: bool) -> Points {
        let (search, tiling) = (&self.group.search, &self.group.tiling);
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

    /// Adds this thread's `range` of pixels to the tile's origin.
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
}
