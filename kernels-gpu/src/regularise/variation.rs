//! The total variation of an image: the sum of the sizes of its closed gradient.
//!
//! A GPU takes the array as *rows* whose length is the stride of the first spatial axis, so neither
//! its shape nor its channels matter. A thread walks down a column, and so reads memory only once.

use super::calculus::add_squares;
use crate::{Pixel, block};
use cuda_std::{bits::keep_rolled, kernel, math::sqrt, shared, thread, warp::WARP_SIZE};

/// The threads of a block.
pub const THREADS: usize = 256;
/// The rows that a thread loads at once, and adds up in `f32`.
pub const BATCH: usize = 8;

/// One spatial axis of a dense array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axis {
    /// The samples from one to its next along the axis.
    pub stride: usize,
    /// The stride times the side. The last `stride` samples of each period have no next.
    pub period: usize,
}

/// The size of a gradient.
#[inline(always)]
pub fn gradient_size<const D: usize>(gradient: [f32; D], isotropic: bool) -> f32 {
    if isotropic {
        return sqrt(add_squares(-0.0, gradient));
    }
    let mut sum = -0.0;
    for axis in 0..D {
        sum += gradient[axis].abs();
    }
    sum
}

/// The work of [`add_variation`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Variation<const D: usize> {
    /// The rows of the array.
    pub rows: usize,
    /// The rows of a frame, which is the side of the first axis.
    pub side: usize,
    /// The rows of a walk.
    pub walk: u32,
    /// The walks that cover the array. Neighbouring ones take neighbouring columns.
    pub walks: usize,
    /// The spatial axes.
    pub axes: [Axis; D],
    /// Whether a gradient's size is its 2-norm.
    pub isotropic: bool,
}

/// A thread's way down a column.
struct Walk<T, const D: usize> {
    at: *const T,
    here: f32,
    /// The samples to the next along each axis, or 0 where the column has none.
    strides: [usize; D],
    /// The rows that it has left.
    left: u32,
    /// The rows that are left in this frame, and those of a whole one, as far as the walk can see.
    frame: [u32; 2],
}

impl<T: Pixel, const D: usize> Walk<T, D> {
    /// # Safety
    /// `values` is the array that `work` describes, and `index` one of its walks.
    #[inline(always)]
    unsafe fn new(values: *const T, work: &Variation<D>, index: usize) -> Self {
        let Variation { rows, side, walk, axes, .. } = *work;
        let (row_len, mut strides) = (axes[0].stride.max(1), [0; D]);
        let (row, column) = (index / row_len * walk as usize, index % row_len);
        strides[0] = row_len;
        for axis in 1..D {
            let Axis { stride, period } = axes[axis];
            strides[axis] = if column % period.max(1) < period - stride { stride } else { 0 };
        }
        let at = values.wrapping_add(row * row_len + column);
        let seen = |count: usize| count.min(walk as usize + 1) as u32;
        Self {
            at,
            // SAFETY: the walk starts in the array.
            here: unsafe { (*at).to_f32() },
            strides,
            left: seen(rows - row).min(walk),
            frame: [seen(side - row % side.max(1)), seen(side)],
        }
    }

    /// Adds to `sum` the sizes of the gradients in as many batches of `N` rows as this frame has left.
    #[inline(always)]
    fn add_batches<const N: usize>(&mut self, sum: &mut f64, isotropic: bool) {
        while self.left.min(self.frame[0]) >= N as u32 {
            keep_rolled();
            let (mut gradients, mut sizes) = ([[0.0; D]; N], -0.0);
            (self.left, self.frame[0]) = (self.left - N as u32, self.frame[0] - N as u32);
            block::unrolled(N, |turn| {
                let (at, here) = (self.at, self.here);
                let ends_frame = turn + 1 == N && self.frame[0] == 0;
                // SAFETY: a row has one below it if its frame or its walk goes on, and a sample
                // without a next reads itself.
                unsafe {
                    self.at =
                        at.add(if ends_frame && self.left == 0 { 0 } else { self.strides[0] });
                    self.here = (*self.at).to_f32();
                    gradients[turn][0] = if ends_frame { 0.0 } else { self.here - here };
                    for axis in 1..D {
                        let slope = (*at.add(self.strides[axis])).to_f32() - here;
                        gradients[turn][axis] = if self.strides[axis] == 0 { 0.0 } else { slope };
                    }
                }
            });
            if isotropic {
                block::unrolled(N, |turn| sizes += gradient_size(gradients[turn], true));
            } else {
                block::unrolled(N, |turn| sizes += gradient_size(gradients[turn], false));
            }
            *sum += f64::from(sizes);
        }
    }
}

/// Each block adds up the sizes of the gradients on its threads' walks, and writes its sum.
///
/// # Safety
/// `values` is the array that `work` describes, and `sums` has a place for each block.
#[kernel(
    threads = THREADS,
    blocks = if D == 2 { 4 } else { 3 },
    shared = size_of::<[f64; THREADS / WARP_SIZE as usize]>(),
    each(T = [u8, u16, f32], D = [2, 3])
)]
pub unsafe fn add_variation<T: Pixel, const D: usize>(
    values: *const T,
    work: Variation<D>,
    sums: *mut f64,
) {
    let (scratch, mut index, mut sum) = (shared::dynamic_shared_mem(), thread::index_x(), 0.0);
    // SAFETY: each walk is one of the array's, the whole block reduces, and the sum is its own.
    unsafe {
        while index < work.walks {
            let mut walk = Walk::new(values, &work, index);
            while walk.left > 0 {
                walk.add_batches::<BATCH>(&mut sum, work.isotropic);
                // Short frames would otherwise have only one row in flight.
                walk.add_batches::<3>(&mut sum, work.isotropic);
                walk.add_batches::<1>(&mut sum, work.isotropic);
                walk.frame[0] = walk.frame[1];
            }
            index += thread::grid_dim_x() as usize * THREADS;
        }
        sum = block::reduce(sum, THREADS, scratch, |a, b| a + b);
        if thread::thread_idx_x() == 0 {
            sums.add(thread::block_idx_x() as usize).write(sum);
        }
    }
}
