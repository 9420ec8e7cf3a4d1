//! All the offsets of a grey image in one kernel, with the weights in shared memory.
//!
//! A block weighs the pairs that start at its pixels or end at them, so it owns a search radius
//! fewer rows and columns than it weighs.

use super::{
    plane::{Plane, Sheets, THREADS},
    run::{RUN, Totals, read_run},
    taps::Taps,
};
use crate::nlm::{
    brick::Brick,
    formula::Weighting,
    sheet::{ROW, Sheet},
};
use cuda_std::{kernel, math::approx_exp2, thread};

type Tile = Plane<2>;

/// The greatest search radius. Past it, a block would own too few of its rows.
pub const MAX_SEARCH: usize = 10;

/// How a brick is cut for a search radius and a patch radius.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strips {
    search: u32,
    /// The rows and columns that a block owns.
    owned: [u32; 2],
    /// The strips of that many rows in each image of the brick.
    count: u32,
    /// The padded columns of all strips, which lie side by side so that a narrow image fills a tile.
    columns: u32,
}

impl Strips {
    /// The strips of `brick`, for a `search` radius of at most [`MAX_SEARCH`].
    pub fn new(brick: &Brick, search: usize, radius: usize) -> Self {
        let owned = [Tile::ROWS - search, Tile::COLUMNS - 2 * radius - search];
        let count = brick.size[1].div_ceil(owned[0]);
        Self {
            search: search as u32,
            owned: owned.map(|side| side as u32),
            count: count as u32,
            columns: (brick.size[0] * count * brick.padded[2]) as u32,
        }
    }

    /// The blocks that cover them.
    pub fn blocks(&self) -> usize {
        self.columns.div_ceil(self.owned[1]) as usize
    }
}

/// The rows that a kernel may read past the padded copy.
pub const OVERRUN_ROWS: usize = Tile::ROWS;

/// Denoises a brick of grey images.
///
/// # Safety
/// The grid has the blocks of `strips`, which are the brick's. `padded` is its copy, with margins of
/// both radii and [`OVERRUN_ROWS`]. `image` and `result` have the brick's layout.
#[kernel(threads = THREADS, blocks = 2, shared = Tile::shared_bytes(MAX_SEARCH))]
pub unsafe fn nlm_fused(
    image: *const f32,
    padded: *const f32,
    result: *mut f32,
    brick: Brick,
    strips: Strips,
    taps: Taps,
    weighting: Weighting,
) {
    let (tile, [top, own]) = (Tile::in_shared_memory(), Tile::own_run().map(|at| at as u32));
    let (column, width) =
        (thread::block_idx_x() * strips.owned[1] + own, (brick.padded[2] as u32).max(1));
    let (held, count) = (column.min(strips.columns - 1), strips.count.max(1));
    let (strip, x) = (held / width, held % width);
    let pixel = [strip / count, strip % count * strips.owned[0] + top, x].map(|at| at as usize);
    let (search, radius) = (strips.search as i32, taps.radius as i32);
    let is_owner = own < strips.owned[1] && column < strips.columns && pixel[2] < brick.size[2];
    // SAFETY: the margins and the overrun hold every patch, the whole block takes every offset, and
    // only pixels of the brick are written.
    unsafe {
        let (sheet, weight) =
            (Sheet::of(&brick), |distance| approx_exp2(weighting.log_weight_at(distance)));
        let (place, sheets) =
            (sheet.place(pixel.map(|at| at as i32)), Sheets { first: padded, count: 1, stride: 0 });
        let samples = |step| read_run(padded.add(sheet.index(place, step)), ROW);
        let mut sums = Totals::new(samples([0, 0]));
        // Of two opposite offsets, only the one that comes later in memory is visited.
        let (mut dy, mut dx) = (0, 1);
        while dy <= search {
            // The tile starts at the first pair that ends at one of the block's pixels.
            let (shift, corner) = (dx.max(0), [place[0] - radius, place[1] - radius]);
            let runs = [[-dy, -shift], [0, dx - shift]].map(|step| sheet.index(corner, step));
            tile.compare(sheets, runs, &taps, weight);
            if is_owner {
                sums.pull(tile.results(dy as usize, shift as usize), samples([dy, dx]));
                sums.pull(tile.results(0, (shift - dx) as usize), samples([-dy, -dx]));
            }
            (dy, dx) = if dx < search { (dy, dx + 1) } else { (dy + 1, -search) };
        }
        if is_owner {
            let rows = brick.size[1].saturating_sub(pixel[1]).min((strips.owned[0] - top) as usize);
            let run = (brick.image_index(pixel, 0), 1, rows.min(RUN));
            sums.finish((image, result), (&brick, &weighting), run);
        }
    }
}
