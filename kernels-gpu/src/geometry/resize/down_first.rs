//! Resizing with many taps: antialiased shrinking.
//!
//! A block makes a strip of [`ROWS`] output rows. Each thread filters four input columns down for
//! all of them at once, so a sample is loaded and converted once a strip. The results meet in
//! shared memory, to be filtered across.

use super::{MAX_FUSED_TAPS, Slices, Table};
use crate::geometry::{
    sample::{EMPTY_SUM, Sample, add_tap, in_quads, read_quad},
    tile_of_block,
};
use core::array::from_fn;
use cuda_std::{
    kernel,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

const THREADS: usize = 128;
/// The output rows of a tile. They share one `first` in the table of taps along y.
pub const ROWS: usize = 4;
const SPAN: usize = 4 * THREADS;
/// The most input samples across that a tile may read. Aligning its start takes the rest.
pub const MAX_SPAN: usize = SPAN - 3;
/// The taps whose loads are in flight together.
const BATCH: usize = 4;

type Quad = [f32; 4];

#[repr(C)]
struct Shared {
    /// For each input row, its weight in each output row.
    weights: [Quad; MAX_FUSED_TAPS],
    filtered: [[f32; SPAN]; ROWS],
}

const _: () = assert!(MAX_FUSED_TAPS <= THREADS);

/// Resizes slices whose tiles read at most [`MAX_SPAN`] samples across.
///
/// # Safety
/// The arrays and tables match `job`, and there is a block for each tile of each slice.
#[kernel(threads = THREADS, shared = size_of::<Shared>(), each(T = [u8, u16, f32]))]
pub unsafe fn down_first<T: Sample>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    across: *const u32,
    job: Slices,
) {
    let (down, across, channels) =
        (Table::new(down, job.down), Table::new(across, job.across), job.channels);
    let [slice, tile_y, tile_x] = tile_of_block(job.tiles);
    let (me, top, left) = (thread::thread_idx_x(), tile_y * ROWS as u32, tile_x * job.tile_side);
    let right = (left + job.tile_side).min(job.output[1]);
    let (input_row, output_row) =
        ((job.input[1] * channels) as usize, (job.output[1] * channels) as usize);
    let shared = dynamic_shared_mem::<Shared>();

    // SAFETY: indices are clamped to the tables, whose taps lie inside the slice, and columns to the
    // span. Every thread reaches both barriers, which part the writes to shared memory from the reads.
    unsafe {
        let start = (across.first(left) * channels) & !3;
        let span = (across.first(right - 1) + across.taps) * channels - start;
        let corner = input.add(job.row_start(job.input, slice, down.first(top)) + start as usize);
        if (me as usize) < MAX_FUSED_TAPS {
            let weights = match me < down.taps {
                true => load_wide(down.weight(me, top).cast()),
                false => [0.0; ROWS],
            };
            store_wide(&raw mut (*shared).weights[me as usize], weights);
        }
        thread::sync_threads();

        let filtered = (&raw mut (*shared).filtered).cast::<f32>();
        if in_quads(input, input_row) {
            if 4 * me < span {
                let column = corner.add(4 * me as usize);
                let read =
                    |row: u32| read_quad(column.add(row as usize * (input_row as u32) as usize));
                let value =
                    |words: &[u32; 4], i| T::unpack(words[i / T::PER_WORD], i % T::PER_WORD);
                let sums = filter_down::<T, _>(shared, down.taps, read, value);
                for row in 0..ROWS {
                    store_wide(filtered.add(row * SPAN + 4 * me as usize).cast(), sums[row]);
                }
            }
        } else if me < span {
            // Unaligned rows are read a sample at a time, so neighbouring threads take neighbours.
            let columns: [_; 4] =
                from_fn(|i| corner.add((me + (i * THREADS) as u32).min(span - 1) as usize));
            let read =
                |row: u32| from_fn(|i| *columns[i].add(row as usize * (input_row as u32) as usize));
            let sums =
                filter_down::<T, [T; 4]>(shared, down.taps, read, |samples, i| samples[i].to_f32());
            for row in 0..ROWS {
                for i in 0..4 {
                    *filtered.add(row * SPAN + me as usize + i * THREADS) = sums[row][i];
                }
            }
        }
        thread::sync_threads();

        let strip = output.add(job.row_start(job.output, slice, top));
        let mut sample = left * channels + me;
        while sample < right * channels {
            let sums = filter_across::<T>(across, channels, sample, |index, row| {
                *filtered.add((index - start) as usize + row * SPAN)
            });
            for row in 0..ROWS {
                if top + (row as u32) < job.output[0] {
                    *strip.add(row * output_row + sample as usize) = T::from_f32(sums[row]);
                }
            }
            sample += THREADS as u32;
        }
    }
}

/// Filters four columns down for each row of the strip. `read` loads them from one input row, and
/// `value` converts one of them.
///
/// # Safety
/// `shared` holds the weights of `taps` rows, and zeros after them.
#[inline(always)]
unsafe fn filter_down<T: Sample, Raw>(
    shared: *const Shared,
    taps: u32,
    read: impl Fn(u32) -> Raw,
    value: impl Fn(&Raw, usize) -> f32,
) -> [[f32; 4]; ROWS] {
    let mut sums = [[EMPTY_SUM; 4]; ROWS];
    let mut first = 0;
    while first < taps {
        let batch: [Raw; BATCH] = from_fn(|tap| read((first + tap as u32).min(taps - 1)));
        for tap in 0..BATCH {
            // SAFETY: the array's length is a multiple of the batch.
            let weights = unsafe {
                load_wide((&raw const (*shared).weights).cast::<Quad>().add(first as usize + tap))
            };
            let values: [f32; 4] = from_fn(|column| value(&batch[tap], column));
            for row in 0..ROWS {
                sums[row] =
                    from_fn(|column| add_tap::<T>(sums[row][column], weights[row], values[column]));
            }
        }
        first += BATCH as u32;
    }
    sums
}

/// The final sums of one output `sample` in each row of the strip.
///
/// # Safety
/// `sample` is in an output row.
#[inline(always)]
unsafe fn filter_across<T: Sample>(
    across: Table,
    channels: u32,
    sample: u32,
    filtered: impl Fn(u32, usize) -> f32,
) -> [f32; ROWS] {
    let (x, taps) = (sample / channels, across.taps);
    // SAFETY: the caller vouches for `x`.
    let start = unsafe { across.first(x) } * channels + sample % channels;
    let mut sums = [EMPTY_SUM; ROWS];
    let mut first = 0;
    while first < taps {
        for tap in (0..BATCH as u32).map(|tap| first + tap) {
            // SAFETY: the tap is in the table.
            let weight = if tap < taps { unsafe { *across.weight(tap, x) } } else { 0.0 };
            let index = start + tap.min(taps - 1) * channels;
            sums = from_fn(|row| add_tap::<T>(sums[row], weight, filtered(index, row)));
        }
        first += BATCH as u32;
    }
    sums
}
