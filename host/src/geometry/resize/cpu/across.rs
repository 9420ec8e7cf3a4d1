//! Filters rows across, turned on their side so that it is done in whole vectors.

use super::blend::{LANES, Lanes, add_taps};
use crate::{geometry::resize::taps::Taps, vectorised};
use fearless_simd::{Simd, SimdBase, f32x4, f32x16};
use kernels_gpu::geometry::sample::EMPTY_SUM;
use std::ops::Range;

/// Filters [`LANES`] rows across. `rows` starts at the first tap of `pixels`, and `out` at their
/// first sample. So many `vectors` of each are in use, and `columns` is scratch space for both.
pub fn filter_across(
    rows: &[Lanes],
    out: &mut [Lanes],
    columns: &mut [Lanes],
    vectors: [usize; 2],
    taps: &Taps,
    pixels: Range<usize>,
    channels: usize,
) {
    let (pitch, out_pitch) = (rows.len() / LANES, out.len() / LANES);
    let (columns, filtered) = columns.split_at_mut(LANES * vectors[0]);
    vectorised!(|simd| {
        for (block, columns) in columns.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            transpose(simd, (&rows[block..], pitch), (columns, 1));
        }
        // Short loops are fast only if their lengths are constants.
        match (channels, taps.count) {
            (1, 2) => filter_pixels::<_, 1>(simd, columns, filtered, taps, &pixels, [1, 2]),
            (1, count) => filter_pixels::<_, 1>(simd, columns, filtered, taps, &pixels, [1, count]),
            (3, count) => filter_pixels::<_, 3>(simd, columns, filtered, taps, &pixels, [3, count]),
            (4, count) => filter_pixels::<_, 4>(simd, columns, filtered, taps, &pixels, [4, count]),
            (_, count) => {
                filter_pixels::<_, 1>(simd, columns, filtered, taps, &pixels, [channels, count])
            }
        }
        for (block, filtered) in filtered.as_chunks::<LANES>().0.iter().enumerate() {
            transpose(simd, (filtered, 1), (&mut out[block..], out_pitch));
        }
    });
}

/// Filters `pixels` of so many `channels` across, `C` channels at a time, by `count` taps.
#[inline(always)]
fn filter_pixels<S: Simd, const C: usize>(
    simd: S,
    columns: &[Lanes],
    out: &mut [Lanes],
    taps: &Taps,
    pixels: &Range<usize>,
    [channels, count]: [usize; 2],
) {
    let (firsts, weights) = (&taps.first[pixels.clone()], &taps.weights[pixels.start * count..]);
    let outputs =
        firsts.iter().zip(weights.chunks_exact(count)).zip(out.chunks_exact_mut(channels));
    for ((first, weights), out) in outputs {
        let columns = &columns[(first - firsts[0]) as usize * channels..];
        for channel in (0..channels / C).map(|group| group * C) {
            filter_pixel::<_, C>(simd, &columns[channel..], channels, weights, &mut out[channel..]);
        }
    }
}

/// Filters `C` channels of one pixel across, from `columns` whose pixels are `stride` apart.
#[inline(always)]
fn filter_pixel<S: Simd, const C: usize>(
    simd: S,
    columns: &[Lanes],
    stride: usize,
    weights: &[f32],
    out: &mut [Lanes],
) {
    let mut sums = [simd.splat_f32x16(EMPTY_SUM); C];
    for (tap, &weight) in weights.iter().enumerate() {
        if weight != 0.0 {
            let pixel = &columns[tap * stride..][..C];
            for channel in 0..C {
                sums[channel] = add_taps(simd, sums[channel], weight, pixel[channel]);
            }
        }
    }
    for channel in 0..C {
        out[channel] = sums[channel].into();
    }
}

/// Turns a square over. Its lines are so many vectors apart in the source and in the target.
#[inline(always)]
fn transpose<S: Simd>(simd: S, from: (&[Lanes], usize), to: (&mut [Lanes], usize)) {
    // Below AVX-512, shuffles are quick only within 16 bytes, and the registers hold no whole square.
    match S::f32s::LEN {
        LANES => transpose_blocks::<S, f32x16<S>, LANES>(simd, from, to),
        _ => transpose_blocks::<S, f32x4<S>, 4>(simd, from, to),
    }
}

/// Turns blocks of `N` lines, by rounds of interleaving their first half with their second.
#[inline(always)]
fn transpose_blocks<S: Simd, V: SimdBase<S, Element = f32>, const N: usize>(
    simd: S,
    (from, from_pitch): (&[Lanes], usize),
    (to, to_pitch): (&mut [Lanes], usize),
) {
    for y in (0..LANES / N).map(|block| block * N) {
        for x in (0..LANES / N).map(|block| block * N) {
            let mut lines = [V::splat(simd, 0.0); N];
            for index in 0..N {
                lines[index] = V::from_slice(simd, &from[(y + index) * from_pitch][x..][..N]);
            }
            for _ in 0..N.ilog2() {
                let before = lines;
                for index in 0..N / 2 {
                    (lines[2 * index], lines[2 * index + 1]) =
                        before[index].interleave(before[index + N / 2]);
                }
            }
            for index in 0..N {
                lines[index].store_slice(&mut to[(x + index) * to_pitch][y..][..N]);
            }
        }
    }
}
