use super::*;

method! {
    /// Total generalised variation, which keeps both edges and slopes. Its steps suit data from
    /// about 0 to 1, unless the noise is given or estimated: on other data, give that with a weight.
    Tgv(SecondOrder) = About::new("tgv", 1000, 0.0);
    /// What edges cost, as a multiple of the weight.
    alpha1: f32 = 1.0,
    /// What changes of slope cost, as a multiple of the weight.
    alpha0: f32 = 2.0,
    /// Its root divides each step. It is at least 6 for an image and 8 for a volume.
    lipschitz: f32 = 12.0,
}

impl Solver for SecondOrder {
    fn check(&self) -> Result<()> {
        require_nonnegative("alpha1", self.alpha1)?;
        require_nonnegative("alpha0", self.alpha0)?;
        require_positive("lipschitz", self.lipschitz)
    }

    fn check_stability(&self, _: Option<f32>, axes: usize) -> Result<()> {
        require_lipschitz(self.lipschitz, 2 * axes + 2, axes)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        // The steps suit data of contrast 1. Moving a factor from the weight to the alphas keeps
        // the objective, and gives the iterates of the data divided by that factor.
        let unit = job.unit();
        job.divide_weight(unit);
        job.run(schemes::tgv::Tgv::new(unit * self.alpha1, unit * self.alpha0, self.lipschitz))
    }
}
