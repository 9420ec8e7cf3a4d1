//! Writes out the patch distances within each plane, for a round of offsets.

use super::{
    plane::{Plane, Sheets, THREADS},
    run::RUN,
    taps::Taps,
};
use crate::nlm::{
    brick::Brick,
    sheet::{ROW, Sheet},
};
use cuda_std::{kernel, thread};

/// A block's tile. It is wide, because the last columns only complete patches.
pub type Tile = Plane<1>;

/// The offsets that [`nlm_compare`] and then [`nlm_pull`](super::pull::nlm_pull) take in one launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Round {
    /// The number of offsets.
    pub offsets: u32,
    /// The bands of [`RUN`] rows that start patches, in the brick's sheet.
    pub bands: u32,
    /// Whether no earlier round of the brick has left totals.
    pub is_first: bool,
    /// Whether no later one needs them, so that the result is written instead.
    pub is_last: bool,
}

/// The floats in a sector of memory. One that is written in part has to be read first.
const SECTOR: usize = 8;

/// The columns that a band takes, and those that start a patch in a block: whole sectors of both.
#[inline(always)]
pub fn widths(brick: &Brick, radius: usize) -> [usize; 2] {
    [
        brick.padded[2].next_multiple_of(SECTOR),
        Tile::COLUMNS - (2 * radius).next_multiple_of(SECTOR),
    ]
}

/// Writes each pair's squared differences, summed over channels and over the patch in its plane.
///
/// # Safety
/// Along x, the grid's blocks start a patch in each column of each band, by [`widths`]. Its rows
/// share out the offsets. `padded` can be read a patch's rows and a step past the last band, in each
/// channel, and for each offset `steps` has a step and `layers` a sheet.
#[kernel(threads = THREADS, blocks = 3, shared = Tile::shared_bytes(0))]
pub unsafe fn nlm_compare(
    padded: *const f32,
    layers: *mut f32,
    steps: *const [i32; 2],
    brick: Brick,
    round: Round,
    taps: Taps,
) {
    let (tile, [_, own]) = (Tile::in_shared_memory(), Tile::own_run());
    let [width, started] = widths(&brick, taps.radius as usize).map(|width| (width as u32).max(1));
    // The bands lie side by side, so that a narrow image fills a tile too.
    let (column, columns) = (thread::block_idx_x() * started + own as u32, round.bands * width);
    let held = column.min(columns - 1);
    let (sheet, place) =
        (Sheet::of(&brick), [held / width * RUN as u32, held % width].map(|at| at as i32));
    let sheets =
        Sheets { first: padded, count: brick.image.channels as u32, stride: sheet.floats() };
    let (near, mut offset) = (sheet.index(place, [0, 0]), thread::block_idx_y());
    while offset < round.offsets {
        // SAFETY: the caller vouches for the buffers, and the whole block takes the same offsets.
        unsafe {
            let far = sheet.index(place, *steps.add(offset as usize));
            tile.compare(sheets, [near, far], &taps, |sum| sum);
            if (own as u32) < started && column < columns {
                let sums: [f32; RUN] = core::array::from_fn(tile.results(0, 0));
                let first = layers.add(offset as usize * sheet.floats() + near);
                for row in 0..RUN {
                    *first.add(row * ROW) = sums[row];
                }
            }
        }
        offset += thread::grid_dim_y();
    }
}
