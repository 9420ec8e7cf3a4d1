//! The three sample types that image kernels are compiled for.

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
    ($($type:ty),*) => {$(
        impl Pixel for $type {
            const IS_INTEGER: bool = true;
            const WHITE: f32 = <$type>::MAX as f32;

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self.into()
            }

            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                // Unlike a saturating `as`, these comparisons vectorise.
                let raised = value + 0.5;
                let positive = if raised > 0.0 { raised } else { 0.0 };
                let clamped = if positive < Self::WHITE { positive } else { Self::WHITE };
                // SAFETY: `clamped` is a number from 0 to 65535.
                unsafe { clamped.to_int_unchecked::<i32>() as Self }
            }
        }
    )*};
}
integer_pixels!(u8, u16);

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
