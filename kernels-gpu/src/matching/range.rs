//! The least and greatest of some pixels, which bound rounding errors and reveal NaN.

use super::THREADS;
use crate::{Pixel, block::warp::reduce};
use cuda_std::{atomic::atomic_fetch_max_relaxed_u32_device, kernel, thread, warp};

/// The ends of a set of values, as keys that grow as the set does. The default is the empty set.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Range {
    /// The keys of the negated least value and of the greatest.
    pub keys: [u32; 2],
}

/// An integer in the order of the floats, with NaN beyond the infinities.
#[inline(always)]
fn key(value: f32) -> u32 {
    let bits = value.to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

/// The inverse of [`key`].
#[inline(always)]
fn value(key: u32) -> f32 {
    f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31))
}

impl Range {
    /// The range of one value.
    #[inline(always)]
    pub fn of(value: f32) -> Self {
        Self { keys: [!key(value), key(value)] }
    }

    /// The range of both sets.
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { keys: [self.keys[0].max(other.keys[0]), self.keys[1].max(other.keys[1])] }
    }

    /// The least value.
    #[inline(always)]
    pub fn low(self) -> f64 {
        value(!self.keys[0]).into()
    }

    /// The greatest value.
    #[inline(always)]
    pub fn high(self) -> f64 {
        value(self.keys[1]).into()
    }

    /// The value halfway between the ends.
    #[inline(always)]
    pub fn centre(self) -> f64 {
        0.5 * (self.low() + self.high())
    }

    /// The distance from the centre to the ends. It is NaN unless all values are finite.
    #[inline(always)]
    pub fn radius(self) -> f64 {
        (self.high() - self.centre()).abs() + 0.0 * self.low()
    }

    /// The range of the values of all 32 lanes, which all make the call.
    #[inline(always)]
    pub fn of_warp(self) -> Self {
        Self { keys: [reduce(self.keys[0], u32::max), reduce(self.keys[1], u32::max)] }
    }
}

/// The pixels that a thread of [`survey`] reads.
pub const SURVEY_ITEMS: usize = 16;

/// Widens `ranges[frame]` to hold every `stride`-th sample of each frame.
///
/// # Safety
/// `image` holds `pixels * stride` samples a frame, and `ranges` a range a frame. The grid has
/// whole blocks for each frame.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn survey<T: Pixel>(image: *const T, pixels: usize, stride: usize, ranges: *mut Range) {
    let (block, blocks) = (thread::block_idx_x(), pixels.div_ceil(THREADS * SURVEY_ITEMS) as u32);
    let frame = (block / blocks) as usize;
    let first =
        (block % blocks) as usize * THREADS * SURVEY_ITEMS + thread::thread_idx_x() as usize;
    // SAFETY: indices stop at the frame's last pixel, and no thread leaves before the shuffles.
    unsafe {
        let mut range = Range::default();
        for item in 0..SURVEY_ITEMS {
            let pixel = frame * pixels + (first + item * THREADS).min(pixels - 1);
            range = range.join(Range::of(image.add(pixel * stride).read().to_f32()));
        }
        let range = range.of_warp();
        if warp::lane_id() == 0 {
            for end in 0..2 {
                atomic_fetch_max_relaxed_u32_device(
                    ranges.add(frame).cast::<u32>().add(end),
                    range.keys[end],
                );
            }
        }
    }
}
