//! The integral pass, which sums the gradients that point at a pixel.
//!
//! The disc or ball is cut into columns along y. A column and its opposite fold into two numbers a
//! row, which all the outputs of a run along y share. That leaves one multiply-add for each
//! neighbour, in 2D and in 3D.

use super::{
    place::{Place, Tiling},
    tile::{Patch, THREADS, Tiles, WARPS, copy_table, thread_position},
};
use cuda_std::{
    kernel,
    math::fma,
    memory::{assume_global, load_wide},
    thread,
};

/// The outputs along y that one thread sums. Tuned on an H100.
const RUN: usize = 16;

/// The pixels of a block that reads the field where it lies.
pub const DIRECT_TILE: [usize; 3] = [1, RUN * DIRECT_WARPS, 32];

const DIRECT_WARPS: usize = 4;

/// The pixels of a block that first copies the field of an image to shared memory.
pub const TILE: [usize; 3] = [1, RUN * WARPS / 2, 64];

/// That copy. It is transposed, so that a column's rows lie at constant distances, and its odd
/// pitch puts the columns in different banks.
#[inline(always)]
pub fn patch(radius: usize) -> Patch {
    let dense = Patch::dense(TILE, 2, radius);
    let pitch = dense.sides[1] + 1;
    Patch { strides: [0, 1, pitch], len: (pitch * dense.sides[2]) as usize, ..dense }
}

/// The neighbours at (z, -reach..=reach, x), and those opposite them.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Column {
    /// The offset along z.
    pub z: i32,
    /// The offset along x.
    pub x: i32,
    /// How far the column reaches up and down.
    pub reach: i32,
    /// Where its [`Weight`]s start, in pairs. The first of the first pair is not used.
    pub first_pair: u32,
}

/// What the two numbers of a folded row are multiplied by.
pub type Weight = [f32; 2];

impl Column {
    /// Folds the gradients of one row of this column and of its opposite, each (y, x) or
    /// (y, x, z, 0), into their sum along y and their outward difference.
    #[inline(always)]
    pub fn fold<const N: usize>(self, own: [f32; N], opposite: [f32; N]) -> [f32; 2] {
        let across = self.x as f32 * (own[1] - opposite[1]);
        let outward = if N > 2 { fma(self.z as f32, own[2] - opposite[2], across) } else { across };
        [own[0] + opposite[0], outward]
    }
}

/// `sum` plus one folded row.
#[inline(always)]
pub fn accumulate(sum: f32, weight: Weight, folded: [f32; 2]) -> f32 {
    fma(weight[1], folded[1], fma(weight[0], folded[0], sum))
}

/// Adds one column to a run of outputs. `pair` reads its weights, and `next_row` folds its rows
/// from the top down. The rows in use stay in a ring of registers.
#[inline(always)]
fn add_column(
    sums: &mut [f32; RUN],
    reach: i32,
    pair: impl Fn(i32) -> [Weight; 2],
    mut next_row: impl FnMut() -> [f32; 2],
) {
    let mut ring = [[0.0; 2]; RUN];
    let weight = pair(0)[1];
    for i in 0..RUN {
        ring[i] = next_row();
        sums[i] = accumulate(sums[i], weight, ring[i]);
    }
    let mut pairs_done = 0;
    loop {
        for turn in 0..RUN / 2 {
            if pairs_done == reach {
                return;
            }
            pairs_done += 1;
            let (weights, rows) = (pair(pairs_done), [next_row(), next_row()]);
            for tap in 0..2 {
                let newest = 2 * turn + tap;
                ring[newest] = rows[tap];
                for i in 0..RUN {
                    sums[i] = accumulate(sums[i], weights[tap], ring[(newest + 1 + i) % RUN]);
                }
            }
        }
    }
}

/// The tables of one radius, on the GPU.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tables {
    /// One of each pair of opposite columns.
    pub columns: *const Column,
    /// The weights that they index.
    pub weights: *const [Weight; 2],
    /// The number of columns.
    pub column_count: u32,
    /// The number of pairs of weights.
    pub pair_count: u32,
}

impl Tables {
    /// Sums the run of outputs from `place` down. `rows_of` a column folds its rows in turn.
    ///
    /// # Safety
    /// The tables are whole, and `band` is the array of `place`.
    #[inline(always)]
    unsafe fn write_run<F: FnMut() -> [f32; 2]>(
        self,
        band: *mut f32,
        place: &Place,
        rows_of: impl Fn(Column) -> F,
    ) {
        if place.index([0; 3]).is_none() {
            return;
        }
        let mut sums = [0.0; RUN];
        // SAFETY: the caller vouches for the tables, and each index is inside the band.
        unsafe {
            for index in 0..self.column_count as usize {
                let column = load_wide(self.columns.add(index));
                let pairs = self.weights.add(column.first_pair as usize);
                add_column(
                    &mut sums,
                    column.reach,
                    |pair| load_wide(pairs.add(pair as usize)),
                    rows_of(column),
                );
            }
            for i in 0..RUN {
                if let Some(index) = place.index([0, i as i32, 0]) {
                    *band.add(index) = sums[i];
                }
            }
        }
    }
}

/// Writes the band of an image's `field` of gradients.
///
/// # Safety
/// Both have the sides of the tiling, whose tile is [`TILE`]. The tables are for the tiles' radius,
/// and shared memory holds them and its [`patch`].
#[kernel(threads = THREADS, blocks = 3)]
pub unsafe fn sfego_integral(field: *const [f32; 2], band: *mut f32, tiles: Tiles, tables: Tables) {
    let ([warp, lane], origin) = (thread_position(), tiles.place());
    let (y, x) = (warp / 2 * RUN as i32, warp % 2 * 32 + lane);
    // SAFETY: indices are inside the field, and the columns stay inside the patch.
    unsafe {
        assume_global(tables.columns);
        assume_global(tables.weights);
        let room = tiles.room::<[f32; 2], true>(patch(tiles.radius as usize));
        let columns = room.end::<Column>();
        let weights = columns.add(tables.column_count as usize).cast();
        copy_table(tables.columns, columns, tables.column_count);
        copy_table(tables.weights, weights, tables.pair_count);
        let tables = Tables { columns, weights, ..tables };
        room.fill::<3, 3>(|offset| {
            origin.index(offset).map_or([0.0; 2], |index| load_wide(field.add(index)))
        });
        tables.write_run(band, &origin.moved([0, y, x]), |column| {
            let mut rows = [x + column.x, x - column.x].map(|x| room.at([0, y - column.reach, x]));
            move || {
                let folded = column.fold(load_wide(rows[0]), load_wide(rows[1]));
                rows = rows.map(|row| row.add(1));
                folded
            }
        });
    }
}

/// Writes the band of any `field`, for a ball or a disc whose copy would not fit shared memory.
///
/// # Safety
/// Both have the sides of `tiling`, and there is a block for each [`DIRECT_TILE`].
#[kernel(threads = 32 * DIRECT_WARPS, blocks = 2, each(N = [2, 4]))]
pub unsafe fn sfego_direct_integral<const N: usize>(
    field: *const [f32; N],
    band: *mut f32,
    tiling: Tiling,
    tables: Tables,
) {
    let ([z, top, left], [warp, lane]) = (tiling.origin(thread::block_idx_x()), thread_position());
    let place = tiling.place([z, top + warp as usize * RUN, left + lane as usize]);
    let ([above, below], row_bytes) =
        (place.room[1], (tiling.sides[2] * size_of::<[f32; N]>()) as u32);
    // SAFETY: a gradient is read only where its column and its row are inside the field.
    unsafe {
        assume_global(tables.columns);
        assume_global(tables.weights);
        tables.write_run(band, &place, |column| {
            let sides = [1, -1].map(|sign| {
                let top = place.index([sign * column.z, above, sign * column.x]);
                (field.add(top.unwrap_or(0)), top.map_or(0, |_| (below - above) as u32))
            });
            // Rows count from the top of the room. As they may wrap, the compiler forms each
            // address with one multiply-add instead of keeping a pointer for every turn.
            let mut row = (-column.reach - above) as u32;
            move || {
                let offset = row as usize * row_bytes as usize;
                let [own, opposite] =
                    sides.map(
                        |(top, rows)| {
                            if row < rows { load_wide(top.byte_add(offset)) } else { [0.0; N] }
                        },
                    );
                row = row.wrapping_add(1);
                column.fold(own, opposite)
            }
        });
    }
}
