//! The least and greatest of some pixels, which bound rounding errors and reveal NaN.

use cuda_std::math::fma;

/// The ends of a set of values, as keys that grow as the set does. The default is the empty set.
#[derive(Clone, Copy, Debug, Default, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Range {
    /// The keys of the negated least value and of the greatest.
    pub keys: [u32; 2],
}

/// An integer in the order of the floats, with NaN beyond the infinities.
#[inline(always)]
fn key(value: f32) -> u32 {
    let bits = value.to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

/// The inverse of [`key`].
#[inline(always)]
fn value(key: u32) -> f32 {
    f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31))
}

impl Range {
    /// The range of one value.
    #[inline(always)]
    pub fn of(value: f32) -> Self {
        Self { keys: [!key(value), key(value)] }
    }

    /// The range of both sets.
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { keys: [self.keys[0].max(other.keys[0]), self.keys[1].max(other.keys[1])] }
    }

    /// The least value.
    #[inline(always)]
    pub fn low(self) -> f64 {
        value(!self.keys[0]).into()
    }

    /// The greatest value.
    #[inline(always)]
    pub fn high(self) -> f64 {
        value(self.keys[1]).into()
    }

    /// The same `pixel` if it is in the range, and else the range's value nearest to 0.
    #[inline(always)]
    pub fn narrow(self, pixel: f32) -> f32 {
        let (low, high) = (value(!self.keys[0]), value(self.keys[1]));
        if (low <= pixel) & (pixel <= high) { pixel } else { 0.0_f32.max(low).min(high) }
    }

    /// The value halfway between the ends.
    #[inline(always)]
    pub fn centre(self) -> f64 {
        0.5 * (self.low() + self.high())
    }

    /// The distance from the centre to the ends. It is NaN unless all values are finite.
    #[inline(always)]
    pub fn radius(self) -> f64 {
        (self.high() - self.centre()).abs() + 0.0 * self.low()
    }
}

/// A [`Range`] in the making, which takes fewer instructions a value.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    low: f32,
    high: f32,
    /// NaN unless all values are finite. The other two keep no trace of NaN.
    spoilt: f32,
}

impl Ends {
    /// Those of no values.
    pub const NONE: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY, spoilt: 0.0 };

    /// These values and one more.
    #[inline(always)]
    pub fn with(self, value: f32) -> Self {
        Self {
            low: self.low.min(value),
            high: self.high.max(value),
            spoilt: fma(value, 0.0, self.spoilt),
        }
    }

    /// Their range.
    #[inline(always)]
    pub fn range(self) -> Range {
        let range = Range::of(self.low + self.spoilt).join(Range::of(self.high));
        if self.low > self.high && self.spoilt == 0.0 { Range::default() } else { range }
    }
}
