//! Spatial-frequency bands.

use crate::call::{Call, Object};
use oxel::sfego::{Sfego, SfegoBands};
use pyo3::prelude::*;

keywords! {
    Sfego: radius, ratio, antialias, axes, check_finite;
    SfegoBands: scales, antialias, axes, check_finite;
}

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module; sfego = Sfego::new(1), sfego_bands = SfegoBands::default(),)
}

#[pyfunction]
fn sfego(call: Call<'_>) -> PyResult<Object<'_>> {
    call.apply(Sfego::new(1), "image")
}

#[pyfunction]
fn sfego_bands(call: Call<'_>) -> PyResult<Vec<Object<'_>>> {
    let (bands, image) = (call.configure(SfegoBands::default())?, call.source("image")?);
    call.run_many("image", bands.outputs(&image), |device, out| bands.run_into(device, image, out))
}
