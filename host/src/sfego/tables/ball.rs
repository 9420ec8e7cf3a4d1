//! The tables of the 3D gradient pass.

use super::{Offset, by_angle, dot, in_tile, length, neighbours};
use crate::sfego::scale::MOST_RADIUS;
use kernels_gpu::sfego::{
    search::{Census, Move, Stop, TILE, census_sides},
    tile::with_margin,
};
use ndarray::{Array3, Axis};
use std::{cmp::Ordering, sync::OnceLock};

/// A path through a ball's candidate directions.
pub struct Ball {
    radius: usize,
    path: Vec<Offset>,
    pub stops: Vec<Stop>,
    pub moves: Vec<Move>,
    /// The unit vector of each rank, as (y, x, z, 0).
    pub units: Vec<[f32; 4]>,
}

impl Ball {
    pub fn of(radius: usize) -> &'static Self {
        static BALLS: [OnceLock<Ball>; MOST_RADIUS[1]] = [const { OnceLock::new() }; _];
        BALLS[radius - 1].get_or_init(|| Self::new(radius))
    }

    fn new(radius: usize) -> Self {
        let (offsets, tile) = (neighbours(3, radius), with_margin(TILE, 3, radius));
        let is_candidate = |offset: &Offset| dot(*offset, *offset) >= radius.pow(2) as i32;
        let mut ranked: Vec<_> = offsets.iter().copied().filter(is_candidate).collect();
        // One of each pair of opposites.
        let (pairs, path) =
            (&offsets[..offsets.len() / 2], short_path(&ranked[..ranked.len() / 2]));
        ranked.sort_by(|&a, &b| by_rank(a, b));
        let rank =
            |tip: Offset| ranked.partition_point(|&other| by_rank(other, tip).is_lt()) as u16;

        let (mut sides, mut stops, mut moves) = (vec![0; pairs.len()], Vec::new(), Vec::new());
        for &tip in &path {
            let [mut joining, mut leaving, mut crossing] = [const { Vec::new() }; 3];
            for (&pair, side) in pairs.iter().zip(&mut sides) {
                let (old, new) = (*side, dot(pair, tip).signum());
                match (old, new) {
                    _ if old == new => {}
                    (0, _) => joining.push(new * in_tile(pair, tile)),
                    (_, 0) => leaving.push(old * in_tile(pair, tile)),
                    _ => crossing.push(new * in_tile(pair, tile)),
                }
                *side = new;
            }
            let (swaps, flips) = (joining.len().max(leaving.len()), crossing.len().div_ceil(2));
            let or_centre = |list: &[i32], index: usize| list.get(index).copied().unwrap_or(0);
            moves.extend((0..swaps).map(|i| [or_centre(&joining, i), or_centre(&leaving, i)]));
            moves.extend((0..flips).map(|i| [crossing[2 * i], or_centre(&crossing, 2 * i + 1)]));
            stops.push(Stop {
                tip: in_tile(tip, tile),
                half: sides.iter().map(|side| side.abs()).sum(),
                moves: [swaps as u16, flips as u16],
                ranks: [rank(tip), rank(opposite(tip))],
            });
        }
        moves.push([0; 2]);
        let unit = |&tip: &Offset| {
            [tip[1], tip[2], tip[0], 0].map(|n| (f64::from(n) / length(tip)) as f32)
        };
        Self { radius, units: ranked.iter().map(unit).collect(), path, stops, moves }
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

/// Visits each of `tips` or its opposite, always taking the smallest turn.
fn short_path(tips: &[Offset]) -> Vec<Offset> {
    let (mut path, mut left) = (vec![tips[0]], tips[1..].to_vec());
    loop {
        let last = path[path.len() - 1];
        let closeness =
            |index: usize| f64::from(dot(last, left[index]).abs()) / length(left[index]);
        let nearest = (0..left.len()).max_by(|&a, &b| closeness(a).total_cmp(&closeness(b)));
        let Some(next) = nearest.map(|index| left.swap_remove(index)) else { return path };
        path.push(if dot(last, next) < 0 { opposite(next) } else { next });
    }
}
