//! Explicit steps that `f32` cannot round away.
//!
//! A step of less than half the spacing of `f32` would leave its sample where it is, for ever. So each
//! step also gets a *dither* of up to half that spacing, which differs from one iteration to the
//! next. A short step then moves its sample by one spacing in the right share of the iterations.

use super::stopping::Rule;
use cuda_std::math::fma;

const EXPONENT: u32 = 0x7f80_0000;

/// The length of an explicit method's time step.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TimeStep {
    length: f32,
    /// The descent that moves a sample of 1 by one spacing.
    descent_a_spacing: f32,
}

impl TimeStep {
    /// A step of this length.
    pub fn new(length: f32) -> Self {
        Self { length, descent_a_spacing: (f32::EPSILON / length).min(1.0) }
    }

    /// `iterate` after one step of `descent`, with this iteration's value from [`dithers`].
    #[inline(always)]
    pub fn take(&self, iterate: f32, descent: f32, dither: f32) -> f32 {
        let power_of_two = f32::from_bits(iterate.to_bits() & EXPONENT);
        fma(self.length, fma(dither * self.descent_a_spacing, power_of_two, descent), iterate)
    }
}

/// The dither of each iteration in turn, in spacings. They cover the range between -½ and ½ evenly,
/// and are largest where the stopping rule measures the step, so that it sees even a short one.
pub fn dithers() -> impl Iterator<Item = f32> {
    const STRATA: u32 = Rule::DISTANCE.interval;
    const GOLDEN_FRACTION: u32 = 0x9e37_79b9;
    (1..=u32::MAX).cycle().map(|iteration| {
        let stratum = (iteration % STRATA * 5 + STRATA - 1) % STRATA;
        let within = (iteration / STRATA).wrapping_mul(GOLDEN_FRACTION) as f32 / u32::MAX as f32;
        0.999 * ((stratum as f32 + within) / STRATA as f32 - 0.5)
    })
}
