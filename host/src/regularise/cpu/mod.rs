//! The CPU engine: the same march as on the GPU, over rings of planes that stay in a core's cache.

mod part;
mod program;
mod stage;
mod state;
mod tile;
mod tiling;

pub use part::OnCpu;
pub use stage::{Compiled, Stages};

use super::{
    extent,
    plan::{self, Arrays, Outline, Problem, REFUSAL, Schedule, Start, Step},
};
use crate::{Result, device::Cpu};
use kernels_gpu::regularise::{
    cut::Piece,
    scheme::{Field, MAX_FIELDS},
    stopping::Verdict,
};
use ndarray::{ArrayView4, ArrayViewMut5, Axis, Slice};
use program::Program;
use state::State;
use std::ops::Range;
use tile::{Pass, Planes, Tile, owned};
use tiling::{PATCH_TILING, Tiling};

const SHAPED: &str = "the arrays have the problem's shape";

type Slices<'a> = Arrays<'a, [f32], [f32], [f32]>;

/// Runs `scheme`, and gives the verdict on each image.
pub fn solve(
    cpu: &Cpu,
    scheme: &dyn Stages,
    problem: &Problem,
    mut arrays: Slices,
) -> Result<Vec<Verdict>> {
    let outline = &scheme.outline();
    let extents = extent::of_images(cpu, arrays.input, problem.images)?;
    if problem.checks {
        require(extents.iter().all(|extent| extent.is_finite()))?;
        extents.iter().copied().try_for_each(extent::require_workable)?;
        for (values, floor) in arrays.companions().chain(arrays.dual.as_deref().zip(Some(f32::MIN)))
        {
            require(extent::of_images(cpu, values, 1)?[0].is_within([floor, f32::MAX]))?;
        }
    }
    let (tiling, shape) = match problem.shape() {
        [rows, 1, columns] if rows > 1 && columns <= PATCH_TILING.columns => {
            (&PATCH_TILING, [1, rows, columns])
        }
        shape => (Tiling::of(problem), shape),
    };
    let schedule = Schedule { problem, outline, fused: (tiling.halo / outline.reach) as u32 };
    if let Some(dual) = &mut arrays.dual {
        for (values, [_, side, inner]) in
            dual.chunks_mut(problem.image_len()).zip(problem.dual_components())
        {
            values.chunks_mut(side * inner).for_each(|run| run[(side - 1) * inner..].fill(0.0));
        }
    }
    let state = State::new(cpu, &schedule, shape, tiling.halo)?;
    if state.is_fresh {
        cpu.map_pages(arrays.result)?;
    }
    schedule.run(&mut Engine {
        cpu,
        scheme,
        problem,
        outline,
        tiling,
        shape,
        arrays,
        state,
        verdicts: vec![Verdict::default(); problem.images],
        levels: extents.into_iter().map(|extent| outline.level(extent)).collect(),
    })
}

fn require(is_allowed: bool) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(REFUSAL) }
}

struct Engine<'a> {
    cpu: &'a Cpu,
    scheme: &'a dyn Stages,
    problem: &'a Problem,
    outline: &'a Outline,
    tiling: &'a Tiling,
    /// The problem's, or one plane of all rows where tiles are patches.
    shape: [usize; 3],
    arrays: Slices<'a>,
    state: State,
    verdicts: Vec<Verdict>,
    levels: Vec<f32>,
}

impl Engine<'_> {
    /// The tiles of `slab` in each image that is still running, each with its image's number.
    fn tiles(&mut self, step: &Step, slab: Range<usize>) -> Vec<(usize, Tile<'_>)> {
        let (problem, shape @ [depth, height, width]) = (self.problem, self.shape);
        let region = [slab.clone(), 0..height, 0..width];
        let pieces = self.tiling.pieces(&region, shape, problem.images, self.cpu.threads());
        let stack = |values| {
            ArrayView4::from_shape(
                [<[f32]>::len(values) / problem.image_len(), depth, height, width],
                values,
            )
            .expect(SHAPED)
        };
        let whole = |values, index| Planes {
            values: stack(values).index_axis_move(Axis(0), index),
            first: 0,
        };
        let results = ArrayViewMut5::from_shape(
            [problem.images, 1, depth, height, width],
            self.arrays.result,
        )
        .expect(SHAPED);
        let mut states = self.state.separate(step.index, &slab);
        let mut tiles = Vec::new();
        for (image, mut result) in results.into_outer_iter_mut().enumerate() {
            let state = states.next();
            if step.index > 0 && self.verdicts[image].stopped != 0 {
                continue;
            }
            let (old, new) = state.unzip();
            let mut sources = [None; MAX_FIELDS];
            sources[Field::INPUT.0] = Some(whole(self.arrays.input, image));
            sources[Field::WEIGHT.0] = self.arrays.map.map(|map| whole(map, image));
            sources[Field::REFERENCE.0] = self.arrays.reference.map(|values| whole(values, image));
            for (index, field) in self.outline.state.iter().enumerate() {
                sources[field.0] = match problem.start(field) {
                    _ if step.index > 0 => old.map(|(planes, first)| Planes {
                        values: planes.index_axis_move(Axis(1), index),
                        first,
                    }),
                    Start::Zero => None,
                    Start::Input => sources[Field::INPUT.0],
                    Start::Dual(component) => {
                        self.arrays.dual.as_deref().map(|dual| whole(dual, component))
                    }
                };
            }
            result.slice_axis_inplace(Axis(1), Slice::from(slab.clone()));
            let (state, result) = (new.filter(|_| step.stores), step.reports.then_some(result));
            let level = self.levels[image];
            let whole =
                Tile { pieces: [pieces[0][0]; 3], sources, level, state, result, sums: [0.0; 2] };
            tiles.extend(split_all(whole, &pieces).into_iter().map(|tile| (image, tile)));
        }
        tiles
    }
}

/// Cuts `whole` into the `pieces` of each axis.
fn split_all<'a>(whole: Tile<'a>, pieces: &[Vec<Piece>; 3]) -> Vec<Tile<'a>> {
    pieces.iter().enumerate().fold(vec![whole], |tiles, (axis, pieces)| {
        tiles.into_iter().flat_map(|tile| split(tile, axis, pieces)).collect()
    })
}

/// Cuts `tile` along `axis` into `pieces`.
fn split<'a>(mut tile: Tile<'a>, axis: usize, pieces: &[Piece]) -> Vec<Tile<'a>> {
    let mut parts = Vec::new();
    for &piece in pieces {
        let [state, result] = [&mut tile.state, &mut tile.result].map(|rest| {
            let (head, tail) = rest.take()?.split_at(Axis(axis + 1), owned(piece).len());
            *rest = Some(tail);
            Some(head)
        });
        tile.pieces[axis] = piece;
        parts.push(Tile { state, result, ..tile });
    }
    parts
}

impl plan::Engine for Engine<'_> {
    fn pass(&mut self, step: &Step) -> Result<()> {
        let Self { cpu, scheme, problem, outline, shape, .. } = *self;
        let shuttle = self.state.shuttle;
        let given = outline.given(self.arrays.map.is_some());
        let mut accesses = scheme.accesses();
        if shape != problem.shape() {
            accesses.iter_mut().for_each(|access| *access = access.on_patch());
        }
        let program = &Program::new(&accesses, given, outline.state, step.momenta.len());
        let pass =
            Pass { scheme, program, step, shape, reach: outline.reach, weight: problem.weight };
        let mut sums = vec![[0.0; 2]; problem.images];
        for (turn, (_, slab)) in shuttle.slabs(step.index).enumerate() {
            let mut tiles = self.tiles(step, slab);
            let cpu = cpu
                .stage(step.end() as usize - 1, problem.iterations as usize)
                .stage(turn, shuttle.slab_count());
            cpu.try_for_each(tiles.iter_mut(), |(_, tile)| pass.march(tile))?;
            for (image, tile) in tiles {
                sums[image] = [0, 1].map(|norm| sums[image][norm] + tile.sums[norm]);
            }
        }
        if let Some(test) = &step.test {
            let running =
                self.verdicts.iter_mut().zip(sums).filter(|(verdict, _)| verdict.stopped == 0);
            running.for_each(|(verdict, sums)| *verdict = verdict.after(test, sums));
        }
        Ok(())
    }

    fn has_stopped(&mut self) -> Result<bool> {
        Ok(self.verdicts.iter().all(|verdict| verdict.stopped != 0))
    }

    fn verdicts(&mut self) -> Result<Vec<Verdict>> {
        Ok(self.verdicts.clone())
    }

    fn save_dual(&mut self, index: usize) -> Result<()> {
        let Some(dual) = &mut self.arrays.dual else { return Ok(()) };
        let len = self.problem.image_len();
        for (field, component) in self.problem.saved_fields() {
            let planes = dual[component * len..][..len].chunks_mut(len / self.shape[0]);
            let saved = self.state.planes(self.outline.state.rank(field), index);
            planes.zip(saved).for_each(|(to, from)| to.copy_from_slice(from));
        }
        Ok(())
    }
}
