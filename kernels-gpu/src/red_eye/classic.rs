//! The classic method's last step: a box without red round each of the best matches.

use super::area::{Area, Frame};
use crate::Pixel;
use cuda_std::{kernel, math::floor, thread};

/// The box that reaches `radius` before pixel number `index` and one less after it, cut to the frame.
#[inline(always)]
pub fn box_round(index: usize, radius: u32, frame: Frame) -> Area {
    let width = frame.width.max(1);
    let (y, x) = ((index / width) as u32, (index % width) as u32);
    let corner = [y.saturating_sub(radius), x.saturating_sub(radius)];
    let end = [(y + radius).min(frame.height as u32), (x + radius).min(width as u32)];
    Area { corner, sides: [end[0] - corner[0], end[1] - corner[1]] }
}

/// What replaces red: the mean of green and blue, rounded down for integers.
#[inline(always)]
pub fn neutral<T: Pixel>(green: T, blue: T) -> T {
    let mean = 0.5 * green.to_f32() + 0.5 * blue.to_f32();
    T::from_f32(if T::IS_INTEGER { floor(mean) } else { mean })
}

/// Replaces red in the box round each pixel that `indices` names. Overlapping boxes write the same.
///
/// # Safety
/// `image` has the shape `frame`, and there is a block for each index, which is a pixel's.
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn red_eye_boxes<T: Pixel>(
    image: *mut T,
    frame: Frame,
    indices: *const i64,
    radius: u32,
) {
    // SAFETY: the caller vouches for the index, and its box is cut to the image.
    unsafe {
        let area = box_round(*indices.add(thread::block_idx_x() as usize) as usize, radius, frame);
        area.for_each(thread::thread_idx_x(), thread::block_dim_x(), |pixel| {
            let pixel = image.add(frame.index(pixel) * frame.channels);
            *pixel = neutral(*pixel.add(1), *pixel.add(2));
        });
    }
}
