//! Top-k for any `k`: the whole grid finds the k-th ordinal by radix selection, then gathers the keys
//! up to it in index order.

use super::from_fn;
use super::{
    buckets::{BUCKET_BITS, BUCKETS, Buckets, OWNED, SELECT_THREADS},
    column::{Column, Keys, LANES, Pairs},
    order::KeyWord,
    tree::CHUNK,
};
use crate::block::{exclusive_sum, sync_grid, warp};
use core::ops::Range;
use cuda_std::{
    atomic::atomic_fetch_add_relaxed_u64_device,
    kernel,
    shared::dynamic_shared_mem,
    thread::{block_idx_x, grid_dim_x, index_x, sync_threads, thread_idx_x},
    warp::{WARP_SIZE, lane_id},
};

/// The chunks that a warp reads at a time.
const BATCH: usize = 4;

/// The chunks that a block reads at a time.
pub const MANY_CHUNKS: usize = BATCH * SELECT_THREADS / LANES;

/// The most blocks in a launch: a thread reads the counts of each.
pub const MOST_BLOCKS: usize = SELECT_THREADS;

/// The most keys that may come with those wanted: a thread pads the place of each.
pub const MOST_SPARE: usize = SELECT_THREADS;

/// What the blocks of [`select_many`] share. It starts as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    /// Each round's histogram.
    counts: [[u64; BUCKETS]; u64::BITS.div_ceil(BUCKET_BITS) as usize],
    /// Each block's keys below the k-th ordinal, and equal to it.
    blocks: [[u64; 2]; MOST_BLOCKS],
    barrier: u32,
}

/// The keys to select from.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Field {
    /// All the keys.
    pub keys: Keys,
    /// The chunks of them to look at, in rising order: 8-byte numbers, or [`Column::INDICES`].
    pub chunks: Column,
    /// How many chunks.
    pub len: usize,
}

#[repr(C)]
struct Shared {
    buckets: Buckets<u64>,
    scans: [[u64; LANES]; 4],
}

impl Field {
    /// The run of `chunks` that belongs to this warp.
    #[inline(always)]
    fn share(&self) -> Range<usize> {
        let each = self.len.div_ceil(grid_dim_x() as usize * MANY_CHUNKS) * BATCH;
        let start = index_x() / LANES * each;
        start..(start + each).min(self.len)
    }

    /// Runs `body` on the index, bits and ordinal of each key in `share`, a row of the warp at a time.
    /// Rows are padded with the greatest ordinal, but only after the last key of the field.
    ///
    /// # Safety
    /// The field is as its members say.
    #[inline(always)]
    unsafe fn each<K: KeyWord>(&self, share: Range<usize>, mut body: impl FnMut(usize, K, K)) {
        let Keys { column, len, order } = self.keys;
        for batch in share.step_by(BATCH) {
            let starts: [usize; BATCH] = from_fn(|chunk| match batch + chunk {
                chunk if chunk >= self.len => len,
                chunk if self.chunks.bytes() == 0 => CHUNK * chunk,
                // SAFETY: the chunk is in the list.
                chunk => CHUNK * unsafe { self.chunks.get::<u64>(chunk) } as usize,
            });
            let index = |row: usize| starts[row / 2] + row % 2 * LANES + lane_id() as usize;
            let keys: [K; 2 * BATCH] = column.specialise::<K, _>(
                #[inline(always)]
                |column| {
                    from_fn(|row| match index(row) < len {
                        // SAFETY: the key lies below `len`.
                        true => unsafe { column.get(index(row)) },
                        false => order.last(),
                    })
                },
            );
            let ordinals = order.ordinals(keys);
            for row in 0..2 * BATCH {
                body(index(row), keys[row], ordinals[row]);
            }
        }
    }
}

/// Writes the first `k` keys of `field` and their indices, in index order.
///
/// To save rounds, up to `spare` more keys may come with them. Padding makes up that number: keys
/// that sort last, with indices past the end.
///
/// # Safety
/// The launch is cooperative, with at most [`MOST_BLOCKS`] blocks of fewer than 2^32 keys each.
/// `spare` is at most [`MOST_SPARE`], and `tally` is zeroed. The field has at least `k` > 0 keys, and
/// `out` has room for `k + spare` pairs.
#[kernel(threads = SELECT_THREADS, blocks = 8 / size_of::<K>(), shared = size_of::<Shared>(), each(K = [u32, u64]))]
pub unsafe fn select_many<K: KeyWord>(
    field: Field,
    k: u64,
    spare: u32,
    tally: *mut Tally,
    out: Pairs,
) {
    let (thread, shared, share) =
        (thread_idx_x() as usize, dynamic_shared_mem::<Shared>(), field.share());
    // SAFETY: all blocks are resident and run the same rounds, and grid barriers part the writes to
    // `tally` from the reads. The counts give each pair a slot of its own.
    unsafe {
        let (buckets, barrier) = (&raw mut (*shared).buckets, &raw mut (*tally).barrier);
        let (mut prefix, mut wanted, mut taken) = (0, k, k);
        let (mut unsettled, mut round) = (8 * field.keys.column.bytes() as u32, 0);
        while unsettled > 0 {
            let bits = unsettled.min(BUCKET_BITS);
            unsettled -= bits;
            prefix <<= bits;
            *Buckets::owned(buckets) = [0; OWNED];
            sync_threads();
            field.each(
                share.clone(),
                #[inline(always)]
                |_, _, ordinal: K| {
                    let bucket = (ordinal >> unsettled) ^ K::truncate(prefix);
                    if bucket < K::truncate(1 << bits) {
                        Buckets::count(buckets, bucket.widen() as u32);
                    }
                },
            );
            sync_threads();
            let totals = (&raw mut (*tally).counts)
                .cast::<u64>()
                .add(round as usize * BUCKETS + thread * OWNED);
            for bucket in 0..OWNED {
                let count = (*Buckets::owned(buckets))[bucket];
                if count > 0 {
                    atomic_fetch_add_relaxed_u64_device(totals.add(bucket), count.into());
                }
            }
            round += 1;
            sync_grid(barrier, round);
            let crossing = Buckets::crossing(buckets, *totals.cast(), wanted);
            prefix |= u64::from(crossing.bucket);
            wanted -= crossing.before;
            if crossing.count - wanted <= spare.into() {
                (taken, wanted) = (k + crossing.count - wanted, crossing.count);
                prefix = prefix << unsettled | ((1 << unsettled) - 1);
                break;
            }
        }
        let padded = taken as usize + thread;
        if block_idx_x() == 0 && padded < k as usize + spare as usize {
            out.keys.set(padded, field.keys.order.last::<K>());
            out.values.of::<u64>().set(padded, field.keys.len as u64);
        }

        // `wanted` keys equal to the k-th are still needed: those that come first.
        let kth = K::truncate(prefix);
        let mut counts = [0_u32; 2];
        field.each(
            share.clone(),
            #[inline(always)]
            |_, _, ordinal: K| {
                counts[0] += u32::from(ordinal < kth);
                counts[1] += u32::from(ordinal == kth);
            },
        );
        let (blocks, scans) = (
            (&raw mut (*tally).blocks).cast::<[u64; 2]>(),
            (&raw mut (*shared).scans).cast::<[u64; LANES]>(),
        );
        let mut earlier = [0; 2];
        for kind in 0..2 {
            let of_warp = u64::from(warp::reduce(counts[kind], u32::wrapping_add));
            let scanned = exclusive_sum(
                if lane_id() == WARP_SIZE - 1 { of_warp } else { 0 },
                scans.add(kind).cast(),
            );
            earlier[kind] = scanned.before;
            if thread == 0 {
                (*blocks.add(block_idx_x() as usize))[kind] = scanned.total;
            }
        }
        sync_grid(barrier, round + 1);
        let of_block = if thread < block_idx_x() as usize { *blocks.add(thread) } else { [0; 2] };
        let mut below = earlier[0] + exclusive_sum(of_block[0], scans.add(2).cast()).total;
        let mut equal = earlier[1] + exclusive_sum(of_block[1], scans.add(3).cast()).total;

        field.each(
            share,
            #[inline(always)]
            |index, key, ordinal: K| {
                let (below_lanes, equal_lanes) =
                    (warp::ballot(ordinal < kth), warp::ballot(ordinal == kth));
                if below_lanes | equal_lanes != 0 {
                    let ahead =
                        |lanes: u32| u64::from((lanes & ((1 << lane_id()) - 1)).count_ones());
                    let equal_ahead = equal + ahead(equal_lanes);
                    if ordinal < kth || ordinal == kth && equal_ahead < wanted {
                        let slot = (below + ahead(below_lanes) + equal_ahead.min(wanted)) as usize;
                        out.keys.specialise::<K, _>(|keys| keys.set(slot, key));
                        out.values.of::<u64>().set(slot, index as u64);
                    }
                    below += u64::from(below_lanes.count_ones());
                    equal += u64::from(equal_lanes.count_ones());
                }
            },
        );
    }
}
