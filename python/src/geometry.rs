//! Resizing, warping and alignment.

use crate::{
    argument::Argument,
    call::{Call, Object},
    errors::exception,
};
use oxel::{
    geometry::{self, Affine, Align, Downsample, Matrices, Order, Pyramid, Resize, WarpAffine},
    ndarray::{Array2, ArrayD},
};
use pyo3::prelude::*;

keywords! {
    Resize: shape, filter, antialias, alpha, axes;
    Downsample: factor, alpha, axes;
    Pyramid: levels, step;
    WarpAffine: shape, filter, border, fill, inverse, order, alpha, axes;
    Align: order, model, antialias, shape, filter, border, fill, alpha, axes;
}

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    let no_points = || Array2::zeros((0, 2));
    crate::export!(
        module;
        resize = Resize::new([]),
        downsample = Downsample::default(),
        pyramid = Pyramid::default(),
        warp_affine = WarpAffine::new(Affine::identity()),
        align = Align::new(no_points(), no_points(), Order::default()),
        estimate_affine,
    )
}

#[pyfunction]
fn resize(call: Call<'_>) -> PyResult<Object<'_>> {
    call.apply(Resize::new([]), "image")
}

#[pyfunction]
fn downsample(call: Call<'_>) -> PyResult<Object<'_>> {
    call.apply(Downsample::default(), "image")
}

#[pyfunction]
fn pyramid(call: Call<'_>) -> PyResult<Vec<Object<'_>>> {
    let (pyramid, image) = (call.configure(Pyramid::default())?, call.source("image")?);
    call.run_many("image", pyramid.outputs(&image), |device, levels| {
        pyramid.run_into(device, image, levels)
    })
}

#[pyfunction]
fn warp_affine(call: Call<'_>) -> PyResult<Object<'_>> {
    let matrix =
        Matrices::try_from(call.get::<ArrayD<f64>>("matrix")?.view()).map_err(exception)?;
    call.apply(WarpAffine::new(matrix), "image")
}

fn points(call: &Call) -> PyResult<(ArrayD<f64>, ArrayD<f64>, Order)> {
    Ok((call.get("landmarks")?, call.get("targets")?, call.get("order")?))
}

#[pyfunction]
fn align(call: Call<'_>) -> PyResult<Object<'_>> {
    let (landmarks, targets, order) = points(&call)?;
    call.apply(Align::new(landmarks, targets, order), "image")
}

/// The fit treats both coordinates alike, so its matrix is in whatever order the points are.
#[pyfunction]
fn estimate_affine(call: Call<'_>) -> PyResult<Object<'_>> {
    let (landmarks, targets, _) = points(&call)?;
    let fitted = geometry::estimate_affine(landmarks.view(), targets.view(), call.get("model")?);
    fitted.map_err(exception)?.to_array().to_python(call.py())
}
