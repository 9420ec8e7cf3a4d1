//! Resizing that reads each tap straight from global memory.
//!
//! That is the fastest way where outputs share no taps, as with the nearest filter or a strong
//! reduction without antialiasing. It also takes pixels of any number of channels.

use super::{Slices, Table};
use crate::geometry::{
    Teams,
    sample::{EMPTY_SUM, Sample, add_tap},
    stepped,
};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel, math::fma, memory::load_wide};

/// The threads in a block, and the most in a tile's team.
pub const THREADS: usize = 256;
/// The output rows of a tile. A thread makes one sample in each.
pub const ROWS: usize = 8;

/// Resizes slices down and then across.
///
/// # Safety
/// The arrays and tables match `job`, and there is a team for each tile. The weights down are
/// interleaved for each tile.
#[kernel(threads = THREADS, blocks = 3, each(T = [u8, u16, f32]))]
pub unsafe fn sparse<T: Sample>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    across: *const u32,
    job: Slices,
    teams: Teams,
) {
    let (down, across) = (Table::new(down, job.down), Table::new(across, job.across));
    let (me, channels, [input_row, output_row]) =
        (teams.mine(), job.channels.value, job.row_lens());
    let (top, sample) = (me.tile[0] * ROWS as u32, me.tile[1] * teams.size() + me.rank);
    let size = size_of::<T>() as u32;
    if sample >= output_row {
        return;
    }
    let ([x, channel], rows) = (job.channels.divide(sample), job.down.output - top);
    // SAFETY: rows are clamped to the table, whose taps lie inside the slice.
    unsafe {
        let firsts: [u32; ROWS] = from_fn(|row| job.down.first(top + (row as u32).min(rows - 1)));
        let column = job
            .input_row(input, me.slice, 0)
            .add((job.across.first(x) * channels + channel) as usize);
        let read = |from: *const T, row: usize| *stepped(from, firsts[row], input_row * size);
        let samples: [T; ROWS] = if down.taps == 1 && across.taps == 1 {
            from_fn(|row| read(column, row))
        } else {
            let (mut sums, mut right) = ([EMPTY_SUM; ROWS], 0);
            while right < across.taps {
                let (mut columns, mut below) = ([EMPTY_SUM; ROWS], 0);
                while below < down.taps {
                    let from =
                        stepped(column.add((right * channels) as usize), below, input_row * size);
                    let weights: [f32; ROWS] =
                        load_wide(down.weights(top).add(below as usize * ROWS).cast());
                    columns = from_fn(|row| {
                        add_tap::<T>(
                            columns[row],
                            weights[row] * T::FIRST_GAIN,
                            read(from, row).raw(),
                        )
                    });
                    below = opaque(below + 1);
                }
                let weight = *across.weights(x).add(right as usize);
                sums = from_fn(|row| add_tap::<T>(sums[row], weight, columns[row]));
                right = opaque(right + 1);
            }
            sums.map(|sum| T::truncate(fma(sum, T::SECOND_GAIN, T::BIAS)))
        };
        let to = job.output_row(output, me.slice, top).add(sample as usize);
        for row in 0..ROWS {
            if (row as u32) < rows {
                *stepped(to, row as u32, output_row * size).cast_mut() = samples[row];
            }
        }
    }
}
