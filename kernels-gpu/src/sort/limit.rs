//! A place in the order that somewhat more than the first `k` keys precede, from a sample.

use super::{buckets::SELECT_THREADS, column::Keys, order::KeyWord};
use crate::block::reduce;
use cuda_std::{
    bits::opaque,
    thread::{sync_threads_count, thread_idx_x},
};

/// The keys are cut into this many equal strata, and a thread of each block draws from each.
pub const STRATA: usize = SELECT_THREADS;

/// The size of a sample, and what is taken from it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sample {
    /// This many keys are drawn from each stratum, and the first in the order is kept.
    pub draws: u32,
    /// The limit is this one of the kept keys, counting from 1.
    pub rank: u32,
}

/// Keys pass if their ordinal is lower, or equal and they lie before an index.
#[derive(Clone, Copy)]
pub(super) struct Limit<K> {
    pub ordinal: K,
    pub ties_before: usize,
}

impl<K: KeyWord> Limit<K> {
    /// Passes every key up to `ordinal`.
    #[inline(always)]
    pub(super) fn through(ordinal: K) -> Self {
        Self { ordinal, ties_before: usize::MAX }
    }

    /// The same limit, but passing nothing beyond `ordinal`.
    #[inline(always)]
    pub(super) fn at_most(self, ordinal: K) -> Self {
        if ordinal < self.ordinal { Self::through(ordinal) } else { self }
    }

    /// The limit that `sample` gives, which is the same in every block. It affects only the time taken.
    ///
    /// # Safety
    /// Every thread makes the call, there is a key, and `scratch` is fit for a block's reduction.
    #[inline(always)]
    pub(super) unsafe fn sampled(
        keys: Keys,
        Sample { draws, rank }: Sample,
        scratch: *mut K,
    ) -> Self {
        const GOLDEN: u32 = 0x9e37_79b1;
        let (stratum, mut kept, mut draw) = (thread_idx_x(), K::MAX, 0);
        while draw < draws {
            let fraction = GOLDEN.wrapping_mul(stratum * draws + draw) >> 16;
            let index = (((stratum << 16 | fraction) as usize * keys.len) >> 16) / STRATA;
            // SAFETY: the index lies in the stratum.
            kept = kept.min(keys.order.ordinal(unsafe { keys.column.get(index) }));
            draw = opaque(draw + 1);
        }

        let bits = 8 * size_of::<K>() as u32;
        let (bound, is_tied) = bisect(bits, rank, |bound| kept <= K::truncate(bound));
        // The last key that passes is closer to the k-th than the bound is.
        let passed = if kept <= K::truncate(bound) { kept } else { K::truncate(0) };
        // SAFETY: as the caller says.
        let ordinal = unsafe { reduce(passed, SELECT_THREADS, scratch, K::max) };
        if rank as usize > STRATA {
            Self::through(K::MAX)
        } else if is_tied {
            let passes = |last| (kept < ordinal) | (kept == ordinal) & (u64::from(stratum) <= last);
            let (last, _) = bisect(STRATA.ilog2(), rank, passes);
            Self { ordinal, ties_before: (last as usize + 1) * keys.len / STRATA }
        } else {
            Self::through(ordinal)
        }
    }
}

/// A bound of `bits` bits that just `rank` threads of the block pass. If ties allow none, gives the
/// least that more pass, and says so. Every thread makes the call.
#[inline(always)]
fn bisect(mut bits: u32, rank: u32, passes: impl Fn(u64) -> bool) -> (u64, bool) {
    let (mut bound, mut passing) = (u64::MAX >> (u64::BITS - bits), 0);
    while bits > 0 && passing != rank {
        bits = opaque(bits - 1);
        let lower = bound ^ 1 << bits;
        passing = sync_threads_count(passes(lower).into());
        bound = if passing >= rank { lower } else { bound };
    }
    (bound, passing != rank)
}
