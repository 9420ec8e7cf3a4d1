//! The shapes of block that the GPU engine takes for narrow and flat data.

use super::case::{Case, METHODS, TV_METHODS, noise};
use crate::support::compare::require_close;
use anyhow::{Context, Result, ensure};
use oxel::Device;

tests!(on Gpu: suit_thin_images, suit_thin_volumes, stop_as_the_cpu_does);

fn require_as_on_cpu(device: &Device, shapes: &[&[usize]], iterations: u32) -> Result<()> {
    for shape in shapes {
        let (image, map) = (noise(shape, 1), (noise(shape, 2) + 0.3) * 0.02);
        let with_map = |method| Case { map: Some(map.clone()), ..Case::new(method, iterations) };
        let plain = METHODS.map(|method| Case::new(method, iterations));
        for case in plain.into_iter().chain(TV_METHODS.map(with_map)) {
            require_close(&case.run(device, &image)?, &case.run(&Device::cpu(), &image)?, 1e-5)
                .with_context(|| format!("{:?} on {shape:?}", case.method))?;
        }
    }
    Ok(())
}

fn suit_thin_images(device: &Device) -> Result<()> {
    require_as_on_cpu(device, &[&[1100, 3], &[300, 13], &[3, 700], &[30, 120]], 7)
}

fn suit_thin_volumes(device: &Device) -> Result<()> {
    require_as_on_cpu(device, &[&[5, 700, 3], &[6, 3, 300], &[9, 30, 30]], 5)
}

/// Each of these runs has a pass that judges the one before, in blocks of every size.
fn stop_as_the_cpu_does(device: &Device) -> Result<()> {
    for shape in [&[300, 13][..], &[3, 300], &[70, 70]] {
        let image = noise(shape, 3);
        for method in METHODS {
            let limit = Case { tolerance: f32::MIN_POSITIVE, ..Case::new(method, 12) };
            let (expected, first) = limit.run_with_info(&Device::cpu(), &image)?;
            let tolerance = 1.1 * first.change.context("a measured change")?;
            let (result, info) =
                Case { tolerance, iterations: 36, ..limit }.run_with_info(device, &image)?;
            ensure!(info.iterations == 12 && info.converged, "{method:?} on {shape:?}: {info:?}");
            require_close(&result, &expected, 1e-5)
                .with_context(|| format!("{method:?} on {shape:?}"))?;
        }
    }
    Ok(())
}
