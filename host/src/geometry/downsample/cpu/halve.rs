//! The short cut for 2x2 blocks.

use super::stacks;
use crate::{
    geometry::{engine::Sample, pieces::rows_of},
    vectorised,
};
use kernels_gpu::geometry::{
    Layout,
    downsample::{Blocks, halve::mean_of_four},
};
use ndarray::ArrayViewMut2;

/// The output pixels that are made together at the end of a row.
const RUN: usize = 16;

/// Whether [`halve`] has a loop for this `input`.
pub fn takes(input: &Layout) -> bool {
    input.interleaved <= 4 && input.sides[2] >= 2 * RUN
}

/// Fills `out`, whose first pixel is at `corner` among the output's rows.
pub fn halve<T: Sample>(image: &[T], out: ArrayViewMut2<T>, blocks: &Blocks, corner: [usize; 2]) {
    match blocks.input.interleaved {
        1 => halve_rows::<T, 1>(image, out, blocks, corner),
        2 => halve_rows::<T, 2>(image, out, blocks, corner),
        3 => halve_rows::<T, 3>(image, out, blocks, corner),
        _ => halve_rows::<T, 4>(image, out, blocks, corner),
    }
}

fn halve_rows<T: Sample, const C: usize>(
    image: &[T],
    mut out: ArrayViewMut2<T>,
    blocks: &Blocks,
    [top, left]: [usize; 2],
) {
    let row_len = blocks.input.row_len();
    let len = (row_len - 2 * left * C).min(2 * out.ncols());
    vectorised!(|_| for (stack, out) in stacks(blocks, top).zip(rows_of(&mut out)) {
        let row =
            |y: usize| image[stack.start + y * row_len + 2 * left * C..][..len].as_chunks::<C>().0;
        let ((upper, odd_upper), (lower, odd_lower)) =
            (row(0).as_chunks(), row(stack.sides[1] - 1).as_chunks());
        let (out, whole) = (out.as_chunks_mut::<C>().0, upper.len());
        // The last run overlaps those before, rather than being short.
        let done = if whole < RUN {
            whole
        } else if whole < 2 * RUN {
            0
        } else {
            whole - whole % RUN
        };
        halve_pixels(&upper[..done], lower, out);
        let mut start = done;
        while start < whole {
            let first = start.min(whole - RUN);
            let mut run = [[T::default(); C]; RUN];
            halve_pixels(&upper[first..][..RUN], &lower[first..][..RUN], &mut run);
            out[first..][..RUN].copy_from_slice(&run);
            start += RUN;
        }
        if let ([a], [b]) = (odd_upper, odd_lower) {
            halve_pixels(&[[*a; 2]], &[[*b; 2]], &mut out[whole..=whole]);
        }
    });
}

#[inline(always)]
fn halve_pixels<T: Sample, const C: usize>(
    upper: &[[[T; C]; 2]],
    lower: &[[[T; C]; 2]],
    out: &mut [[T; C]],
) {
    for ((out, [a, b]), [c, d]) in out.iter_mut().zip(upper).zip(lower) {
        for channel in 0..C {
            out[channel] = mean_of_four([a[channel], b[channel], c[channel], d[channel]]);
        }
    }
}
