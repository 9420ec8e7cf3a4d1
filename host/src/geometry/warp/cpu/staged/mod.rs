//! The short cut for the usual pixels and filters. As on the GPU, what a tile can see is first
//! copied, with its border, to where taps need no checks and stay in the nearest cache.

mod cases;
mod pixels;
mod taps;
mod window;

pub use cases::choose;

use super::{Aligned, CUBE, LANES, Lanes, Tile, offsets::Offsets};
use crate::{
    array::parts::rows_of,
    device::{CACHE_LINE, prefetch},
    geometry::engine::Sample,
    vectorised,
};
use bytemuck::cast_slice_mut;
use kernels_gpu::geometry::{
    alpha::RGBA,
    filter::MAX_TAPS,
    warp::{Frame, Position, sampler::Sampler},
};
use ndarray::ArrayViewMut3;
use std::array::from_fn;
use taps::{blend, gather, stacked_rows};
use window::Window;

/// A window's bytes are numbered by `u16`, so that any number is in bounds.
const WINDOW_BYTES: usize = 1 << u16::BITS;
/// A volume's window is worth copying up to so many times its tile, for each tap along an axis.
const MOST_COPIED_A_TAP: usize = 5;
/// The most words in a row of taps.
const MAX_WORDS: usize = MAX_TAPS * RGBA;
/// In place of a row's words, says that [`pixels`] makes each pixel.
const SINGLY: usize = 0;

/// Room for a window, and for reading a run from its last byte.
pub type Room = [u32; WINDOW_BYTES / 4 + MAX_WORDS];

/// Warps a tile, or returns false if its window is too large.
pub type Staged<T> = fn(&mut Room, &Frame, &Tile<T>, ArrayViewMut3<T>) -> bool;

/// The tile has `D` axes and `C` channels. A pixel has so many `ROWS` of taps, each in `WORDS`.
fn warp_tile<
    T: Sample,
    S: Sampler,
    const D: usize,
    const C: usize,
    const ROWS: usize,
    const WORDS: usize,
    const ALPHA: bool,
>(
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    mut out: ArrayViewMut3<T>,
) -> bool {
    let Some(window) = Window::<D>::of(frame, tile, S::TAPS) else { return false };
    let [fill, shown_fill] =
        [tile.fill, tile.shown_fill].map(|fill| from_fn(|channel| T::from_f32(fill[channel])));
    if (3 - D..3).any(|axis| frame.hides(window.first[axis], axis, window.sides[axis])) {
        for mut slice in out.outer_iter_mut() {
            rows_of(&mut slice).for_each(|row| row.as_chunks_mut().0.fill(shown_fill));
        }
        return true;
    }
    let [seen, made] = [window.sides, tile.sides].map(|sides| sides.iter().product::<usize>());
    if D == 3 && seen > MOST_COPIED_A_TAP * S::TAPS * made {
        return false;
    }
    let plane = tile.plane.as_chunks().0;
    let Some(pitches) = stage::<T, S, D, C>(room, frame, &window, plane, fill) else {
        return false;
    };
    let is_inside =
        (3 - D..3).all(|axis| frame.holds(window.first[axis], axis, window.sides[axis]));
    // A stretch is as many whole rows as it holds.
    let (width, height) = (tile.sides[2], LANES / tile.sides[2]);
    let offsets = Offsets::new(&window.steps, width);
    let mut whole_bytes = [0_u32; LANES];
    for axis in 3 - D..3 {
        for lane in 0..LANES {
            let bytes = offsets.wholes[axis].0[lane].wrapping_mul(pitches[axis].into());
            whole_bytes[lane] = whole_bytes[lane].wrapping_add(bytes);
        }
    }
    let mut taps = [[[0_u32; WORDS]; LANES]; ROWS];
    let (mut fractions, mut places) = ([Aligned([0.0; LANES]); 3], Aligned([0; LANES]));
    let (mut channels, mut pixels) = ([[T::default(); LANES]; C], [[T::default(); C]; LANES]);
    // Each loop over the lanes does one thing, which is what lets it be vectorised.
    vectorised!(|simd| for (z, mut slice) in (0..).zip(out.outer_iter_mut()) {
        let mut rows = rows_of(&mut slice);
        for y in (0..tile.sides[1]).step_by(height) {
            if D == 2 && height == 1 {
                window.prefetch_next(frame, plane, y, tile.sides[1]);
            }
            let starts = [0, 1, 2].map(
                #[inline(always)]
                |axis| window.position(axis, z, y as u32),
            );
            locate::<D>(&offsets, &whole_bytes, starts, pitches, &mut places.0, &mut fractions);
            let made = match width == LANES {
                true => {
                    let row = rows.next().expect("the tile has the row");
                    let next = row.as_ptr().wrapping_add(2 * LANES * C - 1).cast::<u8>();
                    for line in 0..size_of::<Lanes<[T; C]>>() / CACHE_LINE {
                        prefetch(next.wrapping_sub(line * CACHE_LINE));
                    }
                    row.as_chunks_mut().0.first_chunk_mut().expect("the row is a stretch")
                }
                false => &mut pixels,
            };
            if S::TAPS == 1 {
                pixels::pick(room, &places.0, made);
            } else if WORDS == SINGLY {
                let window = (&*room, pitches[1]);
                pixels::filter::<_, T, S, C, ALPHA>(simd, window, &places.0, &fractions, made);
            } else {
                gather::<T, S, C, ROWS, WORDS>(room, &places.0, pitches, &mut taps);
                for lane in 0..LANES {
                    let fractions =
                        [fractions[0].0[lane], fractions[1].0[lane], fractions[2].0[lane]];
                    let pixel = blend::<T, S, C, ROWS, WORDS, ALPHA>(&taps, lane, fractions);
                    for channel in 0..C {
                        channels[channel][lane] = pixel[channel];
                    }
                }
                interleave(&channels, made);
            }
            // Weights add up to 1 only nearly, which a float would show where it should be the fill.
            for lane in 0..if T::IS_INTEGER || S::TAPS == 1 || is_inside { 0 } else { LANES } {
                let mut is_hidden = false;
                for axis in 3 - D..3 {
                    let first = window.first[axis].wrapping_add(starts[axis].pixel());
                    let first = offsets.pixel(first, starts[axis], axis, lane);
                    is_hidden |= frame.hides(first, axis, S::TAPS);
                }
                if is_hidden {
                    made[lane] = shown_fill;
                }
            }
            if width == LANES {
                continue;
            }
            for (pixels, row) in pixels.chunks_exact(width).zip(&mut rows) {
                // A constant length spares a call.
                match <&mut [_; CUBE]>::try_from(row.as_chunks_mut().0) {
                    Ok(row) => row.copy_from_slice(&pixels[..CUBE]),
                    Err(_) => row.copy_from_slice(pixels.as_flattened()),
                }
            }
        }
    });
    true
}

/// Finds the byte of the window at which each lane's taps begin, and its fractions. `whole_bytes` are
/// those of the offsets' whole pixels.
#[inline(always)]
fn locate<const D: usize>(
    offsets: &Offsets,
    whole_bytes: &Lanes<u32>,
    starts: [Position; 3],
    pitches: [u16; 3],
    places: &mut Lanes<u16>,
    fractions: &mut [Aligned<f32>; 3],
) {
    let mut bytes = *whole_bytes;
    for axis in 3 - D..3 {
        let (start, pitch) = (starts[axis], u32::from(pitches[axis]));
        let first = (start.pixel() as u32).wrapping_mul(pitch);
        for lane in 0..LANES {
            let (carries, fraction) = offsets.past(start, axis, lane);
            let added = first.wrapping_add(pitch & u32::from(carries).wrapping_neg());
            (bytes[lane], fractions[axis].0[lane]) = (bytes[lane].wrapping_add(added), fraction);
        }
    }
    for lane in 0..LANES {
        places[lane] = bytes[lane] as u16;
    }
}

/// Copies `window` to `room` if it fits, and gives the bytes along each of its axes there.
fn stage<T: Sample, S: Sampler, const D: usize, const C: usize>(
    room: &mut Room,
    frame: &Frame,
    window: &Window<D>,
    plane: &[[T; C]],
    fill: [T; C],
) -> Option<[u16; 3]> {
    let (stacked, [depth, height, width]) = (stacked_rows::<T, S, C>(), window.sides);
    // Rows that are to be stacked are first copied behind their place.
    let len = depth * height * width;
    let start = if stacked > 1 { stacked * len } else { 0 };
    if (start + len) * size_of::<[T; C]>() > WINDOW_BYTES {
        return None;
    }
    let (stack, copy) = cast_slice_mut(room).as_chunks_mut::<C>().0.split_at_mut(start);
    vectorised!(|_| {
        window.copy(frame, plane, fill, copy);
        if stacked > 1 {
            let (stack, below) = (stack.as_chunks_mut::<2>().0, &copy[width..len]);
            for ((pair, &upper), &lower) in stack.iter_mut().zip(&*copy).zip(below) {
                *pair = [upper, lower];
            }
        }
    });
    Some([height * width, width, 1].map(|pixels| (pixels * stacked * size_of::<[T; C]>()) as u16))
}

#[inline(always)]
fn interleave<T: Copy, const C: usize>(channels: &[Lanes<T>; C], pixels: &mut Lanes<[T; C]>) {
    for lane in 0..LANES {
        for channel in 0..C {
            pixels[lane][channel] = channels[channel][lane];
        }
    }
}
