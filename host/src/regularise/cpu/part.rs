//! Passes over parts of an image, for the slab engine.

use super::{
    Stages, Tiling,
    program::Program,
    split_all,
    tile::{Pass, Planes, Tile},
};
use crate::{
    Result,
    array::region,
    device::Cpu,
    regularise::{
        plan::{Outline, Problem},
        slabs::{Part, Parts},
    },
};
use ndarray::{ArrayView3, ArrayViewMut4, ShapeBuilder};

pub struct OnCpu<'a> {
    cpu: Cpu,
    scheme: &'a dyn Stages,
    problem: &'a Problem,
    has_map: bool,
    level: f32,
    sums: Vec<[f64; 2]>,
}

impl<'a> OnCpu<'a> {
    pub fn new(
        cpu: &Cpu,
        scheme: &'a dyn Stages,
        problem: &'a Problem,
        has_map: bool,
        level: f32,
    ) -> Self {
        Self { cpu: cpu.unwatched(), scheme, problem, has_map, level, sums: Vec::new() }
    }
}

impl Parts for OnCpu<'_> {
    fn outline(&self) -> Outline {
        self.scheme.outline()
    }

    fn fused(&self) -> usize {
        Tiling::of(self.problem).halo / self.outline().reach
    }

    fn row_multiple(&self) -> usize {
        1
    }

    unsafe fn queue(&mut self, part: &Part) -> Result<()> {
        let (&Part { ref step, shape, ref region, .. }, outline) = (part, self.outline());
        let (read, plane) =
            (region::grown(&region[0], [part.halo; 2], shape[0]), shape[1] * shape[2]);
        let planes = |first: *const f32| {
            let start = first.wrapping_add(read.start * plane);
            // SAFETY: the caller vouches for these planes, whose rows have no gaps.
            let values =
                unsafe { ArrayView3::from_shape_ptr([read.len(), shape[1], shape[2]], start) };
            Planes { values, first: read.start }
        };
        let written = |first: *mut f32, fields: usize| {
            let [planes, rows, columns] = region.clone();
            let start =
                first.wrapping_add(planes.start * plane + rows.start * shape[2] + columns.start);
            let sides = [fields, planes.len(), rows.len(), columns.len()];
            // SAFETY: the caller vouches for the region in each field.
            unsafe {
                ArrayViewMut4::from_shape_ptr(
                    sides.strides([part.field_stride, plane, shape[2], 1]),
                    start,
                )
            }
        };
        let pieces = Tiling::of(self.problem).pieces(region, shape, 1, self.cpu.threads());
        let whole = Tile {
            pieces: [pieces[0][0]; 3],
            sources: part.sources.map(|source| source.map(planes)),
            level: self.level,
            state: step.stores.then(|| written(part.state, outline.state.count())),
            result: step.reports.then(|| written(part.result, 1)),
            sums: [0.0; 2],
        };
        let (scheme, given) = (self.scheme, outline.given(self.has_map));
        let program = &Program::new(&scheme.accesses(), given, outline.state, step.momenta.len());
        let pass = Pass {
            scheme,
            program,
            step,
            shape,
            reach: outline.reach,
            weight: self.problem.weight,
        };
        let mut tiles = split_all(whole, &pieces);
        self.cpu.try_for_each(tiles.iter_mut(), |tile| pass.march(tile))?;
        let add = |sums: [f64; 2], tile: &Tile| [0, 1].map(|norm| sums[norm] + tile.sums[norm]);
        self.sums.extend(step.test.map(|_| tiles.iter().fold([0.0; 2], add)));
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<[f64; 2]>> {
        Ok(std::mem::take(&mut self.sums))
    }
}
