//! The short cut for the usual images and filters. As on the GPU, what a tile can see is first
//! copied, with its border, to where taps need no checks and stay in the nearest cache.

use super::{LANES, Lanes, Tile, window::Window};
use crate::{
    device::prefetch,
    geometry::{WarpFilter, engine::Sample, pieces::rows_of},
    vectorised,
};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use kernels_gpu::geometry::{
    alpha::{RGBA, premultiply, unpremultiply},
    filter::{Cubic, Linear},
    sample::{EMPTY_SUM, add_tap},
    warp::{
        Frame,
        sampler::{Distance, Nearest, Sampler},
    },
};
use ndarray::ArrayViewMut2;
use std::array::from_fn;

/// A window's bytes are numbered by `u16`, so that any number is in bounds.
const WINDOW_BYTES: usize = 1 << u16::BITS;
const MAX_WORDS: usize = 8;
const MAX_TAPS: usize = 4;

/// Room for a window, and for reading a run from its last byte.
pub type Room = [u32; WINDOW_BYTES / 4 + MAX_WORDS];

/// Warps a tile, or returns false if its window is too large.
pub type Staged<T> = fn(&mut Room, &Frame, &Tile<T>, ArrayViewMut2<T>) -> bool;

/// The short cut for images of so many `channels` under a near map, if they have one.
pub fn choose<T: Sample>(filter: WarpFilter, channels: usize, alpha: bool) -> Option<Staged<T>> {
    macro_rules! cases {
        ($(($bytes:literal, $filter:ident, $channels:literal, $words:literal)),* => $alpha:literal) => {$(
            if const { size_of::<T>() == $bytes }
                && matches!((filter, channels, alpha), (WarpFilter::$filter, $channels, $alpha))
            {
                return Some(warp_tile::<T, $filter, $channels, $words, $alpha>);
            }
        )*};
    }
    // The bytes of a sample, the filter, the channels and the words that hold a row of taps;
    // then whether there is alpha.
    cases!((1, Linear, 1, 1), (1, Linear, 2, 1), (1, Linear, 3, 2), (1, Linear, 4, 2) => false);
    cases!((1, Cubic, 1, 1), (1, Cubic, 3, 4), (1, Cubic, 4, 4) => false);
    cases!((1, Linear, 4, 2), (1, Cubic, 4, 4) => true);
    cases!((2, Linear, 1, 1), (2, Cubic, 1, 2) => false);
    cases!((4, Linear, 1, 2), (4, Linear, 4, 8), (4, Cubic, 1, 4) => false);
    cases!((1, Nearest, 1, 1), (1, Nearest, 3, 1), (2, Nearest, 1, 1), (4, Nearest, 1, 1) => false);
    cases!((1, Distance, 1, 1), (2, Distance, 1, 1), (4, Distance, 1, 2) => false);
    None
}

/// The rows of a window that are interleaved, sample by sample. Where all of a pixel's taps fit one
/// word, that makes them one load.
const fn stacked_rows<T, S: Sampler, const C: usize>() -> usize {
    if S::TAPS * S::TAPS * C * size_of::<T>() == size_of::<u32>() { S::TAPS } else { 1 }
}

fn warp_tile<T: Sample, S: Sampler, const C: usize, const WORDS: usize, const ALPHA: bool>(
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    mut out: ArrayViewMut2<T>,
) -> bool {
    let Some(window) = Window::of(frame, tile, S::TAPS) else { return false };
    let stacked = stacked_rows::<T, S, C>();
    let (pixel_bytes, area) = (stacked * C * size_of::<T>(), window.sides[0] * window.sides[1]);
    let pitch = window.sides[1] * pixel_bytes;
    let [fill, shown_fill] =
        [tile.fill, tile.shown_fill].map(|fill| from_fn(|channel| T::from_f32(fill[channel])));
    let rows = rows_of(&mut out);
    if (0..2).any(|axis| frame.hides(window.first[axis], axis + 1, window.sides[axis])) {
        rows.for_each(|row| row.as_chunks_mut().0.fill(shown_fill));
        return true;
    }
    // Rows that are to be stacked are first copied behind their place.
    let start = if stacked > 1 { stacked * area } else { 0 };
    if (start + area) * C * size_of::<T>() > WINDOW_BYTES {
        return false;
    }
    let (stack, copy) = cast_slice_mut(room).as_chunks_mut::<C>().0.split_at_mut(start);
    let plane = tile.plane.as_chunks().0;
    window.copy(frame, plane, fill, copy);
    if stacked > 1 {
        let (stack, below) = (stack.as_chunks_mut::<2>().0, &copy[window.sides[1]..area]);
        vectorised!(|_| for ((pair, &upper), &lower) in stack.iter_mut().zip(&*copy).zip(below) {
            *pair = [upper, lower];
        });
    }
    let mut taps = [[[0_u32; WORDS]; LANES]; MAX_TAPS];
    let is_inside =
        (0..2).all(|axis| frame.holds(window.first[axis], axis + 1, window.sides[axis]));
    let along_row: [Lanes<i64>; 2] =
        from_fn(|axis| from_fn(|lane| window.steps[axis][1].wrapping_mul(lane as i64)));
    let (mut pixels, mut fractions, mut offsets) = ([[0; LANES]; 2], [[0.0; LANES]; 2], [0; LANES]);
    let mut channels = [[T::default(); LANES]; C];
    // Each loop over the lanes does one thing, which is what lets it be vectorised.
    vectorised!(|_| {
        for (y, row) in (0..).zip(rows) {
            window.prefetch_next(frame, plane, y as usize, tile.sides[0]);
            prefetch(row.as_ptr().wrapping_add(2 * LANES * C - 1));
            for (axis, start) in window.positions(y, 0).iter().enumerate() {
                for lane in 0..LANES {
                    let position = start.advance(along_row[axis][lane], 1);
                    (pixels[axis][lane], fractions[axis][lane]) =
                        (position.pixel(), position.fraction());
                }
            }
            for lane in 0..LANES {
                let [y, x] = [pixels[0][lane] as u16, pixels[1][lane] as u16];
                offsets[lane] =
                    y.wrapping_mul(pitch as u16).wrapping_add(x.wrapping_mul(pixel_bytes as u16));
            }
            gather::<T, S, C, WORDS>(room, &offsets, pitch as u16, &mut taps);
            for lane in 0..LANES {
                let pixel = blend::<T, S, C, WORDS, ALPHA>(
                    &taps,
                    lane,
                    [fractions[0][lane], fractions[1][lane]],
                );
                for channel in 0..C {
                    channels[channel][lane] = pixel[channel];
                }
            }
            // Weights add up to 1 only nearly, which a float would show where it should be the fill.
            for lane in 0..if T::IS_INTEGER || is_inside { 0 } else { LANES } {
                let hides = |axis: usize| {
                    frame.hides(
                        window.first[axis].wrapping_add(pixels[axis][lane]),
                        axis + 1,
                        S::TAPS,
                    )
                };
                if hides(0) | hides(1) {
                    (0..C).for_each(|channel| channels[channel][lane] = shown_fill[channel]);
                }
            }
            match row.get_mut(..LANES * C) {
                Some(whole) => interleave(&channels, whole),
                None => interleave(&channels, row),
            }
        }
    });
    true
}

#[inline(always)]
fn interleave<T: Copy, const C: usize>(channels: &[Lanes<T>; C], row: &mut [T]) {
    for lane in 0..LANES.min(row.len() / C) {
        for channel in 0..C {
            row[lane * C + channel] = channels[channel][lane];
        }
    }
}

/// Inlined, this would become gather instructions, which are slower than plain loads.
#[inline(never)]
fn gather<T, S: Sampler, const C: usize, const WORDS: usize>(
    room: &Room,
    offsets: &Lanes<u16>,
    pitch: u16,
    taps: &mut [Lanes<[u32; WORDS]>; MAX_TAPS],
) {
    let bytes: &[u8] = cast_slice(room);
    for lane in 0..LANES {
        let mut offset = offsets[lane];
        for row in &mut taps[..S::TAPS / stacked_rows::<T, S, C>()] {
            for word in 0..WORDS {
                row[lane][word] = pod_read_unaligned(&bytes[usize::from(offset) + 4 * word..][..4]);
            }
            offset = offset.wrapping_add(pitch);
        }
    }
}

/// The pixel of a `lane`. A filter that is not separable takes only one channel.
#[inline(always)]
fn blend<T: Sample, S: Sampler, const C: usize, const WORDS: usize, const ALPHA: bool>(
    taps: &[Lanes<[u32; WORDS]>; MAX_TAPS],
    lane: usize,
    fractions: [f32; 2],
) -> [T; C] {
    let (down, across) = (S::terms(fractions[0]), S::terms(fractions[1]));
    let mut sums = [EMPTY_SUM; RGBA];
    if !S::IS_SEPARABLE {
        let mut total = EMPTY_SUM;
        for index in 0..S::TAPS * S::TAPS {
            let (y, x) = (index / S::TAPS, index % S::TAPS);
            let weight = S::weight([S::NEUTRAL, down[y], across[x]]);
            sums[0] = add_tap::<T>(sums[0], weight, tap::<T, S, C, WORDS>(taps, lane, [y, x, 0]));
            total += weight;
        }
        return [T::from_f32(sums[0] * S::scale(total)); C];
    }
    for channel in 0..C {
        for y in 0..S::TAPS {
            let mut row = EMPTY_SUM;
            for x in 0..S::TAPS {
                let alpha = if ALPHA && channel + 1 < C {
                    Some(tap::<T, S, C, WORDS>(taps, lane, [y, x, C - 1]))
                } else {
                    None
                };
                let value = premultiply(tap::<T, S, C, WORDS>(taps, lane, [y, x, channel]), alpha);
                row = add_tap::<T>(row, across[x], value);
            }
            sums[channel] = add_tap::<T>(sums[channel], down[y], row);
        }
    }
    let mut pixel = [T::default(); C];
    for channel in 0..C {
        pixel[channel] =
            unpremultiply(sums[channel], (ALPHA && channel + 1 < C).then_some(sums[C - 1]));
    }
    pixel
}

/// The sample of a `lane` at a y, x and channel among its taps.
#[inline(always)]
fn tap<T: Sample, S: Sampler, const C: usize, const WORDS: usize>(
    taps: &[Lanes<[u32; WORDS]>; MAX_TAPS],
    lane: usize,
    [y, x, channel]: [usize; 3],
) -> f32 {
    let stacked = stacked_rows::<T, S, C>();
    let index = (x * stacked + y % stacked) * C + channel;
    let raw = T::unpack(taps[y / stacked][lane][index / T::PER_WORD], index % T::PER_WORD);
    // Many CPUs are slow with the subnormal numbers that a GPU uses.
    if T::IS_INTEGER { raw.to_bits() as i32 as f32 } else { raw }
}
