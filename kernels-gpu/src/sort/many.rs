//! Top-k for any `k`: the whole grid finds the k-th ordinal by radix selection, then gathers the keys
//! up to it in index order.
//!
//! A sample gives a limit that somewhat more than `k` keys pass. Warps hold those in a [`Sieve`], so
//! only the first round reads all keys.

use super::{
    buckets::{BUCKET_BITS, Buckets, Histogram, SELECT_THREADS},
    column::{Keys, LANES, Pairs},
    order::KeyWord,
    scale::Scale,
    sieve::{Held, Sieve, ahead},
};
use crate::block::{exclusive_sum, reduce, sync_grid, warp};
use cuda_std::{
    bits::opaque,
    kernel,
    shared::dynamic_shared_mem,
    thread::{block_idx_x, index_x, sync_threads_count, thread_idx_x},
    warp::{WARP_SIZE, lane_id},
};

/// The most blocks in a launch: a thread reads the counts of each.
pub const MOST_BLOCKS: usize = SELECT_THREADS;

/// The most keys that may come with those wanted: a thread pads the place of each.
pub const MOST_SPARE: usize = SELECT_THREADS;

/// One round on too low a limit, one on no limit, and those that settle the remaining bits.
const MOST_ROUNDS: usize = 2 + u64::BITS.div_ceil(BUCKET_BITS) as usize;

/// What the blocks of [`select_many`] share. It starts as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    rounds: [Histogram; MOST_ROUNDS],
    /// Each block's keys below the last bucket, and in it.
    blocks: [[u64; 2]; MOST_BLOCKS],
    barrier: u32,
}

/// What to select, and how the grid shares the work.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Selection {
    /// How many keys are wanted.
    pub k: u64,
    /// How many more may come with them, which saves rounds.
    pub spare: u32,
    /// The keys of each warp.
    pub share: u32,
    /// How many of them it can hold.
    pub room: u32,
    /// Each thread of a block draws this many keys, and keeps the first.
    pub draws: u32,
    /// The limit is this one of the kept keys, counting from 1.
    pub rank: u32,
}

/// The start of shared memory. What each warp holds follows it.
#[repr(C)]
struct Shared {
    buckets: Buckets<u64>,
    limits: [u64; LANES],
    scans: [[u64; LANES]; 3],
}

/// The limit that the sample gives, which is the same in every block. It affects only the time taken.
///
/// # Safety
/// Every thread makes the call, there is a key, and `scratch` is fit for a block's reduction.
#[inline(always)]
unsafe fn sampled_limit<K: KeyWord>(
    keys: Keys,
    Selection { draws, rank, .. }: Selection,
    scratch: *mut K,
) -> K {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut kept = K::MAX;
    let mut draw = thread_idx_x();
    while draw < draws * SELECT_THREADS as u32 {
        let fraction = GOLDEN.wrapping_mul(draw.into());
        draw = opaque(draw + SELECT_THREADS as u32);
        let index = ((fraction >> 40) * keys.len as u64) >> 24;
        // SAFETY: the fraction is below 1.
        kept = kept.min(keys.order.ordinal(unsafe { keys.column.get(index as usize) }));
    }
    // Bisects until just `rank` keys pass. The last of those is closer to the k-th than the bound is.
    let (mut bound, mut bit, mut passing) = (K::MAX, 8 * size_of::<K>() as u32, 0);
    while bit > 0 && passing != rank {
        bit = opaque(bit - 1);
        let lower = bound ^ K::truncate(1 << bit);
        passing = sync_threads_count((kept <= lower).into());
        bound = if passing >= rank { lower } else { bound };
    }
    let last = if kept <= bound { kept } else { K::truncate(0) };
    // SAFETY: as the caller says.
    let last = unsafe { reduce(last, SELECT_THREADS, scratch, K::max) };
    if rank as usize > SELECT_THREADS { K::MAX } else { last }
}

/// The sums of each warp's two `counts` over the warps before this one in the grid.
///
/// # Safety
/// Every thread of the grid makes the call, once, and it is grid barrier number `round`.
#[inline(always)]
unsafe fn earlier(
    counts: [u32; 2],
    shared: *mut Shared,
    tally: *mut Tally,
    round: u32,
) -> [u64; 2] {
    let (thread, block) = (thread_idx_x() as usize, block_idx_x() as usize);
    let halves = |both: u64| [both % (1 << 32), both >> 32];
    // SAFETY: each scan has its own scratch space, and the barrier follows the writes to `blocks`.
    unsafe {
        let blocks = (&raw mut (*tally).blocks).cast::<[u64; 2]>();
        let scratch = |scan| (&raw mut (*shared).scans).cast::<[u64; LANES]>().add(scan).cast();
        let both = u64::from(counts[0]) | u64::from(counts[1]) << 32;
        let warps = exclusive_sum(if lane_id() == WARP_SIZE - 1 { both } else { 0 }, scratch(0));
        if thread == 0 {
            *blocks.add(block) = halves(warps.total);
        }
        sync_grid(&raw mut (*tally).barrier, round);
        let of_block = if thread < block { *blocks.add(thread) } else { [0; 2] };
        let [first, second] = halves(warps.before);
        [
            first + exclusive_sum(of_block[0], scratch(1)).total,
            second + exclusive_sum(of_block[1], scratch(2)).total,
        ]
    }
}

/// Writes the first `k` keys and their indices, in index order, among `k + spare` pairs. The others
/// are later keys, or padding that sorts last.
///
/// # Safety
/// The launch is cooperative, with at most [`MOST_BLOCKS`] blocks of fewer than 2^32 keys each. The
/// warps' shares cover the keys, and each warp has shared memory for its `room`. `k` is from 1 to the
/// number of keys, `spare` is at most [`MOST_SPARE`], `tally` is zeroed, and `out` has room.
#[kernel(threads = SELECT_THREADS, blocks = 8 / size_of::<K>(), shared = size_of::<Shared>(), each(K = [u32, u64]))]
pub unsafe fn select_many<K: KeyWord>(
    keys: Keys,
    selection: Selection,
    tally: *mut Tally,
    out: Pairs,
) {
    let Selection { k, spare, share, room, .. } = selection;
    let (thread, shared) = (thread_idx_x() as usize, dynamic_shared_mem::<Shared>());
    let start = index_x() / LANES * share as usize;
    // SAFETY: all blocks are resident and run the same rounds. The limit rises only with an empty
    // sieve, and the counts give each pair a slot of its own.
    unsafe {
        let held = shared.add(1).cast::<Held<K>>().add(thread / LANES * room as usize);
        let mut sieve = Sieve::new(keys.part(start, share), held, room);
        let buckets = &raw mut (*shared).buckets;

        // The k-th key is number `wanted` of those in `scale`.
        let mut scale =
            Scale::up_to(sampled_limit(keys, selection, (&raw mut (*shared).limits).cast::<K>()));
        let (mut wanted, mut round) = (k, 0);
        let extra = loop {
            Buckets::clear(buckets);
            sieve.each(
                scale.high,
                #[inline(always)]
                |_, _, ordinal| {
                    if let Some(ordinal) = ordinal.filter(|&ordinal| ordinal >= scale.low) {
                        Buckets::count(buckets, scale.bucket(ordinal));
                    }
                },
            );
            let totals = (&raw mut (*tally).rounds).cast::<Histogram>().add(round as usize);
            round += 1;
            let counts = Buckets::sum_over_grid(buckets, totals, &raw mut (*tally).barrier, round);
            let crossing = Buckets::crossing(buckets, counts, |_| wanted);
            if crossing.total < wanted {
                sieve.empty();
                scale = Scale::up_to(K::MAX);
                continue;
            }
            (scale, wanted) = (scale.within(crossing.bucket), wanted - crossing.before);
            let extra = crossing.count - wanted;
            if extra <= spare.into() {
                wanted = crossing.count;
                break extra as u32;
            } else if scale.low == scale.high {
                break 0;
            }
        };
        if block_idx_x() == 0 && (extra..spare).contains(&thread_idx_x()) {
            out.keys.set(k as usize + thread, keys.order.last::<K>());
            out.values.set(k as usize + thread, 0_u32);
        }

        // All keys below the last bucket are taken, and the `wanted` in it that come first.
        let sides = |ordinal: Option<K>| {
            let is_below = ordinal.is_some_and(|ordinal| ordinal < scale.low);
            (is_below, ordinal.is_some() & !is_below)
        };
        let mut counts = [0; 2];
        sieve.each(
            scale.high,
            #[inline(always)]
            |_, _, ordinal| {
                let (is_below, is_inside) = sides(ordinal);
                counts[0] += warp::ballot(is_below).count_ones();
                counts[1] += warp::ballot(is_inside).count_ones();
            },
        );
        let [below, inside] = earlier(counts, shared, tally, round + 1);
        let mut slot = (below + inside.min(wanted)) as usize;
        let mut left = wanted.saturating_sub(inside).min(counts[1].into()) as u32;
        if counts[0] + left == 0 {
            return;
        }
        sieve.each(
            scale.high,
            #[inline(always)]
            |key, index, ordinal| {
                let (is_below, is_inside) = sides(ordinal);
                let inside_lanes = warp::ballot(is_inside);
                let is_taken = is_below | is_inside & (ahead(inside_lanes) < left);
                let taken_lanes = warp::ballot(is_taken);
                if is_taken {
                    let slot = slot + ahead(taken_lanes) as usize;
                    out.keys.set(slot, key);
                    out.values.set(slot, start as u64 + u64::from(index));
                }
                slot += taken_lanes.count_ones() as usize;
                left = left.saturating_sub(inside_lanes.count_ones());
            },
        );
    }
}
