//! The differences and projections that schemes are made of, each with its border rule.
//!
//! *Closed* differences let nothing cross the border. *Mirrored* ones read the second sample in
//! place of the one before the first, and likewise at the far end.

use super::scheme::{Field, Point};
use cuda_std::math::{approx_rsqrt, fma, saturate};

/// The closed forward difference along `axis`: zero at the last sample.
#[inline(always)]
pub fn forward<const D: usize>(at: &impl Point<D>, field: Field, axis: usize) -> f32 {
    let difference = at.ahead(field, axis) - at.get(field);
    if at.is_last(axis) { 0.0 } else { difference }
}

/// The closed backward difference along `axis`: zero at the first sample.
#[inline(always)]
pub fn backward<const D: usize>(at: &impl Point<D>, field: Field, axis: usize) -> f32 {
    let difference = at.get(field) - at.behind(field, axis);
    if at.is_first(axis) { 0.0 } else { difference }
}

/// The [`forward`] differences along all axes.
#[inline(always)]
pub fn gradient<const D: usize>(at: &impl Point<D>, field: Field) -> [f32; D] {
    let mut gradient = [0.0; D];
    for axis in 0..D {
        gradient[axis] = forward(at, field, axis);
    }
    gradient
}

/// What a `flux` along `axis` takes from this sample to the next, less what it brings from the one
/// before. It must be zero at the last sample, as anything built from [`forward`] differences is.
#[inline(always)]
pub fn outflow<const D: usize>(at: &impl Point<D>, flux: Field, axis: usize) -> f32 {
    at.get(flux) - inflow(at, flux, axis)
}

/// [`outflow`] for a flux of any value at the last sample, which counts as zero.
#[inline(always)]
pub fn closed_outflow<const D: usize>(at: &impl Point<D>, flux: Field, axis: usize) -> f32 {
    let onward = at.get(flux);
    (if at.is_last(axis) { 0.0 } else { onward }) - inflow(at, flux, axis)
}

#[inline(always)]
fn inflow<const D: usize>(at: &impl Point<D>, flux: Field, axis: usize) -> f32 {
    let inflow = at.behind(flux, axis);
    if at.is_first(axis) { 0.0 } else { inflow }
}

/// `start` plus the closed divergence of a vector `flux`: the [`outflow`] of each component.
#[inline(always)]
pub fn add_divergence<const D: usize>(start: f32, at: &impl Point<D>, flux: Field) -> f32 {
    let mut sum = -0.0;
    for axis in 0..D {
        sum += outflow(at, flux.along(axis), axis);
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

/// The mirrored second difference along `axis`.
#[inline(always)]
pub fn second<const D: usize>(at: &impl Point<D>, field: Field, axis: usize) -> f32 {
    let [behind, ahead] = mirrored(at, field, axis);
    fma(-2.0, at.get(field), ahead + behind)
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

/// The factor that brings a vector into the ball of `radius`. Its squared length is above zero.
#[inline(always)]
pub fn shrinkage(radius: f32, squares: f32) -> f32 {
    saturate(radius * approx_rsqrt(squares))
}

/// The nearest point to `vector` in the ball (if `ISOTROPIC`) or the cube of `radius`.
#[inline(always)]
pub fn project<const D: usize, const ISOTROPIC: bool>(
    mut vector: [f32; D],
    radius: f32,
) -> [f32; D] {
    let shrink = shrinkage(radius, add_squares(f32::MIN_POSITIVE, vector));
    for axis in 0..D {
        vector[axis] =
            if ISOTROPIC { vector[axis] * shrink } else { vector[axis].min(radius).max(-radius) };
    }
    vector
}

/// The ball or the cube, chosen at run time: a few more instructions, and half as many kernels.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Norm {
    least_ball: f32,
    least_cube: f32,
}

impl Norm {
    /// The ball if `isotropic`, else the cube.
    pub fn new(isotropic: bool) -> Self {
        let (least_ball, least_cube) = if isotropic { (0.0, f32::MAX) } else { (f32::MAX, 0.0) };
        Self { least_ball, least_cube }
    }

    /// [`project`] for this norm. The other one's projection is too wide to act.
    #[inline(always)]
    pub fn project<const D: usize>(&self, vector: [f32; D], radius: f32) -> [f32; D] {
        let in_ball = project::<D, true>(vector, radius.max(self.least_ball));
        project::<D, false>(in_ball, radius.max(self.least_cube))
    }
}

/// One projected step of a dual variable: `dual + step * gradient(iterate)`, brought within the
/// weight.
#[inline(always)]
pub fn ascend<const D: usize, const ISOTROPIC: bool>(
    at: &impl Point<D>,
    dual: Field,
    step: f32,
) -> [f32; D] {
    let mut moved = gradient(at, Field::ITERATE);
    for axis in 0..D {
        moved[axis] = fma(step, moved[axis], at.get(dual.along(axis)));
    }
    project::<D, ISOTROPIC>(moved, at.get(Field::WEIGHT))
}
