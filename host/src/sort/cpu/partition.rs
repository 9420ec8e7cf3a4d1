//! A stable partition by all threads, each of which counts and then deals its own share.

use crate::{
    Result,
    device::{CACHE_LINE, Cpu, prefetch, zeroed},
    vectorised,
};
use bytemuck::Pod;

/// The fewest and the most elements in a share. Its counts have 32 bits.
const SHARES: [usize; 2] = [1 << 15, 1 << 31];

/// The elements that are classified together, by vector instructions.
const RUN: usize = 256;

/// The bytes in a page of memory.
const PAGE: usize = 1 << 12;

/// The elements of `from`, each of which `classify` turns, with its index, into a value and a bin.
pub struct Classified<'a, A, F> {
    from: &'a [A],
    bins: usize,
    classify: F,
}

/// How many elements of each share fall in each bin.
pub struct Counts {
    share: usize,
    bins: usize,
    counts: Vec<u32>,
}

impl Counts {
    /// The count of each bin over all shares.
    pub fn totals(&self) -> Result<Vec<usize>> {
        let mut totals = zeroed::<usize>(self.bins)?;
        for counts in self.counts.chunks(self.bins) {
            totals.iter_mut().zip(counts).for_each(|(total, &count)| *total += count as usize);
        }
        Ok(totals)
    }

    /// Joins neighbouring bins into buckets of up to `size` elements. Gives each bin's bucket, and
    /// each bucket's first bin and then the number of bins.
    fn buckets(&self, size: usize) -> Result<(Vec<u16>, Vec<usize>)> {
        let (mut table, mut firsts, mut filled) = (zeroed(self.bins)?, vec![0], 0);
        for (bin, total) in self.totals()?.into_iter().enumerate() {
            if filled > 0 && total > 0 && filled + total > size {
                firsts.push(bin);
                filled = 0;
            }
            (table[bin], filled) = ((firsts.len() - 1) as u16, filled + total);
        }
        firsts.push(self.bins);
        Ok((table, firsts))
    }
}

impl<'a, A: Copy + Sync, T: Pod + Send, F: Fn(usize, A) -> (T, u16) + Copy + Sync>
    Classified<'a, A, F>
{
    pub fn new(from: &'a [A], bins: usize, classify: F) -> Self {
        Self { from, bins, classify }
    }

    /// Calls `visit` with the values and bins of each run of share number `task`.
    #[inline(always)]
    fn each_run(&self, task: usize, share: usize, mut visit: impl FnMut(&[T], &[u16])) {
        let (mut values, mut bins) = ([T::zeroed(); RUN], [0; RUN]);
        let own = &self.from[task * share..self.from.len().min((task + 1) * share)];
        for (first, run) in (task * share..).step_by(RUN).zip(own.chunks(RUN)) {
            self.classify_run(first, run, &mut values, &mut bins);
            visit(&values[..run.len()], &bins[..run.len()]);
        }
    }

    #[inline(never)]
    fn classify_run(&self, first: usize, run: &[A], values: &mut [T; RUN], bins: &mut [u16; RUN]) {
        let classify = self.classify;
        vectorised!(|_| {
            for (index, ((&element, value), bin)) in run.iter().zip(values).zip(bins).enumerate() {
                (*value, *bin) = classify(first + index, element);
            }
        });
    }

    /// Counts the bins. It also maps the pages of `out`, for each of which all threads would queue
    /// if they met there only while dealing.
    pub fn count<U: Pod + Send>(&self, cpu: &Cpu, out: &mut [U]) -> Result<Counts> {
        let (len, bins) = (self.from.len(), self.bins);
        // Two shares a thread even out late starts, but each pays for its counters.
        let share = len.div_ceil(2 * cpu.threads()).clamp(SHARES[0].max(8 * bins), SHARES[1]);
        let mut counts = zeroed::<u32>(len.div_ceil(share) * bins)?;
        let pages = out.chunks_mut(share).chain(std::iter::repeat_with(Default::default));
        cpu.for_each(counts.chunks_mut(bins).zip(pages).enumerate(), |(task, (counts, pages))| {
            pages.iter_mut().step_by(PAGE / size_of::<U>()).for_each(|value| *value = U::zeroed());
            self.each_run(task, share, |_, bins| {
                bins.iter().for_each(|&bin| counts[usize::from(bin)] += 1);
            });
        })?;
        Ok(Counts { share, bins, counts })
    }

    /// Fills `out` with as many values as it holds, bucket by bucket, and returns the buckets' lengths.
    /// A bucket is one bin, or several with up to `size` values in all.
    pub fn partition(&self, cpu: &Cpu, size: usize, out: &mut [T]) -> Result<Vec<usize>> {
        let counts = self.count(&cpu.stage(0, 2), out)?;
        let (table, firsts) = counts.buckets(size)?;
        let shares = || counts.counts.chunks(self.bins);
        let mut slots: Vec<_> = shares().map(|_| Vec::with_capacity(firsts.len())).collect();
        let (mut rest, mut lens) = (out, Vec::new());
        for bins in firsts.windows(2) {
            let before = rest.len();
            for (counts, slots) in shares().zip(&mut slots) {
                let count = counts[bins[0]..bins[1]].iter().sum::<u32>() as usize;
                let own;
                (own, rest) = rest.split_at_mut(count.min(rest.len()));
                slots.push(own.iter_mut());
            }
            lens.push(before - rest.len());
        }
        cpu.stage(1, 2).for_each(slots.into_iter().enumerate(), |(task, mut slots)| {
            let (slots, table) = (&mut slots[..], &table[..]);
            self.each_run(task, counts.share, |values, bins| {
                for (&value, &bin) in values.iter().zip(bins) {
                    if let Some(slot) = slots[usize::from(table[usize::from(bin)])].next() {
                        *slot = value;
                        // The hardware cannot follow so many streams.
                        prefetch(std::ptr::from_mut(slot).wrapping_byte_add(CACHE_LINE));
                    }
                }
            });
        })?;
        Ok(lens)
    }
}
