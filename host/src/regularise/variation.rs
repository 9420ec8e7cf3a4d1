//! The quantity that the total-variation methods trade against fidelity.

use crate::{
    Axes, Device, Result,
    array::{Pixel, Source},
    device::{Backend, Buffer, Cost, Cpu, Gpu},
    vectorised,
};
use derive_setters::Setters;
use kernels_gpu::regularise::variation::{add_variation, bands, gradient_size};

/// The most samples of a row that the CPU takes at once.
const RUN: usize = 2048;
const RUNS_A_TASK: usize = 256;
/// Enough to fill any GPU. A fixed number keeps the order of the sum the same on all.
const MOST_BLOCKS: usize = 2048;

/// The sum, over all samples, channels and frames, of the size of the forward-difference gradient.
/// Nothing is counted across the border, and a NaN in the image gives NaN.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct TotalVariation {
    /// Whether a gradient's size is its 2-norm. Otherwise it is its 1-norm.
    pub isotropic: bool,
    /// The roles of the axes. Two or three must be spatial.
    pub axes: Axes,
}

impl Default for TotalVariation {
    fn default() -> Self {
        Self { isotropic: true, axes: Axes::default() }
    }
}

impl TotalVariation {
    /// The isotropic total variation.
    pub fn new() -> Self {
        Self::default()
    }

    /// The total variation of `image`.
    pub fn run<'a>(&self, device: &Device, image: impl Into<Source<'a>>) -> Result<f64> {
        device.attempt(image.into(), &mut [], |device, image, _| self.measure(device, &image))
    }

    fn measure(&self, device: &Device, image: &Source) -> Result<f64> {
        let layout = self.axes.resolve("image", image.shape(), 2..=3)?;
        let (mut shape, samples) = ([layout.frames * layout.channels, 1, 1, 1], image.len() as f64);
        shape[4 - layout.spatial.len()..].copy_from_slice(&layout.spatial);
        let cost = Cost { cpu_seconds: samples * 1e-9, gpu_seconds: samples * 3e-12 };
        let (backend, planar) = (device.backend(image, None, cost)?, image.planar(&layout));
        let sums = with_pixel!(image.dtype(), T => match &backend {
            Backend::Cpu(on) => self.sums_on_cpu::<T>(on, &planar.on_cpu(on)?, shape)?,
            Backend::Gpu(on) => self.sums_on_gpu::<T>(on, &planar.on_gpu(on)?, shape)?,
        });
        Ok(sums.iter().sum())
    }

    fn sums_on_cpu<T: Pixel>(
        &self,
        cpu: &Cpu,
        values: &[T],
        shape: [usize; 4],
    ) -> Result<Vec<f64>> {
        let ([_, planes, rows, columns], isotropic) = (shape, self.isotropic);
        let runs_a_row = columns.div_ceil(RUN);
        let runs = values.len() / columns * runs_a_row;
        let mut sums = vec![0.0; runs.div_ceil(RUNS_A_TASK)];
        cpu.for_each_with(sums.iter_mut().enumerate(), Vec::new, |sizes, (task, sum)| {
            for run in (task * RUNS_A_TASK..runs).take(RUNS_A_TASK) {
                let (line, column) = (run / runs_a_row, run % runs_a_row * RUN);
                let (start, left) = (line * columns + column, columns - column);
                let (len, inner) = (left.min(RUN), (left - 1).min(RUN));
                let to_plane = if line / rows % planes + 1 < planes { rows * columns } else { 0 };
                let to_row = if line % rows + 1 < rows { columns } else { 0 };
                let [here, deeper, below] =
                    [0, to_plane, to_row].map(|step| &values[start + step..][..len]);
                let right = &values[start + 1..][..inner];
                sizes.resize(len, 0.0);
                vectorised!(|_| {
                    for (size, (((&here, &deeper), &below), &right)) in
                        sizes.iter_mut().zip(here.iter().zip(deeper).zip(below).zip(right))
                    {
                        *size = gradient_size(here, [deeper, below, right], isotropic);
                    }
                    if inner < len {
                        let next = [deeper[inner], below[inner], here[inner]];
                        sizes[inner] = gradient_size(here[inner], next, isotropic);
                    }
                });
                *sum += ndarray::aview1(sizes).sum();
            }
        })?;
        Ok(sums)
    }

    fn sums_on_gpu<T: Pixel>(
        &self,
        gpu: &Gpu,
        values: &Buffer<T>,
        shape: [usize; 4],
    ) -> Result<Vec<f64>> {
        let kernel = add_variation::<T>();
        let blocks = bands(shape).div_ceil(kernel.threads as usize).min(MOST_BLOCKS);
        let mut sums = gpu.allocate(blocks)?;
        let arguments = (values.as_ptr(), shape, self.isotropic, sums.as_mut_ptr());
        // SAFETY: the buffer has the shape, and there is a sum for each block.
        unsafe { gpu.launch(kernel, blocks, arguments)? };
        sums.download()
    }
}
