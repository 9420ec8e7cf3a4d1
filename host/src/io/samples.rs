//! Arrays of any type as the bytes that codecs work on.

use std::borrow::Cow;

use half::f16;
use ndarray::{ArrayD, Axis};

use super::Problem;
use crate::{AnyArray, DType, with_array};

/// Any file may unpack to this much: a blank picture compresses almost without limit.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 30;
/// Beyond that, the greatest ratio of samples to file. Deflate reaches 1032 and LZW about 1400.
const GREATEST_COMPRESSION: u64 = 4096;

/// The most that a compressed file of `file_bytes` may unpack to.
pub fn unpacked_limit(file_bytes: u64) -> u64 {
    file_bytes.saturating_mul(GREATEST_COMPRESSION).max(ALWAYS_ALLOWED_BYTES)
}

/// The size of an array, or `u64::MAX` where it overflows.
pub fn size_in_bytes(dtype: DType, shape: &[usize]) -> u64 {
    shape.iter().fold(dtype.size() as u64, |bytes, &side| bytes.saturating_mul(side as u64))
}

/// Zeros to decode into, unless they would pass `limit` bytes.
///
/// The system backs only the pages that get written, so a header that lies costs little.
pub fn zeroed(dtype: DType, shape: &[usize], limit: u64) -> Result<AnyArray, Problem> {
    let bytes = size_in_bytes(dtype, shape);
    let too_much = || Problem::ClaimsTooMuch { shape: shape.to_vec(), limit };
    if bytes > limit {
        return Err(too_much());
    }
    let count = usize::try_from(bytes / dtype.size() as u64).map_err(|_| too_much())?;
    with_element!(dtype, T => {
        let zeros = bytemuck::try_zeroed_vec::<T>(count).or(Err(Problem::OutOfMemory { bytes }))?;
        Ok(ArrayD::from_shape_vec(shape, zeros).map_err(|_| too_much())?.into())
    })
}

/// The bytes of an array made by [`zeroed`].
pub fn bytes_mut(array: &mut AnyArray) -> &mut [u8] {
    with_array!(array, array => {
        bytemuck::cast_slice_mut(array.as_slice_mut().expect("made in row-major order"))
    })
}

/// The samples in row-major order and this machine's byte order.
pub fn bytes(array: &AnyArray) -> Cow<'_, [u8]> {
    with_array!(array, array => match array.as_slice() {
        Some(samples) => Cow::Borrowed(bytemuck::cast_slice(samples)),
        None => Cow::Owned(array.iter().flat_map(|sample| sample.to_ne_bytes()).collect()),
    })
}

/// Converts between this machine's byte order and a file's, in either direction.
pub fn convert_byte_order(bytes: &mut [u8], dtype: DType, big_endian: bool) {
    if big_endian != cfg!(target_endian = "big") && dtype.size() > 1 {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
}

/// Puts the axes in `order`, reverses those that are then `flipped`, and makes it row-major.
pub fn rearranged(array: AnyArray, order: &[usize], flipped: &[usize]) -> AnyArray {
    with_array!(array, array => {
        let mut array = array.permuted_axes(order);
        flipped.iter().for_each(|&axis| array.invert_axis(Axis(axis)));
        match array.is_standard_layout() {
            true => array.into(),
            false => array.as_standard_layout().into_owned().into(),
        }
    })
}

/// A row-major array with another shape of the same size.
pub fn reshaped(array: AnyArray, shape: &[usize]) -> AnyArray {
    with_array!(array, array => {
        array.into_shape_with_order(shape).expect("row-major and of the same size").into()
    })
}

/// Half-precision floats, which were read as their u16 bits, as f32.
pub fn widened_halves(array: AnyArray) -> AnyArray {
    match array {
        AnyArray::U16(bits) => bits.mapv(|bits| f16::from_bits(bits).to_f32()).into(),
        other => other,
    }
}

/// The values at their own scale.
#[allow(clippy::unnecessary_cast, reason = "one of the types is f32")]
pub fn to_f32(array: &AnyArray) -> ArrayD<f32> {
    with_array!(array, array => array.mapv(|sample| sample as f32))
}

/// The type with NumPy's letter `kind` and `size` bytes. Half precision maps to its bits.
pub fn dtype_of(kind: char, size: usize) -> Option<DType> {
    Some(match (kind, size) {
        ('u', 1) => DType::U8,
        ('u' | 'f', 2) => DType::U16,
        ('u', 4) => DType::U32,
        ('u', 8) => DType::U64,
        ('i', 1) => DType::I8,
        ('i', 2) => DType::I16,
        ('i', 4) => DType::I32,
        ('i', 8) => DType::I64,
        ('f', 4) => DType::F32,
        ('f', 8) => DType::F64,
        _ => return None,
    })
}

/// NumPy's letter for unsigned, signed or floating-point.
pub fn kind_of(dtype: DType) -> char {
    match dtype {
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => 'u',
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => 'i',
        DType::F16 | DType::Bf16 | DType::F32 | DType::F64 => 'f',
    }
}
