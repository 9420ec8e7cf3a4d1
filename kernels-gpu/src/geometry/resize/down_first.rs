//! Shrinking, which may take many taps.
//!
//! Each thread filters four input columns down for a strip of output rows at once, so a sample is
//! loaded once a strip. The strips of a tile meet in shared memory, to be filtered across.

use super::{MAX_FUSED_TAPS, Slices, Table};
use crate::geometry::sample::{EMPTY_SUM, Sample, add_tap, read_quad};
use core::array::from_fn;
use cuda_std::{
    bits::opaque,
    kernel,
    math::fma,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The threads of a strip.
const TEAM: usize = 128;
const THREADS: usize = STRIPS * TEAM;
/// The output rows of a strip. They share their first input in the table of taps along y.
pub const STRIP_ROWS: usize = 4;
const STRIPS: usize = 2;
/// The output rows of a tile.
pub const ROWS: usize = STRIPS * STRIP_ROWS;
const SPAN: usize = 4 * TEAM;
/// The most input samples across that a tile may reach. Aligning its start takes the rest.
pub const MAX_SPAN: usize = SPAN - 3;
/// The weights across that come in one load. Their table is padded to a multiple.
pub const BATCH: usize = 4;

/// For each input row of a strip, its weight in each output row.
type Weights = [[f32; STRIP_ROWS]; MAX_FUSED_TAPS];

/// One column of two rows.
type Pair = [f32; 2];

#[repr(C)]
struct Shared {
    /// Rows are interleaved in pairs, which halves the loads that filter them across.
    filtered: [[Pair; SPAN]; ROWS / 2],
    weights: [Weights; STRIPS],
}

const _: () = assert!(MAX_FUSED_TAPS == TEAM, "each thread loads one tap's weights");
const _: () =
    assert!((BATCH - 1) * (MAX_SPAN / 6) * size_of::<Pair>() <= STRIPS * size_of::<Weights>());

/// Resizes slices whose tiles reach at most [`MAX_SPAN`] samples across, and one pixel's taps half
/// as many.
///
/// # Safety
/// The arrays and tables match `job`, and there is a block for each tile of each slice. If
/// `ALIGNED`, input rows are multiples of four samples.
#[kernel(
    threads = THREADS,
    blocks = if ALIGNED && size_of::<T>() == 1 { 5 } else { 4 },
    shared = size_of::<Shared>(),
    each(T = [u8, u16, f32], ALIGNED = [false, true])
)]
pub unsafe fn down_first<T: Sample, const ALIGNED: bool>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    across: *const u32,
    job: Slices,
) {
    let shared = dynamic_shared_mem::<Shared>();
    let (down, across) = (Table::new(down, job.down), Table::new(across, job.across));
    let (channels, [input_row, output_row]) = (job.channels.value, job.row_lens());
    let [slice, tile_y, tile_x] = job.tiles.mine();
    let (top, left) = (tile_y * ROWS as u32, tile_x * job.tile_side);
    let (rows, right) =
        ((job.down.output - top).min(ROWS as u32), (left + job.tile_side).min(job.across.output));
    let [start, end] = job.across.reach(left, right - 1).map(|x| x * channels);
    let (start, span) = (start & !3, end - (start & !3));
    let (strip, me) =
        (thread::thread_idx_x() as usize / TEAM, thread::thread_idx_x() % TEAM as u32);
    // A strip below the output repeats the first.
    let strip_top =
        top + if rows as usize > strip * STRIP_ROWS { (strip * STRIP_ROWS) as u32 } else { 0 };

    // SAFETY: indices are clamped to the tables, whose taps lie inside the slice, and columns to the
    // span. Every thread reaches both barriers, which part the writes to shared memory from the reads.
    unsafe {
        let corner = input.add(job.input_row(slice, down.first(strip_top)) + start as usize);
        let weights = (&raw mut (*shared).weights).cast::<Weights>().add(strip);
        let mine: [f32; STRIP_ROWS] = match me < down.taps {
            true => load_wide(down.weights(strip_top).add(me as usize * STRIP_ROWS).cast()),
            false => [0.0; STRIP_ROWS],
        };
        store_wide(
            weights.cast::<[f32; STRIP_ROWS]>().add(me as usize),
            mine.map(|weight| weight * T::FIRST_GAIN),
        );
        thread::sync_threads();

        let filtered = (&raw mut (*shared).filtered).cast::<Pair>();
        let strip = Strip {
            corner,
            row_len: input_row,
            span,
            taps: down.taps,
            weights,
            to: filtered.add(strip * STRIP_ROWS / 2 * SPAN),
        };
        if ALIGNED {
            strip.filter_aligned(me)
        } else {
            strip.filter_unaligned(me)
        }
        let mut sample = left * channels + thread::thread_idx_x();
        let mut column = Column::load(across, &job, sample.min(right * channels - 1));
        thread::sync_threads();

        while sample < right * channels {
            let sums = column.filter::<T>(
                filtered.add((column.first - start) as usize),
                across.taps,
                channels,
            );
            let mut to = output.add(job.output_row(slice, top) + sample as usize);
            for row in 0..ROWS {
                if (row as u32) < rows {
                    *to = T::truncate(fma(sums[row], T::SECOND_GAIN, T::BIAS));
                }
                to = to.wrapping_add(output_row as usize);
            }
            sample += THREADS as u32;
            if sample < right * channels {
                column = Column::load(across, &job, sample);
            }
        }
    }
}

/// The input of a strip: `taps` rows of `span` samples from `corner` on.
struct Strip<T> {
    corner: *const T,
    row_len: u32,
    span: u32,
    taps: u32,
    /// The rows' weights, and zeros after them.
    weights: *const Weights,
    /// Where the results go.
    to: *mut Pair,
}

impl<T: Sample> Strip<T> {
    /// Filters four neighbouring columns down. Those beyond the span get finite values too, for
    /// padded taps to multiply by zero.
    ///
    /// # Safety
    /// The pointers are valid, and every row is aligned to four samples.
    #[inline(always)]
    unsafe fn filter_aligned(&self, me: u32) {
        let (column, taps) = (4 * me as usize, if 4 * me < self.span { self.taps } else { 0 });
        // SAFETY: only columns of the span are read.
        unsafe {
            let read = |tap: u32| {
                read_quad(self.corner.add(column).add(tap as usize * self.row_len as usize))
            };
            let raw = |words: &[u32; 4], i| T::unpack(words[i / T::PER_WORD], i % T::PER_WORD);
            let sums = match T::IS_INTEGER {
                true => filter_down::<T, _, { 2 * BATCH }>(self.weights, taps, read, raw),
                false => filter_down::<T, _, BATCH>(self.weights, taps, read, raw),
            };
            for pair in 0..STRIP_ROWS / 2 {
                let columns: [Pair; 4] = from_fn(|i| [sums[2 * pair][i], sums[2 * pair + 1][i]]);
                store_wide(self.to.add(pair * SPAN + column).cast(), columns);
            }
        }
    }

    /// The same a sample at a time, so that neighbouring threads take neighbouring columns.
    ///
    /// # Safety
    /// The pointers are valid.
    #[inline(always)]
    unsafe fn filter_unaligned(&self, me: u32) {
        let (taps, is_read) = (if me < self.span { self.taps } else { 0 }, |i: usize| {
            i == 0 || me + ((i * TEAM) as u32) < self.span
        });
        // SAFETY: only columns of the span are read.
        unsafe {
            let read = |tap: u32| {
                let row = self.corner.add(me as usize).add(tap as usize * self.row_len as usize);
                from_fn(|i| if is_read(i) { (*row.add(i * TEAM)).raw() } else { 0.0 })
            };
            let sums = filter_down::<T, [f32; 4], BATCH>(self.weights, taps, read, |samples, i| {
                samples[i]
            });
            for pair in 0..STRIP_ROWS / 2 {
                for i in 0..4 {
                    store_wide(
                        self.to.add(pair * SPAN + me as usize + i * TEAM),
                        [sums[2 * pair][i], sums[2 * pair + 1][i]],
                    );
                }
            }
        }
    }
}

/// Filters four columns down for each row of a strip, with `LOADS` rows in flight. `read` loads the
/// columns of one row, and `raw` gives one of them.
///
/// # Safety
/// `weights` has those of the `taps`, and zeros after them.
#[inline(always)]
unsafe fn filter_down<T: Sample, Loaded, const LOADS: usize>(
    weights: *const Weights,
    taps: u32,
    read: impl Fn(u32) -> Loaded,
    raw: impl Fn(&Loaded, usize) -> f32,
) -> [[f32; 4]; STRIP_ROWS] {
    let (mut sums, mut first) = ([[EMPTY_SUM; 4]; STRIP_ROWS], 0);
    let mut add = |first: u32, batch: &[Loaded]| {
        for tap in 0..batch.len() {
            // SAFETY: the array's length is a multiple of any batch.
            let weights =
                unsafe { load_wide(weights.cast::<[f32; STRIP_ROWS]>().add(first as usize + tap)) };
            let values: [f32; 4] = from_fn(|column| raw(&batch[tap], column));
            for row in 0..STRIP_ROWS {
                sums[row] =
                    from_fn(|column| add_tap::<T>(sums[row][column], weights[row], values[column]));
            }
        }
    };
    while LOADS > BATCH && first + LOADS as u32 <= taps {
        add(first, &from_fn::<_, LOADS, _>(|tap| read(first + tap as u32)));
        first = opaque(first + LOADS as u32);
    }
    while first < taps {
        add(first, &from_fn::<_, BATCH, _>(|tap| read((first + tap as u32).min(taps - 1))));
        first = opaque(first + BATCH as u32);
    }
    sums
}

/// The taps across of one column of output samples. They are loaded before they are needed.
#[derive(Clone, Copy)]
struct Column {
    /// The input sample of the first tap.
    first: u32,
    weights: *const f32,
    /// The first of the weights.
    batch: [f32; BATCH],
}

impl Column {
    /// # Safety
    /// `sample` is in an output row.
    #[inline(always)]
    unsafe fn load(across: Table, job: &Slices, sample: u32) -> Self {
        let [x, channel] = job.channels.divide(sample);
        // SAFETY: `x` is in the table, whose weights are padded to whole batches.
        unsafe {
            let weights = across.weights(x);
            Self {
                first: across.first(x) * job.channels.value + channel,
                weights,
                batch: load_wide(weights.cast()),
            }
        }
    }

    /// Filters each row of the tile across. `from` is the first tap in its top rows.
    ///
    /// # Safety
    /// Shared memory goes on for a batch of taps after the last.
    #[inline(always)]
    unsafe fn filter<T: Sample>(
        mut self,
        mut from: *const Pair,
        taps: u32,
        channels: u32,
    ) -> [f32; ROWS] {
        let (mut sums, mut done) = ([EMPTY_SUM; ROWS], 0);
        while done < taps {
            let weights = self.batch;
            done = opaque(done + BATCH as u32);
            // SAFETY: the caller vouches for all of it. What lies after the last tap has weight zero.
            unsafe {
                if done < taps {
                    self.batch = load_wide(self.weights.add(done as usize).cast());
                }
                for tap in 0..BATCH {
                    let pairs: [Pair; ROWS / 2] = from_fn(|pair| load_wide(from.add(pair * SPAN)));
                    sums = from_fn(|row| {
                        add_tap::<T>(sums[row], weights[tap], pairs[row / 2][row % 2])
                    });
                    from = from.wrapping_add(channels as usize);
                }
            }
        }
        sums
    }
}
