use super::is_halving;
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use kernels_gpu::geometry::{downsample::Blocks, halve::mean_of_four};

/// The input samples that a task reads, unless one output row needs more.
const SAMPLES_A_TASK: usize = 1 << 17;

pub fn downsample<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], blocks: &Blocks) -> Result<()> {
    let (row_len, channels) = (blocks.output.row_len(), blocks.output.interleaved);
    let rows_a_task =
        SAMPLES_A_TASK.div_ceil(blocks.input.row_len() * blocks.factor[0] * blocks.factor[1]);
    cpu.for_each(out.chunks_mut(rows_a_task * row_len).enumerate(), |(task, out)| {
        for (row, out) in (task * rows_a_task..).zip(out.chunks_mut(row_len)) {
            let halved = if is_halving(blocks) { halve_row(image, out, blocks, row) } else { 0 };
            for (x, pixel) in out.chunks_mut(channels).enumerate().skip(halved) {
                for (channel, out) in pixel.iter_mut().enumerate() {
                    let [total, weight] = blocks.block(row, x, channel).sums(|index| image[index]);
                    *out = T::mean(total, weight);
                }
            }
        }
    })
}

/// Does the whole 2x2 blocks of an output `row` with vector instructions, and says how many.
fn halve_row<T: Sample>(image: &[T], out: &mut [T], blocks: &Blocks, row: usize) -> usize {
    let (height, row_len) = (blocks.input.sides[1], blocks.input.row_len());
    let (slice, y) = (row / blocks.output.sides[1], row % blocks.output.sides[1]);
    let rows = [2 * y, (2 * y + 1).min(height - 1)]
        .map(|y| &image[(slice * height + y) * row_len..][..row_len]);
    match blocks.input.interleaved {
        1 => halve_pixels::<T, 1>(rows, out),
        3 => halve_pixels::<T, 3>(rows, out),
        4 => halve_pixels::<T, 4>(rows, out),
        _ => return 0,
    }
    blocks.input.sides[2] / 2
}

fn halve_pixels<T: Sample, const C: usize>(rows: [&[T]; 2], out: &mut [T]) {
    let [upper, lower] = rows.map(|row| row.as_chunks::<C>().0.as_chunks::<2>().0);
    vectorised!(|_| {
        for ((out, [a, b]), [c, d]) in out.as_chunks_mut::<C>().0.iter_mut().zip(upper).zip(lower) {
            for channel in 0..C {
                out[channel] = mean_of_four([a[channel], b[channel], c[channel], d[channel]]);
            }
        }
    });
}
