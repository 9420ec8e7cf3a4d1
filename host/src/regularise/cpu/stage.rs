//! One stage of a scheme over one plane of a tile, as a loop that the compiler vectorises.

use super::super::plan::Outline;
use crate::vectorised;
use kernels_gpu::regularise::scheme::{Field, Fields, MAX_FIELDS, Point, Scheme, Stage};

/// The most samples in a plane of a tile, halo included.
pub const CAPACITY: usize = 16384;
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
#[inline(always)]
pub const fn first_along(axis: usize) -> u8 {
    1 << (2 * axis)
}

/// The flag for a sample that is last along them.
#[inline(always)]
pub const fn last_along(axis: usize) -> u8 {
    2 << (2 * axis)
}

/// All that a stage may read about one plane.
pub struct Inputs<'a> {
    /// Each field on the plane behind, this plane and the plane ahead.
    pub planes: [[&'a Line; MAX_FIELDS]; 3],
    /// Each sample's flags.
    pub borders: &'a Line<u8>,
    pub is_first_plane: bool,
    pub is_last_plane: bool,
    /// The distance between rows.
    pub pitch: usize,
    /// The same if the plane is a patch of an image, whose rows stand for planes, and else 0.
    pub patch_pitch: usize,
    /// The range of the plane to work on, in vectors.
    pub vectors: [usize; 2],
    pub momentum: f32,
    /// The weight, unless there is a map.
    pub weight: Option<f32>,
    /// What the samples lack.
    pub level: f32,
}

/// A [`Stage`], as a march along the first axis sees it.
#[derive(Clone, Copy)]
pub struct Access {
    pub writes: Fields,
    pub ignores: Fields,
    /// What it reads of the plane behind, of the plane ahead, and of neighbours in its own.
    pub behind: Fields,
    pub ahead: Fields,
    pub beside: Fields,
    pub lag: usize,
    /// Whether the planes behind and ahead are others than its own.
    pub marches: bool,
    /// Whether it overwrites the values of the iteration before, which halves its cache traffic.
    pub is_in_place: bool,
}

impl Access {
    const fn of<const D: usize>(stages: &[Stage<D>], index: usize) -> Self {
        let stage = &stages[index];
        let &Stage { writes, ignores, .. } = stage;
        let (behind, ahead, lag) = (stage.behind[0], stage.ahead[0], stage.lag());
        let beside = stage.reads_along(1).and(stage.reads_along(D - 1));
        // The stopping rule needs the old iterate, and the stage itself its neighbours' old values.
        let mut needed = Fields::scalar(Field::ITERATE).and(behind).and(ahead).and(beside);
        let (mut back, mut is_level) = (1, lag == 0);
        while back < stages.len() {
            let earlier = &stages[(index + stages.len() - back) % stages.len()];
            needed = needed.and(earlier.writes);
            // A stage on the same plane will look back at this one from the next.
            if is_level {
                needed = needed.and(earlier.behind[0]);
            }
            (back, is_level) = (back + 1, is_level && earlier.lag() == 0);
        }
        let is_in_place = writes.without(needed).count() == writes.count();
        Self { writes, ignores, behind, ahead, beside, lag, marches: true, is_in_place }
    }

    /// The same stage on a patch, which holds all of its rows at once.
    pub fn on_patch(self) -> Self {
        Self { lag: 0, marches: false, ..self }
    }
}

/// A scheme's stages, without its type.
pub trait Stages: Sync {
    fn outline(&self) -> Outline;
    fn accesses(&self) -> Vec<Access>;
    /// Runs `stage`. `written` has a line for each field that it writes, in their order. If it
    /// works in place, they hold those fields' old values.
    fn run(&self, stage: usize, inputs: &Inputs, written: &mut [Line]);
    /// Writes the results that `iterates` stand for, which lack `level`.
    fn results(&self, iterates: &[f32], level: f32, results: &mut [f32]);
}

/// The scheme `S` on `D` axes.
pub struct Compiled<S, const D: usize>(pub S);

impl<S: Scheme<D>, const D: usize> Stages for Compiled<S, D> {
    fn outline(&self) -> Outline {
        Outline::of::<S, D>()
    }

    fn accesses(&self) -> Vec<Access> {
        (0..S::STAGES.len()).map(|index| Access::of(S::STAGES, index)).collect()
    }

    fn run(&self, stage: usize, inputs: &Inputs, written: &mut [Line]) {
        match stage {
            0 => self.run_stage::<0>(inputs, written),
            1 => self.run_stage::<1>(inputs, written),
            _ => self.run_stage::<2>(inputs, written),
        }
    }

    fn results(&self, iterates: &[f32], level: f32, results: &mut [f32]) {
        let scheme = self.0.lowered(level);
        results
            .iter_mut()
            .zip(iterates)
            .for_each(|(result, &iterate)| *result = scheme.result(iterate) + level);
    }
}

impl<S: Scheme<D>, const D: usize> Compiled<S, D> {
    fn run_stage<const STAGE: usize>(&self, inputs: &Inputs, written: &mut [Line]) {
        if const { STAGE < S::STAGES.len() } {
            vectorised!(|_| each_sample::<S, D, STAGE>(
                self.0.lowered(inputs.level),
                inputs,
                written
            ));
        }
    }
}

#[inline(always)]
fn each_sample<S: Scheme<D>, const D: usize, const STAGE: usize>(
    scheme: S,
    inputs: &Inputs,
    written: &mut [Line],
) {
    let Access { writes, is_in_place, .. } =
        const { Access::of(S::STAGES, STAGE % S::STAGES.len()) };
    let at_hand = if is_in_place { writes } else { Fields::NONE };
    let written = &mut written[..writes.count()];
    // The copy and the limits show the compiler that nothing changes or overruns in the loop.
    let inputs = &Inputs {
        pitch: inputs.pitch.min(MARGIN),
        patch_pitch: inputs.patch_pitch.min(MARGIN),
        ..*inputs
    };
    let [start, end] = inputs.vectors.map(|vectors| vectors * VECTOR);
    for index in start..end.min(CAPACITY) {
        let mut sample = Sample { inputs, index, at_hand, old: written, new: [0.0; MAX_FIELDS] };
        scheme.apply(STAGE, &mut sample);
        let new = sample.new;
        // A loop over the fields might be unrolled too late for the vectoriser.
        macro_rules! store {
            ($($field:literal)*) => {
                const { assert!([$($field),*].len() == MAX_FIELDS) };
                $(if writes.has(Field($field)) {
                    written[writes.rank(Field($field))][MARGIN..MARGIN + CAPACITY][index] = new[$field];
                })*
            };
        }
        store!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
}

struct Sample<'a, const D: usize> {
    inputs: &'a Inputs<'a>,
    index: usize,
    /// The fields whose lines are `old`.
    at_hand: Fields,
    old: &'a [Line],
    new: [f32; MAX_FIELDS],
}

impl<const D: usize> Sample<'_, D> {
    /// This sample of the plane that begins at `origin` in `line`. All reads then share one bounds
    /// check, which the compiler drops: one that stayed would cost a vector's worth of scalar code.
    #[inline(always)]
    fn read<T: Copy>(&self, line: &Line<T>, origin: usize) -> T {
        line[origin..origin + CAPACITY][self.index]
    }

    /// The distance within a line to a neighbour along `axis`.
    #[inline(always)]
    fn stride(&self, axis: usize) -> usize {
        match D - axis {
            1 => 1,
            2 if D == 2 => self.inputs.patch_pitch,
            2 => self.inputs.pitch,
            _ => 0,
        }
    }

    /// Whether the flag that `along` gives for `axis` is set. A volume's planes have none.
    #[inline(always)]
    fn is_flagged(&self, along: fn(usize) -> u8, axis: usize) -> bool {
        D - axis < 3 && self.read(self.inputs.borders, MARGIN) & along(axis + 3 - D) != 0
    }
}

impl<const D: usize> Point<D> for Sample<'_, D> {
    #[inline(always)]
    fn get(&self, field: Field) -> f32 {
        if self.at_hand.has(field) {
            self.read(&self.old[self.at_hand.rank(field)], MARGIN)
        } else if let (Field::WEIGHT, Some(weight)) = (field, self.inputs.weight) {
            weight
        } else {
            self.read(self.inputs.planes[1][field.0], MARGIN)
        }
    }

    #[inline(always)]
    fn behind(&self, field: Field, axis: usize) -> f32 {
        let side = if axis == 0 { 0 } else { 1 };
        self.read(self.inputs.planes[side][field.0], MARGIN - self.stride(axis))
    }

    #[inline(always)]
    fn ahead(&self, field: Field, axis: usize) -> f32 {
        let side = if axis == 0 { 2 } else { 1 };
        self.read(self.inputs.planes[side][field.0], MARGIN + self.stride(axis))
    }

    #[inline(always)]
    fn is_first(&self, axis: usize) -> bool {
        (axis == 0 && self.inputs.is_first_plane) | self.is_flagged(first_along, axis)
    }

    #[inline(always)]
    fn is_last(&self, axis: usize) -> bool {
        (axis == 0 && self.inputs.is_last_plane) | self.is_flagged(last_along, axis)
    }

    #[inline(always)]
    fn momentum(&self) -> f32 {
        self.inputs.momentum
    }

    #[inline(always)]
    fn set(&mut self, field: Field, value: f32) {
        self.new[field.0] = value;
    }
}
