//! Weighting colours by alpha, and the premultiplied `f32` for work that cannot do so as it goes.

use super::{Layout, sample::Sample};
use cuda_std::{kernel, math::approx_recip, thread};

/// The threads in a block of either kernel.
pub const THREADS: usize = 256;

/// An array of pixels whose channels are interleaved.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Channels {
    /// The number of pixels in all.
    pub pixels: usize,
    /// The number of channels, of which the last is alpha.
    pub channels: usize,
}

impl Channels {
    /// The channels of `layout`.
    pub fn of(layout: &Layout) -> Self {
        Self { pixels: layout.samples() / layout.interleaved, channels: layout.interleaved }
    }

    /// Calls `visit` with the index of each sample of `pixel`, and for a colour that of its alpha.
    #[inline(always)]
    pub fn for_each_sample(&self, pixel: usize, mut visit: impl FnMut(usize, Option<usize>)) {
        let last = (pixel + 1) * self.channels - 1;
        (pixel * self.channels..last).for_each(|colour| visit(colour, Some(last)));
        visit(last, None);
    }
}

/// A sample as `f32`, times its `alpha` if it is a colour that has one.
#[inline(always)]
pub fn premultiply<T: Sample>(sample: T, alpha: Option<T>) -> f32 {
    alpha.map_or(sample.to_f32(), |alpha| sample.to_f32() * alpha.to_f32())
}

/// The inverse of [`premultiply`]. Colour is 0 where alpha is 0 or less.
#[inline(always)]
pub fn unpremultiply<T: Sample>(value: f32, alpha: Option<f32>) -> T {
    T::from_f32(alpha.map_or(value, |alpha| if alpha <= 0.0 { 0.0 } else { value / alpha }))
}

/// The interleaved channels of the pixels that kernels weight by alpha as they go.
pub const RGBA: usize = 4;

/// [`premultiply`] for a pixel of [raw](Sample::raw) samples, which stay raw.
#[inline(always)]
pub fn premultiply_raw<T: Sample>([red, green, blue, alpha]: [f32; RGBA]) -> [f32; RGBA] {
    let factor = T::from_raw(alpha).to_f32();
    [red * factor, green * factor, blue * factor, alpha]
}

/// [`unpremultiply`] for a pixel, as sums for [`Sample::truncate`].
#[inline(always)]
pub fn unpremultiply_pixel<T: Sample>([red, green, blue, alpha]: [f32; RGBA]) -> [f32; RGBA] {
    // A float's alpha may be too small to have a reciprocal.
    let over_alpha = |colour: f32| match T::IS_INTEGER {
        true => colour * if alpha <= 0.0 { 0.0 } else { approx_recip(alpha) },
        false => unpremultiply(colour, Some(alpha)),
    };
    [over_alpha(red), over_alpha(green), over_alpha(blue), alpha].map(|value| value + T::BIAS)
}

/// [`premultiply`] for a whole array.
///
/// # Safety
/// Both arrays match `channels`, and there is a thread for each pixel.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn widen<T: Sample>(input: *const T, output: *mut f32, channels: Channels) {
    if thread::index_x() < channels.pixels {
        // SAFETY: the indices are those of this thread's pixel.
        channels.for_each_sample(thread::index_x(), |index, alpha| unsafe {
            *output.add(index) =
                premultiply(*input.add(index), alpha.map(|alpha| *input.add(alpha)));
        });
    }
}

/// [`unpremultiply`] for a whole array.
///
/// # Safety
/// As for [`widen`].
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn narrow<T: Sample>(input: *const f32, output: *mut T, channels: Channels) {
    if thread::index_x() < channels.pixels {
        // SAFETY: the indices are those of this thread's pixel.
        channels.for_each_sample(thread::index_x(), |index, alpha| unsafe {
            *output.add(index) =
                unpremultiply(*input.add(index), alpha.map(|alpha| *input.add(alpha)));
        });
    }
}
