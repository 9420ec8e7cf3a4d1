//! Total variation by a primal-dual iteration that keeps only the extrapolated primal.

use crate::regularise::calculus::{add_divergence, ascend};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::fma;

const DUAL: Field = Field::own(0);
/// The share of its residual that the iterate takes: an implicit step of 1/10, doubled.
const PRIMAL_STEP: f32 = 2.0 / 11.0;

/// The constants of PD-TV.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pd<const ISOTROPIC: bool> {
    dual_step: f32,
    floor: f32,
}

impl<const ISOTROPIC: bool> Pd<ISOTROPIC> {
    /// The scheme for a bound on the squared norm of the gradient, and a least value of the result.
    pub fn new(lipschitz: f32, floor: f32) -> Self {
        Self { dual_step: 10.0 / lipschitz, floor }
    }
}

impl<const D: usize, const ISOTROPIC: bool> Scheme<D> for Pd<ISOTROPIC> {
    const STATE: Fields = Fields::scalar(Field::ITERATE).and(Fields::vector(DUAL, D));
    const IGNORES_OFFSET: bool = true;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(DUAL, D)).with_gradient(Field::ITERATE),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_divergence(DUAL),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 {
            let dual = ascend::<D, ISOTROPIC>(at, DUAL, self.dual_step);
            at.set_vector(DUAL, dual);
        } else {
            let iterate = at.get(Field::ITERATE).max(self.floor);
            let residual = add_divergence(at.get(Field::INPUT) - iterate, at, DUAL);
            at.set(Field::ITERATE, fma(PRIMAL_STEP, residual, iterate));
        }
    }

    #[inline(always)]
    fn lowered(self, level: f32) -> Self {
        Self { floor: self.floor - level, ..self }
    }

    #[inline(always)]
    fn result(&self, iterate: f32) -> f32 {
        iterate.max(self.floor)
    }
}
