//! The quantity that the total-variation methods trade against fidelity.

use crate::{
    Axes, Device, Element, Result,
    array::{Pixel, Source, Turn},
    device::{Backend, Buffer, Cost, Cpu, Gpu},
    vectorised,
};
use derive_setters::Setters;
use kernels_gpu::regularise::variation::{
    Axis, BATCH, THREADS, Variation, add_variation, gradient_size,
};
use std::array;

/// The samples that the CPU takes at once, few enough to stay in the first cache.
const RUN: usize = 1024;
const RUNS_A_TASK: usize = 64;
/// How many separate sums break the chain of additions.
const LANES: usize = 32;
/// About what an H100 holds at once. A fixed number keeps the order of the sum the same on every GPU.
const MOST_BLOCKS: usize = 512;
/// The most rows of a GPU thread's walk. Longer ones would share out less evenly.
const LONGEST_WALK: usize = 128;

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
        if let Some(turn) = Turn::of(image, &layout) {
            return self.clone().axes(turn.axes).measure(device, &turn.source(image));
        }
        let differences = (image.len() * layout.spatial.len()) as f64;
        let cost =
            Cost { cpu_seconds: differences * 3e-10, gpu_seconds: 20e-6 + differences * 1e-12 };
        let backend = device.backend(image, None, cost)?;
        let (shape, mut axes) = (image.shape(), Vec::new());
        for axis in layout.spatial_axes() {
            let stride = shape[axis + 1..].iter().product();
            axes.push(Axis { stride, period: stride * shape[axis] });
        }
        let sums = with_pixel!(image.dtype(), T => match axes.len() {
            2 => self.sums::<T, 2>(&backend, image, array::from_fn(|axis| axes[axis]))?,
            _ => self.sums::<T, 3>(&backend, image, array::from_fn(|axis| axes[axis]))?,
        });
        Ok(sums.iter().sum())
    }

    fn sums<T: Element + Pixel, const D: usize>(
        &self,
        backend: &Backend,
        image: &Source,
        axes: [Axis; D],
    ) -> Result<Vec<f64>> {
        match backend {
            Backend::Cpu(on) => self.sums_on_cpu::<T, D>(on, &image.on_cpu(on)?, axes),
            Backend::Gpu(on) => self.sums_on_gpu::<T, D>(on, &image.on_gpu(on)?, axes),
        }
    }

    fn sums_on_cpu<T: Pixel, const D: usize>(
        &self,
        cpu: &Cpu,
        values: &[T],
        axes: [Axis; D],
    ) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; values.len().div_ceil(RUNS_A_TASK * RUN)];
        cpu.for_each(sums.iter_mut().enumerate(), |(task, sum)| {
            let mut slopes = [[0.0; RUN]; D];
            for start in (task * RUNS_A_TASK * RUN..values.len()).step_by(RUN).take(RUNS_A_TASK) {
                for (slopes, axis) in slopes.iter_mut().zip(axes) {
                    differentiate(values, start, axis, slopes);
                }
                *sum += if self.isotropic {
                    add_sizes::<D, true>(&slopes)
                } else {
                    add_sizes::<D, false>(&slopes)
                };
            }
        })?;
        Ok(sums)
    }

    fn sums_on_gpu<T: Pixel, const D: usize>(
        &self,
        gpu: &Gpu,
        values: &Buffer<T>,
        mut axes: [Axis; D],
    ) -> Result<Vec<f64>> {
        // An axis of one sample has no differences, and would leave no rows to walk down.
        axes.sort_by_key(|axis| axis.stride == axis.period);
        let Axis { stride, period } = axes[0];
        let (rows, side) = (values.len() / stride, period / stride);
        let share = rows.div_ceil((MOST_BLOCKS * THREADS / stride).max(1));
        let walk = share.next_multiple_of(BATCH).min(LONGEST_WALK);
        let walks = rows.div_ceil(walk) * stride;
        let work =
            Variation { rows, side, walk: walk as u32, walks, axes, isotropic: self.isotropic };
        let mut sums = gpu.allocate(walks.div_ceil(THREADS).min(MOST_BLOCKS))?;
        let arguments = (values.as_ptr(), work, sums.as_mut_ptr());
        // SAFETY: the axes are the buffer's, and there is a sum for each block.
        unsafe { gpu.launch(add_variation::<T, D>(), sums.len(), arguments)? };
        sums.download()
    }
}

/// Writes the closed differences along `axis` from `start` on, and zeros past the end of `values`.
fn differentiate<T: Pixel>(values: &[T], start: usize, axis: Axis, slopes: &mut [f32; RUN]) {
    let (Axis { stride, period }, here) = (axis, &values[start..]);
    let next = here.get(stride..).unwrap_or_default();
    let len = next.len().min(RUN);
    vectorised!(|_| {
        let (slopes, here, next) = (&mut slopes[..len], &here[..len], &next[..len]);
        for index in 0..len {
            slopes[index] = next[index].to_f32() - here[index].to_f32();
        }
    });
    slopes[len..].fill(0.0);
    let mut end = period - start % period;
    while end < RUN + stride {
        match &mut slopes[end.saturating_sub(stride)..end.min(RUN)] {
            // Filling is a call, which a short row would not repay.
            [last] => *last = 0.0,
            lasts => lasts.fill(0.0),
        }
        end += period;
    }
}

fn add_sizes<const D: usize, const ISOTROPIC: bool>(slopes: &[[f32; RUN]; D]) -> f64 {
    let sums = vectorised!(|_| {
        // Only arrays of the closure's own are known to lie apart from the slopes.
        let (mut sizes, mut sums) = ([0.0; RUN], [0.0; LANES]);
        for index in 0..RUN {
            let mut gradient = [0.0; D];
            for axis in 0..D {
                gradient[axis] = slopes[axis][index];
            }
            sizes[index] = gradient_size(gradient, ISOTROPIC);
        }
        for turn in 0..RUN / LANES {
            for lane in 0..LANES {
                sums[lane] += f64::from(sizes[turn * LANES + lane]);
            }
        }
        sums
    });
    ndarray::aview1(&sums).sum()
}
