//! Complex numbers and roots of unity, without tables.

use core::ops::{Add, Mul, Sub};
use cuda_std::math::fma_f64 as fma;

/// A complex number that moves in one instruction.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Complex {
    /// The real part.
    pub re: f64,
    /// The imaginary part.
    pub im: f64,
}

/// The Taylor coefficients of sine and cosine, interleaved: 1 / k! with signs + + - -.
const TAYLOR: [f64; 18] = {
    let (mut terms, mut k) = ([1.0; 18], 1);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64 * if k % 2 == 0 { -1.0 } else { 1.0 };
        k += 1;
    }
    terms
};

impl Complex {
    /// `e^(2 pi i numerator / 2^bits)`, for `bits` from 1 to 63.
    #[inline(always)]
    pub fn root(numerator: usize, bits: u32) -> Self {
        // As a 64-bit fraction of a turn, the angle splits exactly into quarter turns and a rest.
        let turn = (numerator as u64) << (64 - bits);
        let quarters = turn.wrapping_add(1 << 61) >> 62;
        let angle =
            (turn << 2) as i64 as f64 * (core::f64::consts::FRAC_PI_2 / (1u128 << 64) as f64);
        let (square, mut cosine, mut sine) = (angle * angle, TAYLOR[16], TAYLOR[17]);
        for k in (0..8).rev() {
            cosine = fma(cosine, square, TAYLOR[2 * k]);
            sine = fma(sine, square, TAYLOR[2 * k + 1]);
        }
        let near = Self { re: cosine, im: sine * angle };
        let near = if quarters & 1 == 1 { near.quarter_turn() } else { near };
        if quarters & 2 == 2 { Self { re: -near.re, im: -near.im } } else { near }
    }

    /// This number times i.
    #[inline(always)]
    pub fn quarter_turn(self) -> Self {
        Self { re: -self.im, im: self.re }
    }

    /// The conjugate.
    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self { re: self.re, im: -self.im }
    }
}

impl Add for Complex {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Complex {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Complex {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: fma(self.re, other.re, -(self.im * other.im)),
            im: fma(self.re, other.im, self.im * other.re),
        }
    }
}
