//! One call from Python: its arguments by name, its arrays, and running it without the GIL.

use crate::{
    argument::{Argument, Keywords},
    array::{Borrowed, arrays, library},
    errors::exception,
    signals::Signals,
};
use oxel::{
    Device, Operation,
    array::{Source, Spec, Strided, Target},
    device::Gpu,
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    intern,
    prelude::*,
    pybacked::PyBackedStr,
    types::{PyDict, PyString},
};
use std::cell::RefCell;

pub type Object<'py> = Bound<'py, PyAny>;

pub struct Call<'py> {
    py: Python<'py>,
    /// A list, since making a Python string for each look-up would take as long as a launch.
    arguments: Vec<(PyBackedStr, Object<'py>)>,
    /// Every array that the call reads or writes, kept alive until it ends.
    borrowed: RefCell<Vec<(&'static str, Borrowed<'py>)>>,
}

/// The package's functions pass their `locals()`.
impl<'py> FromPyObject<'_, 'py> for Call<'py> {
    type Error = PyErr;

    fn extract(locals: pyo3::Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let locals = locals.cast::<PyDict>()?;
        let mut arguments = Vec::with_capacity(locals.len());
        for (name, value) in locals.iter() {
            arguments.push((name.extract()?, value));
        }
        Ok(Self { py: locals.py(), arguments, borrowed: RefCell::default() })
    }
}

impl<'py> Call<'py> {
    pub fn py(&self) -> Python<'py> {
        self.py
    }

    /// The argument `name`, or `None` if the function has no such argument.
    pub fn object(&self, name: &str) -> Object<'py> {
        self.find(name).cloned().unwrap_or_else(|| self.py.None().into_bound(self.py))
    }

    pub fn get<T: Argument>(&self, name: &'static str) -> PyResult<T> {
        T::from_python(name, &self.object(name))
    }

    /// The argument `name`, if the function has one.
    pub fn find(&self, name: &str) -> Option<&Object<'py>> {
        self.arguments.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// `parameters`, with the call's arguments in place of their defaults.
    pub fn configure<P: Keywords>(&self, mut parameters: P) -> PyResult<P> {
        parameters.read("", self).map(|()| parameters)
    }

    /// The array argument `name`, to read.
    pub fn source(&self, name: &'static str) -> PyResult<Source<'_>> {
        let strided = self.keep(name, Borrowed::new(name, &self.object(name))?);
        // SAFETY: the array lives as long as this call, and is ready on the stream that it names.
        Ok(unsafe { Source::from_strided(strided) })
    }

    /// Fails if the array argument `name` has a type that would be converted to be read.
    pub fn require_exact(&self, name: &str) -> PyResult<&Self> {
        self.require_exact_type(name, &self.object(name)).map(|()| self)
    }

    /// The same for an `array` that is, or is part of, the argument `name`.
    pub fn require_exact_type(&self, name: &str, array: &Object<'py>) -> PyResult<()> {
        let check = intern!(self.py(), "require_exact");
        arrays(self.py())?.call_method1(check, (name, array)).map(drop)
    }

    pub fn optional_source(&self, name: &'static str) -> PyResult<Option<Source<'_>>> {
        (!self.object(name).is_none()).then(|| self.source(name)).transpose()
    }

    fn keep(&self, name: &'static str, array: Borrowed<'py>) -> Strided {
        let strided = array.strided.clone();
        self.borrowed.borrow_mut().push((name, array));
        strided
    }

    /// The array `object`, called `name`, to fill. `None` if that would overwrite one of the arrays
    /// borrowed so far, as the inputs all are.
    pub fn target(&self, name: &'static str, object: &Object<'py>) -> PyResult<Option<Target<'_>>> {
        let array = Borrowed::new(name, object)?;
        let Strided { shape, strides, .. } = &array.strided;
        let repeats = !shape.contains(&0)
            && shape.iter().zip(strides).any(|(&side, &stride)| side > 1 && stride == 0);
        if !array.is_writable || repeats {
            return Err(PyValueError::new_err(format!(
                "`{name}` is read-only or broadcast, but must be writable"
            )));
        }
        for (_, other) in self.borrowed.borrow().iter() {
            if array.overlaps(other)? {
                return Ok(None);
            }
        }
        // SAFETY: as in `source`, and no other array of the call shares the memory.
        Ok(Some(unsafe { Target::from_strided(self.keep(name, array)) }))
    }

    /// Configures `operation` from the call's arguments, and runs it on the argument `input`.
    pub fn apply(
        &self,
        operation: impl Operation<Info: Send> + Keywords + Sync,
        input: &'static str,
    ) -> PyResult<Object<'py>> {
        Ok(self.run(&self.configure(operation)?, input)?.0)
    }

    /// Runs `operation` on the argument `input`, and gives its result and what it reports.
    pub fn run<O>(&self, operation: &O, input: &'static str) -> PyResult<(Object<'py>, O::Info)>
    where
        O: Operation<Info: Send> + Sync,
    {
        let source = self.source(input)?;
        self.run_one(input, operation.output(&source), |device, out| {
            operation.run_into(device, source, out)
        })
    }

    /// Has `work` fill the argument `out`, or else a new array of the kind of the argument `like`.
    pub fn run_one<R: Send>(
        &self,
        like: &str,
        spec: oxel::Result<Spec>,
        work: impl FnOnce(&Device, Target) -> oxel::Result<R> + Send,
    ) -> PyResult<(Object<'py>, R)> {
        let out = Some(self.object("out")).filter(|out| !out.is_none()).map(|out| vec![out]);
        let work = |device: &Device, mut targets: Vec<Target>| work(device, targets.remove(0));
        let (mut results, info) = self.fill(like, &[spec.map_err(exception)?], out, work)?;
        Ok((results.remove(0), info))
    }

    /// As [`run_one`](Self::run_one), with an array for each of `specs`.
    pub fn run_many(
        &self,
        like: &str,
        specs: oxel::Result<Vec<Spec>>,
        work: impl FnOnce(&Device, Vec<Target>) -> oxel::Result<()> + Send,
    ) -> PyResult<Vec<Object<'py>>> {
        let specs = specs.map_err(exception)?;
        let not_a_list = |_| {
            PyTypeError::new_err(format!("`out` must be a list or tuple of {} arrays", specs.len()))
        };
        let out: Option<Vec<Object>> = self.object("out").extract().map_err(not_a_list)?;
        if let Some(count) = out.as_ref().map(Vec::len).filter(|&count| count != specs.len()) {
            return Err(exception(oxel::Error::argument(
                "out",
                format!("{count} arrays"),
                specs.len(),
            )));
        }
        Ok(self.fill(like, &specs, out, work)?.0)
    }

    fn fill<R: Send>(
        &self,
        like: &str,
        specs: &[Spec],
        out: Option<Vec<Object<'py>>>,
        work: impl FnOnce(&Device, Vec<Target>) -> oxel::Result<R> + Send,
    ) -> PyResult<(Vec<Object<'py>>, R)> {
        let Some(out) = out else {
            let allocated = specs.iter().map(|spec| self.allocate(like, spec));
            let (results, targets) = allocated.collect::<PyResult<(_, Vec<_>)>>()?;
            return Ok((results, self.detached(|device| work(device, targets))?));
        };
        let (filled, targets): (Vec<_>, _) =
            out.iter().map(|array| self.out_or_stand_in(array)).collect::<PyResult<_>>()?;
        let info = self.detached(|device| work(device, targets))?;
        for (array, stand_in) in
            out.iter().zip(&filled).filter(|(array, stand_in)| !array.is(stand_in))
        {
            arrays(self.py())?.call_method1("copy_back", (array, stand_in))?;
        }
        Ok((out, info))
    }

    /// What to fill for the caller's `array`: itself, or one to copy into it afterwards.
    fn out_or_stand_in(&self, array: &Object<'py>) -> PyResult<(Object<'py>, Target<'_>)> {
        let mut filled = self.stand_in("out", array)?;
        loop {
            match self.target("out", &filled)? {
                Some(target) => return Ok((filled, target)),
                None => filled = arrays(self.py())?.call_method1("empty_like", (filled,))?,
            }
        }
    }

    /// A new array of the kind of the argument `like`, which is already borrowed.
    fn allocate(&self, like: &str, spec: &Spec) -> PyResult<(Object<'py>, Target<'_>)> {
        let gpu = (self.borrowed.borrow().iter())
            .find(|(name, _)| *name == like)
            .and_then(|(_, array)| array.strided.gpu.clone());
        let (object, array) = Borrowed::allocate(&self.object(like), spec, gpu)?;
        // SAFETY: the array is new, and lives as long as this call.
        Ok((object, unsafe { Target::from_strided(self.keep("out", array)) }))
    }

    /// `array` itself if oxel can write to it as it lies, and else an array to fill in its place.
    pub fn stand_in(&self, name: &str, array: &Object<'py>) -> PyResult<Object<'py>> {
        library(array)?.call_method1(intern!(self.py(), "stand_in"), (name, array))
    }

    /// The host array `values` as the same kind of array as the argument `like`, in its place.
    pub fn like(&self, like: &str, values: impl IntoPyObject<'py>) -> PyResult<Object<'py>> {
        let like = self.object(like);
        library(&like)?.call_method1("from_numpy", (like, values))
    }

    /// Runs `work` on the call's device, without the GIL and until Ctrl-C.
    pub fn detached<R: Send>(
        &self,
        work: impl FnOnce(&Device) -> oxel::Result<R> + Send,
    ) -> PyResult<R> {
        let device = self.object("device");
        let name = PyBackedStr::try_from(device.str()?)?;
        // Looking for an attribute that is missing costs an exception.
        let limit = match device.is_instance_of::<PyString>() {
            true => None,
            false => device.getattr_opt(intern!(self.py(), "memory_limit"))?,
        };
        let limit = limit.map_or(Ok(None), |bytes| Option::from_python("memory_limit", &bytes))?;
        let (signals, unordered) = (Signals::default(), self.unordered_streams());
        let progress = Some(self.object("progress")).filter(|callback| !callback.is_none());
        if let Some(value) = progress.as_ref().filter(|callback| !callback.is_callable()) {
            return Err(PyTypeError::new_err(format!(
                "`progress` is {value}, but must be a function"
            )));
        }
        let watcher = signals.watcher(progress.clone().map(Bound::unbind));
        let result = self.py().detach(|| {
            let mut device = name.parse::<Device>()?.with_progress(watcher);
            if let Some(bytes) = limit {
                device = device.with_memory_limit(bytes);
            }
            let synchronize = || unordered.iter().try_for_each(Gpu::synchronize);
            synchronize()?;
            let result = work(&device);
            synchronize().and(result)
        });
        let result =
            result.map_err(|error| signals.raised().unwrap_or_else(|| exception(error)))?;
        progress.map(|callback| callback.call1((1.0,))).transpose().map(|_| result)
    }

    /// Work on device arrays goes on their stream, and work on host arrays on the default one. If
    /// that makes more than one, nothing orders them but waiting for them all.
    fn unordered_streams(&self) -> Vec<Gpu> {
        let borrowed = self.borrowed.borrow();
        let holders = || borrowed.iter().map(|(_, array)| array.strided.gpu.as_ref());
        let streams = || holders().map(|gpu| gpu.map_or(0, Gpu::stream));
        if streams().min() == streams().max() {
            return Vec::new();
        }
        // SAFETY: 0 is the default stream.
        holders()
            .flatten()
            .flat_map(|gpu| [gpu.clone(), unsafe { gpu.clone().on_stream(0) }])
            .collect()
    }
}
