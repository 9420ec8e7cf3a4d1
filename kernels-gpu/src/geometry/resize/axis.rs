//! Resizing along one axis, with any number of taps.

use super::{MAX_FUSED_TAPS, Table, TableShape};
use crate::geometry::{
    Teams,
    alpha::premultiply_raw,
    quad::Quad,
    sample::{EMPTY_SUM, Sample, add_tap},
};
use core::{array::from_fn, ops::Range};
use cuda_std::{
    bits::opaque,
    kernel,
    math::fma,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The threads in a block.
pub const THREADS: usize = 256;
/// The taps whose loads are in flight together.
const BATCH: usize = 4;

/// An array of the shape `[outer, input, inner]` that becomes `[outer, output, inner]`.
///
/// A tile is part of one or more output lines. Its team has a lane for every four samples across, and
/// one or more such rows of lanes, which take the taps in turn.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lines {
    /// The taps along the axis.
    pub table: TableShape,
    /// The samples in a line.
    pub inner: usize,
    /// The teams, for `outer` slices.
    pub teams: Teams,
    /// The lines of a tile, which is 1 if its team has several rows of lanes.
    pub height: u32,
    /// The logarithm of the lanes in a row of a team.
    pub lane_bits: u32,
    /// Whether lines are pixels of four channels, to be premultiplied as they are read.
    pub alpha: bool,
}

/// `N` sums of `count` taps each, from the sums that `run` gives of a range of them. Runs are added
/// in `f64`, so that the error does not grow with the count.
#[inline(always)]
pub fn long_sums<const N: usize>(count: u32, run: impl Fn(Range<u32>) -> [f32; N]) -> [f32; N] {
    let (mut totals, mut first) = ([f64::from(EMPTY_SUM); N], 0);
    loop {
        let end = count.min(first + MAX_FUSED_TAPS as u32);
        let sums = run(first..end);
        if opaque(count) <= MAX_FUSED_TAPS as u32 {
            return sums;
        }
        totals = from_fn(|index| totals[index] + f64::from(sums[index]));
        if end == count {
            return totals.map(|total| total as f32);
        }
        first = end;
    }
}

/// Resizes one axis.
///
/// # Safety
/// The arrays and the table match `lines`, and there is a team for each tile.
#[kernel(
    threads = THREADS,
    blocks = 4,
    shared = THREADS * size_of::<[f32; 4]>(),
    each(I = [u8], O = [u8, f32]),
    each(I = [u16], O = [u16, f32]),
    each(I = [f32], O = [u8, u16, f32])
)]
pub unsafe fn resize_axis<I: Sample, O: Sample>(
    input: *const I,
    output: *mut O,
    table: *const u32,
    lines: Lines,
) {
    let shared = dynamic_shared_mem::<[f32; 4]>().wrapping_add(thread::thread_idx_x() as usize);
    let (Lines { inner, teams, lane_bits, .. }, table) = (lines, Table::new(table, lines.table));
    let (me, lanes, turns) = (teams.mine(), 1 << lane_bits, teams.size() >> lane_bits);
    let (lane, turn, start) =
        (me.rank & (lanes - 1), me.rank >> lane_bits, me.tile[1] as usize * 4 * lanes as usize);
    let span = (inner - start).min(4 * THREADS) as u32;
    let (aligned, single) = (Quad::<true>::new(lane, 1, span), Quad::<false>::new(lane, 1, span));
    let is_aligned = inner.is_multiple_of(4);
    let line = |count: u32, line: u32| {
        (me.slice as usize * count as usize + line as usize) * inner + start
    };
    let mut index = me.tile[0] * lines.height;
    let end = lines.table.output.min(index + lines.height);

    // SAFETY: the table's taps lie inside the axis, and only columns of the span are used. Every
    // thread reaches the barriers, which part the writes to shared memory from the reads.
    unsafe {
        while index < end {
            let first =
                line(lines.table.input, lines.table.first(index) + turn) + aligned.column(0);
            let (from, weights) =
                (input.wrapping_add(first), table.weights(index).wrapping_add(turn as usize));
            let place = |tap: u32| from.add((tap * turns) as usize * inner);
            let add = |sums: [f32; 4], tap: u32, values: [f32; 4]| {
                let weight = *weights.add((tap * turns) as usize) * I::FIRST_GAIN;
                let values = if lines.alpha { premultiply_raw::<I>(values) } else { values };
                from_fn(|index| add_tap::<I>(sums[index], weight, values[index]))
            };
            let read_aligned = |tap| Quad::<true>::unpack::<I>(aligned.read(place(tap)));
            let read_singly = |tap| Quad::<false>::unpack::<I>(single.read(place(tap)));
            let count = (table.taps + turns - 1 - turn) >> turns.trailing_zeros();
            let mut sums = long_sums(if aligned.has(0) { count } else { 0 }, |taps| {
                let (mut sums, mut tap) = ([EMPTY_SUM; 4], taps.start);
                while tap + BATCH as u32 <= taps.end {
                    let batch: [_; BATCH] = match is_aligned {
                        true => from_fn(|index| read_aligned(tap + index as u32)),
                        false => from_fn(|index| read_singly(tap + index as u32)),
                    };
                    for index in 0..BATCH {
                        sums = add(sums, tap + index as u32, batch[index]);
                    }
                    tap = opaque(tap + BATCH as u32);
                }
                while tap < taps.end {
                    sums = add(
                        sums,
                        tap,
                        if is_aligned { read_aligned(tap) } else { read_singly(tap) },
                    );
                    tap = opaque(tap + 1);
                }
                sums
            });

            let mut half = teams.size() / 2;
            while half >= lanes {
                if me.rank >= half && me.rank < 2 * half {
                    store_wide(shared, sums);
                }
                thread::sync_threads();
                if me.rank < half {
                    let others = load_wide(shared.add(half as usize));
                    sums = from_fn(|index| sums[index] + others[index]);
                }
                half /= 2;
            }
            if turn == 0 {
                let to = output.add(line(lines.table.output, index));
                let sums = sums.map(|sum| fma(sum, I::SECOND_GAIN, O::BIAS));
                if is_aligned { aligned.write(to, sums) } else { single.write(to, sums) }
            }
            index = opaque(index + 1);
        }
    }
}
