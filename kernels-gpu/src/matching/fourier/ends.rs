//! What the two ends of a correlation share: their arrays, and a thread's place in its tile.

use super::{
    Group, Pass,
    passes::{LEAST_POINTS, Seats},
};
use crate::matching::{report::Report, samples::Samples, term::Terms, variance::Variance};
use cuda_std::memory::assume_global;

/// What the values of a tile are measured from. It starts as zeros in each try.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Origin {
    /// The pixel in the tile's middle.
    pub(super) pivot: f32,
    /// The high half of the greatest distance from it, as an `f64`.
    pub(super) radius: u32,
}

/// What the ends of one channel's correlation read and write. No pointer is null.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arrays {
    /// The pixels of all frames.
    pub image: Samples,
    /// A tap or a weight for each pixel of the template.
    pub taps: *const f64,
    /// One for each tile of the search.
    pub origins: *mut Origin,
    /// One for each window, as [`Weighing`](crate::matching::weighing::Weighing) gives them.
    pub variances: *mut Variance,
    /// One for each window.
    pub terms: Terms,
    /// What the host must see to.
    pub report: *mut Report,
}

impl Arrays {
    /// # Safety
    /// The arrays are in global memory.
    #[inline(always)]
    pub(super) unsafe fn assume_global(&self) {
        // SAFETY: the caller's condition.
        unsafe {
            assume_global(self.taps);
            assume_global(self.origins);
        }
    }
}

/// One number for each point of a thread: their real parts, or their imaginary ones.
pub(super) type Half<T> = [T; LEAST_POINTS];

/// A thread's share of its tile, in the first or the last pass.
///
/// The unsafe methods share their conditions: all threads make the call, with the arrays that
/// [`correlate`](super::correlate) asks for.
pub(super) struct Tile<'a> {
    pub group: &'a Group,
    pub arrays: &'a Arrays,
    pub pass: Pass,
    pub seats: Seats,
    /// Its number in the search. Rows past the group's last repeat that.
    pub number: usize,
    pub is_in_group: bool,
    /// The index in the tile of the first point.
    pub first: u32,
}

impl<'a> Tile<'a> {
    #[inline(always)]
    pub fn new(group: &'a Group, arrays: &'a Arrays, pass: Pass) -> Self {
        let seats = pass.outer_seats();
        let (row, first) = pass.split(seats.first);
        let (number, is_in_group) = (group.first + row.min(group.count - 1), row < group.count);
        Self { group, arrays, pass, seats, number, is_in_group, first }
    }
}
