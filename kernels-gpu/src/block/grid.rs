//! A barrier for all blocks of a launch.

use cuda_std::{
    atomic::{atomic_fetch_add_acqrel_u32_device, atomic_load_acquire_32_device},
    thread::{grid_dim_x, sync_threads, thread_idx_x},
};

/// Waits for every thread of the grid, and orders their memory accesses.
///
/// # Safety
/// The launch is cooperative and one-dimensional, and every thread makes the call. `arrivals` is a
/// word of global memory that was 0 at the launch, and this is call number `round` on it, from 1.
#[inline(always)]
pub unsafe fn sync_grid(arrivals: *mut u32, round: u32) {
    sync_threads();
    if thread_idx_x() == 0 {
        // SAFETY: the caller vouches for the word.
        unsafe {
            atomic_fetch_add_acqrel_u32_device(arrivals, 1);
            while atomic_load_acquire_32_device(arrivals) < round * grid_dim_x() {}
        }
    }
    sync_threads();
}
