//! The differences that noise is estimated from.

use crate::Pixel;
use cuda_std::{kernel, thread};

/// The most axes that an image has: frames, channels and three of space.
pub const MAX_AXES: usize = 5;

/// An evenly spread choice of the places where an array can be differenced along its spatial axes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sampling {
    /// The places along each axis, the fastest first. Unused axes have 1.
    pub sides: [usize; MAX_AXES],
    /// The elements from one place to the next on each of those axes.
    pub strides: [usize; MAX_AXES],
    /// The strides of the axes that are differenced, and then zeros.
    pub steps: [usize; 3],
    /// How many places are chosen.
    pub count: usize,
    /// The quotient and remainder of all places over the chosen ones.
    pub spacing: [usize; 2],
}

impl Sampling {
    /// The first element of chosen difference number `index`.
    #[inline(always)]
    pub fn place(&self, index: usize) -> usize {
        let [whole, rest] = self.spacing;
        let (mut place, mut first) = (index * whole + index * rest / self.count.max(1), 0);
        for axis in 0..MAX_AXES {
            if self.sides[axis] > 1 {
                first += place % self.sides[axis] * self.strides[axis];
                place /= self.sides[axis];
            }
        }
        first
    }

    /// The size of chosen difference number `index`, or NaN if it is 0 or not finite.
    #[inline(always)]
    pub fn magnitude(&self, index: usize, sample: impl Fn(usize) -> f32) -> f32 {
        let first = self.place(index);
        let [x, y, z] = self.steps;
        let along_x = |at| sample(at + x) - sample(at);
        let along_y = |at| if y == 0 { along_x(at) } else { along_x(at + y) - along_x(at) };
        let size =
            (if z == 0 { along_y(first) } else { along_y(first + z) - along_y(first) }).abs();
        if size > 0.0 && size.is_finite() { size } else { f32::NAN }
    }
}

/// Writes [`Sampling::magnitude`] for every chosen place.
///
/// # Safety
/// `sampling` describes `image`. There is a thread, and room in `magnitudes`, for each chosen place.
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn sample_differences<T: Pixel>(
    image: *const T,
    magnitudes: *mut f32,
    sampling: Sampling,
) {
    let index = thread::index_x();
    if index < sampling.count {
        // SAFETY: the sampling only names elements of the image.
        unsafe {
            *magnitudes.add(index) = sampling.magnitude(index, |at| (*image.add(at)).to_f32())
        };
    }
}

/// Writes the two middle values of those that are not NaN, or two zeros if all are.
///
/// # Safety
/// `sorted` has `count` values in rising order, with NaN last, and `middle` has room for two.
#[kernel(threads = 1)]
pub unsafe fn middle_values(sorted: *const f32, count: usize, middle: *mut [f32; 2]) {
    // SAFETY: the caller vouches for both arrays.
    unsafe {
        let sorted = core::slice::from_raw_parts(sorted, count);
        *middle = match sorted.partition_point(|value| !value.is_nan()) {
            0 => [0.0; 2],
            numbers => [sorted[(numbers - 1) / 2], sorted[numbers / 2]],
        };
    }
}
