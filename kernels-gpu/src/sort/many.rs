//! Top-k for any `k`: the whole grid finds the k-th ordinal by radix selection, then gathers the keys
//! up to it in index order.
//!
//! A sample gives a [`Limit`] that somewhat more than `k` keys pass. Warps hold those in a [`Sieve`],
//! so only the first round reads all keys.

use super::{
    buckets::{BUCKET_BITS, Buckets, Histogram, SELECT_THREADS},
    column::{Keys, LANES, Pairs},
    increment,
    limit::{Limit, Sample},
    order::KeyWord,
    scale::Scale,
    sieve::{Held, PIECES, Shares, Sieve, ahead},
};
use crate::block::{sync_grid, warp};
use cuda_std::{
    kernel,
    memory::load_global_32,
    shared::dynamic_shared_mem,
    thread::{block_idx_x, grid_dim_x, sync_threads, thread_idx_x},
    warp::lane_id,
};

/// The warps in a block.
pub const WARPS: usize = SELECT_THREADS / LANES;

/// The most blocks in a launch. Every block reads the counts of all.
pub const MOST_BLOCKS: usize = 2 * TURNS * WARPS;

/// The blocks whose counts a warp has in flight.
const TURNS: usize = 9;

/// The most keys that may come with those wanted: a thread pads the place of each.
pub const MOST_SPARE: usize = SELECT_THREADS;

/// One round on too low a limit, one on no limit, and those that settle the remaining bits.
const MOST_ROUNDS: usize = 2 + u64::BITS.div_ceil(BUCKET_BITS) as usize;

/// A number for each piece's keys below the last bucket, and then one for each piece's keys in it.
type ByPiece<T> = [T; 2 * PIECES];

/// What the blocks of [`select_many`] share. It starts as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    rounds: [Histogram; MOST_ROUNDS],
    blocks: [ByPiece<u32>; MOST_BLOCKS],
    barrier: u32,
}

/// What to select, and how.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Selection {
    /// How many keys are wanted.
    pub k: u64,
    /// How many more may come with them, which saves rounds.
    pub spare: u32,
    /// Which warp takes which keys.
    pub shares: Shares,
    /// What gives the first limit.
    pub sample: Sample,
}

/// The start of shared memory. What each warp holds follows it.
#[repr(C)]
struct Shared {
    buckets: Buckets<u64>,
    limits: [u64; LANES],
    counts: [ByPiece<u32>; WARPS],
    sums: [ByPiece<u64>; WARPS],
}

/// The sum of `count` over the earlier pieces, for each lane's entry of a [`ByPiece`].
#[inline(always)]
fn over_earlier_pieces(count: u64) -> u64 {
    let before = warp::inclusive_sum(count) - count;
    before - warp::shuffle(before, lane_id() & PIECES as u32)
}

/// For each lane's entry of a [`ByPiece`], how many such keys of other warps precede this warp's piece.
///
/// # Safety
/// Every thread of the grid makes the call, once, after counting. It is grid barrier number `round`.
#[inline(always)]
unsafe fn of_others(shared: *mut Shared, tally: *mut Tally, round: u32) -> u64 {
    let (own_warp, own_block) = (thread_idx_x() as usize / LANES, block_idx_x() as usize);
    let entry = |row: usize| row * LANES + lane_id() as usize;
    // SAFETY: barriers part the writes to each table from its reads.
    unsafe {
        let (counts, sums) =
            ((&raw mut (*shared).counts).cast::<u32>(), (&raw mut (*shared).sums).cast::<u64>());
        let blocks = (&raw mut (*tally).blocks).cast::<u32>();
        sync_threads();
        let own = *counts.add(entry(own_warp));
        let in_block: u32 =
            (0..WARPS).map(|warp| if warp < own_warp { *counts.add(entry(warp)) } else { 0 }).sum();
        if own_warp == WARPS - 1 {
            *blocks.add(entry(own_block)) = in_block + own;
        }
        sync_grid(&raw mut (*tally).barrier, round);

        // Each warp sums some of the blocks. Those beyond the grid have zeros.
        let (mut all, mut earlier) = (0, 0);
        for first in (0..grid_dim_x() as usize).step_by(TURNS * WARPS) {
            for turn in 0..TURNS {
                let block = first + turn * WARPS + own_warp;
                let count = load_global_32(blocks.add(entry(block)));
                all += u64::from(count);
                earlier += u64::from(if block < own_block { count } else { 0 });
            }
        }
        *sums.add(entry(own_warp)) = over_earlier_pieces(all) + earlier;
        sync_threads();
        let in_grid: u64 = (0..WARPS).map(|warp| *sums.add(entry(warp))).sum();
        in_grid + u64::from(in_block) - over_earlier_pieces(own.into())
    }
}

/// Writes the first `k` keys and their indices, in index order, among `k + spare` pairs. The others
/// are later keys, or padding that sorts last.
///
/// # Safety
/// The launch is cooperative, with at most [`MOST_BLOCKS`] blocks of fewer than 2^32 keys each. The
/// warps' shares cover the keys, and each warp has shared memory for its room. `k` is from 1 to the
/// number of keys, `spare` is at most [`MOST_SPARE`], `tally` is zeroed, and `out` has room.
#[kernel(threads = SELECT_THREADS, blocks = 8 / size_of::<K>(), shared = size_of::<Shared>(), each(K = [u32, u64]))]
pub unsafe fn select_many<K: KeyWord>(
    keys: Keys,
    selection: Selection,
    tally: *mut Tally,
    out: Pairs,
) {
    let Selection { k, spare, shares, sample } = selection;
    let (thread, shared) = (thread_idx_x() as usize, dynamic_shared_mem::<Shared>());
    // SAFETY: all blocks are resident and run the same rounds. The limit rises only with an empty
    // sieve, and the counts give each pair a slot of its own.
    unsafe {
        let held = shared.add(1).cast::<Held<K>>().add(thread / LANES * shares.room as usize);
        let mut sieve = Sieve::new(keys, shares, held);
        let (buckets, counts) =
            (&raw mut (*shared).buckets, (&raw mut (*shared).counts).cast::<u32>());
        *counts.add(thread) = 0;
        let mut limit = Limit::<K>::sampled(keys, sample, (&raw mut (*shared).limits).cast());

        // The k-th key is number `wanted` of those in `scale`.
        let (mut scale, mut wanted, mut round) = (Scale::up_to(limit.ordinal), k, 0);
        let extra = loop {
            Buckets::clear(buckets);
            sieve.each(
                limit,
                #[inline(always)]
                |_, _, ordinal| {
                    if let Some(ordinal) = ordinal.filter(|&ordinal| ordinal >= scale.low) {
                        Buckets::count(buckets, scale.bucket(ordinal));
                    }
                },
            );
            let totals = (&raw mut (*tally).rounds).cast::<Histogram>().add(round as usize);
            round += 1;
            let totals = Buckets::sum_over_grid(buckets, totals, &raw mut (*tally).barrier, round);
            let crossing = Buckets::crossing(buckets, totals, |_| wanted);
            if crossing.total < wanted {
                sieve.empty();
                (limit, scale) = (Limit::through(K::MAX), Scale::up_to(K::MAX));
                continue;
            }
            (scale, wanted) = (scale.within(crossing.bucket), wanted - crossing.before);
            limit = limit.at_most(scale.high);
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
        sieve.each(
            limit,
            #[inline(always)]
            |_, spot, ordinal| {
                if let Some(ordinal) = ordinal {
                    let side = if ordinal < scale.low { 0 } else { PIECES };
                    increment(
                        counts.add(thread / LANES * LANES + side + shares.piece(spot) as usize),
                    );
                }
            },
        );
        let mut before = of_others(shared, tally, round + 1);
        sieve.each(
            limit,
            #[inline(always)]
            |key, spot, ordinal| {
                let is_below = ordinal.is_some_and(|ordinal| ordinal < scale.low);
                let is_inside = ordinal.is_some() & !is_below;
                let (below_lanes, inside_lanes) = (warp::ballot(is_below), warp::ballot(is_inside));
                let piece = shares.piece(spot);
                let below = warp::shuffle(before, piece) + u64::from(ahead(below_lanes));
                let inside =
                    warp::shuffle(before, PIECES as u32 + piece) + u64::from(ahead(inside_lanes));
                if is_below | is_inside & (inside < wanted) {
                    let slot = (below + inside.min(wanted)) as usize;
                    out.keys.set(slot, key);
                    out.values.set(slot, shares.index(spot) as u64);
                }
                let lanes = if lane_id() < PIECES as u32 { below_lanes } else { inside_lanes };
                before += u64::from(lanes.count_ones());
            },
        );
    }
}
