//! The sort of arrays so short that every block can read all keys, and none waits for another.
//!
//! Each block has a sample key, and takes the keys from there up to the next greater sample. It
//! counts the keys before those, and ranks its own against each other.

use super::{
    column::{Column, Keys, LANES, Pairs},
    entry::Entry,
    increment,
    order::KeyWord,
};
use crate::block::reduce;
use cuda_std::{
    kernel,
    shared::dynamic_shared_mem,
    thread::{block_idx_x, grid_dim_x, sync_threads, sync_threads_count, thread_idx_x},
};

/// The most keys.
pub const SHORT: usize = 1 << 14;

/// The threads in a block, the most blocks, and the most keys that a block ranks at once.
pub const SHORT_THREADS: usize = 1024;

/// The keys that a thread has in flight.
const BATCH: usize = 8;

#[repr(C)]
struct Shared<K> {
    listed: [Entry<K>; SHORT_THREADS],
    /// The same entries, with each warp's in order.
    sorted: [Entry<K>; SHORT_THREADS],
    ordinals: [K; LANES],
    indices: [u32; LANES],
    sums: [u32; LANES],
    count: u32,
}

/// The entries from `low` up to, but without, `high`.
#[derive(Clone, Copy)]
struct Span<K> {
    low: Entry<K>,
    high: Entry<K>,
}

/// The sample of `block`, from an irregular place in its share so that periodic keys spread too.
///
/// # Safety
/// There are no more blocks than keys.
#[inline(always)]
unsafe fn sample<K: KeyWord>(keys: Keys, block: u32) -> Entry<K> {
    const GOLDEN: u32 = 0x9e37_79b1;
    let [start, end] = [block, block + 1].map(|block| block * keys.len as u32 / grid_dim_x());
    let index = start + (((block.wrapping_mul(GOLDEN) >> 16) * (end - start)) >> 16);
    // SAFETY: the share is not empty.
    Entry { ordinal: keys.order.ordinal(unsafe { keys.column.get(index as usize) }), index }
}

impl<K: KeyWord> Span<K> {
    /// The span of this block.
    ///
    /// # Safety
    /// Every thread makes the call, once, under the conditions of [`sort_short`].
    #[inline(always)]
    unsafe fn own(keys: Keys, shared: *mut Shared<K>) -> Self {
        let (first, end) = (
            Entry { ordinal: K::truncate(0), index: 0 },
            Entry { ordinal: K::MAX, index: keys.len as u32 },
        );
        // SAFETY: every thread is here, and each reduction has its own scratch space.
        unsafe {
            let own = sample::<K>(keys, block_idx_x());
            let other = sample(keys, thread_idx_x().min(grid_dim_x() - 1));
            let next = if own.precedes(other) { other } else { end };
            let scratch = (&raw mut (*shared).ordinals).cast();
            let ordinal = reduce(next.ordinal, SHORT_THREADS, scratch, K::min);
            let index = if next.ordinal == ordinal { next.index } else { u32::MAX };
            let index = reduce(index, SHORT_THREADS, (&raw mut (*shared).indices).cast(), u32::min);
            let is_least = sync_threads_count(other.precedes(own).into()) == 0;
            Self { low: if is_least { first } else { own }, high: Entry { ordinal, index } }
        }
    }

    /// Lists as many of the entries as fit. Returns how many keys precede them, and how many they are.
    ///
    /// # Safety
    /// Every thread makes the call, with a barrier since it last read `shared`.
    #[inline(always)]
    unsafe fn list(self, keys: Keys, shared: *mut Shared<K>) -> (u32, usize) {
        let (thread, mut before) = (thread_idx_x() as usize, 0);
        // SAFETY: every thread reaches both barriers, and the count gives each entry its own slot.
        unsafe {
            let (listed, count) =
                ((&raw mut (*shared).listed).cast::<Entry<K>>(), &raw mut (*shared).count);
            if thread == 0 {
                *count = 0;
            }
            sync_threads();
            for first in (thread / LANES * LANES * BATCH..keys.len).step_by(SHORT_THREADS * BATCH) {
                let ordinals: [K; BATCH] = keys.ordinals(first);
                for row in 0..BATCH {
                    let index = (first + row * LANES + thread % LANES) as u32;
                    let entry = Entry { ordinal: ordinals[row], index };
                    before += u32::from(entry.precedes(self.low));
                    if !entry.precedes(self.low) & entry.precedes(self.high) {
                        let slot = increment(count) as usize;
                        if slot < SHORT_THREADS {
                            *listed.add(slot) = entry;
                        }
                    }
                }
            }
            let scratch = (&raw mut (*shared).sums).cast();
            (reduce(before, SHORT_THREADS, scratch, u32::wrapping_add), *count as usize)
        }
    }
}

/// How many of the `count` listed entries precede `entry`. Each warp sorts its own, and every thread
/// then searches all those runs.
///
/// # Safety
/// Every thread makes the call, with its listed entry or else one that follows them all.
#[inline(always)]
unsafe fn rank<K: KeyWord>(entry: Entry<K>, count: usize, shared: *mut Shared<K>) -> u32 {
    /// The runs that are searched side by side.
    const RUNS: usize = 4;
    let (thread, mut ahead) = (thread_idx_x() as usize, 0);
    // SAFETY: entries differ, so each place has one writer, and a barrier follows the writes.
    unsafe {
        let listed = (&raw const (*shared).listed).cast::<Entry<K>>();
        let (sorted, first) =
            ((&raw mut (*shared).sorted).cast::<Entry<K>>(), thread / LANES * LANES);
        let mut place = thread;
        if thread < count {
            let precedes = |rival| (rival < count) & (*listed.add(rival)).precedes(entry);
            place =
                (0..LANES).fold(first, |place, lane| place + usize::from(precedes(first + lane)));
        }
        *sorted.add(place) = entry;
        sync_threads();
        for group in 0..if thread < count { count.div_ceil(RUNS * LANES) } else { 0 } {
            for run in 0..RUNS {
                let (run, mut before) = (sorted.add((group * RUNS + run) * LANES), 0);
                for turn in 1..LANES.ilog2() + 2 {
                    let step = (LANES >> turn).max(1);
                    before += if (*run.add(before + step - 1)).precedes(entry) { step } else { 0 };
                }
                ahead += before as u32;
            }
        }
    }
    ahead
}

/// Writes the first `wanted` keys in order, with their `values`.
///
/// # Safety
/// There are at most [`SHORT`] keys, and at most [`SHORT_THREADS`] blocks or as many as keys. `values`
/// has one for each key. `out` has room for `wanted` pairs, or [`Column::INDICES`] for no values.
#[kernel(threads = SHORT_THREADS, blocks = 1, shared = size_of::<Shared<K>>(), each(K = [u32, u64]))]
pub unsafe fn sort_short<K: KeyWord>(keys: Keys, values: Column, wanted: u32, out: Pairs) {
    let (thread, shared) = (thread_idx_x() as usize, dynamic_shared_mem::<Shared<K>>());
    // SAFETY: all threads see the same spans and counts. The spans of the blocks do not overlap and
    // entries differ, so each rank has one writer.
    unsafe {
        let listed = (&raw const (*shared).listed).cast::<Entry<K>>();
        let whole = Span::own(keys, shared);
        let mut span = whole;
        while span.low.precedes(whole.high) {
            let (before, count) = span.list(keys, shared);
            if before >= wanted {
                return;
            } else if count > SHORT_THREADS {
                // The greater of two entries leaves fewer before it, but not none.
                let (one, other) = (*listed, *listed.add(SHORT_THREADS - 1));
                span.high = if one.precedes(other) { other } else { one };
            } else {
                let entry = if thread < count { *listed.add(thread) } else { span.high };
                let rank = before + rank(entry, count, shared);
                if thread < count && rank < wanted {
                    put::<K>(keys.column, values, entry.index as usize, out, rank as usize);
                }
                span = Span { low: span.high, high: whole.high };
            }
            sync_threads();
        }
    }
}

/// Copies the key and value at `index` to `rank`.
///
/// # Safety
/// Both places exist, and no other thread writes that rank.
#[inline(always)]
unsafe fn put<K: KeyWord>(keys: Column, values: Column, index: usize, out: Pairs, rank: usize) {
    // SAFETY: the caller's conditions, and each column is read at its own width.
    unsafe {
        let key = keys.get::<K>(index);
        let value = match values.bytes() {
            0 => index as u64,
            8 => values.get::<u64>(index),
            _ => values.get::<u32>(index).into(),
        };
        out.keys.set(rank, key);
        if out.values.bytes() > 0 {
            out.values.set(rank, value);
        }
    }
}
