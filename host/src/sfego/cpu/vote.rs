//! The 2D gradient pass.

use super::{copy_row, lanes, strips};
use crate::{
    Result,
    device::{Cpu, zeroed},
    sfego::{decompose::Job, tables::Ring},
    vectorised,
};
use kernels_gpu::sfego::{
    place::Place,
    sum::{Sum, Summable},
    tile::{ROWS, with_margin},
    vote::{MISSING, Standing, TILE, Voter},
};

const LANES: usize = TILE[2];

/// The steps taken for each load and store of the tallies. It divides the number of neighbours.
const STEPS: usize = 4;

/// Fills `field` with the gradients of `image`.
pub fn gradients<T: Summable>(
    cpu: &Cpu,
    job: Job,
    image: &[T],
    field: &mut [[f32; 2]],
) -> Result<()> {
    let Job { sides: sides @ [_, height, width], radius, .. } = job;
    let (ring, [_, tile_height, tile_width]) = (Ring::of(radius), with_margin(TILE, 2, radius));
    let mut sums = zeroed::<T::RowSum>(height * (width + 1))?;
    let rows = strips(&mut sums, [1, height, width + 1], ROWS).zip(image.chunks(ROWS * width));
    cpu.unwatched().for_each(rows, |((_, sums), pixels)| {
        for (sums, pixels) in sums.chunks_mut(width + 1).zip(pixels.chunks(width)) {
            let mut sum = sums[0];
            for (after, &pixel) in sums[1..].iter_mut().zip(pixels) {
                sum = sum.plus(pixel.into());
                *after = sum;
            }
        }
    })?;
    let (steps, margin) = (step_offsets(ring), radius as i32);
    let new_tile = || vec![0.0; tile_height * tile_width];
    cpu.for_each_with(strips(field, sides, ROWS), new_tile, |tile, ([_, top], strip)| {
        for left in (0..width).step_by(LANES) {
            let origin = Place::new(sides, [0, top, left]);
            for (y, row) in (-margin..).zip(tile.chunks_mut(tile_width)) {
                copy_row(row, (image, &origin), [0, y, -margin], MISSING, T::to_f32);
            }
            for (row, field) in strip.chunks_mut(width).enumerate() {
                let winners = winners(tile, (row + radius) * tile_width + radius, &steps);
                magnitudes(ring, &sums, sides, [top + row, left], &winners, &mut field[left..]);
            }
        }
    })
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

/// Fills `field`, from the pixel (`y`, `left`) on, with the gradients that `winners` stand for.
fn magnitudes<S: Sum>(
    ring: &Ring,
    sums: &[S],
    sides: [usize; 3],
    [y, left]: [usize; 2],
    winners: &[u32],
    field: &mut [[f32; 2]],
) {
    let (pitch, entries) = (sides[2] + 1, ring.disc.entries());
    vectorised!(|_| for (x, (gradient, &step)) in (left..).zip(field.iter_mut().zip(winners)) {
        let (cuts, centre) = (&ring.cuts[step as usize * entries..][..entries], y * pitch + x);
        *gradient = ring.disc.gradient(
            &Place::new(sides, [0, y, x]),
            ring.directions[step as usize],
            |entry| (ring.reaches[entry], cuts[entry]),
            |dy, dx| sums[centre.wrapping_add_signed(dy as isize * pitch as isize + dx as isize)],
        );
    })
}
