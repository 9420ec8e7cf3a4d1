//! Second-order total generalised variation (Bredies, Kunisch and Pock), by a primal-dual iteration.

use crate::regularise::calculus::{add_squares, closed_outflow, forward, shrinkage};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_recip, fma, sqrt};

/// The smooth part of the gradient, v.
const SLOPE: Field = Field::own(0);
/// The dual of the rest of the gradient, p.
const DUAL: Field = Field::own(3);

/// An entry of q, the dual of the slope's symmetric gradient. Only one triangle is kept.
#[inline(always)]
const fn tensor(row: usize, column: usize) -> Field {
    let (low, high) = if row < column { (row, column) } else { (column, row) };
    Field::own(6 + high * (high + 1) / 2 + low)
}

const fn duals<const D: usize>() -> Fields {
    Fields::vector(DUAL, D).and(Fields::vector(tensor(0, 0), D * (D + 1) / 2))
}

const fn primals<const D: usize>() -> Fields {
    Fields::scalar(Field::ITERATE).and(Fields::vector(SLOPE, D))
}

/// `for $axis in 0..$end`, written out. Nested loops would unroll too late for the CPU's vectoriser.
macro_rules! each_axis {
    ($axis:ident in 0..$end:expr => $body:block) => {{ each_axis!($axis, $end, $body, 0 1 2); }};
    ($axis:ident, $end:expr, $body:block, $($value:literal)*) => {$(
        let $axis: usize = $value;
        if $axis < $end $body
    )*};
}

/// The constants of TGV.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tgv {
    alpha1: f32,
    alpha0: f32,
    step: f32,
}

impl Tgv {
    /// The scheme for the weights of the first and second order, and a bound on the operator.
    pub fn new(alpha1: f32, alpha0: f32, lipschitz: f32) -> Self {
        Self { alpha1, alpha0, step: 1.0 / sqrt(lipschitz) }
    }

    #[inline(always)]
    fn ascend<const D: usize>(&self, at: &mut impl Point<D>) {
        let (mut dual, mut entries, mut squares) = ([0.0; D], [[0.0; D]; D], f32::MIN_POSITIVE);
        each_axis!(a in 0..D => {
            let rest = forward(at, Field::ITERATE, a) - at.get(SLOPE.along(a));
            dual[a] = fma(self.step, rest, at.get(DUAL.along(a)));
            entries[a][a] = fma(self.step, forward(at, SLOPE.along(a), a), at.get(tensor(a, a)));
            squares = fma(entries[a][a], entries[a][a], squares);
            each_axis!(b in 0..a => {
                let shear = forward(at, SLOPE.along(b), a) + forward(at, SLOPE.along(a), b);
                entries[a][b] = fma(0.5 * self.step, shear, at.get(tensor(a, b)));
                squares = fma(2.0 * entries[a][b], entries[a][b], squares);
            });
        });
        let first = shrinkage(self.alpha1, add_squares(f32::MIN_POSITIVE, dual));
        let second = shrinkage(self.alpha0, squares);
        each_axis!(a in 0..D => {
            at.set(DUAL.along(a), dual[a] * first);
            each_axis!(b in 0..a + 1 => {
                at.set(tensor(a, b), entries[a][b] * second);
            });
        });
    }

    #[inline(always)]
    fn descend<const D: usize>(&self, at: &mut impl Point<D>) {
        let (iterate, weight) = (at.get(Field::ITERATE), at.get(Field::WEIGHT));
        let mut divergence = -0.0;
        each_axis!(a in 0..D => {
            divergence += closed_outflow(at, DUAL.along(a), a);
            let mut pull = at.get(DUAL.along(a));
            each_axis!(b in 0..D => {
                pull += closed_outflow(at, tensor(a, b), b);
            });
            at.set(SLOPE.along(a), fma(2.0 * self.step, pull, at.get(SLOPE.along(a))));
        });
        let residual = fma(weight, divergence, at.get(Field::INPUT) - iterate);
        let rate = 2.0 * self.step * approx_recip(weight + self.step);
        at.set(Field::ITERATE, fma(rate, residual, iterate));
    }
}

impl<const D: usize> Scheme<D> for Tgv {
    const STATE: Fields = primals::<D>().and(duals::<D>());
    const IGNORES_OFFSET: bool = true;
    const STAGES: &'static [Stage<D>] = &{
        let mut ascent = Stage::writing(duals::<D>()).with_gradient(Field::ITERATE);
        let mut descent = Stage::writing(primals::<D>()).with_divergence(DUAL);
        let mut entry = 0;
        while entry < D * D {
            let (a, b) = (entry / D, entry % D);
            ascent = ascent.with_ahead(SLOPE.along(a), b);
            descent = descent.with_behind(tensor(a, b), b);
            entry += 1;
        }
        [ascent, descent]
    };

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        if stage == 0 { self.ascend(at) } else { self.descend(at) }
    }
}
