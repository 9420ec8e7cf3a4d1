//! What an engine is asked to run.

use crate::{Error, device::Cost};
use kernels_gpu::regularise::{
    extent::Extent,
    scheme::{Field, Fields, Scheme, lag},
    stopping::Rule,
};

/// A run, with every default settled.
#[derive(Clone, Debug)]
pub struct Problem {
    /// How many images are solved: frames times channels.
    pub images: usize,
    /// The sides of each.
    pub spatial: Vec<usize>,
    /// Which of those the scheme sees.
    pub axes: Vec<usize>,
    /// The weight, unless there is a map.
    pub weight: f32,
    pub iterations: u32,
    pub tolerance: f32,
    pub rule: Rule,
    /// Whether the verdicts are wanted, with the last iteration's change if the rule measures that.
    pub measures_last: bool,
    /// Whether to refuse NaN, infinity and negative weights before anything is written.
    pub checks: bool,
    pub max_fused: u32,
    /// The vector fields that start as the caller's dual variable. The first is handed back.
    pub warm: &'static [Field],
}

/// The dense arrays of a run, one image after another.
pub struct Arrays<'a, Read: ?Sized, Result: ?Sized, Dual: ?Sized> {
    pub input: &'a Read,
    pub map: Option<&'a Read>,
    /// It is there if the scheme has one. Any other scheme only has it checked.
    pub reference: Option<&'a Read>,
    pub result: &'a mut Result,
    pub dual: Option<&'a mut Dual>,
}

impl<Read: ?Sized, Result: ?Sized, Dual: ?Sized> Arrays<'_, Read, Result, Dual> {
    /// The arrays that are only read, but for the input, each with the least value that it may have.
    pub fn companions(&self) -> impl Iterator<Item = (&Read, f32)> {
        self.map.zip(Some(0.0)).into_iter().chain(self.reference.zip(Some(f32::MIN)))
    }
}

/// How an engine says that an array has a value that is not allowed. Its job then finds out which.
pub const REFUSAL: Error = Error::NotFinite { name: "image", count: 0, first: Vec::new() };

/// What a field of the state holds before the first iteration.
pub enum Start {
    Zero,
    Input,
    /// This component of the caller's dual variable.
    Dual(usize),
}

impl Problem {
    /// The samples in one image.
    pub fn image_len(&self) -> usize {
        self.spatial.iter().product()
    }

    /// An image as planes, rows and columns. The planes of a 2D image are its rows.
    pub fn shape(&self) -> [usize; 3] {
        match self.axes[..] {
            [rows, columns] => [self.spatial[rows], 1, self.spatial[columns]],
            _ => [0, 1, 2].map(|axis| self.spatial[axis]),
        }
    }

    /// On photographs, the usual tolerance ends a run after about a quarter of the usual iterations.
    pub fn likely_iterations(&self) -> u32 {
        if self.tolerance > 5e-5 { self.iterations.div_ceil(4) } else { self.iterations }
    }

    /// An estimate for `iterations` of a scheme over all images, fitted to an H100 and its Xeon.
    pub fn cost(&self, outline: &Outline, iterations: u32) -> Cost {
        let differences = (self.images * self.image_len() * self.axes.len()) as f64;
        let fields = (outline.written + outline.reach * outline.state.count()) as f64;
        let iterations = f64::from(iterations);
        Cost {
            cpu_seconds: iterations * differences * (fields + 9.0) * 5e-11,
            gpu_seconds: iterations * (1.2e-6 + differences * fields * 2.2e-13),
        }
    }

    /// Whether the run starts from a dual variable, and hands it back.
    pub fn is_warm(&self) -> bool {
        !self.warm.is_empty()
    }

    pub fn start(&self, field: Field) -> Start {
        let holds = |axis: usize| self.warm.iter().any(|warm| warm.along(axis) == field);
        match (0..self.axes.len()).find(|&axis| holds(axis)) {
            Some(axis) => Start::Dual(self.axes[axis]),
            None if field == Field::ITERATE => Start::Input,
            None => Start::Zero,
        }
    }

    /// The fields that a warm run hands back, each with its component of the dual variable.
    pub fn saved_fields(&self) -> impl Iterator<Item = (Field, usize)> {
        let components = |saved: Field| {
            self.axes
                .iter()
                .enumerate()
                .map(move |(axis, &component)| (saved.along(axis), component))
        };
        self.warm.first().copied().into_iter().flat_map(components)
    }

    /// Each component of the dual variable as `[outer, side, inner]` about its own axis. Its last
    /// samples along that axis would be a flow out of the image, and must be zero.
    pub fn dual_components(&self) -> impl Iterator<Item = [usize; 3]> {
        let sides = &self.spatial;
        (0..sides.len()).map(|axis| {
            [sides[..axis].iter().product(), sides[axis], sides[axis + 1..].iter().product()]
        })
    }
}

/// What the engines need to know of a scheme besides its stages.
pub struct Outline {
    pub state: Fields,
    /// The fields that the stages of an iteration write, each as often as they do.
    pub written: usize,
    pub reach: usize,
    /// How many planes an iteration reads ahead on a march.
    pub lag: usize,
    pub has_reference: bool,
    pub ignores_offset: bool,
    pub previous: Option<Field>,
    pub momenta: fn() -> Box<dyn Iterator<Item = f32>>,
}

impl Outline {
    pub fn of<S: Scheme<D>, const D: usize>() -> Self {
        Self {
            state: S::STATE,
            written: S::STAGES.iter().map(|stage| stage.writes.count()).sum(),
            reach: S::REACH,
            lag: lag(S::STAGES),
            has_reference: S::HAS_REFERENCE,
            ignores_offset: S::IGNORES_OFFSET,
            previous: S::PREVIOUS,
            momenta: || Box::new(S::momenta()),
        }
    }

    /// The arrays that a run only reads.
    pub fn given(&self, has_map: bool) -> Fields {
        Fields::given(has_map, self.has_reference)
    }

    /// What the scheme sees less of each sample of an image with this `extent`.
    pub fn level(&self, extent: Extent) -> f32 {
        if self.ignores_offset { extent.level() } else { 0.0 }
    }

    /// The fewest iterations in a pass that measures: it must hold the last two iterates.
    pub(super) fn least_measured(&self) -> u32 {
        if self.state.has(Field::ITERATE) { 1 } else { 2 }
    }
}
