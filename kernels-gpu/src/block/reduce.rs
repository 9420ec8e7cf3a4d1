//! Reductions over a block.

use super::warp;
use cuda_std::{
    thread::{sync_threads, thread_idx_x},
    warp::{WARP_SIZE, WarpShuffleValue, lane_id},
};

/// Combines `value` over a block of `threads` threads, in a fixed order. A commutative `combine`
/// gives every thread the same result.
///
/// # Safety
/// Every thread makes the call, and `threads` is a power of two from 32 up. `scratch` is shared
/// memory for one `T` a warp, which nothing else uses from the barrier before the call to the
/// barrier after it.
#[inline(always)]
pub unsafe fn reduce<T: WarpShuffleValue>(
    value: T,
    threads: usize,
    scratch: *mut T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let warps = threads as u32 / WARP_SIZE;
    let in_warp = warp::reduce(value, &combine);
    // SAFETY: each warp has a slot, which is read only past the barrier that follows its write.
    let of_warp = unsafe {
        if lane_id() == 0 {
            *scratch.add((thread_idx_x() / WARP_SIZE) as usize) = in_warp;
        }
        sync_threads();
        *scratch.add((lane_id() % warps) as usize)
    };
    warp::reduce_runs(of_warp, warps, combine)
}
