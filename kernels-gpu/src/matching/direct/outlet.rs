//! Writing a warp's terms, a row at a time.

use super::layout::{Place, SPACING, TILE_WIDTH, Tile, lane_column};
use crate::matching::{
    search::Search,
    term::{Term, Terms},
};
use cuda_std::memory::store_global_32;

/// Where a lane's four windows of the next row go.
pub struct Outlet {
    terms: Terms,
    pitch: usize,
    /// The columns of the map from the lane's first window on.
    columns: u32,
    /// The warp's rows of the map that are still to come.
    rows: i32,
}

impl Outlet {
    /// The outlet of this warp, in the tile at `place`.
    #[inline(always)]
    pub fn new<T>(terms: Terms, search: &Search, tile: &Tile<T>, place: Place) -> Self {
        let [_, height, width] = search.scores;
        let (y, x) = (place.top + tile.first_row as usize, place.left + lane_column() as usize);
        let first = place.channel * search.windows() + (place.slice * height + y) * width + x;
        Self {
            terms: terms.after(first),
            pitch: width,
            columns: width.saturating_sub(x).min(TILE_WIDTH) as u32,
            rows: height.saturating_sub(y).min(tile.layout.warp_rows as usize) as i32,
        }
    }

    /// Whether the next row is in the map. All lanes agree.
    #[inline(always)]
    pub fn has_rows(&self) -> bool {
        self.rows > 0
    }

    /// The columns of the next row, from the lane's first window on, that are in the map.
    #[inline(always)]
    fn columns(&self) -> u32 {
        if self.has_rows() { self.columns } else { 0 }
    }

    /// How many of the next row's `marked` windows are in the map.
    #[inline(always)]
    pub fn count(&self, marked: [bool; 4]) -> u32 {
        (0..4).map(|k| u32::from(marked[k] & (SPACING[k] < self.columns()))).sum()
    }

    /// Writes those of the next row's terms that are in the map, and moves down.
    ///
    /// # Safety
    /// The terms given to [`new`](Self::new) are in global memory, and have the size of its search.
    #[inline(always)]
    pub unsafe fn write(&mut self, found: [Term; 4]) {
        let columns = self.columns();
        let store = |first: *mut f32, values: [f32; 4], columns: u32| {
            for k in 0..4 {
                if SPACING[k] < columns {
                    // SAFETY: the window is in the map.
                    unsafe {
                        store_global_32(first.add(SPACING[k] as usize).cast(), values[k].to_bits());
                    }
                }
            }
        };
        let scores = found.map(|term| term.score);
        // The usual case gets one test for all four.
        if columns > SPACING[3] && self.terms.to_deviations == 0 {
            store(self.terms.scores, scores, u32::MAX);
        } else {
            store(self.terms.scores, scores, columns);
            let deviations = self.terms.after(self.terms.to_deviations).scores;
            let columns = if self.terms.to_deviations > 0 { columns } else { 0 };
            store(deviations, found.map(|term| term.deviation), columns);
        }
        (self.rows, self.terms) = (self.rows - 1, self.terms.after(self.pitch));
    }
}
