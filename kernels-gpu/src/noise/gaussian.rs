//! The Box-Muller transform, without branches or library calls: it vectorises on the CPU, and
//! gives the same bits there as on the GPU.

use core::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_2};
use cuda_std::math::{fma, sqrt};

/// Two independent standard normal values from 64 uniform bits.
#[inline(always)]
pub fn pair(bits: u64) -> [f32; 2] {
    let (high, low) = ((bits >> 33) as i32, bits as i32);
    let uniform = fma(high as f32, 1.0 / 2_147_483_648.0, 0.5 / 2_147_483_648.0);
    let radius = sqrt(-2.0 * ln(uniform));
    // An angle in one quadrant, where the series are short. Two bits then pick the quadrant.
    let (sin, cos) = sin_cos((low | 3) as f32 * (FRAC_PI_4 / 2_147_483_648.0));
    let radius = if low & 1 == 0 { radius } else { -radius };
    if low & 2 == 0 { [radius * cos, radius * sin] } else { [radius * sin, radius * cos] }
}

/// Evaluates a polynomial whose coefficients start with the highest power.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for index in 1..N {
        sum = fma(sum, x, coefficients[index]);
    }
    sum
}

/// The natural logarithm of a positive, normal number, within about 1e-7 of its size.
#[inline(always)]
fn ln(x: f32) -> f32 {
    /// Interpolates `ln(1 + f) / f` at Chebyshev points. A quotient of series would cost a division.
    const FIT: [f32; 9] = [
        0.087_872_654,
        -0.141_596_47,
        0.148_347_87,
        -0.165_884_88,
        0.199_720_5,
        -0.250_011_47,
        0.333_336_7,
        -0.499_999_97,
        1.0,
    ];
    let exponent = (x.to_bits() as i32 - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let f = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32) - 1.0;
    fma(exponent as f32, LN_2, f * polynomial(f, FIT))
}

/// The sine and cosine of an angle within an eighth of a turn of 0.
#[inline(always)]
fn sin_cos(angle: f32) -> (f32, f32) {
    let square = angle * angle;
    let sin = polynomial(square, [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0]);
    (angle * sin, polynomial(square, [1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]))
}
