use super::*;
use std::ops::RangeInclusive;

method! {
    /// Total generalised variation, which keeps both edges and slopes.
    Tgv(SecondOrder) = About::new("tgv", 1000, 0.0);
    /// What edges cost, as a multiple of the weight.
    alpha1: f32 = 1.0,
    /// What changes of slope cost, as a multiple of the weight.
    alpha0: f32 = 2.0,
    /// Its root divides each step. It is at least 6 for an image and 8 for a volume.
    lipschitz: f32 = 12.0,
}

/// The weight at which the iteration converges soonest, on data of any scale.
const BEST_WEIGHT: f32 = 0.3;
/// Given weights that the iteration takes as they are, as in the textbook. They suit data from 0 to 1.
const PLAIN_WEIGHTS: RangeInclusive<f32> = 0.01..=2.0;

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
        let weight = job.uniform_weight().unwrap_or_default();
        let is_plain = job.rule() == Rule::CCPI
            || (job.known_noise().is_none() && PLAIN_WEIGHTS.contains(&weight));
        // Moving a factor from the weight to the alphas keeps the objective, and rebalances the steps.
        let factor = if is_plain { 1.0 } else { weight / job.replace_weight(BEST_WEIGHT) };
        job.run(schemes::tgv::Tgv::new(factor * self.alpha1, factor * self.alpha0, self.lipschitz))
    }
}
