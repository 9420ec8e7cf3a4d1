//! Matching on the CPU: each thread takes whole tiles, small enough to stay in its cache.

mod correlator;
mod moments;
mod tile;

use super::{job::Job, pattern::Pattern};
use crate::{Error, Result, array::Pixel, device::Cpu, vectorised};
use kernels_gpu::matching::peaks::{Contest, Peak, Share};
use ndarray::{ArrayViewMut4, Axis};
use std::sync::OnceLock;
use tile::Plan;

const SCORES_A_TASK: usize = 1 << 16;

/// Fills `out` with the scores of `job`.
pub fn score(cpu: &Cpu, job: &Job, out: &mut [f32]) -> Result<()> {
    let mask = job.mask()?;
    let pattern = Pattern::new(cpu, job, mask.as_ref())?;
    let plan = Plan::new(&cpu.unwatched(), job, &pattern, mask.as_ref())?;
    let is_finite = with_pixel!(job.image.dtype(), T => {
        let image = job.image.on_cpu::<T>(&cpu.unwatched())?;
        score_tiles(cpu, &plan, &|first, values| read(&image[first..], job.search.channels, values), out)?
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
        .map_err(|fault| Error::argument("out", fault, "of the result's shape"))?;
    let tiles: Vec<_> = cut(maps, 0, 1)
        .flat_map(|map| cut(map, 1, windows[0]))
        .flat_map(|slab| cut(slab, 2, windows[1]))
        .flat_map(|band| cut(band, 3, windows[2]))
        .collect();

    let (failure, not_finite) = (OnceLock::new(), OnceLock::new());
    let scratch = || plan.scratch().map_err(|error| failure.set(error));
    cpu.for_each_with(tiles.into_iter().enumerate(), scratch, |scratch, (tile, out)| {
        if let Ok(scratch) = scratch
            && !plan.score(scratch, image, tile, out.remove_axis(Axis(0)))
        {
            not_finite.get_or_init(|| ());
        }
    })?;
    failure.into_inner().map_or(Ok(not_finite.get().is_none()), Err)
}

/// Cuts `view` into pieces of `size` along `axis`. The last may be shorter.
fn cut(
    view: ArrayViewMut4<'_, f32>,
    axis: usize,
    size: usize,
) -> impl Iterator<Item = ArrayViewMut4<'_, f32>> {
    let mut rest = Some(view);
    std::iter::from_fn(move || {
        let view = rest.take().filter(|view| !view.is_empty())?;
        let size = size.min(view.len_of(Axis(axis)));
        let (piece, others) = view.split_at(Axis(axis), size);
        rest = Some(others);
        Some(piece)
    })
}

/// A vector of default values, or an error if memory runs out.
fn defaults<T: Clone + Default>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let out_of_memory = |_| Error::OutOfMemory {
        bytes: len.saturating_mul(size_of::<T>()),
        place: "the host".to_owned(),
    };
    values.try_reserve_exact(len).map_err(out_of_memory)?;
    values.resize(len, T::default());
    Ok(values)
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
