//! Samples as kernels carry and filter them.

use super::Sum;
use crate::Pixel;
use cuda_std::{
    bits::byte_perm,
    math::{fma, saturate_u8, saturate_u8x4, saturate_u16},
};

/// A [`Pixel`] that can travel in words, be filtered without a conversion, and be summed exactly.
///
/// An integer's bits, read as a float, are its value times 2^-149, and a GPU multiplies such
/// subnormal numbers at full speed. So kernels filter these *raw* samples, with the weights of the
/// first axis times [`FIRST_GAIN`](Self::FIRST_GAIN) and those of the second times
/// [`SECOND_GAIN`](Self::SECOND_GAIN). Being powers of two, the gains change no result.
pub trait Sample: Pixel {
    /// The samples in a 32-bit word.
    const PER_WORD: usize = 4 / size_of::<Self>();
    /// 2^126 for integers.
    const FIRST_GAIN: f32 = if Self::IS_INTEGER { 1.0 / f32::MIN_POSITIVE } else { 1.0 };
    /// 2^23 for integers.
    const SECOND_GAIN: f32 = if Self::IS_INTEGER { 1.0 / f32::EPSILON } else { 1.0 };
    /// What a last sum starts from, so that [`truncate`](Self::truncate) rounds it to nearest.
    const BIAS: f32 = if Self::IS_INTEGER { 0.5 } else { EMPTY_SUM };
    /// Holds the sum of a block of samples, or of products of two.
    type Sum: Sum;
    /// The same for a block of at most [`SHORT_AREA`](super::downsample::SHORT_AREA) pixels.
    type ShortSum: Sum + Into<Self::Sum>;

    /// The sample's bits as a float.
    fn raw(self) -> f32;
    /// The sample with these bits.
    fn from_raw(raw: f32) -> Self;
    /// The [`raw`](Self::raw) sample at `index` in a little-endian word.
    fn unpack(word: u32, index: usize) -> f32;
    /// The sample for a sum that includes [`BIAS`](Self::BIAS). Integers saturate.
    fn truncate(sum: f32) -> Self;
    /// [`truncate`](Self::truncate)s four sums into as many words as they need.
    fn pack(sums: [f32; 4]) -> [u32; 4];
}

macro_rules! integer_sample {
    ($type:ty, $short:ty, $saturate:ident, $selectors:expr, |$sums:ident| $pack:expr) => {
        impl Sample for $type {
            type Sum = u64;
            type ShortSum = $short;

            #[inline(always)]
            fn from_raw(raw: f32) -> Self {
                raw.to_bits() as Self
            }

            #[inline(always)]
            fn raw(self) -> f32 {
                f32::from_bits(self.into())
            }

            #[inline(always)]
            fn unpack(word: u32, index: usize) -> f32 {
                f32::from_bits(match cfg!(target_os = "cuda") {
                    true => byte_perm(word, 0, $selectors[index]),
                    false => word >> (index as u32 * Self::BITS) & u32::from(Self::MAX),
                })
            }

            #[inline(always)]
            fn truncate(sum: f32) -> Self {
                $saturate(sum)
            }

            #[inline(always)]
            fn pack($sums: [f32; 4]) -> [u32; 4] {
                $pack
            }
        }
    };
}

integer_sample!(u8, u32, saturate_u8, [0x4440, 0x4441, 0x4442, 0x4443], |sums| [
    saturate_u8x4(sums),
    0,
    0,
    0
]);
integer_sample!(u16, u64, saturate_u16, [0x4410, 0x4432], |sums| {
    let [a, b, c, d] = sums.map(|sum| u32::from(saturate_u16(sum)));
    [a | b << 16, c | d << 16, 0, 0]
});

impl Sample for f32 {
    type Sum = f64;
    type ShortSum = f64;

    #[inline(always)]
    fn from_raw(raw: f32) -> Self {
        raw
    }

    #[inline(always)]
    fn raw(self) -> f32 {
        self
    }

    #[inline(always)]
    fn truncate(sum: f32) -> Self {
        sum
    }

    #[inline(always)]
    fn unpack(word: u32, _: usize) -> f32 {
        f32::from_bits(word)
    }

    #[inline(always)]
    fn pack(sums: [f32; 4]) -> [u32; 4] {
        sums.map(f32::to_bits)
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
