//! Total variation by split Bregman (Goldstein and Osher), with two Jacobi sweeps an iteration.
//!
//! The textbook's split variable is the gradient of the iterate that an iteration starts from, so
//! only the Bregman variable is kept. The second sweep follows from the first one's step alone.

use crate::regularise::calculus::{Norm, add_divergence, backward, forward};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::fma;

const BREGMAN: Field = Field::own(0);
/// The vector field whose divergence drives the first sweep.
const FLUX: Field = Field::own(3);
/// The step of the first sweep.
const SWEEP: Field = Field::own(6);
/// The iterate that the stopping rule compares with.
const COMPARED: Field = Field::own(7);

/// The constants of SB-TV.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sb {
    norm: Norm,
    unmeasured_share: f32,
}

impl Sb {
    /// The scheme. With `measures_second_sweep`, the stopping rule leaves out the first one's step.
    pub fn new(isotropic: bool, measures_second_sweep: bool) -> Self {
        Self { norm: Norm::new(isotropic), unmeasured_share: f32::from(measures_second_sweep) }
    }

    #[inline(always)]
    fn shrink<const D: usize>(&self, at: &mut impl Point<D>) {
        let (mut slope, mut split) = ([0.0; D], [0.0; D]);
        for axis in 0..D {
            slope[axis] = forward(at, Field::ITERATE, axis);
            split[axis] = fma(at.momentum(), slope[axis], at.get(BREGMAN.along(axis)));
        }
        let bregman = self.norm.project(split, 0.5 * at.get(Field::WEIGHT));
        for axis in 0..D {
            at.set(BREGMAN.along(axis), bregman[axis]);
            at.set(FLUX.along(axis), fma(2.0, bregman[axis], slope[axis] - split[axis]));
        }
    }
}

impl<const D: usize> Scheme<D> for Sb {
    const STATE: Fields = Fields::scalar(Field::ITERATE).and(Fields::vector(BREGMAN, D));
    const IGNORES_OFFSET: bool = true;
    const PREVIOUS: Option<Field> = Some(COMPARED);
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(BREGMAN, D).and(Fields::vector(FLUX, D)))
            .with_gradient(Field::ITERATE),
        Stage::writing(Fields::scalar(SWEEP)).with_divergence(FLUX),
        Stage::writing(Fields::scalar(Field::ITERATE).and(Fields::scalar(COMPARED)))
            .with_neighbours(SWEEP, 0..D),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        let (iterate, relaxation) = (at.get(Field::ITERATE), 1.0 / (1 + 4 * D) as f32);
        match stage {
            0 => self.shrink(at),
            1 => {
                let divergence = add_divergence(-0.0, at, FLUX);
                at.set(SWEEP, relaxation * fma(2.0, divergence, at.get(Field::INPUT) - iterate));
            }
            _ => {
                let (sweep, mut laplacian) = (at.get(SWEEP), -0.0);
                for axis in 0..D {
                    laplacian += forward(at, SWEEP, axis) - backward(at, SWEEP, axis);
                }
                let both = fma(2.0 * relaxation, laplacian, (2.0 - relaxation) * sweep);
                at.set(Field::ITERATE, iterate + both);
                at.set(COMPARED, fma(self.unmeasured_share, sweep, iterate));
            }
        }
    }

    /// The split variable starts as zero, not as the input's gradient.
    fn momenta() -> impl Iterator<Item = f32> {
        core::iter::once(0.0).chain(core::iter::repeat(1.0))
    }
}
