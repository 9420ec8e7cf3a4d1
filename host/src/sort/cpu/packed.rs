//! Sorts indices where they lie, each packed with bits of its key into one *entry*.
//!
//! Entries are all different, so a fast unstable sort of them is a stable sort of the keys.

use super::{Key, TASK, radix::sort_mapped};
use crate::{Result, device::Cpu, vectorised};
use kernels_gpu::sort::{Order, Word};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Fills `out` with the indices that sort fewer than 2^32 keys.
///
/// An entry holds the highest varying bits of its ordinal that its index leaves room for. Runs of entries
/// that tie in those are then sorted by the lowest bits.
pub fn argsort<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    let index_bits = keys.len().next_power_of_two().ilog2();
    let varying = match 8 * size_of::<K>() as u32 {
        u64::BITS => varying_bits(&cpu.unwatched(), keys, order)?,
        bits => (1 << bits) - 1,
    };
    let (lead, indices) = (varying.leading_zeros() % u64::BITS, (1 << index_bits) - 1);
    let is_cut = varying << lead & indices != 0;
    let to_indices = |entries: &mut [u64]| entries.iter_mut().for_each(|entry| *entry &= indices);
    sort_mapped(
        cpu,
        keys,
        #[inline(always)]
        move |index, key| key.ordinal(order).widen() << lead & !indices | index as u64,
        out,
        if is_cut { &|_| () } else { &to_indices },
    )?;
    if !is_cut {
        return Ok(());
    }

    let tie = move |a: &u64, b: &u64| a ^ b <= indices;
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
        to_indices(entries);
    })
}

/// The bits in which the keys' ordinals are not all the same.
fn varying_bits<K: Key>(cpu: &Cpu, keys: &[K], order: Order) -> Result<u64> {
    let varying = AtomicU64::new(0);
    cpu.for_each(keys.chunks(TASK), |chunk| {
        let first = keys[0].ordinal(order).widen();
        let differences = chunk.iter().map(|key| key.ordinal(order).widen() ^ first);
        varying.fetch_or(vectorised!(|_| differences.fold(0, |all, bits| all | bits)), Relaxed);
    })?;
    Ok(varying.into_inner())
}
