//! Shares an output among the CPU's threads.

use crate::device::Cpu;
use ndarray::{ArrayViewMut, ArrayViewMut2, Axis, Dimension};

/// With fewer tasks for each thread, the last would keep the others waiting.
const TASKS_A_THREAD: usize = 4;

/// A box of an output, whose rows are counted through all slices.
pub struct Piece<'a, T> {
    /// The first row.
    pub top: usize,
    /// The first sample of each row.
    pub left: usize,
    pub samples: ArrayViewMut2<'a, T>,
}

/// `samples` as rows of `row_len`, of which it is a multiple.
pub fn as_rows<T>(samples: &mut [T], row_len: usize) -> ArrayViewMut2<'_, T> {
    ArrayViewMut2::from_shape([samples.len() / row_len, row_len], samples).expect("the rows fit")
}

/// The rows of a box.
#[inline(always)]
pub fn rows_of<'a, T>(samples: &'a mut ArrayViewMut2<T>) -> impl Iterator<Item = &'a mut [T]> {
    samples.outer_iter_mut().map(|row| row.into_slice().expect("a row's samples are neighbours"))
}

/// Cuts `out` into bands of so many `rows`. If those are too few for the threads, each is also cut
/// across, at multiples of `unit` samples.
pub fn pieces<'a, T>(
    cpu: &Cpu,
    out: ArrayViewMut2<'a, T>,
    [rows, unit]: [usize; 2],
) -> Vec<Piece<'a, T>> {
    let width = piece_width(cpu, out.nrows().div_ceil(rows), out.ncols(), unit);
    let bands = cut(out, Axis(0), rows);
    let pieces = bands.flat_map(|(top, band)| {
        cut(band, Axis(1), width).map(move |(left, samples)| Piece { top, left, samples })
    });
    pieces.collect()
}

/// The multiple of `unit` at which to cut rows of `row_len`, if they lie in so many `bands`.
pub fn piece_width(cpu: &Cpu, bands: usize, row_len: usize, unit: usize) -> usize {
    row_len.div_ceil((TASKS_A_THREAD * cpu.threads()).div_ceil(bands)).next_multiple_of(unit)
}

/// The parts of `whole` that are `len` long on `axis`, each after the place at which it starts.
pub fn cut<T, D: Dimension>(
    whole: ArrayViewMut<'_, T, D>,
    axis: Axis,
    len: usize,
) -> impl Iterator<Item = (usize, ArrayViewMut<'_, T, D>)> {
    let (end, mut rest) = (whole.len_of(axis), Some(whole));
    (0..end).step_by(len).map_while(move |start| {
        let (part, later) = rest.take()?.split_at(axis, len.min(end - start));
        rest = Some(later);
        Some((start, part))
    })
}
