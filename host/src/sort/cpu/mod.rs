//! Sorting on the CPU. Arrays arrive as unsigned integers that hold the elements' bits.

mod counting;
mod packed;
mod partition;
mod radix;
mod select;

pub use select::sample_len;

use crate::{
    Element, Result,
    array::{Source, Target},
    device::{Cpu, zeroed},
    vectorised,
};
use kernels_gpu::sort::{KeyWord, Order};
use radix::{Integer, sort_mapped};

/// The elements that one task maps or gathers.
const TASK: usize = 1 << 16;

/// The bits of a key.
trait Key: Element + Ord {
    /// What holds the ordinal.
    type Word: KeyWord + From<Self>;

    fn narrow(word: Self::Word) -> Self;

    #[inline(always)]
    fn ordinal(self, order: Order) -> Self::Word {
        order.ordinal(self.into())
    }
}

macro_rules! keys {
    ($($key:ty => $word:ty),*) => {$(
        impl Key for $key {
            type Word = $word;

            #[inline(always)]
            fn narrow(word: $word) -> Self {
                word as Self
            }
        }
    )*};
}
keys!(u8 => u32, u16 => u32, u32 => u32, u64 => u64);

pub fn sort(cpu: &Cpu, keys: Source, order: Order, out: Target) -> Result<()> {
    match keys.dtype().size() {
        1 => sort_with::<u8>(cpu, keys, order, out, counting::sort),
        2 => sort_with::<u16>(cpu, keys, order, out, counting::sort),
        4 => sort_with::<u32>(cpu, keys, order, out, sort_ordinals),
        _ => sort_with::<u64>(cpu, keys, order, out, sort_ordinals),
    }
}

fn sort_with<K: Key>(
    cpu: &Cpu,
    keys: Source,
    order: Order,
    out: Target,
    sort: impl FnOnce(&Cpu, &[K], Order, &mut [K]) -> Result<()>,
) -> Result<()> {
    let keys = keys.on_cpu::<K>(cpu)?;
    out.fill_on_cpu(cpu, |out| sort(cpu, &keys, order, out))
}

pub fn argsort(cpu: &Cpu, keys: Source, order: Order, out: Target) -> Result<()> {
    out.fill_on_cpu(cpu, |out| first_indices(cpu, &keys, order, out))
}

pub fn sort_pairs(
    cpu: &Cpu,
    [keys, values]: [Source; 2],
    order: Order,
    [out_keys, out_values]: [Target; 2],
) -> Result<()> {
    let mut indices = zeroed(keys.len())?;
    first_indices(cpu, &keys, order, &mut indices)?;
    gather(cpu, &indices, &keys, out_keys)?;
    gather(cpu, &indices, &values, out_values)
}

pub fn top_k(
    cpu: &Cpu,
    keys: Source,
    order: Order,
    [out_keys, out_indices]: [Target; 2],
) -> Result<()> {
    out_indices.fill_on_cpu(cpu, |indices| {
        first_indices(cpu, &keys, order, indices)?;
        gather(cpu, indices, &keys, out_keys)
    })
}

/// Fills `out` with the indices of the first keys, in order.
fn first_indices(cpu: &Cpu, keys: &Source, order: Order, out: &mut [u64]) -> Result<()> {
    with_bits!(keys.dtype(), K => {
        let keys = keys.on_cpu::<K>(cpu)?;
        if size_of::<K>() == 1 && out.len() >= keys.len() / 8 {
            counting::first_indices(cpu, &keys, order, out)
        } else if out.len() == keys.len() && u32::try_from(keys.len()).is_ok() {
            packed::argsort(cpu, &keys, order, out)
        } else {
            select::first_indices(cpu, &keys, order, out)
        }
    })
}

/// Sorts the ordinals, and turns them back into keys.
fn sort_ordinals<K: Key<Word = K> + KeyWord + Integer>(
    cpu: &Cpu,
    keys: &[K],
    order: Order,
    out: &mut [K],
) -> Result<()> {
    let to_keys = |ordinals: &mut [K]| {
        vectorised!(|_| ordinals.iter_mut().for_each(|ordinal| *ordinal = order.key(*ordinal)));
    };
    sort_mapped(
        cpu,
        keys,
        #[inline(always)]
        move |_, key| order.ordinal(key),
        out,
        &to_keys,
    )?;
    if order.is_float() {
        // The zeros share one ordinal and the NaNs another, so their bits must come from the input.
        for tied in [order.ordinal(K::default()), K::MAX] {
            let start = out.partition_point(|&key| order.ordinal(key) < tied);
            let end = out.partition_point(|&key| order.ordinal(key) <= tied);
            copy_ties(
                &cpu.unwatched(),
                keys,
                move |key| order.ordinal(key) == tied,
                &mut out[start..end],
            )?;
        }
    }
    Ok(())
}

/// Fills `out` with the keys that are tied, which are as many.
fn copy_ties<K: Key>(
    cpu: &Cpu,
    keys: &[K],
    is_tied: impl Fn(K) -> bool + Copy + Sync,
    mut out: &mut [K],
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let mut counts = zeroed::<usize>(keys.len().div_ceil(TASK))?;
    cpu.for_each(keys.chunks(TASK).zip(&mut counts), |(keys, count)| {
        *count =
            vectorised!(|_| keys.iter().map(|&key| u32::from(is_tied(key))).sum::<u32>()) as usize;
    })?;
    let parts = counts.iter().map_while(|&count| out.split_off_mut(..count));
    cpu.for_each(keys.chunks(TASK).zip(parts), |(keys, out)| {
        out.iter_mut()
            .zip(keys.iter().filter(|&&key| is_tied(key)))
            .for_each(|(out, key)| *out = *key);
    })
}

/// Fills `out` with the elements of `from` at `indices`.
fn gather(cpu: &Cpu, indices: &[u64], from: &Source, out: Target) -> Result<()> {
    with_bits!(from.dtype(), T => {
        let from = &from.on_cpu::<T>(cpu)?[..];
        out.fill_on_cpu(cpu, |out| map(&cpu.unwatched(), indices, out, move |at| from[at as usize]))
    })
}

/// Fills `out` with what `make` gives for each element of `from`.
fn map<A: Copy + Sync, B: Send>(
    cpu: &Cpu,
    from: &[A],
    out: &mut [B],
    make: impl Fn(A) -> B + Sync,
) -> Result<()> {
    // A gather waits for memory at each element, so even a short one is worth sharing.
    const SHORT_TASK: usize = TASK / 8;
    cpu.for_each(from.chunks(SHORT_TASK).zip(out.chunks_mut(SHORT_TASK)), |(from, out)| {
        from.iter().zip(out).for_each(|(&element, out)| *out = make(element));
    })
}
