//! The total variation of an image: the sum of the sizes of its closed gradient.
//!
//! Both back ends take the array as one run of samples, so neither its shape nor its channels matter.

use super::calculus::add_squares;
use crate::{Pixel, block};
use cuda_std::{kernel, math::sqrt, shared, thread, warp::WARP_SIZE};

const THREADS: usize = 256;
/// The samples that a thread loads at once, and adds up in `f32`.
const BATCH: usize = 8;
/// The samples that a block takes at once.
pub const BLOCK_LEN: usize = THREADS * BATCH;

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
    /// The samples of the array.
    pub len: usize,
    /// The samples of each block: a multiple of [`BLOCK_LEN`], and at most 2²⁹.
    pub per_block: usize,
    /// The spatial axes.
    pub axes: [Axis; D],
    /// Whether a gradient's size is its 2-norm.
    pub isotropic: bool,
}

/// A thread's place in the period of an axis.
#[derive(Clone, Copy, Default)]
struct Phase {
    place: u32,
    /// The places that have a next.
    open: u32,
    period: u32,
    /// How far a step of [`THREADS`] moves the place.
    step: u32,
}

impl Phase {
    /// That of this thread, in a block that takes `len` samples from `start` on.
    #[inline(always)]
    fn new(Axis { stride, period }: Axis, start: usize, len: usize) -> Self {
        let (place, open) = (start % period.max(1), period - stride);
        // The block sees at most one end of a long period, so a shorter one can stand in for it.
        let short = period.min(2 * len);
        let (place, open) = if short == period || open == 0 {
            (place.min(short - 1), open)
        } else {
            let moved = short - (period - place).min(len);
            (moved, moved + open.saturating_sub(place).min(len))
        };
        let period = (short as u32).max(1);
        let place = (place as u32 + thread::thread_idx_x()) % period;
        Self { place, open: open as u32, period, step: THREADS as u32 % period }
    }

    /// Whether the place has a next. It then steps on.
    #[inline(always)]
    fn pass(&mut self) -> bool {
        let (is_open, moved) = (self.place < self.open, self.place + self.step);
        self.place = moved.min(moved.wrapping_sub(self.period));
        is_open
    }
}

/// The sum of the sizes of `N` gradients, from `at` on in steps of [`THREADS`].
///
/// # Safety
/// Those samples lie in the array, and so do those that are `strides` further on.
#[inline(always)]
unsafe fn add_sizes<T: Pixel, const D: usize, const N: usize>(
    at: *const T,
    strides: [usize; D],
    phases: &mut [Phase; D],
    isotropic: bool,
) -> f32 {
    let (mut gradients, mut sum) = ([[0.0; D]; N], -0.0);
    block::unrolled(N, |turn| {
        // SAFETY: the caller vouches for the samples.
        let read = |stride: usize| unsafe { (*at.add(stride).add(turn * THREADS)).to_f32() };
        for axis in 0..D {
            let slope = read(strides[axis]) - read(0);
            gradients[turn][axis] = if phases[axis].pass() { slope } else { 0.0 };
        }
    });
    if isotropic {
        block::unrolled(N, |turn| sum += gradient_size(gradients[turn], true));
    } else {
        block::unrolled(N, |turn| sum += gradient_size(gradients[turn], false));
    }
    sum
}

/// Each block adds up the sizes of the gradients in its part of the array, and writes its sum.
///
/// # Safety
/// `values` is the array that `work` describes, and `sums` has a place for each block.
#[kernel(threads = THREADS, shared = size_of::<[f64; THREADS / WARP_SIZE as usize]>(), each(T = [u8, u16, f32], D = [2, 3]))]
pub unsafe fn add_variation<T: Pixel, const D: usize>(
    values: *const T,
    work: Variation<D>,
    sums: *mut f64,
) {
    let Variation { len, per_block, axes, isotropic } = work;
    let (scratch, start) =
        (shared::dynamic_shared_mem(), thread::block_idx_x() as usize * per_block);
    let (mut index, end) = (start + thread::thread_idx_x() as usize, len.min(start + per_block));
    let (mut phases, mut sum) = ([Phase::default(); D], 0.0);
    for axis in 0..D {
        phases[axis] = Phase::new(axes[axis], start, per_block);
    }
    // SAFETY: each sample that is read lies in the array, the whole block reduces, and the sum is its own.
    unsafe {
        while index < end {
            // A sample whose next would lie past the array has none, and reads itself.
            let (last, mut strides) = (index + (BATCH - 1) * THREADS, [0; D]);
            let mut is_whole = last < end;
            for axis in 0..D {
                strides[axis] = if index + axes[axis].stride < len { axes[axis].stride } else { 0 };
                is_whole &= last + strides[axis] < len;
            }
            let at = values.add(index);
            sum += f64::from(if is_whole {
                index += BLOCK_LEN;
                add_sizes::<T, D, BATCH>(at, strides, &mut phases, isotropic)
            } else {
                index += THREADS;
                add_sizes::<T, D, 1>(at, strides, &mut phases, isotropic)
            });
        }
        sum = block::reduce(sum, THREADS, scratch, |a, b| a + b);
        if thread::thread_idx_x() == 0 {
            sums.add(thread::block_idx_x() as usize).write(sum);
        }
    }
}
