//! Sorts unsigned integers: all threads deal them into buckets that fit a cache, and one thread then
//! sorts each bucket.
//!
//! Digits are taken from the range that the values really span, so shared bits cost nothing.

use super::partition::Classified;
use crate::{Result, device::Cpu, vectorised};
use bytemuck::Pod;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::ops::{Shr, Sub};

/// Up to this many values are sorted by comparing them.
const FEW: usize = 1 << 7;

/// Up to this many are one bucket, since they fit a cache and are not worth a second thread.
const UNDEALT: usize = 1 << 15;

/// The most bits of the bins that are joined into buckets.
const BIN_BITS: u32 = 14;

/// About the most buckets. A core's write buffers and page tables serve only so many at once.
const BUCKETS: usize = 1 << 8;

/// The values that a bucket is filled to at least, and the most that are sorted without dealing again.
const BUCKET_SIZES: [usize; 2] = [1 << 12, 1 << 18];

/// The most bits of a digit within a bucket.
const DIGIT_BITS: u32 = 11;

/// What happens to each part of the result as soon as it is in order.
pub type Finish<'a, T> = &'a (dyn Fn(&mut [T]) + Sync);

/// An unsigned integer.
pub trait Integer: Pod + Ord + Send + Sync + Sub<Output = Self> + Shr<u32, Output = Self> {
    /// The bits that it takes.
    fn bits(self) -> u32;

    /// Its value, but at most `most`.
    fn capped(self, most: u16) -> u16;

    /// Its low bits.
    fn low(self) -> usize;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            #[inline(always)]
            fn bits(self) -> u32 {
                Self::BITS - self.leading_zeros()
            }

            #[inline(always)]
            fn capped(self, most: u16) -> u16 {
                self.min(most.into()) as u16
            }

            #[inline(always)]
            fn low(self) -> usize {
                self as usize
            }
        }
    )*};
}
integers!(u32, u64, u128);

/// Fills `out` with what `map` gives for each index and element of `from`, in order and finished.
pub fn sort_mapped<A: Copy + Sync, T: Integer>(
    cpu: &Cpu,
    from: &[A],
    map: impl Fn(usize, A) -> T + Copy + Sync,
    out: &mut [T],
    finish: Finish<T>,
) -> Result<()> {
    if from.len() <= UNDEALT {
        let pairs = from.iter().zip(&mut *out).enumerate();
        vectorised!(|_| pairs.for_each(|(index, (&element, out))| *out = map(index, element)));
        return sort_buckets(cpu, &[from.len()], out, finish);
    }
    let [low, high] = likely_range(from.len(), &|index| map(index, from[index]));
    let bits = BIN_BITS.min(from.len().ilog2() - 4);
    let (shift, last) = ((high - low).bits().saturating_sub(bits), (1 << bits) - 1);
    let values = Classified::new(
        from,
        1 << bits,
        #[inline(always)]
        move |index, element| {
            let value = map(index, element);
            (value, ((value.max(low) - low) >> shift).capped(last))
        },
    );
    let lens =
        values.partition(&cpu.stage(0, 2), BUCKET_SIZES[0].max(from.len() / BUCKETS), out)?;
    sort_buckets(&cpu.stage(1, 2), &lens, out, finish)
}

/// Two values between which nearly all of `len` lie. They affect only the time taken.
fn likely_range<T: Integer>(len: usize, value: &dyn Fn(usize) -> T) -> [T; 2] {
    const DRAWS: usize = 256;
    let mut generator = SmallRng::seed_from_u64(0);
    let mut sample: Vec<_> = (0..DRAWS).map(|_| value(generator.random_range(0..len))).collect();
    sample.sort_unstable();
    [sample[1], sample[sample.len() - 2]]
}

/// Sorts each of the buckets that `values` consists of.
fn sort_buckets<T: Integer>(
    cpu: &Cpu,
    lens: &[usize],
    mut values: &mut [T],
    finish: Finish<T>,
) -> Result<()> {
    let (all, unwatched) = (values.len(), cpu.unwatched());
    let buckets = lens.iter().map_while(|&len| values.split_off_mut(..len));
    cpu.for_each_with(buckets, Vec::new, |scratch, bucket| {
        scratch.clear();
        let is_large = bucket.len() > BUCKET_SIZES[1];
        // Comparing needs no memory, and takes one look at values that are in order already.
        if bucket.is_sorted()
            || is_large && bucket.len() == all
            || scratch.try_reserve_exact(bucket.len()).is_err()
        {
            bucket.sort_unstable();
        } else if is_large {
            scratch.extend_from_slice(bucket);
            if sort_mapped(&unwatched, scratch, |_, value| value, bucket, finish).is_ok() {
                return;
            }
            // Memory ran out, which can only happen before any part is finished.
            bucket.copy_from_slice(scratch);
            bucket.sort_unstable();
        } else {
            scratch.resize(bucket.len(), T::zeroed());
            sort_in_cache(bucket, scratch);
        }
        finish(bucket);
    })
}

/// Sorts by the two highest digits, which leaves few values out of order, and then mends those.
fn sort_in_cache<T: Integer>(values: &mut [T], scratch: &mut [T]) {
    const DIGITS: usize = 1 << DIGIT_BITS;
    if values.len() <= FEW {
        return values.sort_unstable();
    }
    let (low, high) = vectorised!(|_| {
        let ends = (values[0], values[0]);
        values.iter().fold(ends, |(low, high), &value| (low.min(value), high.max(value)))
    });
    let spread = (high - low).bits();
    let bits = DIGIT_BITS.min(values.len().ilog2() / 2 + 4).min(spread.div_ceil(2));
    let (shift, mask) = (spread.saturating_sub(2 * bits), ((1 << bits) - 1) % DIGITS);
    let prefix = move |value: T| ((value - low) >> shift).low();

    let digits = move |value: T| [prefix(value) & mask, (prefix(value) >> bits) % DIGITS];
    deal_twice::<T, DIGITS>(values, scratch, mask + 1, digits);
    if shift > 0 {
        mend(values, scratch, prefix);
    }
}

/// Sorts `values` by their two `digits`, the low one first. Each is below `used`, of at most `DIGITS`.
#[inline(always)]
pub fn deal_twice<T: Copy, const DIGITS: usize>(
    values: &mut [T],
    scratch: &mut [T],
    used: usize,
    digits: impl Fn(T) -> [usize; 2] + Copy,
) {
    // This is not vector code, but the newer levels also shift by a variable more quickly.
    vectorised!(|_| {
        let (values, scratch, mut slots) = (&mut *values, &mut *scratch, [[0_u32; DIGITS]; 2]);
        for &value in &*values {
            let [low, high] = digits(value);
            slots[0][low] += 1;
            slots[1][high] += 1;
        }
        let mut before = [0; 2];
        for digit in 0..used.min(DIGITS) {
            for (slots, before) in slots.iter_mut().zip(&mut before) {
                *before += std::mem::replace(&mut slots[digit], *before);
            }
        }
        deal(values, scratch, &mut slots[0], move |value| digits(value)[0]);
        deal(scratch, values, &mut slots[1], move |value| digits(value)[1]);
    });
}

/// Moves each value to the next slot of its digit.
#[inline(always)]
fn deal<T: Copy>(from: &[T], to: &mut [T], slots: &mut [u32], digit: impl Fn(T) -> usize) {
    for &value in from {
        let slot = &mut slots[digit(value)];
        to[std::mem::replace(slot, *slot + 1) as usize] = value;
    }
}

/// Sorts values whose prefixes are in order.
#[inline(always)]
fn mend<T: Integer>(values: &mut [T], scratch: &mut [T], prefix: impl Fn(T) -> usize) {
    /// The furthest that a value is moved on its own.
    const NEAR: usize = 8;
    let mut next = 0;
    while let Some(skipped) = values[next..].windows(2).position(|pair| pair[0] > pair[1]) {
        next += skipped + 1;
        let value = values[next];
        if next >= NEAR && values[next - NEAR] > value {
            let start = values.partition_point(|&other| prefix(other) < prefix(value));
            let end = values.partition_point(|&other| prefix(other) <= prefix(value));
            sort_in_cache(&mut values[start..end], &mut scratch[start..end]);
            next = end - 1;
        } else {
            let mut place = next;
            while place > 0 && values[place - 1] > value {
                values[place] = values[place - 1];
                place -= 1;
            }
            values[place] = value;
        }
    }
}
