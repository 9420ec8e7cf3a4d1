//! What a correlation by transforms leaves unsettled in a tile, and whether to try again.
//!
//! A window is unsettled because it is faint beside the tile's largest values, so it holds none of
//! those. A second try that leaves out all values beyond the unsettled windows' own changes none of
//! them, and has far less noise.

use super::{moments::Moments, range::Range, resolve::RESOLVED_TAPS};
use cuda_std::math::sqrt_f64;

/// The most tries. Without a mask each gains ten bits, so these cover all of `f32`.
pub const MOST_TRIES: usize = 32;

/// The unsettled windows of a tile. The default is none.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Doubt {
    /// How many there are.
    pub count: u64,
    /// Holds every pixel that counts in them.
    pub values: Range,
}

impl Doubt {
    /// One window, whose variance may be too small by `error`. No weight above 0 is below `lightest`.
    #[inline(always)]
    pub fn of(window: Moments, error: f64, lightest: f64) -> Self {
        let reach = 1.01 * sqrt_f64((window.variance.max(0.0) + error) / lightest);
        Self {
            count: 1,
            values: Range::of((window.mean - reach) as f32)
                .join(Range::of((window.mean + reach) as f32)),
        }
    }

    /// The windows of both.
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { count: self.count + other.count, values: self.values.join(other.values) }
    }

    /// What the next try reads in place of `pixel`: the same, if an unsettled window may hold it.
    #[inline(always)]
    pub fn narrow(&self, pixel: f32) -> f32 {
        let (low, high) = (self.values.low() as f32, self.values.high() as f32);
        if low <= pixel && pixel <= high { pixel } else { 0.0_f32.max(low).min(high) }
    }

    /// Whether a try on `windows` windows of `taps` taps beats resolving these, given the try `before`.
    pub fn is_worth_a_try(&self, before: Option<&Self>, windows: usize, taps: usize) -> bool {
        self.count > (RESOLVED_TAPS * windows / taps) as u64
            && before.is_none_or(|before| self.count < before.count)
    }
}
