//! The bands of host data that does not fit.

use super::{
    Plan,
    decompose::{self, Job},
};
use crate::{
    DType, Device, Operation, Result,
    array::{Room, Source, Spec, Target},
    device::Backend,
    geometry::Resize,
    large::{Halo, Pieces},
};

/// The input, the field and the band of a piece, and a copy for the transfer.
const BAND_BYTES_A_SAMPLE: usize = 28;
/// The input of a resize, and a copy for the transfer. Its result takes as much again.
const RESIZE_BYTES_A_SAMPLE: usize = 8;

/// Fills `out` with the bands of `image`.
pub fn run(plan: &Plan, backend: &Backend, image: &Source, out: Vec<Target>) -> Result<()> {
    if plan.check_finite {
        image.require_finite("image")?;
    }
    let (image, spatial) = (image.planar(&plan.layout), &plan.layout.spatial);
    for (index, (scale, out)) in plan.scales.iter().zip(out).enumerate() {
        let (backend, out) = (backend.stage(index, plan.scales.len()), out.planar(&plan.layout));
        let sides = scale.working_sides(spatial);
        if sides == *spatial {
            band(plan, &backend, scale.radius, &image, out)?;
            continue;
        }
        let shape = [&image.shape()[..image.shape().len() - sides.len()], &sides].concat();
        let mut working = store(&backend, image.dtype().pixel(), &shape)?;
        resize(plan, &backend.stage(0, 3), plan.antialias, &image, working.target())?;
        let mut coarse = store(&backend, DType::F32, &shape)?;
        band(plan, &backend.stage(1, 3), scale.radius, &working.source(), coarse.target())?;
        drop(working);
        resize(plan, &backend.stage(2, 3), false, &coarse.source(), out)?;
    }
    Ok(())
}

/// Up to three of these are alive beside a piece.
fn store(backend: &Backend, dtype: DType, shape: &[usize]) -> Result<Room> {
    Room::scratch(&backend.host().with_share(8), &Spec { dtype, shape: shape.to_vec() })
}

fn band(plan: &Plan, backend: &Backend, radius: usize, image: &Source, out: Target) -> Result<()> {
    let first = image.shape().len() - plan.layout.spatial.len();
    // The integral reads gradients a radius away, and each of those reads as far again.
    let halo = |axis| Halo::even(axis, if axis < first { 0 } else { 2 * radius });
    let work = &|device: &Device, piece: Source, out: Target| {
        let job = Job::new(&piece.shape()[first..], radius, piece.dtype());
        let cost = job.cost(piece.len() as f64);
        with_pixel!(piece.dtype(), T => decompose::band::<T>(device, job, cost, piece, out, &|| Ok(())))
    };
    let halos = (0..image.shape().len()).map(halo).collect();
    Pieces { halos, bytes_a_sample: BAND_BYTES_A_SAMPLE, work }.run(backend, image, out)
}

/// Resizes one axis at a time, so that a piece has whole lines and needs no halo.
fn resize(
    plan: &Plan,
    backend: &Backend,
    antialias: bool,
    image: &Source,
    out: Target,
) -> Result<()> {
    let (rank, last) = (plan.layout.spatial.len(), image.shape().len() - 1);
    let (first, axes) = (last + 1 - rank, plan.layout.planar_axes());
    let along = |axis: usize, image: &Source, out: Target| {
        let growth = out.shape()[axis].div_ceil(image.shape()[axis]);
        let work = &|device: &Device, piece: Source, out: Target| {
            let resize = Resize::new(&out.shape()[first..]).axes(axes).antialias(antialias);
            // Integers are rounded only once, at the end.
            resize.run_into(device, &piece.to_array::<f32>()?, out)
        };
        let halos =
            (0..=last).map(|other| Halo::even(other, 0).filter(|_| other != axis)).collect();
        Pieces { halos, bytes_a_sample: RESIZE_BYTES_A_SAMPLE * (1 + growth), work }.run(
            &backend.stage(axis - first, rank),
            image,
            out,
        )
    };
    let mut between: Option<Room> = None;
    for axis in first..last {
        let shape = [&out.shape()[..=axis], &image.shape()[axis + 1..]].concat();
        let mut next = store(backend, DType::F32, &shape)?;
        along(axis, &between.as_ref().map_or(image.clone(), Room::source), next.target())?;
        between = Some(next);
    }
    along(last, &between.as_ref().map_or(image.clone(), Room::source), out)
}
