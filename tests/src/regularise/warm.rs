//! FGP-TV from a caller's dual variable.

use super::{
    case::{Case, Method, noise},
    reference::{Field, divergence},
};
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis, stack};
use oxel::{Device, DeviceArray, regularise::Info};

tests!(on Cpu, Gpu: matches_the_reference, resumes_where_it_stopped, takes_flat_volumes, handles_runs_with_no_work);
tests!(on Gpu: updates_a_device_array);

fn zero_dual(image: &ArrayD<f32>) -> ArrayD<f32> {
    ArrayD::zeros([&[image.ndim()], image.shape()].concat())
}

fn run(
    device: &Device,
    case: &Case,
    image: &ArrayD<f32>,
    dual: &mut ArrayD<f32>,
) -> Result<(ArrayD<f32>, Info)> {
    let mut out = ArrayD::from_elem(image.shape(), f32::NAN);
    let info = case.fgp().run_warm(device, image, &mut out, dual)?;
    Ok((out, info))
}

/// The reference's result and dual variable after `iterations` from `dual`.
fn expected(
    case: &Case,
    image: &ArrayD<f32>,
    dual: &ArrayD<f32>,
    iterations: u32,
) -> Result<(Field, Field)> {
    let (objective, mut start) = (case.objective(image), to_f64(dual));
    for (axis, mut component) in start.outer_iter_mut().enumerate() {
        component.index_axis_mut(Axis(axis), image.shape()[axis] - 1).fill(0.0);
    }
    let start = start.outer_iter().map(|component| component.to_owned()).collect();
    let (_, last) = objective.fgp(start).nth(iterations as usize - 1).context("an iterate")?;
    let views: Vec<_> = last.iter().map(|component| component.view()).collect();
    Ok((objective.clamp(&objective.input + divergence(&last)), stack(Axis(0), &views)?))
}

fn matches_the_reference(device: &Device) -> Result<()> {
    // The last volume goes in slabs on the emulator.
    for (shape, iterations) in
        [(&[30, 44][..], 1), (&[7, 141], 10), (&[5, 7, 9], 4), (&[64, 4, 132], 6)]
    {
        let case = Case { nonnegative: iterations == 4, ..Case::new(Method::Fgp, iterations) };
        let image = noise(shape, 1);
        let mut dual = noise(zero_dual(&image).shape(), 2) * 0.2;
        let (result, last) = expected(&case, &image, &dual, iterations)?;
        require_close(&run(device, &case, &image, &mut dual)?.0, &result, 1e-5)
            .with_context(|| format!("{shape:?}"))?;
        require_close(&dual, &last, 1e-5).with_context(|| format!("the dual of {shape:?}"))?;
    }
    Ok(())
}

fn resumes_where_it_stopped(device: &Device) -> Result<()> {
    for (image, max_fused) in [
        (noise(&[20, 30], 3), u32::MAX),
        (noise(&[20, 30], 3), 4),
        (noise(&[5, 7, 9], 4), u32::MAX),
    ] {
        let (case, mut dual) =
            (Case { tolerance: 1e-4, max_fused, ..Case::new(Method::Fgp, 500) }, zero_dual(&image));
        let (first, info) = run(device, &case, &image, &mut dual)?;
        ensure!(info.converged && info.iterations > 12, "{info:?}");
        let (result, last) = expected(&case, &image, &zero_dual(&image), info.iterations)?;
        require_close(&first, &result, 1e-5)?;
        require_close(&dual, &last, 1e-5)?;
        let (_, info) = run(device, &case, &image, &mut dual)?;
        ensure!(info.converged && info.iterations == 12, "{info:?}");
    }
    Ok(())
}

fn takes_flat_volumes(device: &Device) -> Result<()> {
    let (image, case) = (noise(&[6, 11], 5), Case::new(Method::Fgp, 5));
    let mut dual = zero_dual(&image);
    let (result, _) = run(device, &case, &image, &mut dual)?;
    let volume = image.insert_axis(Axis(1));
    let mut volume_dual = zero_dual(&volume);
    volume_dual.index_axis_mut(Axis(0), 1).fill(3.0);
    require_close(
        &run(device, &case, &volume, &mut volume_dual)?.0,
        &result.insert_axis(Axis(1)),
        0.0,
    )?;
    require_close(&volume_dual.select(Axis(0), &[0, 2]), &dual.insert_axis(Axis(2)), 0.0)?;
    ensure!(
        volume_dual.index_axis(Axis(0), 1).iter().all(|&flow| flow == 0.0),
        "a flow leaves the flat axis"
    );
    Ok(())
}

fn handles_runs_with_no_work(device: &Device) -> Result<()> {
    let (image, start) = (noise(&[6, 11], 6), noise(&[2, 6, 11], 7));
    for (case, last) in [
        (Case::new(Method::Fgp, 0), start.clone()),
        (Case { weight: 0.0, ..Case::new(Method::Fgp, 5) }, &start * 0.0),
    ] {
        let mut dual = start.clone();
        require_close(&run(device, &case, &image, &mut dual)?.0, &image, 0.0)?;
        require_close(&dual, &last, 0.0)?;
    }
    Ok(())
}

fn updates_a_device_array(device: &Device) -> Result<()> {
    let (image, case, mut dual) =
        (noise(&[6, 12], 8), Case::new(Method::Fgp, 5), noise(&[2, 6, 12], 9));
    let (mut out, mut resident) =
        (DeviceArray::upload(device, &image)?, DeviceArray::upload(device, &dual)?);
    case.fgp().run_warm(device, &DeviceArray::upload(device, &image)?, &mut out, &mut resident)?;
    require_close(&out.download()?, &run(device, &case, &image, &mut dual)?.0, 0.0)?;
    require_close(&resident.download()?, &dual, 0.0)
}
