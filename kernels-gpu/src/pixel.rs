//! The three sample types that image kernels are compiled for.

use cuda_std::math::{int_to_f32, saturate_u8, saturate_u16};

/// `u8`, `u16` or `f32`. Values keep their scale: 200 in a `u8` is 200.0.
pub trait Pixel: Copy + Default + PartialOrd + Send + Sync + 'static {
    /// Whether values are whole numbers.
    const IS_INTEGER: bool;
    /// The value of white: the greatest integer, or 1.
    const WHITE: f32;

    /// The value, exactly.
    fn to_f32(self) -> f32;

    /// For integers `floor(value + 0.5)`, saturated, and 0 for NaN.
    fn from_f32(value: f32) -> Self;
}

macro_rules! integer_pixels {
    ($($type:ty: $saturate:ident),*) => {$(
        impl Pixel for $type {
            const IS_INTEGER: bool = true;
            const WHITE: f32 = <$type>::MAX as f32;

            #[inline(always)]
            fn to_f32(self) -> f32 {
                int_to_f32(self.into())
            }

            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                $saturate(value + 0.5)
            }
        }
    )*};
}
integer_pixels!(u8: saturate_u8, u16: saturate_u16);

impl Pixel for f32 {
    const IS_INTEGER: bool = false;
    const WHITE: f32 = 1.0;

    #[inline(always)]
    fn to_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        value
    }
}
