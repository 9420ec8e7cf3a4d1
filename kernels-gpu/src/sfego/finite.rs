//! The check of the input. A resize may skip pixels, so no later pass is sure to see them all.

use cuda_std::{atomic, kernel, thread};

/// The values that one thread looks at.
pub const PER_THREAD: usize = 8;

/// Sets `flag` if any value is NaN or infinite.
///
/// # Safety
/// `values` holds `len` values, and there is a thread for every [`PER_THREAD`] of them.
#[kernel(threads = 256)]
pub unsafe fn sfego_flag_not_finite(values: *const f32, len: usize, flag: *mut u32) {
    let threads = thread::grid_dim_x() as usize * thread::block_dim_x() as usize;
    let mut all_finite = true;
    // SAFETY: each index is below `len`.
    unsafe {
        for i in 0..PER_THREAD {
            all_finite &= (*values.add((thread::index_x() + i * threads).min(len - 1))).is_finite();
        }
        if !all_finite {
            atomic::atomic_store_relaxed_32_device(flag, 1);
        }
    }
}
