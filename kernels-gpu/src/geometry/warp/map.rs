//! From an output pixel to the place in the input that it shows.

use super::Frame;
use crate::geometry::MAX_SIDE;
use cuda_std::math::{floor_f64, floor_to_i64, fma_f64};

/// One pixel in a [`Position`].
const ONE: f64 = (1u64 << 32) as f64;
/// Positions are rounded to this many bits after the point. That is also what takes a coordinate
/// within 2^-20 of a multiple of 0.5 as that multiple.
const FRACTION_BITS: u32 = 19;

/// A coordinate in fixed point, with 32 bits on either side of the point.
#[derive(Clone, Copy, Debug)]
pub struct Position(pub i64);

impl Position {
    /// The position `count` steps on.
    #[inline(always)]
    pub fn advance(self, step: i64, count: u32) -> Self {
        Self(self.0.wrapping_add(step.wrapping_mul(count.into())))
    }

    /// The pixel at or before the position.
    #[inline(always)]
    pub fn pixel(self) -> i32 {
        (self.0 >> 32) as i32
    }

    /// The first of `taps` pixels round the position, far enough from overflow to count on from.
    #[inline(always)]
    pub fn first_tap(self, taps: usize) -> i32 {
        const LIMIT: i32 = 3 * MAX_SIDE as i32;
        self.pixel().clamp(-LIMIT, LIMIT) - (taps as i32 - 1) / 2
    }

    /// The distance past [`pixel`](Self::pixel).
    #[inline(always)]
    pub fn fraction(self) -> f32 {
        // The bits become the mantissa of a number whose last place is worth 2^-19.
        const BASE: f32 = (1 << (f32::MANTISSA_DIGITS - 1 - FRACTION_BITS)) as f32;
        f32::from_bits(BASE.to_bits() | self.0 as u32 >> (32 - FRACTION_BITS)) - BASE
    }
}

/// The rows of [A | b] that take an output pixel (z, y, x) to its [`Position`]s in the input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Map(pub [[f64; 4]; 3]);

impl Map {
    /// The map of `rows`, in pixels, for a filter of `taps` taps.
    pub fn new(rows: [[f64; 4]; 3], taps: usize) -> Self {
        // Beyond this an entry only says "outside", and its product with `ONE` could be infinite.
        const HUGE: f64 = 1e200;
        // With these added, dropping bits rounds: to the last bit kept, and for one tap to the pixel.
        let rounding =
            f64::from(1u32 << (31 - FRACTION_BITS)) + if taps == 1 { ONE / 2.0 } else { 0.0 };
        Self(rows.map(|row| {
            let [z, y, x, shift] = row.map(|entry| entry.clamp(-HUGE, HUGE) * ONE);
            [z, y, x, shift + rounding]
        }))
    }

    /// Whether every position of an output with `sides`, and every step, is within [`MAX_SIDE`].
    pub fn is_near(&self, sides: [usize; 3]) -> bool {
        self.0.iter().all(|row| {
            let reach: f64 = (0..3).map(|axis| row[axis].abs() * sides[axis] as f64).sum();
            reach + row[3].abs() <= MAX_SIDE as f64 * ONE
        })
    }

    /// Whether every position of an output with `sides` is rounded to a whole pixel.
    pub fn is_whole(&self, sides: [usize; 3]) -> bool {
        const LAST_BIT: f64 = (1u32 << (32 - FRACTION_BITS)) as f64;
        let off_whole = |entry: f64| (entry - floor_f64(entry / ONE + 0.5) * ONE).abs();
        self.0.iter().all(|row| {
            let drift: f64 =
                (0..3).map(|axis| off_whole(row[axis]) * (sides[axis] - 1) as f64).sum();
            drift + off_whole(row[3] - LAST_BIT / 2.0) < LAST_BIT / 2.0
        })
    }

    /// The position on `axis` that the output pixel `point` shows. An image has `D = 2`.
    ///
    /// A far one saturates, or under a border that repeats is brought near by whole periods.
    #[inline(always)]
    pub fn position<const D: usize>(
        &self,
        frame: &Frame,
        axis: usize,
        point: [u32; 3],
    ) -> Position {
        let row = &self.0[axis];
        let place = (3 - D..3)
            .rev()
            .fold(row[3], |sum, along| fma_f64(row[along], point[along].into(), sum));
        Position(floor_to_i64(if frame.far { frame.periods[axis].reduce(place) } else { place }))
    }

    /// How far the position on `axis` moves for one output pixel `along` an axis.
    #[inline(always)]
    pub fn step(&self, axis: usize, along: usize) -> i64 {
        floor_to_i64(self.0[axis][along])
    }
}

/// The distance after which an axis repeats, in the units of a [`Map`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Period {
    length: f64,
    /// Both are 0 if the axis does not repeat.
    reciprocal: f64,
}

impl Period {
    /// A period of so many pixels.
    pub fn new(pixels: i32) -> Self {
        let length = f64::from(pixels) * ONE;
        Self { length, reciprocal: 1.0 / length }
    }

    #[inline(always)]
    fn reduce(self, place: f64) -> f64 {
        fma_f64(-floor_f64(fma_f64(place, self.reciprocal, 0.5)), self.length, place)
    }
}
