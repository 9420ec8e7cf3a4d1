//! Sorts indices where they lie, each packed with bits of its key into one *entry*.
//!
//! Entries are all different, so a fast unstable sort of them is a stable sort of the keys.

use super::{Key, TASK, map, sort_integers};
use crate::{Result, device::Cpu};
use kernels_gpu::sort::{Order, Word};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Fills `out` with the indices that sort fewer than 2^32 keys.
///
/// An entry holds the highest varying bits of its ordinal that its index leaves room for. Runs of entries
/// that tie in those are then sorted by the lowest bits.
pub fn argsort<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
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
