//! What a pixel has gathered from its pairs.

use cuda_std::{
    atomic::atomic_fetch_add_relaxed_f32_device,
    math::fma,
    memory::{load_wide, store_wide},
};

/// A pixel's sum of weights and, for each of `C` channels, its sum of weighted differences.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sums<const C: usize> {
    /// The sum of weights.
    pub weight: f32,
    /// The sums of weight times difference.
    pub moments: [f32; C],
}

impl<const C: usize> Sums<C> {
    /// The sums of no pairs.
    pub const ZERO: Self = Self { weight: 0.0, moments: [0.0; C] };

    /// Adds a pair whose other pixel is `sign` times `difference` away in value.
    #[inline(always)]
    pub fn pull(&mut self, weight: f32, sign: f32, difference: [f32; C]) {
        self.weight += weight;
        for channel in 0..C {
            self.moments[channel] = fma(weight, sign * difference[channel], self.moments[channel]);
        }
    }

    /// Adds the pairs of `other`.
    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.weight += other.weight;
        for channel in 0..C {
            self.moments[channel] += other.moments[channel];
        }
    }

    /// Reads entry `index` of an array, in one instruction.
    ///
    /// # Safety
    /// The entry exists, and `array` is aligned to an entry's size.
    #[inline(always)]
    pub unsafe fn load(array: *const f32, index: usize) -> Self {
        // SAFETY: the caller vouches for the entry.
        unsafe { load_wide(array.cast::<Self>().add(index)) }
    }

    /// Writes entry `index` of an array, in one instruction.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub unsafe fn store(self, array: *mut f32, index: usize) {
        // SAFETY: the caller vouches for the entry.
        unsafe { store_wide(array.cast::<Self>().add(index), self) }
    }

    /// Adds to entry `index` of an array in global memory, without waiting to read it.
    ///
    /// # Safety
    /// The entry exists. Only one thread of a launch adds to it, or the order would vary.
    #[inline(always)]
    pub unsafe fn add_to(self, array: *mut f32, index: usize) {
        // SAFETY: the caller vouches for the entry.
        unsafe {
            let entry = array.add(index * (C + 1));
            atomic_fetch_add_relaxed_f32_device(entry, self.weight);
            for channel in 0..C {
                atomic_fetch_add_relaxed_f32_device(entry.add(1 + channel), self.moments[channel]);
            }
        }
    }
}
