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

/// Fills `out` with the weighted sum of the rows that start at `rows`, `stride` apart.
pub fn blend_rows<I: Sample, O: Sample>(rows: &[I], stride: usize, weights: &[f32], out: &mut [O]) {
    const WIDE: usize = 4 * LANES;
    vectorised!(|_| match out.len().checked_sub(WIDE) {
        // The last run overlaps the one before, rather than being short.
        Some(last) => {
            for run in 0..out.len().div_ceil(WIDE) {
                let start = last.min(run * WIDE);
                blend_run::<I, O, WIDE>(&rows[start..], stride, weights, &mut out[start..]);
            }
        }
        None => {
            for start in 0..out.len() {
                blend_run::<I, O, 1>(&rows[start..], stride, weights, &mut out[start..]);
            }
        }
    });
}

#[inline(always)]
fn blend_run<I: Sample, O: Sample, const N: usize>(
    rows: &[I],
    stride: usize,
    weights: &[f32],
    out: &mut [O],
) {
    let mut sums = [EMPTY_SUM; N];
    for (tap, &weight) in weights.iter().enumerate() {
        if weight != 0.0 {
            let samples = &rows[tap * stride..][..N];
            for lane in 0..N {
                sums[lane] = add_tap::<I>(sums[lane], weight, samples[lane].to_f32());
            }
        }
    }
    let out = &mut out[..N];
    for lane in 0..N {
        out[lane] = O::from_f32(sums[lane]);
    }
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
            for (channel, filtered) in filtered.iter_mut().enumerate() {
                let mut sums = [EMPTY_SUM; LANES];
                for (tap, &weight) in weights.iter().enumerate() {
                    let values = columns[tap * channels + channel];
                    for lane in 0..LANES {
                        sums[lane] = add_tap::<f32>(sums[lane], weight, values[lane]);
                    }
                }
                *filtered = sums;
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
