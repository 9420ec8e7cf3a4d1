//! The weights of a template's pixels.

use crate::{Error, Result};
use kernels_gpu::matching::moments::FLAT;
use ndarray::{ArrayD, Dimension};

/// How far a weight may be rounded, as a share of itself. No score then moves by more than that.
const WEIGHT_ERROR: f64 = 9e-5;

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

    /// The smallest whole numbers, below 2^24, that can stand for the weights of bytes. There are
    /// none if a weight is so light that bytes which differ could count as flat.
    pub fn whole_weights(&self) -> Option<Vec<u32>> {
        if self.lightest / 2.0 <= (255.0 * FLAT).powi(2) {
            return None;
        }
        let whole = |weight: f64, gain: f64| (weight * gain + 0.5) as u32;
        let misses = |weight: f64, gain: f64| {
            (f64::from(whole(weight, gain)) - weight * gain).abs() > WEIGHT_ERROR * weight * gain
        };
        // A weight that misses with one gain will with most, so it is tried first.
        let mut suspect = self.lightest;
        let greatest = (1..=0xff).chain([0xffff, 0xff_ffff]);
        let gain =
            greatest.map(|most| f64::from(most) / self.weights[self.heaviest]).find(|&gain| {
                let mut weights = [suspect].into_iter().chain(self.weights.iter().copied());
                weights
                    .find(|&weight| misses(weight, gain))
                    .map(|weight| suspect = weight)
                    .is_none()
            })?;
        Some(self.weights.iter().map(|&weight| whole(weight, gain)).collect())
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
