//! Loading, summing and storing samples.

use crate::Pixel;
use core::ops::{Add, Mul};
use cuda_std::{
    bits::byte_perm,
    math::{fma, saturate_u8x4},
    memory::{load_wide, store_wide},
    warp::WarpShuffleValue,
};

/// A [`Pixel`] that can travel in words and be summed exactly.
pub trait Sample: Pixel {
    /// The samples in a 32-bit word.
    const PER_WORD: usize = 4 / size_of::<Self>();
    /// Holds the sum of a block of samples, or of products of two.
    type Sum: Default + Add<Output = Self::Sum> + Mul<Output = Self::Sum> + WarpShuffleValue;

    /// The value of the sample at `index` in a little-endian word.
    fn unpack(word: u32, index: usize) -> f32;
    /// Four values as samples, in as many words as they need.
    fn pack(values: [f32; 4]) -> [u32; 4];
    /// The sample as a term of a block's sum.
    fn term(self) -> Self::Sum;
    /// A count of samples, as the weight of their sum.
    fn count(count: usize) -> Self::Sum;
    /// `total / weight` rounded to nearest, or 0 if the weight is 0 or less.
    fn mean(total: Self::Sum, weight: Self::Sum) -> Self;
}

macro_rules! integer_sample {
    ($type:ty, $selectors:expr, |$values:ident| $pack:expr) => {
        impl Sample for $type {
            type Sum = u64;

            #[inline(always)]
            fn unpack(word: u32, index: usize) -> f32 {
                if cfg!(target_os = "cuda") {
                    // Setting the sample in the mantissa of 2^23 spares the half-rate conversion.
                    const POWER: f32 = 8_388_608.0;
                    f32::from_bits(byte_perm(word, POWER.to_bits(), $selectors[index])) - POWER
                } else {
                    (word >> (index as u32 * Self::BITS) & u32::from(Self::MAX)) as i32 as f32
                }
            }

            #[inline(always)]
            fn pack($values: [f32; 4]) -> [u32; 4] {
                $pack
            }

            #[inline(always)]
            fn term(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn count(count: usize) -> u64 {
                count as u64
            }

            #[inline(always)]
            fn mean(total: u64, weight: u64) -> Self {
                (total + weight / 2).checked_div(weight).unwrap_or(0) as Self
            }
        }
    };
}

integer_sample!(u8, [0x7440, 0x7441, 0x7442, 0x7443], |values| {
    [saturate_u8x4(values.map(|value| value + 0.5)), 0, 0, 0]
});
integer_sample!(u16, [0x7410, 0x7432], |values| {
    let [a, b, c, d] = values.map(|value| u32::from(u16::from_f32(value)));
    [a | b << 16, c | d << 16, 0, 0]
});

impl Sample for f32 {
    type Sum = f64;

    #[inline(always)]
    fn unpack(word: u32, _: usize) -> f32 {
        f32::from_bits(word)
    }

    #[inline(always)]
    fn pack(values: [f32; 4]) -> [u32; 4] {
        values.map(f32::to_bits)
    }

    #[inline(always)]
    fn term(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn count(count: usize) -> f64 {
        count as f64
    }

    #[inline(always)]
    fn mean(total: f64, weight: f64) -> Self {
        if weight <= 0.0 { 0.0 } else { (total / weight) as f32 }
    }
}

/// The only number that adding leaves everything as it is, a negative zero included.
pub const EMPTY_SUM: f32 = -0.0;

/// `sum + weight * value`, where `value` comes from samples of type `T`.
///
/// A tap of weight zero is not used, so that it cannot spread NaN or infinity.
#[inline(always)]
pub fn add_tap<T: Sample>(sum: f32, weight: f32, value: f32) -> f32 {
    if !T::IS_INTEGER && weight == 0.0 { sum } else { fma(weight, value, sum) }
}

/// Whether rows of `row_len` samples from `start` on can all be accessed four samples at a time.
#[inline(always)]
pub fn in_quads<T>(start: *const T, row_len: usize) -> bool {
    row_len.is_multiple_of(4) && start.addr().is_multiple_of(4 * size_of::<T>())
}

/// Reads four samples with one instruction, as words for [`Sample::unpack`].
///
/// # Safety
/// `from` points to four samples and is aligned to their size together.
#[inline(always)]
pub unsafe fn read_quad<T: Sample>(from: *const T) -> [u32; 4] {
    // SAFETY: each arm reads the four samples and no more.
    unsafe {
        match size_of::<T>() {
            1 => [load_wide(from.cast()), 0, 0, 0],
            2 => {
                let [low, high] = load_wide(from.cast());
                [low, high, 0, 0]
            }
            _ => load_wide(from.cast()),
        }
    }
}

/// Writes four values as samples with one instruction.
///
/// # Safety
/// As for [`read_quad`].
#[inline(always)]
pub unsafe fn write_quad<T: Sample>(to: *mut T, values: [f32; 4]) {
    let words = T::pack(values);
    // SAFETY: each arm writes the four samples and no more.
    unsafe {
        match size_of::<T>() {
            1 => store_wide(to.cast(), words[0]),
            2 => store_wide(to.cast(), [words[0], words[1]]),
            _ => store_wide(to.cast(), words),
        }
    }
}
