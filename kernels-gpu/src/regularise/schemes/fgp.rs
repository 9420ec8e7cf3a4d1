//! Total variation by fast gradient projection on the dual (Beck and Teboulle).

use crate::regularise::calculus::{add_divergence, ascend};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{fma, sqrt_f64};

/// The dual variable, p.
pub const DUAL: Field = Field::own(0);
/// The dual variable carried on by its momentum, r.
pub const EXTRAPOLATED: Field = Field::own(3);

/// The longest safe step of the dual variable, on this many `axes`.
#[inline(always)]
pub const fn dual_step(axes: usize) -> f32 {
    1.0 / (4 * axes) as f32
}

/// The constants of FGP-TV.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fgp<const ISOTROPIC: bool> {
    /// The least value of the result: zero, or minus infinity.
    pub floor: f32,
}

impl<const D: usize, const ISOTROPIC: bool> Scheme<D> for Fgp<ISOTROPIC> {
    const STATE: Fields = Fields::vector(DUAL, D).and(Fields::vector(EXTRAPOLATED, D));
    const IGNORES_OFFSET: bool = true;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::scalar(Field::ITERATE))
            .with_divergence(EXTRAPOLATED)
            .ignoring(Fields::vector(DUAL, D).and(Fields::scalar(Field::WEIGHT))),
        Stage::writing(<Self as Scheme<D>>::STATE).with_gradient(Field::ITERATE),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 {
            let primal = add_divergence(at.get(Field::INPUT), at, EXTRAPOLATED);
            at.set(Field::ITERATE, primal.max(self.floor));
        } else {
            let dual = ascend::<D, ISOTROPIC>(at, EXTRAPOLATED, dual_step(D));
            at.set_vector(EXTRAPOLATED, extrapolate(at, dual));
            at.set_vector(DUAL, dual);
        }
    }

    #[inline(always)]
    fn lowered(self, level: f32) -> Self {
        Self { floor: self.floor - level }
    }

    fn momenta() -> impl Iterator<Item = f32> {
        let mut t = 1.0;
        core::iter::repeat_with(move || {
            let previous = t;
            t = 0.5 + sqrt_f64(0.25 + t * t);
            ((previous - 1.0) / t) as f32
        })
    }
}

/// The new `dual`, carried on by this iteration's share of its change.
#[inline(always)]
pub(super) fn extrapolate<const D: usize>(at: &impl Point<D>, mut dual: [f32; D]) -> [f32; D] {
    for axis in 0..D {
        dual[axis] = fma(at.momentum(), dual[axis] - at.get(DUAL.along(axis)), dual[axis]);
    }
    dual
}
