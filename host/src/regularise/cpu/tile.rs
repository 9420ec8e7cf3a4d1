//! One thread's march through one tile.

use super::{
    program::{Lines, Link, Place, Program},
    stage::{CAPACITY, Inputs, Line, MARGIN, Stages, VECTOR, first_along, last_along},
};
use crate::{Result, regularise::plan::Step, vectorised};
use kernels_gpu::regularise::{
    cut::Piece,
    scheme::{Field, MAX_FIELDS},
    stopping::Squares,
};
use ndarray::{ArrayView3, ArrayViewMut4, Axis, aview1, s};
use std::{cell::RefCell, ops::Range};

/// Stands in for every field that has no values to read.
static UNREAD: Line = [0.0; _];
/// How many separate sums break the chain of additions in the stopping rule.
const LANES: usize = 4 * VECTOR;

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
    /// The weight, unless there is a map.
    pub weight: f32,
}

/// A box of one image, and the views that only it writes: by field, plane, row and column.
pub struct Tile<'a> {
    pub pieces: [Piece; 3],
    /// By field. One that is loaded but has no planes here is zero.
    pub sources: [Option<Planes<'a>>; MAX_FIELDS],
    /// What the scheme sees less of each sample.
    pub level: f32,
    pub state: Option<ArrayViewMut4<'a, f32>>,
    pub result: Option<ArrayViewMut4<'a, f32>>,
    /// The stopping rule's sums over the box.
    pub sums: [f64; 2],
}

/// A thread's rings, and the flags of the borders within them.
struct Workspace {
    rings: Lines,
    borders: Box<Line<u8>>,
}

thread_local! {
    /// It stays from call to call, since mapping its pages takes longer than a small image does.
    static WORKSPACE: RefCell<Workspace> =
        RefCell::new(Workspace { rings: Lines::default(), borders: Box::new([0; _]) });
}

/// Where the samples that a tile reads lie in a [`Line`].
struct Window {
    rows: Range<usize>,
    columns: Range<usize>,
    pitch: usize,
    /// Whether it has whole rows. They then follow one another as in the image.
    is_whole: bool,
}

impl Window {
    /// Where `columns` of `row` lie.
    #[inline]
    fn span(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let start =
            MARGIN + (row - self.rows.start) * self.pitch + columns.start - self.columns.start;
        start..start + columns.len()
    }

    /// Where the runs of a box lie: one if its rows have no gaps, as those copy far faster, and
    /// otherwise one for each row.
    fn runs(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let together = if self.is_whole { rows.len() } else { 1 };
        rows.step_by(together).map(move |row| {
            let first = self.span(row, &columns);
            first.start..first.start + together * first.len()
        })
    }
}

#[inline]
pub fn owned(piece: Piece) -> Range<usize> {
    piece.start as usize..piece.end as usize
}

/// A [`Workspace`], laid out for one tile.
struct Desk<'a> {
    lines: &'a mut [Line],
    level: f32,
    borders: &'a Line<u8>,
    window: Window,
}

impl Pass<'_> {
    /// Runs the pass over `tile`.
    pub fn march(&self, tile: &mut Tile) -> Result<()> {
        WORKSPACE.with_borrow_mut(|workspace| {
            self.prepare(tile, workspace).map(|mut desk| self.march_at(tile, &mut desk))
        })
    }

    fn march_at(&self, tile: &mut Tile, desk: &mut Desk) {
        let (program, planes, depth) = (self.program, tile.pieces[0], self.shape[0] as i32);
        for newest in planes.origin..planes.end + program.lag as i32 {
            if newest < depth {
                self.load(tile, desk, newest);
            }
            for link in &program.links {
                let plane = newest - link.lag as i32;
                // Each iteration needs less of the halo than the one before.
                let halo = (self.step.momenta.len() - link.iteration) * self.reach;
                if ((planes.start - halo as i32).max(0)..depth).contains(&plane) {
                    self.run(link, desk, plane, self.with_halo(tile, 1, halo));
                }
            }
            let finished = newest - program.lag as i32;
            if planes.owns(finished) {
                self.store(tile, desk, finished);
            }
        }
    }

    fn run(&self, link: &Link, desk: &mut Desk, plane: i32, rows: Range<usize>) {
        let (window, first) = (&desk.window, self.program.line(link.target, plane));
        let (before, rest) = desk.lines.split_at_mut(first);
        let (written, after) = rest.split_at_mut(link.writes);
        let marches = self.program.marches;
        let [start, end] =
            [rows.start, rows.end].map(|row| (row - window.rows.start) * window.pitch);
        let mut inputs = Inputs {
            planes: [[&UNREAD; MAX_FIELDS]; 3],
            borders: desk.borders,
            is_first_plane: marches && plane == 0,
            is_last_plane: marches && plane as usize == self.shape[0] - 1,
            pitch: window.pitch,
            patch_pitch: if marches { 0 } else { window.pitch },
            vectors: [start / VECTOR, end.div_ceil(VECTOR)],
            weight: self.program.loaded[Field::WEIGHT.0].is_none().then_some(self.weight),
            level: desk.level,
            momentum: self.step.momenta[link.iteration],
        };
        for read in &link.reads {
            let line = self.program.line(read.place, plane + read.ahead);
            inputs.planes[read.side][read.field.0] =
                before.get(line).unwrap_or_else(|| &after[line - first - link.writes]);
        }
        self.scheme.run(link.stage, &inputs, written);
    }

    fn with_halo(&self, tile: &Tile, axis: usize, halo: usize) -> Range<usize> {
        let piece = owned(tile.pieces[axis]);
        piece.start.saturating_sub(halo)..self.shape[axis].min(piece.end + halo)
    }

    /// Sizes the rings, and marks the image's borders within the tile.
    fn prepare<'a>(&self, tile: &Tile, workspace: &'a mut Workspace) -> Result<Desk<'a>> {
        let halo = self.step.momenta.len() * self.reach;
        let [rows, columns] = [1, 2].map(|axis| self.with_halo(tile, axis, halo));
        let is_whole = owned(tile.pieces[2]).len() == self.shape[2];
        let pitch = columns.len().next_multiple_of(if is_whole { 1 } else { VECTOR });
        let window = Window { rows, columns, pitch, is_whole };
        debug_assert!(window.rows.len() * window.pitch <= CAPACITY);
        let flags = |axis: usize, index: usize| {
            (first_along(axis) * u8::from(index == 0))
                | (last_along(axis) * u8::from(index + 1 == self.shape[axis]))
        };
        for row in window.rows.clone() {
            // The one row in each plane of a marching image has no border of its own.
            let row_flags = if self.shape[1] > 1 { flags(1, row) } else { 0 };
            let borders = &mut workspace.borders[window.span(row, &window.columns)];
            borders
                .iter_mut()
                .zip(window.columns.clone())
                .for_each(|(to, column)| *to = row_flags | flags(2, column));
        }
        let lines = workspace.rings.at_least(self.program.lines())?;
        Ok(Desk { lines, level: tile.level, borders: &workspace.borders, window })
    }

    fn load(&self, tile: &Tile, Desk { lines, window, .. }: &mut Desk, plane: i32) {
        for (field, (place, source)) in self.program.loaded.iter().zip(&tile.sources).enumerate() {
            let &Some(place) = place else { continue };
            let is_input =
                field == Field::INPUT.0 || (field == Field::ITERATE.0 && self.step.done == 0);
            let line = &mut lines[self.program.line(place, plane)];
            let source = source.and_then(|planes| {
                planes.values.index_axis_move(Axis(0), plane as usize - planes.first).to_slice()
            });
            for (run, row) in
                window.runs(window.rows.clone(), window.columns.clone()).zip(window.rows.clone())
            {
                let (to, start) = (&mut line[run], row * self.shape[2] + window.columns.start);
                match source {
                    Some(source) => to.copy_from_slice(&source[start..][..to.len()]),
                    None => to.fill(0.0),
                }
                if is_input && tile.level != 0.0 {
                    vectorised!(|_| to.iter_mut().for_each(|value| *value -= tile.level));
                }
            }
        }
    }

    fn store(&self, tile: &mut Tile, desk: &Desk, plane: i32) {
        let (program, window) = (self.program, &desk.window);
        let line = |place: Option<Place>| {
            place.map_or(&UNREAD, |place| &desk.lines[program.line(place, plane)])
        };
        let last = |field: Field| line(program.last[field.0]);
        let (rows, columns) = (owned(tile.pieces[1]), owned(tile.pieces[2]));
        let within = (plane - tile.pieces[0].start) as usize;
        let write = |view: &mut ArrayViewMut4<f32>,
                     index: usize,
                     line: &Line,
                     copy: &dyn Fn(&[f32], &mut [f32])| {
            let mut plane = view.slice_mut(s![index, within, .., ..]);
            let mut runs = window.runs(rows.clone(), columns.clone()).map(|run| &line[run]);
            if let Some(to) = plane.as_slice_mut() {
                runs.for_each(|from| copy(from, to));
            } else {
                for (to, from) in plane.rows_mut().into_iter().zip(&mut runs) {
                    copy(from, to.into_slice().expect("rows are contiguous"));
                }
            }
        };
        if let Some(state) = &mut tile.state {
            for (index, field) in program.state.iter().enumerate() {
                write(state, index, last(field), &|from, to| to.copy_from_slice(from));
            }
        }
        let iterate = last(Field::ITERATE);
        if let Some(result) = &mut tile.result {
            write(result, 0, iterate, &|from, to| self.scheme.results(from, desk.level, to));
        }
        if let Some(test) = &self.step.test {
            let previous = self.scheme.outline().previous.map_or(line(program.previous), last);
            let lines = [last(Field::INPUT), previous, iterate];
            for run in window.runs(rows, columns) {
                let runs = lines.map(|line| &line[run.clone()]);
                tile.sums = squares(runs, test.input_share, desk.level).add_to(tile.sums);
            }
        }
    }
}

/// One run's part of the stopping rule's norms.
fn squares([input, previous, iterate]: [&[f32]; 3], share: f32, level: f32) -> Squares {
    let (mut steps, mut distances) = ([0.0; LANES], [0.0; LANES]);
    vectorised!(|_| {
        for start in (0..input.len()).step_by(LANES) {
            let [input, previous, iterate] =
                [&input[start..], &previous[start..], &iterate[start..]];
            let samples = input.iter().zip(previous).zip(iterate);
            for (((&input, &previous), &iterate), (step, distance)) in
                samples.zip(steps.iter_mut().zip(&mut distances))
            {
                let mut part = Squares { step: *step, distance: *distance };
                part.add([input, previous, iterate], share, level);
                (*step, *distance) = (part.step, part.distance);
            }
        }
    });
    let [step, distance] = [steps, distances].map(|lanes| aview1(&lanes).sum());
    Squares { step, distance }
}
