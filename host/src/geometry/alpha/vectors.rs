//! Weighting by alpha in the CPU's vectors, which hold whole RGBA pixels.

use crate::geometry::engine::Sample;
use fearless_simd::{Simd, f32x16, prelude::*, u8x64, u32x16};
use kernels_gpu::geometry::alpha::{RGBA, premultiply};

/// The first `N` of `samples` as floats. With `alpha` they are RGBA pixels, and are premultiplied.
#[inline(always)]
pub fn load<T: Sample, const N: usize>(samples: &[T], alpha: bool) -> [f32; N] {
    let (samples, mut values) = (&samples[..N], [0.0; N]);
    for lane in 0..N {
        values[lane] = samples[lane].to_f32();
    }
    for pixel in values.as_chunks_mut::<RGBA>().0.iter_mut().filter(|_| alpha) {
        let [red, green, blue, alpha] = *pixel;
        let [red, green, blue] = [red, green, blue].map(|colour| premultiply(colour, Some(alpha)));
        *pixel = [red, green, blue, alpha];
    }
    values
}

/// Each colour's alpha, and 1 for an alpha itself.
#[inline(always)]
pub fn alphas<S: Simd>(simd: S, pixels: f32x16<S>) -> f32x16<S> {
    let channels = u32x16::block_splat([0, 1, 2, 3].simd_into(simd));
    let last: u8x64<S> = u32x16::splat(simd, u32::from_ne_bytes([12, 13, 14, 15])).bitcast();
    channels.simd_eq(3).select(f32x16::splat(simd, 1.0), pixels.swizzle_dyn_within_blocks(last))
}

/// [`unpremultiply`](kernels_gpu::geometry::alpha::unpremultiply), short of rounding.
#[inline(always)]
pub fn straight<S: Simd>(simd: S, pixels: f32x16<S>) -> f32x16<S> {
    let alphas = alphas(simd, pixels);
    alphas.simd_le(0.0).select(f32x16::splat(simd, 0.0), pixels / alphas)
}
