//! Checking every value of an array.

use cuda_std::{atomic, kernel, thread};

/// The values that one thread of [`flag_out_of_range`] looks at.
pub const CHECKED_PER_THREAD: usize = 8;

/// Whether `value` is finite and not below `least`.
#[inline(always)]
pub fn is_in_range(value: f32, least: f32) -> bool {
    value.is_finite() & (value >= least)
}

/// Sets `flag` if any value is NaN, infinite or below `least`.
///
/// # Safety
/// `values` holds `len` values, at least one, and there is a thread for every
/// [`CHECKED_PER_THREAD`] of them.
#[kernel(threads = 256)]
pub unsafe fn flag_out_of_range(values: *const f32, len: usize, least: f32, flag: *mut u32) {
    let threads = thread::grid_dim_x() as usize * thread::block_dim_x() as usize;
    let mut all_inside = true;
    // SAFETY: each index is below `len`.
    unsafe {
        for i in 0..CHECKED_PER_THREAD {
            let value = *values.add((thread::index_x() + i * threads).min(len - 1));
            all_inside &= is_in_range(value, least);
        }
        if !all_inside {
            atomic::atomic_store_relaxed_32_device(flag, 1);
        }
    }
}
