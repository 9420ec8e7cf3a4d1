//! The regularisers, non-local means and noise.

use crate::{
    argument::{Argument, Keywords},
    call::{Call, Object},
    errors::exception,
};
use oxel::{
    Error, Operation,
    nlm::Nlm,
    noise::{AddNoise, EstimateNoise},
    regularise::{
        Diffusion4, Fgp, FgpTv, FourthOrder, Info, Method, Pd, PdTv, Regulariser, Rof, RofTv,
        TotalVariation, Weight,
    },
};
use pyo3::{
    prelude::*,
    types::{PyDict, PyFloat},
};

keywords! {
    Rof: step;
    Fgp: isotropic, nonnegative;
    Pd: isotropic, nonnegative, lipschitz;
    FourthOrder: edge, step;
    RofTv<'_>: method, iterations, tolerance, axes, check_finite;
    FgpTv<'_>: method, iterations, tolerance, axes, check_finite;
    PdTv<'_>: method, iterations, tolerance, axes, check_finite;
    Diffusion4<'_>: method, iterations, tolerance, axes, check_finite;
    Nlm: h, search_radius, patch_radius, sigma, patch_sigma, centre_weight, axes;
    TotalVariation: isotropic, axes;
    EstimateNoise: axes;
    AddNoise: sigma, seed;
}

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("DIFFUSION4_WEIGHT", FourthOrder::WEIGHT.to_python(module.py())?)?;
    crate::export!(
        module;
        rof_tv = RofTv::default(),
        fgp_tv = FgpTv::default(),
        pd_tv = PdTv::default(),
        diffusion4 = Diffusion4::default(),
        nlm = Nlm::default(),
        total_variation = TotalVariation::default(),
        estimate_noise = EstimateNoise::default(),
        add_noise,
    )
}

/// A result, and the fields of the package's `Info`.
type Solved<'py> = (Object<'py>, (Bound<'py, PyDict>, u32, Option<f32>, bool));

fn solved<'py>((result, info): (Object<'py>, Info)) -> PyResult<Solved<'py>> {
    let values = PyDict::new(result.py());
    info.values.iter().try_for_each(|(name, value)| value.write(name, &values))?;
    Ok((result, (values, info.iterations, info.change, info.converged)))
}

fn regulariser<'a, M: Method>(call: &'a Call) -> PyResult<Regulariser<'a, M>>
where
    Regulariser<'a, M>: Keywords,
{
    let mut regulariser = call.configure(Regulariser::default())?;
    let weight = call.object("weight")?;
    // Python's and NumPy's numbers and arrays without axes have no length; maps do.
    let is_map = !weight.is_instance_of::<PyFloat>() && weight.len().is_ok();
    regulariser.weight = match is_map {
        true => Some(Weight::Map(call.source("weight")?)),
        false => call.get::<Option<f32>>("weight")?.map(Weight::Uniform),
    };
    Ok(regulariser)
}

#[pyfunction]
fn rof_tv(call: Call<'_>) -> PyResult<Solved<'_>> {
    solved(call.run(&regulariser::<Rof>(&call)?, "image")?)
}

#[pyfunction]
fn pd_tv(call: Call<'_>) -> PyResult<Solved<'_>> {
    solved(call.run(&regulariser::<Pd>(&call)?, "image")?)
}

#[pyfunction]
fn diffusion4(call: Call<'_>) -> PyResult<Solved<'_>> {
    solved(call.run(&regulariser::<FourthOrder>(&call)?, "image")?)
}

#[pyfunction]
fn fgp_tv(call: Call<'_>) -> PyResult<Solved<'_>> {
    let (fgp, dual) = (regulariser::<Fgp>(&call)?, call.object("dual")?);
    if dual.is_none() {
        return solved(call.run(&fgp, "image")?);
    } else if !call.stand_in("dual", &dual)?.is(&dual) {
        return Err(exception(Error::argument(
            "dual",
            dual.getattr("dtype")?,
            "aligned f32 in native byte order",
        )));
    }
    let (image, dual) = (call.source("image")?, call.target("dual", &dual)?);
    let dual = dual.ok_or_else(|| {
        exception(Error::argument("dual", "part of an input", "an array of its own"))
    })?;
    solved(call.run_one("image", fgp.output(&image), |device, out| {
        fgp.run_warm(device, image, out, dual)
    })?)
}

#[pyfunction]
fn nlm(call: Call<'_>) -> PyResult<Solved<'_>> {
    let (result, used) = call.run(&call.configure(Nlm::default())?, "image")?;
    let mut info = Info::default();
    (info.values, info.iterations) = (vec![("h", used.h), ("sigma", used.sigma)], 1);
    solved((result, info))
}

#[pyfunction]
fn total_variation(call: Call) -> PyResult<f64> {
    let (variation, image) = (call.configure(TotalVariation::default())?, call.source("image")?);
    call.detached(|device| variation.run(device, image))
}

#[pyfunction]
fn estimate_noise(call: Call) -> PyResult<f32> {
    let (estimate, image) = (call.configure(EstimateNoise::default())?, call.source("image")?);
    call.detached(|device| estimate.run(device, image))
}

#[pyfunction]
fn add_noise(call: Call<'_>) -> PyResult<Object<'_>> {
    call.apply(AddNoise::new(0.0), "image")
}
