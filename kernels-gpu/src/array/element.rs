//! Reads and writes one element whose type is known at run time.

use super::DType;
use crate::Pixel;
use cuda_std::math;

#[inline(always)]
fn f16_to_f32(bits: u16) -> f32 {
    let (sign, rest) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff) << 13);
    let is_finite = bits & 0x7c00 != 0x7c00;
    // The factor is 2^112, the difference of the two exponent biases.
    let finite = f32::from_bits(rest) * f32::from_bits(0x7780_0000);
    f32::from_bits(sign | if is_finite { finite.to_bits() } else { rest | 0x7f80_0000 })
}

/// The element at `at`, as the nearest `f32`.
///
/// # Safety
/// `at` points to an aligned element of type `dtype`.
#[inline(always)]
pub unsafe fn read_as_f32(at: *const u8, dtype: DType) -> f32 {
    // SAFETY: each arm reads the type that the caller vouches for.
    unsafe {
        match dtype {
            DType::U8 => (*at).into(),
            DType::U16 => (*at.cast::<u16>()).into(),
            DType::U32 => *at.cast::<u32>() as f32,
            DType::U64 => *at.cast::<u64>() as f32,
            DType::I8 => (*at.cast::<i8>()).into(),
            DType::I16 => (*at.cast::<i16>()).into(),
            DType::I32 => *at.cast::<i32>() as f32,
            DType::I64 => *at.cast::<i64>() as f32,
            DType::F16 => f16_to_f32(*at.cast()),
            DType::Bf16 => f32::from_bits(u32::from(*at.cast::<u16>()) << 16),
            DType::F32 => *at.cast(),
            DType::F64 => *at.cast::<f64>() as f32,
        }
    }
}

/// Stores `value` at `at`. Integers round to nearest and saturate.
///
/// # Safety
/// `at` points to an aligned, writable element of type `dtype`, which is not a half type.
#[inline(always)]
pub unsafe fn write_from_f32(at: *mut u8, dtype: DType, value: f32) {
    let whole = || math::floor_f64(f64::from(value) + 0.5);
    // SAFETY: each arm writes the type that the caller vouches for.
    unsafe {
        match dtype {
            DType::U8 => *at = Pixel::from_f32(value),
            DType::U16 => *at.cast() = u16::from_f32(value),
            DType::U32 => *at.cast() = whole() as u32,
            DType::U64 => *at.cast() = whole() as u64,
            DType::I8 => *at.cast() = whole() as i8,
            DType::I16 => *at.cast() = whole() as i16,
            DType::I32 => *at.cast() = whole() as i32,
            DType::I64 => *at.cast() = whole() as i64,
            DType::F32 => *at.cast() = value,
            DType::F64 => *at.cast() = f64::from(value),
            DType::F16 | DType::Bf16 => {}
        }
    }
}
