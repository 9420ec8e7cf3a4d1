//! A thread's quad of samples and their neighbours, as a scheme's [`Point`].

use super::pass::QUAD;
use crate::regularise::scheme::{Field, MAX_FIELDS, Point, Scheme};

/// Every field of one quad. The compiler keeps only those that something reads.
pub type Cell = [[f32; QUAD]; MAX_FIELDS];

/// What a read finds that its stage did not declare.
pub const UNDECLARED: Cell = [[f32::NAN; QUAD]; MAX_FIELDS];

/// All that a stage may read about one quad.
pub struct Stencil<const D: usize> {
    pub here: Cell,
    pub behind: [Cell; D],
    pub ahead: [Cell; D],
    /// The coordinates of the quad's first sample.
    pub position: [i32; D],
    pub shape: [i32; D],
    pub weight: Option<f32>,
    pub momentum: f32,
}

impl<const D: usize> Stencil<D> {
    /// The cell after one stage.
    #[inline(always)]
    pub fn apply(&self, scheme: &impl Scheme<D>, stage: usize) -> Cell {
        let mut written = self.here;
        for lane in 0..QUAD {
            scheme.apply(stage, &mut Sample { stencil: self, lane, written: &mut written });
        }
        written
    }
}

struct Sample<'a, const D: usize> {
    stencil: &'a Stencil<D>,
    lane: usize,
    written: &'a mut Cell,
}

impl<const D: usize> Point<D> for Sample<'_, D> {
    #[inline(always)]
    fn get(&self, field: Field) -> f32 {
        match self.stencil.weight {
            Some(weight) if field.0 == Field::WEIGHT.0 => weight,
            _ => self.stencil.here[field.0][self.lane],
        }
    }

    #[inline(always)]
    fn behind(&self, field: Field, axis: usize) -> f32 {
        self.stencil.behind[axis][field.0][self.lane]
    }

    #[inline(always)]
    fn ahead(&self, field: Field, axis: usize) -> f32 {
        self.stencil.ahead[axis][field.0][self.lane]
    }

    #[inline(always)]
    fn is_first(&self, axis: usize) -> bool {
        // Quads start at multiples of four, so a row can begin only in the first lane.
        (axis < D - 1 || self.lane == 0) && self.stencil.position[axis] == 0
    }

    #[inline(always)]
    fn is_last(&self, axis: usize) -> bool {
        let within = if axis == D - 1 { self.lane as i32 } else { 0 };
        self.stencil.shape[axis] - self.stencil.position[axis] == within + 1
    }

    #[inline(always)]
    fn momentum(&self) -> f32 {
        self.stencil.momentum
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: f32) {
        self.written[field.0][self.lane] = value;
    }
}
