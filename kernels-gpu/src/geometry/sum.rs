//! Exact sums of samples, and their means.

use super::sample::Sample;
use core::ops::{Add, Mul};
use cuda_std::{
    math::{approx_recip, fma, saturate_u16},
    warp::WarpShuffleValue,
};

/// A number that holds the sum of a block of samples, or of products of two.
pub trait Sum:
    Default + Add<Output = Self> + Mul<Output = Self> + WarpShuffleValue + Send + 'static
{
    /// A [raw](Sample::raw) sample as a term.
    fn term(raw: f32) -> Self;
    /// A count of samples, as the weight of their sum.
    fn count(count: usize) -> Self;
    /// The sum over its `weight`, rounded to nearest, or 0 if the weight is 0 or less.
    fn mean<T: Sample>(self, weight: Self) -> T;
}

macro_rules! integer_sums {
    ($($type:ty),*) => {$(
        impl Sum for $type {
            #[inline(always)]
            fn term(raw: f32) -> Self {
                raw.to_bits().into()
            }

            #[inline(always)]
            fn count(count: usize) -> Self {
                count as Self
            }

            #[inline(always)]
            fn mean<T: Sample>(self, weight: Self) -> T {
                // Integer division is slow. A quotient of 16 bits, estimated in `f32` and rounded to
                // nearest, is right or one too high. Where the weight is 0, so is the sum.
                let total = self + weight / 2;
                let guess = saturate_u16(fma(total as f32, approx_recip(weight.max(1) as f32), 0.5));
                let is_high = Self::from(guess) * weight > total;
                T::from_raw(f32::from_bits(u32::from(guess) - u32::from(is_high)))
            }
        }
    )*};
}
integer_sums!(u32, u64);

impl Sum for f64 {
    #[inline(always)]
    fn term(raw: f32) -> Self {
        raw.into()
    }

    #[inline(always)]
    fn count(count: usize) -> Self {
        count as Self
    }

    #[inline(always)]
    fn mean<T: Sample>(self, weight: Self) -> T {
        T::from_raw(if weight <= 0.0 { 0.0 } else { (self / weight) as f32 })
    }
}
