//! Matching on a GPU: picks an engine, and combines the channels that it has scored.

mod direct;
mod fourier;
mod moments;
mod taps;
mod transforms;

use super::job::Job;
use crate::{
    Element, Result,
    device::{Buffer, Gpu},
};
use cuda_std::launch::Kernel;
use kernels_gpu::matching::{
    combine::{Rule, combine_channels},
    direct::Levels,
    peaks::{Contest, PEAK_ITEMS, Peak, find_peaks},
    term::Terms,
};
use taps::Taps;

/// The peaks that the first try has room for.
const LIKELY_PEAKS: usize = 1 << 16;

/// The blocks that give each of `items` a thread.
fn blocks<A>(kernel: Kernel<A>, items: usize) -> usize {
    items.div_ceil(kernel.threads as usize)
}

/// What an engine reads and fills.
struct Work<'a, T> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    image: Buffer<'a, T>,
    /// Has room for the terms of all channels.
    terms: Terms,
}

impl<T> Work<'_, T> {
    /// The first sample and the terms of one channel.
    fn channel(&self, channel: usize) -> (*const T, Terms) {
        (
            self.image.as_ptr().wrapping_add(channel),
            self.terms.after(channel * self.job.search.windows()),
        )
    }
}

/// Fills `out` with the scores of `job`.
pub fn score(gpu: &Gpu, job: &Job, out: &mut Buffer<f32>) -> Result<()> {
    let (channels, windows, rule) = (job.search.channels, job.search.windows(), job.rule());
    let to_deviations = if channels > 1 && rule == Rule::Joint { channels * windows } else { 0 };
    let mut apart =
        (channels > 1).then(|| gpu.allocate(channels * windows + to_deviations)).transpose()?;
    let terms = Terms {
        scores: apart.as_mut().map_or(out.as_mut_ptr(), Buffer::as_mut_ptr),
        to_deviations,
    };
    let template_deviations = with_pixel!(job.image.dtype(), T => {
        score_channels(&Work { gpu, job, image: job.image.on_gpu::<T>(gpu)?, terms })?
    });
    if channels == 1 {
        return Ok(());
    }
    let (kernel, arguments) = (
        combine_channels(),
        (terms, template_deviations.as_ptr(), rule, channels, windows, out.as_mut_ptr()),
    );
    // SAFETY: the engine has filled `terms`, with deviations for a joint score.
    unsafe { gpu.launch(kernel, blocks(kernel, windows), arguments) }
}

/// Fills the terms, and returns the standard deviation of each channel of the template.
fn score_channels<T: Element + Levels>(work: &Work<T>) -> Result<Buffer<'static, f64>> {
    let (job, mask) = (work.job, work.job.mask()?);
    if mask.is_none()
        && let Some(outcome) = direct::score(work)?
    {
        if outcome.is_incomplete {
            let mut taps = Taps::new(work, None)?;
            for channel in 0..job.search.channels {
                taps.select(channel)?;
                taps.resolve(work, channel)?;
            }
        }
        return Ok(outcome.deviations);
    }
    let mut taps = Taps::new(work, mask.as_ref())?;
    fourier::score(work, &mut taps)?;
    if job.checks(&job.template)
        && taps.deviations.download()?.iter().any(|deviation| deviation.is_nan())
    {
        job.found_not_finite()?;
    }
    Ok(taps.deviations)
}

/// The peaks of whole score maps, in any order.
pub fn peaks(gpu: &Gpu, contest: &Contest, scores: &Buffer<f32>) -> Result<Vec<Peak>> {
    let (kernel, mut capacity) = (find_peaks(), LIKELY_PEAKS.min(scores.len()));
    loop {
        let (mut peaks, mut found) = (gpu.allocate(capacity)?, gpu.zeroed::<u64>(1)?);
        let arguments = (
            scores.as_ptr(),
            scores.len(),
            *contest,
            peaks.as_mut_ptr(),
            capacity,
            found.as_mut_ptr(),
        );
        // SAFETY: the buffers have those sizes.
        unsafe {
            gpu.launch(kernel, blocks(kernel, scores.len().div_ceil(PEAK_ITEMS)), arguments)?
        };
        let found = found.download()?[0] as usize;
        if found <= capacity {
            return peaks.download_first(found);
        }
        capacity = found;
    }
}
