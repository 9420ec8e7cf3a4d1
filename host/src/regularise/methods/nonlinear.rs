use super::*;
use schemes::nonlinear::{Clipped, Damped, Nonlinear, Penalty as Flux};
use strum::{Display, EnumString, VariantNames};

method! {
    /// Diffusion that a [`Penalty`] holds back at edges. Its weight is in the image's units with
    /// either of Huber's penalties, and otherwise has none.
    NonlinearDiffusion(Diffusion) = About::new("nonlinear_diffusion", 200, 0.0);
    /// The difference at which the penalty sets in; 0 is linear. Without one, it follows the noise.
    edge: Option<f32> = None,
    /// How the flow between neighbours follows their difference.
    penalty: Penalty = Penalty::Huber,
    /// The time step. Without one, it is a quarter of the longest that is stable.
    step: Option<f32> = None,
}

/// How the flow between two neighbours follows their difference z, where k is the edge over √2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Penalty {
    /// z/k, clamped to [-1, 1].
    Huber,
    /// z/(1 + z²/k²).
    PeronaMalik,
    /// z (1 - z²/k²)² up to k, and none beyond.
    Tukey,
    /// z up to k, and none beyond.
    Threshold,
    /// Huber's up to 2k, and none beyond.
    TruncatedHuber,
    /// z, which blurs edges.
    Linear,
}

impl Penalty {
    /// The default weight and edge. The edge counts standard deviations of the noise, and so does
    /// a weight that has a unit.
    fn defaults(self) -> [f32; 2] {
        match self {
            Self::Huber => [SHARE_OF_NOISE, 0.51],
            Self::PeronaMalik => [2.0, 1.5],
            Self::Tukey => [2.0, 6.0],
            Self::Threshold => [2.0, 4.0],
            Self::TruncatedHuber => [1.5, 2.0],
            Self::Linear => [0.25, 0.0],
        }
    }

    fn has_unit(self) -> bool {
        matches!(self, Self::Huber | Self::TruncatedHuber)
    }

    fn with_edge(self, edge: f32) -> Self {
        if edge == 0.0 { Self::Linear } else { self }
    }

    fn step_limit(self, weight: f32, edge: f32, axes: usize) -> StepLimit {
        let slope =
            if self.with_edge(edge).has_unit() { Clipped::huber(edge).slope() } else { 1.0 };
        StepLimit::new((4 * axes) as f64 * f64::from(weight) * f64::from(slope))
    }
}

impl Solver for Diffusion {
    fn check(&self) -> Result<()> {
        require_nonnegative("edge", self.edge.unwrap_or_default())?;
        require_positive("step", self.step)
    }

    fn check_stability(&self, weight: Option<f32>, axes: usize) -> Result<()> {
        // Until the noise is known, a weight of 0 gives the limit that holds in any case.
        let edge = self.edge.or((!self.penalty.has_unit()).then_some(0.0));
        let (weight, edge) = weight.zip(edge).unwrap_or_default();
        self.penalty.step_limit(weight, edge, axes).require(self.step, axes)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        let follows_noise = job.weight().is_none() || self.edge.is_none();
        let penalty = self.edge.map_or(self.penalty, |edge| self.penalty.with_edge(edge));
        let [weight, share] = penalty.defaults();
        job.default_weight(|job| {
            Ok(if penalty.has_unit() { weight * job.noise()? } else { weight })
        })?;
        let edge = match penalty {
            Penalty::Linear => job.note("edge", 0.0),
            _ => job.given_or_noise("edge", self.edge, share)?,
        };
        let limit = penalty.step_limit(job.uniform_weight().unwrap_or_default(), edge, job.axes());
        // Without noise every difference is an edge, which is the opposite of linear diffusion.
        let is_all_edges = job.is_noiseless() && edge == 0.0 && self.penalty != Penalty::Linear;
        if follows_noise && !is_all_edges {
            limit.require(self.step, job.axes())?;
        }
        let step = job.note("step", limit.or_default(self.step));
        match penalty {
            _ if is_all_edges => job.run_unless(true, Nonlinear::new(step, Clipped::linear())),
            Penalty::Huber => job.run(Nonlinear::new(step, Clipped::huber(edge))),
            Penalty::PeronaMalik => job.run(Nonlinear::new(step, Damped::perona_malik(edge))),
            Penalty::Tukey => job.run(Nonlinear::new(step, Damped::tukey(edge))),
            Penalty::Threshold => job.run(Nonlinear::new(step, Clipped::threshold(edge))),
            Penalty::TruncatedHuber => {
                job.run(Nonlinear::new(step, Clipped::truncated_huber(edge)))
            }
            Penalty::Linear => job.run(Nonlinear::new(step, Clipped::linear())),
        }
    }
}
