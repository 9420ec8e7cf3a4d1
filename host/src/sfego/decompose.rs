//! The resizes round each band, in one place for both back ends.

use super::{Plan, cpu, gpu, large};
use crate::{
    DType, Device, Element, Operation, Result,
    array::{Between, Layout, Source, Target, region::three_axes},
    device::{Backend, Cost},
    geometry::Resize,
};
use kernels_gpu::sfego::sum::Summable;
use ndarray::ArrayView;
use std::{cell::Cell, f64::consts::PI};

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
    is_bytes: bool,
}

impl Job {
    pub fn new(spatial: &[usize], radius: usize, dtype: DType) -> Self {
        let sides = three_axes(spatial, 1);
        Self { sides, rank: spatial.len(), radius, is_bytes: dtype == DType::U8 }
    }

    pub fn plane_len(&self) -> usize {
        self.sides.iter().product()
    }

    /// The cost of so many `pixels`.
    pub fn cost(&self, pixels: f64) -> Cost {
        let reach = self.radius as f64 + 0.7;
        // Nanoseconds on a core and picoseconds on an H100: for a pixel, and for each of its steps.
        let (steps, [cpu, gpu]) = match (self.rank, self.is_bytes) {
            (2, true) => (PI * reach.powi(2), [[15.0, 0.28], [23.0, 0.3]]),
            (2, false) => (PI * reach.powi(2), [[27.0, 0.36], [36.0, 0.62]]),
            (_, true) => (reach.powf(3.7), [[100.0, 2.1], [75.0, 2.5]]),
            (_, false) => (reach.powf(3.7), [[140.0, 3.2], [120.0, 3.9]]),
        };
        let total = |[fixed, a_step]: [f64; 2]| pixels * (fixed + a_step * steps);
        Cost { cpu_seconds: total(cpu) * 1e-9, gpu_seconds: total(gpu) * 1e-12 }
    }
}

/// Fills `out` with the bands of `image`.
pub fn run(plan: &Plan, device: &Device, image: Source, mut out: Vec<Target>) -> Result<()> {
    let (backend, layout) =
        (device.backend(&image, out.first(), cost(plan, image.dtype()))?, &plan.layout);
    let mut arrays = vec![(image.planar(layout).strided().clone(), image.dtype().pixel())];
    // Bands are made one after another, so one of them stands for all.
    let band = out.iter().max_by_key(|band| band.strided().gpu.is_some());
    arrays.extend(band.map(|band| (band.as_source().planar(layout).strided().clone(), DType::F32)));
    let whole =
        || run_whole(plan, backend.clone(), &image, out.iter_mut().map(Target::reborrow).collect());
    let outcome = backend.unless_too_large(&arrays, working_bytes(plan), whole)?;
    outcome.or_else(|work| work.instead(|| large::run(plan, &backend, &image, out)))
}

/// The least memory that the finest band takes: its field, and if it is resized its working image.
fn working_bytes(plan: &Plan) -> usize {
    let Layout { frames, channels, spatial, .. } = &plan.layout;
    let bytes = |sides: Vec<usize>| {
        let resized = if sides == *spatial { 0 } else { 5 * frames * channels };
        sides.iter().fold(4 * sides.len() + resized, |bytes, &side| bytes.saturating_mul(side))
    };
    plan.scales.iter().map(|scale| bytes(scale.working_sides(spatial))).max().unwrap_or(0)
}

fn run_whole(plan: &Plan, backend: Backend, image: &Source, out: Vec<Target>) -> Result<()> {
    let planar = image.planar(&plan.layout);
    let require_finite = |is_finite| if is_finite { Ok(()) } else { image.require_finite("image") };
    // A resize may skip pixels, so the check is a pass of its own.
    let checks = plan.check_finite && image.dtype().pixel() == f32::DTYPE;
    with_pixel!(image.dtype(), T => match backend {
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

fn cost(plan: &Plan, dtype: DType) -> Cost {
    let Layout { frames, channels, spatial, .. } = &plan.layout;
    let mut total = Cost { cpu_seconds: 0.0, gpu_seconds: 0.0 };
    for scale in plan.scales {
        let job = Job::new(&scale.working_sides(spatial), scale.radius, dtype);
        let pixels = job.sides.iter().fold((frames * channels) as f64, |n, &side| n * side as f64);
        total.cpu_seconds += job.cost(pixels).cpu_seconds;
        total.gpu_seconds += job.cost(pixels).gpu_seconds;
        // The image is resized to the working size, and the band back.
        if scale.ratio != 1.0 {
            let samples = plan.layout.shape().iter().product::<usize>() as f64;
            total.cpu_seconds += samples * 3e-9;
            total.gpu_seconds += samples * 4e-12;
        }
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
    let (spatial, axes) = (&plan.layout.spatial, plan.layout.planar_axes());
    let resize = |sides: &[usize]| Resize::new(sides).axes(axes);
    let cost = cost(plan, T::DTYPE);
    // Neighbours in a table often share their working image.
    let mut kept: Option<Between<T>> = None;
    for (index, (scale, out)) in plan.scales.iter().zip(out).enumerate() {
        let (device, out) = (device.stage(index, plan.scales.len()), out.planar(&plan.layout));
        let sides = scale.working_sides(spatial);
        let job = Job::new(&sides, scale.radius, T::DTYPE);
        if sides == *spatial {
            band::<T>(&device, job, cost, image.clone(), out, before_writing)?;
            continue;
        }
        let shape = [&image.shape()[..image.shape().len() - sides.len()], &sides].concat();
        let [before, after] = [0, RESIZE_PARTS - 1].map(|part| device.stage(part, RESIZE_PARTS));
        let working = match kept.take().filter(|kept| kept.source().shape() == shape) {
            Some(working) => working,
            None => {
                let mut working = Between::new(image.gpu(), &shape)?;
                let shrink = resize(&sides).antialias(plan.antialias);
                shrink.run_into(&before, image.clone(), working.target())?;
                working
            }
        };
        let mut coarse = Between::<f32>::new(image.gpu(), &shape)?;
        band::<T>(&device, job, cost, working.source(), coarse.target(), before_writing)?;
        resize(spatial).antialias(false).run_into(&after, coarse.source(), out)?;
        kept = Some(working);
    }
    Ok(())
}

pub fn band<T: Summable + Element>(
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
