//! The interpolation kernels that resizing and warping share.

use core::f32::consts::PI;
use cuda_std::math::{approx_recip, fma};

/// The most taps along an axis that a warp or an enlargement reads.
pub const MAX_TAPS: usize = 6;

/// A symmetric kernel k(t), which is exactly 0 at every integer but 0.
pub trait Kernel: 'static {
    /// The |t| at which the kernel ends.
    const SUPPORT: usize;

    /// k(`whole` + `fraction`), for `whole` below the support and `fraction` from 0 to 1.
    ///
    /// `rest` is `1 - fraction`. Having both keeps the value accurate, and nonzero, beside a root.
    fn at(whole: usize, fraction: f32, rest: f32) -> f32;

    /// The weights of the `2 * SUPPORT` pixels round a point `fraction` past the last of the first
    /// half. They add up to 1, and the rest of the array is 0.
    #[inline(always)]
    fn weights(fraction: f32) -> [f32; MAX_TAPS] {
        let (rest, mut weights) = (1.0 - fraction, [0.0; MAX_TAPS]);
        for whole in 0..Self::SUPPORT {
            weights[Self::SUPPORT - 1 - whole] = Self::at(whole, fraction, rest);
            weights[Self::SUPPORT + whole] = Self::at(whole, rest, fraction);
        }
        weights
    }
}

/// The triangle.
pub struct Linear;

impl Kernel for Linear {
    const SUPPORT: usize = 1;

    #[inline(always)]
    fn at(_: usize, _: f32, rest: f32) -> f32 {
        rest
    }
}

/// The Catmull-Rom cubic, whose slope at 1 is -0.5.
pub struct Cubic;

impl Kernel for Cubic {
    const SUPPORT: usize = 2;

    #[inline(always)]
    fn at(whole: usize, fraction: f32, rest: f32) -> f32 {
        match whole {
            0 => rest * fma(fraction, fma(fraction, -1.5, 1.0), 1.0),
            _ => -0.5 * (fraction * rest) * rest,
        }
    }
}

/// sinc(t) sinc(t / 3).
pub struct Lanczos;

impl Kernel for Lanczos {
    const SUPPORT: usize = 3;

    #[inline(always)]
    fn at(whole: usize, fraction: f32, rest: f32) -> f32 {
        let (t, to_end) = (whole as f32 + fraction, (2 - whole) as f32 + rest);
        let scale = if whole == 1 { -3.0 } else { 3.0 } / (PI * PI);
        let sines = sin_pi(fraction.min(rest)) * sin_pi(t.min(to_end) * (1.0 / 3.0));
        if t == 0.0 { 1.0 } else { scale * sines * approx_recip(t * t) }
    }

    /// The kernel's values do not add up to 1, and dividing by their total cancels sin(pi t), which
    /// all share. With `fraction * rest` in its place, only two sines are left to work out.
    #[inline(always)]
    fn weights(fraction: f32) -> [f32; MAX_TAPS] {
        let rest = 1.0 - fraction;
        let slopes = [sin_pi_over(fraction * (1.0 / 3.0)), sin_pi_over(rest * (1.0 / 3.0))];
        let (near, far) = (slopes[0] * rest, slopes[1] * fraction);
        let (rising, falling) = (near * (fraction * fraction), far * (rest * rest));
        // sin(x + 60°) = sin(x) + sin(60° - x)
        let between = -(rising + falling);
        let at = |sine: f32, t: f32| sine * approx_recip(t * t);
        let mut weights = [
            at(falling, 2.0 + fraction),
            at(between, 1.0 + fraction),
            near,
            far,
            at(between, 1.0 + rest),
            at(rising, 2.0 + rest),
        ];
        // An exact hit must copy its pixel, whatever the reciprocal's error.
        let scale = approx_recip(weights.iter().sum());
        weights.iter_mut().for_each(|weight| *weight *= scale);
        weights[2] = if fraction == 0.0 { 1.0 } else { weights[2] };
        weights
    }
}

/// sin(pi x) for x from 0 to 1/2.
#[inline(always)]
fn sin_pi(x: f32) -> f32 {
    x * sin_pi_over(x)
}

/// sin(pi x) / x for x from 0 to 1/2, by its Taylor series, which is within 2e-7 after six terms.
#[inline(always)]
fn sin_pi_over(x: f32) -> f32 {
    const TERMS: [f32; 5] = [0.082_145_885, -0.599_264_5, 2.550_164, -5.167_712_7, PI];
    TERMS.iter().fold(-0.007_370_431, |sum, &term| fma(sum, x * x, term))
}
