//! Where the tiles lie in the score maps.
//!
//! Each map is cut into *strips* as high and as deep as a tile. They are laid end to end in one long
//! row, which is cut into tiles. A strip either takes whole tiles, or is *packed*: it brings along the
//! columns of pixels past its last window, and the next strip follows within the same tile.

use super::layout::{CHUNK, TILE_WIDTH};
use crate::{geometry::Divisor, matching::search::Search};

/// The strips of a search.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strips {
    /// The columns from one to the next, in whole chunks.
    pitch: Divisor,
    /// How many a slice has.
    in_slice: Divisor,
    /// How many lie behind each other in a map.
    in_depth: Divisor,
    /// The rows of each.
    height: u32,
    /// The slices of each.
    stack: u32,
    /// The slices of a map.
    depth: u32,
    /// How many there are.
    count: u32,
    is_packed: bool,
}

/// Where a column of a tile starts.
#[derive(Clone, Copy)]
pub struct Place {
    pub frame: u32,
    /// The slice of the first window.
    pub slice: u32,
    /// Its row.
    pub top: u32,
    /// Its column.
    pub left: u32,
    /// Whether the strips have ended, so that the last stands in.
    pub is_past: bool,
}

impl Strips {
    /// The strips that are `stack` deep and `height` high, unless they are too long to count.
    pub fn new(search: &Search, stack: usize, height: usize) -> Option<Self> {
        let [depth, rows, columns] = search.scores;
        let (in_slice, apart) = (rows.div_ceil(height), columns.next_multiple_of(TILE_WIDTH));
        let packed = (columns + search.template[2] - 1).next_multiple_of(CHUNK as usize);
        // The windows of neighbouring strips must lie within 4 GB of each other.
        let (in_depth, between) = (depth.div_ceil(stack), 2 * (height + (stack - 1) * rows));
        let is_packed =
            packed < apart && u32::try_from(between * columns * size_of::<f32>()).is_ok();
        let (pitch, count) =
            (if is_packed { packed } else { apart }, search.frames * in_depth * in_slice);
        // A tile's columns go on past the last strip.
        i32::try_from((count * pitch + 4 * TILE_WIDTH).max(rows + height)).ok()?;
        let [pitch, in_slice, in_depth] = [pitch, in_slice, in_depth].map(Divisor::new);
        let [height, stack, depth, count] = [height, stack, depth, count].map(|size| size as u32);
        Some(Self { pitch, in_slice, in_depth, height, stack, depth, count, is_packed })
    }

    /// The same strips in maps of one slice, which the compiler then knows.
    #[inline(always)]
    pub fn flat(self) -> Self {
        Self { depth: 1, ..self }
    }

    /// The tiles that they fill.
    pub fn tiles(&self) -> usize {
        (self.count as usize * self.pitch.value as usize).div_ceil(TILE_WIDTH)
    }

    /// The place of a tile's `column`.
    #[inline(always)]
    pub fn place(&self, tile: u32, column: u32) -> Place {
        let moving = if self.is_packed { column } else { 0 };
        let [strip, left] = self.pitch.divide(tile * TILE_WIDTH as u32 + moving);
        let [layer, down] = self.in_slice.divide(strip.min(self.count - 1));
        let [frame, behind] =
            if self.depth == 1 { [layer, 0] } else { self.in_depth.divide(layer) };
        Place {
            frame,
            slice: behind * self.stack,
            top: down * self.height,
            left: left + (column - moving),
            is_past: strip >= self.count,
        }
    }
}
