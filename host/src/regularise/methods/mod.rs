//! Each method's own parameters, with their defaults and checks, one method a file.

mod custom;
mod diffusion4;
mod dtv;
mod fgp;
mod llt;
mod nonlinear;
mod pd;
mod rof;
mod sb;
mod tgv;

use super::{
    About, Info, Job, Method, Weight,
    method::{Solver, method},
};
use crate::{
    Result,
    error::{require, require_nonnegative},
};
use kernels_gpu::regularise::{schemes, stopping::Rule};

pub use {
    custom::*, diffusion4::*, dtv::*, fgp::*, llt::*, nonlinear::*, pd::*, rof::*, sb::*, tgv::*,
};

/// The methods that have a name, each with its defaults.
pub(super) fn all() -> Vec<Box<dyn Method>> {
    vec![
        Box::new(Fgp::default()),
        Box::new(Pd::default()),
        Box::new(Sb::default()),
        Box::new(Rof::default()),
        Box::new(Directional::default()),
        Box::new(SecondOrder::default()),
        Box::new(Llt::default()),
        Box::new(FourthOrder::default()),
        Box::new(Diffusion::default()),
    ]
}

/// The usual default of a weight or an edge, in standard deviations of the noise.
const SHARE_OF_NOISE: f32 = 0.6;

impl Job<'_> {
    /// Makes the weight `share` of the noise, unless one was given.
    fn weight_or_noise(&mut self, share: f32) -> Result<()> {
        self.default_weight(|job| Ok(share * job.noise()?))
    }

    /// Records and gives the value called `name`: the `given` one, or else `share` of the noise.
    fn given_or_noise(
        &mut self,
        name: &'static str,
        given: Option<f32>,
        share: f32,
    ) -> Result<f32> {
        let value = given.map_or_else(|| self.noise().map(|noise| share * noise), Ok)?;
        Ok(self.note(name, value))
    }

    /// The weight, once it is settled, unless it is a map.
    fn uniform_weight(&self) -> Option<f32> {
        self.weight().and_then(Weight::uniform)
    }
}

fn require_positive(name: &'static str, value: impl Into<Option<f32>>) -> Result<()> {
    let check =
        |value: f32| require(value.is_finite() && value > 0.0, name, value, "finite and above 0");
    value.into().map_or(Ok(()), check)
}

/// Fails if `lipschitz` is below `least`, which is the bound on `axes` axes.
fn require_lipschitz(lipschitz: f32, least: usize, axes: usize) -> Result<()> {
    let expected = format!("at least {least} in {axes}D");
    require(lipschitz >= least as f32, "lipschitz", lipschitz, &expected)
}

/// The longest stable step of an explicit method.
#[derive(Clone, Copy)]
struct StepLimit(f32);

impl StepLimit {
    /// No step may carry the iterate past the input.
    const WHOLE: f32 = 1.0;

    /// The limit for a smoothing term whose greatest eigenvalue is `stiffness`.
    fn new(stiffness: f64) -> Self {
        Self((2.0 / (1.0 + stiffness)) as f32)
    }

    fn or_default(self, step: Option<f32>) -> f32 {
        step.unwrap_or(self.0 / 4.0)
    }

    fn require(self, step: Option<f32>, axes: usize) -> Result<()> {
        let Some(step) = step else { return Ok(()) };
        Self::require_whole(step)?;
        let expected = format!("at most {} for these values in {axes}D", self.0);
        require(step <= self.0, "step", step, &expected)
    }

    fn require_whole(step: f32) -> Result<()> {
        require(step <= Self::WHOLE, "step", step, "at most 1")
    }
}
