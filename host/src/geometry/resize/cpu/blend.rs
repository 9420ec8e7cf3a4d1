//! Weighted sums of rows, which also convert their type.

use crate::{
    array::parts::rows_of,
    geometry::{
        alpha::vectors::{alphas, load, straight},
        engine::Sample,
    },
    vectorised,
};
use fearless_simd::{Simd, f32x16, prelude::*};
use kernels_gpu::geometry::sample::EMPTY_SUM;
use ndarray::ArrayViewMut2;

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

/// Rows that start `pitch` samples apart. The taps of a sum are `stride` apart.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub samples: &'a [T],
    pub pitch: usize,
    pub stride: usize,
}

/// A weighted sum of rows: the first, and the weights from there on.
pub type Blend<'a> = (usize, &'a [f32]);

/// Fills a row of `out` with each of the `blends`.
pub fn blend_rows<I: Sample, O: Sample>(
    rows: Rows<I>,
    blends: &[Blend],
    alpha: Alpha,
    mut out: ArrayViewMut2<O>,
) {
    let (len, stride) = (out.ncols(), rows.stride);
    vectorised!(|simd| {
        let jobs = blends.iter().zip(rows_of(&mut out));
        macro_rules! each_row {
            ($vectors:expr, $alpha:expr) => {
                for (&(row, weights), out) in jobs {
                    let rows = &rows.samples[row * rows.pitch..];
                    blend_runs::<_, _, _, { $vectors }>(simd, rows, stride, weights, $alpha, out);
                }
            };
        }
        match (len / LANES, alpha) {
            (0, _) => {
                for (&(row, weights), out) in jobs {
                    blend_short(
                        simd,
                        &rows.samples[row * rows.pitch..],
                        stride,
                        weights,
                        alpha,
                        out,
                    );
                }
            }
            (RUN.., Alpha::Ignored) => each_row!(RUN, Alpha::Ignored),
            (RUN.., Alpha::Multiplied) => each_row!(RUN, Alpha::Multiplied),
            (_, Alpha::Ignored) => each_row!(1, Alpha::Ignored),
            _ => each_row!(1, alpha),
        }
    });
}

/// One row of at least `N` vectors, so many at a time.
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

/// One row of less than a vector. The samples after it fill the spare lanes.
#[inline(always)]
fn blend_short<S: Simd, I: Sample, O: Sample>(
    simd: S,
    rows: &[I],
    stride: usize,
    weights: &[f32],
    alpha: Alpha,
    out: &mut [O],
) {
    let padded: Vec<I>;
    let (rows, stride) = if rows.len() >= (weights.len() - 1) * stride + LANES {
        (rows, stride)
    } else {
        padded = pad(rows, stride, weights.len());
        (&padded[..], LANES)
    };
    let mut whole = [O::default(); LANES];
    blend_run::<S, I, O, 1>(simd, rows, stride, weights, alpha, &mut whole);
    out.copy_from_slice(&whole[..out.len()]);
}

/// A vector from each of `count` rows, with zeros for what lies past the end.
#[cold]
fn pad<T: Sample>(rows: &[T], stride: usize, count: usize) -> Vec<T> {
    let sample = |index| rows.get(index / LANES * stride + index % LANES).copied();
    (0..count * LANES).map(|index| sample(index).unwrap_or_default()).collect()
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
                let values: f32x16<S> =
                    load::<I, LANES>(&samples[vector * LANES..], false).simd_into(simd);
                let values =
                    if alpha == Alpha::Multiplied { values * alphas(simd, values) } else { values };
                sums[vector] = add_taps(simd, sums[vector], weight, values.into());
            }
        }
    }
    let mut results = [Lanes::default(); N];
    for vector in 0..N {
        results[vector] = sums[vector].into();
        if alpha == Alpha::Divided {
            results[vector] = (straight(simd, sums[vector]) + O::BIAS).into();
        }
    }
    for (out, &sum) in out[..N * LANES].iter_mut().zip(results.as_flattened()) {
        *out = O::truncate(sum);
    }
}

/// `sums + weight * values`, for a weight that is not zero. Sums in a vector type stay in registers.
#[inline(always)]
pub fn add_taps<S: Simd>(simd: S, sums: f32x16<S>, weight: f32, values: Lanes) -> f32x16<S> {
    simd.mul_add_f32x16(simd.splat_f32x16(weight), values.simd_into(simd), sums)
}
