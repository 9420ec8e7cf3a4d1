//! A few differences bracket the median, so one parallel pass need keep only those in the bracket.

mod differences;

use super::{Found, residue::Residue};
use crate::{DType, Result, array::Source, device::Cpu, vectorised};
use differences::{Differences, RUN, Samples};
use kernels_gpu::noise::{
    estimate::Sampling,
    median::{BIN_SHIFT, Histogram},
};
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// Few enough for a [`Census`] to count them in 16 bits.
const PLACES_A_TASK: usize = 1 << 14;

/// The bits of the least and the greatest size that counts. Bits order as sizes do.
const ALL: [u32; 2] = [1, f32::MAX.to_bits()];

/// How some sizes lie round a bracket. Its ends are only counted, since integers tie a lot.
#[derive(Clone, Default)]
struct Census {
    /// The sizes below the bracket, up to its start, up to its end, and all of them.
    counts: [usize; 4],
    inside: Vec<u32>,
    /// A [`Histogram`] of them all, or nothing if none is wanted.
    bins: Vec<u16>,
}

/// Measures the differences along `axes` that `sampling` chooses, without the `residue`.
pub fn differences(
    cpu: &Cpu,
    image: &Source,
    (axes, sampling): (&[usize], Sampling),
    residue: Option<Residue>,
) -> Result<Found> {
    // Integers have no rounding errors to look for.
    let has_histogram = image.dtype().pixel() == DType::F32;
    let measure = |image: &Source| {
        middle(cpu, &Differences::new(image, axes, sampling, residue)?, has_histogram)
    };
    match image.gpu() {
        None => measure(image),
        Some(_) => with_pixel!(image.dtype(), T => measure(&(&image.to_array::<T>()?).into())),
    }
}

fn middle(cpu: &Cpu, differences: &Differences, has_histogram: bool) -> Result<Found> {
    let (mut bracket, count) = (likely_bracket(differences), differences.len());
    let bins = if has_histogram { size_of::<Histogram>() / size_of::<u64>() } else { 0 };
    loop {
        let empty = Census { bins: vec![0; bins], ..Census::default() };
        let mut parts = vec![empty; count.div_ceil(PLACES_A_TASK)];
        cpu.unwatched().for_each(parts.iter_mut().enumerate(), |(task, part)| {
            let end = count.min((task + 1) * PLACES_A_TASK);
            let (mut samples, mut sizes): (Samples, _) = ([[0.0; RUN]; _], [0; RUN]);
            for first in (task * PLACES_A_TASK..end).step_by(RUN) {
                let sizes = &mut sizes[..RUN.min(end - first)];
                differences.measure_run(first, &mut samples, sizes);
                part.add(sizes, bracket);
            }
        })?;
        match Census::merged(&parts).middle(bracket) {
            Some(middle) => {
                return Ok(Found { middle: middle.map(f32::from_bits), histogram: summed(&parts) });
            }
            None => bracket = ALL,
        }
    }
}

fn summed(parts: &[Census]) -> Histogram {
    let mut histogram = [0; _];
    for part in parts {
        histogram.iter_mut().zip(&part.bins).for_each(|(sum, &count)| *sum += u64::from(count));
    }
    histogram
}

/// Two sizes that almost surely enclose the middle ones. They affect only the time taken.
fn likely_bracket(differences: &Differences) -> [u32; 2] {
    let (mut generator, count) = (SmallRng::seed_from_u64(0), differences.len());
    // One from each of so many equal parts, which puts them in order.
    let draws = (4 * count.isqrt()).min(count);
    let draw = |part| generator.random_range(part * count / draws..(part + 1) * count / draws);
    let indices: Vec<_> = (0..draws).map(draw).collect();
    let (mut samples, mut sizes): (Samples, _) = ([[0.0; RUN]; _], vec![0; draws]);
    for (indices, sizes) in indices.chunks(RUN).zip(sizes.chunks_mut(RUN)) {
        differences.measure(indices, &mut samples, sizes);
    }
    sizes.retain(|&size| size <= ALL[1]);
    // Three and a half standard deviations of the median's rank, each way.
    let (middle, margin) = (sizes.len() / 2, 7 * sizes.len().isqrt() / 4 + 1);
    if margin >= middle {
        return ALL;
    }
    [middle - margin, middle + margin].map(|rank| *sizes.select_nth_unstable(rank).1)
}

impl Census {
    fn add(&mut self, sizes: &mut [u32], [low, high]: [u32; 2]) {
        vectorised!(|_| {
            for (count, most) in self.counts.iter_mut().zip([low - 1, low, high, ALL[1]]) {
                *count += sizes.iter().map(|&size| u32::from(size <= most)).sum::<u32>() as usize;
            }
        });
        if !self.bins.is_empty() {
            sizes.iter().for_each(|size| self.bins[(size >> BIN_SHIFT) as usize] += 1);
        }
        let mut kept = 0;
        for index in 0..sizes.len() {
            // The next size overwrites one that is outside, which spares a branch.
            let size = sizes[index];
            sizes[kept] = size;
            kept += usize::from((low < size) & (size < high));
        }
        self.inside.extend_from_slice(&sizes[..kept]);
    }

    fn merged(parts: &[Self]) -> Self {
        let counts = std::array::from_fn(|kind| parts.iter().map(|part| part.counts[kind]).sum());
        let inside = parts.iter().map(|part| &part.inside[..]).collect::<Vec<_>>().concat();
        Self { counts, inside, ..Self::default() }
    }

    /// The two middle sizes, if both are in the bracket.
    fn middle(mut self, [low, high]: [u32; 2]) -> Option<[u32; 2]> {
        let [below, to_low, to_high, all] = self.counts;
        let Some(last) = all.checked_sub(1) else { return Some([0; 2]) };
        let mut size = |rank: usize| {
            (below..to_high).contains(&rank).then(|| match rank.checked_sub(to_low) {
                None => low,
                Some(rank) if rank < self.inside.len() => *self.inside.select_nth_unstable(rank).1,
                Some(_) => high,
            })
        };
        Some([size(last / 2)?, size(all / 2)?])
    }
}
