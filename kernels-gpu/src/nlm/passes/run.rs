//! The pixels that one thread takes, which lie in a line.

use crate::nlm::{
    brick::Brick,
    formula::{Weighting, add_pull},
    sheet::BAND,
};
use cuda_std::bits::opaque;

/// The pixels in a run.
pub const RUN: usize = BAND;

/// Reads a run of floats that are `stride` apart.
///
/// # Safety
/// They are readable.
#[inline(always)]
pub unsafe fn read_run(first: *const f32, stride: usize) -> [f32; RUN] {
    let mut values = [0.0; RUN];
    for index in 0..RUN {
        // SAFETY: the caller vouches for the run.
        values[index] = unsafe { *first.add(index * stride) };
    }
    values
}

/// One channel of a run of pixels, and what each has gathered from its pairs.
pub struct Totals {
    /// The scaled samples.
    pub samples: [f32; RUN],
    /// The sums of weights.
    pub weights: [f32; RUN],
    /// The sums of weight times difference.
    pub moments: [f32; RUN],
}

impl Totals {
    /// The totals of no pairs.
    #[inline(always)]
    pub fn new(samples: [f32; RUN]) -> Self {
        Self { samples, weights: [0.0; RUN], moments: [0.0; RUN] }
    }

    /// Adds one pair to each pixel.
    #[inline(always)]
    pub fn pull(&mut self, weight: impl Fn(usize) -> f32, neighbours: [f32; RUN]) {
        for index in 0..RUN {
            let weight = weight(index);
            self.weights[index] += weight;
            self.moments[index] =
                add_pull(self.moments[index], self.samples[index], weight, neighbours[index]);
        }
    }

    /// Writes the result of the first `count` pixels. The run goes along `axis` from `first`, which
    /// is an index in the image.
    ///
    /// # Safety
    /// `image` and `result` have the brick's layout, and those pixels lie in them.
    #[inline(always)]
    pub unsafe fn finish(
        &self,
        (image, result): (*const f32, *mut f32),
        (brick, weighting): (&Brick, &Weighting),
        (first, axis, count): (usize, usize, usize),
    ) {
        let stride = if axis == 0 { brick.image.strides[0] } else { brick.image.strides[1] };
        let count = opaque(count.min(RUN) as u32) as usize;
        // SAFETY: the caller vouches for the pixels.
        unsafe {
            // All are read before any is written, to wait for memory only once.
            let mut samples = [0.0; RUN];
            for index in 0..RUN {
                if index < count {
                    samples[index] = *image.add(first + index * stride);
                }
            }
            for index in 0..RUN {
                if index < count {
                    *result.add(first + index * stride) = weighting.denoised(
                        samples[index],
                        self.weights[index],
                        self.moments[index],
                    );
                }
            }
        }
    }
}
