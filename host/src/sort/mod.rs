//! Stable sorting and top-k, for one-dimensional arrays of integers, `f32` or `f64`.
//!
//! There is one order: by value, with `-0.0` equal to `0.0`, and every NaN last in both
//! directions. Equal keys, and NaNs, stay in index order in both directions, so descending is not
//! ascending reversed. Results keep each element's bits.
//!
//! ```
//! use oxel::{Device, Operation, ndarray::array, sort::{Argsort, TopK}};
//!
//! let (device, scores) = (Device::auto(), array![0.5_f32, f32::NAN, 0.9, 0.5]);
//! assert_eq!(Argsort::new().run(&device, &scores)?, array![0, 3, 2, 1].into_dyn());
//! let (best, indices) = TopK::new(2).run(&device, &scores)?;
//! assert_eq!((best, indices), (array![0.9, 0.5].into_dyn(), array![2, 0].into_dyn()));
//! # Ok::<(), oxel::Error>(())
//! ```

mod cost;
mod cpu;
mod gpu;

use crate::{
    DType, Device, Element, Error, Operation, Result,
    array::{Allocate, Input, Source, Spec, Target},
    device::Backend,
    operation::Checked,
};
use derive_setters::Setters;
use kernels_gpu::sort::Order;

/// Sorts keys.
#[derive(Clone, Debug, Default, Setters)]
#[non_exhaustive]
pub struct Sort {
    /// Puts the greatest key first.
    pub descending: bool,
}

impl Sort {
    /// An ascending sort.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Operation for Sort {
    type Output<T: Element> = T;
    type Info = ();

    fn output(&self, keys: &Source) -> Result<Spec> {
        column("keys", keys)
    }

    fn execute(&self, device: &Device, keys: Source, out: Target, _: Checked) -> Result<()> {
        require_fit(&out, &self.output(&keys)?)?;
        let order = Order::new(keys.dtype(), self.descending);
        match device.backend(&keys, Some(&out), cost::sort(&keys))? {
            Backend::Cpu(on) => cpu::sort(&on, keys.bits(), order, out.bits()),
            Backend::Gpu(on) => gpu::sort(&on, keys.bits(), order, out.bits()),
        }
    }
}

/// Gives the `i64` indices that sort keys.
#[derive(Clone, Debug, Default, Setters)]
#[non_exhaustive]
pub struct Argsort {
    /// Puts the greatest key first.
    pub descending: bool,
}

impl Argsort {
    /// The indices of an ascending sort.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Operation for Argsort {
    type Output<T: Element> = i64;
    type Info = ();

    fn output(&self, keys: &Source) -> Result<Spec> {
        Ok(Spec { dtype: DType::I64, ..column("keys", keys)? })
    }

    fn execute(&self, device: &Device, keys: Source, out: Target, _: Checked) -> Result<()> {
        require_fit(&out, &self.output(&keys)?)?;
        let order = Order::new(keys.dtype(), self.descending);
        match device.backend(&keys, Some(&out), cost::argsort(&keys))? {
            Backend::Cpu(on) => cpu::argsort(&on, keys.bits(), order, out.bits()),
            Backend::Gpu(on) => gpu::argsort(&on, keys.bits(), order, out.bits()),
        }
    }
}

/// Sorts keys, and moves one value along with each.
#[derive(Clone, Debug, Default, Setters)]
#[non_exhaustive]
pub struct SortPairs {
    /// Puts the greatest key first.
    pub descending: bool,
}

impl SortPairs {
    /// An ascending sort.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the arrays, and gives the shapes and types of the sorted keys and values.
    pub fn outputs(&self, keys: &Source, values: &Source) -> Result<Vec<Spec>> {
        let specs = vec![column("keys", keys)?, column("values", values)?];
        if values.len() != keys.len() {
            return Err(Error::shape(
                "values",
                values.shape(),
                format!("as long as `keys`, {}", keys.len()),
            ));
        }
        Ok(specs)
    }

    /// Returns the sorted keys and values, each as the kind of array that it came in.
    #[allow(clippy::type_complexity)]
    pub fn run<'a, K: Input<'a>, V: Input<'a>>(
        &self,
        device: &Device,
        keys: K,
        values: V,
    ) -> Result<(K::Like<K::Element>, V::Like<V::Element>)> {
        let (keys, values) = (keys.into(), values.into());
        let specs = self.outputs(&keys, &values)?;
        let mut out =
            (K::Like::allocate(&keys, &specs[0])?, V::Like::allocate(&values, &specs[1])?);
        self.run_into(device, keys, values, vec![out.0.as_target(), out.1.as_target()])?;
        Ok(out)
    }

    /// Fills `out` with the sorted keys and values. It matches [`outputs`](Self::outputs).
    pub fn run_into<'a>(
        &self,
        device: &Device,
        keys: impl Into<Source<'a>>,
        values: impl Into<Source<'a>>,
        mut out: Vec<Target>,
    ) -> Result<()> {
        let (keys, values) = (keys.into(), values.into());
        let specs = self.outputs(&keys, &values)?;
        device.attempt(keys, &mut out, |device, keys, out| {
            let out = require_pair(out, &specs)?;
            let order = Order::new(keys.dtype(), self.descending);
            let backend = device.backend(&keys, Some(&out[0]), cost::sort_pairs(&keys))?;
            let input = [keys.bits(), values.clone().bits()];
            match backend {
                Backend::Cpu(on) => cpu::sort_pairs(&on, input, order, out),
                Backend::Gpu(on) => gpu::sort_pairs(&on, input, order, out),
            }
        })
    }
}

/// Finds the first `k` keys of the order, sorted, and their `i64` indices.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct TopK {
    /// How many keys to return, from 0 to all of them.
    pub k: usize,
    /// Takes the greatest keys, as by default, and not the least.
    pub descending: bool,
}

impl TopK {
    /// The `k` greatest keys.
    pub fn new(k: usize) -> Self {
        Self { k, descending: true }
    }

    /// Checks `k` against `keys`, and gives the shapes and types of the keys found and their indices.
    pub fn outputs(&self, keys: &Source) -> Result<Vec<Spec>> {
        let dtype = column("keys", keys)?.dtype;
        if self.k > keys.len() {
            return Err(Error::argument(
                "k",
                self.k,
                format!("at most the number of keys, {}", keys.len()),
            ));
        }
        Ok([dtype, DType::I64].map(|dtype| Spec { dtype, shape: vec![self.k] }).into())
    }

    /// Returns the keys found and their indices, as the kind of array that `keys` is.
    #[allow(clippy::type_complexity)]
    pub fn run<'a, K: Input<'a>>(
        &self,
        device: &Device,
        keys: K,
    ) -> Result<(K::Like<K::Element>, K::Like<i64>)> {
        let keys = keys.into();
        let specs = self.outputs(&keys)?;
        let mut out = (
            K::Like::<K::Element>::allocate(&keys, &specs[0])?,
            K::Like::<i64>::allocate(&keys, &specs[1])?,
        );
        self.run_into(device, keys, vec![out.0.as_target(), out.1.as_target()])?;
        Ok(out)
    }

    /// Fills `out` with the keys found and their indices. It matches [`outputs`](Self::outputs).
    pub fn run_into<'a>(
        &self,
        device: &Device,
        keys: impl Into<Source<'a>>,
        mut out: Vec<Target>,
    ) -> Result<()> {
        device.attempt(keys.into(), &mut out, |device, keys, out| {
            let out = require_pair(out, &self.outputs(&keys)?)?;
            let order = Order::new(keys.dtype(), self.descending);
            match device.backend(&keys, Some(&out[0]), cost::top_k(&keys, self.k))? {
                _ if self.k == 0 => Ok(()),
                Backend::Cpu(on) => cpu::top_k(&on, keys.bits(), order, out),
                Backend::Gpu(on) => gpu::top_k(&on, keys.bits(), order, out),
            }
        })
    }
}

/// Checks that the array called `name` can be sorted, and gives its shape and type.
fn column(name: &'static str, array: &Source) -> Result<Spec> {
    if array.shape().len() != 1 {
        return Err(Error::shape(
            name,
            array.shape(),
            "one-dimensional (`ravel` flattens an array)",
        ));
    }
    match array.dtype() {
        half @ (DType::F16 | DType::Bf16) => {
            Err(Error::argument(name, half, "of an integer type, f32 or f64"))
        }
        dtype => Ok(Spec { dtype, shape: array.shape().to_vec() }),
    }
}

/// Converting a result would change its bits, so `out` must have its very type.
fn require_fit(out: &Target, spec: &Spec) -> Result<()> {
    out.require_shape(&spec.shape)?;
    if out.dtype() != spec.dtype {
        return Err(Error::argument(
            "out",
            out.dtype(),
            format!("of the result's type, {}", spec.dtype),
        ));
    }
    Ok(())
}

/// Checks the two outputs against `specs`, and gives their bits.
fn require_pair<'a>(out: Vec<Target<'a>>, specs: &[Spec]) -> Result<[Target<'a>; 2]> {
    let out = <[Target; 2]>::try_from(out)
        .map_err(|out| Error::argument("out", format!("{} array(s)", out.len()), "2 arrays"))?;
    out.iter().zip(specs).try_for_each(|(out, spec)| require_fit(out, spec))?;
    Ok(out.map(Target::bits))
}
