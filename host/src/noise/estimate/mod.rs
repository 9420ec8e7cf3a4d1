//! The level of the noise in an image.

mod cpu;
mod gpu;
mod residue;

use crate::{
    Axes, Device, Result,
    array::{Layout, Source},
    device::{Backend, Cost},
};
use derive_setters::Setters;
use kernels_gpu::noise::{
    estimate::{MAX_AXES, MOST_PLACES, Sampling},
    median::Histogram,
};
use residue::Residue;

/// A Gaussian's standard deviation over the median of its magnitudes.
const SIGMA_OVER_MEDIAN: f32 = 1.4826;

/// Estimates the standard deviation of white noise in an image or a volume.
///
/// The image is differenced along each spatial axis in turn, which removes most of its structure,
/// and the estimate follows from the median size of what is left. Differences that are 0 or not
/// finite do not count, so masked, saturated and missing regions do no harm; with no others the
/// estimate is 0. Nor do the rounding errors that resampling leaves in such a region count. Large
/// data is sampled evenly, at about a million places.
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
        let layout = self.axes.resolve("image", shape, 2..=3)?;
        let sampling = sampling(shape, &differenced_axes(&layout));
        Ok((0..sampling.count).map(|index| sampling.first(sampling.place(index))).collect())
    }

    fn estimate(&self, device: &Device, image: &Source) -> Result<f32> {
        let layout = self.axes.resolve("image", image.shape(), 2..=3)?;
        let axes = differenced_axes(&layout);
        let sampling = sampling(image.shape(), &axes);
        let backend = device.backend_in_any_order(image, None, cost(&sampling))?;
        let mut found = match &backend {
            Backend::Cpu(on) => cpu::differences(on, image, (&axes, sampling), None)?,
            Backend::Gpu(on) => with_pixel!(image.dtype(), T => {
                gpu::differences(on, &image.on_gpu::<T>(on)?, sampling)?
            }),
        };
        if let residue @ Some(_) = Residue::suspected(&found.histogram) {
            found = cpu::differences(&backend.host(), image, (&axes, sampling), residue)?;
        }
        let [lower, upper] = found.middle;
        let median = upper.midpoint(lower);
        // Each difference doubles the variance of white noise.
        Ok((median * (SIGMA_OVER_MEDIAN / ((1 << axes.len()) as f32).sqrt())).min(f32::MAX))
    }
}

/// What a back end finds out about the sizes of the differences that are finite and not 0.
struct Found {
    /// The two middle ones, or zeros if there are none.
    middle: [f32; 2],
    /// It may be empty for integers.
    histogram: Histogram,
}

fn cost(sampling: &Sampling) -> Cost {
    let places = sampling.count as f64;
    let gathering = if sampling.spacing > MOST_PLACES { 3.5 } else { 0.0 };
    let nanoseconds = gathering + if sampling.steps[2] == 0 { 4.0 } else { 6.5 };
    Cost { cpu_seconds: places * nanoseconds * 1e-9, gpu_seconds: 25e-6 + places * 20e-12 }
        // One thread draws the bracket, and selects within it.
        .and_unshared(places * 1e-9)
}

/// The spatial axes that have neighbours, the last first.
fn differenced_axes(layout: &Layout) -> Vec<usize> {
    let (shape, spatial) = (layout.shape(), layout.spatial_axes().collect::<Vec<_>>());
    spatial.into_iter().rev().filter(|&axis| shape[axis] > 1).collect()
}

fn sampling(shape: &[usize], differenced: &[usize]) -> Sampling {
    let (mut sides, mut strides, mut steps) = ([1; MAX_AXES], [1; MAX_AXES], [0; 3]);
    // Each differenced axis closes an axis of places, which takes in the whole ones before it.
    let (mut stride, mut slot) = (1, 0);
    for (axis, &side) in shape.iter().enumerate().rev() {
        if differenced.contains(&axis) {
            (sides[slot], steps[slot]) = (sides[slot] * (side - 1), stride);
            slot += 1;
            strides[slot] = stride * side;
        } else {
            sides[slot] *= side;
        }
        stride *= side;
    }
    let places: usize = sides.iter().product();
    Sampling {
        sides,
        strides,
        steps,
        count: places.min(MOST_PLACES),
        spacing: places.max(MOST_PLACES),
    }
}
