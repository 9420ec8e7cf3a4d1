//! Matching on the CPU: correlation by transforms, in tiles that stay in cache where the template allows.

mod correlator;
mod moments;
mod pattern;
mod row;
mod tile;
mod tiling;

use super::job::Job;
use crate::{
    Result,
    array::{Pixel, parts::boxes},
    device::Cpu,
    vectorised,
};
use kernels_gpu::matching::peaks::{Contest, Peak, Share};
use ndarray::{ArrayViewMut4, Axis};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tile::Plan;

const SCORES_A_TASK: usize = 1 << 16;

/// Fills `out` with the scores of `job`.
pub fn score(cpu: &Cpu, job: &Job, out: &mut [f32]) -> Result<()> {
    let mask = job.mask()?;
    let plan = Plan::new(&cpu.unwatched(), job, mask.as_ref())?;
    if plan.patterns.iter().any(|pattern| pattern.deviation.is_nan()) {
        job.found_not_finite()?;
    }
    let is_finite = with_pixel!(job.image.dtype(), T => {
        let image = job.image.on_cpu::<T>(&cpu.unwatched())?;
        score_tiles(cpu, &plan, &|first, values| read(&image[first..], job.search.steps[0], values), out)?
    });
    if is_finite { Ok(()) } else { job.found_not_finite() }
}

/// Fills `values` with every `stride`-th sample.
fn read<T: Pixel>(samples: &[T], stride: usize, values: &mut [f32]) {
    vectorised!(|_| match stride {
        1 => values.iter_mut().zip(samples).for_each(|(value, sample)| *value = sample.to_f32()),
        _ => values
            .iter_mut()
            .zip(samples.chunks(stride))
            .for_each(|(value, pixel)| *value = pixel[0].to_f32()),
    });
}

/// Scores all tiles, and says whether the image is finite.
fn score_tiles(cpu: &Cpu, plan: &Plan, image: tile::Reader, out: &mut [f32]) -> Result<bool> {
    let ([depth, height, width], windows) = (plan.search.scores, plan.tiling.windows);
    let maps = ArrayViewMut4::from_shape([plan.search.frames, depth, height, width], out)
        .expect("`out` has a score for each window");
    let tiles = boxes(maps, [1, windows[0], windows[1], windows[2]]).map(|(_, tile)| tile);

    let has_own_tiles = plan.has_own_tiles(cpu);
    let (between, within) =
        if has_own_tiles { (cpu.clone(), cpu.alone()) } else { (cpu.alone(), cpu.clone()) };
    let (within, is_finite) = (within.unwatched(), AtomicBool::new(true));
    between.try_for_each_with(
        tiles.enumerate(),
        || None,
        |scratch, (tile, out)| {
            let scratch = match scratch {
                Some(scratch) => scratch,
                None => scratch.insert(plan.scratch()?),
            };
            let own = plan.score(&within, scratch, image, tile, out.remove_axis(Axis(0)));
            own.map(|own| _ = is_finite.fetch_and(own, Relaxed))
        },
    )??;
    Ok(is_finite.into_inner())
}

/// The peaks of whole score maps.
pub fn peaks(cpu: &Cpu, contest: &Contest, scores: &[f32]) -> Result<Vec<Peak>> {
    let score = |index: usize| scores[index];
    let wins = |&index: &usize| {
        score(index) >= contest.threshold
            && contest.radii().all(|radius| !contest.is_beaten(score, index, radius, Share::ALL))
    };
    let mut found = vec![Vec::new(); scores.len().div_ceil(SCORES_A_TASK)];
    cpu.for_each(
        found.iter_mut().zip((0..scores.len()).step_by(SCORES_A_TASK)),
        |(found, first)| {
            let indices = first..scores.len().min(first + SCORES_A_TASK);
            found.extend(indices.filter(wins).map(|index| contest.peak(score, index)));
        },
    )?;
    Ok(found.concat())
}
