//! Gives each pixel of an image its gradient, from running sums along a tile's rows.

use super::{
    disc::{Cuts, Direction, Disc, Lookups, Rims, RunningSums},
    sum::{Sum, Summable},
    tile::{Patch, THREADS, Tiles, WARPS, thread_position},
};
use cuda_std::{
    bits::opaque,
    kernel,
    memory::{assume_global, load_wide, store_wide},
    thread,
};

/// The pixels of a tile. Each thread takes one in every quadrant.
pub const TILE: [usize; 3] = [1, 2 * WARPS, 64];

/// The values that are loaded together to be summed.
pub const GROUP: usize = 8;

/// The running sums of a tile. A row has whole groups and reaches past the margin, and its odd pitch
/// puts the rows in different banks.
#[inline(always)]
pub fn patch(radius: usize) -> Patch {
    let Patch { sides: [_, height, width], margin, .. } = Patch::dense(TILE, 2, radius);
    let width = (width as usize + 1).next_multiple_of(GROUP) as i32;
    Patch {
        sides: [1, height, width],
        margin,
        strides: [0, width + 1, 1],
        len: (height * (width + 1)) as usize,
    }
}

/// Replaces each value of a `row` by the sum of those before it.
#[inline(always)]
pub fn sum_along<S: Sum>(row: &mut [[S; GROUP]]) {
    let mut sum = S::default();
    for group in row {
        let values = *group;
        for i in 0..GROUP {
            group[i] = sum;
            sum = sum.plus(values[i]);
        }
    }
}

/// The tables of one radius, on the GPU.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tables {
    /// One for each step.
    pub directions: *const Direction,
    /// [`Disc::entries`] of them for each step.
    pub cuts: *const Cuts,
    /// [`Disc::entries`] of them.
    pub rims: *const Rims,
}

/// Two pixels that are a warp's width apart, as a thread reads their tables and their sums.
struct Pair<S> {
    tables: Tables,
    directions: [Direction; 2],
    /// Where each one's cuts start.
    cuts: [u32; 2],
    /// The corner of the first one's disc.
    corner: *const S,
}

impl<S> Lookups<2> for Pair<S> {
    #[inline(always)]
    fn direction(&self, p: usize) -> Direction {
        self.directions[p]
    }

    #[inline(always)]
    fn rims(&self, entry: usize) -> Rims {
        // SAFETY: a disc reads only its own entries, and the kernel has its tables.
        unsafe { load_wide(self.tables.rims.add(entry)) }
    }

    #[inline(always)]
    fn cuts(&self, p: usize, entry: usize) -> Cuts {
        // SAFETY: as for the rims.
        unsafe { load_wide(self.tables.cuts.add(self.cuts[p] as usize).add(entry)) }
    }
}

impl<S: Sum> RunningSums<S, 2> for Pair<S> {
    #[inline(always)]
    fn one(&self, p: usize, _: i32, cell: u32) -> S {
        // SAFETY: a disc's cells stay inside the patch, which the kernel has filled.
        unsafe { *self.corner.add(cell as usize).add(32 * p) }
    }
}

/// Writes each pixel's gradient.
///
/// # Safety
/// `image`, `steps` and `field` have the sides of the tiling, whose tile is [`TILE`]. The steps and
/// the tables are those of `disc`. There is room as [`Tiles::room`] asks.
#[kernel(threads = THREADS, blocks = if T::IS_INTEGER && SHARED { 3 } else { 2 }, each(T = [u8, u16, f32], SHARED = [true, false]))]
pub unsafe fn sfego_magnitude<T: Summable, const SHARED: bool>(
    image: *const T,
    steps: *const u16,
    field: *mut [f32; 2],
    tiles: Tiles,
    disc: Disc,
    tables: Tables,
) {
    let ([row, lane], origin, margin) = (thread_position(), tiles.place(), disc.radius as i32);
    let pixel = |quadrant: i32| [0, row + quadrant / 2 * WARPS as i32, lane + quadrant % 2 * 32];
    // SAFETY: indices are inside the image, a step indexes the tables, and the disc stays inside
    // the patch. Between the barriers, each row belongs to one thread.
    unsafe {
        assume_global(tables.directions);
        assume_global(tables.cuts);
        assume_global(tables.rims);
        let room = tiles.room::<T::RowSum, SHARED>(patch(disc.radius as usize));
        let mut own_steps = 0;
        for quadrant in 0..4 {
            let step = origin.index(pixel(quadrant)).map_or(0, |index| *steps.add(index));
            own_steps |= u64::from(step) << (16 * quadrant);
        }
        room.fill::<2, 3>(|offset| {
            origin.index(offset).map_or(T::default(), |index| *image.add(index)).into()
        });
        let (summed, [_, height, width]) = (thread::thread_idx_x() as i32, room.patch.sides);
        if summed < height {
            let start = room.at([0, summed - margin, -margin]).cast();
            sum_along::<T::RowSum>(core::slice::from_raw_parts_mut(start, width as usize / GROUP));
        }
        thread::sync_threads();
        for half in 0..opaque(2) as i32 {
            let (first @ [_, y, x], steps) = (pixel(2 * half), (own_steps >> (32 * half)) as u32);
            let steps = [steps & 0xffff, steps >> 16];
            let pair = Pair {
                tables,
                directions: steps.map(|step| load_wide(tables.directions.add(step as usize))),
                cuts: steps.map(|step| step * disc.entries() as u32),
                corner: room.at([0, y - margin, x - margin]),
            };
            let place = origin.moved(first);
            let counts = if disc.leaves_image(&place, 33) {
                disc.counts((&place, 32), &pair)
            } else {
                [disc.whole_counts(); 2]
            };
            let gradients = disc.gradients(&counts, &pair, &pair);
            for p in 0..2 {
                if let Some(index) = place.index([0, 0, 32 * p as i32]) {
                    store_wide(field.add(index), gradients[p]);
                }
            }
        }
    }
}
