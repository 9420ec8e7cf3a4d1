//! The tables of the 3D gradient pass.

use super::{Offset, by_angle, dot, length, neighbours};
use crate::sfego::scale::MOST_RADIUS;
use kernels_gpu::sfego::{
    ball::{Census, MOST_MOVES, Move, Stop, census_sides},
    tile::Patch,
};
use ndarray::{Array2, Array3, Axis};
use std::{cmp::Ordering, sync::OnceLock};

/// A path through a ball's candidate directions.
pub struct Ball {
    radius: usize,
    path: Vec<Offset>,
    pub stops: Vec<Stop>,
    moves: Vec<[Offset; 2]>,
    /// The moves in the first list.
    pub opening: u32,
    /// The unit vector of each rank, as (y, x, z, 0).
    pub units: Vec<[f32; 4]>,
}

impl Ball {
    pub fn of(radius: usize) -> &'static Self {
        static BALLS: [OnceLock<Ball>; MOST_RADIUS[1]] = [const { OnceLock::new() }; _];
        BALLS[radius - 1].get_or_init(|| Self::new(radius))
    }

    fn new(radius: usize) -> Self {
        let offsets = neighbours(3, radius);
        let is_candidate = |offset: &Offset| dot(*offset, *offset) >= radius.pow(2) as i32;
        let mut ranked: Vec<_> = offsets.iter().copied().filter(is_candidate).collect();
        // One of each pair of opposites.
        let (pairs, path) =
            (&offsets[..offsets.len() / 2], short_path(&ranked[..ranked.len() / 2]));
        ranked.sort_by(|&a, &b| by_rank(a, b));
        let rank =
            |tip: Offset| ranked.partition_point(|&other| by_rank(other, tip).is_lt()) as u32;

        let (mut stops, mut moves) = (Vec::new(), Vec::new());
        // Gives the moves that a list takes, and its fillers.
        let mut append = |list: &[Offset]| {
            moves.extend(
                list.chunks(2).map(|two| [two[0], two.get(1).copied().unwrap_or_default()]),
            );
            (list.len().div_ceil(2) as u16, (list.len() % 2) as i16)
        };
        let mut front: Vec<_> =
            pairs.iter().map(|&o| if dot(o, path[0]) < 0 { opposite(o) } else { o }).collect();
        let (opening, opening_fillers) = append(&front);
        for (index, &tip) in path.iter().enumerate() {
            let next_tip = path.get(index + 1).copied().unwrap_or(tip);
            let mut lists = [const { Vec::new() }; 3];
            for neighbour in &mut front {
                let list = match dot(*neighbour, tip).cmp(&0) {
                    Ordering::Greater => continue,
                    Ordering::Less => 0,
                    Ordering::Equal if dot(*neighbour, next_tip) >= 0 => 1,
                    Ordering::Equal => 2,
                };
                lists[list].push(*neighbour);
                if list != 1 {
                    *neighbour = opposite(*neighbour);
                }
            }
            let lists = lists.map(|list| append(&list));
            assert!(
                lists.iter().all(|&(moves, _)| u32::from(moves) <= MOST_MOVES),
                "turns are small"
            );
            append(&[tip]);
            stops.push(Stop {
                moves: lists.map(|(moves, _)| moves),
                centres: opening_fillers - lists[1].1 - lists[2].1,
                ranks: [rank(tip), rank(opposite(tip))],
            });
        }
        moves.push(Default::default());
        let unit = |&tip: &Offset| {
            [tip[1], tip[2], tip[0], 0].map(|n| (f64::from(n) / length(tip)) as f32)
        };
        Self {
            radius,
            units: ranked.iter().map(unit).collect(),
            path,
            stops,
            moves,
            opening: opening.into(),
        }
    }

    /// The table of moves in a tile whose copy is `patch`.
    pub fn moves(&self, patch: &Patch) -> Vec<Move> {
        self.moves
            .iter()
            .map(|&[low, high]| patch.span(high) << 16 | patch.span(low) & 0xffff)
            .collect()
    }

    /// For each stop, the censuses of a volume of `sides`.
    pub fn censuses(&self, sides: [usize; 3]) -> Vec<Census> {
        let (radius, small) = (self.radius, census_sides(sides, self.radius));
        let offsets = neighbours(3, radius);
        let of_stop = |&tip: &Offset| {
            let mut counts = Array3::<Census>::zeros([2 * radius + 1; 3]);
            for &offset in &offsets {
                let count = |tip| 2 * u32::from(dot(offset, tip) > 0) + u32::from(offset == tip);
                let at = offset.map(|n| (n + radius as i32) as usize);
                counts[at] = count(opposite(tip)) << 16 | count(tip);
            }
            (0..3).fold(counts, |counts, axis| sum_inside(counts, Axis(axis), small[axis]))
        };
        self.path.iter().flat_map(|tip| of_stop(tip).into_raw_vec_and_offset().0).collect()
    }
}

/// Turns an `axis` of offsets into one of `side` positions, each with the sum over the offsets that
/// keep it inside.
fn sum_inside(mut counts: Array3<Census>, axis: Axis, side: usize) -> Array3<Census> {
    let radius = counts.len_of(axis) / 2;
    counts.accumulate_axis_inplace(axis, |&before, sum| *sum += before);
    let mut shape = counts.raw_dim();
    shape[axis.0] = side;
    let mut sums = Array3::zeros(shape);
    for (position, mut sum) in sums.axis_iter_mut(axis).enumerate() {
        sum.assign(&counts.index_axis(axis, radius + radius.min(side - 1 - position)));
        if position < radius {
            sum -= &counts.index_axis(axis, radius - position - 1);
        }
    }
    sums
}

fn opposite(offset: Offset) -> Offset {
    offset.map(|n| -n)
}

/// The order that breaks ties: z >= 0 first, then by rising z over length, then by angle.
fn by_rank(a: Offset, b: Offset) -> Ordering {
    let height = |own: Offset, other: Offset| own[0] * own[0].abs() * dot(other, other);
    (a[0] < 0).cmp(&(b[0] < 0)).then(height(a, b).cmp(&height(b, a))).then(by_angle(a, b))
}

/// Visits each of `tips` or its opposite, by small turns.
fn short_path(tips: &[Offset]) -> Vec<Offset> {
    let turn = |a, b| (1.0 - f64::from(dot(a, b).abs()) / (length(a) * length(b))).max(0.0).sqrt();
    let turns = Array2::from_shape_fn([tips.len(); 2], |(a, b)| turn(tips[a], tips[b]));
    let mut order: Vec<_> = (0..tips.len()).collect();
    // Always taking the nearest tip leaves long jumps, which reversing stretches of the path undoes.
    for next in 1..order.len() {
        let turn_to = |index: usize| turns[[order[next - 1], order[index]]];
        let nearest = (next..order.len()).min_by(|&a, &b| turn_to(a).total_cmp(&turn_to(b)));
        order.swap(next, nearest.unwrap_or(next));
    }
    let mut has_shrunk = true;
    while std::mem::take(&mut has_shrunk) {
        for first in 1..order.len() {
            for last in first + 1..order.len() {
                let turn = |a: usize, b: usize| order.get(b).map_or(0.0, |&b| turns[[order[a], b]]);
                let before = turn(first - 1, first) + turn(last, last + 1);
                if turn(first - 1, last) + turn(first, last + 1) < before - 1e-9 {
                    order[first..=last].reverse();
                    has_shrunk = true;
                }
            }
        }
    }
    let facing = |last: &mut Offset, tip: Offset| {
        *last = if dot(*last, tip) < 0 { opposite(tip) } else { tip };
        Some(*last)
    };
    order.into_iter().map(|index| tips[index]).scan(tips[0], facing).collect()
}
