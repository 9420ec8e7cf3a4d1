//! Finds the first few keys without sorting the rest.
//!
//! A sample gives a limit that slightly more keys precede than are wanted. Those become *entries*, an
//! ordinal and an index in one integer. Entries differ, so any sort of them is stable.

use super::{
    Key, TASK, map,
    radix::{Integer, sort_mapped},
};
use crate::{
    Result,
    device::{Cpu, zeroed},
    vectorised,
};
use kernels_gpu::sort::{KeyWord, Order, Word};
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// The keys that share a count. Runs without a key that passes are read only once.
const RUN: usize = 64;

/// An ordinal in the high half, and an index in the low half.
trait Entry: Integer {
    fn new(ordinal: impl Word, index: usize) -> Self;
    fn index(self) -> u64;
}

macro_rules! entries {
    ($($entry:ty: $half:ty),*) => {$(
        impl Entry for $entry {
            #[inline(always)]
            fn new(ordinal: impl Word, index: usize) -> Self {
                Self::from(ordinal.widen()) << <$half>::BITS | index as Self
            }

            #[inline(always)]
            fn index(self) -> u64 {
                self as $half as u64
            }
        }
    )*};
}
entries!(u64: u32, u128: u64);

/// A place in the order: an ordinal, and the run up to which keys that have it still pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Limit<W> {
    ordinal: W,
    run: usize,
}

impl<W: KeyWord> Limit<W> {
    /// The greatest ordinal that passes in `run`, if any does.
    #[inline(always)]
    fn greatest(self, run: usize) -> Option<W> {
        self.ordinal.widen().checked_sub((run > self.run).into()).map(W::truncate)
    }
}

/// Fills `out` with the indices of the first keys, in order.
pub fn first_indices<K: Key>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    match size_of::<K>() <= 4 && u32::try_from(keys.len()).is_ok() {
        true => select::<K, u64>(cpu, keys, order, out),
        false => select::<K, u128>(cpu, keys, order, out),
    }
}

fn select<K: Key, E: Entry>(cpu: &Cpu, keys: &[K], order: Order, out: &mut [u64]) -> Result<()> {
    let (mut sample, mut counts) = (sample(cpu, keys, order)?, zeroed(keys.len().div_ceil(RUN))?);
    let expected = out.len() / (keys.len() / sample.len());
    // Three standard deviations to spare. Where that is too few, the limit rises until all pass.
    let mut rank = expected + 3 * expected.isqrt() + 2;
    let entries = loop {
        let limit = match rank < sample.len() {
            true => *sample.select_nth_unstable(rank).1,
            false => Limit { ordinal: K::Word::MAX, run: usize::MAX },
        };
        count(cpu, keys, order, limit, &mut counts)?;
        if total(&counts) >= out.len() {
            break collect::<K, E>(&cpu.unwatched(), keys, order, limit, &counts)?;
        }
        rank *= 2;
    };
    let mut sorted = zeroed(entries.len())?;
    sort_mapped(&cpu.unwatched(), &entries, |_, entry| entry, &mut sorted, &|_| ())?;
    map(&cpu.unwatched(), &sorted, out, E::index)
}

/// The places of some keys. They affect only the time taken.
fn sample<K: Key>(cpu: &Cpu, keys: &[K], order: Order) -> Result<Vec<Limit<K::Word>>> {
    /// Each draw misses the cache, so on many cores one thread would take as long as the passes.
    const DRAWS_A_TASK: usize = 1 << 10;
    let mut sample = vec![Limit { ordinal: K::Word::MAX, run: 0 }; sample_len(keys.len())];
    cpu.unwatched().for_each(sample.chunks_mut(DRAWS_A_TASK).zip(0..), |(places, seed)| {
        let mut generator = SmallRng::seed_from_u64(seed);
        places.fill_with(|| {
            let index = generator.random_range(0..keys.len());
            Limit { ordinal: keys[index].ordinal(order), run: index / RUN }
        });
    })?;
    Ok(sample)
}

/// How many of so many `keys` are drawn to find a limit.
pub fn sample_len(keys: usize) -> usize {
    (4 * keys.isqrt()).min(keys).min(1 << 14)
}

fn total(counts: &[u8]) -> usize {
    counts.iter().map(|&count| usize::from(count)).sum()
}

/// Counts the keys of each run that pass `limit`.
fn count<K: Key>(
    cpu: &Cpu,
    keys: &[K],
    order: Order,
    limit: Limit<K::Word>,
    counts: &mut [u8],
) -> Result<()> {
    let tasks = keys.chunks(TASK).zip(counts.chunks_mut(TASK / RUN)).enumerate();
    cpu.for_each(tasks, |(task, (keys, counts))| {
        vectorised!(|_| {
            for (run, (keys, count)) in keys.chunks(RUN).zip(counts).enumerate() {
                let mut passed = 0_u32;
                if let Some(greatest) = limit.greatest(task * (TASK / RUN) + run) {
                    for key in keys {
                        passed += u32::from(key.ordinal(order) <= greatest);
                    }
                }
                *count = passed as u8;
            }
        });
    })
}

/// One bit for each key of a run whose ordinal is at most `greatest`.
#[inline(always)]
fn passing<K: Key>(keys: &[K], order: Order, greatest: Option<K::Word>) -> u64 {
    /// Multiplying by this gathers the lowest bit of each byte in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let Some(greatest) = greatest else { return 0 };
    let mut flags = [0; RUN];
    for (flag, key) in flags.iter_mut().zip(keys) {
        *flag = u8::from(key.ordinal(order) <= greatest);
    }
    let eights = flags.as_chunks().0.iter().rev();
    eights.fold(0, |bits, &flags| bits << 8 | u64::from_le_bytes(flags).wrapping_mul(GATHER) >> 56)
}

/// The entries of the keys that pass `limit`, given their `counts`.
fn collect<K: Key, E: Entry>(
    cpu: &Cpu,
    keys: &[K],
    order: Order,
    limit: Limit<K::Word>,
    counts: &[u8],
) -> Result<Vec<E>> {
    let mut entries = zeroed(total(counts))?;
    let mut rest = &mut entries[..];
    let tasks = counts.chunks(TASK / RUN).enumerate();
    let tasks = tasks
        .map_while(|(task, counts)| Some((task, counts, rest.split_off_mut(..total(counts))?)));
    cpu.for_each(tasks, |(task, counts, entries)| {
        vectorised!(|_| {
            let mut next = 0;
            for (run, _) in (task * (TASK / RUN)..).zip(counts).filter(|(_, count)| **count > 0) {
                let keys = &keys[run * RUN..keys.len().min((run + 1) * RUN)];
                let mut passing = passing(keys, order, limit.greatest(run));
                while passing != 0 {
                    let place = passing.trailing_zeros() as usize;
                    entries[next] = E::new(keys[place].ordinal(order), run * RUN + place);
                    (next, passing) = (next + 1, passing & (passing - 1));
                }
            }
        });
    })?;
    Ok(entries)
}
