use cuda_std::{kernel, math::sqrt, thread};

/// Anscombe's transform, after which photon counts have noise of about 1 at any brightness.
#[inline(always)]
pub fn anscombe(count: f32) -> f32 {
    2.0 * sqrt(count.max(0.0) + 0.375)
}

/// Writes the [`anscombe`] transform of `counts` to `out`.
///
/// # Safety
/// Both hold `len` values, and there is a thread for each.
#[kernel(threads = 256)]
pub unsafe fn stabilise(counts: *const f32, out: *mut f32, len: usize) {
    let index = thread::index_x();
    if index < len {
        // SAFETY: the index is inside both arrays, and no other thread has it.
        unsafe { *out.add(index) = anscombe(*counts.add(index)) };
    }
}
