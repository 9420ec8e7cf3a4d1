//! The stopping rule on the GPU: from the norms that warps leave to verdicts that later passes heed.

use super::Deal;
use crate::block;
use crate::regularise::ledger::Entry;
use crate::regularise::stopping::{Squares, Test, Verdict};
use cuda_std::atomic::atomic_store_relaxed_32_device;
use cuda_std::memory::load_global_32;
use cuda_std::warp::WARP_SIZE;
use cuda_std::{kernel, shared, thread};

const JUDGE_THREADS: usize = (WARP_SIZE * WARP_SIZE) as usize;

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
    pub entries: *mut Entry,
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
        let Self { parts, entries, test } = self;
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
            let place = &raw mut (*entries.add(image as usize)).verdict;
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
    /// The entries, and the trial if there is one.
    pub trial: Trial,
    /// Images that stopped after at most so many iterations are left alone.
    pub heeded: u32,
    /// From this block on, each holds the trial of one image. Only patches have such blocks.
    pub first_judge: u32,
}

impl Oversight {
    /// For a pass that holds no trial, and skips the images that stopped within `heeded` iterations.
    pub const fn heeding(entries: *mut Entry, heeded: u32) -> Self {
        // SAFETY: a trial is numbers and raw pointers, all of which may be zero.
        let trial = Trial { entries, ..unsafe { core::mem::zeroed() } };
        Self { trial, heeded, first_judge: u32::MAX }
    }

    /// The level of `image`, unless the pass leaves it alone. A trial in the same launch does not
    /// change the answer.
    ///
    /// # Safety
    /// The image has an entry.
    #[inline(always)]
    pub unsafe fn admit(&self, image: u32) -> Option<f32> {
        let (first, entry) = (self.trial.entries, self.trial.entries.wrapping_add(image as usize));
        // An atomic load would send every warp past its own cache, to one line of the shared one.
        // SAFETY: the caller vouches for the entries, and each word is written whole.
        let [is_refused, stopped, level] = unsafe {
            [
                load_global_32(&raw const (*first).is_refused),
                load_global_32(&raw const (*entry).verdict.stopped),
                load_global_32((&raw const (*entry).level).cast()),
            ]
        };
        let is_over = (is_refused != 0) | (1..=self.heeded).contains(&stopped);
        (!is_over).then_some(f32::from_bits(level))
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
