//! The numbers that pixels are added up in, and the difference of two means.

use crate::Pixel;

/// A running total. Integers wrap, so a difference is exact whenever it fits.
pub trait Sum: Copy + Default + Send + Sync + 'static {
    /// `self + other`.
    fn plus(self, other: Self) -> Self;
    /// `self - other`.
    fn minus(self, other: Self) -> Self;
    /// `self * count`.
    fn times(self, count: i32) -> Self;
    /// The nearest float.
    fn to_f32(self) -> f32;
    /// `self * count - other * other_count`, worked out in 64 bits and then rounded.
    fn cross(self, count: i32, other: Self, other_count: i32) -> f32;
}

macro_rules! sums {
    ($($type:ty as $wide:ty: $plus:path, $minus:path, $times:path;)*) => {$(
        impl Sum for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }
            #[inline(always)]
            fn times(self, count: i32) -> Self {
                $times(self, count as Self)
            }
            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }
            #[inline(always)]
            fn cross(self, count: i32, other: Self, other_count: i32) -> f32 {
                <$wide>::from(self).times(count).minus(<$wide>::from(other).times(other_count)).to_f32()
            }
        }
    )*};
}

sums! {
    i32 as i64: i32::wrapping_add, i32::wrapping_sub, i32::wrapping_mul;
    i64 as i64: i64::wrapping_add, i64::wrapping_sub, i64::wrapping_mul;
    f64 as f64: core::ops::Add::add, core::ops::Sub::sub, core::ops::Mul::mul;
}

/// A pixel type, and what its values are added up in.
pub trait Summable: Pixel {
    /// For running sums along a tile's row.
    type RowSum: Sum + From<Self>;
    /// For exact sums over half a ball of [`FixedPoint`] words.
    type BallSum: Sum + From<i32>;
    /// For the difference of two such means, times both of their counts.
    type Numerator: Sum + From<Self::BallSum>;

    /// The integer for this value.
    fn word(self, fixed: FixedPoint) -> i32;
}

macro_rules! integers {
    ($($type:ty: $numerator:ty),*) => {$(
        impl Summable for $type {
            type RowSum = i32;
            type BallSum = i32;
            type Numerator = $numerator;

            #[inline(always)]
            fn word(self, _: FixedPoint) -> i32 {
                self.into()
            }
        }
    )*};
}
integers!(u8: i32, u16: i64);

impl Summable for f32 {
    type RowSum = f64;
    type BallSum = i64;
    type Numerator = i64;

    #[inline(always)]
    fn word(self, fixed: FixedPoint) -> i32 {
        (self * fixed.scale) as i32
    }
}

/// How the voxels of one tile become integers, of which two can be added.
///
/// Float sums would drift along the search's path, and part candidates that tie. Integers keep
/// their values, and floats 29 bits below the largest in the tile.
#[derive(Clone, Copy, Debug)]
pub struct FixedPoint {
    scale: f32,
    /// The value of the integer 1.
    pub unit: f32,
}

impl FixedPoint {
    /// The biased exponent of `value`.
    #[inline(always)]
    pub fn exponent(value: f32) -> u32 {
        value.to_bits() >> 23 & 0xff
    }

    /// For a tile of `T`. Only floats ask for its `largest` [`exponent`](Self::exponent).
    #[inline(always)]
    pub fn new<T: Pixel>(largest: impl FnOnce() -> u32) -> Self {
        let unit = if T::IS_INTEGER { 127 } else { largest().max(29) - 28 };
        Self { scale: f32::from_bits((254 - unit) << 23), unit: f32::from_bits(unit << 23) }
    }
}

/// Some of a pixel's neighbours: their sum and their number.
#[derive(Clone, Copy, Debug)]
pub struct Group<S> {
    sum: S,
    count: i32,
}

impl<S: Sum> Group<S> {
    /// `count` neighbours whose values add up to `sum`, as differences from the `centre`.
    #[inline(always)]
    pub fn about(centre: S, sum: S, count: i32) -> Self {
        Self { sum: sum.minus(centre.times(count)), count }
    }

    /// The mean of this group less the mean of `other`. An empty group has the centre's value.
    #[inline(always)]
    pub fn contrast(self, other: Self) -> f32 {
        let (mine, theirs) = (self.count.max(1), other.count.max(1));
        self.sum.cross(theirs, other.sum, mine) / (mine * theirs) as f32
    }
}
