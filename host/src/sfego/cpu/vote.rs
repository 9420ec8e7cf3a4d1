//! The 2D gradient pass.

use super::{copy_patch, lanes, strips};
use crate::{
    Result,
    device::Cpu,
    sfego::{decompose::Job, tables::Ring},
    vectorised,
};
use kernels_gpu::sfego::{
    magnitude::{self, Lookups, TILE},
    place::Place,
    sum::{Sum, Summable},
    tile::Patch,
    vote::{self, MISSING, Standing, Voter},
};

const LANES: usize = TILE[2];

// The table of the vote fits any patch of the same width.
const _: () = assert!(LANES == vote::TILE[2]);

/// The pixels whose magnitudes are found together.
const PIXELS: usize = 16;

/// The steps taken for each load and store of the tallies. It divides the number of neighbours.
const STEPS: usize = 4;

/// Fills `field` with the gradients of `image`.
pub fn gradients<T: Summable>(
    cpu: &Cpu,
    job: Job,
    image: &[T],
    field: &mut [[f32; 2]],
) -> Result<()> {
    let (ring, width) = (Ring::of(job.radius), job.sides[2]);
    let (steps, patch, sums_patch) =
        (step_offsets(ring), Patch::dense(TILE, 2, job.radius), magnitude::patch(job.radius));
    let new_tile = || (vec![0.0; patch.len], vec![T::RowSum::default(); sums_patch.len]);
    cpu.for_each_with(
        strips(field, job.sides, TILE[1]),
        new_tile,
        |(values, sums), ([_, top], strip)| {
            for left in (0..width).step_by(LANES) {
                let origin = Place::new(job.sides, [0, top, left]);
                copy_patch(values, &patch, (image, &origin), MISSING, T::to_f32);
                copy_patch(sums, &sums_patch, (image, &origin), T::RowSum::default(), T::into);
                for row in sums.chunks_mut(sums_patch.strides[1] as usize) {
                    magnitude::sum_along(row.as_chunks_mut().0);
                }
                for (y, field) in (0..).zip(strip.chunks_mut(width)) {
                    let winners = winners(values, patch.index([0, y, 0]), &steps);
                    magnitudes(ring, (sums, &sums_patch), &origin, y, &winners, &mut field[left..]);
                }
            }
        },
    )
}

/// For each step, the neighbours that leave the near half, enter it, and lie in its middle.
fn step_offsets(ring: &Ring) -> Vec<[i32; 3]> {
    let rounds = ring.rounds[..=ring.disc.quarter as usize].array_windows();
    let quarter = |j: usize| {
        rounds.clone().map(move |[now, next]| [now[j], next[(j + 2) % 4], next[(j + 1) % 4]])
    };
    (0..4).flat_map(quarter).collect()
}

/// The winning steps of the pixels of `tile` from `first` on.
fn winners(tile: &[f32], first: usize, steps: &[[i32; 3]]) -> [u32; LANES] {
    vectorised!(|_| {
        let centres: &[f32; LANES] = lanes(tile, first, 0);
        let (mut totals, mut lead_totals, mut lead_steps) =
            ([0.0; LANES], [0.0; LANES], [0; LANES]);
        let mut lead_values: [f32; LANES] = *lanes(tile, first, steps[0][2]);
        for (start, group) in (0..).step_by(STEPS).zip(steps.as_chunks::<STEPS>().0) {
            let mut rows = [[centres; 3]; STEPS];
            for (row, &offset) in rows.as_flattened_mut().iter_mut().zip(group.as_flattened()) {
                *row = lanes(tile, first, offset);
            }
            for x in 0..LANES {
                let mut total = totals[x];
                let mut lead =
                    Standing { total: lead_totals[x], value: lead_values[x], step: lead_steps[x] };
                for (i, [leaving, entering, middle]) in rows.iter().enumerate() {
                    total = Voter::new(leaving[x], centres[x])
                        .vote(Voter::new(entering[x], centres[x]), total);
                    lead = lead.or(Standing { total, value: middle[x], step: start + i as u32 });
                }
                (totals[x], lead_totals[x], lead_values[x], lead_steps[x]) =
                    (total, lead.total, lead.value, lead.step);
            }
        }
        lead_steps
    })
}

/// Fills `field` with the gradients that `winners` stand for, in the row `y` of the tile at `origin`.
fn magnitudes<S: Sum>(
    ring: &Ring,
    (sums, patch): (&[S], &Patch),
    origin: &Place,
    y: i32,
    winners: &[u32],
    field: &mut [[f32; 2]],
) {
    let (entries, margin) = (ring.disc.entries(), patch.margin[1]);
    for (x, (field, steps)) in
        (0..).step_by(PIXELS).zip(field.chunks_mut(PIXELS).zip(winners.as_chunks::<PIXELS>().0))
    {
        let lookups = Lookups {
            directions: steps.map(|step| ring.directions[step as usize]),
            rims: |entry: usize| ring.rims[entry],
            cuts: |p: usize, entry: usize| ring.cuts[steps[p] as usize * entries + entry],
        };
        let sums = &sums[patch.index([0, y - margin, x - margin])..];
        let gradients = vectorised!(|_| ring.disc.gradients(
            (&origin.moved([0, y, x]), 1),
            &lookups,
            #[inline(always)]
            |cell| *lanes(sums, 0, cell as i32),
            #[inline(always)]
            |p, cell| sums[p + cell as usize],
        ));
        field.copy_from_slice(&gradients[..field.len()]);
    }
}
