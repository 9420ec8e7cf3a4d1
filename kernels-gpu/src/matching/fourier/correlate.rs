//! The kernel that makes every pass of a correlation.

use super::{
    Arrays, Complex, Group, Pass,
    ends::Tile,
    passes::{Exchange, LEAST_POINTS, SHARED, THREADS},
};
use crate::matching::{range::Range, weighing::Weighing};
use cuda_std::{
    bits::opaque,
    kernel,
    memory::{load_wide, store_wide},
};

/// Where a pass gets its points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Inlet {
    /// The pass before.
    Points,
    /// A template's taps or weights.
    Taps,
    /// The distances of a tile's pixels from one of them.
    Pixels,
    /// The squares of those.
    Squares,
}

/// What a pass makes of its points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Outlet {
    /// The next pass's.
    Points,
    /// A spectrum that tiles are multiplied with.
    Filter,
    /// The means under a mask, which wait for the squares.
    Means,
    /// The variances under a mask, from the mean squares.
    Variances,
    /// The terms, from the covariances.
    Terms,
}

/// One launch. A pass that goes both ways multiplies by the filter between them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Step {
    /// Where the points come from.
    pub inlet: Inlet,
    /// The butterflies towards the spectrum, if any.
    pub forward: Pass,
    /// Those back from it, if any.
    pub inverse: Pass,
    /// Where the points go.
    pub outlet: Outlet,
}

/// Runs one pass on each tile of a group.
///
/// # Safety
/// The grid has a block for each `BLOCK_POINTS` of the group's rows. Each array that the step uses
/// has the size that [`Arrays`] gives, and holds what the steps before have left. `points` and `means`
/// cover the grid, and `filter` one row and at least a block. `doubts` is null in the first try, and
/// else has each tile's from [`find_doubts`](super::find_doubts).
#[kernel(threads = THREADS, blocks = 2, shared = SHARED)]
#[allow(clippy::too_many_arguments)]
pub unsafe fn correlate(
    step: Step,
    group: Group,
    arrays: Arrays,
    weighing: Weighing,
    points: *mut Complex,
    filter: *const Complex,
    means: *mut Complex,
    doubts: *const Range,
) {
    let (Step { forward, inverse, .. }, shared) = (step, Exchange::new());
    // SAFETY: the caller vouches for the arrays. Blocks own disjoint points, which they read before
    // a barrier and write after it, and all threads take the same branches.
    unsafe {
        arrays.assume_global();
        let mut held = match step.inlet {
            Inlet::Points => {
                let seats =
                    if forward.is_some() { forward.outer_seats() } else { inverse.inner_seats() };
                core::array::from_fn(|k| load_wide(seats.address(points, k)))
            }
            Inlet::Taps => Tile::new(&group, &arrays, forward).taps(),
            inlet => Tile::new(&group, &arrays, forward).pixels(doubts, inlet == Inlet::Squares),
        };
        if forward.is_some() {
            forward.run::<false>(shared, &mut held);
            if inverse.is_some() {
                let seats = forward.filter_seats();
                for k in 0..LEAST_POINTS {
                    held[k] = held[k] * load_wide(seats.address(filter, k)).conjugate();
                }
            }
        }
        if opaque(inverse.is_some().into()) > 0 {
            inverse.run::<true>(shared, &mut held);
        }
        let (array, seats) = match step.outlet {
            Outlet::Filter => (points, forward.filter_seats()),
            Outlet::Points if !inverse.is_some() => (points, forward.inner_seats()),
            Outlet::Points => (points, inverse.outer_seats()),
            Outlet::Means => (means, inverse.outer_seats()),
            Outlet::Variances | Outlet::Terms => {
                let (values, tile) = (shared.park(held), Tile::new(&group, &arrays, inverse));
                return tile.unfold(values, step.outlet, means, &weighing);
            }
        };
        for k in 0..LEAST_POINTS {
            store_wide(seats.address(array, k), held[k]);
        }
    }
}
