//! The median of the differences' sizes, by radix selection on their bits, which order as they do.

pub use crate::sort::buckets::Histogram;
use crate::{
    block::reduce,
    sort::buckets::{BUCKET_BITS, Buckets, SELECT_THREADS},
};
use bytemuck::{Pod, Zeroable};
use cuda_std::{
    atomic::{atomic_fetch_add_relaxed_u32_device, atomic_fetch_max_relaxed_u32_device},
    bits::opaque,
    kernel,
    memory::load_global_32,
    shared::dynamic_shared_mem,
    thread::{grid_dim_x, index_x, thread_idx_x},
    warp::WARP_SIZE,
};

/// The sizes that a thread has in flight.
pub const BATCH: usize = 16;

/// The low bits that the first round leaves open. The others are a size's bin in its histogram.
pub const BIN_SHIFT: u32 = u32::BITS - 1 - BUCKET_BITS;

/// The low bits that two rounds leave open. The host settles them, which spares a grid barrier.
const LAST_BITS: u32 = BIN_SHIFT - BUCKET_BITS;

/// What the blocks of [`middle_sizes`] share. It starts as zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// What the last round found.
    pub findings: Findings,
    /// The first counts all sizes, and the second those in the median's bin.
    pub rounds: [Histogram; 2],
    barrier: u32,
    _padding: u32,
}

/// All that is needed to name the middle sizes. Sizes are given by their bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Findings {
    /// How often each size occurs from `first` on.
    counts: [u32; 1 << LAST_BITS],
    first: u32,
    /// The least size beyond those, inverted.
    beyond: u32,
    /// How many sizes from `first` on precede each middle one.
    ranks: [u32; 2],
}

impl Findings {
    /// The two middle sizes, or zeros if there are none.
    pub fn middle(&self) -> [f32; 2] {
        if self.counts.iter().all(|&count| count == 0) {
            return [0.0; 2];
        }
        self.ranks.map(|rank| {
            let mut seen = 0;
            let offset = self.counts.iter().position(|count| {
                seen += count;
                seen > rank
            });
            f32::from_bits(offset.map_or(!self.beyond, |offset| self.first + offset as u32))
        })
    }
}

#[repr(C)]
struct Shared {
    buckets: Buckets<u64>,
    least: [u32; WARP_SIZE as usize],
}

/// Runs `body` on the bits of this thread's share of the sizes that are not NaN.
///
/// # Safety
/// There are `count` sizes.
#[inline(always)]
unsafe fn each(sizes: *const f32, count: u32, mut body: impl FnMut(u32)) {
    let (mut next, threads) = (index_x() as u32, grid_dim_x() * SELECT_THREADS as u32);
    while next < count {
        let mut bits = [u32::MAX; BATCH];
        for turn in 0..BATCH {
            if next < count {
                // SAFETY: the size exists.
                bits[turn] = unsafe { load_global_32(sizes.add(next as usize).cast()) };
            }
            next += threads;
        }
        for turn in 0..BATCH {
            if !f32::from_bits(bits[turn]).is_nan() {
                body(bits[turn]);
            }
        }
    }
}

/// Fills in the [`Findings`] for those of `count` sizes that are not NaN.
///
/// # Safety
/// The launch is cooperative, the sizes are positive or NaN, and `tally` is zeroed.
#[kernel(threads = SELECT_THREADS, blocks = 1, shared = size_of::<Shared>())]
pub unsafe fn middle_sizes(sizes: *const f32, count: u32, tally: *mut Tally) {
    const { assert!(1 << LAST_BITS == SELECT_THREADS) };
    let (thread, shared) = (thread_idx_x(), dynamic_shared_mem::<Shared>());
    // SAFETY: all blocks are resident, see the same totals and run the same rounds.
    unsafe {
        let (buckets, findings) = (&raw mut (*shared).buckets, &raw mut (*tally).findings);
        let (mut first, mut ranks, mut round) = (0, [0; 2], 0);
        let beyond = loop {
            let unsettled = u32::BITS - 1 - round * BUCKET_BITS;
            let (shift, mut beyond) = (unsettled.saturating_sub(BUCKET_BITS), u32::MAX);
            Buckets::clear(buckets);
            each(
                sizes,
                count,
                #[inline(always)]
                |bits| {
                    if (bits ^ first) >> unsettled == 0 {
                        Buckets::count(buckets, (bits - first) >> shift);
                    } else if bits > first {
                        beyond = beyond.min(bits);
                    }
                },
            );
            if shift == 0 {
                break beyond;
            }
            let totals = (&raw mut (*tally).rounds).cast::<Histogram>().add(round as usize);
            round = opaque(round + 1);
            let counts = Buckets::sum_over_grid(buckets, totals, &raw mut (*tally).barrier, round);
            let crossing = Buckets::crossing(buckets, counts, |total| {
                if round == 1 {
                    ranks = [total.saturating_sub(1) / 2, total / 2];
                }
                ranks[0] + 1
            });
            if crossing.total == 0 {
                return;
            }
            ranks = [ranks[0] - crossing.before, ranks[1] - crossing.before];
            first |= crossing.bucket << shift;
        };

        let beyond = reduce(beyond, SELECT_THREADS, (&raw mut (*shared).least).cast(), u32::min);
        let own = *Buckets::counter(buckets, thread);
        if own > 0 {
            let total = (&raw mut (*findings).counts).cast::<u32>().add(thread as usize);
            atomic_fetch_add_relaxed_u32_device(total, own);
        }
        if thread == 0 {
            atomic_fetch_max_relaxed_u32_device(&raw mut (*findings).beyond, !beyond);
        }
        if index_x() == 0 {
            ((*findings).first, (*findings).ranks) = (first, [ranks[0] as u32, ranks[1] as u32]);
        }
    }
}
