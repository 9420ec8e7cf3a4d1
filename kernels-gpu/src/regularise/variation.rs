//! The total variation of an image: the sum of the sizes of its closed gradient.

use super::calculus::add_squares;
use crate::{Pixel, block};
use cuda_std::{kernel, math::sqrt, shared, thread, warp::WARP_SIZE};

const THREADS: usize = 256;
/// The samples down a column that a thread takes at once.
const BAND: usize = 8;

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

/// The number of bands in a stack of that many images, planes, rows and columns.
#[inline(always)]
pub fn bands([images, planes, rows, columns]: [usize; 4]) -> usize {
    images * planes * rows.div_ceil(BAND) * columns
}

/// Each block adds up the sizes of the gradients in some of the [`bands`], and writes its sum.
///
/// # Safety
/// `values` has the `shape`, and `sums` a place for each block.
#[kernel(threads = THREADS, shared = size_of::<[f64; THREADS / WARP_SIZE as usize]>(), each(T = [u8, u16, f32]))]
pub unsafe fn add_variation<T: Pixel>(
    values: *const T,
    shape: [usize; 4],
    isotropic: bool,
    sums: *mut f64,
) {
    let scratch = shared::dynamic_shared_mem();
    let ([_, planes, rows, columns], mut index, mut sum) = (shape, thread::index_x(), 0.0);
    while index < bands(shape) {
        let (line, column) = (index / columns, index % columns);
        let (plane, row) = (line / rows.div_ceil(BAND), line % rows.div_ceil(BAND) * BAND);
        let left = (rows - row).min(BAND + 1) as u32;
        let has_deeper = planes > 1 && plane % planes + 1 < planes;
        let to_column = usize::from(column + 1 < columns);
        let mut at = values.wrapping_add((plane * rows + row) * columns + column);
        let [mut here, mut deeper, mut right] = [[T::default(); BAND + 1]; 3];
        for turn in 0..BAND + 1 {
            // SAFETY: each step is taken only where it stays in the image.
            unsafe {
                here[turn] = *at;
                if turn < BAND {
                    right[turn] = *at.add(to_column);
                    deeper[turn] = if has_deeper { *at.add(rows * columns) } else { here[turn] };
                }
                if turn as u32 + 1 < left {
                    at = at.add(columns);
                }
            }
        }
        for turn in 0..BAND {
            if (turn as u32) < left {
                sum += gradient_size(
                    here[turn],
                    [deeper[turn], here[turn + 1], right[turn]],
                    isotropic,
                );
            }
        }
        index += thread::grid_dim_x() as usize * THREADS;
    }
    // SAFETY: the whole block is here, and the place is its own.
    unsafe {
        sum = block::reduce(sum, THREADS, scratch, |a, b| a + b);
        if thread::thread_idx_x() == 0 {
            sums.add(thread::block_idx_x() as usize).write(sum);
        }
    }
}
