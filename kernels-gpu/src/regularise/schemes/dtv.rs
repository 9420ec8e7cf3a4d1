//! Directional total variation (Ehrhardt and Betcke), which spares the edges of a reference image.
//!
//! It is [`Fgp`] with each gradient damped across those edges. So is the extrapolated dual, at the
//! end of an iteration: the next one then need not look at the reference before its divergence.

use super::fgp::{DUAL, EXTRAPOLATED, Fgp, dual_step, extrapolate};
use crate::regularise::calculus::{Norm, add_squares, gradient};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_rsqrt, fma};

/// The constants of FGP-dTV.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FgpDtv {
    plain: Fgp<true>,
    norm: Norm,
    eta_squared: f32,
}

impl FgpDtv {
    /// The scheme for the least slope of the reference that counts as an edge, and a least value
    /// of the result.
    pub fn new(eta: f32, isotropic: bool, floor: f32) -> Self {
        let eta_squared = (eta * eta).max(f32::MIN_POSITIVE);
        Self { plain: Fgp { floor }, norm: Norm::new(isotropic), eta_squared }
    }
}

impl<const D: usize> Scheme<D> for FgpDtv {
    const STATE: Fields = <Fgp<true> as Scheme<D>>::STATE;
    const IGNORES_OFFSET: bool = true;
    const HAS_REFERENCE: bool = true;
    const STAGES: &'static [Stage<D>] = &{
        let plain = <Fgp<true> as Scheme<D>>::STAGES;
        [plain[0], plain[1].with_gradient(Field::REFERENCE)]
    };

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 {
            return self.plain.apply(0, at);
        }
        let mut edge = gradient(at, Field::REFERENCE);
        let normalise = approx_rsqrt(add_squares(self.eta_squared, edge));
        for axis in 0..D {
            edge[axis] *= normalise;
        }
        let mut moved = damp(gradient(at, Field::ITERATE), edge);
        for axis in 0..D {
            moved[axis] = fma(dual_step(D), moved[axis], at.get(EXTRAPOLATED.along(axis)));
        }
        let dual = self.norm.project(moved, at.get(Field::WEIGHT));
        let extrapolated = damp(extrapolate(at, dual), edge);
        at.set_vector(DUAL, dual);
        at.set_vector(EXTRAPOLATED, extrapolated);
    }

    #[inline(always)]
    fn lowered(self, level: f32) -> Self {
        Self { plain: Scheme::<D>::lowered(self.plain, level), ..self }
    }

    fn momenta() -> impl Iterator<Item = f32> {
        <Fgp<true> as Scheme<D>>::momenta()
    }
}

/// `vector` less its part along `edge`, which is at most 1 long.
#[inline(always)]
fn damp<const D: usize>(mut vector: [f32; D], edge: [f32; D]) -> [f32; D] {
    let mut along = edge[0] * vector[0];
    for axis in 1..D {
        along = fma(edge[axis], vector[axis], along);
    }
    for axis in 0..D {
        vector[axis] = fma(-along, edge[axis], vector[axis]);
    }
    vector
}
