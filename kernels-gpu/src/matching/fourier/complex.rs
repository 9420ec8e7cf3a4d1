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
const TAYLOR: [f64; 14] = {
    let (mut terms, mut k) = ([1.0; 14], 1);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64 * if k % 2 == 0 { -1.0 } else { 1.0 };
        k += 1;
    }
    terms
};

impl Complex {
    /// `e^(2 pi i share / 2^36)`, which is less than a sixteenth of a turn.
    #[inline(always)]
    pub fn root(share: u32) -> Self {
        let angle = f64::from(share) * (core::f64::consts::TAU / (1u64 << 36) as f64);
        let (square, mut cosine, mut sine) = (angle * angle, TAYLOR[12], TAYLOR[13]);
        for k in (0..6).rev() {
            cosine = fma(cosine, square, TAYLOR[2 * k]);
            sine = fma(sine, square, TAYLOR[2 * k + 1]);
        }
        Self { re: cosine, im: sine * angle }
    }

    /// The square of a root of unity. Near 1 this form does not double the error of its magnitude.
    #[inline(always)]
    pub fn squared_root(self) -> Self {
        let twice = self.im + self.im;
        Self { re: fma(-twice, self.im, 1.0), im: twice * self.re }
    }

    /// This number plus and minus `other * root`, in six instructions.
    #[inline(always)]
    pub fn butterfly(self, other: Self, root: Self) -> [Self; 2] {
        // In this order, each result can take the registers of an operand.
        let re = fma(-other.re, root.re, fma(other.im, root.im, self.re));
        let im = fma(-other.im, root.re, fma(-other.re, root.im, self.im));
        [Self { re: fma(2.0, self.re, -re), im: fma(2.0, self.im, -im) }, Self { re, im }]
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
