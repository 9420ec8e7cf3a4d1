//! The integral pass.

use super::{
    blocks::Block,
    patches::{copy_patch, lanes, row},
};
use crate::{
    Result,
    array::parts::boxes,
    device::Cpu,
    sfego::{decompose::Job, tables::Columns},
    vectorised,
};
use kernels_gpu::sfego::{integral::accumulate, place::Place, tile::Patch};
use ndarray::ArrayViewMut3;

/// A tile's sums and folded rows stay in the first-level cache.
const ROWS: usize = 32;
const LANES: usize = 64;

/// Fills `band` from the `field` of gradients of its block.
pub fn integrate<const N: usize>(
    cpu: &Cpu,
    job: Job,
    (field, block): (&[[f32; N]], Block),
    band: ArrayViewMut3<f32>,
) -> Result<()> {
    let table = Columns::of(job.rank, job.radius);
    let strips = boxes(band, [1, ROWS, block.band.sides[2]]);
    cpu.for_each_with(
        strips,
        || Scratch::new(job),
        |scratch, ([z, top, _], mut strip)| {
            let (_, height, width) = strip.dim();
            for left in (0..width).step_by(LANES) {
                let at = [0, 1, 2].map(|axis| {
                    block.band.start[axis] - block.field.start[axis] + [z, top, left][axis]
                });
                let (origin, mut sums) = (Place::new(block.field.sides, at), [[0.0; LANES]; ROWS]);
                vectorised!(|_| scratch.sum_tile(table, field, &origin, &mut sums[..height]));
                for y in 0..height {
                    let count = LANES.min(width - left);
                    row(&mut strip, 0, y)[left..][..count].copy_from_slice(&sums[y][..count]);
                }
            }
        },
    )
}

struct Scratch {
    job: Job,
    /// A tile of one slice with its margin, one component after another. A volume has two: those of
    /// a column and of its opposite.
    slices: [Vec<f32>; 2],
    folded: Vec<[[f32; LANES]; 2]>,
}

impl Scratch {
    fn new(job: Job) -> Self {
        let len = job.rank * Patch::dense([1, ROWS, LANES], 2, job.radius).len;
        let slices = [len, (job.rank - 2) * len].map(|len| vec![0.0; len]);
        Self { job, slices, folded: vec![[[0.0; LANES]; 2]; ROWS + 2 * job.radius] }
    }

    #[inline(always)]
    fn sum_tile<const N: usize>(
        &mut self,
        table: &Columns,
        field: &[[f32; N]],
        origin: &Place,
        sums: &mut [[f32; LANES]],
    ) {
        // The fourth component of a volume's gradient is only padding.
        let components = N.min(3);
        let (patch, mut z) = (Patch::dense([1, sums.len(), LANES], 2, self.job.radius), -1);
        for column in &table.columns {
            let sides = if column.z == 0 { 1 } else { 2 };
            if std::mem::replace(&mut z, column.z) != z {
                for side in 0..sides {
                    let origin = origin.moved([[z, -z][side], 0, 0]);
                    for component in 0..components {
                        let copy = &mut self.slices[side][component * patch.len..];
                        copy_patch(copy, &patch, (field, &origin), 0.0, |gradient| {
                            gradient[component]
                        });
                    }
                }
            }
            let weights = table.weights_of(column);
            for y in 0..sums.len() + weights.len() - 1 {
                let first = patch.index([0, y as i32 - column.reach, 0]);
                let [mut own, mut opposite] = [[&[0.0; LANES]; N]; 2];
                for component in 0..components {
                    let first = component * patch.len + first;
                    own[component] = lanes(&self.slices[0], first, column.x);
                    opposite[component] = lanes(&self.slices[sides - 1], first, -column.x);
                }
                let mut folded = [[0.0; LANES]; 2];
                for x in 0..LANES {
                    [folded[0][x], folded[1][x]] = column.fold(across(own, x), across(opposite, x));
                }
                self.folded[y] = folded;
            }
            for y in 0..sums.len() {
                let (mut row, folded) = (sums[y], &self.folded[y..][..weights.len()]);
                for tap in 0..weights.len() {
                    let ([along, outward], [first, second]) = (&folded[tap], &weights[tap]);
                    for x in 0..LANES {
                        row[x] = accumulate(row[x], [*first, *second], [along[x], outward[x]]);
                    }
                }
                sums[y] = row;
            }
        }
    }
}

/// The gradient at `x`, from a row of each of its components.
#[inline(always)]
fn across<const N: usize>(rows: [&[f32; LANES]; N], x: usize) -> [f32; N] {
    let mut gradient = [0.0; N];
    for component in 0..N {
        gradient[component] = rows[component][x];
    }
    gradient
}
