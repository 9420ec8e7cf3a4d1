//! A window's variance in four bytes.

use cuda_std::math::approx_rsqrt;

/// A float with 10 bits of exponent, which hold the square of any `f32`, and 21 of fraction. All
/// negative ones order before the others.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Variance(pub(super) i32);

/// The bits of an `f64` that are dropped.
const DROPPED: u32 = 31;

/// Dividing an `f64` by this clears the highest bit of its exponent.
const SCALE: f64 = f64::from_bits((1023 + 512) << 52);

impl Variance {
    /// That of a flat window.
    pub const FLAT: Self = Self(0);

    /// Marks a window that needs no more work. No variance is so large.
    pub const DONE: Self = Self(i32::MAX);

    /// No other is less.
    pub const LEAST: Self = Self(i32::MIN);

    /// The nearest to `variance`, which is not negative.
    #[inline(always)]
    pub fn new(variance: f64) -> Self {
        let bits = (variance * (1.0 / SCALE)).to_bits();
        Self((bits.wrapping_add(1 << (DROPPED - 1)) >> DROPPED) as i32)
    }

    /// Whether this is [`FLAT`](Self::FLAT).
    #[inline(always)]
    pub fn is_flat(self) -> bool {
        self.0 == Self::FLAT.0
    }

    /// The negative number of this size.
    #[inline(always)]
    pub fn negative(self) -> Self {
        Self(self.0 | i32::MIN)
    }

    /// The size, without the sign.
    #[inline(always)]
    pub fn size(self) -> f64 {
        f64::from_bits(((self.0 & i32::MAX) as u64) << DROPPED) * SCALE
    }

    /// `value` over the square root of the size.
    #[inline(always)]
    pub fn divide_by_root(self, value: f64) -> f32 {
        // The size is a number from 1/2 to 2 over the square of a power of two.
        let bits = (self.0 as u32) << 2;
        let near_one = f32::from_bits(bits & 0x00ff_ffff | 0.5_f32.to_bits());
        let power = (1278 << 20) - (self.0 as u32 >> 2 & 0x1ff0_0000);
        (value * f64::from_bits(u64::from(power) << 32)) as f32 * approx_rsqrt(near_one)
    }
}
