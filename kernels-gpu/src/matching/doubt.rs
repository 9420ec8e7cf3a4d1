//! What a correlation by transforms leaves unsettled in a tile, and whether to try again.
//!
//! A window is unsettled because it is faint beside the tile's largest values, so it holds none of
//! those. A second try that leaves out all values beyond the unsettled windows' own changes none of
//! them, and has far less noise.

use super::{range::Range, resolve::RESOLVED_TAPS};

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
    /// The windows of both.
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { count: self.count + other.count, values: self.values.join(other.values) }
    }
}

/// Whether a try on `windows` windows of `taps` taps beats resolving the `unsettled` ones, given how
/// many there were `before` the last try.
pub fn is_worth_a_try(unsettled: u64, before: Option<u64>, windows: usize, taps: usize) -> bool {
    unsettled > (RESOLVED_TAPS * windows / taps) as u64
        && before.is_none_or(|before| unsettled < before)
}
