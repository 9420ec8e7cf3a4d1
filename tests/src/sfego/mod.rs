//! Spatial-frequency bands.

mod calling;
mod definition;
mod properties;
mod reference;

use crate::support::compare::{require_close, to_f64};
use anyhow::{Result, ensure};
use ndarray::ArrayD;
use oxel::{Axes, Device, Element, Operation, sfego::Sfego};

/// The band of a grey image or volume, at its own resolution.
fn band<T: Element>(device: &Device, image: &ArrayD<T>, radius: usize) -> Result<ArrayD<f32>> {
    Ok(Sfego::new(radius).axes(Axes::GREY).run(device, image)?)
}

fn largest(band: &ArrayD<f64>) -> f64 {
    band.fold(0.0, |most, value| value.abs().max(most))
}

/// Fails unless every value is within 1e-4 of the largest that is expected.
fn require_everywhere(got: &ArrayD<f32>, expected: &ArrayD<f64>) -> Result<()> {
    require_close(got, expected, 1e-4 * largest(expected))
}

/// Fails unless the normalised error is within 0.01, and at most 1% of the values are off by over
/// 1% of the largest. Rounding may turn a few directions where this is used.
fn require_overall(got: &ArrayD<f32>, expected: &ArrayD<f64>) -> Result<()> {
    ensure!(got.shape() == expected.shape(), "the shape is {:?}", got.shape());
    let (errors, limit) = (to_f64(got) - expected, 0.01 * largest(expected));
    let (error, size) = (errors.pow2().sum().sqrt(), expected.pow2().sum().sqrt());
    ensure!(error <= 0.01 * size, "the normalised error is {}", error / size);
    let far_off = errors.iter().filter(|error| error.abs() > limit).count();
    ensure!(100 * far_off <= errors.len(), "{far_off} of {} values are far off", errors.len());
    Ok(())
}
