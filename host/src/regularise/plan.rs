//! What both engines share: the passes of a run, and where the state lies between them.

use crate::{Result, device::Cost};
use kernels_gpu::regularise::{
    scheme::{Field, Fields, Scheme, lag},
    schemes::fgp::{DUAL, EXTRAPOLATED},
    stopping::{Rule, Test, Verdict},
};
use std::ops::Range;

/// Thinner slabs would spend too much on their halos.
const LEAST_SLAB_PLANES: usize = 32;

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
    pub max_fused: u32,
    /// Whether the run starts from a dual variable, and hands it back.
    pub is_warm: bool,
}

/// The dense arrays of a run, one image after another.
pub struct Arrays<'a, Read: ?Sized, Result: ?Sized, Dual: ?Sized> {
    pub input: &'a Read,
    pub map: Option<&'a Read>,
    /// It is there exactly if the scheme has one.
    pub reference: Option<&'a Read>,
    pub result: &'a mut Result,
    pub dual: Option<&'a mut Dual>,
}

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

    /// A rough estimate for `iterations` over all images.
    pub fn cost(&self, iterations: u32) -> Cost {
        let updates = (self.images * self.image_len()) as f64 * (self.axes.len() - 1) as f64;
        let iterations = f64::from(iterations);
        Cost {
            cpu_seconds: iterations * updates * 1e-9,
            gpu_seconds: iterations * (1e-6 + updates * 3e-12),
        }
    }

    pub fn start(&self, field: Field) -> Start {
        let holds = |axis: usize| [DUAL.along(axis), EXTRAPOLATED.along(axis)].contains(&field);
        match (0..self.axes.len()).find(|&axis| self.is_warm && holds(axis)) {
            Some(axis) => Start::Dual(self.axes[axis]),
            None if field == Field::ITERATE => Start::Input,
            None => Start::Zero,
        }
    }

    /// The fields that a warm run hands back, each with its component of the dual variable.
    pub fn saved_fields(&self) -> impl Iterator<Item = (Field, usize)> {
        self.axes.iter().enumerate().map(|(axis, &component)| (DUAL.along(axis), component))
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
    pub reach: usize,
    /// How many planes an iteration reads ahead on a march.
    pub lag: usize,
    pub has_reference: bool,
    pub previous: Option<Field>,
    pub momenta: fn() -> Box<dyn Iterator<Item = f32>>,
}

impl Outline {
    pub fn of<S: Scheme<D>, const D: usize>() -> Self {
        Self {
            state: S::STATE,
            reach: S::REACH,
            lag: lag(S::STAGES),
            has_reference: S::HAS_REFERENCE,
            previous: S::PREVIOUS,
            momenta: || Box::new(S::momenta()),
        }
    }

    /// The arrays that a run only reads.
    pub fn given(&self, has_map: bool) -> Fields {
        Fields::given(has_map, self.has_reference)
    }

    /// The fewest iterations in a pass that measures: it must hold the last two iterates.
    fn least_measured(&self) -> u32 {
        if self.state.has(Field::ITERATE) { 1 } else { 2 }
    }
}

/// One pass over memory.
#[derive(Debug)]
pub struct Step {
    /// The number of passes before it. The first reads each field's [`Start`].
    pub index: usize,
    /// The number of iterations before it.
    pub done: u32,
    /// The momentum of each of its iterations.
    pub momenta: Vec<f32>,
    /// Whether it writes the state.
    pub stores: bool,
    /// Whether it writes the result.
    pub reports: bool,
    /// The test that it ends with.
    pub test: Option<Test>,
}

impl Step {
    /// The number of iterations after it.
    pub fn end(&self) -> u32 {
        self.done + self.momenta.len() as u32
    }
}

/// The passes of a run, as its engine carries them out.
pub trait Engine {
    /// Runs or queues a pass over each image that has not stopped. The first pass takes them all.
    fn pass(&mut self, step: &Step) -> Result<()>;
    /// Whether all images are known to have stopped. It may say so late.
    fn has_stopped(&mut self) -> Result<bool>;
    /// Waits for the latest verdict on each image.
    fn verdicts(&mut self) -> Result<Vec<Verdict>>;
    /// Copies the dual variable that pass number `index` wrote to the caller's.
    fn save_dual(&mut self, index: usize) -> Result<()>;
}

/// Cuts a run into passes.
pub struct Schedule<'a> {
    pub problem: &'a Problem,
    pub outline: &'a Outline,
    /// The most iterations that the engine fuses.
    pub fused: u32,
}

impl Schedule<'_> {
    /// The number of passes for a stretch of `iterations` that ends with a verdict.
    pub fn passes(&self, iterations: u32) -> u32 {
        let last = self.most().max(self.outline.least_measured());
        1 + iterations.saturating_sub(last).div_ceil(self.most())
    }

    /// The iterations before the first result is written.
    pub fn first_stretch(&self) -> u32 {
        self.stretch_end(0)
    }

    /// Whether any pass writes the state.
    pub fn stores(&self) -> bool {
        self.steps().next().is_some_and(|first| first.stores)
    }

    fn most(&self) -> u32 {
        self.fused.min(self.problem.max_fused)
    }

    /// The next test after `done` iterations, or the end of the run.
    fn stretch_end(&self, done: u32) -> u32 {
        if self.problem.tolerance > 0.0 {
            self.problem.rule.next_test(done).min(self.problem.iterations)
        } else {
            self.problem.iterations
        }
    }

    /// The passes of the whole run.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.steps_after(0)
    }

    /// The passes of a run that resumes after `done` iterations.
    pub fn steps_after(&self, mut done: u32) -> impl Iterator<Item = Step> {
        let Problem { iterations, tolerance, rule, measures_last, is_warm, .. } = *self.problem;
        let mut momenta = (self.outline.momenta)().skip(done as usize);
        (0..).map_while(move |index| {
            let left = self.stretch_end(done).checked_sub(done).filter(|&left| left > 0)?;
            let count = left / self.passes(left);
            let (before, end) = (done, done + count);
            done = end;
            let is_test = tolerance > 0.0 && rule.is_due(end);
            let has_previous = count >= self.outline.least_measured();
            let is_measured =
                end == iterations && measures_last && rule.measures_end && has_previous;
            let test = Test {
                iterations: end,
                tolerance: if is_test { tolerance } else { 0.0 },
                hits: rule.hits,
                input_share: rule.input_share,
                is_first_iterate: !has_previous,
            };
            Some(Step {
                index,
                done: before,
                momenta: momenta.by_ref().take(count as usize).collect(),
                stores: end < iterations || is_warm,
                reports: count == left && !is_warm,
                test: (is_test || is_measured).then_some(test),
            })
        })
    }

    /// The pass that ends a warm run. The first iterate from a dual variable is the result that it
    /// stands for.
    pub fn result_of_dual(&self) -> Step {
        let done = self.problem.iterations - 1;
        Step { index: 0, done, momenta: vec![0.0], stores: false, reports: true, test: None }
    }

    /// Runs the passes until the last, or until all images have stopped.
    pub fn run(&self, engine: &mut dyn Engine) -> Result<Vec<Verdict>> {
        let mut last = 0;
        for step in self.steps() {
            engine.pass(&step)?;
            last = step.index;
            if step.test.is_some()
                && step.end() < self.problem.iterations
                && engine.has_stopped()?
            {
                break;
            }
        }
        let verdicts =
            if self.problem.measures_last { engine.verdicts()? } else { vec![Verdict::default()] };
        if self.problem.is_warm {
            let is_stop = |step: &Step| step.end() == verdicts[0].iterations;
            let stop = (verdicts[0].stopped != 0).then(|| self.steps().find(is_stop)).flatten();
            engine.save_dual(stop.map_or(last, |step| step.index))?;
            engine.pass(&self.result_of_dual())?;
        }
        Ok(verdicts)
    }
}

/// Where the state lies in a buffer of a little more than one copy.
///
/// A pass goes slab by slab and writes each one `shift` planes from where it read it, into room that
/// the slabs before have freed. Passes move the state down and up in turn. With one slab, these are
/// two plain copies.
#[derive(Clone, Copy, Debug)]
pub struct Shuttle {
    depth: usize,
    slab: usize,
    shift: usize,
}

impl Shuttle {
    /// Two whole copies of `depth` planes.
    pub fn whole(depth: usize) -> Self {
        Self { depth, slab: depth, shift: depth }
    }

    /// Slabs so thin that the spare room of all `fields` together is under one volume, if the depth
    /// allows. A pass reads `halo` planes beyond a slab.
    pub fn thrifty(depth: usize, fields: usize, halo: usize) -> Self {
        let slab = depth.div_ceil((depth / LEAST_SLAB_PLANES).clamp(1, fields + 1));
        Self { depth, slab, shift: depth.min(slab + halo) }
    }

    /// The planes of the buffer.
    pub fn planes(&self) -> usize {
        self.depth + self.shift
    }

    /// The planes of the thickest slab.
    pub fn slab_planes(&self) -> usize {
        self.slab
    }

    /// The number of slabs.
    pub fn slab_count(&self) -> usize {
        self.depth.div_ceil(self.slab)
    }

    /// Where in the buffer pass number `index` puts the first plane. It reads from `index + 1`'s.
    pub fn offset(&self, index: usize) -> usize {
        index % 2 * self.shift
    }

    /// The slabs with their numbers, in the order in which pass number `index` must take them.
    pub fn slabs(self, index: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let count = self.slab_count();
        (0..count).map(move |turn| {
            let number = if index.is_multiple_of(2) { turn } else { count - 1 - turn };
            (number, number * self.slab..self.depth.min((number + 1) * self.slab))
        })
    }
}
