//! Total variation and second differences (Lysaker, Lundervold and Tai), by explicit descent.

use super::rof::{NORMAL, set_normal};
use crate::regularise::calculus::{add_divergence, backward, forward, second};
use crate::regularise::descent::{TimeStep, dithers};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_recip, fma};

/// The sign of the second difference along each axis.
const SIGN: Field = Field::own(3);
/// The descent, but for the signs along the first axis. A march then holds one field back, not all.
const DESCENT: Field = Field::own(6);

/// The constants of LLT-ROF.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LltRof {
    step: TimeStep,
    llt_weight: f32,
    least_squares: f32,
    least_size: f32,
}

impl LltRof {
    /// The scheme for a time step and the second differences' weight, on data whose typical
    /// contrast is `unit`.
    pub fn new(step: f32, llt_weight: f32, unit: f32) -> Self {
        let [least_squares, least_size] =
            [unit * unit, unit].map(|scale| (1e-12 * scale).max(2.0 * f32::MIN_POSITIVE));
        Self { step: TimeStep::new(step), llt_weight, least_squares, least_size }
    }
}

impl<const D: usize> Scheme<D> for LltRof {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const IGNORES_OFFSET: bool = true;
    const REACH: usize = 2;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(NORMAL, D).and(Fields::vector(SIGN, D)))
            .with_neighbours(Field::ITERATE, 0..D),
        Stage::writing(Fields::scalar(DESCENT))
            .with_divergence(NORMAL)
            .with_neighbours(SIGN.along(1), 1..2)
            .with_neighbours(SIGN.along(2), 2..D),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_neighbours(SIGN, 0..1),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        let iterate = at.get(Field::ITERATE);
        match stage {
            0 => {
                set_normal(at, self.least_squares);
                for axis in 0..D {
                    let bend =
                        forward(at, Field::ITERATE, axis) - backward(at, Field::ITERATE, axis);
                    // At an end, that is half of the mirrored second difference.
                    let is_end = at.is_first(axis) | at.is_last(axis);
                    let least = if is_end { 0.5 * self.least_size } else { self.least_size };
                    at.set(SIGN.along(axis), bend * approx_recip(bend.abs() + least));
                }
            }
            1 => {
                let curvature = add_divergence(-0.0, at, NORMAL);
                let mut descent =
                    fma(at.get(Field::WEIGHT), curvature, at.get(Field::INPUT) - iterate);
                for axis in 1..D {
                    descent = fma(-self.llt_weight, second(at, SIGN.along(axis), axis), descent);
                }
                at.set(DESCENT, descent);
            }
            _ => {
                let descent = fma(-self.llt_weight, second(at, SIGN, 0), at.get(DESCENT));
                at.set(Field::ITERATE, self.step.take(iterate, descent, at.momentum()));
            }
        }
    }

    fn momenta() -> impl Iterator<Item = f32> {
        dithers()
    }
}
