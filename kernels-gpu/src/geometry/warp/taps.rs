//! Filtering the taps of a pixel in a window's copy.

use super::{
    Position,
    sampler::{Sampler, blend, pick, row_place, terms},
};
use crate::geometry::{
    alpha::{RGBA, premultiply_raw},
    filter::MAX_TAPS,
    sample::{EMPTY_SUM, Sample},
};
use core::array::from_fn;
use cuda_std::{
    bits::{funnel_shift_right, opaque},
    math::fma,
};

const MAX_RUN: usize = RGBA * MAX_TAPS;

/// The taps of one pixel, or of one of its channels, in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Taps {
    /// Some place in the copy.
    copy: *const u8,
    /// The bytes from there to the first tap.
    corner: u32,
    /// The bytes along z, y and x.
    pitches: [u32; 3],
    positions: [Position; 3],
}

impl Taps {
    /// The taps whose first is at `positions` in a copy that starts `start` bytes into `shared`.
    #[inline(always)]
    pub fn new<const C: usize, const D: usize>(
        shared: *const u8,
        start: u32,
        pitches: [u32; 3],
        positions: [Position; 3],
    ) -> Self {
        let bytes = (3 - D..3).map(|axis| opaque(positions[axis].pixel() as u32) * pitches[axis]);
        // Words are found by their offset, but single samples in fewer instructions from a pointer.
        let (copy, corner) = match C {
            0 => (
                bytes.fold(shared.wrapping_add(opaque(start) as usize), |at, bytes| {
                    at.wrapping_add(bytes as usize)
                }),
                0,
            ),
            _ => (shared, bytes.fold(start, |sum, bytes| sum + bytes)),
        };
        Self { copy, corner, pitches, positions }
    }

    #[inline(always)]
    fn row(&self, [z, y]: [u32; 2]) -> u32 {
        self.corner + z * self.pitches[0] + y * self.pitches[1]
    }

    /// The sums of `C` channels over [`Sample::SECOND_GAIN`], or with `C = 0` that of one channel
    /// of any pixel. Taps of weight zero count too. With `ALPHA`, colours are premultiplied.
    ///
    /// # Safety
    /// The copy holds every tap, and a word after it.
    #[inline(always)]
    pub unsafe fn sums<T: Sample, S: Sampler, const C: usize, const D: usize, const ALPHA: bool>(
        &self,
    ) -> [f32; RGBA] {
        let [through, down, across] = terms::<S, D>(self.positions);
        if !S::IS_SEPARABLE {
            // SAFETY: the conditions are the caller's.
            return [unsafe { self.sum_by_taps::<T, S>(down, across) }, 0.0, 0.0, 0.0];
        }
        let (across, channels) = (across.map(|weight| weight * T::FIRST_GAIN), C.max(1));
        let (mut sums, rows) = ([EMPTY_SUM; RGBA], S::TAPS.pow(D as u32 - 1) as u32);
        // Unrolled, the longest filters would be large.
        let (together, mut first) = (if S::TAPS == MAX_TAPS { 2 } else { rows.min(4) }, 0);
        while first < rows {
            for row in 0..together {
                let [z, y] = if D == 3 && together == S::TAPS as u32 {
                    [first / together, row]
                } else {
                    row_place::<S, D>(first + row)
                };
                let weight = pick::<S>(down, y) * pick::<S>(through, z);
                // SAFETY: the caller vouches for the row.
                let run = unsafe { self.read_run::<T, C, ALPHA>(self.row([z, y]), S::TAPS) };
                for channel in 0..channels {
                    let sum = (0..S::TAPS)
                        .fold(EMPTY_SUM, |sum, x| fma(across[x], run[x * channels + channel], sum));
                    sums[channel] = fma(weight, sum, sums[channel]);
                }
            }
            first = if together < rows { opaque(first + together) } else { rows };
        }
        sums
    }

    /// [`sums`](Self::sums) for one channel of an image, where each tap has a weight of its own.
    ///
    /// # Safety
    /// The copy holds every tap.
    #[inline(always)]
    unsafe fn sum_by_taps<T: Sample, S: Sampler>(
        &self,
        down: [f32; MAX_TAPS],
        across: [f32; MAX_TAPS],
    ) -> f32 {
        let (mut sum, mut total) = (EMPTY_SUM, EMPTY_SUM);
        for y in 0..S::TAPS {
            // SAFETY: the caller vouches for the row.
            let run = unsafe { self.read_run::<T, 0, false>(self.row([0, y as u32]), S::TAPS) };
            for x in 0..S::TAPS {
                // These weights may be large, so the gain goes to the sample.
                let weight = S::weight([S::NEUTRAL, down[y], across[x]]);
                (sum, total) = (fma(weight, run[x] * T::FIRST_GAIN, sum), total + weight);
            }
        }
        sum * S::scale(total)
    }

    /// One channel by the definition. A colour's alpha is `to_alpha` channels on.
    ///
    /// # Safety
    /// The copy holds every tap.
    #[inline(always)]
    pub unsafe fn blend<T: Sample, S: Sampler, const D: usize>(&self, to_alpha: u32) -> T {
        blend::<T, S, D, _>(
            self.positions,
            0..S::TAPS.pow(D as u32 - 1) as u32,
            to_alpha,
            |place| self.row(place),
            |row, x, channel| {
                let byte = x as u32 * self.pitches[2] + channel * size_of::<T>() as u32;
                // SAFETY: the caller vouches for the tap.
                unsafe { *self.copy.add(row as usize).add(byte as usize).cast() }
            },
        )
    }

    /// The raw samples of `pixels` pixels in a row, from the byte `offset` on.
    ///
    /// # Safety
    /// The samples, and the word after them, are in the copy.
    #[inline(always)]
    unsafe fn read_run<T: Sample, const C: usize, const ALPHA: bool>(
        &self,
        offset: u32,
        pixels: usize,
    ) -> [f32; MAX_RUN] {
        let mut values = [0.0; MAX_RUN];
        // SAFETY: the caller vouches for every word that holds one of the samples, and one more.
        unsafe {
            for x in 0..if C == 0 { pixels } else { 0 } {
                let tap = self.copy.add(offset as usize).add((x as u32 * self.pitches[2]) as usize);
                values[x] = (*tap.cast::<T>()).raw();
            }
            // Loads limit the kernel, so small samples come by the word and are shifted into place.
            let is_aligned = C.is_multiple_of(T::PER_WORD);
            let words =
                self.copy.add(if is_aligned { offset } else { offset & !3 } as usize).cast::<u32>();
            for index in 0..pixels * C {
                let word = words.add(index / T::PER_WORD);
                let word = if is_aligned {
                    *word
                } else {
                    funnel_shift_right(*word, *word.add(1), offset * 8)
                };
                values[index] = T::unpack(word, index % T::PER_WORD);
            }
        }
        for x in 0..if ALPHA { pixels } else { 0 } {
            let pixel = premultiply_raw::<T>(from_fn(|channel| values[x * RGBA + channel]));
            (0..RGBA).for_each(|channel| values[x * RGBA + channel] = pixel[channel]);
        }
        values
    }
}
