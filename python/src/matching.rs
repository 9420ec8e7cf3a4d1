//! Template matching and red-eye removal.

use crate::call::{Call, Object};
use numpy::IntoPyArray;
use oxel::{
    matching::{FindMatches, MatchTemplate},
    ndarray::{Array2, aview0},
    red_eye::{FindRedEyes, RemoveRedEye},
};
use pyo3::prelude::*;

keywords! {
    MatchTemplate<'_>: mode, mask, axes, combine, check_finite;
    FindMatches<'_>: matching, threshold, count, min_distance;
    RemoveRedEye<'_>: method, threshold, max_radius, verify, count, box_radius as "box";
    FindRedEyes<'_>: threshold, max_radius, verify;
}

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    let any_template = || MatchTemplate::new(aview0(&0_u8));
    crate::export!(
        module;
        match_template = any_template(),
        find_matches = FindMatches::new(any_template()),
        remove_red_eye = RemoveRedEye::default(),
        find_red_eyes = FindRedEyes::default(),
    )
}

#[pyfunction]
fn match_template(call: Call<'_>) -> PyResult<Object<'_>> {
    call.apply(MatchTemplate::new(call.source("template")?), "image")
}

#[pyfunction]
fn find_matches(call: Call<'_>) -> PyResult<(Object<'_>, Object<'_>)> {
    let find = call.configure(FindMatches::new(MatchTemplate::new(call.source("template")?)))?;
    let (py, image, subpixel) = (call.py(), call.source("image")?, call.get("subpixel")?);
    let found = call.detached(|device| find.run(device, image))?;
    let positions = match subpixel {
        true => call.like("image", found.subpixel_positions.into_pyarray(py)),
        false => call.like("image", found.positions.into_pyarray(py)),
    };
    Ok((positions?, call.like("image", found.scores.into_pyarray(py))?))
}

#[pyfunction]
fn remove_red_eye(call: Call<'_>) -> PyResult<Object<'_>> {
    let mut remove = RemoveRedEye::default();
    remove.template = call.optional_source("template")?;
    call.apply(remove, "image")
}

#[pyfunction]
fn find_red_eyes(call: Call<'_>) -> PyResult<Object<'_>> {
    let (mut find, image) = (call.configure(FindRedEyes::default())?, call.source("image")?);
    find.template = call.optional_source("template")?;
    let eyes = call.detached(|device| find.run(device, image))?;
    let rows: Vec<_> = eyes.iter().map(|eye| [eye.y, eye.x, eye.radius, eye.score]).collect();
    call.like("image", Array2::from(rows).into_pyarray(call.py()))
}
