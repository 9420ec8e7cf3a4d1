//! Arrays whose type is known only at run time, so that one kernel serves them all.

use cuda_std::memory::{load_global_8, load_global_16, load_global_32};

/// Evenly spaced values in global memory: pixels of one channel, or a table of moments.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Samples {
    start: *const u8,
    /// The bytes in a value, which tell the three types of pixel apart.
    size: u32,
    /// The bytes from one value to the next.
    pub(super) stride: usize,
}

impl Samples {
    /// Every `step`-th value from `start` on.
    #[inline(always)]
    pub fn new<T>(start: *const T, step: usize) -> Self {
        Self { start: start.cast(), size: size_of::<T>() as u32, stride: step * size_of::<T>() }
    }

    /// Whether the values are `u8`, `u16` or `f32`.
    pub fn are_pixels(&self) -> bool {
        self.size <= 4
    }

    /// The values that follow the first `count`.
    #[inline(always)]
    pub fn after(self, count: usize) -> Self {
        Self { start: self.address(count), ..self }
    }

    /// The values of the channel that starts `samples` on from these.
    pub fn beside(self, samples: usize) -> Self {
        Self { start: self.start.wrapping_add(samples * self.size as usize), ..self }
    }

    /// Where value `index` lies.
    #[inline(always)]
    pub fn address(&self, index: usize) -> *const u8 {
        self.start.wrapping_add(index * self.stride)
    }

    /// Reads pixels, all of which are in flight at once.
    ///
    /// # Safety
    /// The values are pixels, and each address is that of one.
    #[inline(always)]
    pub(super) unsafe fn read<const N: usize>(&self, addresses: [*const u8; N]) -> [f32; N] {
        /// From this float on, the low bits count in ones.
        const WHOLE: f32 = (1 << 23) as f32;
        // SAFETY: the caller's conditions.
        let words: [u32; N] = unsafe {
            match self.size {
                1 => core::array::from_fn(|k| load_global_8(addresses[k])),
                2 => core::array::from_fn(|k| load_global_16(addresses[k].cast())),
                _ => core::array::from_fn(|k| load_global_32(addresses[k].cast())),
            }
        };
        let bias = if self.size < 4 { WHOLE } else { 0.0 };
        core::array::from_fn(|k| f32::from_bits(words[k] | bias.to_bits()) - bias)
    }

    /// Reads one pixel.
    ///
    /// # Safety
    /// The values are pixels, and reach `index`.
    #[inline(always)]
    pub(super) unsafe fn pixel(&self, index: usize) -> f32 {
        // SAFETY: the caller's conditions.
        unsafe { self.read([self.address(index)])[0] }
    }
}
