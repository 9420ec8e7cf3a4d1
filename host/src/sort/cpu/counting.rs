//! Sorts keys of one or two bytes in a single pass, with a counter for each ordinal.

use super::Key;
use crate::{
    Result,
    device::{Cpu, zeroed},
};
use kernels_gpu::sort::{Order, Word};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The fewest keys that are worth a thread and counters of their own.
const LEAST_SHARE: usize = 1 << 16;

/// The indices in a small page of memory, and in a huge one.
const PAGE: usize = 1 << 9;
const HUGE_PAGE: usize = 1 << 18;

/// Whether the keys are narrow, and enough to pay for the counters.
pub fn suits<K>(keys: &[K]) -> bool {
    size_of::<K>() <= 2 && keys.len() >= ordinals::<K>() / 16
}

/// The number of different narrow keys.
#[inline(always)]
const fn ordinals<K>() -> usize {
    if size_of::<K>() == 1 { 1 << 8 } else { 1 << 16 }
}

/// A key's counter. Narrow keys are integers, whose ordinals only flip some of their bits.
#[inline(always)]
fn counter<K: Key>(order: Order) -> impl Fn(K) -> usize {
    let flip = K::default().ordinal(order).widen();
    move |key| (K::Word::from(key).widen() ^ flip) as usize % ordinals::<K>()
}

/// The keys of each thread.
fn shares<'a, K>(cpu: &Cpu, keys: &'a [K]) -> (usize, std::slice::Chunks<'a, K>) {
    let share = keys.len().div_ceil(cpu.threads()).max(LEAST_SHARE);
    (share, keys.chunks(share))
}

/// For each share and each ordinal, the rank of the first such key.
fn ranks<K: Key>(cpu: &Cpu, keys: &[K], order: Order) -> Result<Vec<usize>> {
    let (shares, ordinals) = (shares(cpu, keys).1, ordinals::<K>());
    let mut ranks = zeroed(shares.len() * ordinals)?;
    cpu.stage(0, 2).for_each(shares.zip(ranks.chunks_mut(ordinals)), move |(keys, counts)| {
        let counter = counter(order);
        keys.iter().for_each(|&key| counts[counter(key)] += 1);
    })?;
    let mut before = 0;
    for ordinal in 0..ordinals {
        for count in ranks[ordinal..].iter_mut().step_by(ordinals) {
            before += std::mem::replace(count, before);
        }
    }
    Ok(ranks)
}

pub fn sort<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [K]) -> Result<()> {
    let (ranks, mut rest) = (ranks(cpu, keys, order)?, out);
    for (ordinal, &first) in ranks[..ordinals::<K>()].iter().enumerate().rev() {
        let run;
        (rest, run) = rest.split_at_mut(first);
        run.fill(K::narrow(order.key(Word::truncate(ordinal as u64))));
    }
    Ok(())
}

/// Fills `out` with the indices of the first keys, in order.
pub fn first_indices<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    // Every thread writes to every page. They would queue for each, if it were mapped only then.
    cpu.unwatched().for_each(out.chunks_mut(HUGE_PAGE), |out| {
        out.iter_mut().step_by(PAGE).for_each(|index| *index = 0);
    })?;
    const { assert!(align_of::<AtomicU64>() == align_of::<u64>()) };
    // SAFETY: the types have one layout, and the borrow is exclusive.
    let out = unsafe { &*(std::ptr::from_mut(out) as *const [AtomicU64]) };
    let (mut ranks, (share, shares)) = (ranks(cpu, keys, order)?, shares(cpu, keys));
    let tasks = shares.zip(ranks.chunks_mut(ordinals::<K>())).enumerate();
    cpu.stage(1, 2).for_each(tasks, move |(task, (keys, ranks))| {
        let counter = counter(order);
        for (index, &key) in (task * share..).zip(keys) {
            let rank = &mut ranks[counter(key)];
            if let Some(out) = out.get(std::mem::replace(rank, *rank + 1)) {
                out.store(index as u64, Relaxed);
            }
        }
    })
}
