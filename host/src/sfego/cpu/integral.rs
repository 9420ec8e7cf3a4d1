//! The integral pass.

use super::{copy_row, strips};
use crate::{
    Result,
    device::Cpu,
    sfego::{decompose::Job, tables::Columns},
    vectorised,
};
use kernels_gpu::sfego::{integral::accumulate, place::Place};

/// A tile's sums and folded rows stay in the first-level cache.
const ROWS: usize = 32;
const LANES: usize = 64;

/// Fills `band` from a `field` of gradients.
pub fn integrate<const N: usize>(
    cpu: &Cpu,
    job: Job,
    field: &[[f32; N]],
    band: &mut [f32],
) -> Result<()> {
    let (table, width) = (Columns::of(job.rank, job.radius), job.sides[2]);
    let new_folded = || vec![[[0.0; LANES]; 2]; ROWS + 2 * job.radius];
    cpu.for_each_with(strips(band, job.sides, ROWS), new_folded, |folded, ([z, top], strip)| {
        for left in (0..width).step_by(LANES) {
            let mut sums = [[0.0; LANES]; ROWS];
            let (sums, origin) =
                (&mut sums[..strip.len() / width], Place::new(job.sides, [z, top, left]));
            vectorised!(|_| sum_tile(table, field, &origin, folded, sums));
            for (row, sums) in strip.chunks_mut(width).zip(sums) {
                let count = LANES.min(width - left);
                row[left..][..count].copy_from_slice(&sums[..count]);
            }
        }
    })
}

#[inline(always)]
fn sum_tile<const N: usize>(
    table: &Columns,
    field: &[[f32; N]],
    origin: &Place,
    folded: &mut [[[f32; LANES]; 2]],
    sums: &mut [[f32; LANES]],
) {
    let [mut own, mut opposite] = [[[0.0; N]; LANES]; 2];
    for column in &table.columns {
        let weights = table.weights_of(column);
        for (y, [along, outward]) in
            (-column.reach..).zip(&mut folded[..sums.len() + weights.len() - 1])
        {
            copy_row(&mut own, (field, origin), [column.z, y, column.x], [0.0; N], |g| g);
            copy_row(&mut opposite, (field, origin), [-column.z, y, -column.x], [0.0; N], |g| g);
            for x in 0..LANES {
                [along[x], outward[x]] = column.fold(own[x], opposite[x]);
            }
        }
        for (row, stored) in sums.iter_mut().enumerate() {
            let mut sums = *stored;
            for (&weight, [along, outward]) in weights.iter().zip(&folded[row..]) {
                for x in 0..LANES {
                    sums[x] = accumulate(sums[x], weight, [along[x], outward[x]]);
                }
            }
            *stored = sums;
        }
    }
}
