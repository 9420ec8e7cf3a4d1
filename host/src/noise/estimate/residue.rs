//! Resampling leaves rounding errors in a constant region. They are not the noise.

use kernels_gpu::noise::median::{BIN_SHIFT, Histogram};

const BINS_AN_OCTAVE: usize = 1 << (f32::MANTISSA_DIGITS - 1 - BIN_SHIFT);

/// Fewer than one size in so many move the median by under 4%.
const RARE: u64 = 32;

/// A residue is at least this far below the greatest sizes that are not rare.
const BINS_BELOW: usize = 12 * BINS_AN_OCTAVE;

/// Sizes from here on always count, so whole numbers have the same estimate in any type.
const GREATEST: f32 = 1.0 / 16.0;

/// A rounding error's greatest share of its sample. One step of 16-bit data is 8 times as much.
const ROUNDING: f32 = 16.0 * f32::EPSILON;

/// The differences that are left out as rounding errors.
#[derive(Clone, Copy)]
pub struct Residue {
    below: f32,
}

impl Residue {
    /// Where enough sizes to matter lie in steps far below the others. Only their samples can tell
    /// whether they are rounding errors, or faint quantised noise beside bright detail.
    pub fn suspected(histogram: &Histogram) -> Option<Self> {
        let counts = &histogram[..=bin(f32::MAX)];
        let (total, mut seen) = (counts.iter().sum::<u64>(), 0);
        let greatest = counts.iter().rposition(|count| {
            seen += count;
            RARE * seen > total
        })?;
        let floor = greatest.checked_sub(BINS_BELOW)?.min(bin(GREATEST));
        let below = f32::from_bits((floor as u32) << BIN_SHIFT);
        let low: u64 = counts[..floor].iter().sum();
        // Rounding errors are mostly 1, 2, 3, 4, 6 or 8 units in the last place, which fill the
        // first and the middle bin of an octave.
        let round: u64 = counts[..floor].iter().step_by(BINS_AN_OCTAVE / 2).sum();
        (RARE * low >= total && 4 * round >= 3 * low).then_some(Self { below })
    }

    /// The `size` of a difference from `sample`, or NaN, which does not count.
    #[inline(always)]
    pub fn sift(self, size: f32, sample: f32) -> f32 {
        if size < self.below && size <= ROUNDING * sample.abs() { f32::NAN } else { size }
    }
}

fn bin(size: f32) -> usize {
    (size.to_bits() >> BIN_SHIFT) as usize
}
