//! Element types, and the step from a run-time type to a generic one.

use super::{AnyArray, DType, Pixel};
use ndarray::ArrayD;
use std::fmt::Debug;

mod sealed {
    pub trait Sealed {}
}

/// A number that arrays can hold: an integer of 8 to 64 bits, `f32` or `f64`.
pub trait Element:
    sealed::Sealed + bytemuck::Pod + Debug + Default + PartialOrd + Send + Sync
{
    /// This type's run-time name.
    const DTYPE: DType;

    /// The type that an image of this type is worked on in: `u8`, `u16`, or else `f32`.
    type Pixel: Element + Pixel;

    #[doc(hidden)]
    fn erase(array: ArrayD<Self>) -> AnyArray;

    #[doc(hidden)]
    fn recover(array: AnyArray) -> Result<ArrayD<Self>, AnyArray>;
}

macro_rules! elements {
    ($($type:ty = $variant:ident as $pixel:ty),*) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: DType = DType::$variant;
            type Pixel = $pixel;

            fn erase(array: ArrayD<Self>) -> AnyArray {
                AnyArray::$variant(array)
            }

            fn recover(array: AnyArray) -> Result<ArrayD<Self>, AnyArray> {
                match array {
                    AnyArray::$variant(array) => Ok(array),
                    other => Err(other),
                }
            }
        }
    )*};
}

elements!(
    u8 = U8 as u8,
    u16 = U16 as u16,
    u32 = U32 as f32,
    u64 = U64 as f32,
    i8 = I8 as f32,
    i16 = I16 as f32,
    i32 = I32 as f32,
    i64 = I64 as f32,
    f32 = F32 as f32,
    f64 = F64 as f32
);

/// Evaluates `$body` with `$T` naming the type that the first matching pattern gives.
#[doc(hidden)]
#[macro_export]
macro_rules! with_type {
    ($value:expr, $T:ident => $body:expr; $($pattern:pat => $type:ty),*) => {
        match $value {$(
            $pattern => {
                type $T = $type;
                $body
            }
        )*}
    };
}

/// `with_pixel!(dtype, T => body)` evaluates `body` with `T` as `u8`, `u16`, or else `f32`.
macro_rules! with_pixel {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T => $body; $crate::DType::U8 => u8, $crate::DType::U16 => u16, _ => f32)
    };
}

/// `with_bits!(dtype, T => body)` evaluates `body` with `T` as the unsigned integer of that size.
macro_rules! with_bits {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype.size(), $T => $body; 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
}

/// `with_element!(dtype, T => body)` evaluates `body` with `T` as the [`Element`] of that
/// [`DType`], or as `f32` for the half types.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {{
        use $crate::DType::*;
        $crate::with_type!(
            $dtype, $T => $body;
            U8 => u8, U16 => u16, U32 => u32, U64 => u64, I8 => i8, I16 => i16, I32 => i32, I64 => i64,
            F16 | Bf16 | F32 => f32, F64 => f64
        )
    }};
}
