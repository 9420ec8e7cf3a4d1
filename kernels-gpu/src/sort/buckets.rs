//! The step that both radix selections repeat: find the bucket in which the k-th key falls.

use super::{column::LANES, increment};
use crate::block::{Summand, exclusive_sum};
use cuda_std::thread::{sync_threads, thread_idx_x};

/// The threads in a block that selects.
pub const SELECT_THREADS: usize = 512;

/// The bits that one round of selection settles.
pub(super) const BUCKET_BITS: u32 = 11;

pub(super) const BUCKETS: usize = 1 << BUCKET_BITS;

/// The consecutive buckets that a thread looks after.
pub(super) const OWNED: usize = BUCKETS / SELECT_THREADS;

/// A block's histogram, in shared memory. `T` is wide enough for sums of counts.
#[repr(C, align(16))]
pub(super) struct Buckets<T> {
    counts: [[u32; OWNED]; SELECT_THREADS],
    scan: [T; LANES],
    crossing: Crossing<T>,
}

/// The bucket that holds the key sought.
#[derive(Clone, Copy)]
pub(super) struct Crossing<T> {
    pub(super) bucket: u32,
    /// The keys in lower buckets.
    pub(super) before: T,
    /// The keys in this one.
    pub(super) count: T,
}

impl<T: Summand + Ord> Buckets<T> {
    /// This thread's counts.
    ///
    /// # Safety
    /// `this` is in shared memory.
    #[inline(always)]
    pub(super) unsafe fn owned(this: *mut Self) -> *mut [u32; OWNED] {
        // SAFETY: there is a row for each thread.
        unsafe { (&raw mut (*this).counts).cast::<[u32; OWNED]>().add(thread_idx_x() as usize) }
    }

    /// Counts a key.
    ///
    /// # Safety
    /// `this` is in shared memory, and `bucket` is below [`BUCKETS`].
    #[inline(always)]
    pub(super) unsafe fn count(this: *mut Self, bucket: u32) {
        // SAFETY: as the caller says.
        unsafe { increment((&raw mut (*this).counts).cast::<u32>().add(bucket as usize)) };
    }

    /// Finds the bucket of key number `wanted`, counting from 1, given the counts of this thread's.
    ///
    /// # Safety
    /// Every thread makes the call, with a barrier since the last one. The key exists.
    #[inline(always)]
    pub(super) unsafe fn crossing(this: *mut Self, counts: [T; OWNED], wanted: T) -> Crossing<T> {
        // SAFETY: every thread is here, and exactly one bucket passes the test.
        unsafe {
            let sum = (0..OWNED).fold(T::default(), |sum, own| sum + counts[own]);
            let mut before = exclusive_sum(sum, (&raw mut (*this).scan).cast()).before;
            for own in 0..OWNED {
                let (bucket, count) = (thread_idx_x() * OWNED as u32 + own as u32, counts[own]);
                if before < wanted && wanted <= before + count {
                    (*this).crossing = Crossing { bucket, before, count };
                }
                before = before + count;
            }
            sync_threads();
            (*this).crossing
        }
    }
}
