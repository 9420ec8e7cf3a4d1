//! A regulariser from a scheme that another crate defines.

use super::*;
use crate::{
    Error,
    regularise::{Parameter, Regulariser},
};
use kernels_gpu::regularise::{audit::audit, scheme::Scheme, sweep::Tuned};
use std::fmt::Debug;

/// The [`Method`] of [`Regulariser::custom`].
#[derive(Clone, Copy, Debug)]
pub struct Custom<S>(S);

impl<S: Tuned<2> + Tuned<3> + Debug + Send> Regulariser<'_, Custom<S>> {
    /// Runs a scheme of your own, as docs/writing-kernels.md shows. Its weight is a number, and by
    /// default that of [`FgpTv`], as are its iterations and tolerance.
    pub fn custom(scheme: S) -> Self {
        Self::of(Custom(scheme))
    }
}

impl<S: Tuned<2> + Tuned<3> + Debug + Send> Method for Custom<S> {
    fn about(&self) -> About {
        let About { iterations, tolerance, .. } = Fgp::default().about();
        let needs_reference = <S as Scheme<2>>::HAS_REFERENCE || <S as Scheme<3>>::HAS_REFERENCE;
        About { needs_reference, ..About::new("a custom scheme", iterations, tolerance) }
    }

    fn parameters(&mut self) -> Vec<Parameter<'_>> {
        Vec::new()
    }

    fn solver(&self) -> &dyn Solver {
        self
    }
}

impl<S: Tuned<2> + Tuned<3>> Solver for Custom<S> {
    /// The engines trust a scheme's declarations, and would give wrong numbers if they were false.
    fn check(&self) -> Result<()> {
        audit::<S, 2>(&self.0).and(audit::<S, 3>(&self.0)).map_err(|fault| {
            Error::argument("scheme", format!("one whose {fault}"), "true to its `STAGES`")
        })
    }

    fn solve(&self, mut job: Job) -> Result<Info> {
        job.weight_or_noise(SHARE_OF_NOISE)?;
        job.run(self.0)
    }
}
