//! How one round of selection cuts a range of ordinals into buckets.

use super::{
    buckets::{BUCKET_BITS, BUCKETS},
    order::KeyWord,
};

/// Ordinals from `low` to `high`. A bucket is a distance from `high`, rounded like a small float.
#[derive(Clone, Copy)]
pub(super) struct Scale<K> {
    pub low: K,
    pub high: K,
    /// The bits of a distance that its bucket keeps.
    precision: u32,
    /// The bits that even the shortest distances lose.
    lost: u32,
}

/// The bits of `distance` beyond the `kept` highest.
#[inline(always)]
fn excess(distance: impl KeyWord, kept: u32) -> u32 {
    (u64::BITS - distance.widen().leading_zeros()).saturating_sub(kept)
}

impl<K: KeyWord> Scale<K> {
    /// All ordinals up to `high`. Buckets widen with distance, so they suit keys of any spread.
    #[inline(always)]
    pub(super) fn up_to(high: K) -> Self {
        let precision = BUCKET_BITS + 1 - (8 * size_of::<K>()).ilog2();
        Self { low: K::truncate(0), high, precision, lost: 0 }
    }

    /// The bucket of an ordinal in the range. Buckets rise with ordinals.
    #[inline(always)]
    pub(super) fn bucket(self, ordinal: K) -> u32 {
        let distance = (self.high - ordinal) >> self.lost;
        let exponent = excess(distance, self.precision);
        let rounded = (exponent << (self.precision - 1)) + (distance >> exponent).widen() as u32;
        BUCKETS as u32 - 1 - rounded
    }

    /// The ordinals of one bucket, in buckets of equal width.
    #[inline(always)]
    pub(super) fn within(self, bucket: u32) -> Self {
        let rounded = BUCKETS as u32 - 1 - bucket;
        let exponent = (rounded >> (self.precision - 1)).saturating_sub(1);
        let (mantissa, shift) =
            (rounded - (exponent << (self.precision - 1)), exponent + self.lost);
        let high = self.high - K::truncate(u64::from(mantissa) << shift);
        let width = K::truncate((1 << shift) - 1).min(high - self.low);
        Self { low: high - width, high, precision: BUCKET_BITS, lost: excess(width, BUCKET_BITS) }
    }
}
