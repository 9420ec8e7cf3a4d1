//! The differences and projections that schemes are made of, each with its border rule.
//!
//! *Closed* differences let nothing cross the border. *Mirrored* ones read the second sample in
//! place of the one before the first, and likewise at the far end.

use super::scheme::{Field, Point};
use cuda_std::math::{approx_rsqrt, fma};

/// The closed forward difference along `axis`: zero at the last sample.
#[inline(always)]
pub fn forward<const D: usize>(at: &impl Point<D>, field: Field, axis: usize) -> f32 {
    let difference = at.ahead(field, axis) - at.get(field);
    if at.is_last(axis) { 0.0 } else { difference }
}

/// `start` plus the closed divergence of a flux. Each component must be zero at the last sample
/// along its axis, as anything built from [`forward`] differences is.
#[inline(always)]
pub fn add_divergence<const D: usize>(start: f32, at: &impl Point<D>, flux: Field) -> f32 {
    let mut sum = -0.0;
    for axis in 0..D {
        let (outflow, inflow) = (at.get(flux.along(axis)), at.behind(flux.along(axis), axis));
        sum += outflow - if at.is_first(axis) { 0.0 } else { inflow };
    }
    start + sum
}

/// The mirrored central difference along `axis`, doubled: zero at both ends.
#[inline(always)]
pub fn span<const D: usize>(at: &impl Point<D>, field: Field, axis: usize) -> f32 {
    let difference = at.ahead(field, axis) - at.behind(field, axis);
    if at.is_first(axis) | at.is_last(axis) { 0.0 } else { difference }
}

/// The mirrored neighbours behind and ahead along `axis`. On an axis of one sample, both are that.
#[inline(always)]
pub fn mirrored<const D: usize>(at: &impl Point<D>, field: Field, axis: usize) -> [f32; 2] {
    let behind = at.behind(field, axis);
    // Only an image can have an axis of one sample: such a volume is solved as an image.
    let mirror = if D == 2 && at.is_first(axis) { at.get(field) } else { behind };
    let ahead = if at.is_last(axis) { mirror } else { at.ahead(field, axis) };
    [if at.is_first(axis) { ahead } else { behind }, ahead]
}

/// `start` plus the squared length of `vector`.
#[inline(always)]
pub fn add_squares<const D: usize>(start: f32, vector: [f32; D]) -> f32 {
    let mut sum = start;
    for axis in 0..D {
        sum = fma(vector[axis], vector[axis], sum);
    }
    sum
}

/// One projected step of a dual variable: the nearest point to `dual + step * gradient(iterate)`
/// in the ball (if `ISOTROPIC`) or the cube whose radius is the weight.
#[inline(always)]
pub fn ascend<const D: usize, const ISOTROPIC: bool>(
    at: &impl Point<D>,
    dual: Field,
    step: f32,
) -> [f32; D] {
    let mut moved = [0.0; D];
    for axis in 0..D {
        moved[axis] = fma(step, forward(at, Field::ITERATE, axis), at.get(dual.along(axis)));
    }
    let radius = at.get(Field::WEIGHT);
    // The tiny start keeps a zero radius times an infinite reciprocal from making NaN.
    let shrink = (radius * approx_rsqrt(add_squares(f32::MIN_POSITIVE, moved))).min(1.0);
    for axis in 0..D {
        moved[axis] =
            if ISOTROPIC { moved[axis] * shrink } else { moved[axis].min(radius).max(-radius) };
    }
    moved
}
