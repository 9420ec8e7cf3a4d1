//! Total variation by explicit descent (Rudin, Osher and Fatemi).

use crate::regularise::calculus::{add_divergence, gradient};
use crate::regularise::descent::{TimeStep, dithers};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_rsqrt, fma};

/// The unit normal of the iterate's level sets, each component on its own cell face.
pub(super) const NORMAL: Field = Field::own(0);

/// The constants of ROF-TV.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rof {
    step: TimeStep,
    epsilon: f32,
}

impl Rof {
    /// The scheme for a time step, on data whose typical contrast is `unit`.
    pub fn new(step: f32, unit: f32) -> Self {
        Self { step: TimeStep::new(step), epsilon: (1e-8 * unit * unit).max(f32::MIN_POSITIVE) }
    }
}

impl<const D: usize> Scheme<D> for Rof {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const IGNORES_OFFSET: bool = true;
    // Each component of the normal looks only ahead along its own axis.
    const REACH: usize = 1;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(NORMAL, D)).with_neighbours(Field::ITERATE, 0..D),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_divergence(NORMAL),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 {
            set_normal(at, self.epsilon);
        } else {
            let iterate = at.get(Field::ITERATE);
            let curvature = add_divergence(-0.0, at, NORMAL);
            let descent = fma(at.get(Field::WEIGHT), curvature, at.get(Field::INPUT) - iterate);
            // Where a map has no weight, the input comes back bit for bit.
            let dither = if at.get(Field::WEIGHT) > 0.0 { at.momentum() } else { 0.0 };
            at.set(Field::ITERATE, self.step.take(iterate, descent, dither));
        }
    }

    fn momenta() -> impl Iterator<Item = f32> {
        dithers()
    }
}

/// Sets [`NORMAL`] from the iterate's neighbours. `epsilon` is added to each squared slope.
#[inline(always)]
pub(super) fn set_normal<const D: usize>(at: &mut impl Point<D>, epsilon: f32) {
    let (slope, mut limited) = (gradient(at, Field::ITERATE), [0.0; D]);
    for axis in 0..D {
        limited[axis] = minmod(at, axis, slope[axis]);
    }
    for axis in 0..D {
        let mut squares = fma(slope[axis], slope[axis], epsilon);
        for offset in 1..D {
            let across = limited[(axis + offset) % D];
            squares = fma(across, across, squares);
        }
        at.set(NORMAL.along(axis), slope[axis] * approx_rsqrt(squares));
    }
}

/// The size of the smaller of the slopes on each side if their signs agree, else zero.
#[inline(always)]
fn minmod<const D: usize>(at: &impl Point<D>, axis: usize, ahead: f32) -> f32 {
    let behind = at.get(Field::ITERATE) - at.behind(Field::ITERATE, axis);
    if (ahead * behind > 0.0) & !at.is_first(axis) { ahead.abs().min(behind.abs()) } else { 0.0 }
}
