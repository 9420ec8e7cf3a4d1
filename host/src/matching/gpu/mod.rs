//! Matching on a GPU: picks an engine, and combines the channels that it has scored.

mod direct;
mod fourier;
mod moments;
mod plan;
mod taps;
mod transforms;

use super::{job::Job, mask::Mask};
use crate::{
    Error, Result,
    array::Source,
    device::{Buffer, Gpu},
};
use cuda_std::launch::Kernel;
use kernels_gpu::matching::{
    combine::{Rule, combine_channels},
    peaks::{Contest, PEAK_ITEMS, Peak, find_peaks},
    samples::Samples,
    term::Terms,
};
use plan::Plan;
use taps::Taps;

/// The peaks that the first try has room for.
const LIKELY_PEAKS: usize = 1 << 16;

/// The peaks that come to the host along with their count.
const FIRST_PEAKS: usize = 255;

/// The blocks that give each of `items` a thread.
fn blocks<A>(kernel: Kernel<A>, items: usize) -> usize {
    items.div_ceil(kernel.threads as usize)
}

/// What an engine reads and fills.
struct Work<'a> {
    gpu: &'a Gpu,
    job: &'a Job<'a>,
    /// The first channel of the image.
    image: Samples,
    /// That of the template.
    template: Samples,
    mask: Option<&'a Mask>,
    /// How the tensor cores would do the job, if they suit it.
    plan: Option<Plan>,
    /// Has room for the terms of all channels, or for their combined scores if the plan makes those.
    terms: Terms,
}

impl Work<'_> {
    /// The pixels and the terms of one channel.
    fn channel(&self, channel: usize) -> (Samples, Terms) {
        (
            self.image.beside(channel * self.job.search.steps[1]),
            self.terms.after(channel * self.job.search.windows()),
        )
    }
}

/// Fills `out` with the scores of `job`.
pub fn score(gpu: &Gpu, job: &Job, out: &mut Buffer<f32>) -> Result<()> {
    let (mask, terms) = (job.mask()?, Terms { scores: out.as_mut_ptr(), to_deviations: 0 });
    let (mask, plan) = (mask.as_ref(), Plan::new(gpu.properties(), job, mask.as_ref()));
    let is_combined =
        job.search.channels == 1 || plan.as_ref().is_some_and(|plan| plan.kernel.combines());
    let ((image, _image), (template, _template)) = (
        place(gpu, &job.image, job.search.steps[0])?,
        place(gpu, &job.template, job.search.channels)?,
    );
    let work = Work { gpu, job, image, template, mask, plan, terms };
    if is_combined { score_channels(&work).map(drop) } else { score_apart(work, out) }
}

/// Keeps a buffer of any type alive.
trait Kept {}
impl<T> Kept for Buffer<'_, T> {}

/// The first channel of an array whose pixels lie `step` apart, on the GPU, and the buffer that holds it.
fn place<'a>(gpu: &Gpu, array: &Source<'a>, step: usize) -> Result<(Samples, Box<dyn Kept + 'a>)> {
    with_pixel!(array.dtype(), T => {
        let buffer = array.on_gpu::<T>(gpu)?;
        Ok((Samples::new(buffer.as_ptr(), step), Box::new(buffer) as _))
    })
}

/// The error for a search that the kernels of transforms cannot count.
fn too_large(job: &Job) -> Error {
    let limit = "smaller on a GPU, where it and the image's rows, or slices in 3D, are limited to 2^29 samples";
    Error::shape("template", &job.template_sides, limit)
}

/// Scores each channel into terms of its own, and combines those into `out`.
fn score_apart(work: Work, out: &mut Buffer<f32>) -> Result<()> {
    let Work { gpu, job, .. } = work;
    let (channels, windows, rule) = (job.search.channels, job.search.windows(), job.rule());
    let to_deviations = if rule == Rule::Joint { channels * windows } else { 0 };
    let mut apart = gpu.allocate(channels * windows + to_deviations)?;
    let terms = Terms { scores: apart.as_mut_ptr(), to_deviations };
    let template_deviations = score_channels(&Work { terms, ..work })?;
    let (kernel, arguments) = (
        combine_channels(),
        (terms, template_deviations.as_ptr(), rule, channels, windows, out.as_mut_ptr()),
    );
    // SAFETY: the engine has filled `terms`, with deviations for a joint score.
    unsafe { gpu.launch(kernel, blocks(kernel, windows), arguments) }
}

/// Fills the terms, and returns the standard deviation of each channel of the template.
fn score_channels(work: &Work) -> Result<Buffer<'static, f64>> {
    let job = work.job;
    if let Some(plan) = &work.plan
        && let Some(outcome) = direct::score(work, plan)?
    {
        if outcome.is_incomplete {
            let mut taps = Taps::new(work)?;
            for channel in 0..job.search.channels {
                taps.select(channel)?;
                taps.resolve(work, channel)?;
            }
        }
        return Ok(outcome.deviations);
    }
    let mut taps = Taps::new(work)?;
    fourier::score(work, &mut taps)?;
    Ok(taps.deviations)
}

/// A search for the peaks of whole score maps, which the GPU may still be working on.
pub struct Hunt {
    contest: Contest,
    scores: Buffer<'static, f32>,
    /// The first holds only the count of all peaks, as its index.
    peaks: Buffer<'static, Peak>,
}

impl Hunt {
    pub fn start(contest: Contest, scores: Buffer<'static, f32>) -> Result<Self> {
        let capacity = LIKELY_PEAKS.min(scores.len());
        Self::with_capacity(contest, scores, capacity)
    }

    fn with_capacity(
        contest: Contest,
        scores: Buffer<'static, f32>,
        capacity: usize,
    ) -> Result<Self> {
        let (gpu, kernel) = (scores.gpu(), find_peaks());
        let mut peaks = gpu.zeroed::<Peak>(1 + capacity)?;
        let (found, list) = (peaks.as_mut_ptr().cast(), peaks.as_mut_ptr().wrapping_add(1));
        let arguments = (scores.as_ptr(), scores.len(), contest, list, capacity, found);
        // SAFETY: the buffers have those sizes, and a peak starts with 64 bits.
        unsafe {
            gpu.launch(kernel, blocks(kernel, scores.len().div_ceil(PEAK_ITEMS)), arguments)?
        };
        Ok(Self { contest, scores, peaks })
    }

    /// Waits for the peaks, which come in any order.
    pub fn finish(self) -> Result<Vec<Peak>> {
        let mut peaks = self.peaks.download_first(self.peaks.len().min(1 + FIRST_PEAKS))?;
        let found = peaks[0].index;
        if found >= self.peaks.len() {
            return Self::with_capacity(self.contest, self.scores, found)?.finish();
        } else if found > FIRST_PEAKS {
            peaks = self.peaks.download_first(1 + found)?;
        }
        peaks.truncate(1 + found);
        peaks.swap_remove(0);
        Ok(peaks)
    }
}
