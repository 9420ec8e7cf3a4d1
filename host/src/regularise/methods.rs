//! Each method's own parameters, with their defaults and checks.

use super::{Info, Job, Method, Regulariser, Weight};
use crate::{Error, Result, error::require};
use kernels_gpu::regularise::schemes::{diffusion4, fgp, pd, rof};

/// A default weight or edge, in standard deviations of the noise.
const SHARE_OF_NOISE: f32 = 0.6;

/// Total variation by explicit descent. It settles after about `4 / step` iterations.
pub type RofTv<'a> = Regulariser<'a, Rof>;
/// Total variation by fast gradient projection, which needs the fewest iterations.
pub type FgpTv<'a> = Regulariser<'a, Fgp>;
/// Total variation by a primal-dual iteration, which needs less memory than [`FgpTv`].
pub type PdTv<'a> = Regulariser<'a, Pd>;
/// Fourth-order diffusion, which keeps slopes where total variation makes steps. Its weight has no
/// unit, is 0.8 by default and cannot be a map.
pub type Diffusion4<'a> = Regulariser<'a, FourthOrder>;

/// Declares a method's parameters with their defaults, and gives its [`Regulariser`] their setters.
macro_rules! parameters {
    ($(#[$about:meta])* $method:ident {
        $($(#[$doc:meta])* $name:ident: $type:ty = $default:expr,)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub struct $method {
            $($(#[$doc])* pub $name: $type,)*
        }

        impl Default for $method {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Regulariser<'_, $method> {$(
            $(#[$doc])*
            #[must_use]
            pub fn $name(mut self, value: impl Into<$type>) -> Self {
                self.method.$name = value.into();
                self
            }
        )*}
    };
}

parameters! {
    /// The parameters of [`RofTv`].
    Rof {
        /// The time step, above 0 and at most 1.
        step: f32 = 0.001,
    }
}

impl Method for Rof {
    const ITERATIONS: u32 = 4000;
    const TOLERANCE: f32 = 0.0;

    fn check(&self, _: Option<&Weight>, _: usize) -> Result<()> {
        require_step(self.step)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.default_weight(|job| Ok(SHARE_OF_NOISE * job.noise()?))?;
        let scheme = rof::Rof::new(job.note("step", self.step), job.unit());
        job.run(scheme)
    }
}

parameters! {
    /// The parameters of [`FgpTv`].
    Fgp {
        /// Whether a gradient's size is its 2-norm. The 1-norm favours edges along the axes.
        isotropic: bool = true,
        /// Whether the result may not be negative.
        nonnegative: bool = false,
    }
}

impl Method for Fgp {
    const ITERATIONS: u32 = 500;
    const TOLERANCE: f32 = 1e-4;

    fn check(&self, _: Option<&Weight>, _: usize) -> Result<()> {
        Ok(())
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.default_weight(|job| Ok(SHARE_OF_NOISE * job.noise()?))?;
        let floor = job.floor(self.nonnegative);
        if self.isotropic {
            job.run(fgp::Fgp::<true> { floor })
        } else {
            job.run(fgp::Fgp::<false> { floor })
        }
    }
}

parameters! {
    /// The parameters of [`PdTv`].
    Pd {
        /// Whether a gradient's size is its 2-norm. The 1-norm favours edges along the axes.
        isotropic: bool = true,
        /// Whether the result may not be negative. Where that binds, the iteration settles near the
        /// minimiser, whereas [`FgpTv`] reaches it.
        nonnegative: bool = false,
        /// Divides the dual step. It is at least 4 for an image and 6 for a volume.
        lipschitz: f32 = 8.0,
    }
}

impl Method for Pd {
    const ITERATIONS: u32 = 500;
    const TOLERANCE: f32 = 1e-4;

    fn check(&self, _: Option<&Weight>, axes: usize) -> Result<()> {
        let is_stable = self.lipschitz.is_finite() && self.lipschitz >= (2 * axes) as f32;
        require(
            is_stable,
            "lipschitz",
            self.lipschitz,
            &format!("finite and at least {} in {axes}D", 2 * axes),
        )
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.default_weight(|job| Ok(SHARE_OF_NOISE * job.noise()?))?;
        let floor = job.floor(self.nonnegative);
        if self.isotropic {
            job.run(pd::Pd::<true>::new(self.lipschitz, floor))
        } else {
            job.run(pd::Pd::<false>::new(self.lipschitz, floor))
        }
    }
}

parameters! {
    /// The parameters of [`Diffusion4`].
    FourthOrder {
        /// The slope above which smoothing weakens. Without one, it follows the noise.
        edge: Option<f32> = None,
        /// The time step, at most `2 / (1 + 16 * axes^2 * weight)`. Without one, a quarter of that.
        step: Option<f32> = None,
    }
}

impl FourthOrder {
    /// The weight when none is given.
    pub const WEIGHT: f32 = 0.8;

    /// The longest stable step.
    fn step_limit(weight: Option<&Weight>, axes: usize) -> Result<f32> {
        let weight = match weight {
            None => Self::WEIGHT,
            Some(&Weight::Uniform(weight)) => weight,
            Some(Weight::Map(_)) => {
                return Err(Error::argument("weight", "a map", "a number for diffusion4"));
            }
        };
        Ok((2.0 / (1.0 + (16 * axes * axes) as f64 * f64::from(weight))) as f32)
    }
}

impl Method for FourthOrder {
    const ITERATIONS: u32 = 1000;
    const TOLERANCE: f32 = 0.0;

    fn check(&self, weight: Option<&Weight>, axes: usize) -> Result<()> {
        let limit = Self::step_limit(weight, axes)?;
        if let Some(step) = self.step {
            require_step(step)?;
            require(
                step <= limit,
                "step",
                step,
                &format!("at most {limit} for this weight in {axes}D"),
            )?;
        }
        let check_edge =
            |edge: f32| require(edge.is_finite() && edge > 0.0, "edge", edge, "finite and above 0");
        self.edge.map_or(Ok(()), check_edge)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.default_weight(|_| Ok(Self::WEIGHT))?;
        let edge = match self.edge {
            Some(edge) => edge,
            None => SHARE_OF_NOISE * job.noise()?,
        };
        let step = self.step.unwrap_or(Self::step_limit(job.weight(), job.axes())? / 4.0);
        let (edge, step) = (job.note("edge", edge), job.note("step", step));
        let scheme = diffusion4::Diffusion4::new(step, edge, job.unit());
        job.run(scheme)
    }
}

fn require_step(step: f32) -> Result<()> {
    require(step > 0.0 && step <= 1.0, "step", step, "above 0 and at most 1")
}
