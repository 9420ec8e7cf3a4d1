//! Each method's own parameters, with their defaults and checks, one method a file.

mod custom;
mod diffusion4;
mod dtv;
mod fgp;
mod idle;
mod limits;
mod llt;
mod nonlinear;
mod pd;
mod rof;
mod sb;
mod tgv;

use super::{
    About, Info, Job, Method,
    method::{Solver, method},
};
use crate::{
    Result,
    error::{require_nonnegative, require_positive},
};
use kernels_gpu::regularise::{schemes, stopping::Rule};
use limits::{StepLimit, require_lipschitz};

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

/// The contrast that a scheme's small constants refer to. Where parameters follow the noise, so
/// does this, and the constants then scale with the data.
fn unit(job: &Job) -> f32 {
    const SIGMAS: f32 = 30.0;
    job.known_noise().filter(|&noise| noise > 0.0).map_or(1.0, |noise| SIGMAS * noise)
}
