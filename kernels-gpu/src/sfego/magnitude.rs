//! The 2D gradient along the direction that won the vote.
//!
//! The line between the near and far halves cuts each row of the disc once, so a row costs three of
//! the running sums of [`row_sums`](super::row_sums): both ends and the cut.

use super::{
    place::{Place, Tiling},
    sum::{Group, Sum},
    tile::{ROWS, THREADS, thread_position},
};
use cuda_std::{
    kernel,
    memory::{assume_global, load_wide, store_wide},
    thread,
};

/// The pixels of a block.
pub const TILE: [usize; 3] = [1, ROWS, 32];

/// The distances from the centre row that one entry of a table covers.
pub const DISTANCES: usize = 4;

/// For each distance, the first column right of the cut in the rows above and below.
pub type Cuts = [[i8; 2]; DISTANCES];

/// For each distance, how far the disc reaches to each side.
pub type Reaches = [i8; DISTANCES];

/// What winning at one step means.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Direction {
    /// The unit vector, as (y, x).
    pub unit: [f32; 2],
    /// The start and end of the near half's two runs in the centre row.
    pub centre_runs: [[i8; 2]; 2],
    /// 1 if in the other rows the near half lies right of the cut, or else 0.
    pub near_is_right: u32,
}

// SAFETY: the fields are plain numbers, and leave no gaps.
unsafe impl bytemuck::NoUninit for Direction {}

/// The size of a disc.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Disc {
    /// The radius.
    pub radius: u32,
    /// A quarter of the number of neighbours.
    pub quarter: u32,
}

impl Disc {
    /// The entries that a table of [`Reaches`] has, and a table of [`Cuts`] for each direction.
    #[inline(always)]
    pub fn entries(self) -> usize {
        (self.radius as usize).div_ceil(DISTANCES)
    }

    /// The gradient of the pixel at `place`, as (y, x).
    ///
    /// `entry` reads the tables, and `left_of(dy, dx)` the running sum before that offset.
    #[inline(always)]
    pub fn gradient<S: Sum>(
        self,
        place: &Place,
        direction: Direction,
        entry: impl Fn(usize) -> (Reaches, Cuts),
        left_of: impl Fn(i32, i32) -> S,
    ) -> [f32; 2] {
        let (radius, [_, [top, bottom], [left, right]]) = (self.radius as i32, place.room);
        let centre = left_of(0, 1).minus(left_of(0, 0));
        let [near, far] = if top.max(left) <= -radius && bottom.min(right) > radius {
            let before = |dy, dx| Group { sum: left_of(dy, dx), count: 0 };
            let [near, far] = self.halves(direction, entry, before);
            let half = 2 * self.quarter as i32;
            [Group { count: half + 1, ..near }, Group { count: half - 1, ..far }]
        } else {
            self.halves(
                direction,
                entry,
                #[inline(always)]
                |dy, dx| {
                    let dx = dx.max(left).min(right);
                    if place.has(1, dy) {
                        Group { sum: left_of(dy, dx), count: dx }
                    } else {
                        Group::default()
                    }
                },
            )
        };
        let centred =
            |half: Group<S>| Group { sum: half.sum.minus(centre.times(half.count)), ..half };
        let magnitude = centred(near).contrast(centred(far));
        direction.unit.map(|component| component * magnitude)
    }

    /// The near and far halves. `before(dy, dx)` is all that lies left of an offset in its row.
    #[inline(always)]
    fn halves<S: Sum>(
        self,
        direction: Direction,
        entry: impl Fn(usize) -> (Reaches, Cuts),
        before: impl Fn(i32, i32) -> Group<S>,
    ) -> [Group<S>; 2] {
        let radius = self.radius as i32;
        let (mut left, mut right) = (Group::default(), Group::default());
        for index in 0..self.entries() {
            let (reaches, cuts) = entry(index);
            for i in 0..DISTANCES {
                // Distances past the radius have a run of no length in the centre row.
                let distance = (index * DISTANCES + i) as i32 + 1;
                let (distance, end) = if distance > radius { (0, 0) } else { (distance, 1) };
                let reach = i32::from(reaches[i]);
                for side in 0..2 {
                    let dy = if side == 0 { -distance } else { distance };
                    let cut = before(dy, cuts[i][side].into());
                    left = left.plus(cut.minus(before(dy, -reach)));
                    right = right.plus(before(dy, reach + end).minus(cut));
                }
            }
        }
        let run = |[start, end]: [i32; 2]| before(0, end).minus(before(0, start));
        let [[a, b], [c, d]] = direction.centre_runs;
        let near_in_row = run([a.into(), b.into()]).plus(run([c.into(), d.into()]));
        let far_in_row = run([-radius, radius + 1]).minus(run([0, 1])).minus(near_in_row);
        let (near, far) = if direction.near_is_right == 1 { (right, left) } else { (left, right) };
        [near.plus(near_in_row), far.plus(far_in_row)]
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
    pub reaches: *const Reaches,
}

/// Writes each pixel's gradient.
///
/// # Safety
/// `steps` and `field` have the sides of `tiling`, and `sums` one more column. There is a block for
/// each [`TILE`]. The steps and the tables are those of `disc`.
#[kernel(threads = THREADS,  each(S = [i32, f64]))]
pub unsafe fn sfego_magnitude<S: Sum>(
    sums: *const S,
    steps: *const u16,
    field: *mut [f32; 2],
    tiling: Tiling,
    disc: Disc,
    tables: Tables,
) {
    // SAFETY: the tables are in global memory.
    unsafe {
        assume_global(tables.directions);
        assume_global(tables.cuts);
        assume_global(tables.reaches);
    }
    let ([_, top, left], [row, lane]) = (tiling.origin(thread::block_idx_x()), thread_position());
    let (y, x, pitch) = (top + row as usize, left + lane as usize, tiling.sides[2] + 1);
    let place = Place::new(tiling.sides, [0, y, x]);
    let Some(index) = place.index([0; 3]) else { return };
    // SAFETY: the pixel exists, its step indexes the tables, and only sums inside are asked for.
    unsafe {
        let (step, centre) = (usize::from(*steps.add(index)), sums.add(y * pitch + x));
        let cuts = tables.cuts.add(step * disc.entries());
        let gradient = disc.gradient(
            &place,
            load_wide(tables.directions.add(step)),
            |entry| (load_wide(tables.reaches.add(entry)), load_wide(cuts.add(entry))),
            |dy, dx| *centre.offset((dy * pitch as i32 + dx) as isize),
        );
        store_wide(field.add(index), gradient);
    }
}
