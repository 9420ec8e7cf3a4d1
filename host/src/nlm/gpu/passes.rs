//! The path for any patch and any number of channels: a few launches for each round of offsets.

use super::{Work, pixel_grid};
use crate::{Result, device::Pacer};
use kernels_gpu::nlm::{
    brick::{Brick, PIXEL_THREADS},
    passes::{COLUMNS, RUN, Round, nlm_compare, nlm_deepen, nlm_finish, nlm_pull},
};

const SECONDS_A_PAIR: f64 = 5e-12;

/// The padded samples in a brick, each of which has a weight for every offset of a round.
pub const BRICK_SAMPLES: usize = 1 << 23;

/// Each round reads and writes the totals, which this many offsets make a small share.
const OFFSETS_A_ROUND: usize = 12;

/// The samples that the last band reads past the padded copy.
pub fn overrun(brick: &Brick) -> usize {
    (RUN + 1) * brick.padded[2]
}

pub fn denoise(work: &Work, pacer: &mut Pacer) -> Result<()> {
    let Work { gpu, job, weighting, brick, .. } = *work;
    let steps: Vec<_> = job.offsets().map(|offset| brick.step(offset) as usize).collect();
    let (padded, taps, steps) =
        (work.padded.as_ptr(), gpu.upload_ahead(&job.taps)?, gpu.upload_ahead(&steps)?);
    let ([depth, radius, _], [_, rows, width]) = (job.patch, brick.padded);
    let last_plane = brick.margin[0] + brick.size[0] - 1 + depth;
    let bands = (last_plane * rows + brick.margin[1] + brick.size[1] - radius).div_ceil(RUN);
    let offsets = OFFSETS_A_ROUND.min(steps.len());
    let whole = Round { offsets, radius, bands };
    let (is_flat, layers_len) = (depth == 0, offsets * whole.layer_len(&brick));
    let mut weights = gpu.allocate(layers_len)?;
    let mut distances = gpu.allocate(if is_flat { 0 } else { layers_len })?;
    let mut totals = gpu.zeroed(work.totals_len())?;

    for first in (0..steps.len()).step_by(offsets) {
        let count = offsets.min(steps.len() - first);
        let round = Round { offsets: count, ..whole };
        let (steps_here, taps) = (steps.as_ptr().wrapping_add(first), taps.as_ptr());
        let compared = if is_flat { weights.as_mut_ptr() } else { distances.as_mut_ptr() };
        // SAFETY: the bands end with the last patch's first row, and the margin and the overrun
        // hold the rest of it and a step. The grids are as each kernel asks.
        unsafe {
            let grid = [(bands * width).div_ceil(COLUMNS - 2 * radius), count];
            let arguments = (padded, compared, steps_here, taps, brick, round, weighting, is_flat);
            gpu.launch(nlm_compare(), grid, arguments)?;
            if !is_flat {
                let across = (rows * width).div_ceil(PIXEL_THREADS as usize);
                let grid = [across, (last_plane + 1 - 2 * depth).div_ceil(RUN), count];
                let arguments =
                    (distances.as_ptr(), weights.as_mut_ptr(), taps, brick, round, weighting);
                gpu.launch(nlm_deepen(), grid, arguments)?;
            }
            let arguments =
                (padded, weights.as_ptr(), totals.as_mut_ptr(), steps_here, brick, round, depth);
            gpu.launch(nlm_pull(), pixel_grid(brick.size), arguments)?;
        }
        work.pace(pacer, [first / offsets, steps.len().div_ceil(offsets)], SECONDS_A_PAIR)?;
    }
    // SAFETY: the grid and the totals cover the brick, which lies in both frames.
    unsafe {
        gpu.launch(
            nlm_finish(),
            pixel_grid(brick.size),
            (work.image, totals.as_ptr(), work.out, brick, weighting),
        )
    }
}
