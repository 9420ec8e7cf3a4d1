use super::*;
use crate::regularise::extent;

method! {
    /// Directional total variation: [`FgpTv`] that spares the edges of a
    /// [`reference`](crate::regularise::Regulariser::reference) image.
    FgpDtv(Directional) = About { needs_reference: true, ..About::new("fgp_dtv", 500, 1e-4) };
    /// The reference's slope from which an edge counts. Without one, it is 0.2 of its range.
    eta: Option<f32> = None,
    /// Isotropic TV takes a gradient's 2-norm. Anisotropic TV takes its 1-norm, which favours
    /// edges along the axes.
    isotropic: bool = true,
    /// Keeps the result at or above 0.
    nonnegative: bool = false,
}

const SHARE_OF_RANGE: f32 = 0.2;

impl Solver for Directional {
    fn check(&self) -> Result<()> {
        require_positive("eta", self.eta)
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        let eta = match (self.eta, job.reference()) {
            (None, Some(reference)) => {
                let bounds = extent::of_numbers(reference)?.bounds();
                let [least, greatest] = bounds.map(|value| SHARE_OF_RANGE * value);
                (greatest - least).max(f32::MIN_POSITIVE)
            }
            (eta, _) => eta.unwrap_or_default(),
        };
        let (eta, floor) = (job.note("eta", eta), job.floor(self.nonnegative));
        job.run(schemes::dtv::FgpDtv::new(eta, self.isotropic, floor))
    }
}
