//! Reads the taps of a stretch from a window's copy, and sums them.

use super::{LANES, Lanes, Room};
use crate::geometry::engine::Sample;
use bytemuck::{cast_slice, pod_read_unaligned};
use kernels_gpu::geometry::{
    alpha::{RGBA, premultiply, unpremultiply},
    sample::{EMPTY_SUM, add_tap},
    warp::sampler::Sampler,
};

/// The rows of a window that are interleaved, sample by sample. Where all of a pixel's taps fit one
/// word, that makes them one load.
pub const fn stacked_rows<T, S: Sampler, const C: usize>() -> usize {
    if S::TAPS * S::TAPS * C * size_of::<T>() == size_of::<u32>() { S::TAPS } else { 1 }
}

/// Inlined, this would become gather instructions, which are slower than plain loads.
#[inline(never)]
pub fn gather<T, S: Sampler, const C: usize, const ROWS: usize, const WORDS: usize>(
    room: &Room,
    offsets: &Lanes<u16>,
    [slice_pitch, pitch, _]: [u16; 3],
    taps: &mut [Lanes<[u32; WORDS]>; ROWS],
) {
    let (bytes, stacked): (&[u8], _) = (cast_slice(room), stacked_rows::<T, S, C>());
    for lane in 0..LANES {
        for row in 0..ROWS / stacked {
            let [z, y] = [row * stacked / S::TAPS, row * stacked % S::TAPS].map(|at| at as u16);
            let skipped = z.wrapping_mul(slice_pitch).wrapping_add(y.wrapping_mul(pitch));
            let offset = usize::from(offsets[lane].wrapping_add(skipped));
            for word in 0..WORDS {
                taps[row][lane][word] = pod_read_unaligned(&bytes[offset + 4 * word..][..4]);
            }
        }
    }
}

/// The pixel of a `lane`. A filter that is not separable takes only one channel of an image.
#[inline(always)]
pub fn blend<
    T: Sample,
    S: Sampler,
    const C: usize,
    const ROWS: usize,
    const WORDS: usize,
    const ALPHA: bool,
>(
    taps: &[Lanes<[u32; WORDS]>; ROWS],
    lane: usize,
    fractions: [f32; 3],
) -> [T; C] {
    let through = if ROWS > S::TAPS { S::terms(fractions[0]) } else { [S::NEUTRAL; _] };
    let (down, across) = (S::terms(fractions[1]), S::terms(fractions[2]));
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
        for y in 0..ROWS {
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
            let weight = S::weight([through[y / S::TAPS], down[y % S::TAPS], 1.0]);
            sums[channel] = add_tap::<T>(sums[channel], weight, row);
        }
    }
    let mut pixel = [T::default(); C];
    for channel in 0..C {
        pixel[channel] =
            unpremultiply(sums[channel], (ALPHA && channel + 1 < C).then_some(sums[C - 1]));
    }
    pixel
}

/// The sample of a `lane` at a row, x and channel among its taps.
#[inline(always)]
fn tap<T: Sample, S: Sampler, const C: usize, const WORDS: usize>(
    taps: &[Lanes<[u32; WORDS]>],
    lane: usize,
    [y, x, channel]: [usize; 3],
) -> f32 {
    let stacked = stacked_rows::<T, S, C>();
    let index = (x * stacked + y % stacked) * C + channel;
    let raw = T::unpack(taps[y / stacked][lane][index / T::PER_WORD], index % T::PER_WORD);
    // Many CPUs are slow with the subnormal numbers that a GPU uses.
    if T::IS_INTEGER { raw.to_bits() as i32 as f32 } else { raw }
}
