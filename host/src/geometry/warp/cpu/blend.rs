//! Sums the gathered taps of a stretch.

use super::{Aligned, LANES, Lanes, Stretch, VECTOR, gather::Gathered};
use crate::{geometry::engine::Sample, vectorised};
use fearless_simd::{Simd, f32x16, prelude::*, u32x16};
use kernels_gpu::geometry::{alpha::unpremultiply, sample::EMPTY_SUM};

const VECTORS: usize = LANES / VECTOR;

/// Fills `out` with the pixels of the stretch. With `alpha`, the last channel weights the others.
pub fn blend<T: Sample>(
    stretch: &Stretch,
    gathered: &Gathered,
    channels: usize,
    alpha: bool,
    out: &mut [T],
) {
    vectorised!(|simd| {
        // Alpha goes first, for the colours to be divided by.
        let mut alphas: Option<Lanes<f32>> = None;
        for channel in (0..channels).rev() {
            let sums = sums::<_, T>(simd, stretch, gathered, [channel, channels], alphas.is_some());
            let mut samples = [T::default(); LANES];
            match alphas {
                Some(alphas) => (0..LANES)
                    .for_each(|lane| samples[lane] = unpremultiply(sums[lane], Some(alphas[lane]))),
                None => (0..LANES).for_each(|lane| samples[lane] = T::from_f32(sums[lane])),
            }
            if alpha && alphas.is_none() {
                alphas = Some(sums);
            }
            if channels == 1 {
                out.copy_from_slice(&samples[..out.len()]);
            } else {
                out[channel..]
                    .iter_mut()
                    .step_by(channels)
                    .zip(&samples)
                    .for_each(|(out, &sample)| *out = sample);
            }
        }
    });
}

/// The weighted sums of one of so many channels. Sums in a vector type stay in registers.
#[inline(always)]
fn sums<S: Simd, T: Sample>(
    simd: S,
    stretch: &Stretch,
    gathered: &Gathered,
    [channel, channels]: [usize; 2],
    premultiplies: bool,
) -> Lanes<f32> {
    let (taps, empty) = (stretch.taps, [f32x16::splat(simd, EMPTY_SUM); VECTORS]);
    let (mut sums, mut first) = (empty, 0);
    for (row, weights) in stretch.rows.iter().enumerate() {
        let (words, mut along) = (gathered.row(row), empty);
        for (x, weights) in stretch.columns[first..first + taps].iter().enumerate() {
            let mut values = samples::<S, T>(simd, words, x * channels + channel);
            if premultiplies {
                let alphas = samples::<S, T>(simd, words, (x + 1) * channels - 1);
                for vector in 0..VECTORS {
                    values[vector] *= alphas[vector];
                }
            }
            add_taps::<S, T>(simd, &mut along, weights, values);
        }
        add_taps::<S, T>(simd, &mut sums, weights, along);
        first = if first + taps < stretch.columns.len() { first + taps } else { 0 };
    }
    let mut lanes = [0.0; LANES];
    for vector in 0..VECTORS {
        sums[vector].store_slice(&mut lanes[vector * VECTOR..][..VECTOR]);
    }
    lanes
}

/// The sample at `index` in each lane's `words`.
#[inline(always)]
fn samples<S: Simd, T: Sample>(
    simd: S,
    words: &[Aligned<u32>],
    index: usize,
) -> [f32x16<S>; VECTORS] {
    let (words, bits) = (&words[index / T::PER_WORD].0, 8 * size_of::<T>());
    let mut values = [f32x16::splat(simd, 0.0); VECTORS];
    for vector in 0..VECTORS {
        let words = u32x16::from_slice(simd, &words[vector * VECTOR..][..VECTOR]);
        let whole = (words >> (index % T::PER_WORD * bits) as u32) & T::WHITE as u32;
        values[vector] =
            if T::IS_INTEGER { simd.cvt_f32_i32x16(whole.bitcast()) } else { words.bitcast() };
    }
    values
}

/// [`add_tap`](kernels_gpu::geometry::sample::add_tap) for each lane.
#[inline(always)]
fn add_taps<S: Simd, T: Sample>(
    simd: S,
    sums: &mut [f32x16<S>; VECTORS],
    weights: &Aligned<f32>,
    values: [f32x16<S>; VECTORS],
) {
    for vector in 0..VECTORS {
        let weights = f32x16::from_slice(simd, &weights.0[vector * VECTOR..][..VECTOR]);
        let added = weights.mul_add(values[vector], sums[vector]);
        sums[vector] =
            if T::IS_INTEGER { added } else { weights.simd_eq(0.0).select(sums[vector], added) };
    }
}
