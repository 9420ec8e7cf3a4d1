//! The two vectorised loops of a fused pass.

use crate::{
    geometry::{engine::Sample, resize::taps::Taps},
    vectorised,
};
use fearless_simd::{Simd, SimdInto, f32x16};
use kernels_gpu::geometry::sample::{EMPTY_SUM, add_tap};
use std::ops::Range;

/// The rows that are filtered across together, one in each lane of a vector.
pub const LANES: usize = 16;

/// The samples of one column of [`LANES`] rows, or of a row in as many columns.
pub type Lanes = [f32; LANES];

/// The vectors that are summed down together, to hide the latency of each.
const RUN: usize = 4;

/// Fills `out` with the weighted sum of the rows that start at `rows`, `stride` apart.
pub fn blend_rows<I: Sample, O: Sample>(rows: &[I], stride: usize, weights: &[f32], out: &mut [O]) {
    vectorised!(|simd| match out.len().checked_sub(RUN * LANES) {
        // The last run overlaps the one before, rather than being short.
        Some(last) => {
            for run in 0..out.len().div_ceil(RUN * LANES) {
                let start = last.min(run * RUN * LANES);
                blend_run(simd, &rows[start..], stride, weights, &mut out[start..]);
            }
        }
        None => {
            for (start, out) in out.iter_mut().enumerate() {
                let add = |sum, (tap, &weight): (usize, _)| {
                    add_tap::<I>(sum, weight, rows[start + tap * stride].to_f32())
                };
                *out = O::truncate(weights.iter().enumerate().fold(O::BIAS, add));
            }
        }
    });
}

#[inline(always)]
fn blend_run<S: Simd, I: Sample, O: Sample>(
    simd: S,
    rows: &[I],
    stride: usize,
    weights: &[f32],
    out: &mut [O],
) {
    let mut sums = [simd.splat_f32x16(O::BIAS); RUN];
    for (tap, &weight) in weights.iter().enumerate() {
        if weight != 0.0 {
            let samples = &rows[tap * stride..][..RUN * LANES];
            for vector in 0..RUN {
                let mut values = Lanes::default();
                for lane in 0..LANES {
                    values[lane] = samples[vector * LANES + lane].to_f32();
                }
                sums[vector] = add_taps(simd, sums[vector], weight, values);
            }
        }
    }
    let sums: [Lanes; RUN] = std::array::from_fn(|vector| sums[vector].into());
    for (out, &sum) in out[..RUN * LANES].iter_mut().zip(sums.as_flattened()) {
        *out = O::truncate(sum);
    }
}

/// [`add_tap`] in each lane, for a weight that is not zero. Sums in a vector type stay in registers.
#[inline(always)]
fn add_taps<S: Simd>(simd: S, sums: f32x16<S>, weight: f32, values: Lanes) -> f32x16<S> {
    simd.mul_add_f32x16(simd.splat_f32x16(weight), values.simd_into(simd), sums)
}

/// Filters [`LANES`] rows across. `rows` starts at the first tap of `pixels`, and `out` at their
/// first sample. `columns` is scratch space, with room for either.
pub fn filter_across(
    rows: &[Lanes],
    out: &mut [Lanes],
    columns: &mut [Lanes],
    taps: &Taps,
    pixels: Range<usize>,
    channels: usize,
) {
    let (blocks, out_blocks, origin) =
        (rows.len() / LANES, out.len() / LANES, taps.of(pixels.start).0);
    let (columns, filtered) = columns.split_at_mut(rows.len());
    vectorised!(|simd| {
        for (block, columns) in columns.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            *columns = transpose(
                simd,
                #[inline(always)]
                |row| rows[row * blocks + block],
            );
        }
        for (x, filtered) in pixels.clone().zip(filtered.chunks_exact_mut(channels)) {
            let (first, weights) = taps.of(x);
            let columns = &columns[(first - origin) * channels..];
            match filtered {
                [_, _, _] => filter_pixel::<_, 3>(simd, columns, 3, weights, filtered),
                [_, _, _, _] => filter_pixel::<_, 4>(simd, columns, 4, weights, filtered),
                _ => {
                    for (channel, filtered) in filtered.chunks_exact_mut(1).enumerate() {
                        filter_pixel::<_, 1>(
                            simd,
                            &columns[channel..],
                            channels,
                            weights,
                            filtered,
                        );
                    }
                }
            }
        }
        for (block, filtered) in filtered[..out.len()].as_chunks::<LANES>().0.iter().enumerate() {
            for (row, values) in transpose(
                simd,
                #[inline(always)]
                |column| filtered[column],
            )
            .into_iter()
            .enumerate()
            {
                out[row * out_blocks + block] = values;
            }
        }
    });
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
