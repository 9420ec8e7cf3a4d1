//! The resizes round each band, in one place for both back ends.

use super::{Plan, cpu, gpu};
use crate::{
    Axes, ChannelAxis, Device, DeviceArray, Element, Operation, Result,
    array::{Allocate, Layout, Source, Spec, Target},
    device::{Backend, Cost},
    geometry::Resize,
};
use kernels_gpu::sfego::sum::Summable;
use ndarray::{ArrayD, ArrayView};
use std::cell::Cell;

/// A resize counts as one part in this many of a band's progress.
const RESIZE_PARTS: usize = 1 << 20;

/// Fails if the input is not finite. A GPU asks once it has other work queued, and so never idles.
pub type BeforeWriting<'a> = &'a dyn Fn() -> Result<()>;

/// One band at the working resolution, of dense planes that follow one another.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// The sides of a plane, as (z, y, x).
    pub sides: [usize; 3],
    /// 2 for an image, whose depth is 1, or 3 for a volume.
    pub rank: usize,
    pub radius: usize,
}

impl Job {
    fn new(spatial: &[usize], radius: usize) -> Self {
        let mut sides = [1; 3];
        sides[3 - spatial.len()..].copy_from_slice(spatial);
        Self { sides, rank: spatial.len(), radius }
    }

    pub fn plane_len(&self) -> usize {
        self.sides.iter().product()
    }

    /// The cost of one pixel.
    pub fn pixel_cost(&self) -> Cost {
        let reach = self.radius as f64 + 1.0;
        let steps = if self.rank == 2 { 3.0 * reach.powi(2) } else { 7.0 * reach.powi(4) } + 100.0;
        Cost { cpu_seconds: steps * 1.5e-10, gpu_seconds: steps * 3e-13 }
    }
}

/// An array between two steps, where the work runs.
enum Scratch<T: Element> {
    Host(ArrayD<T>),
    Gpu(DeviceArray<T>),
}

impl<T: Element> Scratch<T> {
    fn beside(array: &Source, shape: &[usize]) -> Result<Self> {
        let spec = Spec { dtype: T::DTYPE, shape: shape.to_vec() };
        match array.gpu() {
            None => Allocate::allocate(array, &spec).map(Self::Host),
            Some(_) => Allocate::allocate(array, &spec).map(Self::Gpu),
        }
    }

    fn source(&self) -> Source<'_> {
        match self {
            Self::Host(array) => array.into(),
            Self::Gpu(array) => array.into(),
        }
    }

    fn target(&mut self) -> Target<'_> {
        match self {
            Self::Host(array) => array.into(),
            Self::Gpu(array) => array.into(),
        }
    }
}

/// Fills `out` with the bands of `image`.
pub fn run(plan: &Plan, device: &Device, image: Source, out: Vec<Target>) -> Result<()> {
    let planar = image.planar(&plan.layout);
    let require_finite = |is_finite| if is_finite { Ok(()) } else { image.require_finite("image") };
    // A resize may skip pixels, so the check is a pass of its own.
    let checks = plan.check_finite && image.dtype().pixel() == f32::DTYPE;
    with_pixel!(image.dtype(), T => match device.backend(&image, out.first(), cost(plan))? {
        Backend::Cpu(cpu) => {
            let values = planar.on_cpu::<T>(&cpu)?;
            require_finite(!checks || cpu::all_finite(&values))?;
            let dense = ArrayView::from_shape(planar.shape(), &values).expect("the shape is theirs");
            bands::<T>(plan, &cpu.into(), dense.into(), out, &|| Ok(()))
        }
        Backend::Gpu(gpu) => {
            let values = planar.on_gpu::<T>(&gpu)?;
            let dense = values.as_source(planar.shape());
            let check = Cell::new(checks.then(|| dense.on_gpu(&gpu)?.check_range(f32::MIN)).transpose()?);
            let before_writing = || check.take().map_or(Ok(()), |check| require_finite(check.passes()?));
            bands::<T>(plan, &gpu.into(), dense, out, &before_writing)
        }
    })
}

fn cost(plan: &Plan) -> Cost {
    let Layout { frames, channels, spatial, .. } = &plan.layout;
    let mut total = Cost { cpu_seconds: 0.0, gpu_seconds: 0.0 };
    for scale in plan.scales {
        let job = Job::new(&scale.working_sides(spatial), scale.radius);
        let pixels = job.sides.iter().fold((frames * channels) as f64, |n, &side| n * side as f64);
        total.cpu_seconds += pixels * job.pixel_cost().cpu_seconds;
        total.gpu_seconds += pixels * job.pixel_cost().gpu_seconds;
    }
    total
}

/// `image` is dense, planar and already on `device`.
fn bands<T: Summable + Element>(
    plan: &Plan,
    device: &Device,
    image: Source,
    out: Vec<Target>,
    before_writing: BeforeWriting,
) -> Result<()> {
    let Layout { ref spatial, channel_axis, batch, .. } = plan.layout;
    let channel_axis = channel_axis.map_or(ChannelAxis::None, |_| ChannelAxis::At(batch.into()));
    let resize = |sides: &[usize]| Resize::new(sides).axes(Axes { channel_axis, batch });
    let cost = cost(plan);
    // Neighbours in a table often share their working image.
    let mut kept: Option<Scratch<T>> = None;
    for (index, (scale, out)) in plan.scales.iter().zip(out).enumerate() {
        let (device, out) = (device.stage(index, plan.scales.len()), out.planar(&plan.layout));
        let sides = scale.working_sides(spatial);
        let job = Job::new(&sides, scale.radius);
        if sides == *spatial {
            band::<T>(&device, job, cost, image.clone(), out, before_writing)?;
            continue;
        }
        let shape = [&image.shape()[..image.shape().len() - sides.len()], &sides].concat();
        let [before, after] = [0, RESIZE_PARTS - 1].map(|part| device.stage(part, RESIZE_PARTS));
        let working = match kept.take().filter(|kept| kept.source().shape() == shape) {
            Some(working) => working,
            None => {
                let mut working = Scratch::beside(&image, &shape)?;
                let shrink = resize(&sides).antialias(plan.antialias);
                shrink.run_into(&before, image.clone(), working.target())?;
                working
            }
        };
        let mut coarse = Scratch::<f32>::beside(&image, &shape)?;
        band::<T>(&device, job, cost, working.source(), coarse.target(), before_writing)?;
        resize(spatial).antialias(false).run_into(&after, coarse.source(), out)?;
        kept = Some(working);
    }
    Ok(())
}

fn band<T: Summable + Element>(
    device: &Device,
    job: Job,
    cost: Cost,
    image: Source,
    out: Target,
    before_writing: BeforeWriting,
) -> Result<()> {
    match device.backend(&image, None, cost)? {
        Backend::Cpu(on) => {
            out.fill_on_cpu(&on, |out| cpu::bands(&on, job, &image.on_cpu::<T>(&on)?, out))
        }
        Backend::Gpu(on) => out.fill_on_gpu(&on, |out| {
            gpu::bands(&on, job, &image.on_gpu::<T>(&on)?, out, before_writing)
        }),
    }
}
