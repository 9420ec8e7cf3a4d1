//! Stopping rules: stop when the last step is small beside the iterate's distance from an origin.

use super::sweep::Deal;
use crate::block;
use core::ptr::null_mut;
use cuda_std::atomic::atomic_store_relaxed_32_device;
use cuda_std::math::{fma, sqrt_f64};
use cuda_std::memory::load_global_32;
use cuda_std::warp::WARP_SIZE;
use cuda_std::{kernel, shared, thread};

const JUDGE_THREADS: usize = (WARP_SIZE * WARP_SIZE) as usize;

/// When a run is tested, and what it takes to stop it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    /// The iterations before the first test.
    pub first: u32,
    /// The iterations from one test to the next.
    pub interval: u32,
    /// How many tests must meet the tolerance, in a row or not.
    pub hits: u32,
    /// The origin, as a share of the input.
    pub input_share: f32,
    /// Whether the last iteration is measured even if no test falls on it.
    pub measures_end: bool,
}

impl Rule {
    /// Compares with the distance from the input, so an offset in the data does not matter.
    pub const DISTANCE: Self =
        Self { first: 12, interval: 12, hits: 1, input_share: 1.0, measures_end: true };

    /// The CCPi Regularisation Toolkit's, which compares with the size of the iterate.
    pub const CCPI: Self =
        Self { first: 1, interval: 5, hits: 4, input_share: 0.0, measures_end: false };

    /// The iterations before the first test that comes after `done` of them.
    pub fn next_test(&self, done: u32) -> u32 {
        match done.checked_sub(self.first) {
            None => self.first,
            Some(since) => (done - since % self.interval).saturating_add(self.interval),
        }
    }

    /// Whether a test follows that many `iterations`.
    pub fn is_due(&self, iterations: u32) -> bool {
        iterations.checked_sub(self.first).is_some_and(|since| since % self.interval == 0)
    }
}

/// One test of a [`Rule`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Test {
    /// The iterations before it.
    pub iterations: u32,
    /// The greatest change that is a hit. With 0 it only measures.
    pub tolerance: f32,
    /// The rule's.
    pub hits: u32,
    /// The rule's.
    pub input_share: f32,
    /// Whether there is no earlier iterate, so that the step counts from the origin.
    pub is_first_iterate: bool,
}

/// The two squared norms that a test compares, over some of the samples.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub struct Squares {
    /// Of the last iteration's step.
    pub step: f32,
    /// Of the iterate's distance from the origin.
    pub distance: f32,
}

impl Squares {
    /// Counts one more sample.
    #[inline(always)]
    pub fn add(&mut self, origin: f32, previous: f32, iterate: f32) {
        let (step, distance) = (iterate - previous, iterate - origin);
        self.step = fma(step, step, self.step);
        self.distance = fma(distance, distance, self.distance);
    }

    /// Adds this part to the sums over a whole image.
    #[inline(always)]
    pub fn add_to(self, [step, distance]: [f64; 2]) -> [f64; 2] {
        [step + f64::from(self.step), distance + f64::from(self.distance)]
    }
}

/// The outcome of the tests so far on one image. All zeros means that none has been made.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Verdict {
    /// The number of iterations before the latest test.
    pub iterations: u32,
    /// Its norm of the step over its norm of the distance.
    pub change: f32,
    /// How many tests met the tolerance.
    pub hits: u32,
    /// 0, or the iterations after which the rule was met. Passes then leave the image alone.
    pub stopped: u32,
}

impl Verdict {
    /// The verdict after one more `test`, from the squared norms of a whole image.
    #[inline(always)]
    #[must_use]
    pub fn after(self, test: &Test, [step, distance]: [f64; 2]) -> Self {
        let step = if test.is_first_iterate { distance } else { step };
        let change = if step == 0.0 { 0.0 } else { sqrt_f64(step / distance) as f32 };
        let hits = self.hits + u32::from(test.tolerance > 0.0 && change <= test.tolerance);
        let stopped = if hits < test.hits { 0 } else { test.iterations };
        Self { iterations: test.iterations, change, hits, stopped }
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

/// A test whose norms a pass has left, and which awaits its verdicts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Trial {
    /// The norms.
    pub parts: Parts,
    /// One for each image.
    pub verdicts: *mut Verdict,
    /// The test.
    pub test: Test,
}

impl Trial {
    /// The shared memory that [`hold`](Self::hold) needs.
    pub const SHARED_BYTES: usize = size_of::<[[f64; 2]; WARP_SIZE as usize]>();

    /// Gives the verdict on `image`, unless it has stopped. The order of its sums is fixed.
    ///
    /// # Safety
    /// A whole block makes the call, whose threads are a power of two, and no other does for this
    /// image. An earlier launch wrote the parts, and `scratch` is shared memory.
    #[inline(always)]
    pub unsafe fn hold(&self, image: u32, scratch: *mut f64) {
        let Self { parts, verdicts, test } = self;
        let (me, threads) = (thread::thread_idx_x(), thread::block_dim_x() as usize);
        let first_part = |image| parts.deal.first_block(image) as usize * parts.per_block;
        let (start, end) = (first_part(image) + me as usize, first_part(image + 1));
        // SAFETY: the caller vouches for the pointers. Only one thread touches the verdict's fields,
        // except for `stopped`, which other blocks of this launch may read.
        unsafe {
            let mut sums = [0.0; 2];
            for launch in 0..parts.launches {
                let squares = parts.squares.add(launch * parts.per_launch);
                let mut index = start;
                while index < end {
                    sums = squares.add(index).read().add_to(sums);
                    index += threads;
                }
            }
            for norm in 0..2 {
                let scratch = scratch.add(norm * WARP_SIZE as usize);
                sums[norm] = block::reduce(sums[norm], threads, scratch, |a, b| a + b);
            }
            let place = verdicts.add(image as usize);
            if me == 0 && (*place).stopped == 0 {
                let Verdict { iterations, change, hits, stopped } = (*place).after(test, sums);
                ((*place).iterations, (*place).change, (*place).hits) = (iterations, change, hits);
                atomic_store_relaxed_32_device(&raw mut (*place).stopped, stopped);
            }
        }
    }
}

/// What a pass knows and does about the verdicts.
///
/// A pass over patches is so short that a launch of [`judge`] would add a fifth. It may instead hold
/// the trial of the pass before in blocks of its own, while the others go on regardless.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Oversight {
    /// The verdicts, and the trial if there is one.
    pub trial: Trial,
    /// Images that stopped after at most so many iterations are left alone.
    pub heeded: u32,
    /// From this block on, each holds the trial of one image. Only patches have such blocks.
    pub first_judge: u32,
}

impl Oversight {
    /// For a pass that takes all images.
    pub const NONE: Self = Self::heeding(null_mut(), 0);

    /// For a pass that holds no trial, and skips the images that stopped within `heeded` iterations.
    pub const fn heeding(verdicts: *mut Verdict, heeded: u32) -> Self {
        // SAFETY: a trial is numbers and raw pointers, all of which may be zero.
        let trial = Trial { verdicts, ..unsafe { core::mem::zeroed() } };
        Self { trial, heeded, first_judge: u32::MAX }
    }

    /// Whether the pass leaves `image` alone. A trial in the same launch does not change the answer.
    ///
    /// # Safety
    /// Unless nothing is heeded, the image has a verdict.
    #[inline(always)]
    pub unsafe fn skips(&self, image: u32) -> bool {
        if self.heeded == 0 {
            return false;
        }
        // An atomic load would send every warp past its own cache, to one line of the shared one.
        // SAFETY: the caller vouches for the verdict, and the word is written whole.
        let stopped = unsafe {
            load_global_32(&raw const (*self.trial.verdicts.add(image as usize)).stopped)
        };
        (1..=self.heeded).contains(&stopped)
    }
}

/// Holds a trial.
///
/// # Safety
/// There is one block for each image, and a pass has just written the parts.
#[kernel(threads = JUDGE_THREADS, shared = Trial::SHARED_BYTES)]
pub unsafe fn judge(trial: Trial) {
    // SAFETY: the conditions are the caller's.
    unsafe { trial.hold(thread::block_idx_x(), shared::dynamic_shared_mem()) }
}
