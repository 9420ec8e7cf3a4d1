//! What happens to a caller's arrays before the first pass.

use cuda_std::{kernel, memory::load_wide, thread};

/// Whether `value` is finite and not below `least`.
#[inline(always)]
pub fn is_in_range(value: f32, least: f32) -> bool {
    (least <= value) & (value <= f32::MAX)
}

/// Sets `found` to 1 if any of `len` values is not [in range](is_in_range).
///
/// # Safety
/// `values` is aligned to 16 bytes, and there is a thread for every four of them.
#[kernel(threads = 256)]
pub unsafe fn find_out_of_range(values: *const f32, len: usize, least: f32, found: *mut u32) {
    let start = 4 * thread::index_x();
    // SAFETY: every read is below `len`.
    unsafe {
        let is_fine = if start + 4 <= len {
            let quad: [f32; 4] = load_wide(values.add(start).cast());
            quad.iter().fold(true, |is_fine, &value| is_fine & is_in_range(value, least))
        } else {
            (start..len).all(|index| is_in_range(*values.add(index), least))
        };
        if !is_fine {
            found.write(1);
        }
    }
}

/// Zeroes the last sample along the middle axis of an array of shape `[outer, side, inner]`.
///
/// # Safety
/// `values` holds that array, and there are at least `outer * inner` threads.
#[kernel(threads = 256)]
pub unsafe fn zero_last_face(values: *mut f32, outer: usize, side: usize, inner: usize) {
    let (run, offset) = (thread::index_x() / inner, thread::index_x() % inner);
    if run < outer {
        // SAFETY: the index lies in the array.
        unsafe { values.add((run * side + side - 1) * inner + offset).write(0.0) };
    }
}
