//! The 2D gradient pass.

use super::{
    blocks::Region,
    magnitude::magnitudes,
    patches::{copy_patch, lanes, row, view},
};
use crate::{
    DType, Element, Result,
    array::parts::boxes,
    device::Cpu,
    sfego::{decompose::Job, tables::Ring},
    vectorised,
};
use cuda_std::math::saturate_u16;
use kernels_gpu::sfego::{
    magnitude::{self, TILE},
    place::Place,
    sum::Summable,
    tile::Patch,
    vote::{self, Level, Standing, Voter},
};

const ROWS: usize = TILE[1];
const LANES: usize = TILE[2];

// The table of the vote fits any patch of the same width.
const _: () = assert!(LANES == vote::TILE[2]);

/// The steps taken for each load and store of the tallies. It divides the number of neighbours.
const STEPS: usize = 4;

/// The tables for the images of one job.
pub struct Vote {
    job: Job,
    ring: &'static Ring,
    /// For each step, the neighbours that leave the near half, enter it, and lie in its middle.
    steps: Vec<[i32; 3]>,
}

/// The votes so far of a row of pixels, and the [`Standing`] of each one's lead.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tallies<L> {
    totals: [L; LANES],
    lead_totals: [L; LANES],
    lead_values: [L; LANES],
    lead_steps: [L; LANES],
}

impl Vote {
    pub fn new(job: Job) -> Self {
        let ring = Ring::of(job.radius);
        let rounds = ring.rounds[..=ring.disc.quarter as usize].array_windows();
        let quarter = |j: usize| {
            rounds.clone().map(move |[now, next]| [now[j], next[(j + 2) % 4], next[(j + 1) % 4]])
        };
        Self { job, ring, steps: (0..4).flat_map(quarter).collect() }
    }

    /// Fills `field` with the gradients of a `region` of `image`.
    pub fn gradients<T: Summable + Element>(
        &self,
        cpu: &Cpu,
        image: &[T],
        region: Region,
        field: &mut [[f32; 2]],
    ) -> Result<()> {
        // Bytes vote as 16-bit integers, of which a vector holds twice as many.
        if T::DTYPE == DType::U8 {
            let bytes = bytemuck::cast_slice::<T, u8>(image);
            self.gradients_by(cpu, (bytes, i16::from), region, field)
        } else {
            self.gradients_by(cpu, (image, T::to_f32), region, field)
        }
    }

    fn gradients_by<T: Summable, L: Level + From<i16> + Into<f32>>(
        &self,
        cpu: &Cpu,
        (image, level): (&[T], impl Fn(T) -> L + Copy + Sync),
        region: Region,
        field: &mut [[f32; 2]],
    ) -> Result<()> {
        let Job { sides, radius, .. } = self.job;
        let (patch, sums_patch) = (Patch::dense(TILE, 2, radius), magnitude::patch(radius));
        let strips = boxes(view(field, region.sides), [1, ROWS, region.sides[2]]);
        let new_tile = || (vec![L::ZERO; patch.len], vec![T::RowSum::default(); sums_patch.len]);
        cpu.for_each_with(strips, new_tile, |(levels, sums), ([_, top, _], mut strip)| {
            let (_, height, width) = strip.dim();
            for left in (0..width).step_by(LANES) {
                let origin = Place::new(sides, [0, region.start[1] + top, region.start[2] + left]);
                vectorised!(|_| {
                    copy_patch(levels, &patch, (image, &origin), L::MISSING, level);
                    copy_patch(sums, &sums_patch, (image, &origin), T::RowSum::default(), T::into);
                });
                for row in sums.chunks_mut(sums_patch.strides[1] as usize) {
                    magnitude::sum_along(row.as_chunks_mut().0);
                }
                let winners = self.winners(levels, &patch, height);
                for y in 0..height {
                    let field = &mut row(&mut strip, 0, y)[left..];
                    let sums = &sums[y * sums_patch.strides[1] as usize..];
                    magnitudes(
                        self.ring,
                        sums,
                        &origin.moved([0, y as i32, 0]),
                        &winners[y],
                        field,
                    );
                }
            }
        })
    }

    /// The winning steps of the first `height` rows of a tile.
    fn winners<L: Level + From<i16> + Into<f32>>(
        &self,
        tile: &[L],
        patch: &Patch,
        height: usize,
    ) -> [[u16; LANES]; ROWS] {
        let (first, pitch) = (patch.index([0; 3]), patch.strides[1] as usize);
        vectorised!(|_| {
            let zeros = [L::ZERO; LANES];
            let mut tallies = [Tallies {
                totals: zeros,
                lead_totals: zeros,
                lead_values: zeros,
                lead_steps: zeros,
            }; ROWS];
            for y in 0..height {
                tallies[y].lead_values = *lanes(tile, first + y * pitch, self.steps[0][2]);
            }
            let span = (height - 1) * pitch + LANES;
            let centres = &tile[first..][..span];
            for (group, steps) in self.steps.as_chunks::<STEPS>().0.iter().enumerate() {
                let mut neighbours = [[centres; 3]; STEPS];
                for i in 0..STEPS {
                    for role in 0..3 {
                        neighbours[i][role] =
                            &tile[first.wrapping_add_signed(steps[i][role] as isize)..][..span];
                    }
                }
                for y in 0..height {
                    tally(
                        &mut tallies[y],
                        (centres, &neighbours, y * pitch),
                        (group * STEPS) as i16,
                    );
                }
            }
            let mut winners = [[0; LANES]; ROWS];
            for y in 0..height {
                for x in 0..LANES {
                    winners[y][x] = saturate_u16(tallies[y].lead_steps[x].into());
                }
            }
            winners
        })
    }
}

/// Takes [`STEPS`] steps from the step `start` on, for the row of pixels at `first`.
#[inline(always)]
fn tally<L: Level + From<i16>>(
    tallies: &mut Tallies<L>,
    (centres, neighbours, first): (&[L], &[[&[L]; 3]; STEPS], usize),
    start: i16,
) {
    let centres: &[L; LANES] = lanes(centres, first, 0);
    let mut rows = [[centres; 3]; STEPS];
    for i in 0..STEPS {
        for role in 0..3 {
            rows[i][role] = lanes(neighbours[i][role], first, 0);
        }
    }
    let Tallies { totals, lead_totals, lead_values, lead_steps } = tallies;
    for x in 0..LANES {
        let mut total = totals[x];
        let mut lead =
            Standing { total: lead_totals[x], value: lead_values[x], step: lead_steps[x] };
        for i in 0..STEPS {
            let [leaving, entering, middle] = rows[i];
            total =
                Voter::new(leaving[x], centres[x]).vote(Voter::new(entering[x], centres[x]), total);
            lead = lead.or(Standing { total, value: middle[x], step: L::from(start + i as i16) });
        }
        (totals[x], lead_totals[x], lead_values[x], lead_steps[x]) =
            (total, lead.total, lead.value, lead.step);
    }
}
