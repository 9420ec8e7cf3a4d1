//! Samples as files store them: their types, their byte order, and how many a file may claim.

use super::input::Contents;
use super::{Problem, Samples};
use crate::DType;
use crate::array::{Room, Spec};
use crate::device::Cpu;

/// Any file may unpack to this much: a blank picture compresses almost without limit.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 30;
/// Beyond that, the greatest ratio of samples to file. Deflate reaches 1032 and LZW about 1400.
const GREATEST_COMPRESSION: u64 = 4096;
/// NumPy's own limit.
pub const MOST_AXES: usize = 64;
/// The share of a file that a thread takes at a time. It holds whole samples of any type.
pub const BYTES_A_TASK: usize = 2 << 20;

/// The size of an array, or `u64::MAX` where it overflows.
pub fn size_in_bytes(dtype: DType, shape: &[usize]) -> u64 {
    shape.iter().fold(dtype.size() as u64, |bytes, &side| bytes.saturating_mul(side as u64))
}

/// Fails if an array of `shape`, which takes `bytes`, is more than `file` may unpack to.
pub fn require_plausible(bytes: u64, shape: &[usize], file: &[u8]) -> Result<(), Problem> {
    let limit = (file.len() as u64).saturating_mul(GREATEST_COMPRESSION).max(ALWAYS_ALLOWED_BYTES);
    if bytes > limit {
        Err(Problem::ClaimsTooMuch { shape: shape.to_vec(), limit })
    } else {
        Ok(())
    }
}

/// Zeros to decode `file` into.
///
/// The system backs only the pages that get written, so a header that lies costs little.
pub fn room_for(dtype: DType, shape: Vec<usize>, file: &[u8]) -> Result<Room, Problem> {
    require_plausible(size_in_bytes(dtype, &shape), &shape, file)?;
    Ok(Room::zeroed(&Spec { dtype, shape })?)
}

/// The row-major array at `start` in a file. It stays there unless it is misaligned or in the
/// other byte order.
pub fn block<'a>(
    contents: Contents<'a>,
    start: usize,
    spec: &Spec,
    big_endian: bool,
) -> Result<Samples<'a>, Problem> {
    let in_place = match is_foreign(spec.dtype, big_endian) {
        true => Err(contents),
        false => Samples::within(contents, start, spec),
    };
    in_place.or_else(|contents| {
        let bytes = usize::try_from(size_in_bytes(spec.dtype, &spec.shape)).ok();
        let stored = bytes.and_then(|bytes| contents.get(start..)?.get(..bytes));
        let stored = stored.ok_or(Problem::Truncated)?;
        let mut room = Room::zeroed(spec)?;
        let parts = room.bytes_mut().chunks_mut(BYTES_A_TASK).zip(stored.chunks(BYTES_A_TASK));
        Cpu::default().for_each(parts, |(part, stored)| {
            part.copy_from_slice(stored);
            convert_byte_order(part, spec.dtype, big_endian);
        })?;
        Ok(room.into())
    })
}

fn is_foreign(dtype: DType, big_endian: bool) -> bool {
    big_endian != cfg!(target_endian = "big") && dtype.size() > 1
}

/// Converts between this machine's byte order and a file's, in either direction.
pub fn convert_byte_order(bytes: &mut [u8], dtype: DType, big_endian: bool) {
    if is_foreign(dtype, big_endian) {
        with_bits!(dtype, T => {
            for sample in bytes.as_chunks_mut().0 {
                *sample = T::from_ne_bytes(*sample).swap_bytes().to_ne_bytes();
            }
        })
    }
}

/// `value` as a sample in this machine's byte order.
pub fn sample_bytes(value: f64, dtype: DType) -> Vec<u8> {
    #[allow(clippy::unnecessary_cast, reason = "one of the types is f64")]
    match dtype {
        DType::F16 => half::f16::from_f64(value).to_ne_bytes().into(),
        _ => with_element!(dtype, T => (value as T).to_ne_bytes().into()),
    }
}

/// Whether a sample of `dtype` can have this `value`.
#[allow(clippy::unnecessary_cast, reason = "one of the types is f64")]
pub fn can_hold(dtype: DType, value: f64) -> bool {
    dtype.is_float() || with_element!(dtype, T => value as T as f64 == value)
}

/// The type that stored samples are handed on in: half precision becomes f32.
pub fn widened(dtype: DType) -> DType {
    if dtype == DType::F16 { DType::F32 } else { dtype }
}
