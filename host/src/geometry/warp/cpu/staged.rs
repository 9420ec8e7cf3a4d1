//! The short cut for the usual images and filters. As on the GPU, what a tile can see is first
//! copied, with its border, to where taps need no checks and stay in the nearest cache.

use super::{LANES, Lanes, Tile, value, window::Window};
use crate::{
    device::prefetch,
    geometry::{WarpFilter, engine::Sample, warp::Run},
    vectorised,
};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use kernels_gpu::geometry::{
    alpha::{RGBA, premultiply, unpremultiply},
    filter::{Cubic, Kernel, Linear, weights},
    sample::{EMPTY_SUM, add_tap},
    warp::{Frame, sampler::Sampler},
};
use std::array::from_fn;

/// A window's bytes are numbered by `u16`, so that any number is in bounds.
const WINDOW_BYTES: usize = 1 << u16::BITS;
const MAX_WORDS: usize = 8;
const MAX_TAPS: usize = 4;

/// Room for a window, and for reading a run from its last byte.
pub type Room = [u32; WINDOW_BYTES / 4 + MAX_WORDS];

/// Warps a tile, or returns false if its window is too large.
pub type Staged<T> = fn(&mut Room, &Frame, &Tile<T>, &mut [T]) -> bool;

/// The short cut for `run`, if it has one.
pub fn choose<T: Sample>(run: &Run) -> Option<Staged<T>> {
    macro_rules! cases {
        ($(($bytes:literal, $filter:ident, $channels:literal, $words:literal)),* => $alpha:literal) => {$(
            if const { size_of::<T>() == $bytes }
                && matches!((run.filter, run.frame.input.interleaved, run.frame.alpha), (WarpFilter::$filter, $channels, $alpha))
            {
                return Some(warp_tile::<T, $filter, $channels, $words, $alpha>);
            }
        )*};
    }
    if run.axes == 2 && !run.frame.far {
        // The bytes of a sample, the filter, the channels and the words that hold a row of taps;
        // then whether there is alpha.
        cases!((1, Linear, 1, 1), (1, Linear, 3, 2), (1, Linear, 4, 2) => false);
        cases!((1, Cubic, 1, 1), (1, Cubic, 3, 4), (1, Cubic, 4, 4) => false);
        cases!((1, Linear, 4, 2), (1, Cubic, 4, 4) => true);
        cases!((2, Linear, 1, 1), (2, Cubic, 1, 2) => false);
        cases!((4, Linear, 1, 2), (4, Linear, 4, 8), (4, Cubic, 1, 4) => false);
    }
    None
}

/// The rows of a window that are interleaved, sample by sample. Where all of a pixel's taps fit one
/// word, that makes them one load.
const fn stacked_rows<T, K: Kernel, const C: usize>() -> usize {
    if K::TAPS * K::TAPS * C * size_of::<T>() == size_of::<u32>() { K::TAPS } else { 1 }
}

fn warp_tile<T: Sample, K: Kernel, const C: usize, const WORDS: usize, const ALPHA: bool>(
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    out: &mut [T],
) -> bool {
    let Some(window) = Window::of(frame, tile, K::TAPS) else { return false };
    let stacked = stacked_rows::<T, K, C>();
    let (pixel_bytes, area) = (stacked * C * size_of::<T>(), window.sides[0] * window.sides[1]);
    let pitch = window.sides[1] * pixel_bytes;
    let [fill, shown_fill] =
        [tile.fill, tile.shown_fill].map(|fill| from_fn(|channel| T::from_f32(fill[channel])));
    let rows = out
        .chunks_mut(frame.output.row_len())
        .map(|row| &mut row[tile.corner[2] as usize * C..][..tile.sides[1] * C]);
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
            gather::<T, K, C, WORDS>(room, &offsets, pitch as u16, &mut taps);
            for lane in 0..LANES {
                let pixel = blend::<T, K, C, WORDS, ALPHA>(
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
                        K::TAPS,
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
fn gather<T, K: Kernel, const C: usize, const WORDS: usize>(
    room: &Room,
    offsets: &Lanes<u16>,
    pitch: u16,
    taps: &mut [Lanes<[u32; WORDS]>; MAX_TAPS],
) {
    let bytes: &[u8] = cast_slice(room);
    for lane in 0..LANES {
        let mut offset = offsets[lane];
        for row in &mut taps[..K::TAPS / stacked_rows::<T, K, C>()] {
            for word in 0..WORDS {
                row[lane][word] = pod_read_unaligned(&bytes[usize::from(offset) + 4 * word..][..4]);
            }
            offset = offset.wrapping_add(pitch);
        }
    }
}

#[inline(always)]
fn blend<T: Sample, K: Kernel, const C: usize, const WORDS: usize, const ALPHA: bool>(
    taps: &[Lanes<[u32; WORDS]>; MAX_TAPS],
    lane: usize,
    fractions: [f32; 2],
) -> [T; C] {
    let (down, across) = (weights::<K>(fractions[0]), weights::<K>(fractions[1]));
    let mut sums = [EMPTY_SUM; RGBA];
    for channel in 0..C {
        for y in 0..K::TAPS {
            let mut row = EMPTY_SUM;
            for x in 0..K::TAPS {
                let alpha = if ALPHA && channel + 1 < C {
                    Some(tap::<T, K, C, WORDS>(taps, lane, [y, x, C - 1]))
                } else {
                    None
                };
                let value = premultiply(tap::<T, K, C, WORDS>(taps, lane, [y, x, channel]), alpha);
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
fn tap<T: Sample, K: Kernel, const C: usize, const WORDS: usize>(
    taps: &[Lanes<[u32; WORDS]>; MAX_TAPS],
    lane: usize,
    [y, x, channel]: [usize; 3],
) -> f32 {
    let stacked = stacked_rows::<T, K, C>();
    let index = (x * stacked + y % stacked) * C + channel;
    value::<T>(taps[y / stacked][lane][index / T::PER_WORD], index % T::PER_WORD)
}
