//! Fourth-order anisotropic diffusion (Hajiaboli).

use crate::regularise::calculus::{add_squares, curvature, span};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_recip, fma};

/// The gradient. The first component needs no field, as nothing differences it again.
const SLOPE: Field = Field::own(0);
/// The second derivatives across and along the edge, damped and summed: W.
const BENDING: Field = Field::own(3);

/// The constants of fourth-order diffusion.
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
            edge_factor: (1.0 / (edge * edge)).min(f32::MAX),
            least_squares: (1e-7 * unit * unit).max(f32::MIN_POSITIVE),
        }
    }

    #[inline(always)]
    fn bending<const D: usize>(&self, at: &impl Point<D>) -> f32 {
        let mut slope = [0.5 * span(at, Field::ITERATE, 0); D];
        for axis in 1..D {
            slope[axis] = at.get(SLOPE.along(axis));
        }
        let squares = add_squares(-0.0, slope);
        let normalise = approx_recip(squares.max(self.least_squares));
        let (mut across, mut laplacian) = (-0.0, -0.0);
        for axis in 0..D {
            let second = curvature(at, Field::ITERATE, axis);
            laplacian += second;
            let mut row = slope[axis] * second;
            for later in axis + 1..D {
                row = fma(slope[later], span(at, SLOPE.along(later), axis), row);
            }
            // Normalising each term first keeps the cube of the data's scale out of f32.
            across = fma(slope[axis] * normalise, row, across);
        }
        let along = fma(squares * normalise, laplacian, -across);
        let conductance = approx_recip(fma(squares, self.edge_factor, 1.0));
        conductance * fma(conductance, across, along)
    }
}

impl<const D: usize> Scheme<D> for Diffusion4 {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const REACH: usize = 2;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(Fields::vector(SLOPE.along(1), D - 1))
            .with_neighbours(Field::ITERATE, 1..D)
            .ignoring(Fields::scalar(Field::INPUT)),
        Stage::writing(Fields::scalar(BENDING))
            .with_neighbours(Field::ITERATE, 0..D)
            .with_neighbours(SLOPE.along(1), 0..1)
            .with_neighbours(SLOPE.along(D - 1), 0..D - 1),
        Stage::writing(Fields::scalar(Field::ITERATE)).with_neighbours(BENDING, 0..D),
    ];

    #[inline(always)]
    fn apply(&self, stage: usize, at: &mut impl Point<D>) {
        match stage {
            0 => {
                for axis in 1..D {
                    at.set(SLOPE.along(axis), 0.5 * span(at, Field::ITERATE, axis));
                }
            }
            1 => at.set(BENDING, self.bending(at)),
            _ => {
                let mut laplacian = -0.0;
                for axis in 0..D {
                    laplacian += curvature(at, BENDING, axis);
                }
                let iterate = at.get(Field::ITERATE);
                let fidelity = at.get(Field::INPUT) - iterate;
                let descent = fma(-at.get(Field::WEIGHT), laplacian, fidelity);
                at.set(Field::ITERATE, fma(self.step, descent, iterate));
            }
        }
    }
}
