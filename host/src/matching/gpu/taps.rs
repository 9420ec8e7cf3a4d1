//! A standardised template on the GPU, a channel at a time.

use super::{Work, blocks};
use crate::{
    Result,
    array::Pixel,
    device::{Buffer, Gpu},
    matching::{mask::Mask, pattern::Pattern},
};
use kernels_gpu::matching::{
    resolve::{Standard, Weighing, resolve, standardise},
    search::volume,
};

pub struct Taps<'a> {
    gpu: &'a Gpu,
    template: Buffer<'a, f32>,
    standards: &'a [Standard],
    /// The taps of the selected channel.
    pub taps: Buffer<'static, f64>,
    /// The mask's weights.
    pub weights: Option<Buffer<'static, f64>>,
    /// How the image's windows are weighed.
    pub weighing: Weighing,
}

impl<'a> Taps<'a> {
    pub fn new<T>(work: &Work<'a, T>, pattern: &'a Pattern, mask: Option<&Mask>) -> Result<Self> {
        let Work { gpu, job, .. } = *work;
        Ok(Self {
            gpu,
            template: job.template.on_gpu(gpu)?,
            standards: &pattern.standards,
            taps: gpu.allocate(volume(job.search.template))?,
            weights: mask.map(|mask| gpu.upload(&mask.weights)).transpose()?,
            weighing: job.weighing(job.image.dtype(), mask),
        })
    }

    fn weights_or_null(&self) -> *const f64 {
        self.weights.as_ref().map_or(std::ptr::null(), Buffer::as_ptr)
    }

    /// Makes the taps those of `channel`.
    pub fn select(&mut self, channel: usize) -> Result<()> {
        let (kernel, count, samples) =
            (standardise(), self.taps.len(), self.template.as_ptr().wrapping_add(channel));
        let arguments = (
            samples,
            count,
            self.standards.len(),
            self.weights_or_null(),
            self.standards[channel],
            self.taps.as_mut_ptr(),
        );
        // SAFETY: the template has `count` pixels of one sample a standard, and a weight each.
        unsafe { self.gpu.launch(kernel, blocks(kernel, count), arguments) }
    }

    /// Works out the unsettled terms of `channel`, the selected one.
    pub fn resolve<T: Pixel>(&self, work: &Work<T>, channel: usize) -> Result<()> {
        let (kernel, search, (image, terms)) =
            (resolve::<T>(), work.job.search, work.channel(channel));
        let arguments =
            (image, search, self.taps.as_ptr(), self.weights_or_null(), self.weighing, terms);
        // SAFETY: all buffers have the sizes of `search`.
        unsafe { self.gpu.launch(kernel, blocks(kernel, search.windows()), arguments) }
    }
}
