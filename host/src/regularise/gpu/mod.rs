//! The GPU engine's host side: it queues the passes, and seldom waits for them.

mod geometry;
mod ledger;
mod part;
mod state;
mod sweeps;

pub use ledger::Ledger;
pub use part::OnGpu;
pub use sweeps::{Compiled, Sweeps};

use super::plan::{self, Arrays, Outline, Problem, Schedule, Start, Step};
use crate::{
    DType, Result,
    array::{Strided, Target},
    device::{Buffer, Event, Gpu, Pacer},
};
use cuda_std::warp::WARP_SIZE;
use geometry::Geometry;
use kernels_gpu::regularise::{
    scheme::{Field, Fields, MAX_FIELDS},
    stopping::{Squares, Verdict},
    sweep::{MAX_FUSED, Oversight, Parts, Pass, Tiling, Trial, judge},
};
use state::State;
use std::ptr;

/// The least work between two looks at the verdicts. A look holds up the host, whereas a pass that
/// is queued after the stop only costs its launch.
const LEAST_SECONDS_UNSEEN: f64 = 200e-6;
/// The work that is queued behind the verdicts before the host waits for them, so that the GPU is
/// never idle.
const SECONDS_AHEAD: f64 = 80e-6;

/// The arrays of a run, as pointers for kernels. Their lifetimes differ, as borrowed buffers' do.
type Buffers<'a, 'i, 'r, 'd> = Arrays<'a, Buffer<'i, f32>, Buffer<'r, f32>, Buffer<'d, f32>>;

/// Runs `scheme`, and gives the verdict on each image.
pub fn solve(
    gpu: &Gpu,
    scheme: &dyn Sweeps,
    problem: &Problem,
    mut arrays: Buffers,
) -> Result<Vec<Verdict>> {
    let outline = &scheme.outline();
    let geometry = Geometry::best(scheme, problem, arrays.map.is_some(), gpu.properties())?;
    let schedule = Schedule { problem, outline, fused: geometry.tiling.fused as u32 };
    let mut ledger = Ledger::new(gpu, problem.images)?;
    ledger.record(arrays.input, problem.checks)?;
    if problem.checks {
        arrays.companions().try_for_each(|(values, floor)| ledger.check(values, floor))?;
        arrays.dual.iter().try_for_each(|dual| ledger.check(dual, f32::MIN))?;
    }
    arrays.dual.iter_mut().try_for_each(|dual| ledger.close_dual(problem, dual))?;
    let per_block = geometry.tiling.threads() / WARP_SIZE as usize;
    let (launches, per_launch) = (geometry.shuttle.slab_count(), geometry.blocks * per_block);
    let mut squares = gpu.allocate::<Squares>(launches * per_launch)?;
    let mut engine = Engine {
        gpu,
        scheme,
        problem,
        outline,
        state: State::new(gpu, &schedule, &geometry)?,
        parts: Parts {
            squares: squares.as_mut_ptr(),
            launches,
            per_launch,
            per_block,
            deal: geometry.deal,
        },
        ledger,
        geometry,
        arrays,
        pacer: gpu.pacer(),
        queued_seconds: 0.0,
        marked_seconds: 0.0,
        mark: None,
        pending: None,
        judged: 0,
    };
    let verdicts = schedule.run(&mut engine)?;
    // Where the state stood in for the result at a stop, it still lacks the level.
    let is_early = |verdict: &Verdict| (1..problem.iterations).contains(&verdict.stopped);
    if outline.ignores_offset && engine.state.shares_result() && verdicts.iter().any(is_early) {
        engine.ledger.raise_stopped(engine.arrays.result, problem.iterations)?;
    }
    Ok(verdicts)
}

/// The momenta of `step`, after those of the iterations that a march leaves idle.
fn padded_momenta(step: &Step, tiling: &Tiling) -> [f32; MAX_FUSED] {
    let mut momenta = [0.0; MAX_FUSED];
    let idle = if tiling.marches { tiling.fused - step.momenta.len() } else { 0 };
    momenta[idle..][..step.momenta.len()].copy_from_slice(&step.momenta);
    momenta
}

struct Engine<'a, 'i, 'r, 'd> {
    gpu: &'a Gpu,
    scheme: &'a dyn Sweeps,
    problem: &'a Problem,
    outline: &'a Outline,
    geometry: Geometry,
    arrays: Buffers<'a, 'i, 'r, 'd>,
    state: State,
    parts: Parts,
    ledger: Ledger,
    /// The test that the last pass left for the next one to judge.
    pending: Option<Trial>,
    /// The iterations before the latest test whose verdicts are queued.
    judged: u32,
    pacer: Pacer<'a>,
    /// An estimate of the work queued so far.
    queued_seconds: f64,
    /// The same at the latest mark.
    marked_seconds: f64,
    /// The place in the queue at which the host will next look at the verdicts.
    mark: Option<Event>,
}

impl Engine<'_, '_, '_, '_> {
    /// The arguments for the first slab of `step`, after any copy that it needs.
    fn prepare(&mut self, step: &Step) -> Result<Pass> {
        let (input, result) = (self.arrays.input.as_ptr(), self.arrays.result.as_mut_ptr());
        let [depth, _, width] = self.problem.shape();
        let dense = state::strides(self.problem, depth, width);
        let is_first = step.index == 0;
        let mut reads_result = !is_first && self.state.is_in_result(step.index - 1);
        if reads_result && step.reports {
            self.state.take_from(self.arrays.result)?;
            reads_result = false;
        }
        let (mut sources, mut targets) = ([input; MAX_FIELDS], [result; MAX_FIELDS]);
        sources[Field::WEIGHT.0] = self.arrays.map.map_or(input, Buffer::as_ptr);
        sources[Field::REFERENCE.0] = self.arrays.reference.map_or(input, Buffer::as_ptr);
        let mut loaded = Fields::NONE;
        for field in self.outline.state.iter() {
            if !self.state.is_in_result(step.index) {
                targets[field.0] = self.state.address(field, step.index);
            }
            sources[field.0] = match (self.problem.start(field), &self.arrays.dual) {
                _ if reads_result => result,
                _ if !is_first => self.state.address(field, step.index - 1),
                (Start::Input, _) => input,
                (Start::Dual(component), Some(dual)) => {
                    dual.as_ptr().wrapping_add(component * dense.image as usize)
                }
                _ => continue,
            };
            loaded = loaded.and(Fields::scalar(field));
        }
        Ok(Pass {
            shape: self.geometry.shape.map(|side| side as i32),
            block: self.geometry.tiling.block(),
            cuts: self.geometry.cuts(0..1),
            deal: self.geometry.deal,
            iterations: step.momenta.len() as i32,
            momenta: padded_momenta(step, &self.geometry.tiling),
            weight: self.problem.weight,
            sources,
            loaded,
            iterate_is_input: f32::from(step.done == 0),
            targets,
            stores: step.stores,
            result,
            // A state that lies in the result's memory is the result.
            reports: step.reports && !(step.stores && self.state.is_in_result(step.index)),
            dense,
            source: if is_first { dense } else { self.state.strides },
            target: self.state.strides,
            squares: ptr::null_mut(),
            input_share: self.problem.rule.input_share,
            oversight: self.oversee(step)?,
        })
    }

    /// Leaves a pending trial to the pass of `step` if it can take it, and else queues it.
    fn oversee(&mut self, step: &Step) -> Result<Oversight> {
        // Such a pass also runs on images that the trial stops, so it must spoil nothing of theirs.
        let is_harmless = !step.reports && step.test.is_none();
        let has_room = self.geometry.blocks + self.problem.images <= i32::MAX as usize;
        if self.geometry.tiling.marches || !is_harmless || !has_room {
            self.queue_trial()?;
        }
        let heeded = if step.index == 0 { 0 } else { self.judged };
        Ok(match self.pending.take() {
            None => Oversight::heeding(self.ledger.entries(), heeded),
            Some(trial) => {
                self.judged = trial.test.iterations;
                Oversight { trial, heeded, first_judge: self.geometry.blocks as u32 }
            }
        })
    }

    /// Gives a pending trial a launch of its own.
    fn queue_trial(&mut self) -> Result<()> {
        let Some(trial) = self.pending.take() else { return Ok(()) };
        self.judged = trial.test.iterations;
        // SAFETY: there is an entry for each image, and the last pass writes the parts.
        unsafe { self.gpu.launch(judge(), self.problem.images, (trial,)) }
    }
}

impl plan::Engine for Engine<'_, '_, '_, '_> {
    fn pass(&mut self, step: &Step) -> Result<()> {
        let mut pass = self.prepare(step)?;
        let Self { gpu, geometry, parts, problem, .. } = self;
        let holds_trial = pass.oversight.first_judge as usize == geometry.blocks;
        let blocks = geometry.blocks + if holds_trial { problem.images } else { 0 };
        for (number, slab) in geometry.shuttle.slabs(step.index) {
            pass.cuts = geometry.cuts(slab);
            if step.test.is_some() {
                pass.squares = parts.squares.wrapping_add(number * parts.per_launch);
            }
            let (marches, has_map) = (geometry.tiling.marches, self.arrays.map.is_some());
            // SAFETY: the geometry was fitted to this tiling and these arrays, and the shuttle keeps
            // what a slab writes apart from what it reads.
            unsafe { self.scheme.launch(gpu, marches, has_map, blocks, pass)? };
        }
        let entries = self.ledger.entries();
        self.pending = step.test.map(|test| Trial { parts: *parts, entries, test });
        let seconds = problem.cost(self.outline, step.end() - step.done).gpu_seconds;
        self.queued_seconds += seconds;
        self.pacer.queued(seconds, f64::from(step.end()) / f64::from(problem.iterations))
    }

    fn has_stopped(&mut self) -> Result<bool> {
        let unseen = self.queued_seconds - self.marked_seconds;
        if let Some(mark) = self.mark.take_if(|_| unseen >= SECONDS_AHEAD) {
            return Ok(self.ledger.read_at(&mark)?.iter().all(|entry| entry.verdict.stopped != 0));
        }
        // The gaps grow with the run, so that looks and idle launches both stay a small share of it.
        if self.mark.is_none() && unseen >= 0.5 * self.marked_seconds + LEAST_SECONDS_UNSEEN {
            if self.geometry.tiling.marches {
                self.queue_trial()?;
            }
            (self.mark, self.marked_seconds) = (Some(self.gpu.record()?), self.queued_seconds);
        }
        Ok(false)
    }

    fn verdicts(&mut self) -> Result<Vec<Verdict>> {
        self.queue_trial()?;
        Ok(self.ledger.read()?.iter().map(|entry| entry.verdict).collect())
    }

    fn save_dual(&mut self, index: usize) -> Result<()> {
        let Some(dual) = &mut self.arrays.dual else { return Ok(()) };
        let shape = self.problem.shape();
        for (field, component) in self.problem.saved_fields() {
            let address =
                dual.as_mut_ptr().wrapping_add(component * self.problem.image_len()) as usize;
            let strided = Strided::dense(address, DType::F32, &shape, Some(self.gpu.clone()));
            // SAFETY: the component lies within the buffer, which is borrowed exclusively.
            unsafe { Target::from_strided(strided) }
                .assign(&self.state.view(field, index, shape))?;
        }
        Ok(())
    }
}
