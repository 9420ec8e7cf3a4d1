//! How the threads share a band.
//!
//! If there is enough work, each takes a whole block through both passes, so that its gradients
//! never leave the cache. Otherwise all of them share each pass over each plane.

use crate::sfego::decompose::Job;
use std::array;

/// The side of a square block of gradients, which fits the second-level cache.
const SIDE: usize = 256;

/// Neighbouring blocks both find the gradients of their margins, which may add this share.
const MOST_REPEATED: f64 = 0.15;

/// The blocks that keep all threads busy. A plane that is shared gives a task for about every
/// [`ROWS_A_TASK`] rows.
const ENOUGH: usize = 32;
const ROWS_A_TASK: usize = 16;

/// A box in a plane. Axes are z, y, x.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: [usize; 3],
    pub sides: [usize; 3],
}

impl Region {
    pub fn len(&self) -> usize {
        self.sides.iter().product()
    }
}

/// A part of a band, and the gradients that it sums.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub band: Region,
    pub field: Region,
}

impl Block {
    pub fn whole(job: Job) -> Self {
        let plane = Region { start: [0; 3], sides: job.sides };
        Self { band: plane, field: plane }
    }

    fn at(job: Job, start: [usize; 3], sides: [usize; 3]) -> Self {
        let grown = |by: usize| {
            let end = |axis: usize| job.sides[axis].min(start[axis] + sides[axis] + by);
            let start = start.map(|first| first.saturating_sub(by));
            Region { start, sides: array::from_fn(|axis| end(axis) - start[axis]) }
        };
        Self { band: grown(0), field: grown(job.radius) }
    }
}

/// The blocks of each of so many `planes`, in row-major order, unless the threads should share one.
///
/// A volume is never cut, because how it rounds depends on where its tiles lie.
pub fn for_one_thread_each(job: Job, planes: usize) -> Option<Vec<Block>> {
    let [depth, height, width] = job.sides;
    if job.rank == 3 && job.plane_len() > SIDE * SIDE {
        return None;
    }
    // The blocks of a thin image are longer, and keep their area.
    let side = |own: usize, other: usize| {
        let most = (SIDE * SIDE / other).max(SIDE);
        if own <= most { own } else { most / SIDE * SIDE - 2 * job.radius }
    };
    let sides = [depth, side(height, width), side(width, height)];
    let counts = [1, 2].map(|axis| job.sides[axis].div_ceil(sides[axis]));
    let block = |(row, column)| Block::at(job, [0, row * sides[1], column * sides[2]], sides);
    let blocks: Vec<_> = ndarray::indices(counts).into_iter().map(block).collect();

    let found: usize = blocks.iter().map(|block| block.field.len()).sum();
    let is_thrifty = found as f64 <= job.plane_len() as f64 * (1.0 + MOST_REPEATED);
    let are_enough = planes * blocks.len() > ENOUGH.min(depth * height / ROWS_A_TASK);
    (is_thrifty && are_enough).then_some(blocks)
}
