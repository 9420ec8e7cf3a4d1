//! Weighting by alpha in the CPU's vectors, each of which holds four RGBA pixels.

use fearless_simd::{Simd, f32x16, prelude::*, u8x64, u32x16};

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
