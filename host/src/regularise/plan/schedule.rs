//! Cuts a run into passes, and drives an engine through them.

use super::{Outline, Problem};
use crate::Result;
use kernels_gpu::regularise::stopping::{Test, Verdict};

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
    /// Waits for the latest verdict on each image, and for any check of the arrays.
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
        let Problem { iterations, tolerance, rule, measures_last, .. } = *self.problem;
        let is_warm = self.problem.is_warm();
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
        let waits = self.problem.measures_last || self.problem.checks;
        let verdicts = if waits { engine.verdicts()? } else { vec![Verdict::default()] };
        if self.problem.is_warm() {
            let is_stop = |step: &Step| step.end() == verdicts[0].iterations;
            let stop = (verdicts[0].stopped != 0).then(|| self.steps().find(is_stop)).flatten();
            engine.save_dual(stop.map_or(last, |step| step.index))?;
            engine.pass(&self.result_of_dual())?;
        }
        Ok(verdicts)
    }
}
