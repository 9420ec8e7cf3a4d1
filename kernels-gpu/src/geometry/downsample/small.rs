//! Means of small blocks, at the speed of memory.
//!
//! Each thread adds up four input columns for each output row of its tile. The sums meet in shared
//! memory, to be added across.

use crate::geometry::{
    Divisor, Sum, Teams,
    alpha::RGBA,
    quad::{Quad, RUN},
    sample::Sample,
    stepped,
};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel, memory::store_wide, shared::dynamic_shared_mem, thread};

/// The threads in a block, and the most in a tile's team.
pub const THREADS: usize = 128;
/// The output rows of a tile, or the parts of its one row.
pub const ROWS: usize = 4;
/// The columns of all of a block's tiles.
pub const SPAN: usize = 4 * THREADS;
/// The most input rows behind an output row. With more, threads would be too few.
pub const MAX_COLUMN: usize = 128;

/// A stack of volumes and their blocks. Triples are for z, y and x.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SmallBlocks {
    /// The sides of an input volume.
    pub input: [u32; 3],
    /// The sides of a block.
    pub factor: [u32; 3],
    /// The slices of an output volume.
    pub depth: Divisor,
    /// The rows and columns of an output slice.
    pub output: [u32; 2],
    /// The interleaved channels.
    pub channels: Divisor,
    /// The output pixels across a tile.
    pub tile_pixels: u32,
    /// The teams, for every output slice.
    pub teams: Teams,
    /// Whether input rows, and the tiles' parts of them, are multiples of four samples.
    pub is_aligned: bool,
    /// Whether a tile is one output row, whose input rows are split into [`ROWS`] parts.
    pub is_split: bool,
    /// Whether pixels have four channels, and colours are weighted by the last.
    pub alpha: bool,
}

/// Writes the mean of each block.
///
/// # Safety
/// The arrays match `job`, and there is a team for each tile, with a thread for every four samples
/// of its input rows. Unless they are aligned, that is at least a [`RUN`].
#[kernel(
    threads = THREADS,
    blocks = if size_of::<T>() == 1 { 9 } else { 5 },
    shared = ROWS * SPAN * size_of::<T::ShortSum>(),
    each(T = [u8, u16, f32])
)]
pub unsafe fn small_means<T: Sample>(input: *const T, output: *mut T, job: SmallBlocks) {
    let SmallBlocks { input: sides, factor, teams, .. } = job;
    let (me, channels) = (teams.mine(), job.channels.value);
    let shared = dynamic_shared_mem::<T::ShortSum>()
        .wrapping_add(4 * (thread::thread_idx_x() - me.rank) as usize);
    let [volume, z] = job.depth.divide(me.slice);
    let top = me.tile[0] * if job.is_split { 1 } else { ROWS as u32 };
    let left = me.tile[1] * job.tile_pixels;
    let cut = |axis: usize, place: u32| {
        sides[axis].saturating_sub(place * factor[axis]).min(factor[axis])
    };
    let (row_len, start) = (sides[2] * channels, left * factor[2] * channels);
    let span = (job.tile_pixels * factor[2] * channels).min(row_len - start);
    let row = (volume as usize * sides[0] as usize + (z * factor[0]) as usize) * sides[1] as usize
        + (top * factor[1]) as usize;
    let rows =
        (sides[1] - top * factor[1]).min(factor[1] * if job.is_split { 1 } else { ROWS as u32 });
    let part = if job.is_split { rows.div_ceil(ROWS as u32) } else { factor[1] };
    let columns = Columns {
        corner: input.wrapping_add(row * row_len as usize + start as usize),
        slice_len: sides[1] as usize * row_len as usize,
        row_bytes: row_len * size_of::<T>() as u32,
        depth: cut(0, z),
        heights: from_fn(|row| rows.saturating_sub(row as u32 * part).min(part)),
        alpha: job.alpha,
    };

    // SAFETY: blocks are cut to the input and columns to the span. Every thread reaches the barrier,
    // which parts the writes to shared memory from the reads.
    unsafe {
        match job.is_aligned {
            true => columns.sum(Quad::<true>::new(me.rank, RUN, span), shared),
            false => columns.sum(Quad::<false>::new(me.rank, RUN, span), shared),
        }
        thread::sync_threads();

        let output_row = (job.output[1] * channels) as usize;
        let to = output.add(
            (me.slice as usize * job.output[0] as usize + top as usize) * output_row
                + (left * channels) as usize,
        );
        let mut sample = me.rank;
        while sample < job.tile_pixels.min(job.output[1] - left) * channels {
            let [x, channel] = job.channels.divide(sample);
            let (pixel, width) =
                (shared.add((x * factor[2] * channels) as usize), cut(2, left + x));
            let mut totals = sum_across(pixel.add(channel as usize), width, channels);
            let mut weights = match job.alpha && channel + 1 < channels {
                true => sum_across(pixel.add(RGBA - 1), width, channels),
                false => columns
                    .heights
                    .map(|height| Sum::count((columns.depth * width * height) as usize)),
            };
            if job.is_split {
                for part in 1..ROWS {
                    (totals[0], weights[0]) =
                        (totals[0] + totals[part], weights[0] + weights[part]);
                }
            }
            for row in 0..ROWS {
                if row == 0 || !job.is_split && columns.heights[row] > 0 {
                    let to = stepped(
                        to.add(sample as usize),
                        row as u32,
                        (output_row * size_of::<T>()) as u32,
                    );
                    *to.cast_mut() = totals[row].mean(weights[row]);
                }
            }
            sample = opaque(sample + teams.size());
        }
    }
}

/// The input of a tile.
struct Columns<T> {
    corner: *const T,
    slice_len: usize,
    row_bytes: u32,
    depth: u32,
    /// The input rows of each output row or part, which are fewer at the bottom.
    heights: [u32; ROWS],
    alpha: bool,
}

impl<T: Sample> Columns<T> {
    /// Writes the sums of a thread's columns to the [`ROWS`] rows of `shared`.
    ///
    /// # Safety
    /// The columns that exist are in the input, and all are in `shared`.
    #[inline(always)]
    unsafe fn sum<const ALIGNED: bool>(&self, quad: Quad<ALIGNED>, shared: *mut T::ShortSum) {
        // Small loads need more of themselves in flight.
        let together = if ALIGNED && size_of::<T>() == 1 { 2 } else { 1 };
        let mut sums = [[T::ShortSum::default(); 4]; ROWS];
        let (mut slice, mut z, mut y) = (self.corner.wrapping_add(quad.column(0)), 0, 0);
        while quad.has(0) && z < self.depth {
            let mut words = [[[0; 4]; ROWS]; 2];
            for index in 0..together * ROWS {
                let (row, y) = (index % ROWS, y + (index / ROWS) as u32);
                // Only the last rows are short, so those before are as high as the first.
                let place = stepped(slice, row as u32 * self.heights[0] + y, self.row_bytes);
                if y < self.heights[row] {
                    // SAFETY: the row is in its block.
                    words[index / ROWS][row] = unsafe { quad.read(place) };
                }
            }
            for index in 0..together * ROWS {
                let (row, words) = (index % ROWS, words[index / ROWS][index % ROWS]);
                let terms = Quad::<ALIGNED>::unpack::<T>(words).map(T::ShortSum::term);
                let weight = if self.alpha { terms[RGBA - 1] } else { Sum::count(1) };
                sums[row] = from_fn(|i| match ALIGNED && i < RGBA - 1 {
                    true => sums[row][i] + terms[i] * weight,
                    false => sums[row][i] + terms[i],
                });
            }
            y = opaque(y + together as u32);
            if y >= self.heights[0] {
                (slice, z, y) = (slice.wrapping_add(self.slice_len), z + 1, 0);
            }
        }
        for row in 0..ROWS {
            // SAFETY: the caller vouches for the columns.
            unsafe {
                let to = shared.add(row * SPAN + quad.column(0));
                if ALIGNED {
                    store_wide(to.cast(), sums[row]);
                } else {
                    (0..4).for_each(|i| *to.add(i * RUN as usize) = sums[row][i]);
                }
            }
        }
    }
}

/// For each row of a tile, the sum of `count` columns that are `apart`.
///
/// # Safety
/// They are in shared memory, from `first` on.
#[inline(always)]
unsafe fn sum_across<S: Sum>(mut first: *const S, mut count: u32, apart: u32) -> [S; ROWS] {
    let mut sums = [S::default(); ROWS];
    while count > 0 {
        // SAFETY: the caller vouches for the column.
        sums = from_fn(|row| sums[row] + unsafe { *first.add(row * SPAN) });
        (first, count) = (first.wrapping_add(apart as usize), opaque(count - 1));
    }
    sums
}
