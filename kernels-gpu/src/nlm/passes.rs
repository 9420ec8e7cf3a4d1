//! Non-local means for any patch and any number of channels: a few passes for each offset.
//!
//! The passes treat a padded brick as one long row, in which an offset is a fixed step. What they
//! compute where a window wraps round the end of a row is never read.

use super::{
    brick::{Brick, PIXEL_THREADS, own_pixel},
    formula::{Weighting, add_pulls, add_square},
};
use cuda_std::{
    kernel,
    math::{approx_exp2, fma},
    thread,
};

/// Writes the squared difference of each pixel and the one `step` later, summed over channels.
///
/// # Safety
/// There is a thread for each of `count` pixels. `count + step` pixels can be read from each
/// channel of `padded`, and `count` written to `squares`.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_squares(
    padded: *const f32,
    squares: *mut f32,
    count: usize,
    step: usize,
    brick: Brick,
) {
    let index = thread::index_x();
    if index >= count {
        return;
    }
    let mut sum = 0.0;
    for channel in 0..brick.image.channels {
        let at = channel * brick.padded_len() + index;
        // SAFETY: the caller vouches for both pixels.
        sum = add_square(sum, unsafe { *padded.add(at + step) - *padded.add(at) });
    }
    // SAFETY: the index is below `count`.
    unsafe { *squares.add(index) = sum };
}

/// Writes the weighted sum of the window that starts at each term and has one every `stride`.
///
/// # Safety
/// There is a thread for each of `count` windows. `taps` holds `side` weights, every window lies
/// in `terms`, and `sums` is another buffer with room for `count`.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_smooth(
    terms: *const f32,
    sums: *mut f32,
    count: usize,
    stride: usize,
    taps: *const f32,
    side: usize,
) {
    let index = thread::index_x();
    if index >= count {
        return;
    }
    // SAFETY: the caller vouches for the window.
    unsafe {
        *sums.add(index) = (0..side)
            .fold(0.0, |sum, tap| fma(*taps.add(tap), *terms.add(index + tap * stride), sum));
    }
}

/// Adds to each pixel's totals the pulls of the pixels `step` after it and `step` before it.
///
/// # Safety
/// The grid covers the brick as [`own_pixel`] says, and `totals` covers it too. `distances` starts
/// with the pair whose second pixel is the brick's first, and reaches its last pixel's pair.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_pull(
    padded: *const f32,
    distances: *const f32,
    totals: *mut f32,
    step: usize,
    brick: Brick,
    weighting: Weighting,
) {
    let Some([z, y, x]) = own_pixel(brick.size) else { return };
    let pixel = [z as isize, y as isize, x as isize];
    // SAFETY: the caller vouches for both pairs, and the margin holds both neighbours.
    unsafe {
        let pair = distances.offset(brick.step(pixel));
        let behind = approx_exp2(weighting.log_weight(*pair - weighting.allowance, 0.0));
        let ahead = approx_exp2(weighting.log_weight(*pair.add(step) - weighting.allowance, 0.0));
        let totals = totals.add(brick.totals_index([z, y, x]));
        *totals += ahead + behind;
        for channel in 0..brick.image.channels {
            let own = padded.add(channel * brick.padded_len() + brick.padded_index(pixel));
            let moment = totals.add(1 + channel);
            *moment = add_pulls(*moment, *own, (ahead, *own.add(step)), (behind, *own.sub(step)));
        }
    }
}

/// Turns a brick's totals into its part of the result.
///
/// # Safety
/// The grid and `totals` are as for [`nlm_pull`]. `image` and `result` have the brick's layout.
#[kernel(threads = PIXEL_THREADS)]
pub unsafe fn nlm_finish(
    image: *const f32,
    totals: *const f32,
    result: *mut f32,
    brick: Brick,
    weighting: Weighting,
) {
    let Some(pixel) = own_pixel(brick.size) else { return };
    for channel in 0..brick.image.channels {
        let at = brick.image_index(pixel, channel);
        // SAFETY: the pixel is in the brick, and so in the image.
        unsafe {
            let totals = totals.add(brick.totals_index(pixel));
            *result.add(at) = weighting.denoised(*image.add(at), *totals, *totals.add(1 + channel));
        }
    }
}
