//! The level of the noise in an image.

use crate::{
    Axes, Device, Element, Operation, Result,
    array::{Layout, Pixel, Source},
    device::{Backend, Buffer, Cost, Cpu, Gpu},
    sort::Sort,
};
use derive_setters::Setters;
use kernels_gpu::noise::estimate::{MAX_AXES, Sampling, middle_values, sample_differences};

/// The most differences that are looked at.
const MOST_SAMPLES: usize = 1 << 20;
const SAMPLES_A_TASK: usize = 1 << 14;

/// A Gaussian's standard deviation over the median of its magnitudes.
const SIGMA_OVER_MEDIAN: f32 = 1.4826;

/// Estimates the standard deviation of white noise in an image or a volume.
///
/// The image is differenced along each spatial axis in turn, which removes most of its structure,
/// and the estimate follows from the median size of what is left. Differences that are 0 or not
/// finite do not count, so masked, saturated and missing regions do no harm; with no others the
/// estimate is 0. Large data is sampled evenly, at about a million places.
///
/// Fine texture is taken for noise, and correlated noise is underestimated.
///
/// ```
/// use oxel::{Device, Operation, ndarray::Array2, noise::{AddNoise, EstimateNoise}};
///
/// let noisy = AddNoise::new(5.0).seed(1).run(&Device::cpu(), &Array2::<f32>::zeros((300, 300)))?;
/// let sigma = EstimateNoise::new().run(&Device::cpu(), &noisy)?;
/// assert!((sigma - 5.0).abs() < 0.1);
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Debug, Default, Setters)]
#[non_exhaustive]
pub struct EstimateNoise {
    /// The roles of the axes. All channels and frames share one estimate.
    pub axes: Axes,
}

impl EstimateNoise {
    /// The estimate for an array whose axes are all spatial.
    pub fn new() -> Self {
        Self::default()
    }

    /// The standard deviation, in the image's units. Every device gives the same bits.
    pub fn run<'a>(&self, device: &Device, image: impl Into<Source<'a>>) -> Result<f32> {
        device.attempt(image.into(), &mut [], |device, image, _| self.estimate(device, &image))
    }

    /// Where an image of `shape` is sampled: the row-major index of each difference's first corner.
    /// A batch of the boxes there, 2 samples a side, has the image's own estimate.
    pub fn places(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let sampling = sampling(&self.axes.resolve("image", shape, 2..=3)?);
        Ok((0..sampling.count).map(|index| sampling.place(index)).collect())
    }

    fn estimate(&self, device: &Device, image: &Source) -> Result<f32> {
        let sampling = sampling(&self.axes.resolve("image", image.shape(), 2..=3)?);
        let cost = Cost { cpu_seconds: sampling.count as f64 * 3e-8, gpu_seconds: 1e-4 };
        let median = with_pixel!(image.dtype(), T => match device.backend(image, None, cost)? {
            // A sample is not worth a dense copy of the whole.
            Backend::Cpu(on) if image.gpu().is_none() && !image.strided().is_ready(T::DTYPE, None) => {
                median_on_cpu(&on, |at| image.get(at), sampling)?
            }
            Backend::Cpu(on) => {
                let values = image.on_cpu::<T>(&on)?;
                median_on_cpu(&on, |at| values[at].to_f32(), sampling)?
            }
            Backend::Gpu(on) => median_on_gpu(&on, &image.on_gpu::<T>(&on)?, sampling)?,
        });
        // Each difference doubles the variance of white noise.
        let differences = sampling.steps.iter().filter(|&&step| step > 0).count();
        Ok((median * (SIGMA_OVER_MEDIAN / ((1 << differences) as f32).sqrt())).min(f32::MAX))
    }
}

fn sampling(layout: &Layout) -> Sampling {
    let (mut sides, mut strides, mut steps) = ([1; MAX_AXES], [0; MAX_AXES], [0; 3]);
    let (mut stride, mut differences) = (1, 0);
    for (slot, (axis, &side)) in layout.shape().iter().enumerate().rev().enumerate() {
        let is_spatial = layout.channel_axis != Some(axis) && !(layout.batch && axis == 0);
        (sides[slot], strides[slot]) = (side, stride);
        if is_spatial && side > 1 {
            (sides[slot], steps[differences]) = (side - 1, stride);
            differences += 1;
        }
        stride *= side;
    }
    let places: usize = sides.iter().product();
    let count = places.min(MOST_SAMPLES);
    Sampling { sides, strides, steps, count, spacing: [places / count, places % count] }
}

fn median_on_cpu(
    cpu: &Cpu,
    sample: impl Fn(usize) -> f32 + Sync,
    sampling: Sampling,
) -> Result<f32> {
    let mut magnitudes = vec![0.0; sampling.count];
    cpu.unwatched().for_each(
        magnitudes.chunks_mut(SAMPLES_A_TASK).enumerate(),
        |(task, magnitudes)| {
            for (index, magnitude) in (task * SAMPLES_A_TASK..).zip(magnitudes) {
                *magnitude = sampling.magnitude(index, &sample);
            }
        },
    )?;
    Ok(median(magnitudes))
}

fn median_on_gpu<T: Pixel>(gpu: &Gpu, image: &Buffer<T>, sampling: Sampling) -> Result<f32> {
    let (kernel, mut magnitudes) = (sample_differences::<T>(), gpu.allocate(sampling.count)?);
    let blocks = sampling.count.div_ceil(kernel.threads as usize);
    // SAFETY: the sampling was made for this image, and the grid and the buffer cover its count.
    unsafe { gpu.launch(kernel, blocks, (image.as_ptr(), magnitudes.as_mut_ptr(), sampling))? };
    let (shape, mut sorted) = ([sampling.count], gpu.allocate::<f32>(sampling.count)?);
    Sort::new().run_into(
        &gpu.clone().into(),
        magnitudes.as_source(&shape),
        sorted.as_target(&shape),
    )?;
    let mut middle = gpu.allocate(1)?;
    // SAFETY: the sort puts NaN last, and the buffers have those sizes.
    unsafe {
        gpu.launch(middle_values(), 1, (sorted.as_ptr(), sorted.len(), middle.as_mut_ptr()))?
    };
    let [lower, upper] = middle.download()?[0];
    Ok(upper.midpoint(lower))
}

/// The median of the values that are not NaN, or 0 if all are. None is negative.
fn median(mut values: Vec<f32>) -> f32 {
    values.retain(|value| !value.is_nan());
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (below, &mut upper, _) =
        values.select_nth_unstable_by_key(count / 2, |value| value.to_bits());
    if count % 2 == 1 { upper } else { upper.midpoint(below.iter().copied().fold(0.0, f32::max)) }
}
