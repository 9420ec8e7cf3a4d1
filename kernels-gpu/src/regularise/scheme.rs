//! What an iterative regulariser declares, so that every engine can run it.
//!
//! An iteration is a short list of stages. A stage computes some fields at one point from the
//! fields at that point and at its two neighbours along each axis, and acts as if it covered the
//! whole array before the next stage began. A diagonal or a longer reach takes a further stage.

use core::fmt;

/// The most fields that a scheme may name, the four of [`Field`] included.
pub const MAX_FIELDS: usize = 16;
/// The most stages that an iteration may have.
pub const MAX_STAGES: usize = 3;

/// An iterative method on `D` axes, in array order.
pub trait Scheme<const D: usize>: Copy + Sync + 'static {
    /// The fields that one iteration hands to the next. [`Field::ITERATE`] starts as the input,
    /// and the others as zero.
    const STATE: Fields;
    /// What each stage reads and writes. Exactly one writes [`Field::ITERATE`].
    const STAGES: &'static [Stage<D>];
    /// How many samples an iteration carries information along an axis. The default, the most
    /// stages that read to one side, is always enough. A smaller one that is still true is faster.
    const REACH: usize = most_reach(Self::STAGES);
    /// Whether the stages read [`Field::REFERENCE`].
    const HAS_REFERENCE: bool = false;
    /// The field from which the stopping rule measures the step, in place of the iterate before.
    /// It is written together with the iterate.
    const PREVIOUS: Option<Field> = None;
    /// Whether a constant added to the input only adds itself to each iterate. The stages then see
    /// the input less its [level](super::extent::Extent::level), which is more accurate.
    const IGNORES_OFFSET: bool = false;

    /// Runs stage number `stage` at one point. Mark it `#[inline(always)]`.
    fn apply(&self, stage: usize, at: &mut impl Point<D>);

    /// The result that an iterate stands for. If the iterate is the whole state, it must be the
    /// result too: an engine may keep one in the other's memory.
    #[inline(always)]
    fn result(&self, iterate: f32) -> f32 {
        iterate
    }

    /// The scheme for an input that is lower by `level`, if it
    /// [ignores an offset](Self::IGNORES_OFFSET) but holds a bound on the samples.
    #[inline(always)]
    #[must_use]
    fn lowered(self, _level: f32) -> Self {
        self
    }

    /// [`Point::momentum`] for each iteration in turn, without end.
    fn momenta() -> impl Iterator<Item = f32> {
        core::iter::repeat(0.0)
    }
}

/// One point of the array, as a stage sees it. Reads give the values from before the stage.
pub trait Point<const D: usize> {
    /// A field at this point.
    fn get(&self, field: Field) -> f32;
    /// A field one sample back along `axis`. The [`Stage`] must declare the read. At the first
    /// sample the value is arbitrary, and may be NaN.
    fn behind(&self, field: Field, axis: usize) -> f32;
    /// A field one sample on along `axis`, on the terms of [`Point::behind`].
    fn ahead(&self, field: Field, axis: usize) -> f32;
    /// Whether this is the first sample along `axis`.
    fn is_first(&self, axis: usize) -> bool;
    /// Whether this is the last sample along `axis`.
    fn is_last(&self, axis: usize) -> bool;
    /// This iteration's value from [`Scheme::momenta`].
    fn momentum(&self) -> f32;
    /// Writes a field that the [`Stage`] declares.
    fn set(&mut self, field: Field, value: f32);

    /// Writes each component of a vector field.
    #[inline(always)]
    fn set_vector(&mut self, field: Field, vector: [f32; D]) {
        for axis in 0..D {
            self.set(field.along(axis), vector[axis]);
        }
    }
}

/// One number at each point. A vector field is named by its first component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field(pub usize);

impl Field {
    /// The noisy input, f.
    pub const INPUT: Self = Self(0);
    /// The weight, w: one number, or a map.
    pub const WEIGHT: Self = Self(1);
    /// A second image of the input's shape, for a scheme that [has one](Scheme::HAS_REFERENCE).
    pub const REFERENCE: Self = Self(2);
    /// The current estimate, u.
    pub const ITERATE: Self = Self(3);

    /// A scheme's own field. A vector takes three numbers in a row.
    #[inline(always)]
    pub const fn own(number: usize) -> Self {
        Self(4 + number)
    }

    /// The component of a vector field along `axis`.
    #[inline(always)]
    pub const fn along(self, axis: usize) -> Self {
        Self(self.0 + axis)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match ["INPUT", "WEIGHT", "REFERENCE", "ITERATE"].get(self.0) {
            Some(name) => write!(out, "Field::{name}"),
            None => write!(out, "Field::own({})", self.0 - Self::own(0).0),
        }
    }
}

/// A set of fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Fields(u32);

impl Fields {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Every field.
    pub const ALL: Self = Self::vector(Field(0), MAX_FIELDS);

    /// The set of one scalar field.
    pub const fn scalar(field: Field) -> Self {
        Self::vector(field, 1)
    }

    /// The set of a vector field's components.
    pub const fn vector(field: Field, components: usize) -> Self {
        assert!(field.0 + components <= MAX_FIELDS, "a scheme's own fields end at Field::own(11)");
        Self(((1 << components) - 1) << field.0)
    }

    /// The arrays that a run only reads: the input, and a weight map and a reference if it has them.
    pub const fn given(has_map: bool, has_reference: bool) -> Self {
        Self::scalar(Field::INPUT)
            .and(Self::vector(Field::WEIGHT, has_map as usize))
            .and(Self::vector(Field::REFERENCE, has_reference as usize))
    }

    /// The union of two sets.
    #[inline(always)]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The fields of this set that are not in `other`.
    #[inline(always)]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the set holds `field`.
    #[inline(always)]
    pub const fn has(self, field: Field) -> bool {
        self.0 >> field.0 & 1 == 1
    }

    /// How many fields the set holds.
    #[inline(always)]
    pub const fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// How many fields of the set come before `field`.
    #[inline(always)]
    pub const fn rank(self, field: Field) -> usize {
        Self(self.0 & ((1 << field.0) - 1)).count()
    }

    /// The fields of the set, in order.
    pub fn iter(self) -> impl Iterator<Item = Field> + Clone {
        (0..MAX_FIELDS).map(Field).filter(move |&field| self.has(field))
    }
}

/// What one stage writes, and which neighbours it reads. It may read any field at the point itself,
/// unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Stage<const D: usize> {
    /// The fields that it sets.
    pub writes: Fields,
    /// The fields that it promises not to read at the point itself.
    pub ignores: Fields,
    /// For each axis, the fields that it reads one sample back.
    pub behind: [Fields; D],
    /// For each axis, the fields that it reads one sample on.
    pub ahead: [Fields; D],
}

impl<const D: usize> Stage<D> {
    /// A stage that sets `writes` and reads no neighbours yet.
    pub const fn writing(writes: Fields) -> Self {
        Self { writes, ignores: Fields::NONE, behind: [Fields::NONE; D], ahead: [Fields::NONE; D] }
    }

    /// Promises not to read `fields`, so that an engine may load them later.
    pub const fn ignoring(self, fields: Fields) -> Self {
        Self { ignores: fields, ..self }
    }

    /// Also reads `field` one sample back along `axis`.
    pub const fn with_behind(mut self, field: Field, axis: usize) -> Self {
        self.behind[axis] = self.behind[axis].and(Fields::scalar(field));
        self
    }

    /// Also reads `field` one sample on along `axis`.
    pub const fn with_ahead(mut self, field: Field, axis: usize) -> Self {
        self.ahead[axis] = self.ahead[axis].and(Fields::scalar(field));
        self
    }

    /// Also reads what the gradient of `field` needs.
    pub const fn with_gradient(mut self, field: Field) -> Self {
        let mut axis = 0;
        while axis < D {
            self = self.with_ahead(field, axis);
            axis += 1;
        }
        self
    }

    /// Also reads what the divergence of the vector `field` needs.
    pub const fn with_divergence(mut self, field: Field) -> Self {
        let mut axis = 0;
        while axis < D {
            self = self.with_behind(field.along(axis), axis);
            axis += 1;
        }
        self
    }

    /// Also reads `field` on both sides along each of `axes`.
    pub const fn with_neighbours(mut self, field: Field, axes: core::ops::Range<usize>) -> Self {
        let mut axis = axes.start;
        while axis < axes.end && axis < D {
            self = self.with_behind(field, axis).with_ahead(field, axis);
            axis += 1;
        }
        self
    }

    /// The fields that it reads on either side along `axis`.
    #[inline(always)]
    pub const fn reads_along(&self, axis: usize) -> Fields {
        self.behind[axis].and(self.ahead[axis])
    }

    /// How many planes it trails its input when an engine marches along the first axis.
    #[inline(always)]
    pub const fn lag(&self) -> usize {
        (self.ahead[0].count() > 0) as usize
    }
}

/// The most stages that read to one side along one axis, and at least 1.
const fn most_reach<const D: usize>(stages: &[Stage<D>]) -> usize {
    let (mut most, mut side) = (1, 0);
    while side < 2 * D {
        let (mut readers, mut rest) = (0, stages);
        while let [stage, later @ ..] = rest {
            let read = if side < D { stage.behind[side] } else { stage.ahead[side - D] };
            (readers, rest) = (readers + (read.count() > 0) as usize, later);
        }
        (most, side) = (if readers > most { readers } else { most }, side + 1);
    }
    most
}

/// How many planes a run of stages trails its input.
pub const fn lag<const D: usize>(stages: &[Stage<D>]) -> usize {
    match stages {
        [] => 0,
        [first, rest @ ..] => first.lag() + lag(rest),
    }
}

/// The fields of which a march needs each plane only once it has reached the next: nothing reads
/// them before the first stage that looks ahead, and that reads them on its own plane alone.
pub const fn needed_late<const D: usize>(stages: &[Stage<D>]) -> Fields {
    match stages {
        [] => Fields::NONE,
        [first, ..] if first.lag() > 0 => Fields::ALL.without(first.reads_along(0)),
        [first, rest @ ..] => needed_late(rest).without(Fields::ALL.without(first.ignores)),
    }
}
