//! Copies between arrays of any strides and element types.

use super::DType;
use crate::{Pixel, with_constant};
use cuda_std::{kernel, math, thread};

/// The most axes that one copy walks.
pub const MAX_AXES: usize = 6;

/// The elements that each thread of [`convert`] moves.
pub const PER_THREAD: usize = 8;

/// How a copy walks its two arrays. Axes run from the innermost outward; unused ones have side 1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Walk {
    /// The length of each axis.
    pub sides: [usize; MAX_AXES],
    /// The source's strides, in bytes.
    pub from_strides: [isize; MAX_AXES],
    /// The target's strides, in bytes.
    pub to_strides: [isize; MAX_AXES],
    /// The product of the sides.
    pub len: usize,
    /// The source's type.
    pub from_type: DType,
    /// The target's type.
    pub to_type: DType,
}

/// The byte offsets of a thread's elements from its first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Share {
    /// In the source.
    pub from: [isize; PER_THREAD],
    /// In the target.
    pub to: [isize; PER_THREAD],
}

impl Walk {
    /// Exchanges two axes.
    pub fn swap(&mut self, one: usize, other: usize) {
        self.sides.swap(one, other);
        self.from_strides.swap(one, other);
        self.to_strides.swap(one, other);
    }

    /// The byte offsets of the element numbered `index`, in the source and in the target.
    #[inline(always)]
    pub fn offsets(&self, mut index: usize) -> (isize, isize) {
        let (mut from, mut to) = (0, 0);
        for axis in 0..MAX_AXES {
            let side = self.sides[axis].max(1);
            let (outer, along) =
                if index < side { (0, index) } else { (index / side, index % side) };
            from += along as isize * self.from_strides[axis];
            to += along as isize * self.to_strides[axis];
            index = outer;
        }
        (from, to)
    }
}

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

/// Copies `from` to `to`: bit for bit if their types are equal, and otherwise through `f32`.
///
/// # Safety
/// There is a thread for each step of `walk`. From every step, `share` leads to elements of the two
/// arrays, which do not overlap. Threads that share an element write the same value.
#[kernel(threads = 256)]
pub unsafe fn convert(from: *const u8, to: *mut u8, walk: Walk, share: Share) {
    if thread::index_x() >= walk.len {
        return;
    }
    let (from_offset, to_offset) = walk.offsets(thread::index_x());
    // SAFETY: the caller vouches for each element.
    unsafe {
        let (from, to) = (from.offset(from_offset), to.offset(to_offset));
        if walk.from_type == walk.to_type {
            return match walk.to_type.size() {
                1 => share.copy::<u8>(from, to),
                2 => share.copy::<u16>(from, to),
                4 => share.copy::<u32>(from, to),
                _ => share.copy::<u64>(from, to),
            };
        }
        let mut values = [0.0; PER_THREAD];
        with_constant!(walk.from_type, FROM => for index in 0..PER_THREAD {
            values[index] = read_as_f32(from.offset(share.from[index]), FROM);
        });
        with_constant!(walk.to_type, TO => for index in 0..PER_THREAD {
            write_from_f32(to.offset(share.to[index]), TO, values[index]);
        });
    }
}

impl Share {
    /// Reads all the elements before it writes any, to wait for memory only once.
    ///
    /// # Safety
    /// The offsets lead to aligned elements of `T`.
    #[inline(always)]
    unsafe fn copy<T: Copy + Default>(&self, from: *const u8, to: *mut u8) {
        let mut values = [T::default(); PER_THREAD];
        // SAFETY: the caller vouches for the elements.
        unsafe {
            for index in 0..PER_THREAD {
                values[index] = *from.offset(self.from[index]).cast();
            }
            for index in 0..PER_THREAD {
                *to.offset(self.to[index]).cast() = values[index];
            }
        }
    }
}
