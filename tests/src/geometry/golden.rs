//! Agreement with Pillow, OpenCV, SciPy and scikit-image.

use crate::support::{
    compare::to_f64,
    golden::{Case, check},
};
use anyhow::{Context, Result};
use oxel::{
    Device, Operation,
    geometry::{Align, Downsample, Matrices, Resize, WarpAffine, estimate_affine},
};
use std::str::FromStr;

tests!(on Cpu, Gpu: resize, downsample, warp_affine, align);
tests!(on Cpu: estimate);

/// A named choice, or its default.
fn choice<E: FromStr + Default>(case: &Case, name: &str) -> Result<E> {
    case.params[name]
        .as_str()
        .map_or(Some(E::default()), |text| text.parse().ok())
        .context("a known name")
}

/// A number or a list of them.
fn list<T>(case: &Case, name: &str, convert: fn(f64) -> T) -> Option<Vec<T>> {
    let value = &case.params[name];
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().map(|value| value.as_f64().map(convert)).collect()
}

fn sides(case: &Case, name: &str) -> Option<Vec<usize>> {
    list(case, name, |side| side as usize)
}

fn resize(device: &Device) -> Result<()> {
    check("geometry", &["resize"], |case| {
        let resize = Resize::new(sides(case, "shape").context("a shape")?)
            .filter(choice(case, "filter")?)
            .antialias(case.params["antialias"] != false)
            .alpha(case.params["alpha"] == true)
            .axes(case.axes());
        Ok(resize.run(device, &case.inputs[0])?)
    })
}

fn downsample(device: &Device) -> Result<()> {
    check("geometry", &["downsample"], |case| {
        let mut downsample = Downsample::default().axes(case.axes());
        downsample.factor = sides(case, "factor").unwrap_or(downsample.factor);
        Ok(downsample.run(device, &case.inputs[0])?)
    })
}

fn warp_affine(device: &Device) -> Result<()> {
    check("geometry", &["warp_affine"], |case| {
        let mut warp = WarpAffine::new(Matrices::try_from(to_f64(&case.inputs[1]).view())?)
            .filter(choice(case, "filter")?)
            .border(choice(case, "border")?)
            .inverse(case.params["inverse"] == true)
            .alpha(case.params["alpha"] == true)
            .axes(case.axes());
        (warp.shape, warp.fill) =
            (sides(case, "shape"), list(case, "fill", |fill| fill as f32).unwrap_or(warp.fill));
        Ok(warp.run(device, &case.inputs[0])?)
    })
}

fn align(device: &Device) -> Result<()> {
    check("geometry", &["align"], |case| {
        let align =
            Align::new(to_f64(&case.inputs[1]), to_f64(&case.inputs[2]), choice(case, "order")?)
                .shape(sides(case, "shape").context("a shape")?)
                .model(choice(case, "model")?)
                .antialias(case.params["antialias"] != false);
        Ok(align.run(device, &case.inputs[0])?)
    })
}

fn estimate(_: &Device) -> Result<()> {
    check("geometry", &["estimate_affine"], |case| {
        let [landmarks, targets] = [0, 1].map(|index| to_f64(&case.inputs[index]));
        Ok(estimate_affine(landmarks.view(), targets.view(), choice(case, "model")?)?
            .to_array()
            .into())
    })
}
