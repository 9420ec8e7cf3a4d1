//! Takes the red out of pupils.

use super::{
    area::{Area, Frame, squared_distance},
    colour::{Colour, read_rgb},
};
use crate::Pixel;
use cuda_std::{atomic::atomic_fetch_max_relaxed_u32_device, kernel, math::sqrt, thread};

/// How far the change reaches, in pupil radii.
pub const REACH: f32 = 1.5;
/// The radii over which it fades out.
const EDGE: f32 = 0.3;
/// The redness over which it comes in.
const RAMP: f32 = 0.15;

/// One rectangle's share of a pupil.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Patch {
    /// The rectangle, which lies in the photograph.
    pub area: Area,
    /// The pupil's centre.
    pub centre: [f32; 2],
    /// Its radius.
    pub radius: f32,
    /// The greatest redness that is left alone.
    pub base: f32,
}

impl Patch {
    /// How much of a pixel's colour is to go, from 0 to 1.
    #[inline(always)]
    pub fn amount(&self, pixel: [u32; 2], colour: Colour) -> f32 {
        let distance = sqrt(squared_distance(pixel, self.centre)) / self.radius;
        ((colour.redness() - self.base) / RAMP).clamp(0.0, 1.0)
            * ((REACH - distance) / EDGE).clamp(0.0, 1.0)
    }
}

/// Moves each channel by `amount` of the way to the least. Nothing brightens, so glints stay white.
#[inline(always)]
pub fn drained<T: Pixel>(rgb: [T; 3], amount: f32) -> [T; 3] {
    let low = Colour([rgb[0].to_f32(), rgb[1].to_f32(), rgb[2].to_f32()]).low();
    let drain = |sample: T| T::from_f32(sample.to_f32() + amount * (low - sample.to_f32()));
    [drain(rgb[0]), drain(rgb[1]), drain(rgb[2])]
}

/// Raises each pixel's entry of `amounts` to what each patch asks. Their bits order as they do.
///
/// # Safety
/// `image` has the shape `frame`, and `amounts` an entry for each pixel. There is a block for each patch.
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn red_eye_amounts<T: Pixel>(
    image: *const T,
    frame: Frame,
    patches: *const Patch,
    amounts: *mut f32,
) {
    // SAFETY: the caller vouches for the patch, whose area lies in the image.
    unsafe {
        let patch = *patches.add(thread::block_idx_x() as usize);
        patch.area.for_each(thread::thread_idx_x(), thread::block_dim_x(), |pixel| {
            let index = frame.index(pixel);
            let amount = patch.amount(pixel, Colour::of(read_rgb(image, index * frame.channels)));
            if amount > 0.0 {
                atomic_fetch_max_relaxed_u32_device(amounts.add(index).cast(), amount.to_bits());
            }
        });
    }
}

/// Writes to `out` the pixels of the patches that `amounts` changes. Overlapping ones write the same.
///
/// # Safety
/// As for [`red_eye_amounts`], and `out` has the shape `frame` too.
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn red_eye_drain<T: Pixel>(
    image: *const T,
    frame: Frame,
    patches: *const Patch,
    amounts: *const f32,
    out: *mut T,
) {
    // SAFETY: the caller vouches for the patch, whose area lies in both images.
    unsafe {
        let area = (*patches.add(thread::block_idx_x() as usize)).area;
        area.for_each(thread::thread_idx_x(), thread::block_dim_x(), |pixel| {
            let (amount, first) =
                (*amounts.add(frame.index(pixel)), frame.index(pixel) * frame.channels);
            if amount > 0.0 {
                let rgb = drained(read_rgb(image, first), amount);
                for channel in 0..3 {
                    *out.add(first + channel) = rgb[channel];
                }
            }
        });
    }
}
