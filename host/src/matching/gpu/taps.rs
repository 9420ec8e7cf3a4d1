//! A standardised template on the GPU, a channel at a time.

use super::{Work, blocks};
use crate::{
    Result,
    device::{Buffer, Gpu},
};
use kernels_gpu::matching::{
    report::Report,
    resolve::resolve,
    samples::Samples,
    search::volume,
    standard::{PARTS, Weights, measure_template, standardise},
    weighing::Weighing,
};

pub struct Taps<'a> {
    gpu: &'a Gpu,
    template: Samples,
    weights: Weights,
    flatness: f64,
    /// The taps of the selected channel.
    pub taps: Buffer<'static, f64>,
    /// The standard deviation of each channel that has been selected.
    pub deviations: Buffer<'static, f64>,
    /// The report on the selected channel.
    pub report: Buffer<'static, Report>,
    /// The mask's weights.
    pub mask: Option<Buffer<'static, f64>>,
    /// How the image's windows are weighed.
    pub weighing: Weighing,
}

impl<'a> Taps<'a> {
    pub fn new(work: &Work<'a>) -> Result<Self> {
        let Work { gpu, job, mask, .. } = *work;
        let (count, heaviest) = (volume(job.search.template), mask.map_or(0, |mask| mask.heaviest));
        Ok(Self {
            gpu,
            template: work.template,
            weights: Weights {
                count,
                heaviest,
                equal_share: if mask.is_some() { 0.0 } else { 1.0 / count as f64 },
            },
            flatness: job.weighing(job.template.dtype(), mask).flatness,
            taps: gpu.allocate(count)?,
            deviations: gpu.allocate(job.search.channels)?,
            report: gpu.allocate(1)?,
            mask: mask.map(|mask| gpu.upload(&mask.weights)).transpose()?,
            weighing: job.weighing(job.image.dtype(), mask),
        })
    }

    fn mask_or_null(&self) -> *const f64 {
        self.mask.as_ref().map_or(std::ptr::null(), Buffer::as_ptr)
    }

    /// Makes the taps those of `channel`.
    pub fn select(&mut self, channel: usize) -> Result<()> {
        let samples = self.template.beside(channel);
        let (mask, weights, mut parts) =
            (self.mask_or_null(), self.weights, self.gpu.allocate(2 * PARTS)?);
        for round in 0..2 {
            // SAFETY: the template and the mask have a pixel for each weight.
            unsafe {
                self.gpu.launch(
                    measure_template(),
                    weights.parts(),
                    (samples, mask, weights, round, parts.as_mut_ptr()),
                )?
            };
        }
        let (kernel, deviation) =
            (standardise(), self.deviations.as_mut_ptr().wrapping_add(channel));
        let arguments = (
            samples,
            mask,
            weights,
            parts.as_ptr(),
            self.flatness,
            self.taps.as_mut_ptr(),
            deviation,
            self.report.as_mut_ptr(),
        );
        // SAFETY: so do the taps, and both measurements are done.
        unsafe { self.gpu.launch(kernel, blocks(kernel, weights.count), arguments) }
    }

    /// Works out the unsettled terms of `channel`, the selected one.
    pub fn resolve(&self, work: &Work, channel: usize) -> Result<()> {
        let (kernel, search, (image, terms)) = (resolve(), work.job.search, work.channel(channel));
        let arguments = (
            image,
            search,
            self.taps.as_ptr(),
            self.mask_or_null(),
            self.weights,
            self.weighing,
            terms,
        );
        // SAFETY: all buffers have the sizes of `search`.
        unsafe { self.gpu.launch(kernel, blocks(kernel, search.windows()), arguments) }
    }
}
