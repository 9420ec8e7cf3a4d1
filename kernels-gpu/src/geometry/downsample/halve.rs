//! Means of 2x2 blocks, the commonest downsampling, and of 1x2 and 2x1 blocks.

use crate::geometry::{Divisor, Teams, sample::Sample, tiles::Member};
use core::array::from_fn;
use cuda_std::{
    kernel,
    math::fma,
    memory::{load_wide, store_wide},
    thread,
};

/// The threads in a block of either kernel.
pub const THREADS: usize = 256;
/// The output rows of a thread of [`halve`]. All their loads are in flight at once.
pub const ROWS: usize = 8;

/// The rounded mean of a 2x2 block. For integers every step is exact.
///
/// At an odd side, passing the last pixel twice gives the mean of the shorter block.
#[inline(always)]
pub fn mean_of_four<T: Sample>(samples: [T; 4]) -> T {
    T::truncate((0..4).fold(T::BIAS, |sum, index| fma(0.25, samples[index].to_f32(), sum)))
}

/// A stack of slices to be halved along y, x or both.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Halving {
    /// The rows of an input slice.
    pub height: u32,
    /// The pixels of an input row.
    pub width: u32,
    /// Along y and x, 1 if the side is halved and else 0.
    pub halves: [u32; 2],
    /// The interleaved channels.
    pub channels: Divisor,
    /// A thread for each column of [`ROWS`] output samples.
    pub columns: Teams,
}

/// Halves slices of any shape. A thread makes one sample in each of [`ROWS`] rows.
///
/// # Safety
/// The arrays hold whole slices, and there is a thread for each column.
#[kernel(threads = THREADS, blocks = 4, each(T = [u8, u16, f32]))]
pub unsafe fn halve<T: Sample>(input: *const T, output: *mut T, job: Halving) {
    let (Halving { height, width, halves: [down, across], .. }, channels) =
        (job, job.channels.value);
    let Member { slice, tile: [tile_y, sample], .. } = job.columns.mine();
    let (rows, row_len) = ((height + down) >> down, ((width + across) >> across) * channels);
    if thread::index_x() >= job.columns.threads() {
        return;
    }
    let [x, _] = job.channels.divide(sample);
    let (top, input_row) = (tile_y * ROWS as u32, width * channels);
    // SAFETY: rows and columns are clamped to the slice, and each sample has one writer.
    unsafe {
        let left = input.add(
            slice as usize * height as usize * input_row as usize
                + (sample + x * across * channels) as usize,
        );
        let right = left.add(if 2 * x + 1 < width { (across * channels) as usize } else { 0 });
        let read =
            |column: *const T, y: u32| *column.add(y.min(height - 1) as usize * input_row as usize);
        let means: [T; ROWS] = from_fn(|row| {
            let y = (top + row as u32) << down;
            mean_of_four([
                read(left, y),
                read(right, y),
                read(left, y + down),
                read(right, y + down),
            ])
        });
        let first = output.add(
            (slice as usize * rows as usize + top as usize) * row_len as usize + sample as usize,
        );
        for row in 0..ROWS {
            if top + (row as u32) < rows {
                *first.add(row * row_len as usize) = means[row];
            }
        }
    }
}

/// Halves `u8` rows of `C` channels that are whole runs of `2 * WORDS` words, with wide accesses.
/// Sample by sample, instructions and not memory would set the pace.
///
/// # Safety
/// The input has `2 * rows` rows of `runs` runs, the output is half as large each way, and there is
/// a thread for each of its runs, of which there are fewer than 2^31.
#[kernel(threads = THREADS, blocks = 4, each(C = [1, 4], WORDS = [4]), each(C = [3], WORDS = [6]))]
pub unsafe fn halve_runs<const C: usize, const WORDS: usize>(
    input: *const u8,
    output: *mut u8,
    rows: u32,
    runs: Divisor,
) {
    let index = thread::index_x();
    let [row, _] = runs.divide(index as u32);
    if row >= rows {
        return;
    }
    // SAFETY: the runs are in the arrays, whose alignment their sizes keep.
    unsafe {
        let from =
            input.cast::<[[u32; WORDS]; 2]>().add(index + row as usize * runs.value as usize);
        let (upper, lower) = (load_wide(from), load_wide(from.add(runs.value as usize)));
        let byte = |run: &[[u32; WORDS]; 2], at: usize| {
            u8::unpack(run.as_flattened()[at / 4], at % 4).to_bits() as u8
        };
        let mut means = [0; WORDS];
        for sample in 0..4 * WORDS {
            let (left, right) = (sample + sample / C * C, sample + sample / C * C + C);
            let mean = mean_of_four([
                byte(&upper, left),
                byte(&upper, right),
                byte(&lower, left),
                byte(&lower, right),
            ]);
            means[sample / 4] |= u32::from(mean) << (sample % 4 * 8);
        }
        store_wide(output.cast::<[u32; WORDS]>().add(index), means);
    }
}
