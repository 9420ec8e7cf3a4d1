//! Sorting and top-k.

use crate::call::{Call, Object};
use oxel::sort::{Argsort, Sort, SortPairs, TopK};
use pyo3::{
    prelude::*,
    types::{PyList, PyTuple},
};

keywords! {
    Sort: descending;
    Argsort: descending;
    SortPairs: descending;
    TopK: k, descending;
}

pub fn export(module: &Bound<PyModule>) -> PyResult<()> {
    crate::export!(module; sort = Sort::new(), argsort = Argsort::new(), sort_pairs = SortPairs::new(), top_k = TopK::new(0),)
}

/// A stand-in of another type would hide that `out` cannot hold the keys.
fn require_exact_out(call: &Call) -> PyResult<()> {
    let out = call.object("out");
    let all = match out.is_instance_of::<PyList>() || out.is_instance_of::<PyTuple>() {
        true => out.extract()?,
        false => Vec::from_iter(Some(out).filter(|out| !out.is_none())),
    };
    all.iter().try_for_each(|array| call.require_exact_type("out", array))
}

#[pyfunction]
fn sort(call: Call<'_>) -> PyResult<Object<'_>> {
    require_exact_out(&call)?;
    call.require_exact("keys")?.apply(Sort::new(), "keys")
}

#[pyfunction]
fn argsort(call: Call<'_>) -> PyResult<Object<'_>> {
    call.require_exact("keys")?.apply(Argsort::new(), "keys")
}

#[pyfunction]
fn sort_pairs(call: Call<'_>) -> PyResult<Vec<Object<'_>>> {
    call.require_exact("keys")?.require_exact("values")?;
    require_exact_out(&call)?;
    let (sort, keys, values) =
        (call.configure(SortPairs::new())?, call.source("keys")?, call.source("values")?);
    call.run_many("keys", sort.outputs(&keys, &values), |device, out| {
        sort.run_into(device, keys, values, out)
    })
}

#[pyfunction]
fn top_k(call: Call<'_>) -> PyResult<Vec<Object<'_>>> {
    require_exact_out(&call)?;
    let (top, keys) = (call.configure(TopK::new(0))?, call.require_exact("keys")?.source("keys")?);
    call.run_many("keys", top.outputs(&keys), |device, out| top.run_into(device, keys, out))
}
