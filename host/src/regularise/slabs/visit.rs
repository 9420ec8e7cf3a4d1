//! Advances a block's state by some passes, as the block streams through the memory at hand.

use super::{
    Inputs,
    part::{Part, Parts},
    plan::{Need, Plan, SAMPLES_AT_ONCE, margin},
    tape::{Group, Lanes, Memory, Tape},
};
use crate::{
    Result,
    array::{
        Source, Strided, Target,
        region::{self, Region},
    },
    device::{Backend, Cpu},
    regularise::plan::{Outline, Step},
};
use kernels_gpu::regularise::{scheme::MAX_FIELDS, sweep::QUAD};
use std::{
    array,
    ops::{Range, RangeInclusive},
};

/// What a visit writes. Each covers the owned part of the block.
pub struct Outputs<'a> {
    /// By field, plane, row and column.
    pub state: Option<Target<'a>>,
    pub result: Option<Target<'a>>,
}

/// A plan for visits to blocks of one shape, with its memory.
pub struct Engine<'a> {
    backend: &'a Backend,
    parts: &'a mut dyn Parts,
    shape: [usize; 3],
    owned: Region,
    plan: Plan,
    memory: Memory,
}

impl<'a> Engine<'a> {
    /// Plans `passes` in all over a block of `shape` that has so many `given` arrays, in visits of
    /// an `allowed` number each. Only the `owned` part is wanted, whose columns are whole quads.
    pub fn new(
        backend: &'a Backend,
        parts: &'a mut dyn Parts,
        shape: [usize; 3],
        owned: &Region,
        given: usize,
        passes: usize,
        allowed: RangeInclusive<usize>,
    ) -> Result<Self> {
        let (Outline { state, reach, lag, .. }, fused) = (parts.outline(), parts.fused());
        let (skew, fields) = (fused * reach.max(lag), state.count());
        let need = Need {
            shape,
            owned: [owned[1].len(), owned[2].len()],
            passes,
            reach: fused * reach,
            row_multiple: parts.row_multiple(),
            // A GPU converts or gathers each field that comes in or goes out.
            staged_copies: if backend.gpu().is_some() { given + 2 * fields + 1 } else { 0 },
            lanes: Lanes { depth: shape[0], slab: 0, skew, passes, given, fields },
        };
        // In sixteenths. A GPU also holds the norms, and the CPU the state between visits.
        let bytes_a_share = backend.room()? / 16;
        let shares = if backend.gpu().is_some() { 15 } else { 8 };
        let plan = need
            .plan(shares * bytes_a_share / size_of::<f32>(), allowed)
            .map_err(|least| backend.lacks((least * size_of::<f32>()).div_ceil(shares) * 16))?;
        let memory = Memory::new(backend, plan.lanes.planes() * plan.plane_len)?;
        Ok(Self { backend, parts, shape, owned: owned.clone(), plan, memory })
    }

    /// The most passes in a visit.
    pub fn passes(&self) -> usize {
        self.plan.lanes.passes
    }

    /// Runs `steps` from `inputs`, and gives each one's sums over the owned part. Its progress
    /// makes up `span` of the whole.
    pub fn visit(
        &mut self,
        inputs: &Inputs,
        steps: &[Step],
        mut outputs: Outputs,
        span: Range<f64>,
    ) -> Result<Vec<[f64; 2]>> {
        let Self { backend, shape, ref owned, plan, .. } = *self;
        let outline = self.parts.outline();
        let iterations = steps.iter().map(|step| step.momenta.len()).sum::<usize>();
        let margins = [margin(iterations * outline.reach); 2];
        let sides = [owned[0].len(), plan.sides[0], plan.sides[1]];
        let (columns, mut sums) = (region::tiles(owned, &sides), vec![[0.0; 2]; steps.len()]);
        let share = (span.end - span.start) / columns.len() as f64;
        for (index, column) in columns.enumerate() {
            // Planes stay as the block has them, so that the plan's lanes hold.
            let mut read: Region =
                (0..3).map(|axis| region::grown(&column[axis], margins, shape[axis])).collect();
            read[0] = 0..shape[0];
            let (rows, width) = (read[1].len(), read[2].len());
            let pitch = width.next_multiple_of(self.parts.row_multiple());
            let lanes = Lanes { passes: steps.len(), ..plan.lanes };
            let mut stream = Stream {
                parts: &mut *self.parts,
                outline: &outline,
                tape: Tape::new(&mut self.memory, lanes, [rows, width], pitch),
                inputs: inputs.iter().map(|(field, array)| (*field, array.slice(&read))).collect(),
                steps,
                shape: [shape[0], rows, width],
                owned: array::from_fn(|axis| region::from_origin(&column[axis], read[axis].start)),
                place: array::from_fn(|axis| region::from_origin(&column[axis], owned[axis].start)),
                outputs: &mut outputs,
            };
            let report = |done: f64| backend.report(span.start + (index as f64 + done) * share);
            stream.run(&mut sums, &report)?;
        }
        Ok(sums)
    }
}

/// One column's way through a tape.
struct Stream<'a, 'o> {
    parts: &'a mut dyn Parts,
    outline: &'a Outline,
    tape: Tape<'a>,
    inputs: Inputs<'a>,
    steps: &'a [Step],
    /// The sides of the column, with its halo.
    shape: [usize; 3],
    /// The part of it that is wanted.
    owned: [Range<usize>; 3],
    /// Where that lies in the outputs.
    place: [Range<usize>; 3],
    outputs: &'a mut Outputs<'o>,
}

impl Stream<'_, '_> {
    /// Adds each step's sums to `sums`. Copies go on beside a turn's passes, which a GPU only queues.
    fn run(&mut self, sums: &mut [[f64; 2]], report: &dyn Fn(f64) -> Result<()>) -> Result<()> {
        let (turns, passes) = (self.tape.lanes.turns(), self.steps.len());
        self.exchange(0, None)?;
        for turn in 0..turns {
            self.tape.move_to(turn)?;
            let mut tested = Vec::new();
            for pass in 0..passes {
                report((turn * passes + pass) as f64 / (turns * passes) as f64)?;
                for part in self.parts_of(turn, pass) {
                    tested.extend(part.step.test.map(|_| pass));
                    // SAFETY: the windows hold what a turn's passes read, and each pass writes lanes
                    // that it does not read.
                    unsafe { self.parts.queue(&part)? };
                }
            }
            self.exchange(turn + 1, turn.checked_sub(1))?;
            for (pass, more) in tested.into_iter().zip(self.parts.finish()?) {
                sums[pass] = [0, 1].map(|norm| sums[pass][norm] + more[norm]);
            }
        }
        self.exchange(turns, Some(turns - 1))
    }

    /// The lane of each input, before the first pass.
    fn lane(&self, input: usize) -> (Group, usize) {
        let (field, state) = (self.inputs[input].0, self.outline.state);
        if state.has(field) { (Group::Even, state.rank(field)) } else { (Group::Given, input) }
    }

    /// Copies in the slab of turn `coming`, and out what turn `gone` finished. One copy of a thin
    /// slab would leave most threads idle, so several fields go at once.
    fn exchange(&mut self, coming: usize, gone: Option<usize>) -> Result<()> {
        let mut copies = self.loads(coming);
        copies.extend(gone.iter().flat_map(|&turn| self.unloads(turn)));
        let copy = |pair: &[Strided; 2]| {
            let [from, to] = pair.clone();
            // SAFETY: the windows reach one slab to each side of the running turn, whose passes keep
            // out of both. Each copy has a field of its own, in arrays that this stream borrows.
            unsafe { Target::from_strided(to).assign(&Source::from_strided(from)) }
        };
        let slab = self.tape.lanes.slab * self.shape[1] * self.tape.pitch;
        let mut groups = copies.chunks((SAMPLES_AT_ONCE / slab).max(1));
        groups.try_for_each(|group| Cpu::default().try_for_each(group.iter(), copy))
    }

    /// From where to where each input's slab of `turn` goes.
    fn loads(&self, turn: usize) -> Vec<[Strided; 2]> {
        let planes = self.tape.lanes.reached(turn, 0);
        let load = |input: usize| {
            let ((group, index), slab) =
                (self.lane(input), self.inputs[input].1.layers(planes.clone()));
            [slab.strided().clone(), self.tape.planes(group, index, planes.clone())]
        };
        (0..self.inputs.len()).filter(|_| !planes.is_empty()).map(load).collect()
    }

    /// The same for each output's planes that `turn` finished.
    fn unloads(&self, turn: usize) -> Vec<[Strided; 2]> {
        let passes = self.steps.len();
        let planes = overlap(&self.tape.lanes.reached(turn, passes), &self.owned[0]);
        if planes.is_empty() {
            return Vec::new();
        }
        let kept = [0..planes.len(), self.owned[1].clone(), self.owned[2].clone()];
        let mut place = self.place.clone();
        place[0] = region::from_origin(&planes, self.owned[0].start);
        let unload = |group, index, to: Source| {
            [
                self.tape.planes(group, index, planes.clone()).slice(&kept),
                to.strided().slice(&place),
            ]
        };
        let Outputs { state, result } = &*self.outputs;
        let mut copies = Vec::from_iter(
            result.iter().map(|result| unload(Group::Result, 0, result.as_source())),
        );
        if let Some(state) = state {
            for index in 0..state.shape()[0] {
                let field =
                    state.as_source().layers(index..index + 1).with_axes(&[1, 2, 3].map(Some));
                copies.push(unload(Group::after(passes), index, field));
            }
        }
        copies
    }

    /// The work of one pass in `turn`. It covers what later passes need, but only the owned samples
    /// count in a test, which may then take a part of its own.
    fn parts_of(&self, turn: usize, pass: usize) -> Vec<Part> {
        let (step, is_last) = (&self.steps[pass], pass + 1 == self.steps.len());
        let later = (self.steps[self.steps.len() - 1].end() - step.end()) as usize;
        let within = |reach: usize| {
            let mut region: [_; 3] = array::from_fn(|axis| {
                region::grown(&self.owned[axis], [reach; 2], self.shape[axis])
            });
            region[0] = overlap(&region[0], &self.tape.lanes.reached(turn, pass + 1));
            region[2] = region[2].start / QUAD * QUAD
                ..region[2].end.next_multiple_of(QUAD).min(self.shape[2]);
            region
        };
        let (needed, owned) = (within(later * self.outline.reach), within(0));
        let mut sources = [None; MAX_FIELDS];
        for (input, (field, _)) in self.inputs.iter().enumerate() {
            let (group, index) = self.lane(input);
            sources[field.0] = Some(self.tape.address(group, index).cast_const());
        }
        for (index, field) in self.outline.state.iter().enumerate().filter(|_| pass > 0) {
            sources[field.0] = Some(self.tape.address(Group::after(pass), index).cast_const());
        }
        let part = |region, stores, reports, test| Part {
            step: Step { momenta: step.momenta.clone(), stores, reports, test, ..*step },
            shape: self.shape,
            region,
            halo: self.parts.fused() * self.outline.reach.max(self.outline.lag),
            pitch: self.tape.pitch,
            sources,
            state: self.tape.address(Group::after(pass + 1), 0),
            field_stride: self.tape.stride(Group::after(pass + 1)),
            result: self.tape.address(Group::Result, 0),
        };
        let stores = !is_last || self.outputs.state.is_some();
        let reports = is_last && self.outputs.result.is_some();
        let mut parts = match step.test {
            Some(test) if needed != owned => {
                vec![part(needed, stores, reports, None), part(owned, false, false, Some(test))]
            }
            test => vec![part(needed, stores, reports, test)],
        };
        parts.retain(|part| !part.region[0].is_empty());
        parts
    }
}

fn overlap(first: &Range<usize>, second: &Range<usize>) -> Range<usize> {
    first.start.max(second.start)..first.end.min(second.end)
}
