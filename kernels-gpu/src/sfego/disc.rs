//! The 2D gradient along the direction that won the vote, from the two halves of a disc.
//!
//! The line between the near and far halves cuts each row of the disc once. With running sums along
//! a tile's rows, a row of the disc costs three loads: both ends and the cut.

use super::{
    magnitude::patch,
    place::Place,
    sum::{Group, Sum},
};

/// A running sum, by its distance in the [`patch`] from the top left corner of a disc's square.
pub type Cell = u16;

/// The rows of a disc that one entry of a table covers. The centre row is in none, and the last
/// entry is filled up with the cell 0.
pub const ENTRY_ROWS: usize = 8;

const HALF_ENTRY: usize = ENTRY_ROWS / 2;

/// The offset along y of a table's row `index`. The rows go outwards, above and below in turn.
#[inline(always)]
pub fn row_offset(index: usize) -> i32 {
    let distance = index as i32 / 2 + 1;
    if index.is_multiple_of(2) { -distance } else { distance }
}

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
    /// The cells from one row of the [`patch`] to the next.
    pitch: i32,
}

/// The tables of one radius, as `P` pixels of one row read them.
pub trait Lookups<const P: usize> {
    /// The direction of pixel `p`.
    fn direction(&self, p: usize) -> Direction;
    /// An entry of the [`Rims`].
    fn rims(&self, entry: usize) -> Rims;
    /// An entry of the [`Cuts`] of pixel `p`.
    fn cuts(&self, p: usize, entry: usize) -> Cuts;
}

/// The running sums round `P` pixels of one row. Nothing outside the image adds to them.
pub trait RunningSums<S: Sum, const P: usize> {
    /// A `cell` of the disc of pixel `p`, which lies in its row `y`.
    fn one(&self, p: usize, y: i32, cell: u32) -> S;

    /// That cell of every pixel's disc.
    #[inline(always)]
    fn all(&self, y: i32, cell: u32) -> [S; P] {
        let mut sums = [S::default(); P];
        for p in 0..P {
            sums[p] = self.one(p, y, cell);
        }
        sums
    }
}

impl Disc {
    /// The disc of this `radius`, which has so many `neighbours`.
    pub fn new(radius: usize, neighbours: usize) -> Self {
        Self {
            radius: radius as u32,
            quarter: neighbours as u32 / 4,
            pitch: patch(radius).strides[1],
        }
    }

    /// The entries that the table of [`Rims`] has, and the table of [`Cuts`] for each direction.
    #[inline(always)]
    pub fn entries(self) -> usize {
        (2 * self.radius as usize).div_ceil(ENTRY_ROWS)
    }

    /// The cell before the neighbour at (`y`, `x`).
    #[inline(always)]
    pub fn cell(self, y: i32, x: i32) -> u32 {
        ((y + self.radius as i32) * self.pitch + x + self.radius as i32) as u32
    }

    /// The neighbours in the near and far halves of a disc that lies inside the image.
    #[inline(always)]
    pub fn whole_counts(self) -> [i32; 2] {
        [2 * self.quarter as i32 + 1, 2 * self.quarter as i32 - 1]
    }

    /// Whether the disc of any of `width` pixels from `place` on crosses the image's border.
    #[inline(always)]
    pub fn leaves_image(self, place: &Place, width: i32) -> bool {
        let (radius, [_, [top, bottom], [left, right]]) = (self.radius as i32, place.room);
        top.max(left) > -radius || bottom.min(right - (width - 1)) <= radius
    }

    /// The neighbours inside the image, in each half of the pixels `stride` apart from `place` on.
    #[inline(always)]
    pub fn counts<const P: usize>(
        self,
        (place, stride): (&Place, i32),
        lookups: &impl Lookups<P>,
    ) -> [[i32; 2]; P] {
        self.halves(lookups, &Ones { disc: self, place, stride })
    }

    /// The gradients, as (y, x), of pixels whose halves have these `counts`.
    #[inline(always)]
    pub fn gradients<S: Sum, const P: usize>(
        self,
        counts: &[[i32; 2]; P],
        lookups: &impl Lookups<P>,
        sums: &impl RunningSums<S, P>,
    ) -> [[f32; 2]; P] {
        let (before, after) = (sums.all(0, self.cell(0, 0)), sums.all(0, self.cell(0, 1)));
        let (halves, mut gradients) = (self.halves(lookups, sums), [[0.0; 2]; P]);
        for p in 0..P {
            let centre = after[p].minus(before[p]);
            let near = Group::about(centre, halves[p][0], counts[p][0]);
            let magnitude = near.contrast(Group::about(centre, halves[p][1], counts[p][1]));
            let [y, x] = lookups.direction(p).unit;
            gradients[p] = [y * magnitude, x * magnitude];
        }
        gradients
    }

    /// The sums of each pixel's near and far halves.
    #[inline(always)]
    fn halves<S: Sum, const P: usize>(
        self,
        lookups: &impl Lookups<P>,
        sums: &impl RunningSums<S, P>,
    ) -> [[S; 2]; P] {
        let [mut starts, mut cuts, mut ends] = [[S::default(); P]; 3];
        for entry in 0..self.entries() {
            let (rims, mut cells) = (lookups.rims(entry), [[0; ENTRY_ROWS]; P]);
            for p in 0..P {
                cells[p] = lookups.cuts(p, entry);
            }
            // A small disc would otherwise spend most of its time on the last entry's fillers.
            for half in 0..2 {
                let first = entry * ENTRY_ROWS + half * HALF_ENTRY;
                if half == 0 || first < 2 * self.radius as usize {
                    for row in 0..HALF_ENTRY {
                        let (y, [start, end]) =
                            (row_offset(first + row), rims[half * HALF_ENTRY + row]);
                        let (start, end) = (sums.all(y, start.into()), sums.all(y, end.into()));
                        for p in 0..P {
                            (starts[p], ends[p]) = (starts[p].plus(start[p]), ends[p].plus(end[p]));
                        }
                    }
                    for p in 0..P {
                        for row in 0..HALF_ENTRY {
                            let cell = cells[p][half * HALF_ENTRY + row];
                            cuts[p] =
                                cuts[p].plus(sums.one(p, row_offset(first + row), cell.into()));
                        }
                    }
                }
            }
        }
        let radius = self.radius as i32;
        let (start, before) = (sums.all(0, self.cell(0, -radius)), sums.all(0, self.cell(0, 0)));
        let (after, end) = (sums.all(0, self.cell(0, 1)), sums.all(0, self.cell(0, radius + 1)));
        let mut near_in_row = [S::default(); P];
        for p in 0..P {
            let runs = lookups.direction(p).centre_runs;
            for run in 0..2 {
                let sum =
                    sums.one(p, 0, runs[run][1].into()).minus(sums.one(p, 0, runs[run][0].into()));
                near_in_row[p] = near_in_row[p].plus(sum);
            }
        }
        let mut halves = [[S::default(); 2]; P];
        for p in 0..P {
            let row = before[p].minus(start[p]).plus(end[p].minus(after[p]));
            let (left, right) = (cuts[p].minus(starts[p]), ends[p].minus(cuts[p]));
            let (near, far) =
                if lookups.direction(p).unit[1] > 0.0 { (right, left) } else { (left, right) };
            halves[p] = [near.plus(near_in_row[p]), far.plus(row.minus(near_in_row[p]))];
        }
        halves
    }
}

/// The running sums of an image of ones, for pixels that are `stride` apart from `place` on.
struct Ones<'a> {
    disc: Disc,
    place: &'a Place,
    stride: i32,
}

impl<const P: usize> RunningSums<i32, P> for Ones<'_> {
    #[inline(always)]
    fn one(&self, p: usize, y: i32, cell: u32) -> i32 {
        // Only differences within a row count, so a sum may start from anything.
        let (own, [left, right]) =
            (self.disc.cell(y, 0) as i32 - self.stride * p as i32, self.place.room[2]);
        (cell as i32).max(own + left).min(own + if self.place.has(1, y) { right } else { left })
    }
}
