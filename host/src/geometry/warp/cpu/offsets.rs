//! How far each position of a stretch is from the first, under a near map.

use super::{Aligned, LANES};
use kernels_gpu::geometry::warp::Position;

/// Each offset in two halves, which puts twice as many in a vector. Triples are for z, y and x.
pub struct Offsets {
    pub wholes: [Aligned<u32>; 3],
    fractions: [Aligned<u32>; 3],
}

impl Offsets {
    /// For rows of `width` pixels, and for each input axis these `steps` along those of the output.
    pub fn new(steps: &[[i64; 3]; 3], width: usize) -> Self {
        let [mut wholes, mut fractions] = [[Aligned([0; LANES]); 3]; 2];
        for (axis, &[_, down, across]) in
            steps.iter().enumerate().filter(|(_, steps)| **steps != [0; 3])
        {
            let rows = wholes[axis].0.chunks_mut(width).zip(fractions[axis].0.chunks_mut(width));
            for (y, (wholes, fractions)) in (0..).zip(rows) {
                for (x, (whole, fraction)) in (0..).zip(wholes.iter_mut().zip(fractions)) {
                    let Position(offset) = Position(0).advance(down, y).advance(across, x);
                    (*whole, *fraction) = ((offset >> 32) as u32, offset as u32);
                }
            }
        }
        Self { wholes, fractions }
    }

    /// In a stretch from `start`, whether the fractions of a `lane` add up to another pixel, and
    /// what is left of them.
    #[inline(always)]
    pub fn past(&self, start: Position, axis: usize, lane: usize) -> (bool, f32) {
        let past = (start.0 as u32).wrapping_add(self.fractions[axis].0[lane]);
        (past < start.0 as u32, Position(past.into()).fraction())
    }

    /// The pixel of a `lane`, where that of `start` counts as `first`.
    #[inline(always)]
    pub fn pixel(&self, first: i32, start: Position, axis: usize, lane: usize) -> i32 {
        let whole = self.wholes[axis].0[lane].wrapping_add(self.past(start, axis, lane).0.into());
        first.wrapping_add_unsigned(whole)
    }
}
