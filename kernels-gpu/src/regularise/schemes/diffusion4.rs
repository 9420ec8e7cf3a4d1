//! Fourth-order anisotropic diffusion (Hajiaboli).

use crate::regularise::calculus::{add_squares, mirrored, second, span};
use crate::regularise::descent::{TimeStep, dithers};
use crate::regularise::scheme::{Field, Fields, Point, Scheme, Stage};
use cuda_std::math::{approx_recip, fma, saturate};

/// Twice the gradient.
const SPAN: Field = Field::own(0);
/// W: the conductance c times the Laplacian less (1 - c) times the second derivative across the
/// edge. The first stage leaves out the mixed derivatives and the factor, and the second adds them.
const BENDING: Field = Field::own(3);
/// (1 - c) over the squared span.
const DAMPING: Field = Field::own(4);
/// The conductance, faded out where the gradient is too small to have a direction.
const FACTOR: Field = Field::own(5);

/// The constants of fourth-order diffusion, scaled to suit the doubled gradient.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Diffusion4 {
    step: TimeStep,
    edge_squares: f32,
    fade: f32,
}

impl Diffusion4 {
    /// The scheme for a time step and an edge strength, on data whose typical contrast is `unit`.
    pub fn new(step: f32, edge: f32, unit: f32) -> Self {
        // The limits keep the reciprocals normal numbers.
        let normal = |squares: f32| squares.clamp(f32::MIN_POSITIVE, 1e37);
        Self {
            step: TimeStep::new(step),
            edge_squares: normal(4.0 * edge * edge),
            fade: 1.0 / normal(4e-7 * unit * unit),
        }
    }

    #[inline(always)]
    fn bend_along_axes<const D: usize>(&self, at: &mut impl Point<D>) {
        let mut spans = [0.0; D];
        for axis in 0..D {
            let [behind, ahead] = mirrored(at, Field::ITERATE, axis);
            spans[axis] = ahead - behind;
        }
        let squares = add_squares(-0.0, spans);
        let (damping, mut bending) = (approx_recip(squares + self.edge_squares), -0.0);
        for axis in 0..D {
            // Damping each term first keeps the cube of the data's scale out of f32.
            let share = fma(-(spans[axis] * damping), spans[axis], 1.0);
            bending = fma(share, second(at, Field::ITERATE, axis), bending);
        }
        at.set_vector(SPAN, spans);
        at.set(BENDING, bending);
        at.set(DAMPING, damping);
        at.set(FACTOR, self.edge_squares * damping * saturate(squares * self.fade));
    }

    #[inline(always)]
    fn add_mixed_bending<const D: usize>(at: &mut impl Point<D>) {
        let mut mixed = -0.0;
        for axis in 0..D - 1 {
            let mut row = -0.0;
            for later in axis + 1..D {
                row = fma(at.get(SPAN.along(later)), span(at, SPAN.along(axis), later), row);
            }
            mixed = fma(at.get(SPAN.along(axis)) * at.get(DAMPING), row, mixed);
        }
        // Each mixed derivative counts twice, and a span of spans is four times too large.
        at.set(BENDING, at.get(FACTOR) * fma(-0.5, mixed, at.get(BENDING)));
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
        at.set(Field::ITERATE, self.step.take(iterate, descent, at.momentum()));
    }
}

impl<const D: usize> Scheme<D> for Diffusion4 {
    const STATE: Fields = Fields::scalar(Field::ITERATE);
    const IGNORES_OFFSET: bool = true;
    const REACH: usize = 2;
    const STAGES: &'static [Stage<D>] = &[
        Stage::writing(
            Fields::vector(SPAN, D)
                .and(Fields::scalar(BENDING))
                .and(Fields::scalar(DAMPING))
                .and(Fields::scalar(FACTOR)),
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

    fn momenta() -> impl Iterator<Item = f32> {
        dithers()
    }
}
