//! The tables of the 2D gradient pass.

use super::{Offset, by_angle, in_tile, length, neighbours};
use crate::sfego::scale::MOST_RADIUS;
use kernels_gpu::sfego::{
    magnitude::{Cuts, DISTANCES, Direction, Disc, Reaches},
    tile::with_margin,
    vote::{Round, TILE},
};
use std::sync::OnceLock;

/// A disc's neighbours in the order of the vote, and the near half that each step stands for.
pub struct Ring {
    pub disc: Disc,
    pub rounds: Vec<Round>,
    pub directions: Vec<Direction>,
    pub cuts: Vec<Cuts>,
    pub reaches: Vec<Reaches>,
}

impl Ring {
    pub fn of(radius: usize) -> &'static Self {
        static RINGS: [OnceLock<Ring>; MOST_RADIUS[0]] = [const { OnceLock::new() }; _];
        RINGS[radius - 1].get_or_init(|| Self::new(radius))
    }

    fn new(radius: usize) -> Self {
        let mut offsets = neighbours(2, radius);
        offsets.sort_by(|&a, &b| by_angle(a, b));
        let (quarter, tile) = (offsets.len() / 4, with_margin(TILE, 2, radius));
        let disc = Disc { radius: radius as u32, quarter: quarter as u32 };
        let offset = |index: usize| offsets[index % offsets.len()];
        let round = |k: usize| [0, 1, 2, 3].map(|j| in_tile(offset(k + j * quarter), tile));

        let mut reaches = vec![[0; DISTANCES]; disc.entries()];
        for &[_, y, x] in offsets.iter().filter(|offset| offset[1] > 0) {
            let reach = &mut reaches.as_flattened_mut()[y as usize - 1];
            *reach = (x as i8).max(*reach);
        }

        let mut near =
            NearHalf { radius, members: vec![0; 2 * radius + 1], centre_row: Vec::new() };
        (0..=2 * quarter).for_each(|index| near.add(offset(index)));
        let (mut directions, mut cuts) = (Vec::new(), Vec::new());
        for step in 0..offsets.len() {
            near.remove(offset(step));
            near.add(offset(step + 2 * quarter + 1));
            let towards = offset(step + quarter + 1);
            let near_is_right = towards[2] > 0;
            directions.push(Direction {
                unit: [1, 2].map(|axis| (f64::from(towards[axis]) / length(towards)) as f32),
                centre_runs: [-1, 1].map(|side| near.centre_run(side)),
                near_is_right: near_is_right.into(),
            });
            cuts.extend(reaches.iter().enumerate().map(|(entry, reaches)| {
                std::array::from_fn(|i| {
                    near.cuts(entry * DISTANCES + i + 1, reaches[i], near_is_right)
                })
            }));
        }
        Self { disc, rounds: (0..quarter + 2).map(round).collect(), directions, cuts, reaches }
    }
}

/// The near half, as it turns round the disc.
struct NearHalf {
    radius: usize,
    /// How many of each row belong to it.
    members: Vec<i32>,
    /// Its columns in the centre row.
    centre_row: Vec<i32>,
}

impl NearHalf {
    fn add(&mut self, [_, y, x]: Offset) {
        self.members[(y + self.radius as i32) as usize] += 1;
        self.centre_row.extend((y == 0).then_some(x));
    }

    fn remove(&mut self, [_, y, x]: Offset) {
        self.members[(y + self.radius as i32) as usize] -= 1;
        self.centre_row.retain(|&member| [y, x] != [0, member]);
    }

    /// The start and end of its run on one `side` of the centre.
    fn centre_run(&self, side: i32) -> [i8; 2] {
        let run = self.centre_row.iter().filter(|x| x.signum() == side);
        let start = run.clone().min().copied().unwrap_or(0);
        [start as i8, (start + run.count() as i32) as i8]
    }

    /// The cuts in the rows at `distance` above and below the centre, which have this `reach`.
    fn cuts(&self, distance: usize, reach: i8, is_right: bool) -> [i8; 2] {
        if distance > self.radius {
            return [0; 2];
        }
        [self.radius - distance, self.radius + distance].map(|row| {
            let (members, reach) = (self.members[row], i32::from(reach));
            (if is_right { reach + 1 - members } else { members - reach }) as i8
        })
    }
}
