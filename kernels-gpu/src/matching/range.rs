//! The least and greatest of some pixels, which bound rounding errors and reveal NaN.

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
