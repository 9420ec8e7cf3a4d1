//! A job that does not fit: its images go in groups, and one that is too large alone goes in slabs.

use super::Job;
use crate::{
    DType, Error, Result,
    array::{Source, Strided, region},
    device::Backend,
    regularise::{
        Weight, cpu, extent, gpu,
        plan::Problem,
        slabs::{self, Inputs, Parts},
    },
};
use kernels_gpu::regularise::{extent::Extent, scheme::Field, stopping::Verdict};
use std::ops::Range;

/// A scheme for each back end.
pub type Engines<'a> = (&'a dyn cpu::Stages, &'a dyn gpu::Sweeps);

impl<'a> Job<'a> {
    /// Solves in the fewest pieces that `backend` has room for.
    pub(super) fn solve_on(mut self, backend: &Backend, engines: Engines) -> Result<Vec<Verdict>> {
        let (arrays, state) = (self.arrays(), self.state_bytes(backend, engines));
        let outcome =
            backend.unless_too_large(&arrays, state, || self.solve_whole(backend, engines))?;
        outcome.or_else(|work| work.instead(|| self.solve_in_pieces(backend, engines)))
    }

    fn solve_in_pieces(mut self, backend: &Backend, engines: Engines) -> Result<Vec<Verdict>> {
        let extent =
            (self.problem.images == 1).then(|| extent::of_array(&self.image)).transpose()?;
        self.check_on_host(extent)?;
        self.problem.checks = false;
        if let Some(extent) = extent {
            let (given, axes, has_map) =
                (self.inputs(engines), self.solved_axes(), self.map().is_some());
            let Self { problem, out, layout, dual, .. } = self;
            let mut parts = parts(backend, engines, &problem, has_map, extent)?;
            let out = out.planar(&layout).with_axes(&axes);
            return Ok(vec![slabs::solve(backend, &mut *parts, &problem, &given, out, dual)?]);
        }
        let axis = self.layout.channel_axis.filter(|_| self.layout.frames == 1).unwrap_or(0);
        let (all, mut sides) = (region::whole(self.image.shape()), self.image.shape().to_vec());
        sides[axis] = sides[axis].div_ceil(2);
        let mut verdicts = Vec::new();
        for (index, half) in region::tiles(&all, &sides).enumerate() {
            verdicts.extend(self.part(&half)?.solve_on(&backend.stage(index, 2), engines)?);
        }
        Ok(verdicts)
    }

    /// The arrays that the job only reads, each with its field and its name.
    fn given(&self) -> impl Iterator<Item = (Field, &'static str, &Source<'a>)> {
        let map = self.map().map(|map| (Field::WEIGHT, "weight", map));
        let reference = self.reference.as_ref().map(|array| (Field::REFERENCE, "reference", array));
        [(Field::INPUT, "image", &self.image)].into_iter().chain(map).chain(reference)
    }

    /// Every array, as the engines take it.
    pub(super) fn arrays(&self) -> Vec<(Strided, DType)> {
        let out = self.out.as_source();
        let planar = self
            .given()
            .map(|(.., array)| array)
            .chain([&out])
            .map(|array| array.planar(&self.layout));
        let all = planar.chain(self.dual.as_ref().map(|dual| dual.as_source()));
        all.map(|array| (array.strided().clone(), DType::F32)).collect()
    }

    /// A GPU refuses what is too much, so there this is the least that the state takes. For the CPU
    /// it is the most.
    fn state_bytes(&self, backend: &Backend, (stages, _): Engines) -> usize {
        let copies = if backend.gpu().is_some() { 1 } else { 2 };
        self.image.len().saturating_mul(copies * stages.outline().state.count() * size_of::<f32>())
    }

    /// Says where an array has a value that is not allowed. The image's `extent` may spare a look at it.
    pub(super) fn check_on_host(&self, extent: Option<Extent>) -> Result<()> {
        if self.problem.checks {
            self.given().try_for_each(|(field, name, array)| match field {
                Field::INPUT if extent.is_some_and(|extent| extent.is_finite()) => Ok(()),
                Field::WEIGHT => check_map(name, array),
                _ => array.require_finite(name),
            })?;
            self.dual.iter().try_for_each(|dual| dual.as_source().require_finite("dual"))?;
            extent.into_iter().try_for_each(extent::require_workable)?;
        }
        Ok(())
    }

    /// The axes of a planar array that are the planes, rows and columns of its one image.
    pub(super) fn solved_axes(&self) -> [Option<usize>; 3] {
        slabs::solved_axes(&self.problem, self.image.shape().len() - self.layout.spatial.len())
    }

    /// The given arrays of a job with one image, as far as the scheme reads them.
    pub(super) fn inputs(&self, (stages, _): Engines) -> Inputs<'a> {
        let read = self.given().filter(|&(field, ..)| stages.outline().given(true).has(field));
        read.map(|(field, _, array)| {
            (field, array.planar(&self.layout).with_axes(&self.solved_axes()))
        })
        .collect()
    }

    /// The job for the whole images within `region`.
    fn part(&mut self, region: &[Range<usize>]) -> Result<Job<'_>> {
        let (image, axes) = (self.image.slice(region), self.layout.axes());
        let layout = axes.resolve("image", image.shape(), 2..=3)?;
        let map = self.map().map(|map| Weight::Map(map.slice(region)));
        let weight = map.or_else(|| self.weight.clone());
        Ok(Job {
            device: self.device,
            image,
            out: self.out.slice(region),
            dual: None,
            weight,
            reference: self.reference.as_ref().map(|reference| reference.slice(region)),
            axes,
            problem: Problem { images: layout.frames * layout.channels, ..self.problem.clone() },
            layout,
            floor: self.floor,
            info: Default::default(),
            errand: None,
        })
    }
}

/// Says where `map` is not finite, or else where it is negative.
fn check_map(name: &'static str, map: &Source) -> Result<()> {
    map.require_finite(name)?;
    map.find(|value| value < 0.0)?.map_or(Ok(()), |(_, at, value)| {
        Err(Error::argument(name, format!("{value} at {at:?}"), "at least 0"))
    })
}

/// The scheme, as the slab engine runs it on `backend` for an image of this `extent`.
pub(super) fn parts<'a>(
    backend: &'a Backend,
    (stages, sweeps): Engines<'a>,
    problem: &'a Problem,
    has_map: bool,
    extent: Extent,
) -> Result<Box<dyn Parts + 'a>> {
    let level = stages.outline().level(extent);
    Ok(match backend {
        Backend::Cpu(cpu) => Box::new(cpu::OnCpu::new(cpu, stages, problem, has_map, level)),
        Backend::Gpu(gpu) => Box::new(gpu::OnGpu::new(gpu, sweeps, problem, has_map, level)?),
    })
}
