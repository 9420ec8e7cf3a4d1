//! Shrinking, which may take many taps.
//!
//! Each thread filters a few input columns down for a strip of output rows at once, so a sample is
//! loaded once a strip. The strips of a tile meet in shared memory, to be filtered across.

use super::{MAX_FUSED_TAPS, STRIP_ROWS, Slices, Table};
use crate::geometry::{
    Teams,
    alpha::{RGBA, premultiply_raw, unpremultiply_pixel},
    quad::{Quad, RUN, write_packed},
    sample::{EMPTY_SUM, Sample, add_tap},
    stepped,
};
use core::array::from_fn;
use cuda_std::{
    bits::opaque,
    kernel,
    math::fma,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
};

/// The strips of a tile. Each has half of its team.
pub const STRIPS: usize = 2;
/// The output rows of a tile.
pub const ROWS: usize = STRIPS * STRIP_ROWS;
/// The columns of all of a block's tiles.
pub const SPAN: usize = 4 * MAX_FUSED_TAPS;
/// The taps that are taken together. The table of those across is padded to a multiple.
pub const BATCH: usize = 4;

/// The columns of a tile that aligning its start may take.
pub const SLACK: usize = 3;
/// The threads that take neighbouring quads, where each has several.
pub const QUAD_RUN: u32 = 4;
/// The most rows whose loads are in flight together.
const MAX_LOADS: usize = 8;
const MAX_QUADS: usize = 2;

/// The quads of columns that a thread filters down. Where loads are small, two share their cost.
pub const fn quads(sample_bytes: usize, aligned: bool) -> usize {
    if aligned && sample_bytes == 1 { MAX_QUADS } else { 1 }
}

/// The threads in a block, and the most in a tile's team.
pub const fn threads(quads: usize) -> usize {
    STRIPS * SPAN / (4 * quads)
}

/// The weight of an input row in each output row of a strip.
type Weights = [f32; STRIP_ROWS];

/// One column of two rows.
type Pair = [f32; 2];

#[repr(C)]
struct Shared {
    /// Rows are interleaved in pairs, which halves the loads that filter them across.
    filtered: [[Pair; SPAN]; ROWS / 2],
    /// A strip has room for as many rows' as it has quads.
    weights: [Weights; STRIPS * MAX_FUSED_TAPS],
}

/// Resizes slices where one pixel's taps across take up at most half of the [`SPAN`]. With `ALPHA`,
/// pixels have four channels and colours are weighted by the last.
///
/// # Safety
/// The arrays and tables match `job`, and there is a team for each tile. A strip's threads have
/// [`quads`] for its reach and the [`SLACK`], and as many as it has taps and as a [`BATCH`]. If
/// `ALIGNED`, input rows are multiples of four samples and a strip has a [`QUAD_RUN`] of threads;
/// otherwise it has a [`RUN`].
#[kernel(
    threads = threads(quads(size_of::<T>(), ALIGNED)),
    blocks = match size_of::<T>() {
        1 if ALIGNED => 7,
        4 => 3,
        _ => 4,
    },
    shared = size_of::<Shared>(),
    each(T = [u8, u16, f32], ALIGNED = [false, true], ALPHA = [false]),
    each(T = [u8, u16, f32], ALIGNED = [true], ALPHA = [true])
)]
pub unsafe fn down_first<T: Sample, const ALIGNED: bool, const ALPHA: bool>(
    input: *const T,
    output: *mut T,
    down: *const u32,
    across: *const u32,
    job: Slices,
    teams: Teams,
) {
    let shared = dynamic_shared_mem::<Shared>();
    let (down, across) = (Table::new(down, job.down), Table::new(across, job.across));
    let channels = job.channels.value;
    let [input_bytes, output_bytes] = job.row_lens().map(|len| len * size_of::<T>() as u32);
    let (me, strip_size) = (teams.mine(), teams.size() / STRIPS as u32);
    let (top, left) = (me.tile[0] * ROWS as u32, me.tile[1] * job.tile_side);
    let rows = (job.down.output - top).min(ROWS as u32);
    let last = (left + job.tile_side).min(job.across.output) - 1;
    let [start, end] = job.across.reach(left, last).map(|x| x * channels);
    let (start, span) = (start & !3, end - (start & !3));
    let (strip, rank) = (usize::from(me.rank >= strip_size), me.rank & (strip_size - 1));
    // A strip below the output repeats the first.
    let strip_top =
        top + if rows as usize > strip * STRIP_ROWS { (strip * STRIP_ROWS) as u32 } else { 0 };
    let (count, before) = (quads(size_of::<T>(), ALIGNED), thread::thread_idx_x() - me.rank);
    // A thread's quads are a run apart.
    let place = |quad: usize| {
        rank / QUAD_RUN * QUAD_RUN * count as u32 + rank % QUAD_RUN + QUAD_RUN * quad as u32
    };
    let quads: [_; MAX_QUADS] = from_fn(|quad| Quad::<ALIGNED>::new(place(quad), RUN, span));

    // SAFETY: indices are clamped to the tables, whose taps lie inside the slice, and columns to the
    // span. Every thread reaches both barriers, which part the writes to shared memory from the reads.
    unsafe {
        let first = job.input_row(input, me.slice, job.down.first(strip_top));
        let is_spare = !quads[0].has(0);
        let strip_columns = Columns::<T, ALIGNED, ALPHA> {
            first: first
                .wrapping_add(start as usize + if is_spare { 0 } else { quads[0].column(0) }),
            row_bytes: input_bytes,
            // With two quads, spare threads repeat the first: a count that differs takes a register.
            taps: if is_spare && count == 1 { 0 } else { down.taps },
            quads,
        };
        // These loads need not wait for the weights.
        let loaded = strip_columns.read(0);
        let weights = (&raw mut (*shared).weights)
            .cast::<Weights>()
            .add((thread::thread_idx_x() - rank) as usize * count);
        for quad in 0..count {
            let tap = place(quad) as usize;
            let mine: Weights = match place(quad) < down.taps {
                true => load_wide(down.weights(strip_top).add(tap * STRIP_ROWS).cast()),
                false => [0.0; STRIP_ROWS],
            };
            store_wide(weights.add(tap), mine.map(|weight| weight * T::FIRST_GAIN));
        }
        thread::sync_threads();

        let sums = strip_columns.filter(weights, loaded);
        let filtered =
            (&raw mut (*shared).filtered).cast::<Pair>().add(before as usize * count * 4 / STRIPS);
        for index in 0..count * STRIP_ROWS / 2 {
            let (quad, pair) = (index % count, index / count);
            let to = filtered.add((strip * STRIP_ROWS / 2 + pair) * SPAN + quads[quad].column(0));
            let columns: [Pair; 4] =
                from_fn(|i| [sums[quad][2 * pair][i], sums[quad][2 * pair + 1][i]]);
            if ALIGNED {
                store_wide(to.cast(), columns);
            } else {
                (0..4).for_each(|i| store_wide(to.add(i * RUN as usize), columns[i]));
            }
        }

        // A thread takes a sample in every row, or to find its alpha a pixel in two rows.
        let pixels = teams.size() / (ROWS / 2) as u32;
        let (pair, place) = match ALPHA {
            true => (me.rank >> pixels.trailing_zeros(), (me.rank & (pixels - 1)) * RGBA as u32),
            false => (0, me.rank),
        };
        let mut sample = left * channels + place;
        let end = (left + job.tile_side.min(job.across.output - left)) * channels;
        let mut next = Column::load(across, &job, sample.min(end - 1));
        thread::sync_threads();

        while sample < end {
            let column = next;
            if sample + teams.size() < end {
                next = Column::load(across, &job, sample + teams.size());
            }
            let from = filtered.add(pair as usize * SPAN + (column.first - start) as usize);
            let sums = column.filter::<T, ALPHA>(from, across.taps, channels);
            let column_top =
                job.output_row(output, me.slice, top + 2 * pair).wrapping_add(sample as usize);
            for row in 0..if ALPHA { 2 } else { ROWS } {
                let to = stepped(column_top, row as u32, output_bytes).cast_mut();
                let is_inside = 2 * pair + (row as u32) < rows;
                if is_inside && ALPHA {
                    let pixel = from_fn(|channel| sums[2 * channel + row] * T::SECOND_GAIN);
                    write_packed(to, T::pack(unpremultiply_pixel::<T>(pixel)));
                } else if is_inside {
                    *to = T::truncate(fma(sums[row], T::SECOND_GAIN, T::BIAS));
                }
            }
            sample += teams.size();
        }
    }
}

/// A thread's columns of a strip's input.
struct Columns<T, const ALIGNED: bool, const ALPHA: bool> {
    /// The first column in the first row.
    first: *const T,
    row_bytes: u32,
    taps: u32,
    quads: [Quad<ALIGNED>; MAX_QUADS],
}

/// What is read of some rows.
type Loaded = [[[u32; 4]; MAX_QUADS]; MAX_LOADS];

/// Each quad in each row of a strip.
type Sums = [[[f32; 4]; STRIP_ROWS]; MAX_QUADS];

impl<T: Sample, const ALIGNED: bool, const ALPHA: bool> Columns<T, ALIGNED, ALPHA> {
    const QUADS: usize = quads(size_of::<T>(), ALIGNED);
    /// The rows that are loaded together.
    const LOADS: usize = if ALIGNED && (!ALPHA || Self::QUADS > 1) { MAX_LOADS } else { BATCH };

    /// Whether the [`BATCH`] of the row that is `tap` rows past `first` has any taps.
    #[inline(always)]
    fn has_batch(&self, first: u32, tap: usize) -> bool {
        first + ((tap - tap % BATCH) as u32) < self.taps
    }

    /// The rows from `first` on. The last is repeated to the end of its batch.
    ///
    /// # Safety
    /// The taps' columns are in the input, as far as they exist.
    #[inline(always)]
    unsafe fn read(&self, first: u32) -> Loaded {
        let mut loaded = Loaded::default();
        for tap in 0..Self::LOADS {
            if !self.has_batch(first, tap) {
                break;
            }
            let row = stepped(self.first, (first + tap as u32).min(self.taps - 1), self.row_bytes);
            for quad in 0..Self::QUADS {
                if quad == 0 || self.quads[quad].has(0) {
                    // SAFETY: the quad exists.
                    loaded[tap][quad] =
                        unsafe { self.quads[quad].read(row.add(quad * 4 * QUAD_RUN as usize)) };
                }
            }
        }
        loaded
    }

    /// The sums of each quad in each row of the strip, whose first rows are `loaded`.
    ///
    /// # Safety
    /// As for [`read`](Self::read), and `weights` has zeros for the rest of the last batch.
    #[inline(always)]
    unsafe fn filter(&self, weights: *const Weights, mut loaded: Loaded) -> Sums {
        let (mut sums, mut first) = ([[[EMPTY_SUM; 4]; STRIP_ROWS]; MAX_QUADS], 0);
        // SAFETY: the caller vouches for the rows and their weights.
        unsafe {
            // With two quads every thread has taps, and a test before the first would cost time.
            while Self::QUADS > 1 || first < self.taps {
                let next = opaque(first + Self::LOADS as u32);
                for tap in 0..Self::LOADS {
                    if tap >= BATCH && !self.has_batch(first, tap) {
                        break;
                    }
                    Self::add_row(
                        &mut sums,
                        load_wide(weights.add(first as usize + tap)),
                        loaded[tap],
                    );
                }
                (loaded, first) = (self.read(next), next);
                if Self::QUADS > 1 && first >= self.taps {
                    break;
                }
            }
        }
        sums
    }

    /// Adds an input row to the `sums`.
    #[inline(always)]
    fn add_row(sums: &mut Sums, weights: Weights, words: [[u32; 4]; MAX_QUADS]) {
        let mut values = [[0.0; 4]; MAX_QUADS];
        for quad in 0..Self::QUADS {
            let raw = Quad::<ALIGNED>::unpack::<T>(words[quad]);
            values[quad] = if ALPHA { premultiply_raw::<T>(raw) } else { raw };
        }
        for upper in (0..STRIP_ROWS / 2).map(|half| 2 * half) {
            // Most input rows reach only half of a strip. The test pays where it spares two quads.
            if Self::QUADS > 1 && weights[upper].to_bits() | weights[upper + 1].to_bits() == 0 {
                continue;
            }
            for index in 0..2 * Self::QUADS {
                let (row, quad) = (upper + index % 2, index / 2);
                sums[quad][row] =
                    from_fn(|i| add_tap::<T>(sums[quad][row][i], weights[row], values[quad][i]));
            }
        }
    }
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

    /// Filters four pairs across from the first tap at `from`: those below each other, or with
    /// `ALPHA` those of a pixel.
    ///
    /// # Safety
    /// The taps are in shared memory.
    #[inline(always)]
    unsafe fn filter<T: Sample, const ALPHA: bool>(
        mut self,
        mut from: *const Pair,
        taps: u32,
        channels: u32,
    ) -> [f32; ROWS] {
        // A tap of weight zero cannot spoil a sum of integers, so two share a test and load together.
        let (together, mut sums, mut done) =
            (if T::IS_INTEGER { 2 } else { 1 }, [EMPTY_SUM; ROWS], 0);
        while done < taps {
            let weights = self.batch;
            done = opaque(done + BATCH as u32);
            // SAFETY: the caller vouches for all of it. Taps past the last have weight zero, and are not read.
            unsafe {
                if done < taps {
                    self.batch = load_wide(self.weights.add(done as usize).cast());
                }
                for first in (0..BATCH / together).map(|run| run * together) {
                    if weights[first] != 0.0 || weights[first + together - 1] != 0.0 {
                        for more in 0..together {
                            let weight = weights[first + more];
                            let from = if more > 0 && weight != 0.0 {
                                from.add(channels as usize)
                            } else {
                                from
                            };
                            let pairs: [Pair; ROWS / 2] = match ALPHA {
                                true => load_wide(from.cast()),
                                false => from_fn(|pair| load_wide(from.add(pair * SPAN))),
                            };
                            sums = from_fn(|row| fma(weight, pairs[row / 2][row % 2], sums[row]));
                        }
                    }
                    from = from.wrapping_add(together * channels as usize);
                }
            }
        }
        sums
    }
}
