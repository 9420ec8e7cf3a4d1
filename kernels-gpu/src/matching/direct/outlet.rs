//! Writing a warp's terms, a row at a time.

use super::{
    layout::{CHUNK, SPACING, TILE_WIDTH, Tile, lane_column, repeat},
    summary::RowMoments,
};
use crate::matching::{
    search::Search,
    term::{Term, Terms},
};
use cuda_std::{
    bits::{keep_rolled, opaque},
    memory::store_global_32,
};

/// The highest bit of each byte.
const PRESENT: u32 = 0x8080_8080;

/// Where a lane's four windows of the next row go. Two are in one chunk of columns, and two in the
/// next, which may belong to another strip.
pub struct Outlet {
    terms: Terms,
    pitch: usize,
    /// The bytes from the first chunk's first window to the second's.
    to_second: u32,
    /// For each window, a byte with 127 more than the rows of the map that are still to come.
    left: u32,
    /// No lane of the warp has more rows to come.
    rows: i32,
}

impl Outlet {
    /// The outlet of this warp, for the terms of `channel`.
    #[inline(always)]
    pub fn new<T>(terms: Terms, search: &Search, tile: &Tile<T>, channel: usize) -> Self {
        let ([_, height, width], layout) = (search.scores, &tile.layout);
        let depth = if layout.depth == 1 { 1 } else { search.scores[0] as u32 };
        let rows =
            |top: u32| (height as u32).saturating_sub(top + tile.first_row).min(layout.warp_rows);
        let chunks = [0, CHUNK].map(|chunk| layout.place(lane_column() + chunk));
        let [first, second] = chunks.map(|place| {
            let slice = place.frame as usize * depth as usize
                + (place.slice + tile.first_slice).min(depth - 1) as usize;
            (slice * height + (place.top + tile.first_row) as usize) * width
                + width.min(place.left as usize)
        });
        let left = [0, 1, 2, 3].map(|k| {
            let place = chunks[(SPACING[k] / CHUNK) as usize];
            let is_in_map = !place.is_past
                & (place.slice + tile.first_slice < depth)
                & (place.left + SPACING[k] % CHUNK < width as u32);
            127 + if is_in_map { rows(place.top) as u8 } else { 0 }
        });
        let (start, end) = (layout.place(0), layout.place(TILE_WIDTH as u32 - 1));
        Self {
            terms: terms.after(channel * search.windows() + first),
            pitch: width,
            to_second: (second.wrapping_sub(first) as u32).wrapping_mul(size_of::<f32>() as u32),
            left: u32::from_le_bytes(left),
            rows: rows(if (start.frame, start.slice) == (end.frame, end.slice) {
                start.top
            } else {
                0
            }) as i32,
        }
    }

    /// The rows still to come that may be in the map. All lanes agree.
    #[inline(always)]
    pub fn rows(&self) -> i32 {
        self.rows
    }

    /// Whether the next row may be in the map. All lanes agree.
    #[inline(always)]
    pub fn has_rows(&self) -> bool {
        self.rows > 0
    }

    /// How many of the next row's `marked` windows are in the map.
    #[inline(always)]
    pub fn count(&self, marked: [bool; 4]) -> u32 {
        (0..4).map(|k| u32::from(marked[k] & is_present(self.left, k))).sum()
    }

    /// Writes those of the next row's terms that are in the map, and moves down.
    ///
    /// # Safety
    /// The terms given to [`new`](Self::new) are in global memory, and have the size of its search.
    #[inline(always)]
    pub unsafe fn write(&mut self, found: [Term; 4]) {
        let store = |first: *mut f32, values: [f32; 4], left: u32| {
            let chunks = [first, first.wrapping_byte_add(self.to_second as usize)];
            for k in 0..4 {
                let place = chunks[(SPACING[k] / CHUNK) as usize]
                    .wrapping_add((SPACING[k] % CHUNK) as usize);
                if is_present(left, k) {
                    // SAFETY: the window is in the map.
                    unsafe { store_global_32(place.cast(), values[k].to_bits()) };
                }
            }
        };
        let scores = found.map(|term| term.score);
        // The usual case gets one test for all four.
        if self.left & PRESENT == PRESENT && self.terms.to_deviations == 0 {
            store(self.terms.scores, scores, PRESENT);
        } else {
            store(self.terms.scores, scores, self.left);
            let deviations = self.terms.after(self.terms.to_deviations).scores;
            let left = if self.terms.to_deviations > 0 { self.left } else { 0 };
            store(deviations, found.map(|term| term.deviation), left);
        }
        (self.rows, self.left) = (self.rows - 1, self.left - 0x0101_0101);
        self.terms = self.terms.after(self.pitch);
    }

    /// Writes the `term` of each window in the next `rows`.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub unsafe fn write_rows<const ROWS: usize>(
        &mut self,
        mut rows: [RowMoments; ROWS],
        term: impl Fn([f32; 2]) -> Term,
    ) {
        // The rows move up in their registers. A loop body for each would cost code.
        repeat(
            opaque(ROWS as u32),
            #[inline(always)]
            |_| {
                keep_rolled();
                // SAFETY: the caller's conditions.
                unsafe { self.write(rows[0].map(&term)) };
                rows = core::array::from_fn(|row| rows[(row + 1).min(ROWS - 1)]);
            },
        );
    }
}

/// Whether window `k` is in the map, by the rows that are `left`.
#[inline(always)]
fn is_present(left: u32, k: usize) -> bool {
    left & PRESENT & 0xff << (8 * k) != 0
}
