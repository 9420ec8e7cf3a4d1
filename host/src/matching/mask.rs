//! The weights of a template's pixels.

use crate::{Error, Result};
use ndarray::{ArrayD, Dimension};

/// Weights that are not all equal.
pub struct Mask {
    /// Each pixel's share of all weight, in row-major order.
    pub weights: Vec<f64>,
    /// The index of a greatest weight.
    pub heaviest: usize,
    /// The least share above 0.
    pub lightest: f64,
}

impl Mask {
    /// Checks `mask`. Equal weights give `None`, since they change no score.
    pub fn new(mask: &ArrayD<f64>) -> Result<Option<Self>> {
        let is_bad = |weight: &f64| !(weight.is_finite() && *weight >= 0.0);
        // Walking with indices is slow, so it waits until there is something to point at.
        if mask.iter().any(is_bad)
            && let Some((at, weight)) = mask.indexed_iter().find(|(_, weight)| is_bad(weight))
        {
            return Err(Error::argument(
                "mask",
                format!("{weight} at {:?}", at.slice()),
                "finite and at least 0",
            ));
        }
        let greatest = mask.iter().copied().fold(0.0, f64::max);
        if greatest == 0.0 {
            return Err(Error::argument("mask", "0 everywhere", "above 0 somewhere"));
        } else if mask.iter().all(|&weight| weight == greatest) {
            return Ok(None);
        }
        let mut weights: Vec<_> = mask.iter().map(|weight| weight / greatest).collect();
        let heaviest = weights.iter().position(|&weight| weight == 1.0).unwrap_or_default();
        let total = compensated_sum(&weights);
        weights.iter_mut().for_each(|weight| *weight /= total);
        let lightest = weights.iter().copied().filter(|&weight| weight > 0.0).fold(1.0, f64::min);
        Ok(Some(Self { weights, heaviest, lightest }))
    }
}

/// Kahan's sum. The shares must add up to 1 within a rounding, or a window's mean leaks into its variance.
fn compensated_sum(values: &[f64]) -> f64 {
    let step = |(sum, excess): (f64, f64), value: &f64| {
        let term = value - excess;
        (sum + term, (sum + term) - sum - term)
    };
    values.iter().fold((0.0, 0.0), step).0
}
