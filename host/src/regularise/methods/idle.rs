//! The way out for a run that has nothing to do.

use super::*;
use kernels_gpu::regularise::sweep::Tuned;

impl Job<'_> {
    /// Fills the output, by `scheme` unless the weight is 0.
    pub(super) fn run<S: Tuned<2> + Tuned<3>>(self, scheme: S) -> Result<Info> {
        let has_no_effect = self.is_weightless();
        self.run_unless(has_no_effect, scheme)
    }

    /// Fills the output by `scheme`, or with the input if that `has_no_effect`.
    pub(super) fn run_unless<S: Tuned<2> + Tuned<3>>(
        mut self,
        has_no_effect: bool,
        scheme: S,
    ) -> Result<Info> {
        if !self.is_idle(has_no_effect) {
            return self.iterate(scheme);
        }
        // FGP's first iterate is the input, raised to the floor. With no weight it also zeroes a dual.
        let floor = self.floor(false);
        self.idle(has_no_effect, schemes::fgp::Fgp::<true> { floor })
    }
}
