use super::*;

method! {
    /// Fourth-order diffusion, which keeps slopes where total variation makes steps. Its weight has
    /// no unit, and is 0.8 by default.
    Diffusion4(FourthOrder) = About::new("diffusion4", 1000, 0.0);
    /// The slope above which smoothing weakens. Without one, it follows the noise.
    edge: Option<f32> = None,
    /// The time step. Without one, it is a quarter of the longest that is stable.
    step: Option<f32> = None,
}

impl FourthOrder {
    /// The weight when none is given.
    pub const WEIGHT: f32 = 0.8;

    fn step_limit(weight: Option<f32>, axes: usize) -> StepLimit {
        StepLimit::new((16 * axes * axes) as f64 * f64::from(weight.unwrap_or(Self::WEIGHT)))
    }
}

impl Solver for FourthOrder {
    fn check(&self) -> Result<()> {
        // An edge of 0 is what no noise leads to, so it waits until the noise is known.
        require_positive("edge", self.edge.filter(|&edge| edge != 0.0))?;
        require_positive("step", self.step)
    }

    fn check_stability(&self, weight: Option<f32>, axes: usize) -> Result<()> {
        Self::step_limit(weight, axes).require(self.step, axes)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.default_weight(|_| Ok(Self::WEIGHT))?;
        let edge = job.given_or_noise("edge", self.edge, SHARE_OF_NOISE)?;
        if !job.is_noiseless() {
            require_positive("edge", edge)?;
        }
        let step = Self::step_limit(job.uniform_weight(), job.axes()).or_default(self.step);
        let scheme = schemes::diffusion4::Diffusion4::new(job.note("step", step), edge, unit(&job));
        let has_no_effect = job.is_weightless() || edge == 0.0;
        job.run_unless(has_no_effect, scheme)
    }
}
