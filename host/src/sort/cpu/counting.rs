//! Sorts keys of one or two bytes in a single pass, with a counter for each ordinal.

use super::{Key, TASK, partition::Classified};
use crate::{Result, device::Cpu};
use kernels_gpu::sort::{Order, Word, counting::ordinals};

/// The keys as their indices, with a bin for each ordinal.
fn by_ordinal<K: Key>(
    keys: &[K],
    order: Order,
) -> Classified<'_, K, impl Fn(usize, K) -> (u64, u16) + Copy + Sync> {
    Classified::new(
        keys,
        ordinals::<K>(),
        #[inline(always)]
        move |index, key: K| (index as u64, key.ordinal(order).widen() as u16),
    )
}

pub fn sort<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [K]) -> Result<()> {
    // So few keys do not pay for the counters.
    if keys.len() < ordinals::<K>() / 2 {
        out.copy_from_slice(keys);
        out.sort_unstable_by_key(|key| key.ordinal(order));
        return Ok(());
    }
    let mut ends = by_ordinal(keys, order).count::<K>(&cpu.stage(0, 2), &mut [])?.totals()?;
    for ordinal in 1..ends.len() {
        ends[ordinal] += ends[ordinal - 1];
    }
    cpu.stage(1, 2).for_each(
        (0..).step_by(4 * TASK).zip(out.chunks_mut(4 * TASK)),
        |(first, out)| {
            let (mut ordinal, mut done) = (ends.partition_point(|&end| end <= first), 0);
            while done < out.len() {
                let end = out.len().min(ends[ordinal] - first);
                out[done..end].fill(K::narrow(order.key(Word::truncate(ordinal as u64))));
                (ordinal, done) = (ordinal + 1, end);
            }
        },
    )
}

/// Fills `out` with the indices of the first keys, in order.
pub fn first_indices<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    by_ordinal(keys, order).partition(cpu, 0, out).map(drop)
}
