//! Loading a block's tile into shared memory, a plane for each digit.

use super::{
    Layout, Levels, Report,
    layout::{THREADS, Tile},
    levels::Scale,
};
use crate::{
    block::reduce,
    matching::{range::Range, search::Search},
};
use cuda_std::{
    atomic::atomic_fetch_add_relaxed_u64_device, bits::byte_perm, math::fma, memory::load_wide,
    thread,
};

/// The rows that a thread has in flight.
const BATCH: usize = if cuda_std::ARCH < 80 { 4 } else { 11 };

/// Where a tile comes from.
pub struct Source<'a, T> {
    /// The channel's first sample.
    pub samples: *const T,
    pub search: &'a Search,
    pub frame: usize,
    /// The tile's first row in the padded image.
    pub top: usize,
    /// The tile's first column in the padded image.
    pub left: usize,
}

impl<T: Levels> Source<'_, T> {
    /// Gives `visit` this thread's share of the tile, four pixels at a time, with their row and
    /// column. Rows past the tile repeat its last.
    ///
    /// # Safety
    /// `samples` has the size of `search`.
    #[inline(always)]
    unsafe fn visit(&self, layout: &Layout, mut visit: impl FnMut(u32, u32, [T; 4])) {
        let (thread, words, search) = (thread::thread_idx_x(), layout.pitch / 4, self.search);
        let (column, sweep) = (thread % words * 4, THREADS as u32 / words);
        let start = self.samples.wrapping_add(search.row(self.frame, 0, self.top));
        let columns: [_; 4] = core::array::from_fn(|k| {
            start.wrapping_add(search.column(self.left + column as usize + k))
        });
        // Rows are clamped in 32 bits, relative to the first one that the tile takes from the image.
        let (first, stride) =
            (search.source(1, self.top), (search.image[2] * search.channels) as u32);
        let above = search.lead[1].saturating_sub(self.top) as u32;
        let last = (search.source(1, self.top + layout.rows as usize - 1) - first) as u32;

        let is_packed = columns[3] == columns[0].wrapping_add(3)
            && search.channels == 1
            && ((columns[0].addr() / size_of::<T>()) | stride as usize).is_multiple_of(4);

        let mut row = if thread / words < sweep { thread / words } else { layout.rows };
        while row < layout.rows {
            let offset = |k: usize| {
                (row + k as u32 * sweep).saturating_sub(above).min(last) as usize * stride as usize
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
    /// As for [`load`].
    #[inline(always)]
    unsafe fn scale(&self, tile: &Tile<T>, report: *mut Report) -> Scale {
        let (mut low, mut high, mut spoilt, mut smallest) =
            (f32::INFINITY, f32::NEG_INFINITY, 0.0, u32::MAX);
        // SAFETY: the prefix sums, whose place the reductions borrow, are not in use before the
        // barrier that ends `load`.
        unsafe {
            self.visit(&tile.layout, |_, _, pixels| {
                for k in 0..4 {
                    let value = pixels[k].to_f32();
                    (low, high) = (low.min(value), high.max(value));
                    // Unlike those two, this keeps a trace of NaN.
                    spoilt = fma(value, 0.0, spoilt);
                    // Zero wraps round to the top, and drops out.
                    smallest = smallest.min(value.abs().to_bits().wrapping_sub(1));
                }
            });
            let values = if low > high && spoilt == 0.0 {
                Range::default()
            } else {
                Range::of(low + spoilt).join(Range::of(high))
            };
            let greatest =
                |slot: u32, key| reduce(key, THREADS, tile.prefixes(slot).cast(), u32::max);
            let values = Range { keys: [greatest(0, values.keys[0]), greatest(1, values.keys[1])] };
            let smallest = !greatest(2, !smallest);
            if thread::thread_idx_x() == 0 && values.radius().is_nan() {
                atomic_fetch_add_relaxed_u64_device(&raw mut (*report).not_finite, 1);
            }
            Scale::new(values, f32::from_bits(smallest.wrapping_add(1)))
        }
    }
}

/// Fills the planes, waits for the block, and returns the scale of the levels.
///
/// # Safety
/// All threads make the call, under the conditions of [`match_directly`](super::match_directly).
#[inline(always)]
pub unsafe fn load<T: Levels>(source: &Source<T>, tile: &Tile<T>, report: *mut Report) -> Scale {
    // SAFETY: the caller's conditions; each word of a plane has one writer.
    unsafe {
        let scale = if T::IS_INTEGER { Scale::default() } else { source.scale(tile, report) };
        source.visit(&tile.layout, |row, column, pixels| {
            let [a, b, c, d] = pixels.map(|pixel| pixel.level(&scale));
            for digit in 0..T::DIGITS {
                let pair = 0x40 + 0x11 * digit as u32;
                let word = byte_perm(byte_perm(a, b, pair), byte_perm(c, d, pair), 0x5410);
                if row < tile.layout.rows {
                    tile.row(digit, row).add(column as usize).cast::<u32>().write(word);
                }
            }
        });
        thread::sync_threads();
        scale
    }
}
