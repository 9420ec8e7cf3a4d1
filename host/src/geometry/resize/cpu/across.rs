//! Filters rows across, turned on their side so that it is done in whole vectors.

use super::blend::{LANES, Lanes, add_taps};
use crate::{geometry::resize::taps::Taps, vectorised};
use fearless_simd::{Simd, SimdInto, f32x16};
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
            *columns = transpose(
                simd,
                #[inline(always)]
                |row| rows[row * pitch + block],
            );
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
            for (row, values) in transpose(
                simd,
                #[inline(always)]
                |column| filtered[column],
            )
            .into_iter()
            .enumerate()
            {
                out[row * out_pitch + block] = values;
            }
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

/// Four rounds of interleaving the first half of the lines with the second turn a square over.
#[inline(always)]
fn transpose<S: Simd>(simd: S, line: impl Fn(usize) -> Lanes) -> [Lanes; LANES] {
    let mut lines: [f32x16<S>; LANES] = [[0.0; LANES].simd_into(simd); LANES];
    for index in 0..LANES {
        lines[index] = line(index).simd_into(simd);
    }
    for _ in 0..LANES.ilog2() {
        let before = lines;
        for index in 0..LANES / 2 {
            (lines[2 * index], lines[2 * index + 1]) =
                simd.interleave_f32x16(before[index], before[index + LANES / 2]);
        }
    }
    let mut turned = [Lanes::default(); LANES];
    for index in 0..LANES {
        turned[index] = lines[index].into();
    }
    turned
}
