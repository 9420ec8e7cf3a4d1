//! Sorts keys of one or two bytes in a single pass, with a counter for each ordinal.

use super::{Key, TASK, partition::Classified, radix::deal_twice};
use crate::{
    Result,
    device::{Cpu, zeroed},
    vectorised,
};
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
    if keys.len() < 4 * ordinals::<K>() && size_of::<K>() > 1 {
        return by_bytes(keys, order, out);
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

/// Deals the keys by the low byte of their ordinals, and then by the high.
fn by_bytes<K: Key>(keys: &[K], order: Order, out: &mut [K]) -> Result<()> {
    let mut ordinals = zeroed::<[u8; 2]>(2 * keys.len())?;
    let (ordinals, scratch) = ordinals.split_at_mut(keys.len());
    vectorised!(|_| for (ordinal, key) in ordinals.iter_mut().zip(keys) {
        *ordinal = (key.ordinal(order).widen() as u16).to_le_bytes();
    });
    deal_twice::<_, 256>(ordinals, scratch, 256, |bytes| bytes.map(usize::from));
    vectorised!(|_| for (out, &ordinal) in out.iter_mut().zip(&*ordinals) {
        *out = K::narrow(order.key(Word::truncate(u16::from_le_bytes(ordinal).into())));
    });
    Ok(())
}

/// Fills `out` with the indices of the first keys, in order.
pub fn first_indices<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    by_ordinal(keys, order).partition(cpu, 0, out).map(drop)
}
