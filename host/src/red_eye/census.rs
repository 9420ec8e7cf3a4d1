//! Where a photograph is red enough to hold a pupil of some size.
//!
//! The check wants a seed in a pupil's core, and over half of the core strong. Cells of a level are
//! wider than the radii of its cores, so the nine cells round a pupil's centre hold all those pixels.

use super::{
    check::{CORE, STRONG_SHARE},
    photo::Photo,
};
use crate::{
    Result,
    array::Source,
    device::{Cost, zeroed},
    vectorised,
};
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

/// The cells of one level of the pyramid, in row-major order.
pub struct Census {
    columns: usize,
    cells: Vec<u32>,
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
        let mut cells = zeroed(bytes.len())?;
        for (cell, &byte) in cells.iter_mut().zip(&bytes) {
            *cell = u32::from(byte & !SEEDED) | if byte >= SEEDED { SEED } else { 0 };
        }
        Ok(Some(Self { columns: photo.frame().cells()[1], cells }))
    }

    /// The next level.
    pub fn halved(&self) -> Result<Self> {
        let (rows, columns) = (self.cells.len() / self.columns, self.columns.div_ceil(2));
        let mut cells = zeroed(rows.div_ceil(2) * columns)?;
        for (row, from) in self.cells.chunks(self.columns).enumerate() {
            let (to, (pairs, last)) = (&mut cells[row / 2 * columns..], from.as_chunks());
            vectorised!(|_| {
                for (to, &[left, right]) in to.iter_mut().zip(pairs) {
                    *to = merged(*to, merged(left, right));
                }
            });
            last.iter().for_each(|&last| to[columns - 1] = merged(to[columns - 1], last));
        }
        Ok(Self { columns, cells })
    }

    /// For each of the `least` counts of strong pixels, rectangles of the level's pixels that hold the
    /// centres of all such pupils. There is one for each square of `tile` pixels that has any.
    pub fn places(&self, least: &[u32], tile: usize) -> Vec<Vec<Rectangle>> {
        let tile = tile.div_ceil(CELL);
        let mut found = vec![BTreeMap::<[usize; 2], Rectangle>::new(); least.len()];
        let (mut stacked, mut around) = (vec![0; self.columns + 2], vec![0; self.columns]);
        for row in 0..self.cells.len() / self.columns {
            self.sum_round(row, &mut stacked, &mut around);
            for (index, around) in around.chunks(tile).enumerate() {
                let most = vectorised!(|_| around.iter().fold(0, |most, &cell| cell.max(most)));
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

    /// Fills `around` with the sum of the nine cells round each of `row`. Near an edge, which cuts
    /// cores short, pixels count several times. `stacked` is scratch space, with a zero at each end.
    fn sum_round(&self, row: usize, stacked: &mut [u32], around: &mut [u32]) {
        let (rows, columns) = (self.cells.len() / self.columns, self.columns);
        let near = &self.cells[row.saturating_sub(1) * columns..rows.min(row + 2) * columns];
        stacked.fill(0);
        vectorised!(|_| {
            for cells in near.chunks(columns) {
                for (sum, &cell) in stacked[1..].iter_mut().zip(cells) {
                    *sum = merged(*sum, cell);
                }
            }
            for (sum, three) in around.iter_mut().zip(stacked.windows(3)) {
                *sum = merged(merged(three[0], three[1]), three[2]);
            }
        });
        let weigh = |cell: &mut u32| *cell = (0..EDGE_PARTS).fold(0, |sum, _| merged(sum, *cell));
        // The last cell may be a sliver, so the one before it is near the edge too.
        if row == 0 || row + 2 >= rows {
            around.iter_mut().for_each(weigh);
        }
        let (first, rest) = around.split_at_mut(1);
        first.iter_mut().chain(rest.iter_mut().rev().take(2)).for_each(weigh);
    }
}
