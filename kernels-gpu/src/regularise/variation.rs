//! The total variation of an image: the sum of the sizes of its closed gradient.

use super::calculus::add_squares;
use crate::block::warp;
use cuda_std::warp::{WARP_SIZE, lane_id};
use cuda_std::{kernel, math::sqrt, thread};

/// The most samples in a [`Run`].
const RUN: usize = 2048;

/// A stack of images, cut into runs along its rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Variation {
    /// Images, planes, rows and columns.
    pub shape: [usize; 4],
    /// Whether a gradient's size is its 2-norm. Otherwise it is its 1-norm.
    pub isotropic: bool,
}

/// Consecutive samples of one row.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The index of the first.
    pub start: usize,
    /// How many there are.
    pub len: usize,
    /// The distances to the next plane and the next row, or 0 where there is none.
    pub steps: [usize; 2],
    /// How many of the samples have a next column.
    pub inner: usize,
}

impl Variation {
    /// The number of runs.
    #[inline(always)]
    pub fn runs(&self) -> usize {
        let [images, planes, rows, columns] = self.shape;
        images * planes * rows * columns.div_ceil(RUN)
    }

    /// Run number `index`.
    #[inline(always)]
    pub fn run(&self, index: usize) -> Run {
        let [_, planes, rows, columns] = self.shape;
        let (line, column) = (index / columns.div_ceil(RUN), index % columns.div_ceil(RUN) * RUN);
        let to_plane = if line / rows % planes + 1 < planes { rows * columns } else { 0 };
        let to_row = if line % rows + 1 < rows { columns } else { 0 };
        let left = columns - column;
        Run {
            start: line * columns + column,
            len: left.min(RUN),
            steps: [to_plane, to_row],
            inner: (left - 1).min(RUN),
        }
    }

    /// The size of the gradient at a sample, from the `next` one along each axis.
    #[inline(always)]
    pub fn size(&self, here: f32, [a, b, c]: [f32; 3]) -> f64 {
        let [a, b, c] = [a - here, b - here, c - here];
        f64::from(if self.isotropic {
            sqrt(add_squares(0.0, [a, b, c]))
        } else {
            a.abs() + b.abs() + c.abs()
        })
    }
}

/// Each warp adds up every so many runs, and writes its sum.
///
/// # Safety
/// `values` has the shape, and `sums` a place for each warp.
#[kernel(threads = 256)]
pub unsafe fn add_variation(values: *const f32, variation: Variation, sums: *mut f64) {
    let (me, lanes) = (thread::index_x() / WARP_SIZE as usize, WARP_SIZE as usize);
    let warps = thread::grid_dim_x() as usize * thread::block_dim_x() as usize / lanes;
    let mut sum = 0.0;
    for index in (me..variation.runs()).step_by(warps) {
        let run = variation.run(index);
        for offset in (lane_id() as usize..run.len).step_by(lanes) {
            // SAFETY: a step is 0 wherever it would leave the image.
            let read = |step: usize| unsafe { *values.add(run.start + offset + step) };
            let next =
                [read(run.steps[0]), read(run.steps[1]), read(usize::from(offset < run.inner))];
            sum += variation.size(read(0), next);
        }
    }
    sum = warp::reduce(sum, |a, b| a + b);
    if lane_id() == 0 {
        // SAFETY: the place is this warp's.
        unsafe { sums.add(me).write(sum) };
    }
}
