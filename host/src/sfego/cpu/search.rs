//! The 3D gradient pass.

use super::patches::{copy_patch, lanes, row, view};
use crate::{
    Result,
    array::parts::boxes,
    device::Cpu,
    sfego::{decompose::Job, tables::Ball},
    vectorised,
};
use kernels_gpu::sfego::{
    ball::{Census, Leads, Move, census_index, gradient, search},
    place::Place,
    search::{TILE, patch},
    sum::{FixedPoint, Summable},
    tile::Patch,
};

const LANES: usize = TILE[2];

/// The tables for the volumes of one job.
pub struct Search {
    job: Job,
    ball: &'static Ball,
    patch: Patch,
    moves: Vec<Move>,
    censuses: Vec<Census>,
}

impl Search {
    pub fn new(job: Job) -> Self {
        let (ball, patch) = (Ball::of(job.radius), patch(job.radius, TILE[0], false));
        Self { job, ball, patch, moves: ball.moves(&patch), censuses: ball.censuses(job.sides) }
    }

    /// Fills `field` with the gradients of `volume`.
    pub fn gradients<T: Summable>(
        &self,
        cpu: &Cpu,
        volume: &[T],
        field: &mut [[f32; 4]],
    ) -> Result<()> {
        let (sides, patch) = (self.job.sides, &self.patch);
        // Taking the GPU's tiles makes both round alike.
        let tiles = boxes(view(field, sides), TILE);
        let new_tile = || (vec![T::default(); patch.len], vec![0; patch.len]);
        cpu.for_each_with(tiles, new_tile, |(values, words), (start, mut tile)| {
            let fixed = vectorised!(|_| {
                let origin = Place::new(sides, start);
                copy_patch(values, patch, (volume, &origin), T::default(), |value| value);
                let exponents = values.iter().map(|value| FixedPoint::exponent(value.to_f32()));
                let fixed = FixedPoint::new::<T>(|| exponents.fold(0, u32::max));
                for (word, value) in words.iter_mut().zip(&*values) {
                    *word = value.word(fixed);
                }
                fixed
            });
            let (depth, height, _) = tile.dim();
            for (z, y) in ndarray::indices((depth, height)) {
                let first = patch.index([z as i32, y as i32, 0]);
                let leads =
                    self.search_row::<T>(words, first, [start[0] + z, start[1] + y, start[2]]);
                for (x, out) in row(&mut tile, z, y).iter_mut().enumerate() {
                    *out =
                        gradient(leads.scores[x], fixed, self.ball.units[leads.ranks[x] as usize]);
                }
            }
        })
    }

    /// Searches for the voxels of `tile` from `first` on, which lies at (`z`, `y`, `left`).
    fn search_row<T: Summable>(
        &self,
        tile: &[i32],
        first: usize,
        [z, y, left]: [usize; 3],
    ) -> Leads<LANES> {
        let (Job { sides, radius, .. }, stops) = (self.job, &self.ball.stops);
        let census_len = self.censuses.len() / stops.len();
        let index = |x: usize| census_index(sides, radius, [z, y, left + x]);
        // The index never falls along a row.
        let are_alike = index(0) == index(LANES - 1);
        let indices: [u32; LANES] =
            if are_alike { [index(0); LANES] } else { std::array::from_fn(index) };
        vectorised!(|_| {
            let mut made = 0;
            search::<T, LANES, LANES>(
                stops.iter().copied(),
                (
                    #[inline(always)]
                    || {
                        made += 1;
                        self.moves[made - 1]
                    },
                    self.ball.opening,
                ),
                (
                    #[inline(always)]
                    |stop: usize| {
                        let (all, mut censuses) = (&self.censuses[stop * census_len..], [0; LANES]);
                        for x in 0..if are_alike { 1 } else { LANES } {
                            censuses[x] = all[indices[x] as usize];
                        }
                        censuses
                    },
                    are_alike,
                ),
                #[inline(always)]
                |offset| *lanes(tile, first, offset),
            )
        })
    }
}
