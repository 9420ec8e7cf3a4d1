use super::*;

method! {
    /// Total variation by a primal-dual iteration, which needs less memory than [`FgpTv`]. Where
    /// `nonnegative` binds, it settles near the minimiser, whereas [`FgpTv`] reaches it.
    PdTv(Pd) = About::new("pd_tv", 500, 1e-4).with_maps();
    /// Isotropic TV takes a gradient's 2-norm. Anisotropic TV takes its 1-norm, which favours
    /// edges along the axes.
    isotropic: bool = true,
    /// Keeps the result at or above 0.
    nonnegative: bool = false,
    /// Divides the dual step. It is at least 4 for an image and 6 for a volume.
    lipschitz: f32 = 8.0,
}

impl Solver for Pd {
    fn check(&self) -> Result<()> {
        require_positive("lipschitz", self.lipschitz)
    }

    fn check_stability(&self, _: Option<f32>, axes: usize) -> Result<()> {
        require_lipschitz(self.lipschitz, 2 * axes, axes)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let floor = job.floor(self.nonnegative);
        if self.isotropic {
            job.run(schemes::pd::Pd::<true>::new(self.lipschitz, floor))
        } else {
            job.run(schemes::pd::Pd::<false>::new(self.lipschitz, floor))
        }
    }
}
