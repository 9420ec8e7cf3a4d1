use super::is_halving;
use crate::{Result, device::Cpu, geometry::engine::Sample, vectorised};
use kernels_gpu::geometry::{
    Sum,
    alpha::RGBA,
    downsample::{Blocks, SHORT_AREA, halve::mean_of_four},
};

/// The input samples that a task reads, unless one output row needs more.
const SAMPLES_A_TASK: usize = 1 << 17;
/// The most columns whose sums are kept at once.
const MAX_COLUMNS: usize = 1 << 12;

pub fn downsample<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], blocks: &Blocks) -> Result<()> {
    let (row_len, channels) = (blocks.output.row_len(), blocks.output.interleaved);
    let rows_a_task =
        SAMPLES_A_TASK.div_ceil(blocks.input.row_len() * blocks.factor[0] * blocks.factor[1]);
    let by_columns = blocks.area() <= SHORT_AREA
        && blocks.factor[2] * channels <= MAX_COLUMNS
        && (!blocks.alpha || blocks.input.planar == 1);
    let tasks = out.chunks_mut(rows_a_task * row_len).enumerate();
    cpu.for_each_with(tasks, Default::default, |scratch, (task, out)| {
        for (row, out) in (task * rows_a_task..).zip(out.chunks_mut(row_len)) {
            let halved = if is_halving(blocks) { halve_row(image, out, blocks, row) } else { 0 };
            let pixels = if by_columns { MAX_COLUMNS / (blocks.factor[2] * channels) } else { 1 };
            let parts = out[halved * channels..].chunks_mut(pixels * channels);
            for (x, out) in (halved..).step_by(pixels).zip(parts) {
                if by_columns {
                    average_columns(image, out, blocks, [row, x], scratch);
                    continue;
                }
                for (channel, out) in out.iter_mut().enumerate() {
                    let [total, weight] = blocks.block(row, x, channel).sums(|index| image[index]);
                    *out = total.mean(weight);
                }
            }
        }
    })
}

/// Fills `out`, from `x` on in an output `row`, by adding its input rows into `columns` and those
/// across into `totals`.
fn average_columns<T: Sample>(
    image: &[T],
    out: &mut [T],
    blocks: &Blocks,
    [row, x]: [usize; 2],
    [columns, totals]: &mut [Vec<T::ShortSum>; 2],
) {
    let (channels, width) = (blocks.input.interleaved, blocks.factor[2]);
    let len = (out.len() * width).min(blocks.input.row_len() - x * width * channels);
    // Zeros make the last block whole.
    columns.clear();
    columns.resize(out.len() * width, Default::default());
    totals.resize(out.len(), Default::default());
    let mut rows = 0;
    blocks.block(row, x, 0).for_each_row(|start| {
        add_row(columns, &image[start..][..len], channels, blocks.alpha);
        rows += 1;
    });
    add_across(columns, totals, channels, width);
    let (last, last_width) = (out.len() - channels, (len / channels - 1) % width + 1);
    write_means(&totals[..last], &mut out[..last], rows * width, channels, blocks.alpha);
    write_means(&totals[last..], &mut out[last..], rows * last_width, channels, blocks.alpha);
}

/// Adds a `row` to `columns`, with colours times their `alpha` if they have one.
fn add_row<T: Sample>(columns: &mut [T::ShortSum], row: &[T], channels: usize, alpha: bool) {
    #[inline(always)]
    fn add<T: Sample>(columns: &mut [T::ShortSum], row: &[T], channels: usize) {
        for (sums, pixel) in columns.chunks_exact_mut(channels).zip(row.chunks_exact(channels)) {
            let last = T::ShortSum::term(pixel[channels - 1].raw());
            for channel in 0..channels - 1 {
                sums[channel] = sums[channel] + T::ShortSum::term(pixel[channel].raw()) * last;
            }
            sums[channels - 1] = sums[channels - 1] + last;
        }
    }
    vectorised!(|_| match channels {
        _ if !alpha => add(columns, row, 1),
        RGBA => add(columns, row, RGBA),
        _ => add(columns, row, channels),
    });
}

/// Adds up each `width` pixels of `columns`.
fn add_across<S: Sum>(columns: &[S], totals: &mut [S], channels: usize, width: usize) {
    #[inline(always)]
    fn add<S: Sum>(columns: &[S], totals: &mut [S], channels: usize, width: usize) {
        let blocks = columns.chunks_exact(width * channels);
        for (totals, block) in totals.chunks_exact_mut(channels).zip(blocks) {
            for channel in 0..channels {
                totals[channel] =
                    (0..width).fold(S::default(), |sum, x| sum + block[x * channels + channel]);
            }
        }
    }
    // Short loops are fast only if their lengths are constants.
    vectorised!(|_| match (channels, width) {
        (1, 2) => add(columns, totals, 1, 2),
        (1, 3) => add(columns, totals, 1, 3),
        (1, 4) => add(columns, totals, 1, 4),
        (1, _) => add(columns, totals, 1, width),
        (RGBA, 2) => add(columns, totals, RGBA, 2),
        (_, 2) => add(columns, totals, channels, 2),
        (_, 3) => add(columns, totals, channels, 3),
        (_, 4) => add(columns, totals, channels, 4),
        _ => add(columns, totals, channels, width),
    });
}

/// Writes the means of blocks of `count` pixels, given their `totals`.
fn write_means<T: Sample>(
    totals: &[T::ShortSum],
    out: &mut [T],
    count: usize,
    channels: usize,
    alpha: bool,
) {
    #[inline(always)]
    fn write<T: Sample>(totals: &[T::ShortSum], out: &mut [T], count: usize, channels: usize) {
        for (pixel, totals) in out.chunks_exact_mut(channels).zip(totals.chunks_exact(channels)) {
            for channel in 0..channels - 1 {
                pixel[channel] = totals[channel].mean(totals[channels - 1]);
            }
            pixel[channels - 1] = totals[channels - 1].mean(Sum::count(count));
        }
    }
    vectorised!(|_| match channels {
        _ if !alpha => write(totals, out, count, 1),
        RGBA => write(totals, out, count, RGBA),
        _ => write(totals, out, count, channels),
    });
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
