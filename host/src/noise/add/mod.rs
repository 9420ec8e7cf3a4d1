//! Gaussian noise.

mod cpu;
mod gpu;

use crate::{
    Device, Element, Operation, Result,
    array::{Source, Spec, Target},
    device::{Backend, Cost},
    error::require_nonnegative,
    operation::Checked,
};
use derive_setters::Setters;
use kernels_gpu::noise::add::Noise;

/// Adds independent Gaussian noise to every sample of an array of any shape.
///
/// `u8`, `u16` and `f32` keep their type, so integers round and saturate; other types become
/// `f32`. A seed gives the same result on every device.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct AddNoise {
    /// The standard deviation, in the image's units.
    pub sigma: f32,
    /// Fixes the noise. Without one, every run draws its own.
    pub seed: Option<u64>,
}

impl AddNoise {
    /// Noise with the standard deviation `sigma`.
    pub fn new(sigma: f32) -> Self {
        Self { sigma, seed: None }
    }
}

impl Operation for AddNoise {
    type Output<T: Element> = T::Pixel;
    type Info = ();

    fn output(&self, image: &Source) -> Result<Spec> {
        require_nonnegative("sigma", self.sigma)?;
        image.require_samples("image")?;
        Ok(Spec { dtype: image.dtype().pixel(), shape: image.shape().to_vec() })
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<()> {
        let noise = Noise::new(self.sigma, self.seed.unwrap_or_else(rand::random));
        let samples = image.len() as f64;
        let cost = Cost { cpu_seconds: samples * 1.4e-9, gpu_seconds: 2e-6 + samples * 2.3e-12 };
        with_pixel!(image.dtype(), T => match device.backend(&image, Some(&out), cost)? {
            Backend::Cpu(on) => {
                let image = image.on_cpu::<T>(&on)?;
                out.fill_on_cpu(&on, |out| cpu::add_noise(&on, &image, out, noise))
            }
            Backend::Gpu(on) => {
                let image = image.on_gpu::<T>(&on)?;
                out.fill_on_gpu(&on, |out| gpu::add_noise(&on, &image, out, noise))
            }
        })
    }
}
