//! The checks that several methods share.

use crate::{Result, error::require};

/// Fails if `lipschitz` is below `least`, which is the bound on `axes` axes.
pub fn require_lipschitz(lipschitz: f32, least: usize, axes: usize) -> Result<()> {
    let expected = format!("at least {least} in {axes}D");
    require(lipschitz >= least as f32, "lipschitz", lipschitz, &expected)
}

/// The longest stable step of an explicit method.
#[derive(Clone, Copy)]
pub struct StepLimit(f32);

impl StepLimit {
    /// No step may carry the iterate past the input.
    const WHOLE: f32 = 1.0;

    /// The limit for a smoothing term whose greatest eigenvalue is `stiffness`.
    pub fn new(stiffness: f64) -> Self {
        Self((2.0 / (1.0 + stiffness)) as f32)
    }

    pub fn or_default(self, step: Option<f32>) -> f32 {
        step.unwrap_or(self.0 / 4.0)
    }

    pub fn require(self, step: Option<f32>, axes: usize) -> Result<()> {
        let Some(step) = step else { return Ok(()) };
        Self::require_whole(step)?;
        let expected = format!("at most {} for these values in {axes}D", self.0);
        require(step <= self.0, "step", step, &expected)
    }

    pub fn require_whole(step: f32) -> Result<()> {
        require(step <= Self::WHOLE, "step", step, "at most 1")
    }
}
