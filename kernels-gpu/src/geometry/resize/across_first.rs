//! Resizing with few taps: enlargement, and shrinking without antialiasing.
//!
//! A thread owns four columns of the output and walks down a band of rows. It filters each input
//! row across once and keeps the last `TAPS` results in registers, to be filtered down.

use super::{Slices, Table};
use crate::geometry::{
    sample::{EMPTY_SUM, Sample, add_tap, in_quads, write_quad},
    tile_of_block,
};
use core::array::from_fn;
use cuda_std::{kernel, memory::prefetch, shared::dynamic_shared_mem, thread};

const THREADS: usize = 128;
/// The output samples across a tile.
pub const TILE_SAMPLES: usize = 4 * THREADS;
/// The most output rows in a tile.
pub const MAX_TILE_ROWS: usize = 32;
const CACHE_LINE: usize = 128;

/// The taps of one output row, as a block keeps them in shared memory.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Row<const TAPS: usize> {
    weights: [f32; TAPS],
    first: u32,
}

/// Resizes slices whose two tables both have `TAPS` taps.
///
/// # Safety
/// The arrays and tables match `job`, and there is a block for each tile of each slice.
#[kernel(threads = THREADS, shared = MAX_TILE_ROWS * size_of::<Row<TAPS>>(), each(T = [u8, u16, f32], TAPS = [2, 4, 6]))]
pub unsafe fn across_first<T: Sample, const TAPS: usize>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    across: *const u32,
    job: Slices,
) {
    let (down, across, channels) =
        (Table::new(down, job.down), Table::new(across, job.across), job.channels);
    let [slice, tile_y, tile_x] = tile_of_block(job.tiles);
    let (me, top, left) =
        (thread::thread_idx_x(), tile_y * job.tile_side, tile_x * TILE_SAMPLES as u32);
    let rows = job.tile_side.min(job.output[0] - top);
    let (input_row, output_row) = (job.input[1] * channels, job.output[1] * channels);
    // Neighbouring columns go out in one store. Where rows are not aligned for that, neighbouring
    // threads take neighbouring columns, so that their stores still merge.
    let packed = in_quads(output, output_row as usize);
    let (mine, spacing) = if packed { (left + 4 * me, 1) } else { (left + me, THREADS as u32) };

    // SAFETY: columns and rows are clamped to the tables, whose taps lie inside the slice. Every
    // thread reaches the barrier, which parts the writes to shared memory from the reads.
    unsafe {
        let input = input.add(job.row_start(job.input, slice, 0));
        let band = dynamic_shared_mem::<Row<TAPS>>();
        if me < rows {
            let y = top + me;
            let weights = from_fn(|tap| *down.weight(tap as u32, y));
            band.add(me as usize).write(Row { weights, first: down.first(y) });
        }
        let (mut starts, mut weights) = ([0; 4], [[0.0; TAPS]; 4]);
        for column in 0..4 {
            let sample = (mine + column as u32 * spacing).min(output_row - 1);
            let x = sample / channels;
            starts[column] = across.first(x) * channels + sample % channels;
            weights[column] = from_fn(|tap| *across.weight(tap as u32, x));
        }
        prefetch_tile(input, &job, [down, across], [top, left], rows);
        thread::sync_threads();
        if mine >= output_row {
            return;
        }

        let mut window = [[0.0; 4]; TAPS];
        let mut next = 0;
        let mut to = output.add(job.row_start(job.output, slice, top) + mine as usize);
        for y in 0..rows as usize {
            let row = band.add(y).read();
            next = row.first.max(next);
            while next < row.first + TAPS as u32 {
                let from = input.add(next as usize * input_row as usize);
                let filtered = from_fn(|column| {
                    (0..TAPS).fold(EMPTY_SUM, |sum, tap| {
                        let sample = *from.add((starts[column] + tap as u32 * channels) as usize);
                        add_tap::<T>(sum, weights[column][tap], sample.to_f32())
                    })
                });
                window = from_fn(|tap| if tap + 1 < TAPS { window[tap + 1] } else { filtered });
                next += 1;
            }
            let sums: [f32; 4] = from_fn(|column| {
                (0..TAPS).fold(EMPTY_SUM, |sum, tap| {
                    add_tap::<T>(sum, row.weights[tap], window[tap][column])
                })
            });
            if packed {
                write_quad(to, sums);
            } else {
                for column in 0..4 {
                    if mine + ((column * THREADS) as u32) < output_row {
                        *to.add(column * THREADS) = T::from_f32(sums[column]);
                    }
                }
            }
            to = to.add(output_row as usize);
        }
    }
}

/// Asks for all of a tile's input at once, or the walk would wait for memory at every row.
///
/// # Safety
/// `slice` is an input slice of `job`, and the tile's corner, in rows and samples, is in its output.
#[inline(always)]
unsafe fn prefetch_tile<T>(
    slice: *const T,
    job: &Slices,
    [down, across]: [Table; 2],
    [top, left]: [u32; 2],
    rows: u32,
) {
    const THREADS_PER_ROW: u32 = 4;
    let (me, channels) = (thread::thread_idx_x(), job.channels);
    let right = ((left + TILE_SAMPLES as u32 - 1) / channels).min(job.output[1] - 1);
    // SAFETY: all four indices are in their tables, and so the addresses are in the slice.
    unsafe {
        let y = down.first(top) + me / THREADS_PER_ROW;
        let bottom = down.first(top + rows - 1) + down.taps;
        let start = across.first(left / channels) * channels;
        let end = (across.first(right) + across.taps) * channels;
        let line = (CACHE_LINE / size_of::<T>()) as u32;
        let mut sample = start + me % THREADS_PER_ROW * line;
        // An enlargement reads no more than this; a strong reduction would skip most of it.
        while y < bottom && sample < end.min(start + TILE_SAMPLES as u32) {
            prefetch(slice.add(job.row_start(job.input, 0, y) + sample as usize));
            sample += THREADS_PER_ROW * line;
        }
    }
}
