//! The total variation of an image: the sum of the sizes of its closed gradient.

use super::calculus::add_squares;
use crate::{Pixel, block};
use cuda_std::{kernel, math::sqrt, shared, thread, warp::WARP_SIZE};

const THREADS: usize = 256;
/// The samples whose loads a thread has under way together.
const BATCH: usize = 4;

/// The size of the gradient at a sample, from the `next` one along each axis.
#[inline(always)]
pub fn gradient_size<T: Pixel>(here: T, [a, b, c]: [T; 3], isotropic: bool) -> f64 {
    let here = here.to_f32();
    let [a, b, c] = [a.to_f32() - here, b.to_f32() - here, c.to_f32() - here];
    f64::from(if isotropic {
        sqrt(add_squares(0.0, [a, b, c]))
    } else {
        a.abs() + b.abs() + c.abs()
    })
}

/// One axis of a stack of images, as threads see it that stride through the stack as one long row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Period {
    /// From a sample to the next along the axis.
    step: usize,
    /// From a sample to the next with the same place on the axis and all later ones.
    len: usize,
    /// The threads' stride, less whole periods.
    stride: usize,
}

impl Period {
    /// The axes of images of that many planes, rows and columns, for a launch of `threads` in all.
    pub fn of([planes, rows, columns]: [usize; 3], threads: usize) -> [Self; 3] {
        [(rows * columns, planes), (columns, rows), (1, columns)].map(|(step, side)| Self {
            step,
            len: step * side,
            stride: threads % (step * side),
        })
    }
}

/// Each block adds up the sizes of some of the gradients, and writes its sum.
///
/// # Safety
/// The `len` values are whole images, the `axes` are theirs for this launch, and `sums` has a place
/// for each block.
#[kernel(threads = THREADS, shared = size_of::<[f64; THREADS / WARP_SIZE as usize]>(), each(T = [u8, u16, f32]))]
pub unsafe fn add_variation<T: Pixel>(
    values: *const T,
    len: usize,
    axes: [Period; 3],
    isotropic: bool,
    sums: *mut f64,
) {
    let scratch = shared::dynamic_shared_mem();
    let (mut index, stride) = (thread::index_x(), thread::grid_dim_x() as usize * THREADS);
    let (mut phases, mut sum) = ([0; 3], 0.0);
    for axis in 0..3 {
        phases[axis] = index % axes[axis].len;
    }
    while index < len {
        let (mut here, mut next) = ([T::default(); BATCH], [[T::default(); 3]; BATCH]);
        for turn in 0..BATCH {
            if index < len {
                // SAFETY: the index lies in the stack.
                here[turn] = unsafe { *values.add(index) };
            }
            for axis in 0..3 {
                let Period { step, len: period, stride } = axes[axis];
                let step = if phases[axis] < period - step { step } else { 0 };
                if index < len {
                    // SAFETY: the step is 0 wherever it would leave the image.
                    next[turn][axis] = unsafe { *values.add(index + step) };
                }
                phases[axis] += stride;
                phases[axis] -= if phases[axis] < period { 0 } else { period };
            }
            index += stride;
        }
        for turn in 0..BATCH {
            sum += gradient_size(here[turn], next[turn], isotropic);
        }
    }
    // SAFETY: the whole block is here, and the place is its own.
    unsafe {
        sum = block::reduce(sum, THREADS, scratch, |a, b| a + b);
        if thread::thread_idx_x() == 0 {
            sums.add(thread::block_idx_x() as usize).write(sum);
        }
    }
}
