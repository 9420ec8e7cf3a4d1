//! The differences that noise is estimated from.

use crate::Pixel;
use cuda_std::{kernel, thread};

/// The most axes of places: three of space, and frames. Any other axis runs on into the next.
pub const MAX_AXES: usize = 4;

/// The most places that are chosen.
pub const MOST_PLACES: usize = 1 << 20;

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
    /// All places over the chosen ones, in units of 1 / [`MOST_PLACES`].
    pub spacing: usize,
}

impl Sampling {
    /// The number, among all places, of chosen one number `index`.
    #[inline(always)]
    pub fn place(&self, index: usize) -> usize {
        (index as u128 * self.spacing as u128 / MOST_PLACES as u128) as usize
    }

    /// The first element of the difference at `place`.
    #[inline(always)]
    pub fn first(&self, mut place: usize) -> usize {
        let mut first = 0;
        for axis in 0..MAX_AXES {
            let side = self.sides[axis].max(1);
            let slower = if place < side { 0 } else { place / side };
            first += (place - slower * side) * self.strides[axis];
            place = slower;
        }
        first
    }

    /// The size of the difference from element `first`, or NaN if it is 0 or not finite.
    #[inline(always)]
    pub fn magnitude(&self, first: usize, sample: impl Fn(usize) -> f32) -> f32 {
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
        let first = sampling.first(sampling.place(index));
        // SAFETY: the sampling only names elements of the image.
        unsafe {
            *magnitudes.add(index) = sampling.magnitude(first, |at| (*image.add(at)).to_f32())
        };
    }
}
