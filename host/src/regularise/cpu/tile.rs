//! One thread's march through one tile.

use super::{
    program::{Lines, Program, Ring, Versions},
    stage::{CAPACITY, Inputs, Line, MARGIN, Stages, VECTOR, first_along, last_along},
};
use crate::{regularise::plan::Step, vectorised};
use kernels_gpu::regularise::{
    cut::Piece,
    scheme::{Field, MAX_FIELDS},
    stopping::Squares,
};
use ndarray::{ArrayView3, ArrayViewMut4, s};
use std::ops::Range;

/// Some planes of one field of one image.
#[derive(Clone, Copy)]
pub struct Planes<'a> {
    pub values: ArrayView3<'a, f32>,
    /// The number of the first.
    pub first: usize,
}

/// What all tiles of a pass share.
pub struct Pass<'a> {
    pub scheme: &'a dyn Stages,
    pub program: &'a Program,
    pub step: &'a Step,
    pub shape: [usize; 3],
    pub reach: usize,
}

/// A box of one image, and the views that only it writes: by field, plane, row and column.
pub struct Tile<'a> {
    pub pieces: [Piece; 3],
    /// By field. One that is loaded but has no planes here is zero.
    pub sources: [Option<Planes<'a>>; MAX_FIELDS],
    pub state: Option<ArrayViewMut4<'a, f32>>,
    pub result: Option<ArrayViewMut4<'a, f32>>,
    /// The stopping rule's sums over the box.
    pub sums: [f64; 2],
}

/// A thread's rings, which it keeps from tile to tile.
pub struct Workspace {
    rings: Vec<Lines>,
    /// The uniform weight. It also stands in for every field that a stage does not read.
    weight: Box<Line>,
    borders: Box<Line<u32>>,
}

impl Workspace {
    pub fn new(weight: f32) -> Self {
        Self { rings: Vec::new(), weight: Box::new([weight; _]), borders: Box::new([0; _]) }
    }
}

/// Where the samples that a tile reads lie in a [`Line`].
struct Window {
    rows: Range<usize>,
    columns: Range<usize>,
    pitch: usize,
}

impl Window {
    fn span(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let start =
            MARGIN + (row - self.rows.start) * self.pitch + columns.start - self.columns.start;
        start..start + columns.len()
    }
}

pub fn owned(piece: Piece) -> Range<usize> {
    piece.start as usize..piece.end as usize
}

/// The line with `field` on `plane`, among the rings written so far.
#[inline]
fn line<'a>(
    rings: &[Ring],
    lines: &'a [Lines],
    versions: &Versions,
    field: Field,
    plane: i32,
) -> Option<&'a Line> {
    let ring = versions[field.0]?;
    Some(&lines[ring].get()[rings[ring].first_line(plane) + rings[ring].fields.rank(field)])
}

impl Pass<'_> {
    /// Runs the pass over `tile`.
    pub fn march(&self, tile: &mut Tile, workspace: &mut Workspace) {
        let (program, planes) = (self.program, tile.pieces[0]);
        let window = self.prepare(tile, workspace);
        let (iterations, depth) = (self.step.momenta.len(), self.shape[0] as i32);
        for newest in planes.origin..planes.end + program.lag as i32 {
            if newest < depth {
                self.load(tile, workspace, &window, newest);
            }
            for link in &program.links {
                let plane = newest - link.lag as i32;
                // Each iteration needs less of the halo than the one before.
                let halo = (iterations - link.iteration) * self.reach;
                if !((planes.start - halo as i32).max(0)..depth).contains(&plane) {
                    continue;
                }
                let rows = self.with_halo(tile, 1, halo);
                let (earlier, later) = workspace.rings.split_at_mut(link.ring);
                let mut inputs = Inputs {
                    planes: [[&*workspace.weight; MAX_FIELDS]; 3],
                    borders: &workspace.borders,
                    is_first_plane: plane == 0,
                    is_last_plane: plane == depth - 1,
                    pitch: window.pitch,
                    vectors: [rows.start, rows.end]
                        .map(|row| (row - window.rows.start) * window.pitch / VECTOR),
                    momentum: self.step.momenta[link.iteration],
                };
                for field in (0..MAX_FIELDS).map(Field) {
                    let is_read =
                        [link.access.behind.has(field), true, link.access.ahead.has(field)];
                    for side in (0..3).filter(|&side| is_read[side]) {
                        if let Some(line) = line(
                            &program.rings,
                            earlier,
                            &link.reads,
                            field,
                            plane + side as i32 - 1,
                        ) {
                            inputs.planes[side][field.0] = line;
                        }
                    }
                }
                let written = &mut later[0].get_mut()[program.rings[link.ring].first_line(plane)..];
                self.scheme.run(link.stage, &inputs, written);
            }
            let finished = newest - program.lag as i32;
            if planes.owns(finished) {
                self.store(tile, workspace, &window, finished);
            }
        }
    }

    fn with_halo(&self, tile: &Tile, axis: usize, halo: usize) -> Range<usize> {
        let piece = owned(tile.pieces[axis]);
        piece.start.saturating_sub(halo)..self.shape[axis].min(piece.end + halo)
    }

    /// Sizes the rings, and marks the image's borders within the tile.
    fn prepare(&self, tile: &Tile, workspace: &mut Workspace) -> Window {
        let rings = &self.program.rings;
        workspace.rings.resize_with(rings.len().max(workspace.rings.len()), Lines::default);
        workspace.rings.iter_mut().zip(rings).for_each(|(lines, ring)| lines.reserve(ring.lines()));
        let halo = self.step.momenta.len() * self.reach;
        let [rows, columns] = [1, 2].map(|axis| self.with_halo(tile, axis, halo));
        let window = Window { pitch: columns.len().next_multiple_of(VECTOR), rows, columns };
        debug_assert!(window.rows.len() * window.pitch <= CAPACITY);
        let flags = |axis: usize, index: usize| {
            (first_along(axis) * u32::from(index == 0))
                | (last_along(axis) * u32::from(index + 1 == self.shape[axis]))
        };
        for row in window.rows.clone() {
            let borders = &mut workspace.borders[window.span(row, &window.columns)];
            borders
                .iter_mut()
                .zip(window.columns.clone())
                .for_each(|(to, column)| *to = flags(1, row) | flags(2, column));
        }
        window
    }

    fn load(&self, tile: &Tile, workspace: &mut Workspace, window: &Window, plane: i32) {
        for (ring, lines) in self.program.rings.iter().zip(&mut workspace.rings).take(2) {
            for (field, line) in
                ring.fields.iter().zip(&mut lines.get_mut()[ring.first_line(plane)..])
            {
                let source = tile.sources[field.0].and_then(|planes| {
                    planes
                        .values
                        .index_axis_move(ndarray::Axis(0), plane as usize - planes.first)
                        .to_slice()
                });
                for row in window.rows.clone() {
                    let to = &mut line[window.span(row, &window.columns)];
                    match source {
                        Some(source) => to.copy_from_slice(
                            &source[row * self.shape[2]..][window.columns.clone()],
                        ),
                        None => to.fill(0.0),
                    }
                }
            }
        }
    }

    fn store(&self, tile: &mut Tile, workspace: &Workspace, window: &Window, plane: i32) {
        let program = self.program;
        let line = |versions, field| {
            line(&program.rings, &workspace.rings, versions, field, plane)
                .unwrap_or(&workspace.weight)
        };
        let (rows, columns) = (owned(tile.pieces[1]), owned(tile.pieces[2]));
        let within = (plane - tile.pieces[0].start) as usize;
        let write = |view: &mut ArrayViewMut4<f32>,
                     index: usize,
                     line: &Line,
                     copy: &dyn Fn(&[f32], &mut [f32])| {
            for (to, row) in
                view.slice_mut(s![index, within, .., ..]).rows_mut().into_iter().zip(rows.clone())
            {
                copy(
                    &line[window.span(row, &columns)],
                    to.into_slice().expect("rows are contiguous"),
                );
            }
        };
        if let Some(state) = &mut tile.state {
            for (index, field) in program.rings[1].fields.iter().enumerate() {
                write(state, index, line(&program.last, field), &|from, to| {
                    to.copy_from_slice(from)
                });
            }
        }
        let iterate = line(&program.last, Field::ITERATE);
        if let Some(result) = &mut tile.result {
            write(result, 0, iterate, &|from, to| self.scheme.results(from, to));
        }
        if let Some(test) = &self.step.test {
            let previous = self.scheme.outline().previous;
            let lines = [
                line(&program.last, Field::INPUT),
                previous.map_or(line(&program.previous, Field::ITERATE), |field| {
                    line(&program.last, field)
                }),
                iterate,
            ];
            for row in rows {
                tile.sums = add_squares(
                    lines.map(|line| &line[window.span(row, &columns)]),
                    test.input_share,
                    tile.sums,
                );
            }
        }
    }
}

/// Adds one row's part of the stopping rule's norms to `sums`.
fn add_squares([input, previous, iterate]: [&[f32]; 3], share: f32, sums: [f64; 2]) -> [f64; 2] {
    // Separate sums break the chain of dependent additions.
    let mut parts = [Squares::default(); 4];
    vectorised!(|_| {
        for ((input, previous), iterate) in
            input.chunks(4).zip(previous.chunks(4)).zip(iterate.chunks(4))
        {
            for (((part, &input), &previous), &iterate) in
                parts.iter_mut().zip(input).zip(previous).zip(iterate)
            {
                part.add(share * input, previous, iterate);
            }
        }
    });
    parts.into_iter().fold(sums, |sums, part| part.add_to(sums))
}
