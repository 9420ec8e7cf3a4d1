//! The sort of arrays so short that every block can read all keys, and none waits for another.
//!
//! Each block has a sample key, and takes the keys from there up to the next greater sample. It
//! counts the keys before those, and sorts its own.

use super::{
    column::{Column, Keys, LANES, Pairs},
    entry::Entry,
    from_fn, increment,
    order::KeyWord,
    unrolled,
};
use crate::block::warp;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use cuda_std::{
    bits::opaque,
    kernel,
    shared::dynamic_shared_mem,
    thread::{block_idx_x, grid_dim_x, sync_threads, thread_idx_x},
    warp::{WARP_SIZE, lane_id},
};

/// The most keys.
pub const SHORT: usize = ITEMS * THREADS;

/// The most blocks. One warp reads the samples of all.
pub const SHORT_BLOCKS: usize = 5 * LANES;

/// The threads in a block, and the most keys that it sorts at once.
const THREADS: usize = 1024;

/// The most keys that a thread holds.
const ITEMS: usize = 16;

#[repr(C)]
struct Shared<K> {
    /// The entries are listed in the first, and change threads through both in turn.
    lists: [[Entry<K>; THREADS]; 2],
    span: Span<K>,
    before: u32,
    count: u32,
}

/// The entries from `low` up to, but without, `high`.
#[derive(Clone, Copy)]
struct Span<K> {
    low: Entry<K>,
    high: Entry<K>,
}

/// Each block's sample lies at an irregular place in its share, so that periodic keys spread too.
#[inline(always)]
fn sample_index(len: usize, block: u32) -> u32 {
    const GOLDEN: u32 = 0x9e37_79b1;
    let share = len as u32 / grid_dim_x().max(1);
    block * share + (((block.wrapping_mul(GOLDEN) >> 16) * share) >> 16)
}

impl<K: KeyWord> Span<K> {
    /// The span of this block.
    ///
    /// # Safety
    /// Every lane makes the call, under the conditions of [`sort_short`].
    #[inline(always)]
    unsafe fn own(keys: Keys) -> Self {
        const OTHERS: usize = SHORT_BLOCKS / LANES;
        let indices: [u32; OTHERS + 1] = from_fn(|turn| {
            let block =
                if turn == OTHERS { block_idx_x() } else { (turn * LANES) as u32 + lane_id() };
            sample_index(keys.len, block.min(grid_dim_x() - 1))
        });
        // SAFETY: there are no more blocks than keys, so no share is empty.
        let ordinals = keys.order.ordinals(unsafe { keys.column.gather::<K, _>(indices) });
        let sample = |turn: usize| Entry { ordinal: ordinals[turn], index: indices[turn] };
        let (own, mut has_earlier) = (sample(OTHERS), false);
        let mut high = Entry { ordinal: K::MAX, index: keys.len as u32 };
        for turn in 0..OTHERS {
            has_earlier |= sample(turn).precedes(own);
            high = if own.precedes(sample(turn)) { high.pick(sample(turn), true) } else { high };
        }
        for step in 0..WARP_SIZE.ilog2() {
            high = high.pick(high.shuffle_xor(1 << step), true);
        }
        let first = Entry { ordinal: K::truncate(0), index: 0 };
        Self { low: if warp::ballot(has_earlier) == 0 { first } else { own }, high }
    }

    /// Lists as many of the entries as fit. Returns how many keys precede them, and how many they are.
    ///
    /// # Safety
    /// Every thread makes the call, after a barrier and with both counts at 0. `ordinals` are its own.
    #[inline(always)]
    unsafe fn list(self, ordinals: &[K; ITEMS], len: usize, shared: *mut Shared<K>) -> (u32, u32) {
        let entry = |item: usize| Entry { ordinal: ordinals[item], index: item_index(item) };
        let (items, mut before, mut inside) = (len.div_ceil(THREADS).min(ITEMS), 0, 0_u32);
        unrolled(
            items,
            #[inline(always)]
            |item| {
                let exists = item_index(item) < len as u32;
                let is_before = exists & entry(item).precedes(self.low);
                before += u32::from(is_before);
                inside |= u32::from(exists & !is_before & entry(item).precedes(self.high)) << item;
            },
        );
        let before = warp::reduce(before, u32::wrapping_add);
        // SAFETY: the count gives each entry its own slot, and a barrier follows all the updates.
        unsafe {
            if lane_id() == 0 {
                AtomicU32::from_ptr(&raw mut (*shared).before).fetch_add(before, Relaxed);
            }
            // Few keys are inside, so only their indices are listed, by a loop over just those.
            while inside != 0 {
                let slot = increment(&raw mut (*shared).count) as usize;
                if slot < THREADS {
                    let listed = (&raw mut (*shared).lists).cast::<Entry<K>>().add(slot);
                    (*listed).index = item_index(inside.trailing_zeros() as usize);
                }
                inside &= inside - 1;
            }
            sync_threads();
            ((*shared).before, (*shared).count)
        }
    }
}

/// The index of one of this thread's keys.
#[inline(always)]
fn item_index(item: usize) -> u32 {
    (item * THREADS) as u32 + thread_idx_x()
}

/// Sorts the entries of the first `size` threads, a power of two, by a bitonic network.
///
/// # Safety
/// Every thread makes the call, and no other thread still reads the second list.
#[inline(always)]
unsafe fn sorted<K: KeyWord>(mut entry: Entry<K>, size: u32, shared: *mut Shared<K>) -> Entry<K> {
    let (thread, mut run, mut list) = (thread_idx_x(), 2, 0);
    let is_used = thread / WARP_SIZE * WARP_SIZE < size;
    while run <= size {
        let is_first = |distance: u32| (thread & distance == 0) == (thread & run == 0);
        let mut distance = run / 2;
        while distance >= WARP_SIZE {
            list ^= THREADS;
            // SAFETY: a barrier parts each write to a list from the reads before it and after it.
            unsafe {
                let list = (&raw mut (*shared).lists).cast::<Entry<K>>().add(list);
                if is_used {
                    *list.add(thread as usize) = entry;
                }
                sync_threads();
                if is_used {
                    entry = entry.pick(*list.add((thread ^ distance) as usize), is_first(distance));
                }
            }
            distance /= 2;
        }
        while is_used && distance > 0 {
            entry = entry.pick(entry.shuffle_xor(distance), is_first(distance));
            distance /= 2;
        }
        run = opaque(2 * run);
    }
    entry
}

/// Writes the first `wanted` keys in order, with their `values`.
///
/// # Safety
/// There are at most [`SHORT`] keys, and at most [`SHORT_BLOCKS`] blocks or as many as keys. `values`
/// has one for each key. `out` has room for `wanted` pairs, or [`Column::INDICES`] for no values.
#[kernel(threads = THREADS, blocks = 1, shared = size_of::<Shared<K>>(), each(K = [u32, u64]))]
pub unsafe fn sort_short<K: KeyWord>(keys: Keys, values: Column, wanted: u32, out: Pairs) {
    let (thread, shared) = (thread_idx_x(), dynamic_shared_mem::<Shared<K>>());
    // SAFETY: all threads see the same spans and counts. The spans of the blocks do not overlap and
    // entries differ, so each rank has one writer.
    unsafe {
        let bits = keys.column.gather(from_fn(|item| item_index(item).min(keys.len as u32 - 1)));
        if thread < WARP_SIZE {
            let span = Span::own(keys);
            if thread == 0 {
                ((*shared).span, (*shared).before, (*shared).count) = (span, 0, 0);
            }
        }
        let ordinals = keys.order.ordinals::<K, ITEMS>(bits);
        let list = (&raw const (*shared).lists).cast::<Entry<K>>();
        let listed = |slot: u32| {
            let index = (*list.add(slot as usize)).index;
            Entry { ordinal: keys.order.ordinal(keys.column.get::<K>(index as usize)), index }
        };
        sync_threads();
        let whole = (*shared).span;
        let mut span = whole;
        loop {
            let (before, count) = span.list(&ordinals, keys.len, shared);
            if before >= wanted {
                return;
            } else if count as usize > THREADS {
                // The greater of two entries leaves fewer before it, but not none.
                span.high = listed(0).pick(listed(THREADS as u32 - 1), false);
            } else {
                let entry = if thread < count { listed(thread) } else { span.high };
                let entry = sorted(entry, count.next_power_of_two(), shared);
                if thread < count && before + thread < wanted {
                    put::<K>(
                        keys.column,
                        values,
                        entry.index as usize,
                        out,
                        (before + thread) as usize,
                    );
                }
                span = Span { low: span.high, high: whole.high };
                if !span.low.precedes(span.high) {
                    return;
                }
            }
            sync_threads();
            if thread == 0 {
                ((*shared).before, (*shared).count) = (0, 0);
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
