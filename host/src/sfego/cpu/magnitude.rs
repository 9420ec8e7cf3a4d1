//! The 2D gradients along the directions that won the vote.

use super::patches::lanes;
use crate::{sfego::tables::Ring, vectorised};
use kernels_gpu::sfego::{
    disc::{Cuts, Direction, Lookups, Rims, RunningSums},
    place::Place,
    sum::Sum,
};

/// The pixels whose magnitudes are found together.
const PIXELS: usize = 16;

/// Fills the start of `field` with the gradients that `winners` stand for, from `place` on. The
/// running `sums` start at the corner of the first pixel's disc.
pub fn magnitudes<S: Sum>(
    ring: &Ring,
    sums: &[S],
    place: &Place,
    winners: &[u16],
    field: &mut [[f32; 2]],
) {
    let (disc, len) = (ring.disc, field.len().min(winners.len()));
    vectorised!(|_| for group in 0..len.div_ceil(PIXELS) {
        let x = group * PIXELS;
        let (steps, count) = (lanes::<_, PIXELS>(winners, x, 0), PIXELS.min(len - x));
        let mut counts = [disc.whole_counts(); PIXELS];
        if disc.leaves_image(&place.moved([0, 0, x as i32]), PIXELS as i32) {
            for p in 0..count {
                let place = place.moved([0, 0, (x + p) as i32]);
                if disc.leaves_image(&place, 1) {
                    [counts[p]] = disc.counts((&place, 1), &Winners::new(ring, &[steps[p]]));
                }
            }
        }
        let gradients = disc.gradients(&counts, &Winners::new(ring, steps), &Row(&sums[x..]));
        match field[x..].first_chunk_mut() {
            Some(whole) => *whole = gradients,
            None => field[x..].copy_from_slice(&gradients[..count]),
        }
    })
}

/// The tables of pixels that won at some steps.
struct Winners<'a, const P: usize> {
    ring: &'a Ring,
    steps: &'a [u16; P],
    directions: [Direction; P],
}

impl<'a, const P: usize> Winners<'a, P> {
    #[inline(always)]
    fn new(ring: &'a Ring, steps: &'a [u16; P]) -> Self {
        let mut directions = [ring.directions[0]; P];
        for p in 0..P {
            directions[p] = ring.directions[steps[p] as usize];
        }
        Self { ring, steps, directions }
    }
}

impl<const P: usize> Lookups<P> for Winners<'_, P> {
    #[inline(always)]
    fn direction(&self, p: usize) -> Direction {
        self.directions[p]
    }

    #[inline(always)]
    fn rims(&self, entry: usize) -> Rims {
        self.ring.rims[entry]
    }

    #[inline(always)]
    fn cuts(&self, p: usize, entry: usize) -> Cuts {
        self.ring.cuts[self.steps[p] as usize * self.ring.disc.entries() + entry]
    }
}

/// The running sums round adjacent pixels.
struct Row<'a, S>(&'a [S]);

impl<S: Sum> RunningSums<S, PIXELS> for Row<'_, S> {
    #[inline(always)]
    fn one(&self, p: usize, _: i32, cell: u32) -> S {
        self.0[p + cell as usize]
    }

    #[inline(always)]
    fn all(&self, _: i32, cell: u32) -> [S; PIXELS] {
        *lanes(self.0, 0, cell as i32)
    }
}
