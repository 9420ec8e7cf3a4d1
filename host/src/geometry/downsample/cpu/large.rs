//! Means of blocks that are too large for short sums, or too wide for a buffer of columns.

use super::{
    down::{LANES, MAX_COLUMNS, add_down},
    means::write_means,
    stacks,
};
use crate::{array::parts::rows_of, geometry::engine::Sample, vectorised};
use kernels_gpu::geometry::downsample::{Blocks, SHORT_AREA};
use ndarray::ArrayViewMut2;

/// The rows that are added up in short sums.
const ROWS: usize = SHORT_AREA / 8;

/// Fills `out`, whose first pixel is at `[top, x]`.
pub fn average<T: Sample>(
    image: &[T],
    mut out: ArrayViewMut2<T>,
    blocks: &Blocks,
    [top, x]: [usize; 2],
) {
    let (channels, width) = (blocks.input.interleaved, blocks.factor[2]);
    let (start, block_len) = (x * width * channels, width * channels);
    let len = (out.ncols() * width).min(blocks.input.row_len() - start);
    let span = ((MAX_COLUMNS / channels).max(1) * channels).min(len);
    let (mut columns, mut rows) = (vec![T::ShortSum::default(); span + LANES], Vec::new());
    let mut totals = vec![T::Sum::default(); out.ncols()];
    for (stack, out) in stacks(blocks, top).zip(rows_of(&mut out)) {
        let mut all_rows = stack.rows(blocks).peekable();
        totals.fill(Default::default());
        while all_rows.peek().is_some() {
            rows.clear();
            rows.extend(all_rows.by_ref().take(ROWS));
            vectorised!(|_| for first in (0..len).step_by(span) {
                let end = len.min(first + span);
                let image = &image[stack.start + start + first..];
                add_down(image, &rows, blocks, end - first, &mut columns);
                for block in first / block_len..end.div_ceil(block_len) {
                    let [from, to] =
                        [block, block + 1].map(|edge| (edge * block_len).clamp(first, end) - first);
                    add_across::<T>(
                        &columns[from..to],
                        &mut totals[block * channels..][..channels],
                    );
                }
            });
        }
        let pixels = out.chunks_mut(channels).zip(totals.chunks(channels));
        for ((out, totals), first) in pixels.zip((0..len / channels).step_by(width)) {
            let area = stack.sides[0] * stack.sides[1] * width.min(len / channels - first);
            write_means(totals, out, area, blocks);
        }
    }
}

/// Adds each pixel of `columns` to the `totals` of one.
#[inline(always)]
fn add_across<T: Sample>(columns: &[T::ShortSum], totals: &mut [T::Sum]) {
    if let [total] = totals {
        *total = columns.iter().fold(*total, |sum, &column| sum + column.into());
        return;
    }
    for pixel in columns.chunks_exact(totals.len()) {
        totals.iter_mut().zip(pixel).for_each(|(total, &column)| *total = *total + column.into());
    }
}
