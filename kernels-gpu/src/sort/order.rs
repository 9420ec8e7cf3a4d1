//! The one order of keys, as a map from their bits to unsigned integers.

use super::from_fn;
use crate::array::DType;
use core::ops::{BitXor, Shr, Sub};
use cuda_std::warp::WarpShuffleValue;

/// What holds a key or a value in registers and shared memory. Narrower elements are zero-extended.
pub trait Word: Copy + Send + Sync + 'static {
    /// The low bits of `bits`.
    fn truncate(bits: u64) -> Self;
    /// The word, zero-extended.
    fn widen(self) -> u64;
}

/// The value of a key that is sorted alone.
#[derive(Clone, Copy, Debug)]
pub struct Nothing;

impl Word for Nothing {
    #[inline(always)]
    fn truncate(_: u64) -> Self {
        Self
    }

    #[inline(always)]
    fn widen(self) -> u64 {
        0
    }
}

/// A [`Word`] that can hold a key.
pub trait KeyWord:
    Word + Ord + WarpShuffleValue + BitXor<Output = Self> + Sub<Output = Self> + Shr<u32, Output = Self>
{
    /// The greatest word.
    const MAX: Self;

    /// The place of the float with these bits, once `flip` has set its sign for the direction.
    fn float_ordinal(self, flip: Self) -> Self;

    /// The bits of a float with this ordinal.
    fn float_key(self, flip: Self) -> Self;
}

macro_rules! words {
    ($($word:ty: $signed:ty, $float:ty;)*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }
        }

        impl KeyWord for $word {
            const MAX: Self = <$word>::MAX;

            #[inline(always)]
            fn float_ordinal(self, flip: Self) -> Self {
                let middle = 1 << (Self::BITS - 1);
                // The mask changes nothing. It keeps `ptxas` from sharing the step with the integers'
                // path, for which it would hold a whole tile's results in registers.
                let bits = self ^ flip & middle;
                // The middle of the range plus or minus the magnitude, so that the two zeros meet.
                let ordinal = (bits as $signed).unsigned_abs() | !bits & middle;
                if <$float>::from_bits(self).is_nan() { Self::MAX } else { ordinal }
            }

            #[inline(always)]
            fn float_key(self, flip: Self) -> Self {
                let middle = 1 << (Self::BITS - 1);
                flip ^ if self < middle { self.wrapping_neg() } else { self - middle }
            }
        }
    )*};
}

words! {
    u32: i32, f32;
    u64: i64, f64;
}

/// Maps keys to *ordinals*, whose rising order is the order wanted.
///
/// Equal keys get equal ordinals, as do the two zeros, and every NaN gets the greatest. The map
/// cannot be undone, so the kernels move the keys' own bits and map them at each look.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Order {
    flip: u64,
    float: bool,
}

impl Order {
    /// The order of ordinals themselves.
    pub const IDENTITY: Self = Self { flip: 0, float: false };

    /// The order of keys of `dtype`, which is not a half type.
    pub const fn new(dtype: DType, descending: bool) -> Self {
        let all = u64::MAX >> (64 - 8 * dtype.size());
        let (sign, float) = (all ^ all >> 1, dtype.is_float());
        let bias = if matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64) {
            sign
        } else {
            0
        };
        let reversal = if float { sign } else { all };
        Self { flip: if descending { bias ^ reversal } else { bias }, float }
    }

    /// The ordinal of `key`, which has no more bytes than the key.
    #[inline(always)]
    pub fn ordinal<K: KeyWord>(self, key: K) -> K {
        let flip = K::truncate(self.flip);
        if self.float { key.float_ordinal(flip) } else { key ^ flip }
    }

    /// A key with this ordinal. Only for zeros and NaNs is there more than one.
    #[inline(always)]
    pub fn key<K: KeyWord>(self, ordinal: K) -> K {
        let flip = K::truncate(self.flip);
        if self.float { ordinal.float_key(flip) } else { ordinal ^ flip }
    }

    /// Whether the keys are floats.
    pub const fn is_float(self) -> bool {
        self.float
    }

    /// The ordinal of each key.
    #[inline(always)]
    pub fn ordinals<K: KeyWord, const N: usize>(self, keys: [K; N]) -> [K; N] {
        self.specialise(
            #[inline(always)]
            |order| {
                from_fn(
                    #[inline(always)]
                    |index| order.ordinal(keys[index]),
                )
            },
        )
    }

    /// A word whose ordinal is the greatest, to pad tiles with.
    #[inline(always)]
    pub fn last<K: KeyWord>(self) -> K {
        K::truncate(!self.flip)
    }

    /// Compiles `body` once for floats and once for integers, so that no key pays for the choice.
    #[inline(always)]
    pub fn specialise<R>(self, body: impl FnOnce(Self) -> R) -> R {
        if self.float {
            body(Self { float: true, ..self })
        } else {
            body(Self { float: false, ..self })
        }
    }
}
