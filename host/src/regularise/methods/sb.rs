use super::*;

method! {
    /// Total variation by split Bregman iterations.
    SbTv(Sb) = About::new("sb_tv", 200, 1e-4);
    /// Isotropic TV takes a gradient's 2-norm. Anisotropic TV takes its 1-norm, which favours
    /// edges along the axes.
    isotropic: bool = true,
}

impl Solver for Sb {
    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let measures_second_sweep = job.rule() == Rule::CCPI;
        job.run(schemes::sb::Sb::new(self.isotropic, measures_second_sweep))
    }
}
