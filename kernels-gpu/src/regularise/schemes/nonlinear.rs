//! Nonlinear diffusion by explicit steps: each slope drives a flux that a penalty limits.

use crate::regularise::calculus::{forward, outflow};
use crate::regularise::descent::{TimeStep, dithers};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use core::f32::consts::FRAC_1_SQRT_2;
use cuda_std::math::{approx_recip, fma, saturate};

const FLUX: Field = Field::own(0);

/// The derivative of a penalty, ψ. It is odd.
pub trait Penalty: Copy + Sync + 'static {
    /// ψ′(0), which limits the time step.
    fn slope(&self) -> f32;
    /// ψ(`difference`) / ψ′(0).
    fn flux(&self, difference: f32) -> f32;
}

/// The penalties whose flux follows the difference up to a cap, and ends at a cut.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Clipped {
    slope: f32,
    cap: f32,
    cut: f32,
}

impl Clipped {
    /// Plain diffusion.
    pub fn linear() -> Self {
        Self { slope: 1.0, cap: f32::INFINITY, cut: f32::INFINITY }
    }

    /// Plain diffusion, but none across an edge.
    pub fn threshold(edge: f32) -> Self {
        Self { cut: edge * FRAC_1_SQRT_2, ..Self::linear() }
    }

    /// A flux of 1 across an edge.
    pub fn huber(edge: f32) -> Self {
        let cap = edge * FRAC_1_SQRT_2;
        Self { slope: 1.0 / cap.max(f32::MIN_POSITIVE), cap, ..Self::linear() }
    }

    /// Huber's, but no flux across an edge of twice the strength.
    pub fn truncated_huber(edge: f32) -> Self {
        Self { cut: 2.0 * edge * FRAC_1_SQRT_2, ..Self::huber(edge) }
    }
}

impl Penalty for Clipped {
    #[inline(always)]
    fn slope(&self) -> f32 {
        self.slope
    }

    #[inline(always)]
    fn flux(&self, difference: f32) -> f32 {
        if difference.abs() <= self.cut { difference.min(self.cap).max(-self.cap) } else { 0.0 }
    }
}

/// The penalties whose flux fades smoothly as the squared difference grows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Damped {
    reciprocal: f32,
    biweight: f32,
}

impl Damped {
    /// A flux that falls as one over the difference.
    pub fn perona_malik(edge: f32) -> Self {
        Self { reciprocal: (2.0 / (edge * edge)).min(f32::MAX), biweight: 0.0 }
    }

    /// A flux that falls to zero at an edge.
    pub fn tukey(edge: f32) -> Self {
        Self { reciprocal: 0.0, biweight: Self::perona_malik(edge).reciprocal }
    }
}

impl Penalty for Damped {
    #[inline(always)]
    fn slope(&self) -> f32 {
        1.0
    }

    #[inline(always)]
    fn flux(&self, difference: f32) -> f32 {
        let square = difference * difference;
        let taper = saturate(fma(-square, self.biweight, 1.0));
        difference * (taper * taper) * approx_recip(fma(square, self.reciprocal, 1.0))
    }
}

/// The constants of nonlinear diffusion.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Nonlinear<P> {
    step: TimeStep,
    penalty: P,
}

impl<P: Penalty> Nonlinear<P> {
    /// The scheme for a time step and a penalty.
    pub fn new(step: f32, penalty: P) -> Self {
        Self { step: TimeStep::new(step), penalty }
    }
}

impl<P: Penalty, const D: usize> Scheme<D> for Nonlinear<P> {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const IGNORES_OFFSET: bool = true;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(FLUX, D)).with_gradient(Field::ITERATE),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_divergence(FLUX),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 {
            for axis in 0..D {
                at.set(FLUX.along(axis), self.penalty.flux(forward(at, Field::ITERATE, axis)));
            }
        } else {
            let (iterate, slope) = (at.get(Field::ITERATE), self.penalty.slope());
            let mut divergence = -0.0;
            for axis in 0..D {
                // The mirror image of the one face inside carries as much again.
                let faces = if at.is_first(axis) | at.is_last(axis) { 2.0 * slope } else { slope };
                divergence = fma(faces, outflow(at, FLUX.along(axis), axis), divergence);
            }
            let descent = fma(at.get(Field::WEIGHT), divergence, at.get(Field::INPUT) - iterate);
            at.set(Field::ITERATE, self.step.take(iterate, descent, at.momentum()));
        }
    }

    fn momenta() -> impl Iterator<Item = f32> {
        dithers()
    }
}
