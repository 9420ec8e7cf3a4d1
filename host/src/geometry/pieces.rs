//! Shares an output among the CPU's threads.

use crate::{
    array::parts::{Part, boxes},
    device::Cpu,
};
use ndarray::ArrayViewMut2;

/// With fewer tasks for each thread, the last would keep the others waiting.
const TASKS_A_THREAD: usize = 4;

/// Cuts `out` into bands of so many `rows`. If those are too few for the threads, each is also cut
/// across, at multiples of `unit` samples.
pub fn pieces<'a, T>(
    cpu: &Cpu,
    out: ArrayViewMut2<'a, T>,
    [rows, unit]: [usize; 2],
) -> std::vec::IntoIter<Part<'a, T, 2>> {
    let width = piece_width(cpu, out.nrows().div_ceil(rows), out.ncols(), unit);
    boxes(out, [rows, width])
}

/// The multiple of `unit` at which to cut rows of `row_len`, if they lie in so many `bands`.
pub fn piece_width(cpu: &Cpu, bands: usize, row_len: usize, unit: usize) -> usize {
    row_len.div_ceil((TASKS_A_THREAD * cpu.threads()).div_ceil(bands)).next_multiple_of(unit)
}
