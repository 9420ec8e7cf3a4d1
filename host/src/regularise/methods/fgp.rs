use super::*;

method! {
    /// Total variation by fast gradient projection, which needs the fewest iterations.
    FgpTv(Fgp) = About::new("fgp_tv", 500, 1e-4).with_maps();
    /// Isotropic TV takes a gradient's 2-norm. Anisotropic TV takes its 1-norm, which favours
    /// edges along the axes.
    isotropic: bool = true,
    /// Keeps the result at or above 0.
    nonnegative: bool = false,
}

impl Solver for Fgp {
    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let floor = job.floor(self.nonnegative);
        if self.isotropic {
            job.run(schemes::fgp::Fgp::<true> { floor })
        } else {
            job.run(schemes::fgp::Fgp::<false> { floor })
        }
    }
}
