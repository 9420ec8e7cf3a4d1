//! Finds the indices of the first keys by sorting *entries*: an ordinal and an index in one integer.
//!
//! Entries are all different, so a fast unstable sort of them is a stable sort of the keys.

use super::{Key, TASK, map, sort_integers};
use crate::{
    Result,
    device::{Cpu, zeroed},
    vectorised,
};
use bytemuck::Pod;
use kernels_gpu::sort::{KeyWord, Order, Word};
use rdst::RadixKey;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// An ordinal in the high half, and an index in the low half.
trait Entry: Pod + Ord + RadixKey + Send + Sync {
    fn new(ordinal: impl Word, index: usize) -> Self;
    fn ordinal(self) -> u64;
    fn index(self) -> usize;
}

macro_rules! entries {
    ($($entry:ty: $half:ty),*) => {$(
        impl Entry for $entry {
            #[inline(always)]
            fn new(ordinal: impl Word, index: usize) -> Self {
                Self::from(ordinal.widen()) << <$half>::BITS | index as Self
            }

            #[inline(always)]
            fn ordinal(self) -> u64 {
                (self >> <$half>::BITS) as u64
            }

            #[inline(always)]
            fn index(self) -> usize {
                self as $half as usize
            }
        }
    )*};
}
entries!(u64: u32, u128: u64);

/// Whether `k` of `len` keys are so few that most need no entry.
pub fn sieves(len: usize, k: usize) -> bool {
    k < len / 32
}

/// Fills `out` with the indices of the first keys, in order.
pub fn first_indices<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    match u32::try_from(keys.len()).is_ok() {
        true if out.len() == keys.len() => sort_in_place(cpu, keys, order, out),
        true if size_of::<K>() <= 4 => select::<K, u64>(cpu, keys, order, out),
        _ => select::<K, u128>(cpu, keys, order, out),
    }
}

/// Sorts fewer than 2^32 entries where their indices go.
///
/// Each holds the highest varying bits of its ordinal that its index leaves room for. Runs of entries
/// that tie in those are then sorted by the lowest bits.
fn sort_in_place<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    let Some(first) = keys.first().map(|key| key.ordinal(order).widen()) else { return Ok(()) };
    let varying = AtomicU64::new(0);
    cpu.unwatched().for_each(keys.chunks(TASK), |keys| {
        let differences = keys.iter().map(|key| key.ordinal(order).widen() ^ first);
        varying.fetch_or(differences.fold(0, |all, bits| all | bits), Relaxed);
    })?;
    let (varying, index_bits) = (varying.into_inner(), keys.len().next_power_of_two().ilog2());
    let (lead, indices) = (varying.leading_zeros() % u64::BITS, (1 << index_bits) - 1);
    map(cpu, keys, out, |index, key| key.ordinal(order).widen() << lead & !indices | index as u64)?;
    sort_integers(cpu, out);

    let is_cut = varying << lead & indices != 0;
    let tie = move |a: &u64, b: &u64| is_cut && a ^ b <= indices;
    let mut rest = out;
    let tasks = (0..keys.len().div_ceil(TASK)).map_while(move |_| {
        let (head, tail) = rest.split_at(rest.len().min(TASK));
        let last = head.last()?;
        let len = head.len() + tail.partition_point(|next| tie(last, next));
        rest.split_off_mut(..len)
    });
    cpu.unwatched().for_each(tasks, |entries| {
        for run in entries.chunk_by_mut(tie).filter(|run| run.len() > 1) {
            for entry in run.iter_mut() {
                let index = *entry & indices;
                *entry = keys[index as usize].ordinal(order).widen() << index_bits | index;
            }
            run.sort_unstable();
        }
        entries.iter_mut().for_each(|entry| *entry &= indices);
    })
}

fn select<K: Key, E: Entry>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    let k = out.len();
    let mut entries = if sieves(keys.len(), k) {
        sieve(cpu, keys, order, k)?
    } else {
        let mut all = zeroed(keys.len())?;
        map(cpu, keys, &mut all, |index, key| E::new(key.ordinal(order), index))?;
        all
    };
    if k < entries.len() {
        entries.select_nth_unstable(k);
    }
    sort_integers(cpu, &mut entries[..k]);
    map(&cpu.unwatched(), &entries[..k], out, |_, entry| entry.index() as u64)
}

/// Some entries among which are the first `k`, in a time that hardly depends on the keys.
///
/// Those lie in the `k` runs of keys whose least ones come first: each of these runs has a key that
/// precedes everything in the others.
fn sieve<K: Key, E: Entry>(cpu: &Cpu, keys: &[K], order: Order, k: usize) -> Result<Vec<E>> {
    // This evens out the work on the runs and on the keys of those chosen.
    let length = (2 * (keys.len() / k).isqrt()).next_power_of_two().min(TASK);
    let mut runs = zeroed::<E>(keys.len().div_ceil(length))?;
    let tasks = keys.chunks(TASK).zip(runs.chunks_mut(TASK / length)).enumerate();
    cpu.for_each(tasks, |(task, (keys, runs))| {
        vectorised!(|_| {
            for (run, (keys, entry)) in keys.chunks(length).zip(runs).enumerate() {
                let mut least = K::Word::MAX;
                for key in keys {
                    least = least.min(key.ordinal(order));
                }
                *entry = E::new(least, task * TASK + run * length);
            }
        });
    })?;
    let limit = K::Word::truncate(runs.select_nth_unstable(k - 1).1.ordinal());
    let (mut entries, mut count) = (zeroed(k * length)?, 0);
    for start in runs[..k].iter().map(|run| run.index()) {
        for (index, key) in (start..).zip(keys[start..].iter().take(length)) {
            entries[count] = E::new(key.ordinal(order), index);
            count += usize::from(key.ordinal(order) <= limit);
        }
    }
    // Only keys that another thread changes meanwhile can leave fewer than `k`.
    entries.truncate(count.max(k));
    Ok(entries)
}
