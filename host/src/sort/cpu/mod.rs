//! Sorting on the CPU. Arrays arrive as unsigned integers that hold the elements' bits.

mod counting;
mod packed;
mod select;

use crate::{
    Element, Result,
    array::{Source, Target},
    device::{Cpu, zeroed},
};
use kernels_gpu::sort::{KeyWord, Order};
use rdst::{RadixKey, RadixSort};

/// The elements that one task maps or gathers.
const TASK: usize = 1 << 16;

/// The bits of a key.
trait Key: Element + Ord + RadixKey {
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
    with_bits!(keys.dtype(), K => {
        let keys = keys.on_cpu::<K>(cpu)?;
        out.fill_on_cpu(cpu, |out| match counting::suits(&keys) {
            true => counting::sort(cpu, &keys, order, out),
            false => sort_ordinals(cpu, &keys, order, out),
        })
    })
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
        if counting::suits(&keys) && out.len() >= keys.len() / 8 {
            counting::first_indices(cpu, &keys, order, out)
        } else if out.len() == keys.len() && u32::try_from(keys.len()).is_ok() {
            packed::argsort(cpu, &keys, order, out)
        } else {
            select::first_indices(cpu, &keys, order, out)
        }
    })
}

/// Sorts the ordinals, and turns them back into keys.
fn sort_ordinals<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [K]) -> Result<()> {
    map(&cpu.stage(0, 2), keys, out, |_, key| K::narrow(key.ordinal(order)))?;
    sort_integers(cpu, out);
    // The zeros share one ordinal and the NaNs another, so their bits must come from the input.
    let ties = [K::default().ordinal(order), K::Word::MAX].map(K::narrow).map(|tied| {
        (
            tied,
            out.partition_point(|&other| other < tied)..out.partition_point(|&other| other <= tied),
        )
    });
    cpu.stage(1, 2).for_each(out.chunks_mut(TASK), |out| {
        out.iter_mut().for_each(|ordinal| *ordinal = K::narrow(order.key((*ordinal).into())));
    })?;
    for (tied, run) in ties.into_iter().filter(|_| order.is_float()) {
        let originals = keys.iter().filter(|key| K::narrow(key.ordinal(order)) == tied);
        out[run].iter_mut().zip(originals).for_each(|(out, key)| *out = *key);
    }
    Ok(())
}

/// Sorts in place. By default `rdst` takes a second array, and aborts if there is no room for it.
fn sort_integers<T: RadixKey + Ord + Copy + Send + Sync>(cpu: &Cpu, integers: &mut [T]) {
    /// Up to here, waking other threads costs more than it saves.
    const SERIAL: usize = 1 << 12;
    // `rdst` would start rayon's global pool, even when told to use one thread.
    if integers.len() <= SERIAL || cpu.threads() == 1 {
        integers.sort_unstable();
    } else {
        cpu.install(|| integers.radix_sort_builder().with_low_mem_tuner().sort());
    }
}

/// Fills `out` with the elements of `from` at `indices`.
fn gather(cpu: &Cpu, indices: &[u64], from: &Source, out: Target) -> Result<()> {
    with_bits!(from.dtype(), T => {
        let from = from.on_cpu::<T>(cpu)?;
        out.fill_on_cpu(cpu, |out| map(&cpu.unwatched(), indices, out, |_, at| from[at as usize]))
    })
}

/// Fills `out` with what `make` gives for each index and element of `from`.
fn map<A: Copy + Sync, B: Send>(
    cpu: &Cpu,
    from: &[A],
    out: &mut [B],
    make: impl Fn(usize, A) -> B + Sync,
) -> Result<()> {
    cpu.for_each(from.chunks(TASK).zip(out.chunks_mut(TASK)).enumerate(), |(task, (from, out))| {
        for (index, (&element, out)) in from.iter().zip(out).enumerate() {
            *out = make(task * TASK + index, element);
        }
    })
}
