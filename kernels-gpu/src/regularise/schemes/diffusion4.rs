//! Fourth-order anisotropic diffusion (Hajiaboli).

use crate::regularise::calculus::{mirrored, span};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_recip, fma};

/// Twice the gradient.
const SPAN: Field = Field::own(0);
/// The second derivatives across and along the edge, damped and summed: W. The first stage leaves
/// out the mixed derivatives, and the second adds them.
const BENDING: Field = Field::own(3);
/// What the mixed derivatives count for.
const MIXED_SHARE: Field = Field::own(4);

/// The constants of fourth-order diffusion, scaled to suit the doubled gradient.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Diffusion4 {
    step: f32,
    edge_factor: f32,
    least_squares: f32,
}

impl Diffusion4 {
    /// The scheme for a time step and an edge strength, on data whose typical contrast is `unit`.
    pub fn new(step: f32, edge: f32, unit: f32) -> Self {
        Self {
            step,
            edge_factor: (0.25 / (edge * edge)).min(f32::MAX),
            least_squares: (4e-7 * unit * unit).max(f32::MIN_POSITIVE),
        }
    }

    #[inline(always)]
    fn bend_along_axes<const D: usize>(&self, at: &mut impl Point<D>) {
        let (mut square, mut second) = ([0.0; D], [0.0; D]);
        let (mut squares, mut laplacian, mut across) = (-0.0, -0.0, -0.0);
        for axis in 0..D {
            let [behind, ahead] = mirrored(at, Field::ITERATE, axis);
            at.set(SPAN.along(axis), ahead - behind);
            square[axis] = (ahead - behind) * (ahead - behind);
            second[axis] = fma(-2.0, at.get(Field::ITERATE), ahead + behind);
            squares += square[axis];
            laplacian += second[axis];
        }
        // Normalising each term first keeps the cube of the data's scale out of f32.
        let normalise = approx_recip(squares.max(self.least_squares));
        for axis in 0..D {
            across = fma(square[axis] * normalise, second[axis], across);
        }
        let conductance = approx_recip(fma(squares, self.edge_factor, 1.0));
        let along = fma(squares * normalise, laplacian, -across);
        at.set(BENDING, conductance * fma(conductance, across, along));
        // Each mixed derivative counts twice, and a span of spans is four times too large.
        at.set(MIXED_SHARE, fma(conductance, 0.5, -0.5) * conductance * normalise);
    }

    #[inline(always)]
    fn add_mixed_bending<const D: usize>(at: &mut impl Point<D>) {
        let mut bending = at.get(BENDING);
        for axis in 0..D - 1 {
            let mut mixed = -0.0;
            for later in axis + 1..D {
                mixed = fma(at.get(SPAN.along(later)), span(at, SPAN.along(axis), later), mixed);
            }
            bending = fma(at.get(MIXED_SHARE) * at.get(SPAN.along(axis)), mixed, bending);
        }
        at.set(BENDING, bending);
    }

    #[inline(always)]
    fn descend<const D: usize>(&self, at: &mut impl Point<D>) {
        let (iterate, mut neighbours) = (at.get(Field::ITERATE), -0.0);
        for axis in 0..D {
            let [behind, ahead] = mirrored(at, BENDING, axis);
            neighbours += behind + ahead;
        }
        let laplacian = fma(-2.0 * D as f32, at.get(BENDING), neighbours);
        let descent = fma(-at.get(Field::WEIGHT), laplacian, at.get(Field::INPUT) - iterate);
        at.set(Field::ITERATE, fma(self.step, descent, iterate));
    }
}

impl<const D: usize> Scheme<D> for Diffusion4 {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const REACH: usize = 2;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(
            Fields::vector(SPAN, D).and(Fields::scalar(BENDING)).and(Fields::scalar(MIXED_SHARE)),
        )
        .with_neighbours(Field::ITERATE, 0..D),
        Stage::writing(Fields::scalar(BENDING))
            .with_neighbours(SPAN, 1..D)
            .with_neighbours(SPAN.along(1), 2..D),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_neighbours(BENDING, 0..D),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        match stage {
            0 => self.bend_along_axes(at),
            1 => Self::add_mixed_bending(at),
            _ => self.descend(at),
        }
    }
}
