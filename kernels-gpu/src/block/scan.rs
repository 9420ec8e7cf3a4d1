//! Prefix sums over a block.

use super::warp;
use core::ops::{Add, Sub};
use cuda_std::{
    thread::{block_dim_x, sync_threads, thread_idx_x},
    warp::{WARP_SIZE, WarpShuffleValue, lane_id},
};

/// A number that can be summed across threads. Its default is zero.
pub trait Summand: WarpShuffleValue + Default + Add<Output = Self> + Sub<Output = Self> {}

impl<T: WarpShuffleValue + Default + Add<Output = T> + Sub<Output = T>> Summand for T {}

/// What [`exclusive_sum`] gives each thread.
#[derive(Clone, Copy, Debug)]
pub struct Scanned<T> {
    /// The sum over the threads of lower index.
    pub before: T,
    /// The sum over the block.
    pub total: T,
}

/// Sums `value` over the block, in thread order. It is exact for integers.
///
/// # Safety
/// Every thread of a block of whole warps makes the call. `scratch` is shared memory for one `T` a
/// warp, which nothing else uses from the barrier before the call to the barrier after it.
#[inline(always)]
pub unsafe fn exclusive_sum<T: Summand>(value: T, scratch: *mut T) -> Scanned<T> {
    let (lane, own_warp, warps) =
        (lane_id(), thread_idx_x() / WARP_SIZE, block_dim_x() / WARP_SIZE);
    let in_warp = warp::inclusive_sum(value);
    // SAFETY: each warp has a slot, which is read only past the barrier that follows its write.
    let of_warp = unsafe {
        if lane == WARP_SIZE - 1 {
            *scratch.add(own_warp as usize) = in_warp;
        }
        sync_threads();
        if lane < warps { *scratch.add(lane as usize) } else { T::default() }
    };
    let through_warp = warp::inclusive_sum(of_warp);
    Scanned {
        before: warp::shuffle(through_warp - of_warp, own_warp) + (in_warp - value),
        total: warp::shuffle(through_warp, WARP_SIZE - 1),
    }
}
