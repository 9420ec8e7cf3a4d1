//! One stage of a scheme over one plane of a tile, as a loop that the compiler vectorises.

use super::super::plan::Outline;
use crate::vectorised;
use kernels_gpu::regularise::scheme::{Field, Fields, MAX_FIELDS, Point, Scheme};

/// The most samples in a plane of a tile, halo included.
pub const CAPACITY: usize = 8192;
/// The room before and after them, and so the longest row of a 3D tile.
pub const MARGIN: usize = 256;
/// The samples in the widest vector.
pub const VECTOR: usize = 16;

/// One field on one plane of a tile, row after row from [`MARGIN`] on.
///
/// Its constant length lets the compiler drop the bounds checks. The extra vector keeps lines from
/// lying a multiple of 4 KB apart, which would crowd them into the same cache sets.
pub type Line<T = f32> = [T; CAPACITY + 2 * MARGIN + VECTOR];

/// The flag for a sample that is first along the rows (1) or the columns (2) of the image.
pub const fn first_along(axis: usize) -> u32 {
    1 << (2 * axis)
}

/// The flag for a sample that is last along them.
pub const fn last_along(axis: usize) -> u32 {
    2 << (2 * axis)
}

/// All that a stage may read about one plane.
pub struct Inputs<'a> {
    /// Each field on the plane behind, this plane and the plane ahead.
    pub planes: [[&'a Line; MAX_FIELDS]; 3],
    /// Each sample's flags.
    pub borders: &'a Line<u32>,
    pub is_first_plane: bool,
    pub is_last_plane: bool,
    /// The distance between rows.
    pub pitch: usize,
    /// The range of the plane to work on, in vectors.
    pub vectors: [usize; 2],
    pub momentum: f32,
}

/// What a stage writes, and what it reads of other planes.
#[derive(Clone, Copy)]
pub struct Access {
    pub writes: Fields,
    pub behind: Fields,
    pub ahead: Fields,
    pub lag: usize,
}

/// A scheme's stages, without its type.
pub trait Stages: Sync {
    fn outline(&self) -> Outline;
    fn accesses(&self) -> Vec<Access>;
    /// Runs `stage`. `written` has a line for each field that it writes, in their order.
    fn run(&self, stage: usize, inputs: &Inputs, written: &mut [Line]);
    /// Writes the results that `iterates` stand for.
    fn results(&self, iterates: &[f32], results: &mut [f32]);
}

/// The scheme `S` on `D` axes.
pub struct Compiled<S, const D: usize>(pub S);

impl<S: Scheme<D>, const D: usize> Stages for Compiled<S, D> {
    fn outline(&self) -> Outline {
        Outline::of::<S, D>()
    }

    fn accesses(&self) -> Vec<Access> {
        let stages = S::STAGES.iter();
        stages
            .map(|stage| Access {
                writes: stage.writes,
                behind: stage.behind[0],
                ahead: stage.ahead[0],
                lag: stage.lag(),
            })
            .collect()
    }

    fn run(&self, stage: usize, inputs: &Inputs, written: &mut [Line]) {
        match stage {
            0 => self.run_stage::<0>(inputs, written),
            1 => self.run_stage::<1>(inputs, written),
            _ => self.run_stage::<2>(inputs, written),
        }
    }

    fn results(&self, iterates: &[f32], results: &mut [f32]) {
        results
            .iter_mut()
            .zip(iterates)
            .for_each(|(result, &iterate)| *result = self.0.result(iterate));
    }
}

impl<S: Scheme<D>, const D: usize> Compiled<S, D> {
    fn run_stage<const STAGE: usize>(&self, inputs: &Inputs, written: &mut [Line]) {
        if const { STAGE < S::STAGES.len() } {
            vectorised!(|_| each_sample::<S, D, STAGE>(self.0, inputs, written));
        }
    }
}

#[inline(always)]
fn each_sample<S: Scheme<D>, const D: usize, const STAGE: usize>(
    scheme: S,
    inputs: &Inputs,
    written: &mut [Line],
) {
    let writes = S::STAGES[STAGE].writes;
    let written = &mut written[..writes.count()];
    // The copy and the limits show the compiler that nothing changes or overruns in the loop.
    let inputs = &Inputs { pitch: inputs.pitch.min(MARGIN), ..*inputs };
    let [start, end] = inputs.vectors.map(|vectors| vectors.min(CAPACITY / VECTOR) * VECTOR);
    for offset in start..end {
        let mut sample = Sample { inputs, index: MARGIN + offset, written: [0.0; MAX_FIELDS] };
        scheme.apply(STAGE, &mut sample);
        for (field, value) in sample.written.into_iter().enumerate() {
            if writes.has(Field(field)) {
                written[writes.rank(Field(field))][sample.index] = value;
            }
        }
    }
}

struct Sample<'a, const D: usize> {
    inputs: &'a Inputs<'a>,
    index: usize,
    written: [f32; MAX_FIELDS],
}

impl<const D: usize> Sample<'_, D> {
    /// The distance to a neighbour within the plane.
    #[inline(always)]
    fn stride(&self, axis: usize) -> usize {
        if axis == D - 1 { 1 } else { self.inputs.pitch }
    }
}

impl<const D: usize> Point<D> for Sample<'_, D> {
    #[inline(always)]
    fn get(&self, field: Field) -> f32 {
        self.inputs.planes[1][field.0][self.index]
    }

    #[inline(always)]
    fn behind(&self, field: Field, axis: usize) -> f32 {
        match axis {
            0 => self.inputs.planes[0][field.0][self.index],
            _ => self.inputs.planes[1][field.0][self.index - self.stride(axis)],
        }
    }

    #[inline(always)]
    fn ahead(&self, field: Field, axis: usize) -> f32 {
        match axis {
            0 => self.inputs.planes[2][field.0][self.index],
            _ => self.inputs.planes[1][field.0][self.index + self.stride(axis)],
        }
    }

    #[inline(always)]
    fn is_first(&self, axis: usize) -> bool {
        if axis == 0 {
            self.inputs.is_first_plane
        } else {
            self.inputs.borders[self.index] & first_along(axis + 3 - D) != 0
        }
    }

    #[inline(always)]
    fn is_last(&self, axis: usize) -> bool {
        if axis == 0 {
            self.inputs.is_last_plane
        } else {
            self.inputs.borders[self.index] & last_along(axis + 3 - D) != 0
        }
    }

    #[inline(always)]
    fn momentum(&self) -> f32 {
        self.inputs.momentum
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: f32) {
        self.written[field.0] = value;
    }
}
