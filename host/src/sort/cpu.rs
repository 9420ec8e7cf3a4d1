//! Sorting on the CPU. Arrays arrive as unsigned integers that hold the elements' bits.
//!
//! An ordinal and an index packed into one integer make every entry distinct, so a fast unstable
//! sort of the entries is a stable sort of the keys.

use crate::{
    Element, Result,
    array::{Source, Target},
    device::{Cpu, zeroed},
    vectorised,
};
use bytemuck::Pod;
use kernels_gpu::sort::{KeyWord, Order, Word};
use rdst::{RadixKey, RadixSort};

/// The elements that one task packs or gathers.
const TASK: usize = 1 << 16;

/// For keys of up to this many bytes, a stable sort on one thread wins by skipping the indices.
const NARROW: usize = 2;

/// Top-k sieves the keys when there are more than this many for each one wanted.
const SIEVE_RATIO: usize = 16;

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

/// An ordinal in the high half, and an index in the low half.
trait Entry: Pod + Ord + RadixKey + Send + Sync {
    fn new(ordinal: u64, index: usize) -> Self;
    fn ordinal(self) -> u64;
    fn index(self) -> usize;
}

macro_rules! entries {
    ($($entry:ty: $half:ty),*) => {$(
        impl Entry for $entry {
            #[inline(always)]
            fn new(ordinal: u64, index: usize) -> Self {
                Self::from(ordinal) << <$half>::BITS | index as Self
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

/// `with_entry!(keys, E => body)` evaluates `body` with `E` as the smallest entry that fits.
macro_rules! with_entry {
    ($keys:expr, $E:ident => $body:expr) => {
        with_type!($keys.dtype().size() <= 4 && u32::try_from($keys.len()).is_ok(), $E => $body; true => u64, false => u128)
    };
}

pub fn sort(cpu: &Cpu, keys: Source, order: Order, out: Target) -> Result<()> {
    with_bits!(keys.dtype(), K => {
        let keys = keys.on_cpu::<K>(cpu)?;
        out.fill_on_cpu(cpu, |out| sort_keys(cpu, &keys, order, out))
    })
}

pub fn argsort(cpu: &Cpu, keys: Source, order: Order, out: Target) -> Result<()> {
    with_entry!(keys, E => write_indices(cpu, &first_entries::<E>(cpu, &keys, order, keys.len())?, out))
}

pub fn sort_pairs(
    cpu: &Cpu,
    [keys, values]: [Source; 2],
    order: Order,
    [out_keys, out_values]: [Target; 2],
) -> Result<()> {
    with_entry!(keys, E => {
        let entries = first_entries::<E>(cpu, &keys, order, keys.len())?;
        gather(cpu, &entries, &keys, out_keys)?;
        gather(cpu, &entries, &values, out_values)
    })
}

pub fn top_k(
    cpu: &Cpu,
    keys: Source,
    order: Order,
    [out_keys, out_indices]: [Target; 2],
) -> Result<()> {
    with_entry!(keys, E => {
        let entries = first_entries::<E>(cpu, &keys, order, out_keys.shape()[0])?;
        gather(cpu, &entries, &keys, out_keys)?;
        write_indices(cpu, &entries, out_indices)
    })
}

/// Sorts the ordinals, and turns them back into keys.
fn sort_keys<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [K]) -> Result<()> {
    cpu.stage(0, 2).for_each(keys.chunks(TASK).zip(out.chunks_mut(TASK)), |(keys, out)| {
        keys.iter().zip(out).for_each(|(key, out)| *out = K::narrow(key.ordinal(order)));
    })?;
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

fn sort_integers<T: RadixKey + Ord + Copy + Send + Sync>(cpu: &Cpu, integers: &mut [T]) {
    match cpu.threads() {
        // `rdst` would start rayon's global pool, even when told to use one thread.
        1 => integers.sort_unstable(),
        _ => cpu.install(|| integers.radix_sort_unstable()),
    }
}

/// The entries of the first `k` keys, in order.
fn first_entries<E: Entry>(cpu: &Cpu, keys: &Source, order: Order, k: usize) -> Result<Vec<E>> {
    let mut entries = with_bits!(keys.dtype(), K => {
        let keys = keys.on_cpu::<K>(cpu)?;
        if k < keys.len() / SIEVE_RATIO { sieve(cpu, &keys, order, k) } else { pack(cpu, &keys, order) }
    })?;
    if k < entries.len() {
        entries.select_nth_unstable(k);
        entries.truncate(k);
    } else if k == keys.len() && keys.dtype().size() <= NARROW {
        radsort::sort_by_key(&mut entries, |entry: &E| entry.ordinal() as u16);
        return Ok(entries);
    }
    sort_integers(cpu, &mut entries);
    Ok(entries)
}

/// The entry of every key.
fn pack<K: Key, E: Entry>(cpu: &Cpu, keys: &[K], order: Order) -> Result<Vec<E>> {
    let mut entries = zeroed(keys.len())?;
    cpu.for_each(
        keys.chunks(TASK).zip(entries.chunks_mut(TASK)).enumerate(),
        |(task, (keys, entries))| {
            for (index, (key, entry)) in keys.iter().zip(entries).enumerate() {
                *entry = E::new(key.ordinal(order).widen(), task * TASK + index);
            }
        },
    )?;
    Ok(entries)
}

/// The entries of the first `k` keys of each thread's share, which has at least that many.
fn sieve<K: Key, E: Entry>(cpu: &Cpu, keys: &[K], order: Order, k: usize) -> Result<Vec<E>> {
    let shares = cpu.threads().min(keys.len() / (k * SIEVE_RATIO));
    let mut entries = zeroed(shares * k)?;
    cpu.for_each(entries.chunks_mut(k).enumerate(), |(share, first)| {
        let [start, end] = [share, share + 1].map(|share| share * keys.len() / shares);
        first.copy_from_slice(&sieve_share(&keys[start..end], start, order, k));
    })?;
    Ok(entries)
}

/// Keeps only keys that precede the k-th so far, so that most runs of keys cost one comparison each.
fn sieve_share<K: Key, E: Entry>(keys: &[K], start: usize, order: Order, k: usize) -> Vec<E> {
    const RUN: usize = 128;
    let cut = |kept: &mut Vec<E>| {
        let kth = K::Word::truncate(kept.select_nth_unstable(k - 1).1.ordinal());
        kept.truncate(k);
        kth
    };
    let (mut kept, mut kth) = (Vec::new(), None);
    for (run, keys) in keys.chunks(RUN).enumerate() {
        let least = vectorised!(|_| keys
            .iter()
            .fold(K::Word::MAX, |least, key| least.min(key.ordinal(order))));
        let passes = |ordinal| kth.is_none_or(|kth| ordinal < kth);
        if passes(least) {
            let ordinals =
                (start + run * RUN..).zip(keys).map(|(index, key)| (key.ordinal(order), index));
            kept.extend(
                ordinals
                    .filter(|entry| passes(entry.0))
                    .map(|(ordinal, index)| E::new(ordinal.widen(), index)),
            );
            if kept.len() >= 2 * k + RUN {
                kth = Some(cut(&mut kept));
            }
        }
    }
    cut(&mut kept);
    kept
}

/// Fills `out` with the elements of `from` that the entries name.
fn gather<E: Entry>(cpu: &Cpu, entries: &[E], from: &Source, out: Target) -> Result<()> {
    with_bits!(from.dtype(), T => {
        let from = from.on_cpu::<T>(cpu)?;
        out.fill_on_cpu(cpu, |out| map_indices(cpu, entries, out, |index| from[index]))
    })
}

fn write_indices<E: Entry>(cpu: &Cpu, entries: &[E], out: Target) -> Result<()> {
    out.fill_on_cpu(cpu, |out| map_indices(cpu, entries, out, |index| index as u64))
}

fn map_indices<E: Entry, T: Send>(
    cpu: &Cpu,
    entries: &[E],
    out: &mut [T],
    map: impl Fn(usize) -> T + Sync,
) -> Result<()> {
    cpu.unwatched().for_each(entries.chunks(TASK).zip(out.chunks_mut(TASK)), |(entries, out)| {
        for (entry, out) in entries.iter().zip(out) {
            *out = map(entry.index());
        }
    })
}
