//! The 2D gradient along the direction that won the vote.
//!
//! The line between the near and far halves cuts each row of the disc once. With running sums along
//! a tile's rows, a row of the disc costs three loads: both ends and the cut.

use super::{
    place::Place,
    sum::{Group, Sum, Summable},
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

/// A running sum, by its distance in the [`patch`] from the top left corner of a disc's square.
pub type Cell = u16;

/// The rows of a disc that one entry of a table covers. The centre row is in none, and the last
/// entry is filled up with the cell 0.
pub const ENTRY_ROWS: usize = 8;

/// For each row, the cells at its two ends.
pub type Rims = [[Cell; 2]; ENTRY_ROWS];

/// For each row, the cell at the cut.
pub type Cuts = [Cell; ENTRY_ROWS];

/// What winning at one step means.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Direction {
    /// The unit vector, as (y, x).
    pub unit: [f32; 2],
    /// The start and end of the near half's two runs in the centre row.
    pub centre_runs: [[Cell; 2]; 2],
}

/// The size of a disc.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Disc {
    /// The radius.
    pub radius: u32,
    /// A quarter of the number of neighbours.
    pub quarter: u32,
}

/// The tables of one radius, as `P` pixels of one row read them.
pub struct Lookups<R, C, const P: usize> {
    /// The direction of each pixel.
    pub directions: [Direction; P],
    /// Reads an entry of the [`Rims`].
    pub rims: R,
    /// Reads an entry of a pixel's [`Cuts`], given the pixel first.
    pub cuts: C,
}

impl Disc {
    /// The entries that the table of [`Rims`] has, and the table of [`Cuts`] for each direction.
    #[inline(always)]
    pub fn entries(self) -> usize {
        (2 * self.radius as usize).div_ceil(ENTRY_ROWS)
    }

    /// The cell before the neighbour at (`y`, `x`).
    #[inline(always)]
    pub fn cell(self, y: i32, x: i32) -> u32 {
        patch(self.radius as usize).index([0, y, x]) as u32
    }

    /// The gradients, as (y, x), of the pixels that are `stride` apart from `place` on.
    ///
    /// `all` reads a cell of each of them, and `one` of the pixel given first.
    #[inline(always)]
    pub fn gradients<S: Sum, const P: usize>(
        self,
        (place, stride): (&Place, i32),
        lookups: &Lookups<impl Fn(usize) -> Rims, impl Fn(usize, usize) -> Cuts, P>,
        all: impl Fn(u32) -> [S; P],
        one: impl Fn(usize, u32) -> S,
    ) -> [[f32; 2]; P] {
        let (radius, [_, [top, bottom], [left, right]]) = (self.radius as i32, place.room);
        let (sums, before, after) =
            (self.halves(lookups, &all, one), all(self.cell(0, 0)), all(self.cell(0, 1)));
        let mut counts = [[2 * self.quarter as i32 + 1, 2 * self.quarter as i32 - 1]; P];
        if top.max(left) > -radius || bottom.min(right - stride * (P as i32 - 1)) <= radius {
            // The patch holds 0 outside the image, so only the counts change at a border.
            let pitch = self.cell(1, 0) - self.cell(0, 0);
            let reciprocal = (1_u32 << 24).div_ceil(pitch);
            let count = |p: usize, cell: u32| {
                let row = (cell * reciprocal) >> 24;
                let x = (cell - row * pitch) as i32 - radius + stride * p as i32;
                if place.has(1, row as i32 - radius) { x.max(left).min(right) } else { 0 }
            };
            counts = self.halves(lookups, |cell| core::array::from_fn(|p| count(p, cell)), count);
        }
        let mut gradients = [[0.0; 2]; P];
        for p in 0..P {
            let half = |half: usize| {
                let (centre, count) = (after[p].minus(before[p]), counts[p][half]);
                Group { sum: sums[p][half].minus(centre.times(count)), count }
            };
            let (magnitude, [y, x]) = (half(0).contrast(half(1)), lookups.directions[p].unit);
            gradients[p] = [y * magnitude, x * magnitude];
        }
        gradients
    }

    /// The sums of each pixel's near and far halves.
    #[inline(always)]
    fn halves<S: Sum, const P: usize>(
        self,
        lookups: &Lookups<impl Fn(usize) -> Rims, impl Fn(usize, usize) -> Cuts, P>,
        all: impl Fn(u32) -> [S; P],
        one: impl Fn(usize, u32) -> S,
    ) -> [[S; 2]; P] {
        let [mut starts, mut cuts, mut ends] = [[S::default(); P]; 3];
        for entry in 0..self.entries() {
            let rims = (lookups.rims)(entry);
            for row in 0..ENTRY_ROWS {
                let (start, end) = (all(rims[row][0].into()), all(rims[row][1].into()));
                for p in 0..P {
                    (starts[p], ends[p]) = (starts[p].plus(start[p]), ends[p].plus(end[p]));
                }
            }
            for p in 0..P {
                let cells = (lookups.cuts)(p, entry);
                for row in 0..ENTRY_ROWS {
                    cuts[p] = cuts[p].plus(one(p, cells[row].into()));
                }
            }
        }
        let radius = self.radius as i32;
        let [start, before, after, end] = [
            all(self.cell(0, -radius)),
            all(self.cell(0, 0)),
            all(self.cell(0, 1)),
            all(self.cell(0, radius + 1)),
        ];
        let mut halves = [[S::default(); 2]; P];
        for p in 0..P {
            let Direction { unit, centre_runs } = lookups.directions[p];
            let run = |[start, end]: [Cell; 2]| one(p, end.into()).minus(one(p, start.into()));
            let near_in_row = run(centre_runs[0]).plus(run(centre_runs[1]));
            let row = before[p].minus(start[p]).plus(end[p].minus(after[p]));
            let (left, right) = (cuts[p].minus(starts[p]), ends[p].minus(cuts[p]));
            let (near, far) = if unit[1] > 0.0 { (right, left) } else { (left, right) };
            halves[p] = [near.plus(near_in_row), far.plus(row.minus(near_in_row))];
        }
        halves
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
            let lookups = Lookups {
                directions: steps.map(|step| load_wide(tables.directions.add(step as usize))),
                rims: |entry| load_wide(tables.rims.add(entry)),
                cuts: |p: usize, entry| {
                    load_wide(
                        tables.cuts.add((steps[p] * disc.entries() as u32) as usize).add(entry),
                    )
                },
            };
            let (place, corner) = (origin.moved(first), room.at([0, y - margin, x - margin]));
            let one = |p: usize, cell: u32| *corner.add(cell as usize).add(32 * p);
            let gradients =
                disc.gradients((&place, 32), &lookups, |cell| [one(0, cell), one(1, cell)], one);
            for p in 0..2 {
                if let Some(index) = place.index([0, 0, 32 * p as i32]) {
                    store_wide(field.add(index), gradients[p]);
                }
            }
        }
    }
}
