//! The path for any patch and any number of channels: a few launches for each offset.

use super::{Work, pixel_grid};
use crate::{Result, device::Pacer};
use kernels_gpu::nlm::{
    brick::PIXEL_THREADS,
    passes::{nlm_finish, nlm_pull, nlm_smooth, nlm_squares},
};

const SECONDS_A_PAIR: f64 = 3e-11;

pub fn denoise(work: &Work, pacer: &mut Pacer) -> Result<()> {
    let Work { gpu, job, weighting, brick, .. } = *work;
    let (padded, taps) = (work.padded.as_ptr(), gpu.upload(&job.taps)?);
    let (mut terms, mut sums) =
        (gpu.allocate(brick.padded_len())?, gpu.allocate(brick.padded_len())?);
    let mut totals = gpu.zeroed(work.totals_len())?;
    let span = brick.step(brick.size.map(|side| side as isize - 1)) as usize + 1;
    let patch_reach = brick.step(job.patch.map(|radius| radius as isize)) as usize;
    let blocks = |count: usize| count.div_ceil(PIXEL_THREADS as usize);

    for (index, offset) in job.offsets().enumerate() {
        let step = brick.step(offset) as usize;
        let first = padded.wrapping_add(brick.padded_index([0; 3]) - step - patch_reach);
        let mut count = span + step + 2 * patch_reach;
        // SAFETY: the margin holds a step and a patch on each side of the span. Each smoothing
        // shortens the run by its windows' length, down to one distance for each pair.
        unsafe {
            gpu.launch(
                nlm_squares(),
                blocks(count),
                (first, terms.as_mut_ptr(), count, step, brick),
            )?;
            for stride in [1, brick.padded[2], brick.padded[1] * brick.padded[2]]
                .into_iter()
                .take(job.dimensions)
            {
                count -= (taps.len() - 1) * stride;
                let arguments =
                    (terms.as_ptr(), sums.as_mut_ptr(), count, stride, taps.as_ptr(), taps.len());
                gpu.launch(nlm_smooth(), blocks(count), arguments)?;
                std::mem::swap(&mut terms, &mut sums);
            }
            let arguments = (padded, terms.as_ptr(), totals.as_mut_ptr(), step, brick, weighting);
            gpu.launch(nlm_pull(), pixel_grid(brick.size), arguments)?;
        }
        work.pace(pacer, [index, job.offset_count()], SECONDS_A_PAIR)?;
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
