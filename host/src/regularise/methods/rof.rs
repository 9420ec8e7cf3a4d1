use super::*;

method! {
    /// Total variation by explicit descent. It settles after about `4 / step` iterations.
    RofTv(Rof) = About::new("rof_tv", 4000, 0.0).with_maps();
    /// The time step, above 0 and at most 1.
    step: f32 = 0.001,
}

impl Solver for Rof {
    fn check(&self) -> Result<()> {
        require_positive("step", self.step)
    }

    fn check_stability(&self, _: Option<f32>, _: usize) -> Result<()> {
        StepLimit::require_whole(self.step)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let scheme = schemes::rof::Rof::new(job.note("step", self.step), unit(&job));
        job.run(scheme)
    }
}
