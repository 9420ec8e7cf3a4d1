//! The radix sort of long arrays: one launch counts all digits, then one launch a byte moves the
//! keys, each tile finding its place by looking back at the tiles before it.

use super::{
    column::{Keys, LANES, zips},
    digits::{RADIX, digit},
    order::{KeyWord, Nothing, Word},
    tile::{Exchange, Job, Shared},
};
use super::{from_fn, increment};
use crate::block::{exclusive_sum, warp};
use cuda_std::{
    atomic::*,
    bits::opaque,
    kernel,
    shared::dynamic_shared_mem,
    thread::{block_dim_x, block_idx_x, grid_dim_x, sync_threads, thread_idx_x},
    warp::lane_id,
};

/// What [`count_digits`] tells the passes. It starts as zeros.
#[repr(C)]
pub struct Plan {
    /// For each byte and digit, the number of keys with a lower digit.
    starts: [[u64; RADIX]; 8],
    /// For each byte, the next tile to hand out.
    tickets: [u32; 8],
    /// One bit for each byte that is not the same in all ordinals.
    varying: u32,
}

/// The threads in a block of [`count_digits`].
pub const COUNT_THREADS: usize = 1024;

/// The keys that a block of [`count_digits`] reads at a time.
pub const COUNT_TILE: usize = COUNT_THREADS * COUNT_ITEMS;
const COUNT_ITEMS: usize = 16;

/// The shared memory of [`count_digits`], with `copies` copies of each counter.
pub const fn count_shared_bytes<K>(copies: usize) -> usize {
    (LANES + size_of::<K>() * RADIX * copies) * size_of::<u32>()
}

/// Fills in `plan`. Lanes count in `copies` copies of the counters, a power of two up to 32, to stay
/// out of each other's banks.
///
/// # Safety
/// There is a key, and fewer than 2^29 for each block. `plan` is zeroed, and blocks have
/// [`count_shared_bytes`] of shared memory.
#[kernel(threads = COUNT_THREADS, each(K = [u32, u64]))]
pub unsafe fn count_digits<K: KeyWord>(keys: Keys, copies: u32, plan: *mut Plan) {
    let (thread, bins) = (thread_idx_x(), (size_of::<K>() * RADIX) as u32);
    let bin = |ordinal: K, byte: u32| byte * RADIX as u32 + digit(ordinal, byte);
    // SAFETY: every thread reaches every barrier, and counters are indexed by a bin and a copy.
    unsafe {
        let scratch = dynamic_shared_mem::<u32>();
        let counters = scratch.add(LANES);
        for counter in (thread..bins * copies).step_by(COUNT_THREADS) {
            *counters.add(counter as usize) = 0;
        }
        sync_threads();

        let own = counters.add((thread & (copies - 1)) as usize);
        let (mut counted, mut padding) = (0, 0);
        let mut start = block_idx_x() as usize * COUNT_TILE;
        while start < keys.len {
            let first = start + thread as usize / LANES * LANES * COUNT_ITEMS;
            let ordinals = keys.ordinals::<K, COUNT_ITEMS>(first);
            for byte in 0..opaque(size_of::<K>() as u32) {
                let of_byte = own.add((byte * RADIX as u32 * copies) as usize);
                for item in 0..COUNT_ITEMS {
                    increment(of_byte.add((digit(ordinals[item], byte) * copies) as usize));
                }
            }
            counted += COUNT_TILE as u32;
            padding = (start + COUNT_TILE).saturating_sub(keys.len) as u32;
            start += grid_dim_x() as usize * COUNT_TILE;
        }

        // Prefix sums add up, so each block contributes its own and nothing is left to scan.
        let first = keys.order.ordinal(keys.column.get::<K>(0));
        for round in 0..opaque(bins / COUNT_THREADS as u32) {
            sync_threads();
            let mine = round * COUNT_THREADS as u32 + thread;
            let copy = |turn: u32| {
                *counters.add((mine * copies + ((thread + turn) & (copies - 1))) as usize)
            };
            let count: u32 = (0..copies).map(copy).sum();
            let start = exclusive_sum(count, scratch).before - thread / RADIX as u32 * counted;
            atomic_fetch_add_relaxed_u64_device(
                (&raw mut (*plan).starts).cast::<u64>().add(mine as usize),
                start.into(),
            );
            let byte = mine / RADIX as u32;
            let padded = if mine == bin(K::MAX, byte) { padding } else { 0 };
            if warp::ballot(count > padded && mine != bin(first, byte)) != 0 && lane_id() == 0 {
                atomic_fetch_or_relaxed_u32_device(&raw mut (*plan).varying, 1 << byte);
            }
        }
    }
}

/// How many earlier tiles a look-back reads at once. On an H100 a tile ends about ten times as often
/// as a read returns, so reading them one by one would fall ever further behind.
pub const WINDOW: usize = 12;

/// A status word is a 2-bit state above a count.
const COUNT_BITS: u32 = 30;

/// The tiles whose counts are chained. Their keys number less than 2^30.
const CHAIN: u32 = 1 << 15;

/// One tile's part in the chained scan of counts, for this thread's digit.
///
/// A word goes from stale to the tile's own count, then to the count through that tile. The states
/// count on from pass to pass, so that the last of one is the first of the next and one zeroing serves.
struct LookBack {
    /// The word of tile 0.
    status: *mut u32,
    tile: u32,
    /// The state that means stale in this pass.
    stale: u32,
    start: *const u64,
}

impl LookBack {
    const OWN: u32 = 1 << COUNT_BITS;
    const THROUGH: u32 = 2 << COUNT_BITS;

    /// # Safety
    /// `tile` is below the number of tiles, and no more than [`WINDOW`] below 0.
    #[inline(always)]
    unsafe fn read(&self, tile: isize) -> u32 {
        // SAFETY: as the caller says.
        unsafe {
            atomic_load_relaxed_32_device(self.status.offset(tile * RADIX as isize)) ^ self.stale
        }
    }

    /// # Safety
    /// This thread has a digit.
    #[inline(always)]
    unsafe fn write(&self, word: u32) {
        // SAFETY: the tile and the digit exist.
        unsafe {
            atomic_store_relaxed_32_device(
                self.status.add(self.tile as usize * RADIX),
                word ^ self.stale,
            )
        }
    }

    /// The count through `tile`, from the start of its chain.
    ///
    /// # Safety
    /// This thread has a digit, and `tile` has been handed out.
    #[inline(always)]
    unsafe fn count_through(&self, mut tile: i32) -> u32 {
        let mut count = 0;
        loop {
            // SAFETY: a chain's first word is never `OWN`, so `tile` does not pass it.
            let words: [u32; WINDOW] =
                from_fn(|back| unsafe { self.read(tile as isize - back as isize) });
            let (mut open, mut done) = (true, false);
            for back in 0..WINDOW {
                open &= words[back] >= Self::OWN;
                count += if open { words[back] % Self::OWN } else { 0 };
                tile -= i32::from(open);
                done |= open & (words[back] >= Self::THROUGH);
                open &= !done;
            }
            if done {
                return count;
            }
        }
    }
}

impl Exchange for LookBack {
    #[inline(always)]
    unsafe fn publish(&self, count: u32) {
        // SAFETY: the first `RADIX` threads have digits.
        unsafe {
            self.write(
                count | if self.tile.is_multiple_of(CHAIN) { Self::THROUGH } else { Self::OWN },
            )
        }
    }

    #[inline(always)]
    unsafe fn destination(&self, count: u32, _: *mut u32) -> usize {
        if thread_idx_x() as usize >= RADIX {
            return 0;
        }
        // SAFETY: this thread has a digit, and tiles are handed out in order.
        unsafe {
            let mut destination = *self.start as usize;
            if !self.tile.is_multiple_of(CHAIN) {
                let before = self.count_through(self.tile as i32 - 1);
                self.write(Self::THROUGH | (before + count));
                destination += before as usize;
            }
            for chain in 0..self.tile / CHAIN {
                let last = ((chain + 1) * CHAIN - 1) as isize;
                destination += loop {
                    let word = self.read(last);
                    if word >= Self::THROUGH {
                        break (word - Self::THROUGH) as usize;
                    }
                };
            }
            destination
        }
    }
}

/// The most threads in a block of [`sweep`]. This and the items for each were tuned on an H100, where
/// long runs of one digit matter more than many threads.
pub const fn sweep_threads<K, V>() -> usize {
    if zips::<K, V>() { 384 } else { 512 }
}

/// A block asks for the tile this far ahead, whose own block is about to start.
const PREFETCH_TILES: usize = 16;

/// Partitions the keys by byte `byte` of their ordinals, or does nothing if that byte never varies.
///
/// # Safety
/// `count_digits` has filled `plan`, and the passes for lower bytes have run. There is one block for
/// each tile, with a multiple of 128 threads from 256 up and the tile's shared memory. `status` has
/// `RADIX` words for each tile and for [`WINDOW`] more, and was zeroed before the first pass.
#[kernel(
    threads = sweep_threads::<K, V>(),
    blocks = 2,
    each(K = [u32], V = [Nothing], ITEMS = [28]),
    each(K = [u32], V = [u32], ITEMS = [24]),
    each(K = [u32], V = [u64], ITEMS = [12]),
    each(K = [u64], V = [Nothing], ITEMS = [16]),
    each(K = [u64], V = [u32], ITEMS = [12]),
    each(K = [u64], V = [u64], ITEMS = [8])
)]
pub unsafe fn sweep<K: KeyWord, V: Word, const ITEMS: usize>(
    job: Job,
    byte: u32,
    plan: *mut Plan,
    status: *mut u32,
) {
    const { assert!(CHAIN as usize * sweep_threads::<K, V>() * ITEMS < 1 << COUNT_BITS) };
    let digit = thread_idx_x() as usize;
    // SAFETY: the whole block leaves or stays, and the rest is as the caller says.
    unsafe {
        let shared = Shared::<K, V, ITEMS>::new();
        let ticket = shared.spare();
        // If nothing varies, one pass must still copy the input.
        let bytes = (*plan).varying.max(1);
        // Blocks may start in any order. Tickets make sure that the tiles waited for are running.
        if digit == 0 {
            *ticket = atomic_fetch_add_relaxed_u32_device(
                (&raw mut (*plan).tickets).cast::<u32>().add(byte as usize),
                1,
            );
        }
        sync_threads();
        if bytes & 1 << byte != 0 {
            let earlier_passes = (bytes & ((1 << byte) - 1)).count_ones();
            let look_back = LookBack {
                status: status.wrapping_add(WINDOW * RADIX + digit),
                tile: *ticket,
                stale: earlier_passes % 2 * LookBack::THROUGH,
                start: (&raw const (*plan).starts)
                    .cast::<u64>()
                    .wrapping_add(byte as usize * RADIX + digit),
            };
            let (pass, size) = (job.pass(byte, bytes), block_dim_x() as usize * ITEMS);
            let ahead = (*ticket as usize + PREFETCH_TILES) * size;
            pass.from.keys.prefetch(ahead..job.len.min(ahead + size));
            pass.from.values.prefetch(ahead..job.len.min(ahead + size));
            pass.run(&shared, *ticket as usize, look_back);
        }
    }
}
