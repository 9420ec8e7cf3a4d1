//! Where a photograph is red enough to hold a pupil of some size.
//!
//! The check wants a seed in a pupil's core, and over half of the core strong. Cells of a level are
//! wider than the radii of its cores, so the nine cells round a pupil's centre hold all those pixels.

use super::{
    check::{CORE, STRONG_SHARE},
    photo::Photo,
};
use crate::{Result, array::Source, device::Cost, vectorised};
use kernels_gpu::red_eye::{
    area::Frame,
    census::{CELL, NOT_FINITE, SEEDED, SLACK},
};
use std::{collections::BTreeMap, ops::Range};

/// The bit of a cell that says that it has a seed. Those below count strong pixels, and saturate.
const SEED: u32 = 1 << 31;

/// At least one part in this many of a core lies on the photograph's side of an edge.
const EDGE_PARTS: u32 = 3;

/// Rows and columns.
pub type Rectangle = [Range<usize>; 2];

/// The cells of one level of the pyramid.
pub struct Census {
    columns: usize,
    rows: Vec<Row>,
}

/// A row's cells from the first that is not zero to the last. Most of a photograph is not red.
#[derive(Default)]
struct Row {
    first: usize,
    cells: Vec<u32>,
}

impl Row {
    /// The row of a kernel's cells.
    fn of_bytes(bytes: &[u8]) -> Self {
        // Unlike a search, this is vectorised.
        if bytes.iter().fold(0, |any, byte| any | byte) == 0 {
            return Self::default();
        }
        let zeros = |&&byte: &&u8| byte == 0;
        let first = bytes.iter().take_while(zeros).count();
        let end = bytes.len() - bytes.iter().rev().take_while(zeros).count();
        let cell = |&byte: &u8| u32::from(byte & !SEEDED) | if byte >= SEEDED { SEED } else { 0 };
        Self { first, cells: bytes[first..end].iter().map(cell).collect() }
    }

    fn span(&self) -> Range<usize> {
        self.first..self.first + self.cells.len()
    }
}

/// The least span that holds the cells of all `rows`, if they have any.
fn span_of(rows: &[Row]) -> Option<Range<usize>> {
    let spans = rows.iter().map(Row::span).filter(|span| !span.is_empty());
    spans.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end))
}

/// The sums down the columns of `rows`, over a `span` that holds all their cells.
fn stacked(rows: &[Row], span: Range<usize>) -> Vec<u32> {
    let mut sums = vec![0; span.len()];
    for row in rows.iter().filter(|row| !row.cells.is_empty()) {
        vectorised!(|_| {
            for (sum, &cell) in sums[row.first - span.start..].iter_mut().zip(&row.cells) {
                *sum = merged(*sum, cell);
            }
        });
    }
    sums
}

/// The cost of the census and of a copy, which is all that a photograph without red takes.
pub fn cost(image: &Source) -> Cost {
    let samples = image.len() as f64;
    Cost { cpu_seconds: samples * 0.25e-9, gpu_seconds: 20e-6 + samples * 3e-12 }
}

/// The sum of two cells.
#[inline(always)]
fn merged(one: u32, other: u32) -> u32 {
    ((one & !SEED) + (other & !SEED)).min(!SEED) | (one | other) & SEED
}

/// The least rectangle that holds both.
pub fn union(one: &Rectangle, other: &Rectangle) -> Rectangle {
    [0, 1].map(|axis| one[axis].start.min(other[axis].start)..one[axis].end.max(other[axis].end))
}

/// The fewest strong pixels of a pupil of `radius`, found at `level`.
pub fn least_strong(radius: f64, level: u32, frame: Frame) -> u32 {
    // Above level 0, centres lie between pixels.
    let (reach, offset) = (f64::from(SLACK * CORE[1]) * radius, f64::from(level.min(1)) / 2.0);
    let across = |half: f64| 2.0 * ((half + offset).floor() - offset) + 1.0;
    let rows = (0..across(reach) as usize).map(|row| row as f64 - (across(reach) - 1.0) / 2.0);
    let core: f64 = rows.map(|y| across((reach * reach - y * y).sqrt())).sum();
    let fitting = |side: usize| (side as f64 / across(reach)).min(1.0);
    (f64::from(SLACK) * STRONG_SHARE * core * fitting(frame.height) * fitting(frame.width)).ceil()
        as u32
}

impl Census {
    /// Level 0 of `photo`, or none if it has no seed. The photograph is `array`, called `name`.
    pub fn take(photo: &dyn Photo, name: &'static str, array: &Source) -> Result<Option<Self>> {
        let bytes = photo.census()?;
        match bytes.iter().fold(0, |most, &cell| cell.max(most)) {
            ..SEEDED => return Ok(None),
            NOT_FINITE => array.require_finite(name)?,
            _ => {}
        }
        let columns = photo.frame().cells()[1];
        Ok(Some(Self { columns, rows: bytes.chunks(columns).map(Row::of_bytes).collect() }))
    }

    /// The next level.
    pub fn halved(&self) -> Self {
        let halve = |rows: &[Row]| {
            let Range { start, end } = span_of(rows)?;
            let sums = stacked(rows, start / 2 * 2..end.next_multiple_of(2));
            let cells = sums.as_chunks().0.iter().map(|&[left, right]| merged(left, right));
            Some(Row { first: start / 2, cells: cells.collect() })
        };
        let rows = self.rows.chunks(2).map(|rows| halve(rows).unwrap_or_default());
        Self { columns: self.columns.div_ceil(2), rows: rows.collect() }
    }

    /// For each of the `least` counts of strong pixels, rectangles of the level's pixels that hold the
    /// centres of all such pupils. There is one for each square of `tile` pixels that has any.
    pub fn places(&self, least: &[u32], tile: usize) -> Vec<Vec<Rectangle>> {
        let tile = tile.div_ceil(CELL);
        let mut found = vec![BTreeMap::<[usize; 2], Rectangle>::new(); least.len()];
        for row in 0..self.rows.len() {
            let Some(around) = self.sum_round(row, tile) else { continue };
            for (index, around) in (around.first / tile..).zip(around.cells.chunks(tile)) {
                let most = around.iter().fold(0, |most, &cell| cell.max(most));
                for (&least, found) in least.iter().zip(&mut found) {
                    let is_enough = |&cell: &u32| cell >= SEED | least.min(!SEED);
                    if is_enough(&most)
                        && let Some(first) = around.iter().position(is_enough)
                        && let Some(last) = around.iter().rposition(is_enough)
                    {
                        let cells = [row..row + 1, index * tile + first..index * tile + last + 1];
                        let pixels = cells.map(|cells| cells.start * CELL..cells.end * CELL);
                        let all = found.entry([row / tile, index]).or_insert(pixels.clone());
                        *all = union(all, &pixels);
                    }
                }
            }
        }
        found.into_iter().map(|found| found.into_values().collect()).collect()
    }

    /// The sum of the nine cells round each of `row`, from the start of a `tile` of cells, unless none
    /// has a seed. Near an edge, which cuts cores short, pixels count several times.
    fn sum_round(&self, row: usize, tile: usize) -> Option<Row> {
        let (rows, columns) = (self.rows.len(), self.columns);
        let near = &self.rows[row.saturating_sub(1)..rows.min(row + 2)];
        let Range { start, end } = span_of(near)?;
        let first = start.saturating_sub(1) / tile * tile;
        let mut sums = stacked(near, first..columns.min(end + 1) + 1);
        if sums.iter().fold(0, |any, sum| any | sum) < SEED {
            return None;
        }
        sums.insert(0, 0);
        let three = |three: &[u32]| merged(merged(three[0], three[1]), three[2]);
        let mut cells: Vec<_> = vectorised!(|_| sums.windows(3).map(three).collect());
        let weigh = |cell: &mut u32| *cell = (0..EDGE_PARTS).fold(0, |sum, _| merged(sum, *cell));
        // The last cell may be a sliver, so the one before it is near the edge too.
        if row == 0 || row + 2 >= rows {
            cells.iter_mut().for_each(weigh);
        }
        let inner = usize::from(first == 0);
        let last_two = columns.saturating_sub(first + 2).max(inner);
        cells[..inner].iter_mut().for_each(weigh);
        cells.iter_mut().skip(last_two).for_each(weigh);
        Some(Row { first, cells })
    }
}
