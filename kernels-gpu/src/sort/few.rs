//! Top-k for a small `k`: one block walks down the tree, keeping the first `k` entries of each level.

use super::{
    buckets::{BUCKET_BITS, Buckets, OWNED, SELECT_THREADS},
    column::{Keys, LANES, Pairs},
    entry::Entry,
    order::KeyWord,
    tree::{CHUNK, Tree},
    unrolled,
};
use crate::block::{exclusive_sum, reduce, warp};
use cuda_std::{
    kernel,
    shared::dynamic_shared_mem,
    thread::{sync_threads, thread_idx_x},
};

/// The greatest `k`, and the most finalists that are ranked against each other.
pub const FEW: usize = 128;

/// The most entries that the top level may have.
pub const TOP_LEN: usize = FEW * CHUNK;

const ITEMS: usize = TOP_LEN / SELECT_THREADS;

/// The chunks that the block holds in one item of each thread.
const CHUNKS_AN_ITEM: usize = SELECT_THREADS / CHUNK;

#[repr(C)]
struct Shared<K> {
    buckets: Buckets<u32>,
    finalists: [Entry<K>; FEW],
    /// The first `k` entries of the level last done, in order.
    chosen: [Entry<K>; FEW],
    extremes: [[K; LANES]; 2],
    scan: [u32; LANES],
}

/// A thread's share of the entries under the chosen chunks.
struct Candidates<K> {
    entries: [Entry<K>; ITEMS],
    /// How many items the block uses.
    used: usize,
    /// One bit for each item that is known to be among the first `k`.
    sure: u32,
    /// One bit for each item that may be.
    open: u32,
    /// How many of the block's open items are.
    wanted: u32,
    /// Whether the open items all have one ordinal, so that indices decide.
    tied: bool,
}

impl<K: KeyWord> Candidates<K> {
    /// Reads the entries under the first `chunks` of `chosen`. Those that follow the last chunk's
    /// least entry cannot be among the first `k`; with most keys that leaves little more than `k`.
    ///
    /// # Safety
    /// Those entries of `chosen` name chunks of `level`.
    #[inline(always)]
    unsafe fn read(level: Keys, chosen: *const Entry<K>, chunks: usize, k: u32) -> Self {
        let (thread, used) =
            (thread_idx_x() as usize, chunks.div_ceil(CHUNKS_AN_ITEM).clamp(1, ITEMS));
        let (mut entries, mut open) = ([Entry { ordinal: K::MAX, index: 0 }; ITEMS], 0);
        // SAFETY: `chosen` has room for every item's chunk, and only entries below `len` are read.
        unsafe {
            unrolled(
                used,
                #[inline(always)]
                |item| {
                    let chunk = item * CHUNKS_AN_ITEM + thread / CHUNK;
                    let index = (*chosen.add(chunk.min(chunks - 1))).index * CHUNK as u32
                        + (thread % CHUNK) as u32;
                    let exists = (chunk < chunks) & (index < level.len as u32);
                    entries[item] = Entry {
                        ordinal: level.column.get(if exists { index as usize } else { 0 }),
                        index,
                    };
                    open |= u32::from(exists) << item;
                },
            );
            let last = *chosen.add(chunks - 1);
            let limit = Entry { index: last.index * CHUNK as u32 + (CHUNK as u32 - 1), ..last };
            unrolled(
                used,
                #[inline(always)]
                |item| {
                    entries[item].ordinal = level.order.ordinal(entries[item].ordinal);
                    open &= !(u32::from(limit.precedes(entries[item])) << item);
                },
            );
        }
        Self { entries, used, sure: 0, open, wanted: k, tied: false }
    }

    /// Runs `body` on each item's bit and deciding field.
    #[inline(always)]
    fn each_field(&self, mut body: impl FnMut(u32, K)) {
        unrolled(
            self.used,
            #[inline(always)]
            |item| {
                let Entry { ordinal, index } = self.entries[item];
                body(1 << item, if self.tied { K::truncate(index.into()) } else { ordinal });
            },
        );
    }

    /// One round of radix selection. The buckets span only the range of the open items, so bits that
    /// they share cost nothing.
    ///
    /// # Safety
    /// Every thread makes the call, with a barrier since the last one.
    #[inline(always)]
    unsafe fn narrow(&mut self, shared: *mut Shared<K>) {
        let open = self.open;
        let (mut low, mut high) = (K::MAX, K::truncate(0));
        self.each_field(
            #[inline(always)]
            |bit, field| {
                if open & bit != 0 {
                    (low, high) = (low.min(field), high.max(field));
                }
            },
        );
        // SAFETY: every thread takes the same path, and `shift` keeps buckets in range.
        unsafe {
            let buckets = &raw mut (*shared).buckets;
            *Buckets::owned(buckets) = [0; OWNED];
            let low = reduce(low, SELECT_THREADS, (&raw mut (*shared).extremes[0]).cast(), K::min);
            let high =
                reduce(high, SELECT_THREADS, (&raw mut (*shared).extremes[1]).cast(), K::max);
            if low == high {
                self.tied = true;
                return;
            }
            let shift = ((high - low).widen().ilog2() + 1).saturating_sub(BUCKET_BITS);
            let bucket = |field: K| ((field.max(low) - low) >> shift).widen() as u32;
            self.each_field(
                #[inline(always)]
                |bit, field| {
                    if open & bit != 0 {
                        Buckets::count(buckets, bucket(field));
                    }
                },
            );
            sync_threads();
            let crossing = Buckets::crossing(buckets, *Buckets::owned(buckets), |_| self.wanted);
            let (mut below, mut inside) = (0, 0);
            self.each_field(
                #[inline(always)]
                |bit, field| {
                    below |= if bucket(field) < crossing.bucket { bit } else { 0 };
                    inside |= if bucket(field) == crossing.bucket { bit } else { 0 };
                },
            );
            self.sure |= open & below;
            self.open = open & inside;
            self.wanted -= crossing.before;
        }
    }

    /// Narrows the field to at most [`FEW`] finalists, and returns their number.
    ///
    /// # Safety
    /// Every thread makes the call, between two barriers.
    #[inline(always)]
    unsafe fn list_finalists(mut self, shared: *mut Shared<K>) -> u32 {
        // SAFETY: every thread sees the same totals, and the scan gives each finalist its own slot.
        unsafe {
            let slots = loop {
                let slots = exclusive_sum(
                    (self.sure | self.open).count_ones(),
                    (&raw mut (*shared).scan).cast(),
                );
                if slots.total <= FEW as u32 {
                    break slots;
                }
                self.narrow(shared);
            };
            let mut slot =
                (&raw mut (*shared).finalists).cast::<Entry<K>>().add(slots.before as usize);
            unrolled(
                self.used,
                #[inline(always)]
                |item| {
                    if (self.sure | self.open) & 1 << item != 0 {
                        *slot = self.entries[item];
                        slot = slot.add(1);
                    }
                },
            );
            slots.total
        }
    }
}

/// Puts the `count` finalists in order in `chosen`, by counting those that precede each.
///
/// # Safety
/// Every thread makes the call, between two barriers.
#[inline(always)]
unsafe fn rank<K: KeyWord>(finalists: *const Entry<K>, count: u32, chosen: *mut Entry<K>) {
    const TEAM: u32 = (SELECT_THREADS / FEW) as u32;
    let (finalist, member) = (thread_idx_x() / TEAM, thread_idx_x() % TEAM);
    // SAFETY: every lane reaches the reduction. Indices differ, so ranks do.
    unsafe {
        let entry = *finalists.add(finalist.min(count - 1) as usize);
        let rivals = (member..if finalist < count { count } else { 0 }).step_by(TEAM as usize);
        let ahead =
            rivals.map(|rival| u32::from((*finalists.add(rival as usize)).precedes(entry))).sum();
        let rank = warp::reduce_runs(ahead, TEAM, u32::wrapping_add);
        if finalist < count && member == 0 {
            *chosen.add(rank as usize) = entry;
        }
    }
}

/// Writes the first `k` keys and their indices, in order.
///
/// # Safety
/// There is one block. The tree has fewer than 2^32 keys, and is built up to `top`, the lowest level
/// of at most [`TOP_LEN`] entries. `k` is from 1 to [`FEW`] and to the number of keys.
#[kernel(threads = SELECT_THREADS, blocks = 1, shared = size_of::<Shared<K>>(), each(K = [u32, u64]))]
pub unsafe fn select_few<K: KeyWord>(tree: Tree<K>, top: u32, k: u32, out: Pairs) {
    let thread = thread_idx_x();
    let shared = dynamic_shared_mem::<Shared<K>>();
    // SAFETY: every thread reaches every barrier, and each level has at least `k` candidates.
    unsafe {
        let chosen = (&raw mut (*shared).chosen).cast::<Entry<K>>();
        // The walk starts with every chunk of the top level, and no limit.
        let mut chunks = tree.level(top).len.div_ceil(CHUNK);
        if (thread as usize) < chunks {
            *chosen.add(thread as usize) = Entry { ordinal: K::MAX, index: thread };
        }
        sync_threads();
        for level in (0..top + 1).rev() {
            let count =
                Candidates::read(tree.level(level), chosen, chunks, k).list_finalists(shared);
            sync_threads();
            rank((&raw const (*shared).finalists).cast(), count, chosen);
            sync_threads();
            chunks = k as usize;
        }
        if thread < k {
            let index = (*chosen.add(thread as usize)).index;
            out.keys.set(thread as usize, tree.keys.column.get::<K>(index as usize));
            out.values.of::<u64>().set(thread as usize, index);
        }
    }
}
