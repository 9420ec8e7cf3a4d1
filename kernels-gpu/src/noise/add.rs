//! Gaussian noise that depends only on the seed and on a sample's index.

use super::gaussian;
use crate::Pixel;
use cuda_std::{
    kernel,
    math::fma,
    memory::{load_wide, store_wide},
    thread,
};
use rand_core::{RngCore, SeedableRng};

#[cfg(target_os = "cuda")]
use gpu_rand::xoroshiro::SplitMix64;
#[cfg(not(target_os = "cuda"))]
use rand_xoshiro::SplitMix64;

/// The consecutive samples that are drawn together.
pub const GROUP: usize = 16;

/// What SplitMix64 adds to its state for one group, so a thread can jump to its own.
const GROUP_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(GROUP as u64 / 2);

/// The noise of one call.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Noise {
    sigma: f32,
    stream_start: u64,
}

impl Noise {
    /// The seed is hashed, or the next seed's noise would be this one's, shifted by some groups.
    pub fn new(sigma: f32, seed: u64) -> Self {
        Self { sigma, stream_start: SplitMix64::seed_from_u64(seed).next_u64() }
    }

    /// Adds the noise of the group numbered `group` to its samples.
    #[inline(always)]
    pub fn add<T: Pixel>(self, group: usize, mut samples: [T; GROUP]) -> [T; GROUP] {
        let state = self.stream_start.wrapping_add(GROUP_STRIDE.wrapping_mul(group as u64));
        let mut generator = SplitMix64::seed_from_u64(state);
        let bits: [u64; GROUP / 2] = core::array::from_fn(|_| generator.next_u64());
        let mut normal = [0.0; GROUP];
        for index in 0..GROUP / 2 {
            [normal[index], normal[index + GROUP / 2]] = gaussian::pair(bits[index]);
        }
        for index in 0..GROUP {
            samples[index] = T::from_f32(fma(self.sigma, normal[index], samples[index].to_f32()));
        }
        samples
    }
}

/// Writes `image` plus `noise` to `out`.
///
/// # Safety
/// Both hold `len` samples and are aligned to 16 bytes. There is a thread for each [`GROUP`].
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn add_noise<T: Pixel>(image: *const T, out: *mut T, len: usize, noise: Noise) {
    let group = thread::index_x();
    let start = group * GROUP;
    let whole = start + GROUP <= len;
    // SAFETY: a whole group is aligned and inside both arrays; in any other, each index is tested.
    unsafe {
        let samples = match whole {
            true => load_wide(image.add(start).cast()),
            false => core::array::from_fn(|i| {
                if start + i < len { *image.add(start + i) } else { T::default() }
            }),
        };
        let noisy = noise.add(group, samples);
        if whole {
            store_wide(out.add(start).cast(), noisy);
            return;
        }
        for i in 0..GROUP {
            if start + i < len {
                *out.add(start + i) = noisy[i];
            }
        }
    }
}
