//! What `oxel.dask` needs to run on an array in blocks.

use crate::{
    call::{Call, Object},
    denoise::configure,
    errors::exception,
};
use numpy::IntoPyArray;
use oxel::{
    array::Spec,
    noise::EstimateNoise,
    regularise::{AnyRegulariser, Round, Rounds},
};
use pyo3::prelude::*;

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("BLOCK_ALIGNMENT", Rounds::ALIGNMENT)?;
    crate::export!(module; noise_places, rounds, advance, judge,)
}

fn regulariser<'a>(call: &'a Call) -> PyResult<AnyRegulariser<'a>> {
    configure(call, AnyRegulariser::named(&call.object("method").to_string()).map_err(exception)?)
}

#[pyfunction]
fn noise_places(call: Call<'_>) -> PyResult<Object<'_>> {
    let shape: Vec<usize> = call.object("shape").extract()?;
    let places = call.configure(EstimateNoise::default())?.places(&shape).map_err(exception)?;
    Ok(places.into_pyarray(call.py()).into_any())
}

/// The end of each round, the margin of a block and the layers of its stack.
#[pyfunction]
fn rounds(call: Call) -> PyResult<(Vec<u32>, usize, usize)> {
    let rounds = regulariser(&call)?.rounds(call.source("image")?, call.get("margin")?);
    let Rounds { iterations, margin, layers, .. } = rounds.map_err(exception)?;
    Ok((iterations.iter().map(|round| round.end).collect(), margin, layers))
}

/// The block's next stack, and its terms of the change if the round measures that.
#[pyfunction]
fn advance(call: Call<'_>) -> PyResult<(Object<'_>, Option<[f64; 2]>)> {
    let (method, block) = (regulariser(&call)?, call.source("image")?);
    let (before, [start, end]) = (call.optional_source("before")?, call.object("round").extract()?);
    let owned: Vec<[usize; 2]> = call.object("owned").extract()?;
    let owned: Vec<_> = owned.into_iter().map(|[start, end]| start..end).collect();
    let shape = [call.get("layers")?].into_iter().chain(owned.iter().map(|range| range.len()));
    let spec = Spec { dtype: oxel::DType::F32, shape: shape.collect() };
    let bounds = call.object("bounds").extract()?;
    call.run_one("image", Ok(spec), |device, after| {
        method.advance(
            device,
            block,
            Round { iterations: start..end, owned, bounds, before, after },
        )
    })
}

#[pyfunction]
fn judge(call: Call) -> PyResult<(f32, bool)> {
    let mut method = oxel::regularise::FgpTv::default();
    method.tolerance = call.get("tolerance")?;
    Ok(method.judge(call.get("done")?, call.object("terms").extract()?))
}
