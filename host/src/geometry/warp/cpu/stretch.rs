//! The positions of a stretch of pixels, and the weights of their taps.

use super::{Aligned, LANES, Lanes};
use crate::vectorised;
use kernels_gpu::geometry::{
    filter::MAX_TAPS,
    warp::{Frame, Map, Position, sampler::Sampler},
};

/// Triples are for z, y and x.
pub struct Stretch {
    /// The spatial axes: the last two or all three.
    pub axes: std::ops::Range<usize>,
    /// The taps along each of them.
    pub taps: usize,
    /// The pixel of the first tap.
    pub firsts: [Aligned<i32>; 3],
    /// The weight of each row of taps.
    pub rows: Vec<Aligned<f32>>,
    /// The weights within a row: once for all rows if the filter is separable, and else for each.
    pub columns: Vec<Aligned<f32>>,
    fractions: [Aligned<f32>; 3],
    terms: [[Aligned<f32>; MAX_TAPS]; 3],
    /// The pixels across the stretch.
    width: usize,
    /// The steps down and across the output that `offsets` were made with.
    steps: [[i64; 2]; 3],
    /// How far each position is from the first, if the map is near: the high word and the low.
    offsets: [[Aligned<u32>; 2]; 3],
}

impl Stretch {
    pub fn new<S: Sampler>(axes: usize) -> Self {
        let (rows, zeros) = (S::TAPS.pow(axes as u32 - 1), Aligned([0.0; LANES]));
        Self {
            axes: 3 - axes..3,
            taps: S::TAPS,
            firsts: [Aligned([0; LANES]); 3],
            rows: vec![zeros; rows],
            columns: vec![zeros; S::TAPS * if S::IS_SEPARABLE { 1 } else { rows }],
            fractions: [zeros; 3],
            terms: [[Aligned([S::NEUTRAL; LANES]); MAX_TAPS]; 3],
            width: LANES,
            steps: [[0; 2]; 3],
            offsets: [[Aligned([0; LANES]); 2]; 3],
        }
    }

    /// Makes this a stretch of `map`, in rows of `width` pixels.
    pub fn lay_out(&mut self, map: &Map, width: usize) {
        let steps = [0, 1, 2].map(|axis| [map.step(axis, 1), map.step(axis, 2)]);
        if (steps, width) == (self.steps, self.width) {
            return;
        }
        (self.steps, self.width) = (steps, width);
        for ([down, across], [high, low]) in steps.into_iter().zip(&mut self.offsets) {
            for (lane, [y, x]) in places(width).enumerate() {
                let Position(offset) = Position(0).advance(down, y).advance(across, x);
                (high.0[lane], low.0[lane]) = ((offset >> 32) as u32, offset as u32);
            }
        }
    }

    /// Moves to the stretch that starts at the output pixel `start`.
    pub fn locate(&mut self, frame: &Frame, map: &Map, start @ [z, top, left]: [u32; 3]) {
        let (taps, width) = (self.taps, self.width);
        vectorised!(|_| for axis in self.axes.clone() {
            let (firsts, fractions) = (&mut self.firsts[axis].0, &mut self.fractions[axis].0);
            if frame.far {
                for (lane, [y, x]) in places(width).enumerate() {
                    let position = map.position::<3>(frame, axis, [z, top + y, left + x]);
                    (firsts[lane], fractions[lane]) =
                        (position.first_tap(taps), position.fraction());
                }
                continue;
            }
            // Adding by halves puts twice as many lanes in a vector.
            let (first, [high, low]) = (map.position::<3>(frame, axis, start), &self.offsets[axis]);
            let (first_tap, first_low) = (first.first_tap(taps) as u32, first.0 as u32);
            for lane in 0..LANES {
                let past = first_low.wrapping_add(low.0[lane]);
                let whole = high.0[lane].wrapping_add(u32::from(past < first_low));
                firsts[lane] = first_tap.wrapping_add(whole) as i32;
                fractions[lane] = Position(past.into()).fraction();
            }
        });
    }

    /// Sets the weights for the present positions.
    pub fn weigh<S: Sampler>(&mut self) {
        let Self { axes, rows, columns, fractions, terms, .. } = self;
        vectorised!(|_| {
            for axis in axes.clone() {
                let (fractions, terms) = (fractions[axis].0, &mut terms[axis]);
                for lane in 0..LANES {
                    let along = S::terms(fractions[lane]);
                    for tap in 0..S::TAPS {
                        terms[tap].0[lane] = along[tap];
                    }
                }
            }
            let [through, down, across] = &*terms;
            if S::IS_SEPARABLE {
                columns.copy_from_slice(&across[..S::TAPS]);
                for (row, weights) in rows.iter_mut().enumerate() {
                    weights.0 = weights_of::<S>([
                        &through[row / S::TAPS].0,
                        &down[row % S::TAPS].0,
                        &[1.0; LANES],
                    ]);
                }
                return;
            }
            let mut totals = [0.0; LANES];
            for (tap, column) in columns.iter_mut().enumerate() {
                let (row, x) = (tap / S::TAPS, tap % S::TAPS);
                let weights = weights_of::<S>([
                    &through[row / S::TAPS].0,
                    &down[row % S::TAPS].0,
                    &across[x].0,
                ]);
                (0..LANES).for_each(|lane| totals[lane] += weights[lane]);
                column.0 = weights;
            }
            (0..LANES).for_each(|lane| totals[lane] = S::scale(totals[lane]));
            rows.fill(Aligned(totals));
        });
    }
}

/// The row and column of each lane, in rows of `width`.
fn places(width: usize) -> impl Iterator<Item = [u32; 2]> {
    (0..).flat_map(move |y| (0..width as u32).map(move |x| [y, x])).take(LANES)
}

#[inline(always)]
fn weights_of<S: Sampler>([z, y, x]: [&Lanes<f32>; 3]) -> Lanes<f32> {
    let mut weights = [0.0; LANES];
    for lane in 0..LANES {
        weights[lane] = S::weight([z[lane], y[lane], x[lane]]);
    }
    weights
}
