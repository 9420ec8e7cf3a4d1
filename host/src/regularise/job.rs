//! One call of a regulariser, from its checked arguments to an engine.

mod large;
mod rounds;
mod values;
mod whole;

pub use rounds::{Round, Rounds};

use super::{Info, Regulariser, Weight, cpu, gpu, plan::Problem, solved_axes};
use crate::{
    Axes, Device, Result,
    array::{Layout, Source, Target},
};
use kernels_gpu::regularise::{
    scheme::Field,
    stopping::{Rule, Verdict},
    sweep::Tuned,
};
use rounds::Errand;

/// The arguments of one call, for a [`Method`](super::Method) to complete and run.
pub struct Job<'a> {
    device: &'a Device,
    image: Source<'a>,
    out: Target<'a>,
    dual: Option<Target<'a>>,
    weight: Option<Weight<'a>>,
    reference: Option<Source<'a>>,
    axes: Axes,
    layout: Layout,
    problem: Problem,
    floor: f32,
    info: Info,
    errand: Option<Errand<'a>>,
}

impl<'a> Job<'a> {
    pub(super) fn new<M>(
        settings: &Regulariser<'a, M>,
        device: &'a Device,
        image: Source<'a>,
        out: Target<'a>,
    ) -> Result<Self> {
        let &Regulariser { iterations, tolerance, axes, check_finite, max_fused, .. } = settings;
        let layout = axes.resolve("image", image.shape(), 2..=3)?;
        let problem = Problem {
            images: layout.frames * layout.channels,
            axes: solved_axes(&layout),
            spatial: layout.spatial.clone(),
            weight: 0.0,
            iterations,
            // CCPi wants a change below the tolerance, and a hit is one that is not above it.
            tolerance: if settings.ccpi { tolerance.next_down().max(0.0) } else { tolerance },
            rule: if settings.ccpi { Rule::CCPI } else { Rule::DISTANCE },
            measures_last: check_finite || tolerance > 0.0,
            checks: check_finite,
            max_fused,
            warm: &[],
        };
        let values = settings.noise.map(|noise| ("noise", noise)).into_iter().collect();
        let info = Info { values, ..Info::default() };
        let (weight, floor) = (settings.weight.clone(), f32::NEG_INFINITY);
        Ok(Self {
            device,
            image,
            out,
            dual: None,
            weight,
            reference: settings.reference.clone(),
            axes,
            layout,
            problem,
            floor,
            info,
            errand: None,
        })
    }

    /// The job that starts its vector `fields` as `dual`, and leaves the first of them there.
    pub(super) fn warm(self, dual: Target<'a>, fields: &'static [Field]) -> Self {
        Self { dual: Some(dual), problem: Problem { warm: fields, ..self.problem }, ..self }
    }

    /// The number of axes that the scheme sees.
    pub(super) fn axes(&self) -> usize {
        self.problem.axes.len()
    }

    pub(super) fn weight(&self) -> Option<&Weight<'a>> {
        self.weight.as_ref()
    }

    fn map(&self) -> Option<&Source<'a>> {
        match &self.weight {
            Some(Weight::Map(map)) => Some(map),
            _ => None,
        }
    }

    pub(super) fn reference(&self) -> Option<&Source<'a>> {
        self.reference.as_ref()
    }

    pub(super) fn rule(&self) -> Rule {
        self.problem.rule
    }

    /// Whether the job asks for no iterations, or else its scheme `has_no_effect`. A run in blocks
    /// is never idle, since its scheduler deals with that.
    pub(super) fn is_idle(&self, has_no_effect: bool) -> bool {
        self.errand.is_none() && (has_no_effect || self.problem.iterations == 0)
    }

    /// Fills the output by `scheme`.
    pub(super) fn iterate<S: Tuned<2> + Tuned<3>>(mut self, scheme: S) -> Result<Info> {
        let info = std::mem::take(&mut self.info);
        let iterations = self.problem.iterations;
        let verdicts = self.solve(scheme)?;
        let measured = verdicts.iter().filter(|verdict| verdict.iterations > 0);
        let ran =
            |verdict: &Verdict| if verdict.stopped != 0 { verdict.iterations } else { iterations };
        Ok(Info {
            iterations: verdicts.iter().map(ran).max().unwrap_or(iterations),
            change: measured.map(|verdict| verdict.change).max_by(f32::total_cmp),
            converged: verdicts.iter().all(|verdict| verdict.stopped != 0),
            ..info
        })
    }

    /// Fills the output by one iteration of `scheme` with no weight, which counts as none.
    pub(super) fn idle<S: Tuned<2> + Tuned<3>>(
        mut self,
        has_no_effect: bool,
        scheme: S,
    ) -> Result<Info> {
        let converged = has_no_effect && self.problem.tolerance > 0.0;
        let info = Info { converged, ..std::mem::take(&mut self.info) };
        if self.problem.iterations == 0 {
            (self.dual, self.problem.warm) = (None, &[]);
        }
        self.problem = Problem {
            weight: 0.0,
            iterations: 1,
            tolerance: 0.0,
            measures_last: false,
            ..self.problem
        };
        self.solve(scheme).map(|_| info)
    }

    fn solve<S: Tuned<2> + Tuned<3>>(self, scheme: S) -> Result<Vec<Verdict>> {
        if self.axes() == 2 {
            self.solve_by(&cpu::Compiled::<S, 2>(scheme), &gpu::Compiled::<S, 2>(scheme))
        } else {
            self.solve_by(&cpu::Compiled::<S, 3>(scheme), &gpu::Compiled::<S, 3>(scheme))
        }
    }

    fn solve_by(
        mut self,
        stages: &dyn cpu::Stages,
        sweeps: &dyn gpu::Sweeps,
    ) -> Result<Vec<Verdict>> {
        if let Some(errand) = self.errand.take() {
            return errand(self, (stages, sweeps)).map(|()| Vec::new());
        }
        let cost = self.problem.cost(&stages.outline(), self.problem.likely_iterations());
        let backend = self.device.backend(&self.image, Some(&self.out), cost)?;
        self.solve_on(&backend, (stages, sweeps))
    }
}
