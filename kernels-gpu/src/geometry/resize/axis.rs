//! Resizing along one axis, with any number of taps.

use super::{MAX_FUSED_TAPS, Table, TableShape};
use crate::geometry::{
    sample::{EMPTY_SUM, Sample, add_tap},
    team,
};
use cuda_std::{kernel, thread, warp::WARP_SIZE};

/// The threads in a block.
pub const THREADS: usize = 256;

/// An array of the shape `[outer, input, inner]` that becomes `[outer, output, inner]`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axis {
    /// The product of the sides before the axis.
    pub outer: usize,
    /// The side of the input.
    pub input: usize,
    /// The side of the output.
    pub output: usize,
    /// The product of the sides after the axis.
    pub inner: usize,
}

impl Axis {
    /// The samples in the output.
    #[inline(always)]
    pub fn samples(&self) -> usize {
        self.outer * self.output * self.inner
    }

    /// The threads that share an output on the GPU. Where `inner` is short, a warp's lanes read
    /// neighbouring taps; where it is long, neighbouring outputs.
    #[inline(always)]
    pub fn team(&self, taps: usize) -> usize {
        let warp = WARP_SIZE as usize;
        if taps > warp && self.inner < warp { warp } else { 1 }
    }
}

/// `N` weighted sums of `count` taps each. Runs of them are added in `f32` and the runs in `f64`,
/// so that the error does not grow with the count.
#[inline(always)]
pub fn long_sums<const N: usize>(count: usize, tap: impl Fn(usize) -> (f32, [f32; N])) -> [f64; N] {
    let mut totals = [f64::from(EMPTY_SUM); N];
    let mut first = 0;
    while first < count {
        let mut sums = [EMPTY_SUM; N];
        for index in first..count.min(first + MAX_FUSED_TAPS) {
            let (weight, values) = tap(index);
            for (sum, value) in sums.iter_mut().zip(values) {
                *sum = add_tap::<f32>(*sum, weight, value);
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total += f64::from(sum);
        }
        first += MAX_FUSED_TAPS;
    }
    totals
}

/// Resizes one axis.
///
/// # Safety
/// The arrays and the table match `axis`, and there are [`Axis::team`] threads for each output.
#[kernel(
    threads = THREADS,
    each(I = [u8], O = [u8, f32]),
    each(I = [u16], O = [u16, f32]),
    each(I = [f32], O = [f32])
)]
pub unsafe fn resize_axis<I: Sample, O: Sample>(
    input: *const I,
    output: *mut O,
    table: *const u32,
    shape: TableShape,
    axis: Axis,
) {
    let table = Table::new(table, shape);
    let taps = table.taps as usize;
    let team = axis.team(taps);
    let shift = team.trailing_zeros();
    let (index, member) = (thread::index_x() >> shift, thread::index_x() & (team - 1));
    // Spare threads repeat the last sample, so that warps stay whole.
    let sample = index.min(axis.samples() - 1);
    let (line, inner) = (sample / axis.inner, sample % axis.inner);
    let (outer, i) = (line / axis.output, line % axis.output);
    // SAFETY: the table's taps lie inside the axis, and no thread has returned.
    unsafe {
        let first =
            input.add((outer * axis.input + table.first(i as u32) as usize) * axis.inner + inner);
        let [mine] = long_sums((taps - member + team - 1) >> shift, |turn| {
            let tap = member + (turn << shift);
            (*table.weights(i as u32).add(tap), [(*first.add(tap * axis.inner)).to_f32()])
        });
        let total = team::sum(mine, team as u32);
        if index == sample && member == 0 {
            *output.add(index) = O::from_f32(total as f32);
        }
    }
}
