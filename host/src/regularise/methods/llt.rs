use super::*;

method! {
    /// Total variation and second differences together, by explicit descent.
    LltRof(Llt) = About::new("llt_rof", 4000, 0.0);
    /// The weight of the second differences. Without one, it follows the noise.
    llt_weight: Option<f32> = None,
    /// The time step, above 0 and at most 1.
    step: f32 = 0.001,
}

impl Solver for Llt {
    fn check(&self) -> Result<()> {
        require_nonnegative("llt_weight", self.llt_weight.unwrap_or_default())?;
        require_positive("step", self.step)
    }

    fn check_stability(&self, _: Option<f32>, _: usize) -> Result<()> {
        StepLimit::require_whole(self.step)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(0.3)?;
        let llt_weight = job.given_or_noise("llt_weight", self.llt_weight, 0.255)?;
        let scheme = schemes::llt::LltRof::new(job.note("step", self.step), llt_weight, unit(&job));
        let has_no_effect = job.is_weightless() && llt_weight == 0.0;
        job.run_unless(has_no_effect, scheme)
    }
}
