//! The sort of 8 and 16-bit keys alone: count each ordinal, and write that many of its key.
//!
//! Such keys are integers, so a key and its ordinal differ by the bits of the ordinal of 0.

use super::{column::LANES, increment, order::Order};
use crate::{
    Pixel,
    block::{exclusive_sum, reduce, warp},
};
use cuda_std::{
    atomic::atomic_fetch_add_relaxed_u32_device,
    kernel,
    memory::{load_global_32, load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread::{block_idx_x, block_idx_y, grid_dim_x, index_x, sync_threads, thread_idx_x},
    warp::{WARP_SIZE, lane_id},
};

/// The threads in a block of [`count_ordinals`].
pub const COUNTING_THREADS: usize = 1024;

/// The keys in a [`Packet`]'s 16 bytes.
pub const fn packet_len<T>() -> usize {
    size_of::<Packet>() / size_of::<T>()
}

/// The number of different keys.
pub const fn ordinals<T>() -> usize {
    1 << (8 * size_of::<T>())
}

/// The copies of each counter. With one for each lane, bytes stay out of each other's banks.
pub const fn copies<T>() -> usize {
    if size_of::<T>() == 1 { LANES } else { 1 }
}

/// The keys that a thread reads or writes at once.
type Packet = [u32; 4];

/// The packets that a counting thread has in flight.
const PACKETS: usize = 4;

/// The packets that a thread writes. Among 16-bit keys that are far apart, each is a long search.
pub const fn packets_written<T>() -> usize {
    if size_of::<T>() == 1 { 4 } else { 2 }
}

/// The start of shared memory. The counters follow it.
type Scratch = [[u32; LANES]; 2];

/// Adds to `ends`, for each ordinal, the number of keys up to it. Row `y` of the grid counts the
/// `y`-th run of `bins` ordinals.
///
/// # Safety
/// `keys` is aligned to 16 bytes, and `len` is below 2^32. `bins` is a power of two from 32 up, and
/// the rows cover all [`ordinals`]. Blocks have shared memory for the [`copies`] of `bins` counters.
#[kernel(threads = COUNTING_THREADS, blocks = 1, shared = size_of::<Scratch>(), each(T = [u8, u16]))]
pub unsafe fn count_ordinals<T: Pixel + Into<u32>>(
    keys: *const T,
    len: usize,
    order: Order,
    bins: u32,
    ends: *mut u32,
) {
    let (thread, scratch) = (thread_idx_x(), dynamic_shared_mem::<Scratch>());
    let (copies, first, flip) = (copies::<T>() as u32, block_idx_y() * bins, order.ordinal(0_u32));
    // SAFETY: every thread reaches every barrier, only keys below `len` are read, and counters are
    // indexed by a bin and a copy.
    unsafe {
        let counters = scratch.add(1).cast::<u32>();
        for counter in (thread..bins * copies).step_by(COUNTING_THREADS) {
            *counters.add(counter as usize) = 0;
        }
        sync_threads();

        let mut lower = 0;
        let mut count = |key: u32| {
            let bin = ((key ^ flip) % ordinals::<T>() as u32).wrapping_sub(first);
            if size_of::<T>() == 1 || bin < bins {
                increment(counters.add((bin * copies + thread % copies) as usize));
            }
            lower += bin >> 31;
        };
        let (packets, threads) =
            (len / packet_len::<T>(), grid_dim_x() as usize * COUNTING_THREADS);
        let mut next = index_x();
        while next < packets {
            let mut read = [Packet::default(); PACKETS];
            for turn in 0..PACKETS {
                read[turn] =
                    load_wide(keys.cast::<Packet>().add((next + turn * threads).min(packets - 1)));
            }
            for turn in 0..PACKETS {
                if next + turn * threads < packets {
                    for byte in (0..packet_len::<T>()).map(|key| key * size_of::<T>()) {
                        count(read[turn][byte / 4] >> (byte % 4 * 8));
                    }
                }
            }
            next += PACKETS * threads;
        }
        if block_idx_x() == 0 && (thread as usize) < len % packet_len::<T>() {
            count((*keys.add(len - 1 - thread as usize)).into());
        }
        let lower = reduce(lower, COUNTING_THREADS, scratch.cast(), u32::wrapping_add);

        // Running sums add up, so each block contributes its own and nothing is left to scan.
        let each = (bins / WARP_SIZE).max(WARP_SIZE);
        let start = thread / WARP_SIZE * each;
        let own = || (start + lane_id()..bins.min(start + each)).step_by(LANES);
        let total = |bin: u32| -> u32 {
            let copy = |turn| *counters.add((bin * copies + (thread + turn) % copies) as usize);
            (0..copies).map(copy).sum()
        };
        let scanned = exclusive_sum(own().map(total).sum(), scratch.cast::<u32>().add(LANES));
        let mut before = lower + warp::shuffle(scanned.before, 0);
        for bin in own() {
            let end = before + warp::inclusive_sum(total(bin));
            atomic_fetch_add_relaxed_u32_device(ends.add((first + bin) as usize), end);
            before = warp::shuffle(end, WARP_SIZE - 1);
        }
    }
}

/// Whether the keys up to `ordinal` all come before index `at`.
///
/// # Safety
/// `ends` is complete.
#[inline(always)]
unsafe fn is_past<T>(ends: *const u32, ordinal: u32, at: u32) -> bool {
    // SAFETY: the ordinal exists.
    unsafe { load_global_32(ends.add(ordinal.min(ordinals::<T>() as u32 - 1) as usize)) <= at }
}

/// Fills `out` with the keys in order.
///
/// # Safety
/// [`count_ordinals`] has filled `ends` from `len` keys. `out` is aligned to 16 bytes and has room for
/// them, and there is a thread for every [`packets_written`].
#[kernel(threads = 256, each(T = [u8, u16]))]
pub unsafe fn write_runs<T: Pixel>(ends: *const u32, len: usize, order: Order, out: *mut T) {
    let (row, flip) = (LANES * packet_len::<T>(), order.ordinal(0_u32));
    let first = index_x() / LANES * packets_written::<T>() * row;
    if first >= len {
        return;
    }
    let last = len.min(first + packets_written::<T>() * row) - 1;
    // SAFETY: every lane takes part in the votes, and only indices below `len` are written.
    unsafe {
        // The warp finds the ordinals of its first and last keys, with a guess from each lane.
        let (mut low, mut high, mut step) = (0, 0, ordinals::<T>() as u32);
        while step > 1 {
            step = step.div_ceil(WARP_SIZE);
            let guess = (lane_id() + 1) * step - 1;
            let past = (
                is_past::<T>(ends, low + guess, first as u32),
                is_past::<T>(ends, high + guess, last as u32),
            );
            low += step * warp::ballot(past.0).count_ones();
            high += step * warp::ballot(past.1).count_ones();
        }

        let mut start = first + lane_id() as usize * packet_len::<T>();
        while start <= last {
            // Each key is then bisected for between those, all of a packet side by side.
            let (mut found, mut step) =
                ([low; size_of::<Packet>()], (high - low + 1).next_power_of_two());
            while step > 1 {
                step /= 2;
                for key in 0..packet_len::<T>() {
                    let at = (start as u32).saturating_add(key as u32);
                    found[key] +=
                        if is_past::<T>(ends, found[key] + step - 1, at) { step } else { 0 };
                }
            }
            let mut packet = Packet::default();
            for (key, byte) in (0..packet_len::<T>()).map(|key| (key, key * size_of::<T>())) {
                packet[byte / 4] |=
                    ((found[key] ^ flip) % ordinals::<T>() as u32) << (byte % 4 * 8);
            }
            if start + packet_len::<T>() <= len {
                store_wide(out.add(start).cast(), packet);
            } else {
                for byte in 0..size_of::<Packet>() {
                    if byte < (len - start) * size_of::<T>() {
                        *out.add(start).cast::<u8>().add(byte) =
                            (packet[byte / 4] >> (byte % 4 * 8)) as u8;
                    }
                }
            }
            start += row;
        }
    }
}
