//! The short cut for the usual images and filters. As on the GPU, what a tile can see is first
//! copied, with its border, to where taps need no checks and stay in the nearest cache.

use super::{LANES, Lanes, Tile, value};
use crate::{
    geometry::{WarpFilter, engine::Sample, warp::Run},
    vectorised,
};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use kernels_gpu::geometry::{
    filter::{Cubic, Kernel, Linear, weights},
    sample::{EMPTY_SUM, add_tap},
    warp::{Frame, Position, sampler::Sampler},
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
        ($(($bytes:literal, $filter:ident, $channels:literal, $words:literal)),*) => {$(
            if const { size_of::<T>() == $bytes }
                && matches!((run.filter, run.frame.input.interleaved), (WarpFilter::$filter, $channels))
            {
                return Some(warp_tile::<T, $filter, $channels, $words>);
            }
        )*};
    }
    if run.axes == 2 && !run.frame.far {
        // The bytes of a sample, the filter, the channels, and the words that hold a row of taps.
        cases!((1, Linear, 1, 1), (1, Linear, 3, 2), (1, Linear, 4, 2));
        cases!((1, Cubic, 1, 1), (1, Cubic, 3, 4), (1, Cubic, 4, 4));
        cases!((2, Linear, 1, 1), (2, Cubic, 1, 2));
        cases!((4, Linear, 1, 2), (4, Linear, 4, 8), (4, Cubic, 1, 4));
    }
    None
}

fn warp_tile<T: Sample, K: Kernel, const C: usize, const WORDS: usize>(
    room: &mut Room,
    frame: &Frame,
    tile: &Tile<T>,
    out: &mut [T],
) -> bool {
    let Some(window) = Window::of(frame, tile, K::TAPS) else { return false };
    let (pixel_bytes, pitch) = (C * size_of::<T>(), window.sides[1] * C * size_of::<T>());
    let fill: [T; C] = from_fn(|channel| T::from_f32(tile.fill[channel]));
    let rows = out
        .chunks_mut(frame.output.row_len())
        .map(|row| &mut row[tile.corner[2] as usize * C..][..tile.sides[1] * C]);
    if (0..2).any(|axis| frame.hides(window.first[axis], axis + 1, window.sides[axis])) {
        rows.for_each(|row| row.as_chunks_mut().0.fill(fill));
        return true;
    }
    if window.sides[0] * pitch > WINDOW_BYTES {
        return false;
    }
    window.copy(frame, tile.plane.as_chunks().0, fill, cast_slice_mut(room).as_chunks_mut().0);
    let (bytes, mut taps) = (cast_slice::<u32, u8>(room), [[[0_u32; WORDS]; LANES]; MAX_TAPS]);
    let is_inside =
        (0..2).all(|axis| frame.holds(window.first[axis], axis + 1, window.sides[axis]));
    let along_row: [Lanes<i64>; 2] =
        from_fn(|axis| from_fn(|lane| window.steps[axis][1].wrapping_mul(lane as i64)));
    let (mut pixels, mut fractions, mut offsets) = ([[0; LANES]; 2], [[0.0; LANES]; 2], [0; LANES]);
    let mut channels = [[T::default(); LANES]; C];
    // Each loop over the lanes does one thing, which is what lets it be vectorised.
    vectorised!(|_| {
        for (y, row) in (0..).zip(rows) {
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
            gather(bytes, &offsets, pitch as u16, &mut taps[..K::TAPS]);
            for lane in 0..LANES {
                let pixel =
                    blend::<T, K, C, WORDS>(&taps, lane, [fractions[0][lane], fractions[1][lane]]);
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
                    (0..C).for_each(|channel| channels[channel][lane] = fill[channel]);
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

#[inline(always)]
fn gather<const WORDS: usize>(
    bytes: &[u8],
    offsets: &Lanes<u16>,
    pitch: u16,
    taps: &mut [Lanes<[u32; WORDS]>],
) {
    let bytes = &bytes[..size_of::<Room>()];
    for lane in 0..LANES {
        let mut offset = offsets[lane];
        for row in &mut *taps {
            row[lane] =
                from_fn(|word| pod_read_unaligned(&bytes[usize::from(offset) + 4 * word..][..4]));
            offset = offset.wrapping_add(pitch);
        }
    }
}

#[inline(always)]
fn blend<T: Sample, K: Kernel, const C: usize, const WORDS: usize>(
    taps: &[Lanes<[u32; WORDS]>; MAX_TAPS],
    lane: usize,
    fractions: [f32; 2],
) -> [T; C] {
    let (down, across) = (weights::<K>(fractions[0]), weights::<K>(fractions[1]));
    let mut pixel = [T::default(); C];
    for channel in 0..C {
        let mut sum = EMPTY_SUM;
        for y in 0..K::TAPS {
            let mut row = EMPTY_SUM;
            for x in 0..K::TAPS {
                let index = x * C + channel;
                row = add_tap::<T>(
                    row,
                    across[x],
                    value::<T>(taps[y][lane][index / T::PER_WORD], index % T::PER_WORD),
                );
            }
            sum = add_tap::<T>(sum, down[y], row);
        }
        pixel[channel] = T::from_f32(sum);
    }
    pixel
}

/// The box of input pixels that a tile can see. Pairs are for y and x.
struct Window {
    first: [i32; 2],
    sides: [usize; 2],
    /// The position of the tile's first pixel, shifted so that its pixel is its first tap's place.
    origin: [Position; 2],
    /// For each input axis, the steps down and across the output.
    steps: [[i64; 2]; 2],
}

impl Window {
    /// The window of `tile`, unless its sides are too long to count with.
    fn of<T>(frame: &Frame, tile: &Tile<T>, taps: usize) -> Option<Self> {
        let steps = [1, 2].map(|axis| [tile.map.step(axis, 1), tile.map.step(axis, 2)]);
        let origin = [1, 2].map(|axis| tile.map.position::<2>(frame, axis, tile.corner));
        let mut window = Self { first: [0; 2], sides: [0; 2], origin, steps };
        let [bottom, right] = tile.sides.map(|side| side as u32 - 1);
        let corners =
            [[0, 0], [0, right], [bottom, 0], [bottom, right]].map(|[y, x]| window.positions(y, x));
        for axis in 0..2 {
            let pixels = corners.iter().map(|corner| corner[axis].pixel());
            let (least, most) = (pixels.clone().min()?, pixels.max()?);
            window.first[axis] = least - (taps as i32 - 1) / 2;
            window.sides[axis] = usize::from(u16::try_from(most - least).ok()?) + taps;
            window.origin[axis] = origin[axis].advance(-i64::from(least) << 32, 1);
        }
        Some(window)
    }

    #[inline(always)]
    fn positions(&self, y: u32, x: u32) -> [Position; 2] {
        let position = |axis: usize| {
            self.origin[axis].advance(self.steps[axis][0], y).advance(self.steps[axis][1], x)
        };
        [position(0), position(1)]
    }

    fn copy<Pixel: Copy>(&self, frame: &Frame, plane: &[Pixel], fill: Pixel, room: &mut [Pixel]) {
        let ([_, height, width], left) = (frame.input.sides, self.first[1]);
        let [start, end] =
            [-left, width as i32 - left].map(|x| x.clamp(0, self.sides[1] as i32) as usize);
        for (y, copy) in
            (self.first[0]..).zip(room.chunks_exact_mut(self.sides[1]).take(self.sides[0]))
        {
            let Some(y) = frame.border.resolve(y, height as i32) else {
                copy.fill(fill);
                continue;
            };
            let row = &plane[y as usize * width..][..width];
            copy[start..end]
                .copy_from_slice(&row[left.clamp(0, width as i32) as usize..][..end - start]);
            for x in (0..start).chain(end..copy.len()) {
                copy[x] = frame
                    .border
                    .resolve(left + x as i32, width as i32)
                    .map_or(fill, |x| row[x as usize]);
            }
        }
    }
}
