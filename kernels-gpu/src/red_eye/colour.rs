//! What a pixel's colour says.

use super::area::Frame;
use crate::Pixel;
use cuda_std::{kernel, thread};

/// Red, green and blue.
#[derive(Clone, Copy, Debug)]
pub struct Colour(pub [f32; 3]);

impl Colour {
    /// The colour of a pixel, with white as 1.
    #[inline(always)]
    pub fn of<T: Pixel>([red, green, blue]: [T; 3]) -> Self {
        let unit = |sample: T| sample.to_f32() * (1.0 / T::WHITE);
        Self([unit(red), unit(green), unit(blue)])
    }

    /// The least channel.
    #[inline(always)]
    pub fn low(self) -> f32 {
        self.0[0].min(self.0[1]).min(self.0[2])
    }

    /// The greatest channel.
    #[inline(always)]
    pub fn high(self) -> f32 {
        self.0[0].max(self.0[1]).max(self.0[2])
    }

    /// From 0 to 1. Green above blue counts twice against it, which keeps skin and orange low.
    #[inline(always)]
    pub fn redness(self) -> f32 {
        let [red, green, blue] = self.0;
        let excess = red - green.max(blue) - (green - blue).max(0.0);
        (excess / (red.max(0.0) + 0.1)).clamp(0.0, 1.0)
    }

    /// The redness on the scale of a byte, which the search works on.
    #[inline(always)]
    pub fn redness_in_levels(self) -> f32 {
        self.redness() * u8::WHITE
    }

    /// Whether this could be skin, of any tone.
    #[inline(always)]
    pub fn is_skin(self) -> bool {
        let [red, green, blue] = self.0;
        red > 0.2
            && 0.4 * red < green
            && green < 0.96 * red
            && 0.45 * green < blue
            && blue < 1.05 * green
    }

    /// Whether no channel is NaN or infinite.
    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.0[0].is_finite() & self.0[1].is_finite() & self.0[2].is_finite()
    }
}

/// Writes the [`Colour::redness_in_levels`] of `pixels` pixels, in rows of `width` from `corner` on.
///
/// # Safety
/// They lie in `image`, whose shape is `frame`. There is a thread, and room in `redness`, for each.
#[kernel(threads = 256, each(T = [u8, u16, f32]))]
pub unsafe fn red_eye_redness<T: Pixel>(
    image: *const T,
    frame: Frame,
    corner: [u32; 2],
    width: usize,
    pixels: usize,
    redness: *mut f32,
) {
    let index = thread::index_x();
    if index < pixels {
        let pixel = frame.index(corner) + index + index / width.max(1) * (frame.width - width);
        // SAFETY: the pixel exists.
        unsafe {
            *redness.add(index) =
                Colour::of(read_rgb(image, pixel * frame.channels)).redness_in_levels();
        }
    }
}

/// The three samples from `first` on.
///
/// # Safety
/// They are in `image`.
#[inline(always)]
pub unsafe fn read_rgb<T: Pixel>(image: *const T, first: usize) -> [T; 3] {
    // SAFETY: the caller vouches for the samples.
    unsafe { [*image.add(first), *image.add(first + 1), *image.add(first + 2)] }
}
