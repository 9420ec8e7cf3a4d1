//! Even patches of a grey image whose radius is known only at run time.
//!
//! A thread holds three runs of rows: those of its own pixels, those where their patches open, and
//! those where they close. A greater radius only moves the runs apart. The rows that it brings in
//! lie in every one of the thread's patches, so one sum of them serves a whole line.

use super::{
    pairs::LINES,
    window::{MAX_WINDOWS, Squared, Window},
};
use crate::{block::warp::shuffle, nlm::formula::add_square};
use cuda_std::{
    bits::{keep_rolled, opaque},
    warp::lane_id,
};

/// The least radius, at which the runs share a row.
pub const LEAST_RADIUS: usize = 6;
/// The greatest radius. A wider patch would leave room for fewer blocks on a multiprocessor.
pub const MAX_RADIUS: usize = 14;

/// The rows of a thread's own pixels.
const OWN_ROWS: usize = MAX_WINDOWS;
/// The rows that it holds before those, and after them.
pub const HELD_RADIUS: usize = OWN_ROWS - 1;
/// The last rows of the first two runs. A step down brings in a new one of each.
pub const SEAMS: [usize; 2] = [HELD_RADIUS - 1, HELD_RADIUS + OWN_ROWS - 1];

const MAX_STEPS: usize = MAX_RADIUS - LEAST_RADIUS;

/// A radius, and the thread's samples in the two rows that each step past the least brings in.
pub struct Stretch {
    radius: usize,
    near: [[[f32; LINES]; 2]; MAX_STEPS],
}

impl Stretch {
    /// A stretch to `radius`, without its samples.
    #[inline(always)]
    pub fn new(radius: usize) -> Self {
        Self { radius, near: [[[0.0; LINES]; 2]; MAX_STEPS] }
    }

    /// The row, counted from where the first patch opens, of the `held`-th that the thread holds.
    #[inline(always)]
    pub fn row(&self, held: usize) -> usize {
        let runs_before = usize::from(held > SEAMS[0]) + usize::from(held > SEAMS[1]);
        held + runs_before * self.radius - runs_before * HELD_RADIUS
    }

    /// The rows that `step` brings in, counted likewise.
    #[inline(always)]
    fn rows_of(&self, step: usize) -> [usize; 2] {
        [HELD_RADIUS + step, HELD_RADIUS + step + self.radius]
    }

    /// Takes the thread's samples from `near`, which gives that of a row of its patches and a line.
    /// Those of steps past the radius are never used.
    #[inline(always)]
    pub fn load(&mut self, near: impl Fn(usize, usize) -> f32) {
        for step in 0..MAX_STEPS {
            for side in 0..2 {
                // Only the last step can leave the patches, and only those of the least radius.
                let is_past = step + 1 == MAX_STEPS && self.radius == LEAST_RADIUS;
                let row = self.rows_of(step)[side] - usize::from(is_past);
                for line in 0..LINES {
                    self.near[step][side][line] = near(row, line);
                }
            }
        }
    }

    /// For each line, `start` plus the squared differences from `far` in the rows brought in.
    #[inline(always)]
    pub fn shared_sums(&self, start: f32, far: impl Fn(usize, usize) -> f32) -> [f32; LINES] {
        let mut sums = [start; LINES];
        for step in 0..MAX_STEPS {
            if LEAST_RADIUS + step >= opaque(self.radius as u32) as usize {
                break;
            }
            for side in 0..2 {
                for line in 0..LINES {
                    let far = far(self.rows_of(step)[side], line);
                    sums[line] = add_square(sums[line], far - self.near[step][side][line]);
                }
            }
        }
        sums
    }

    /// The sums down a line's patches, from its [`shared_sums`](Self::shared_sums) and the `term` of
    /// each held row.
    #[inline(always)]
    pub fn down<const C: usize>(
        shared: f32,
        term: impl Fn(usize) -> Squared<C>,
    ) -> [f32; MAX_WINDOWS] {
        // The first and the last own row are in another run too, or among those brought in.
        let held = |row| row + usize::from(row > SEAMS[0]) + usize::from(row + 1 >= SEAMS[1]);
        // An even window reads no taps.
        Window::<LEAST_RADIUS, false>([0.0; 4]).along(OWN_ROWS, Some(shared), |row| term(held(row)))
    }

    /// Replaces each sum down a column by the sum of the window round it, as far as that lies within
    /// the warp. The whole warp makes the call.
    #[inline(always)]
    pub fn across(&self, [left, right]: &mut [[f32; MAX_WINDOWS]; LINES]) {
        // A lane's two windows share as many pairs of columns as the radius. If that is even, each
        // pair straddles two lanes.
        let (radius, lane) = (self.radius as u32, lane_id());
        let (is_even, reach) = (radius.is_multiple_of(2), radius.div_ceil(2));
        let (mut runs, mut shared) = ([0.0; OWN_ROWS], [-0.0; OWN_ROWS]);
        for row in 0..OWN_ROWS {
            runs[row] = right[row] + shuffle(left[row], lane + u32::from(is_even));
        }
        // Runs of 1, 2 and then 4 pairs make up the radius.
        let mut next = lane.wrapping_sub(radius / 2);
        for bit in 0..2 {
            let length = 1 << bit;
            if radius & length != 0 {
                add_from_lane(&mut shared, runs, next);
                next = next.wrapping_add(length);
            }
            let halves = runs;
            add_from_lane(&mut runs, halves, lane + length);
        }
        let mut fours = radius / 4;
        loop {
            keep_rolled();
            add_from_lane(&mut shared, runs, next);
            (next, fours) = (next.wrapping_add(4), opaque(fours - 1));
            if fours == 0 {
                break;
            }
        }
        for row in 0..OWN_ROWS {
            let ends = if is_even { [left[row], right[row]] } else { [right[row], left[row]] };
            left[row] = shared[row] + shuffle(ends[0], lane.wrapping_sub(reach));
            right[row] = shared[row] + shuffle(ends[1], lane + reach);
        }
    }
}

/// Adds the `terms` of a `lane` to `sums`. The whole warp makes the call.
#[inline(always)]
fn add_from_lane(sums: &mut [f32; OWN_ROWS], terms: [f32; OWN_ROWS], lane: u32) {
    for row in 0..OWN_ROWS {
        sums[row] += shuffle(terms[row], lane);
    }
}
