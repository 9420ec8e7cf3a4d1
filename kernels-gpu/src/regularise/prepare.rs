//! What happens to a caller's arrays before the first pass.

use cuda_std::{kernel, thread};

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
