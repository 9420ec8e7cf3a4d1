//! The regularisers, non-local means and noise.

use crate::{
    argument::{Argument, Keywords},
    array::Borrowed,
    call::{Call, Object},
    errors::exception,
};
use oxel::{
    Error, Operation,
    nlm::Nlm,
    noise::{AddNoise, EstimateNoise},
    regularise::{
        AnyRegulariser, FgpTv, FourthOrder, Info, Method, Regulariser, Slot, TotalVariation, Weight,
    },
};
use pyo3::{
    prelude::*,
    types::{PyDict, PyFloat},
};

keywords! {
    Nlm: h, search_radius, patch_radius, sigma, patch_sigma, centre_weight, check_finite, axes;
    TotalVariation: isotropic, axes;
    EstimateNoise: axes;
    AddNoise: sigma, seed;
}

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("DIFFUSION4_WEIGHT", FourthOrder::WEIGHT.to_python(module.py())?)?;
    for mut regulariser in AnyRegulariser::all() {
        let values = PyDict::new(module.py());
        each_keyword(&mut regulariser, |name, keyword| keyword.write(name, &values))?;
        let name = regulariser.method.about().name;
        module.getattr("defaults")?.setattr(name, crate::namespace(&values)?)?;
    }
    crate::export!(
        module;
        regularise,
        instability,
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

fn each_keyword<M: Method>(
    regulariser: &mut Regulariser<M>,
    mut visit: impl FnMut(&'static str, &mut dyn Keywords) -> PyResult<()>,
) -> PyResult<()> {
    visit("", &mut regulariser.axes)?;
    visit("check_finite", &mut regulariser.check_finite)?;
    visit("ccpi", &mut regulariser.ccpi)?;
    regulariser.parameters().into_iter().try_for_each(|parameter| {
        let keyword: &mut dyn Keywords = match parameter.value {
            Slot::Count(value) => value,
            Slot::Number(value) => value,
            Slot::Optional(value) => value,
            Slot::Flag(value) => value,
            Slot::Penalty(value) => value,
        };
        visit(parameter.name, keyword)
    })
}

/// `regulariser`, with the call's arguments in place of its defaults.
pub fn configure<'a, M: Method>(
    call: &'a Call,
    mut regulariser: Regulariser<'a, M>,
) -> PyResult<Regulariser<'a, M>> {
    each_keyword(&mut regulariser, |name, keyword| keyword.read(name, call))?;
    regulariser.reference = call.optional_source("reference")?;
    let weight = call.object("weight");
    // Python's and NumPy's numbers and arrays without axes have no length; maps do.
    let is_map = !weight.is_instance_of::<PyFloat>() && weight.len().is_ok();
    regulariser.weight = match is_map {
        true => Some(Weight::Map(call.source("weight")?)),
        false => call.get::<Option<f32>>("weight")?.map(Weight::Uniform),
    };
    Ok(regulariser)
}

/// Runs the method that the call names, from its `dual` if it has one.
#[pyfunction]
fn regularise(call: Call<'_>) -> PyResult<Solved<'_>> {
    let dual = call.object("dual");
    if !dual.is_none() {
        return resume(&call, dual);
    }
    solved(call.run(&named(&call)?, "image")?)
}

/// Checks the call of a method that may be unstable, and says which step is too long, if one is.
#[pyfunction]
fn instability(call: Call) -> PyResult<Option<String>> {
    let (method, image) = (named(&call)?, call.source("image")?);
    method.output(&image).map_err(exception)?;
    Ok(method.require_stable(&image).err().map(|fault| fault.to_string()))
}

fn named<'a>(call: &'a Call) -> PyResult<AnyRegulariser<'a>> {
    let name = call.object("method").to_string();
    configure(call, AnyRegulariser::named(&name).map_err(exception)?)
}

fn resume<'py>(call: &Call<'py>, dual: Object<'py>) -> PyResult<Solved<'py>> {
    let fgp = configure(call, FgpTv::default())?;
    if !call.stand_in("dual", &dual)?.is(&dual) {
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
    let out = call.object("out");
    if !out.is_none() && Borrowed::new("out", &out)?.strided.overlaps(dual.strided()) {
        return Err(exception(Error::argument("out", "part of `dual`", "an array of its own")));
    }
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
