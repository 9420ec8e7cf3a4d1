//! A run on an image that lies in blocks, for a scheduler that passes their margins between rounds.

use super::{
    Job,
    large::{Engines, parts},
};
use crate::{
    Axes, Device, Error, Operation, Result,
    array::{Source, Target, region},
    error::require,
    regularise::{
        Method, Regulariser, extent,
        plan::{Problem, Schedule},
        slabs::{self, Engine, Outputs},
    },
};
use kernels_gpu::regularise::{
    extent::Extent,
    stopping::{Rule, Test, Verdict},
    sweep::QUAD,
};
use std::ops::Range;

/// What a job does with its scheme, in place of the whole run.
pub type Errand<'a> = &'a mut dyn FnMut(Job, Engines) -> Result<()>;

/// How a run goes in rounds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rounds {
    /// The iterations of each round.
    pub iterations: Vec<Range<u32>>,
    /// How many of its neighbours' samples a block needs along each axis.
    pub margin: usize,
    /// The arrays in a block's stack: the result so far, and then the state.
    pub layers: usize,
}

impl Rounds {
    /// Blocks meet at multiples of this many samples.
    pub const ALIGNMENT: usize = QUAD;
}

/// One round's work on one block.
#[derive(Debug)]
pub struct Round<'a> {
    /// One of [`Rounds::iterations`].
    pub iterations: Range<u32>,
    /// The block's own samples, within its margins.
    pub owned: Vec<Range<usize>>,
    /// The least and the greatest value of the whole image.
    pub bounds: [f32; 2],
    /// The stack that the last round left, with margins. The first round has none.
    pub before: Option<Source<'a>>,
    /// The stack to fill, without margins.
    pub after: Target<'a>,
}

/// A run on one image without channels, in blocks. Values that follow the data, which
/// [`Info::values`](crate::regularise::Info::values) names, must be given, and must have an effect.
impl<M: Method> Regulariser<'_, M> {
    /// The rounds for blocks like `block`, with margins of about `margin` at most. With a tolerance,
    /// each ends at a test instead.
    pub fn rounds(&self, block: Source, margin: usize) -> Result<Rounds> {
        let mut rounds = Rounds::default();
        self.with_scheme(&Device::cpu(), block, &mut |job, (stages, _)| {
            let (Problem { iterations, tolerance, rule, .. }, outline) =
                (job.problem, stages.outline());
            let most =
                (margin.saturating_sub(1) / outline.reach).clamp(4, u32::MAX as usize) as u32;
            let mut done = 0;
            while let left @ 1.. = iterations - done {
                let even = done + left.div_ceil(left.div_ceil(most));
                let end = if tolerance > 0.0 { rule.next_test(done).min(iterations) } else { even };
                rounds.iterations.push(done..end);
                done = end;
            }
            let longest = rounds.iterations.iter().map(Range::len).max().unwrap_or(0);
            (rounds.margin, rounds.layers) =
                (slabs::margin(longest * outline.reach), 1 + outline.state.count());
            Ok(())
        })?;
        Ok(rounds)
    }

    /// Runs `round` on `block`, which like any map and reference has its margins. If the round ends
    /// with a measure of the change, it gives this block's terms of that, for [`judge`](Self::judge).
    pub fn advance(
        &self,
        device: &Device,
        block: Source,
        mut round: Round,
    ) -> Result<Option<[f64; 2]>> {
        let mut terms = None;
        self.with_scheme(device, block, &mut |mut job, engines| {
            round.check(&job, 1 + engines.0.outline().state.count())?;
            job.check_on_host(None)?;
            if job.problem.checks {
                extent::require_workable(round.extent())?;
            }
            job.problem.measures_last &= round.iterations.end == job.problem.iterations;
            job.problem.iterations = round.iterations.end;
            round.run(&job, engines).map(|sums| terms = sums)
        })?;
        Ok(terms)
    }

    /// The change after so many `iterations`, from the sum of all blocks' terms, and whether the run
    /// stops there.
    pub fn judge(&self, iterations: u32, terms: [f64; 2]) -> (f32, bool) {
        let rule @ Rule { hits, input_share, .. } = Rule::DISTANCE;
        let tolerance = if rule.is_due(iterations) { self.tolerance } else { 0.0 };
        let test = Test { iterations, tolerance, hits, input_share, is_first_iterate: false };
        let verdict = Verdict::default().after(&test, terms);
        (verdict.change, verdict.stopped != 0)
    }

    fn with_scheme(&self, device: &Device, block: Source, errand: Errand) -> Result<()> {
        self.output(&block)?;
        require(self.axes == Axes::GREY, "axes", self.axes, "`Axes::GREY` for a run in blocks")?;
        require(!self.ccpi, "ccpi", self.ccpi, "false for a run in blocks")?;
        let mut unused = ndarray::Array1::<f32>::zeros(0);
        let job = Job::new(self, device, block, (&mut unused).into())?;
        self.method.solver().solve(Job { errand: Some(errand), ..job }).map(drop)
    }
}

impl Round<'_> {
    fn extent(&self) -> Extent {
        let [least, greatest] = self.bounds.map(Extent::of);
        least.and(greatest)
    }

    fn check(&self, job: &Job, layers: usize) -> Result<()> {
        let (Range { start, end }, shape) = (self.iterations.clone(), job.image.shape());
        let is_round =
            start < end && end <= job.problem.iterations && (start > 0) == self.before.is_some();
        require(
            is_round,
            "iterations",
            &self.iterations,
            "a round, with a stack unless it is the first",
        )?;
        let is_aligned = |at: usize, side| at == side || (at < side && at.is_multiple_of(QUAD));
        let fits = |(range, &side): (&Range<usize>, _)| {
            !range.is_empty() && is_aligned(range.start, side) && is_aligned(range.end, side)
        };
        let is_box = self.owned.len() == shape.len() && self.owned.iter().zip(shape).all(fits);
        require(is_box, "owned", &self.owned, "a box within the block, cut at multiples of 4")?;
        let stack = [&[layers], shape].concat();
        if let Some(before) = self.before.as_ref().filter(|before| before.shape() != stack) {
            return Err(Error::shape("before", before.shape(), format!("of shape {stack:?}")));
        }
        let mut places =
            job.arrays().into_iter().map(|(array, _)| array).chain([self.after.strided().clone()]);
        let is_on_host = places.all(|array| array.gpu.is_none())
            && self.before.iter().all(|stack| stack.gpu().is_none());
        require(is_on_host, "block", format_args!("on a GPU"), "on the host, with all its arrays")?;
        self.after.require_shape(&[&[layers], &region::sides(&self.owned)[..]].concat())
    }

    fn run(&mut self, job: &Job, engines: Engines) -> Result<Option<[f64; 2]>> {
        let (problem, axes) = (&job.problem, slabs::solved_axes(&job.problem, 1));
        let backend = job.device.backend(
            &job.image,
            None,
            problem.cost(&engines.0.outline(), self.iterations.len() as u32),
        )?;
        let mut parts = parts(&backend, engines, problem, job.map().is_some(), self.extent())?;
        let (outline, stacked) = (&parts.outline(), [&[Some(0)], &axes[..]].concat());
        let schedule = Schedule { problem, outline, fused: parts.fused() as u32 };
        let steps: Vec<_> = schedule.steps_after(self.iterations.start).collect();
        let (given, state) = (job.inputs(engines), 1..1 + outline.state.count());
        let before = self.before.as_ref().map(|stack| stack.layers(state).with_axes(&stacked));
        let inputs = slabs::inputs((problem, outline.state), &given, before, None);
        let owned =
            axes.map(|axis| axis.map_or(0..1, |axis| self.owned[axis - 1].clone())).to_vec();
        let passes = steps.len();
        let mut engine = Engine::new(
            &backend,
            &mut *parts,
            problem.shape(),
            &owned,
            given.len(),
            passes,
            passes..=passes,
        )?;
        let (result, state) = self.after.split_at(1);
        let outputs = Outputs {
            state: Some(state.with_axes(&stacked)),
            result: Some(result.with_axes(&axes)),
        };
        let sums = engine.visit(&inputs, &steps, outputs, 0.0..1.0)?;
        Ok(steps[passes - 1].test.map(|_| sums[passes - 1]))
    }
}
