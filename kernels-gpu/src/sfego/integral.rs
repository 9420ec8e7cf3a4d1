//! The integral pass, which sums the gradients that point at a pixel.
//!
//! The disc or ball is cut into columns along y. A column and its opposite fold into two numbers a
//! row, which all the outputs of a run along y share. That leaves one multiply-add for each
//! neighbour, in 2D and in 3D.

use super::{
    place::{Place, Tiling},
    tile::thread_position,
};
use cuda_std::{kernel, math::fma, memory::load_wide, thread};

/// The outputs along y that one thread sums. Tuned on an H100.
const RUN: usize = 16;

const WARPS: usize = 4;

/// The pixels of a block.
pub const TILE: [usize; 3] = [1, RUN * WARPS, 32];

/// The neighbours at (z, -reach..=reach, x), and those opposite them.
#[derive(Clone, Copy, Debug)]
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

// SAFETY: the fields are plain numbers, and leave no gaps.
unsafe impl bytemuck::NoUninit for Column {}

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

/// Writes the band of a `field` of gradients.
///
/// # Safety
/// `field` and `band` have the sides of `tiling`, and there is a block for each [`TILE`]. There are
/// `column_count` columns, which index `weights`.
#[kernel(threads = 32 * WARPS, blocks = if N == 2 { 4 } else { 2 }, each(N = [2, 4]))]
pub unsafe fn sfego_integral<const N: usize>(
    field: *const [f32; N],
    band: *mut f32,
    tiling: Tiling,
    columns: *const Column,
    column_count: u32,
    weights: *const [Weight; 2],
) {
    let ([z, top, left], [warp, lane]) = (tiling.origin(thread::block_idx_x()), thread_position());
    let (y, x, [_, height, width]) =
        (top + warp as usize * RUN, left + lane as usize, tiling.sides);
    let place = Place::new(tiling.sides, [z, y, x]);
    let Some(first) = place.index([0; 3]) else { return };
    let ([above, below], row_bytes) = (place.room[1], (width * size_of::<[f32; N]>()) as u32);
    let mut sums = [0.0; RUN];
    // SAFETY: a gradient is read only where its column and its row are inside the field.
    unsafe {
        for index in 0..column_count as usize {
            let column: Column = load_wide(columns.add(index));
            let sides = [1, -1].map(|sign| {
                let top = place.index([sign * column.z, above, sign * column.x]);
                (field.add(top.unwrap_or(0)), top.map_or(0, |_| (below - above) as u32))
            });
            // Rows count from the top of the room. As they may wrap, the compiler forms each
            // address with one multiply-add instead of keeping a pointer for every turn.
            let mut row = (-column.reach - above) as u32;
            let next_row =
                || {
                    let offset = row as usize * row_bytes as usize;
                    let [own, opposite] = sides.map(|(top, rows)| {
                        if row < rows { load_wide(top.byte_add(offset)) } else { [0.0; N] }
                    });
                    row = row.wrapping_add(1);
                    column.fold(own, opposite)
                };
            let pairs = weights.add(column.first_pair as usize);
            add_column(
                &mut sums,
                column.reach,
                |pair| load_wide(pairs.add(pair as usize)),
                next_row,
            );
        }
        for i in 0..RUN {
            if y + i < height {
                *band.add(first + i * width) = sums[i];
            }
        }
    }
}
