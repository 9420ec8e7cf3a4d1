//! The two vectorised loops of a fused pass.

use crate::{
    geometry::{engine::Sample, resize::taps::Taps},
    vectorised,
};
use fearless_simd::{Simd, SimdInto, f32x16};
use kernels_gpu::geometry::{
    alpha::{RGBA, premultiply, unpremultiply},
    sample::{EMPTY_SUM, add_tap},
};
use std::ops::Range;

/// The rows that are filtered across together, one in each lane of a vector.
pub const LANES: usize = 16;

/// The samples of one column of [`LANES`] rows, or of a row in as many columns.
pub type Lanes = [f32; LANES];

/// The vectors that are summed down together, to hide the latency of each.
const RUN: usize = 4;

/// What blending rows does about the alpha of RGBA pixels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alpha {
    Ignored,
    /// Colours are multiplied by it before the sum.
    Multiplied,
    /// Colours are divided by it after the sum.
    Divided,
}

/// The first `N` of `samples` as floats. With `alpha` they are RGBA pixels, and are premultiplied.
#[inline(always)]
pub fn load<T: Sample, const N: usize>(samples: &[T], alpha: bool) -> [f32; N] {
    let (samples, mut values) = (&samples[..N], [0.0; N]);
    for lane in 0..N {
        values[lane] = samples[lane].to_f32();
    }
    if alpha && N >= RGBA {
        let straight = values;
        for lane in 0..N {
            values[lane] = premultiply(straight[lane], Some(alpha_of(&straight, lane)));
        }
    }
    values
}

/// The alpha of the colour at `lane` among RGBA pixels, and 1 for an alpha itself.
#[inline(always)]
fn alpha_of<const N: usize>(values: &[f32; N], lane: usize) -> f32 {
    if lane % RGBA == RGBA - 1 { 1.0 } else { values[lane | (RGBA - 1)] }
}

/// Fills `out` with the weighted sum of the rows that start at `rows`, `stride` apart.
pub fn blend_rows<I: Sample, O: Sample>(
    rows: &[I],
    stride: usize,
    weights: &[f32],
    alpha: Alpha,
    out: &mut [O],
) {
    vectorised!(|simd| match (out.len() / LANES, alpha) {
        (0, _) => blend_samples(rows, stride, weights, alpha, out),
        (RUN.., Alpha::Ignored) =>
            blend_runs::<_, _, _, RUN>(simd, rows, stride, weights, Alpha::Ignored, out),
        _ => blend_runs::<_, _, _, 1>(simd, rows, stride, weights, alpha, out),
    });
}

/// [`blend_rows`] `N` vectors at a time.
#[inline(always)]
fn blend_runs<S: Simd, I: Sample, O: Sample, const N: usize>(
    simd: S,
    rows: &[I],
    stride: usize,
    weights: &[f32],
    alpha: Alpha,
    out: &mut [O],
) {
    // The last run overlaps the one before, rather than being short.
    for run in 0..out.len().div_ceil(N * LANES) {
        let start = (out.len() - N * LANES).min(run * N * LANES);
        blend_run::<S, I, O, N>(simd, &rows[start..], stride, weights, alpha, &mut out[start..]);
    }
}

/// [`blend_rows`] a sample at a time.
#[inline(always)]
fn blend_samples<I: Sample, O: Sample>(
    rows: &[I],
    stride: usize,
    weights: &[f32],
    alpha: Alpha,
    out: &mut [O],
) {
    for (index, out) in out.iter_mut().enumerate() {
        let sum = |start: f32, index: usize, alpha_index: Option<usize>| {
            weights.iter().enumerate().fold(start, |sum, (tap, &weight)| {
                let sample = |index: usize| rows[tap * stride + index];
                add_tap::<I>(sum, weight, premultiply(sample(index), alpha_index.map(sample)))
            })
        };
        let alpha_index = Some(index | (RGBA - 1)).filter(|&last| last != index);
        *out = match alpha {
            Alpha::Ignored => O::truncate(sum(O::BIAS, index, None)),
            Alpha::Multiplied => O::truncate(sum(O::BIAS, index, alpha_index)),
            Alpha::Divided => unpremultiply(
                sum(EMPTY_SUM, index, None),
                alpha_index.map(|index| sum(EMPTY_SUM, index, None)),
            ),
        };
    }
}

#[inline(always)]
fn blend_run<S: Simd, I: Sample, O: Sample, const N: usize>(
    simd: S,
    rows: &[I],
    stride: usize,
    weights: &[f32],
    alpha: Alpha,
    out: &mut [O],
) {
    let mut sums =
        [simd.splat_f32x16(if alpha == Alpha::Divided { EMPTY_SUM } else { O::BIAS }); N];
    for (tap, &weight) in weights.iter().enumerate() {
        if weight != 0.0 {
            let samples = &rows[tap * stride..][..N * LANES];
            for vector in 0..N {
                let values = load(&samples[vector * LANES..], alpha == Alpha::Multiplied);
                sums[vector] = add_taps(simd, sums[vector], weight, values);
            }
        }
    }
    let mut sums: [Lanes; N] = std::array::from_fn(|vector| sums[vector].into());
    if alpha == Alpha::Divided {
        for sums in &mut sums {
            let premultiplied = *sums;
            for lane in 0..LANES {
                let straight: f32 = unpremultiply(sums[lane], Some(alpha_of(&premultiplied, lane)));
                sums[lane] = straight + O::BIAS;
            }
        }
    }
    for (out, &sum) in out[..N * LANES].iter_mut().zip(sums.as_flattened()) {
        *out = O::truncate(sum);
    }
}

/// `sums + weight * values`, for a weight that is not zero. Sums in a vector type stay in registers.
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
