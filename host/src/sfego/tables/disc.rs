//! The tables of the 2D gradient pass.

use super::{Offset, by_angle, length, neighbours};
use crate::sfego::scale::MOST_RADIUS;
use kernels_gpu::sfego::{
    disc::{Cell, Cuts, Direction, Disc, ENTRY_ROWS, Rims, row_offset},
    vote::{self, Round},
};
use std::sync::OnceLock;

/// A disc's neighbours in the order of the vote, and the near half that each step stands for.
pub struct Ring {
    pub disc: Disc,
    pub rounds: Vec<Round>,
    pub directions: Vec<Direction>,
    pub cuts: Vec<Cuts>,
    pub rims: Vec<Rims>,
}

impl Ring {
    pub fn of(radius: usize) -> &'static Self {
        static RINGS: [OnceLock<Ring>; MOST_RADIUS[0]] = [const { OnceLock::new() }; _];
        RINGS[radius - 1].get_or_init(|| Self::new(radius))
    }

    fn new(radius: usize) -> Self {
        let mut offsets = neighbours(2, radius);
        offsets.sort_by(|&a, &b| by_angle(a, b));
        let (quarter, tile) = (offsets.len() / 4, vote::patch(radius));
        let disc = Disc::new(radius, offsets.len());
        let offset = |index: usize| offsets[index % offsets.len()];
        let round = |k: usize| [0, 1, 2, 3].map(|j| tile.span(offset(k + j * quarter)));

        let mut reaches = vec![0; radius + 1];
        for &[_, y, x] in &offsets {
            let reach = &mut reaches[y.unsigned_abs() as usize];
            *reach = x.max(*reach);
        }
        let rows =
            || (0..2 * radius).map(row_offset).map(|y| (y, reaches[y.unsigned_abs() as usize]));
        let cell = |y, x| disc.cell(y, x) as Cell;
        let rims = entries(rows().map(|(y, reach)| [cell(y, -reach), cell(y, reach + 1)]));

        let mut near =
            NearHalf { radius, members: vec![0; 2 * radius + 1], centre_row: Vec::new() };
        (0..=2 * quarter).for_each(|index| near.add(offset(index)));
        let (mut directions, mut cuts) = (Vec::new(), Vec::new());
        for step in 0..offsets.len() {
            near.remove(offset(step));
            near.add(offset(step + 2 * quarter + 1));
            let towards = offset(step + quarter + 1);
            directions.push(Direction {
                unit: [1, 2].map(|axis| (f64::from(towards[axis]) / length(towards)) as f32),
                centre_runs: [-1, 1].map(|side| near.centre_run(side).map(|x| cell(0, x))),
            });
            let cut = |(y, reach): (i32, i32)| {
                let members = *near.members(y);
                cell(y, if towards[2] > 0 { reach + 1 - members } else { members - reach })
            };
            cuts.extend(entries(rows().map(cut)));
        }
        Self { disc, rounds: (0..quarter + 2).map(round).collect(), directions, cuts, rims }
    }
}

/// Packs a value for each row into whole entries.
fn entries<V: Copy + Default>(rows: impl Iterator<Item = V>) -> Vec<[V; ENTRY_ROWS]> {
    let mut rows: Vec<_> = rows.collect();
    rows.resize(rows.len().next_multiple_of(ENTRY_ROWS), V::default());
    rows.as_chunks().0.to_vec()
}

/// The near half, as it turns round the disc.
struct NearHalf {
    radius: usize,
    members: Vec<i32>,
    /// Its columns in the centre row.
    centre_row: Vec<i32>,
}

impl NearHalf {
    /// How many of the row `y` belong to it.
    fn members(&mut self, y: i32) -> &mut i32 {
        &mut self.members[(y + self.radius as i32) as usize]
    }

    fn add(&mut self, [_, y, x]: Offset) {
        *self.members(y) += 1;
        self.centre_row.extend((y == 0).then_some(x));
    }

    fn remove(&mut self, [_, y, x]: Offset) {
        *self.members(y) -= 1;
        self.centre_row.retain(|&member| [y, x] != [0, member]);
    }

    /// The start and end of its run on one `side` of the centre.
    fn centre_run(&self, side: i32) -> [i32; 2] {
        let run = self.centre_row.iter().filter(|x| x.signum() == side);
        let start = run.clone().min().copied().unwrap_or(0);
        [start, start + run.count() as i32]
    }
}
