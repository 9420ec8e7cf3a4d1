//! The stopping rule: stop when the last step is small beside the distance from the input.

use super::sweep::Deal;
use crate::block;
use cuda_std::math::{fma, sqrt_f64};
use cuda_std::warp::WARP_SIZE;
use cuda_std::{kernel, shared, thread};

/// The rule is tested after every so many iterations.
pub const TEST_INTERVAL: u32 = 12;

const JUDGE_THREADS: u32 = WARP_SIZE * WARP_SIZE;

/// The two squared norms that the rule compares, over some of the samples.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub struct Squares {
    /// Of the last iteration's step.
    pub step: f32,
    /// Of the iterate's distance from the input.
    pub distance: f32,
}

impl Squares {
    /// Counts one more sample.
    #[inline(always)]
    pub fn add(&mut self, input: f32, previous: f32, iterate: f32) {
        let (step, distance) = (iterate - previous, iterate - input);
        self.step = fma(step, step, self.step);
        self.distance = fma(distance, distance, self.distance);
    }

    /// Adds this part to the sums over a whole image.
    #[inline(always)]
    pub fn add_to(self, [step, distance]: [f64; 2]) -> [f64; 2] {
        [step + f64::from(self.step), distance + f64::from(self.distance)]
    }
}

/// The outcome of the latest test on one image. All zeros means that none has been made.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Verdict {
    /// The number of iterations before the test.
    pub iterations: u32,
    /// The norm of the step over the norm of the distance.
    pub change: f32,
    /// 1 if the rule was met, after which passes leave the image alone.
    pub stopped: u32,
}

impl Verdict {
    /// Applies the rule to the squared norms of a whole image. A `tolerance` of 0 only measures.
    #[inline(always)]
    pub fn new(iterations: u32, [step, distance]: [f64; 2], tolerance: f32) -> Self {
        let change = if step == 0.0 { 0.0 } else { sqrt_f64(step / distance) as f32 };
        Self { iterations, change, stopped: u32::from(tolerance > 0.0 && change <= tolerance) }
    }

    /// The verdict whose bytes are `words`.
    pub fn from_words([iterations, change, stopped]: [u32; 3]) -> Self {
        Self { iterations, change: f32::from_bits(change), stopped }
    }
}

/// Where the warps of a pass left their norms: one launch after another, each by block.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Parts {
    /// The first part.
    pub squares: *mut Squares,
    /// The launches of the pass.
    pub launches: usize,
    /// The parts of one launch.
    pub per_launch: usize,
    /// The parts of one block.
    pub per_block: usize,
    /// Which blocks belong to which image.
    pub deal: Deal,
}

/// Gives the verdict on each image that has not stopped. The order of its sums is fixed.
///
/// # Safety
/// There is one block and one verdict for each image, and a pass has just written `parts`.
#[kernel(threads = JUDGE_THREADS, shared = size_of::<[[f64; 2]; WARP_SIZE as usize]>())]
pub unsafe fn judge(parts: Parts, verdicts: *mut Verdict, iterations: u32, tolerance: f32) {
    let by_warp = shared::dynamic_shared_mem::<f64>();
    let (image, me) = (thread::block_idx_x(), thread::thread_idx_x());
    let [start, end] =
        [image, image + 1].map(|image| parts.deal.first_block(image) as usize * parts.per_block);
    // SAFETY: the caller vouches for the pointers. The verdict is written only after a barrier,
    // so the block leaves as one or not at all.
    unsafe {
        let verdict = verdicts.add(image as usize);
        if (*verdict).stopped != 0 {
            return;
        }
        let mut sums = [0.0; 2];
        for launch in 0..parts.launches {
            for index in (start + me as usize..end).step_by(JUDGE_THREADS as usize) {
                sums = parts.squares.add(launch * parts.per_launch + index).read().add_to(sums);
            }
        }
        for norm in 0..2 {
            let scratch = by_warp.add(norm * WARP_SIZE as usize);
            sums[norm] = block::reduce(sums[norm], JUDGE_THREADS as usize, scratch, |a, b| a + b);
        }
        if me == 0 {
            verdict.write(Verdict::new(iterations, sums, tolerance));
        }
    }
}
