//! The step that every radix selection repeats: find the bucket in which the k-th key falls.

use super::{column::LANES, increment};
use crate::block::{Scanned, Summand, exclusive_sum, sync_grid};
use core::mem::offset_of;
use cuda_std::{
    atomic::atomic_fetch_add_relaxed_u64_device,
    memory::load_wide,
    thread::{sync_threads, thread_idx_x},
};

/// The threads in a block that selects.
pub(crate) const SELECT_THREADS: usize = 512;

/// The bits that one round of selection settles.
pub(crate) const BUCKET_BITS: u32 = 11;

pub(crate) const BUCKETS: usize = 1 << BUCKET_BITS;

/// The consecutive buckets that a thread looks after.
pub(crate) const OWNED: usize = BUCKETS / SELECT_THREADS;

/// A grid's histogram, in global memory.
pub type Histogram = [u64; BUCKETS];

/// A block's histogram, in shared memory. `T` is wide enough for sums of counts.
#[repr(C, align(16))]
pub(crate) struct Buckets<T> {
    counts: [[u32; OWNED]; SELECT_THREADS],
    scan: [T; LANES],
    crossing: Crossing<T>,
}

/// The bucket that holds the key sought.
#[derive(Clone, Copy)]
pub(crate) struct Crossing<T> {
    pub(crate) bucket: u32,
    /// The keys in lower buckets.
    pub(crate) before: T,
    /// The keys in this one.
    pub(crate) count: T,
    /// The keys in all buckets.
    pub(crate) total: T,
}

impl<T: Summand + Ord> Buckets<T> {
    /// This thread's counts.
    ///
    /// # Safety
    /// `this` is in shared memory.
    #[inline(always)]
    pub(crate) unsafe fn owned(this: *mut Self) -> *mut [u32; OWNED] {
        // SAFETY: there is a row for each thread.
        unsafe { (&raw mut (*this).counts).cast::<[u32; OWNED]>().add(thread_idx_x() as usize) }
    }

    /// The count of one bucket.
    #[inline(always)]
    pub(crate) fn counter(this: *mut Self, bucket: u32) -> *mut u32 {
        this.wrapping_byte_add(offset_of!(Self, counts)).cast::<u32>().wrapping_add(bucket as usize)
    }

    /// Counts a key.
    ///
    /// # Safety
    /// `this` is in shared memory, and `bucket` is below [`BUCKETS`].
    #[inline(always)]
    pub(crate) unsafe fn count(this: *mut Self, bucket: u32) {
        // SAFETY: as the caller says.
        unsafe { increment(Self::counter(this, bucket)) };
    }

    /// Zeroes the counts.
    ///
    /// # Safety
    /// Every thread makes the call, and `this` is in shared memory.
    #[inline(always)]
    pub(crate) unsafe fn clear(this: *mut Self) {
        // SAFETY: as the caller says.
        unsafe { *Self::owned(this) = [0; OWNED] };
        sync_threads();
    }

    /// Adds every block's counts to `totals`, and returns the sums for this thread's buckets.
    ///
    /// # Safety
    /// As for [`sync_grid`], and `totals` was zeroed before the launch.
    #[inline(always)]
    pub(crate) unsafe fn sum_over_grid(
        this: *mut Self,
        totals: *mut Histogram,
        barrier: *mut u32,
        round: u32,
    ) -> [u64; OWNED] {
        sync_threads();
        // SAFETY: the grid's barrier parts the sums from their readers.
        unsafe {
            let (thread, totals) = (thread_idx_x() as usize, totals.cast::<u64>());
            for turn in 0..OWNED {
                // Neighbouring lanes add to neighbouring totals, which the cache does together.
                let bucket = turn * SELECT_THREADS + thread;
                let count = *Self::counter(this, bucket as u32);
                if count > 0 {
                    atomic_fetch_add_relaxed_u64_device(totals.add(bucket), count.into());
                }
            }
            sync_grid(barrier, round);
            load_wide(totals.add(thread * OWNED).cast())
        }
    }

    /// Finds the bucket of one key, given the counts of this thread's. `wanted` gives the key's number,
    /// from 1, for the total count. If there is no such key, only that total is valid.
    ///
    /// # Safety
    /// Every thread makes the call, with a barrier since the last one.
    #[inline(always)]
    pub(crate) unsafe fn crossing(
        this: *mut Self,
        counts: [T; OWNED],
        wanted: impl FnOnce(T) -> T,
    ) -> Crossing<T> {
        // SAFETY: every thread is here, and at most one bucket passes the test.
        unsafe {
            let sum = (0..OWNED).fold(T::default(), |sum, own| sum + counts[own]);
            let Scanned { mut before, total } = exclusive_sum(sum, (&raw mut (*this).scan).cast());
            let wanted = wanted(total);
            for own in 0..OWNED {
                let (bucket, count) = (thread_idx_x() * OWNED as u32 + own as u32, counts[own]);
                if before < wanted && wanted <= before + count {
                    (*this).crossing = Crossing { bucket, before, count, total };
                }
                before = before + count;
            }
            sync_threads();
            Crossing { total, ..(*this).crossing }
        }
    }
}
