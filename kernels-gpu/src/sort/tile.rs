//! One pass of the radix sort over one tile: a stable partition by one byte of the ordinals.
//!
//! A warp holds consecutive rows of 32 keys. It counts its digits, the block turns the counts into
//! each warp's first slot for each digit, and the warp then deals its keys into shared memory in
//! order. From there, runs of equal digits go to global memory in coalesced stores.

use super::{
    column::{LANES, Pairs, unzip, zip, zips},
    digits::{Digits, RADIX, digit, take_slot},
    order::{KeyWord, Order, Word},
};
use super::{from_fn, increment, unrolled};
use crate::block::{exclusive_sum, warp};
use core::mem::offset_of;
use cuda_std::{
    bits::opaque,
    shared::dynamic_shared_mem,
    thread::{block_dim_x, sync_threads, thread_idx_x},
    warp::lane_id,
};

/// A block's threads are a multiple of this.
pub const THREAD_STEP: usize = 128;

/// What to sort, by way of where.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job {
    /// Read by the first pass, and never written.
    pub input: Pairs,
    /// Where passes write in turn. The last but one writes to the first of them.
    pub between: [Pairs; 2],
    /// Written by the last pass. It may share memory with the second of `between`.
    pub output: Pairs,
    /// The number of keys.
    pub len: usize,
    /// Their order.
    pub order: Order,
}

impl Job {
    /// The pass over byte `byte` of the ordinals, when the set bits of `bytes` name all the passes.
    #[inline(always)]
    pub(super) fn pass(&self, byte: u32, bytes: u32) -> Pass {
        let later = (bytes >> byte).count_ones() - 1;
        let [even, odd] = self.between;
        let (from, to) = if later.is_multiple_of(2) { (even, odd) } else { (odd, even) };
        Pass {
            from: if byte == bytes.trailing_zeros() { self.input } else { from },
            to: if later == 0 { self.output } else { to },
            len: self.len,
            order: self.order,
            byte,
        }
    }
}

/// How tiles tell each other their counts.
pub(super) trait Exchange {
    /// Makes it known that this tile has `count` keys with this thread's digit.
    ///
    /// # Safety
    /// The first [`RADIX`] threads make the call, once.
    unsafe fn publish(&self, count: u32);

    /// The index in the output of this tile's first key with this thread's digit. It may wait for
    /// other tiles.
    ///
    /// # Safety
    /// Every thread makes the call, once, after `publish`. `scratch` is fit for a block's scan.
    unsafe fn destination(&self, count: u32, scratch: *mut u32) -> usize;
}

/// The shared memory of a block of `threads` threads that each hold `items` keys and values.
pub const fn shared_bytes<K, V>(threads: usize, items: usize) -> usize {
    size_of::<Header>()
        + threads / LANES * size_of::<[u32; RADIX]>()
        + threads * items * (size_of::<K>() + size_of::<V>())
}

/// The start of shared memory. Each warp's counters, the keys and the values follow it.
#[repr(C)]
struct Header {
    /// For each digit, what to add to a slot to get an index in the output.
    offsets: [usize; RADIX],
    scan: [u32; LANES],
    spare: [u32; LANES],
}

/// Where the parts of shared memory lie.
pub(super) struct Shared<K, V, const ITEMS: usize> {
    header: *mut Header,
    counters: *mut [u32; RADIX],
    keys: *mut K,
    values: *mut V,
}

impl<K: Word, V: Word, const ITEMS: usize> Shared<K, V, ITEMS> {
    /// A word for the kernel's own use.
    #[inline(always)]
    pub(super) fn spare(&self) -> *mut u32 {
        self.header.wrapping_byte_add(offset_of!(Header, spare)).cast()
    }

    #[inline(always)]
    fn offset(&self, digit: u32) -> *mut usize {
        self.header.cast::<usize>().wrapping_add(digit as usize)
    }

    #[inline(always)]
    pub(super) fn new() -> Self {
        let threads = block_dim_x() as usize;
        let header = dynamic_shared_mem::<Header>();
        let counters = header.wrapping_add(1).cast::<[u32; RADIX]>();
        let keys = counters.wrapping_add(threads / LANES).cast::<K>();
        Self { header, counters, keys, values: keys.wrapping_add(threads * ITEMS).cast() }
    }
}

/// A partition of all keys by one digit.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub(super) from: Pairs,
    to: Pairs,
    len: usize,
    order: Order,
    byte: u32,
}

impl Pass {
    /// Moves the keys and values of tile `tile` to their places.
    ///
    /// # Safety
    /// Every thread makes the call, in a block with [`shared_bytes`] of shared memory that it has
    /// not used since the last barrier. The columns have `len` elements, and the tile is not empty.
    #[inline(always)]
    pub(super) unsafe fn run<K: KeyWord, V: Word, const ITEMS: usize>(
        self,
        shared: &Shared<K, V, ITEMS>,
        tile: usize,
        exchange: impl Exchange,
    ) {
        let (thread, threads) = (thread_idx_x() as usize, block_dim_x() as usize);
        let tile_start = tile * threads * ITEMS;
        let warp_slot = thread / LANES * LANES * ITEMS;
        // SAFETY: every thread runs every step, and a barrier parts the writes of each step from
        // their readers. Slots are below the tile's size because they come from its own counts.
        unsafe {
            // Padding comes last in the last tile and has the last digit, so it takes the last slots.
            let pairs: [(K, V); ITEMS] =
                self.from.rows(tile_start + warp_slot, self.len, self.order.last());
            let counters = shared.counters.add(thread / LANES).cast::<u32>();
            for row in 0..RADIX / LANES {
                *counters.add(row * LANES + lane_id() as usize) = 0;
            }
            warp::sync();

            let digits = self.order.specialise(
                #[inline(always)]
                |order| {
                    Digits::<ITEMS>::pack(|item| digit(order.ordinal(pairs[item].0), self.byte))
                },
            );
            for item in 0..ITEMS {
                increment(counters.add(digits.get(item) as usize));
            }
            sync_threads();
            let (count, first_slot) = shared.counts_to_slots(&exchange);
            sync_threads();

            unrolled(
                ITEMS,
                #[inline(always)]
                |item| {
                    let slot = take_slot(counters, digits.get_again(item)) as usize;
                    shared.put(slot, pairs[item]);
                },
            );
            let destination = exchange.destination(count, (&raw mut (*shared.header).scan).cast());
            if thread < RADIX {
                *shared.offset(thread as u32) = destination.wrapping_sub(first_slot as usize);
            }
            sync_threads();
            let filled = (self.len - tile_start).min(threads * ITEMS);
            // Seeing the bits of the first slot, LLVM would keep each later one in a register of its own.
            self.write(shared, opaque(warp_slot as u32 + lane_id()), filled as u32);
        }
    }

    /// Copies `ITEMS` slots to the output, a warp apart from `first` on, as far as `filled`.
    ///
    /// # Safety
    /// The slots and offsets are complete.
    #[inline(always)]
    unsafe fn write<K: KeyWord, V: Word, const ITEMS: usize>(
        self,
        shared: &Shared<K, V, ITEMS>,
        first: u32,
        filled: u32,
    ) {
        let Pairs { keys, values } = self.to;
        let end = first + (ITEMS * LANES) as u32;
        let is_full = end - (LANES as u32) < filled;
        // The common layouts get straight code, in which nothing is decided for each key.
        if is_full && self.to.is_zipped::<K, V>() {
            // SAFETY: all the slots are filled.
            unsafe { Self { to: Pairs::zipped(keys), ..self }.write_all(shared, first) }
        } else if is_full && keys.holds::<K>() && values.holds::<V>() {
            let to = Pairs { keys: keys.of::<K>(), values: values.of::<V>() };
            // SAFETY: all the slots are filled.
            unsafe { Self { to, ..self }.write_all(shared, first) }
        } else {
            let mut slot = first;
            while slot < end.min(filled) {
                // SAFETY: the slot is filled.
                unsafe { self.write_slot(shared, slot as usize) };
                slot += LANES as u32;
            }
        }
    }

    /// # Safety
    /// All those slots are filled, and the offsets are complete.
    #[inline(always)]
    unsafe fn write_all<K: KeyWord, V: Word, const ITEMS: usize>(
        self,
        shared: &Shared<K, V, ITEMS>,
        first: u32,
    ) {
        self.order.specialise(
            #[inline(always)]
            |order| {
                for item in 0..ITEMS {
                    // SAFETY: as the caller says.
                    unsafe {
                        Self { order, ..self }.write_slot(shared, first as usize + item * LANES)
                    };
                }
            },
        );
    }

    /// # Safety
    /// The slot is filled, and the offsets are complete.
    #[inline(always)]
    unsafe fn write_slot<K: KeyWord, V: Word, const ITEMS: usize>(
        self,
        shared: &Shared<K, V, ITEMS>,
        slot: usize,
    ) {
        // SAFETY: the offsets give each filled slot an index of its own, below `len`.
        unsafe {
            let pair = shared.get(slot);
            self.to.set(*shared.offset(digit(self.order.ordinal(pair.0), self.byte)), slot, pair);
        }
    }
}

impl<K: Word, V: Word, const ITEMS: usize> Shared<K, V, ITEMS> {
    /// # Safety
    /// The slot exists, and is this thread's until the next barrier.
    #[inline(always)]
    unsafe fn put(&self, slot: usize, (key, value): (K, V)) {
        // SAFETY: as the caller says. Zipped pairs take the room of the keys and the values.
        unsafe {
            if zips::<K, V>() {
                *self.keys.cast::<u64>().add(slot) = zip(key, value);
            } else {
                (*self.keys.add(slot), *self.values.add(slot)) = (key, value);
            }
        }
    }

    /// # Safety
    /// The slot was filled before the last barrier.
    #[inline(always)]
    unsafe fn get(&self, slot: usize) -> (K, V) {
        // SAFETY: as the caller says.
        unsafe {
            if zips::<K, V>() {
                unzip(*self.keys.cast::<u64>().add(slot))
            } else {
                (*self.keys.add(slot), *self.values.add(slot))
            }
        }
    }

    /// Replaces each warp's count of each digit with the slot of its first such key. Returns the
    /// tile's count and first slot for this thread's digit.
    ///
    /// # Safety
    /// Every thread makes the call, between two barriers.
    #[inline(always)]
    unsafe fn counts_to_slots(&self, exchange: &impl Exchange) -> (u32, u32) {
        // The loads of a batch of warps overlap.
        const BATCH: usize = THREAD_STEP / LANES;
        let (digit, batches) =
            (thread_idx_x() as usize, (block_dim_x() as usize / THREAD_STEP).clamp(2, 8));
        // SAFETY: between the barriers, a digit's counters belong to its thread.
        unsafe {
            let counter = |batch: usize, warp: usize| {
                self.counters.add(batch * BATCH + warp).cast::<u32>().add(digit)
            };
            let mut count = 0;
            if digit < RADIX {
                unrolled(
                    batches,
                    #[inline(always)]
                    |batch| {
                        count += (0..BATCH).map(|warp| *counter(batch, warp)).sum::<u32>();
                    },
                );
                exchange.publish(count);
            }
            let first_slot = exclusive_sum(count, (&raw mut (*self.header).scan).cast()).before;
            if digit < RADIX {
                let mut slot = first_slot;
                unrolled(
                    batches,
                    #[inline(always)]
                    |batch| {
                        let counts: [u32; BATCH] = from_fn(|warp| *counter(batch, warp));
                        for warp in 0..BATCH {
                            *counter(batch, warp) = slot;
                            slot += counts[warp];
                        }
                    },
                );
            }
            (count, first_slot)
        }
    }
}
