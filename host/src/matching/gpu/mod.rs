//! Matching on a GPU: picks an engine, and combines the channels that it has scored.

mod direct;
mod fourier;
mod taps;

use super::{job::Job, pattern::Pattern};
use crate::{
    Element, Result,
    device::{Buffer, Cpu, Gpu},
};
use cuda_std::launch::Kernel;
use kernels_gpu::matching::{
    combine::{Rule, combine_channels},
    direct::Levels,
    peaks::{Contest, Peak, find_peaks},
    search::volume,
    term::Terms,
};
use taps::Taps;

/// Scoring by the definition beats transforms up to about this many taps for each window of the map.
const RESOLVED_TAPS_A_WINDOW: usize = 64;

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
    let (search, mask) = (&work.job.search, work.job.mask()?);
    let unsettled = match if mask.is_none() { direct::score(work)? } else { None } {
        Some(direct::Outcome { unsettled: 0, deviations }) => return Ok(deviations),
        outcome => outcome.map(|outcome| outcome.unsettled),
    };
    let affordable =
        RESOLVED_TAPS_A_WINDOW * search.channels * search.windows() / volume(search.template);
    let pattern = Pattern::new(&Cpu::default(), work.job, mask.as_ref())?;
    let mut taps = Taps::new(work, &pattern, mask.as_ref())?;
    if unsettled.is_some_and(|unsettled| unsettled <= affordable) {
        for channel in 0..search.channels {
            taps.select(channel)?;
            taps.resolve(work, channel)?;
        }
    } else {
        fourier::score(work, &mut taps)?;
    }
    work.gpu.upload(&pattern.deviations)
}

/// The peaks of whole score maps, in any order.
pub fn peaks(gpu: &Gpu, contest: &Contest, scores: &Buffer<f32>) -> Result<Vec<Peak>> {
    let (kernel, mut capacity) = (find_peaks(), LIKELY_PEAKS.min(scores.len()));
    loop {
        let (mut words, mut found) =
            (gpu.allocate::<u64>(capacity * Peak::WORDS)?, gpu.zeroed::<u64>(1)?);
        let arguments = (
            scores.as_ptr(),
            scores.len(),
            *contest,
            words.as_mut_ptr().cast(),
            capacity,
            found.as_mut_ptr(),
        );
        // SAFETY: the buffers have those sizes.
        unsafe { gpu.launch(kernel, blocks(kernel, scores.len()), arguments)? };
        let found = found.download()?[0] as usize;
        if found <= capacity {
            let words = words.as_source(&[found * Peak::WORDS]).on_cpu::<u64>(&Cpu::default())?;
            return Ok(words.as_chunks().0.iter().copied().map(Peak::from_words).collect());
        }
        capacity = found;
    }
}
