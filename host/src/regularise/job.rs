//! One call of a regulariser, from its checked arguments to an engine.

mod large;
mod rounds;
mod whole;

pub use rounds::{Round, Rounds};

use super::{Info, Regulariser, Weight, cpu, gpu, plan::Problem, solved_axes};
use crate::{
    Axes, Device, Result,
    array::{Layout, Source, Target},
    noise::EstimateNoise,
};
use kernels_gpu::regularise::{
    scheme::Field,
    schemes::fgp::{self, Fgp},
    stopping::{Rule, Verdict},
    sweep::Tuned,
};
use rounds::Errand;

/// The contrast that schemes take as their unit when parameters follow the noise, in standard
/// deviations. Their small constants then scale with the data.
const UNIT_IN_SIGMAS: f32 = 30.0;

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
        dual: Option<Target<'a>>,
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
            warm: warm_fields(dual.as_ref()),
        };
        let values = settings.noise.map(|noise| ("noise", noise)).into_iter().collect();
        let info = Info { values, ..Info::default() };
        let (weight, floor) = (settings.weight.clone(), f32::NEG_INFINITY);
        Ok(Self {
            device,
            image,
            out,
            dual,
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

    /// Takes the weight from `choose` if none was given.
    pub(super) fn default_weight(
        &mut self,
        choose: impl FnOnce(&mut Self) -> Result<f32>,
    ) -> Result<()> {
        if self.weight.is_none() {
            self.weight = Some(choose(self)?.into());
        }
        if let Some(Weight::Uniform(weight)) = self.weight {
            self.problem.weight = self.note("weight", weight);
        }
        Ok(())
    }

    /// Sets and gives the weight that the scheme sees, and not the one that is reported.
    pub(super) fn replace_weight(&mut self, weight: f32) -> f32 {
        self.problem.weight = weight;
        weight
    }

    /// The standard deviation of the noise, which is estimated once if it was not given.
    pub(super) fn noise(&mut self) -> Result<f32> {
        if let Some(noise) = self.info.value("noise") {
            return Ok(noise);
        }
        // A sample of the data is not worth an upload.
        let device = if self.image.gpu().is_some() { self.device } else { &Device::cpu() };
        let noise = EstimateNoise::new().axes(self.axes).run(device, self.image.clone())?;
        Ok(self.note("noise", noise))
    }

    /// The contrast that a scheme's small constants refer to.
    pub(super) fn unit(&self) -> f32 {
        let noise = self.info.value("noise").filter(|&noise| noise > 0.0);
        noise.map_or(1.0, |noise| UNIT_IN_SIGMAS * noise)
    }

    /// Whether the noise was given or estimated.
    pub(super) fn knows_noise(&self) -> bool {
        self.info.value("noise").is_some()
    }

    /// Whether the noise was given or estimated, and is 0.
    pub(super) fn is_noiseless(&self) -> bool {
        self.info.value("noise") == Some(0.0)
    }

    /// Whether the weight is the number 0.
    pub(super) fn is_weightless(&self) -> bool {
        self.info.value("weight") == Some(0.0)
    }

    /// Sets and gives the least value of the result.
    pub(super) fn floor(&mut self, nonnegative: bool) -> f32 {
        if nonnegative {
            self.floor = 0.0;
        }
        self.floor
    }

    /// Records a value that the run uses.
    pub(super) fn note(&mut self, name: &'static str, value: f32) -> f32 {
        self.info.values.push((name, value));
        value
    }

    /// Fills the output, by `scheme` unless the weight is 0.
    pub(super) fn run<S: Tuned<2> + Tuned<3>>(self, scheme: S) -> Result<Info> {
        let has_no_effect = self.is_weightless();
        self.run_unless(has_no_effect, scheme)
    }

    /// Fills the output by `scheme`, or with the input if that `has_no_effect`.
    pub(super) fn run_unless<S: Tuned<2> + Tuned<3>>(
        mut self,
        has_no_effect: bool,
        scheme: S,
    ) -> Result<Info> {
        let mut info = std::mem::take(&mut self.info);
        if self.errand.is_none() && (has_no_effect || self.problem.iterations == 0) {
            info.converged = has_no_effect && self.problem.tolerance > 0.0;
            return self.return_input().map(|()| info);
        }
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

    /// Fills the output with the input, raised to the floor. One iteration of FGP with no weight
    /// does that, and also zeroes a dual variable, as no weight requires.
    fn return_input(mut self) -> Result<()> {
        self.dual.take_if(|_| self.problem.iterations == 0);
        self.problem = Problem {
            weight: 0.0,
            iterations: 1,
            tolerance: 0.0,
            measures_last: false,
            warm: warm_fields(self.dual.as_ref()),
            ..self.problem
        };
        let scheme = Fgp::<true> { floor: self.floor };
        self.solve(scheme).map(drop)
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
        let cost = self.problem.cost(self.problem.iterations);
        let backend = self.device.backend(&self.image, Some(&self.out), cost)?;
        self.solve_on(&backend, (stages, sweeps))
    }
}

/// Only FGP takes a dual variable.
fn warm_fields(dual: Option<&Target>) -> &'static [Field] {
    dual.map_or(&[], |_| &[fgp::DUAL, fgp::EXTRAPOLATED])
}
