//! Makes a stretch a pixel at a time, where that beats a vector of pixels: for copies, and for
//! channels that fill a short vector.

use super::{Aligned, LANES, Lanes, Room};
use crate::geometry::{
    alpha::vectors::{load, straight},
    engine::Sample,
    warp::cpu::VECTOR,
};
use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use fearless_simd::{Simd, f32x4, prelude::*};
use kernels_gpu::geometry::{
    alpha::RGBA, filter::MAX_TAPS, sample::EMPTY_SUM, warp::sampler::Sampler,
};

/// Copies the pixels at `places`. Inlined, this would become gather instructions, which are slower.
#[inline(never)]
pub fn pick<T: Sample, const C: usize>(room: &Room, places: &Lanes<u16>, out: &mut Lanes<[T; C]>) {
    let bytes: &[u8] = cast_slice(room);
    for lane in 0..LANES {
        let pixel = &bytes[places[lane].into()..][..size_of::<[T; C]>()];
        cast_slice_mut(&mut out[lane]).copy_from_slice(pixel);
    }
}

/// Filters the pixels of an image whose taps begin at `places`, in rows that are `pitch` bytes apart.
#[inline(always)]
pub fn filter<V: Simd, T: Sample, S: Sampler, const C: usize, const ALPHA: bool>(
    simd: V,
    (room, pitch): (&Room, u16),
    places: &Lanes<u16>,
    fractions: &[Aligned<f32>; 3],
    out: &mut Lanes<[T; C]>,
) {
    let [mut down, mut across] = [[[0.0; LANES]; MAX_TAPS]; 2];
    for (weights, fractions) in [(&mut down, &fractions[1].0), (&mut across, &fractions[2].0)] {
        for lane in 0..LANES {
            let terms = S::terms(fractions[lane]);
            for tap in 0..S::TAPS {
                weights[tap][lane] = terms[tap];
            }
        }
    }
    let (bytes, empty): (&[u8], _) = (cast_slice(room), f32x4::splat(simd, EMPTY_SUM));
    // What a pixel spills past its channels, the next one overwrites.
    let mut sums = [0.0; RGBA * LANES];
    for lane in 0..LANES {
        let mut sum = empty;
        for y in 0..S::TAPS {
            let (start, mut row) = (places[lane].wrapping_add(pitch.wrapping_mul(y as u16)), empty);
            for x in 0..S::TAPS {
                let tap = &bytes[usize::from(start) + x * size_of::<[T; C]>()..];
                let samples: [T; RGBA] = pod_read_unaligned(&tap[..size_of::<[T; RGBA]>()]);
                let values @ [.., alpha] = load::<T, RGBA>(&samples, false);
                // One product of vectors takes half the time that `load` would for one pixel.
                let gains = if ALPHA { [alpha, alpha, alpha, 1.0] } else { [1.0; RGBA] };
                let values = f32x4::simd_from(simd, values) * f32x4::simd_from(simd, gains);
                row = add_tap::<V, T>(row, across[x][lane], values);
            }
            sum = add_tap::<V, T>(sum, down[y][lane], row);
        }
        sum.store_slice(&mut sums[lane * C..][..RGBA]);
    }
    if ALPHA {
        for pixels in sums.as_chunks_mut::<VECTOR>().0 {
            *pixels = straight(simd, (*pixels).simd_into(simd)).into();
        }
    }
    let out = out.as_flattened_mut();
    for index in 0..C * LANES {
        out[index] = T::from_f32(sums[index]);
    }
}

/// [`add_tap`](kernels_gpu::geometry::sample::add_tap) for each channel.
#[inline(always)]
fn add_tap<V: Simd, T: Sample>(sums: f32x4<V>, weight: f32, values: f32x4<V>) -> f32x4<V> {
    if !T::IS_INTEGER && weight == 0.0 { sums } else { values.mul_add(weight, sums) }
}
