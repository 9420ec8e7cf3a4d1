//! The 3D gradient pass.

use super::{copy_patch, lanes, strips};
use crate::{
    Result,
    device::Cpu,
    sfego::{decompose::Job, tables::Ball},
    vectorised,
};
use kernels_gpu::sfego::{
    place::Place,
    search::{Census, TILE, census_index, gradient, patch, search},
    sum::{FixedPoint, Sum, Summable},
};

const LANES: usize = TILE[2];

/// The tables for the volumes of one job.
pub struct Search {
    job: Job,
    ball: &'static Ball,
    censuses: Vec<Census>,
}

impl Search {
    pub fn new(job: Job) -> Self {
        let ball = Ball::of(job.radius);
        Self { job, ball, censuses: ball.censuses(job.sides) }
    }

    /// Fills `field` with the gradients of `volume`.
    pub fn gradients<T: Summable>(
        &self,
        cpu: &Cpu,
        volume: &[T],
        field: &mut [[f32; 4]],
    ) -> Result<()> {
        let Job { sides: sides @ [_, _, width], radius, .. } = self.job;
        let patch = patch(radius, TILE[0]);
        let new_tile = || (vec![0.0; patch.len], vec![0; patch.len]);
        cpu.for_each_with(
            strips(field, sides, TILE[1]),
            new_tile,
            |(values, words), ([z, top], strip)| {
                for left in (0..width).step_by(LANES) {
                    // A strip is one slice of the GPU's tile. Taking all of it makes both round alike.
                    let origin = Place::new(sides, [z - z % TILE[0], top, left]);
                    copy_patch(values, &patch, (volume, &origin), 0.0, T::to_f32);
                    let largest =
                        || values.iter().fold(0, |most, &v| FixedPoint::exponent(v).max(most));
                    let fixed = FixedPoint::new::<T>(largest);
                    words
                        .iter_mut()
                        .zip(&*values)
                        .for_each(|(word, &value)| *word = fixed.word(value));
                    for (row, field) in strip.chunks_mut(width).enumerate() {
                        let first = patch.index([(z % TILE[0]) as i32, row as i32, 0]);
                        let at = [z, top + row, left];
                        self.search_row::<T::BallSum>(words, first, fixed, at, &mut field[left..]);
                    }
                }
            },
        )
    }

    /// Fills `field` for the voxels of `tile` from `first` on, which lies at (`z`, `y`, `left`).
    fn search_row<S: Sum + From<i32>>(
        &self,
        tile: &[i32],
        first: usize,
        fixed: FixedPoint,
        [z, y, left]: [usize; 3],
        field: &mut [[f32; 4]],
    ) {
        let (Job { sides, radius, .. }, Ball { stops, moves, units, .. }) = (self.job, self.ball);
        let census_len = self.censuses.len() / stops.len();
        let indices: [usize; LANES] =
            std::array::from_fn(|x| census_index(sides, radius, [z, y, left + x]) as usize);
        let are_alike = indices.iter().all(|&index| index == indices[0]);
        let census = |stop: usize| {
            let censuses = &self.censuses[stop * census_len..];
            if are_alike {
                [censuses[indices[0]]; LANES]
            } else {
                indices.map(|index| censuses[index])
            }
        };
        let (scores, ranks) = vectorised!(|_| search::<S, LANES, LANES>(
            stops.iter().copied(),
            (|index| moves[index as usize], self.ball.opening),
            census,
            #[inline(always)]
            |offset| *lanes(tile, first, offset),
        ));
        for (out, (score, rank)) in field.iter_mut().zip(scores.into_iter().zip(ranks)) {
            *out = gradient(score, fixed, units[rank as usize]);
        }
    }
}
