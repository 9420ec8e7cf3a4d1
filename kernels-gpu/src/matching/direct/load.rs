//! Loading a block's tile into shared memory, a plane for each digit.

use super::{
    Layout, Levels, Report,
    layout::{SQUARED_PLANES, THREADS, Tile, WARPS, repeat},
    levels::{Scale, transpose},
};
use crate::{
    block::reduce,
    matching::{
        range::{Ends, Range},
        search::Search,
    },
};
use cuda_std::{
    atomic::atomic_fetch_add_relaxed_u64_device, bits::mul_wide, memory::load_wide, thread,
};

/// The rows that a thread has in flight, where it has registers for `most`. Old cards get less code.
pub const fn in_flight(most: usize) -> usize {
    if cuda_std::ARCH < 80 { 4 } else { most }
}

/// The rows in flight for a tile of levels.
const LEVEL_ROWS: usize = in_flight(11);

/// Where this thread's four columns of a tile come from.
#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    /// The channel's first sample.
    samples: *const T,
    search: &'a Search,
    frame: usize,
    /// Their slice of the padded image.
    slice: usize,
    /// Their first row in the padded image.
    top: usize,
    /// Their first column in the padded image.
    left: usize,
}

impl<'a, T: Levels> Source<'a, T> {
    /// The pixels of `channel` in the tile's first slice.
    #[inline(always)]
    pub fn new(image: *const T, search: &'a Search, layout: &Layout, channel: usize) -> Self {
        let place = layout.place(Self::column(layout));
        let [frame, slice, top, left] =
            [place.frame, place.slice, place.top, place.left].map(|at| at as usize);
        Self {
            samples: image.wrapping_add(channel * search.steps[1]),
            search,
            frame,
            slice,
            top,
            left,
        }
    }

    /// This thread's first column of the tile.
    #[inline(always)]
    fn column(layout: &Layout) -> u32 {
        thread::thread_idx_x() % (layout.pitch / 4) * 4
    }

    /// Gives `visit` this thread's share of the tile, four pixels at a time, with their row and
    /// column. Rows past the tile repeat its last.
    ///
    /// # Safety
    /// `samples` has the size of `search`.
    #[inline(always)]
    unsafe fn visit<const BATCH: usize>(
        &self,
        layout: &Layout,
        mut visit: impl FnMut(u32, u32, [T; 4]),
    ) {
        let (thread, words, search) = (thread::thread_idx_x(), layout.pitch / 4, self.search);
        let (column, sweep) = (Self::column(layout), THREADS as u32 / words);
        let start =
            self.samples.wrapping_add(search.sample(0, self.frame, [self.slice, self.top, 0]));
        let columns: [_; 4] = core::array::from_fn(|k| {
            start.wrapping_add(search.source(2, self.left + k) * search.steps[0])
        });
        // Rows are clamped in 32 bits, relative to the first one that the tile takes from the image.
        let (first, stride) =
            (search.source(1, self.top), (search.image[2] * search.steps[0]) as u32);
        let above = search.lead[1].saturating_sub(self.top) as i32;
        let last = (search.source(1, self.top + layout.rows as usize - 1) - first) as i32;

        let is_packed = columns[3] == columns[0].wrapping_add(3)
            && search.steps[0] == 1
            && ((columns[0].addr() / size_of::<T>()) | stride as usize).is_multiple_of(4);

        let mut row = if thread / words < sweep { thread / words } else { layout.rows };
        while row < layout.rows {
            let offset = |k: usize| {
                let row = (row as i32 - above + k as i32 * sweep as i32).min(last).max(0);
                mul_wide(row as u32, stride) as usize
            };
            // SAFETY: rows and columns are clamped to the frame, and packed ones are aligned.
            let batch: [[T; 4]; BATCH] = unsafe {
                match is_packed {
                    true => core::array::from_fn(|k| load_wide(columns[0].add(offset(k)).cast())),
                    false => {
                        core::array::from_fn(|k| columns.map(|column| column.add(offset(k)).read()))
                    }
                }
            };
            for k in 0..BATCH {
                visit(row, column, batch[k]);
                row += sweep;
            }
        }
    }

    /// The scale for a tile of floats.
    ///
    /// # Safety
    /// As for [`load_levels`].
    #[inline(always)]
    unsafe fn scale(&self, tile: &Tile<T>, report: *mut Report) -> Scale {
        let (mut ends, mut smallest) = (Ends::NONE, u32::MAX);
        // SAFETY: nothing else uses the scratch space before the barrier that ends the load.
        unsafe {
            self.visit::<LEVEL_ROWS>(&tile.layout, |_, _, pixels| {
                for k in 0..4 {
                    let value = pixels[k].to_f32();
                    ends = ends.with(value);
                    // Zero wraps round to the top, and drops out.
                    smallest = smallest.min(value.abs().to_bits().wrapping_sub(1));
                }
            });
            let values = ends.range();
            let greatest = |slot: usize, key| {
                reduce(key, THREADS, tile.scratch::<u32>().add(slot * WARPS), u32::max)
            };
            let values = Range { keys: [greatest(0, values.keys[0]), greatest(1, values.keys[1])] };
            let smallest = !greatest(2, !smallest);
            if thread::thread_idx_x() == 0 && values.radius().is_nan() {
                atomic_fetch_add_relaxed_u64_device(&raw mut (*report).not_finite, 1);
            }
            Scale::new(values, f32::from_bits(smallest.wrapping_add(1)))
        }
    }
}

/// Fills `planes` planes for each slice with the `words` of each four pixels, and waits for the block.
///
/// # Safety
/// All threads make the call, and none is reading the planes. The source's image has the size of its
/// search, for which the tile was laid out.
#[inline(always)]
unsafe fn fill<T: Levels, const BATCH: usize>(
    source: &Source<T>,
    tile: &Tile<T>,
    planes: usize,
    words: impl Fn([T; 4]) -> [u32; 4],
) {
    repeat(
        tile.layout.slices,
        #[inline(always)]
        |slice| {
            let slice = slice as usize;
            let source = Source { slice: source.slice + slice, ..*source };
            // SAFETY: the caller's conditions; each word of a plane has one writer.
            unsafe {
                source.visit::<BATCH>(&tile.layout, |row, column, pixels| {
                    let words = words(pixels);
                    for plane in 0..planes {
                        let start = tile.row(slice * planes + plane, row);
                        if row < tile.layout.rows {
                            start.add(column as usize).cast::<u32>().write(words[plane]);
                        }
                    }
                });
            }
        },
    );
    thread::sync_threads();
}

/// Fills a plane for each digit, and returns the scale of the levels.
///
/// # Safety
/// As for [`fill`], and the tile has scratch space.
#[inline(always)]
pub unsafe fn load_levels<T: Levels, const IS_SLIM: bool>(
    source: &Source<T>,
    tile: &Tile<T>,
    report: *mut Report,
) -> Scale {
    // SAFETY: the caller's conditions.
    unsafe {
        let scale = if T::IS_INTEGER { Scale::default() } else { source.scale(tile, report) };
        let words = |pixels: [T; 4]| {
            let levels = pixels.map(|pixel| pixel.level(&scale));
            if T::DIGITS == 1 {
                [u32::from_le_bytes(levels.map(|level| level as u8)); 4]
            } else {
                transpose(levels)
            }
        };
        match IS_SLIM {
            true => fill::<T, { in_flight(8) }>(source, tile, T::DIGITS, words),
            false => fill::<T, LEVEL_ROWS>(source, tile, T::DIGITS, words),
        }
        scale
    }
}

/// Fills the [`SQUARED_PLANES`], with `BATCH` rows [`in_flight`].
///
/// # Safety
/// As for [`fill`].
#[inline(always)]
pub unsafe fn load_squares<const BATCH: usize>(source: &Source<u8>, tile: &Tile<u8>) {
    let words = |pixels: [u8; 4]| {
        let [low, high, ..] = transpose(pixels.map(|pixel| u32::from(pixel).pow(2)));
        [u32::from_le_bytes(pixels), low, high, 0]
    };
    // SAFETY: the caller's conditions.
    unsafe { fill::<u8, BATCH>(source, tile, SQUARED_PLANES, words) }
}
