//! The arithmetic of non-local means, for one pair of pixels at a time.

use cuda_std::math::{fma, saturate};

/// 2 to this power rounds to 0.
pub const LEAST_LOG_WEIGHT: f32 = -150.0;

/// Scaled samples are held within this, so that no sum of squared differences overflows.
const SAMPLE_LIMIT: f32 = (1u64 << 50) as f32;

/// A pixel whose weights sum to less than this keeps its value.
const LEAST_WEIGHT: f32 = 1e-30;

/// How patch distances become weights, and weights a result.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Weighting {
    /// A power of two that samples are multiplied by. It makes an excess of 1 weigh nothing.
    pub scale: f32,
    /// The part of a patch distance that is put down to noise. The rest is the excess.
    pub allowance: f32,
    /// A weight's base-2 logarithm over its excess: [`LEAST_LOG_WEIGHT`] or below.
    pub slope: f32,
    /// The weight of a pixel in its own mean.
    pub centre_weight: f32,
}

impl Weighting {
    /// A sample in the unit that distances are measured in. NaN becomes an outlier, which is like
    /// nothing else and so gets weight 0.
    #[inline(always)]
    #[allow(clippy::manual_clamp)]
    pub fn scaled(&self, sample: f32) -> f32 {
        (sample * self.scale).min(SAMPLE_LIMIT).max(-SAMPLE_LIMIT)
    }

    /// The base-2 logarithm of the weight of two patches whose distance has this `excess`,
    /// less `penalty`.
    #[inline(always)]
    pub fn log_weight(&self, excess: f32, penalty: f32) -> f32 {
        fma(saturate(excess), self.slope, -penalty)
    }

    /// The base-2 logarithm of the weight of two patches that are `distance` apart.
    #[inline(always)]
    pub fn log_weight_at(&self, distance: f32) -> f32 {
        saturate(distance - self.allowance) * self.slope
    }

    /// The denoised `sample`, from the sum of its weights and of its weighted, scaled differences.
    #[inline(always)]
    pub fn denoised(&self, sample: f32, weight: f32, moment: f32) -> f32 {
        let weight = weight + self.centre_weight;
        if weight < LEAST_WEIGHT { sample } else { sample + moment / weight / self.scale }
    }
}

/// `sum` plus the square of `difference`.
#[inline(always)]
pub fn add_square(sum: f32, difference: f32) -> f32 {
    fma(difference, difference, sum)
}

/// `moment` plus the pull on a `sample` of a `neighbour` that has this `weight`.
#[inline(always)]
pub fn add_pull(moment: f32, sample: f32, weight: f32, neighbour: f32) -> f32 {
    fma(weight, neighbour - sample, moment)
}

/// Where `index` falls on an axis of `length` samples that is mirrored about its end samples.
#[inline(always)]
pub fn mirror(index: isize, length: usize) -> usize {
    let index = index.unsigned_abs();
    if index < length {
        return index;
    }
    let period = (2 * length - 2).max(1);
    (index % period).min(period - index % period)
}
