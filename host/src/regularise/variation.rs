//! The quantity that the total-variation methods trade against fidelity.

use crate::{
    Axes, Device, Result,
    array::Source,
    device::{Backend, Buffer, Cost, Cpu, Gpu},
    vectorised,
};
use cuda_std::warp::WARP_SIZE;
use derive_setters::Setters;
use kernels_gpu::regularise::variation::{Run, Variation, add_variation};

const RUNS_A_TASK: usize = 256;
/// Enough to fill any GPU. A fixed number keeps the order of the sum the same on all.
const MOST_BLOCKS: usize = 1024;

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
        let mut shape = [layout.frames * layout.channels, 1, 1, 1];
        shape[4 - layout.spatial.len()..].copy_from_slice(&layout.spatial);
        let (variation, samples) =
            (Variation { shape, isotropic: self.isotropic }, image.len() as f64);
        let cost = Cost { cpu_seconds: samples * 1e-9, gpu_seconds: samples * 3e-12 };
        let sums = match device.backend(image, None, cost)? {
            Backend::Cpu(on) => sums_on_cpu(&on, &image.planar(&layout).on_cpu(&on)?, variation)?,
            Backend::Gpu(on) => sums_on_gpu(&on, &image.planar(&layout).on_gpu(&on)?, variation)?,
        };
        Ok(sums.iter().sum())
    }
}

fn sums_on_cpu(cpu: &Cpu, values: &[f32], variation: Variation) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; variation.runs().div_ceil(RUNS_A_TASK)];
    cpu.for_each_with(sums.iter_mut().enumerate(), Vec::new, |sizes, (task, sum)| {
        for index in (task * RUNS_A_TASK..variation.runs()).take(RUNS_A_TASK) {
            let Run { start, len, steps, inner } = variation.run(index);
            let [here, deeper, below] =
                [0, steps[0], steps[1]].map(|step| &values[start + step..][..len]);
            let right = &values[start + 1..][..inner];
            sizes.resize(len, 0.0);
            vectorised!(|_| {
                for (size, (((&here, &deeper), &below), &right)) in
                    sizes.iter_mut().zip(here.iter().zip(deeper).zip(below).zip(right))
                {
                    *size = variation.size(here, [deeper, below, right]);
                }
                if inner < len {
                    sizes[inner] =
                        variation.size(here[inner], [deeper[inner], below[inner], here[inner]]);
                }
            });
            *sum += ndarray::aview1(sizes).sum();
        }
    })?;
    Ok(sums)
}

fn sums_on_gpu(gpu: &Gpu, values: &Buffer<f32>, variation: Variation) -> Result<Vec<f64>> {
    let kernel = add_variation();
    let warps = (kernel.threads / WARP_SIZE) as usize;
    let blocks = variation.runs().div_ceil(warps).min(MOST_BLOCKS);
    let mut sums = gpu.allocate(blocks * warps)?;
    // SAFETY: the buffer has the shape, and there is a sum for each warp.
    unsafe { gpu.launch(kernel, blocks, (values.as_ptr(), variation, sums.as_mut_ptr()))? };
    sums.download()
}
