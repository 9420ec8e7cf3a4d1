//! The slab engine: runs any scheme on a host image that is larger than the memory at hand.
//!
//! A *visit* streams the image through that memory once, and does many passes on the way. Each pass
//! trails the one before by a few planes, so none repeats another's work. Where even a few planes are
//! too large, the image is first cut into overlapping *columns*.

mod part;
mod plan;
mod tape;
mod visit;

pub use part::{Part, Parts};
pub use plan::margin;
pub use visit::{Engine, Outputs};

use super::plan::{Problem, Schedule, Start, Step};
use crate::{
    DType, Result,
    array::{Room, Source, Spec, Target, region},
    device::Backend,
};
use kernels_gpu::regularise::{
    scheme::{Field, Fields},
    stopping::Verdict,
};

/// A run that may stop does no more iterations a visit, since those after the stop are wasted.
const MOST_TESTED_ITERATIONS: usize = 120;
/// Longer runs are planned as if they had this many passes.
const MOST_PLANNED_PASSES: usize = 1 << 12;

/// Some fields of one image, each as planes, rows and columns. The input comes first.
pub type Inputs<'a> = Vec<(Field, Source<'a>)>;

/// The axes of one image that are its planes, rows and columns, after `before` others.
pub fn solved_axes(problem: &Problem, before: usize) -> [Option<usize>; 3] {
    let axis = |index: usize| Some(before + problem.axes[index]);
    if problem.axes.len() == 2 { [axis(0), None, axis(1)] } else { [0, 1, 2].map(axis) }
}

/// `given`, and the fields of the state: those in the stack `state`, or else those that a run starts
/// from, but for the zeros.
pub fn inputs<'a>(
    (problem, fields): (&Problem, Fields),
    given: &Inputs<'a>,
    state: Option<Source<'a>>,
    dual: Option<Source<'a>>,
) -> Inputs<'a> {
    let layer =
        |stack: &Source<'a>, index, axes: &[_]| stack.layers(index..index + 1).with_axes(axes);
    let source = |field| match (&state, problem.start(field)) {
        (Some(state), _) => Some(layer(state, fields.rank(field), &[1, 2, 3].map(Some))),
        (None, Start::Zero) => None,
        (None, Start::Input) => Some(given[0].1.clone()),
        (None, Start::Dual(index)) => Some(layer(dual.as_ref()?, index, &solved_axes(problem, 1))),
    };
    let state = fields.iter().filter_map(|field| Some((field, source(field)?)));
    given.iter().cloned().chain(state).collect()
}

/// Runs `problem` on its one image, and gives the verdict. `dual` is as the caller holds it.
pub fn solve(
    backend: &Backend,
    parts: &mut dyn Parts,
    problem: &Problem,
    given: &Inputs,
    mut out: Target,
    mut dual: Option<Target>,
) -> Result<Verdict> {
    let (outline, fused) = (&parts.outline(), parts.fused());
    let schedule = Schedule { problem, outline, fused: fused as u32 };
    let passes = schedule.steps().take(MOST_PLANNED_PASSES).count();
    let most = if problem.tolerance > 0.0 { MOST_TESTED_ITERATIONS / fused } else { passes };
    let (all, scheme) = (region::whole(&problem.shape()), (problem, outline.state));
    let mut engine =
        Engine::new(backend, parts, problem.shape(), &all, given.len(), passes, 1..=most)?;
    dual.iter_mut().try_for_each(close_dual)?;

    let stack = [&[outline.state.count()], &problem.shape()[..]].concat();
    let store = || {
        Room::scratch(
            &backend.host().with_share(4),
            &Spec { dtype: DType::F32, shape: stack.clone() },
        )
    };
    let (mut old, mut new) = (None::<Room>, None::<Room>);
    let (mut remaining, mut verdict) = (schedule.steps(), Verdict::default());
    let mut is_over = false;
    while !is_over {
        let steps: Vec<_> = remaining.by_ref().take(engine.passes()).collect();
        let [start, end] = [steps[0].done, steps[steps.len() - 1].end()].map(f64::from);
        let total = f64::from(problem.iterations);
        let state = old.as_ref().map(Room::source);
        let inputs = inputs(scheme, given, state, dual.as_ref().map(Target::as_source));
        let mut visit = |steps: &[Step], is_last: bool, from: f64| {
            let reports = is_last && !problem.is_warm();
            if !reports && new.is_none() {
                new = Some(store()?);
            }
            let state = new.as_mut().filter(|_| !reports).map(Room::target);
            let outputs = Outputs { state, result: reports.then(|| out.reborrow()) };
            engine.visit(&inputs, steps, outputs, from / total..end / total)
        };
        let sums = visit(&steps, end == total, start)?;
        let stop = steps.iter().zip(sums).position(|(step, sums)| {
            verdict = step.test.map_or(verdict, |test| verdict.after(&test, sums));
            verdict.stopped != 0
        });
        // The norms are whole only once the visit is over, so it is done again as far as the stop.
        if let Some(stop) = stop.filter(|_| verdict.stopped != problem.iterations) {
            visit(&steps[..=stop], true, end)?;
        }
        is_over = end == total || stop.is_some();
        (old, new) = (new, old);
    }
    if let (Some(mut dual), Some(state)) = (dual, old) {
        for (field, source) in inputs(scheme, &Vec::new(), Some(state.source()), None) {
            for (_, index) in problem.saved_fields().filter(|&(saved, _)| saved == field) {
                dual.layers(index..index + 1)
                    .with_axes(&solved_axes(problem, 1))
                    .assign(&source)?;
            }
        }
        let inputs = inputs(scheme, given, None, Some(dual.as_source()));
        let outputs = Outputs { state: None, result: Some(out) };
        engine.visit(&inputs, &[schedule.result_of_dual()], outputs, 1.0..1.0)?;
    }
    Ok(verdict)
}

/// Zeroes each component's last samples along its own axis.
fn close_dual(dual: &mut Target) -> Result<()> {
    for axis in 1..dual.shape().len() {
        let mut face = region::whole(dual.shape());
        (face[0], face[axis].start) = (axis - 1..axis, face[axis].end - 1);
        let zero = ndarray::aview0(&0_f32);
        let zeros = zero.broadcast(region::sides(&face)).expect("a number fills any shape");
        dual.slice(&face).assign(&zeros.into())?;
    }
    Ok(())
}
