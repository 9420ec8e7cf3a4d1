//! The positions of a stretch of pixels, and the weights of their taps.

use super::{Aligned, LANES, Lanes, offsets::Offsets};
use crate::vectorised;
use kernels_gpu::geometry::{
    filter::MAX_TAPS,
    warp::{Frame, Map, sampler::Sampler},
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
    /// The steps that `offsets` were made with.
    steps: [[i64; 3]; 3],
    offsets: Offsets,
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
            steps: [[0; 3]; 3],
            offsets: Offsets::new(&[[0; 3]; 3], LANES),
        }
    }

    /// Makes this a stretch of `map`, in rows of `width` pixels.
    pub fn lay_out(&mut self, map: &Map, width: usize) {
        let steps = [0, 1, 2].map(|axis| [0, map.step(axis, 1), map.step(axis, 2)]);
        if (steps, width) != (self.steps, self.width) {
            (self.steps, self.width, self.offsets) = (steps, width, Offsets::new(&steps, width));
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
            let start = map.position::<3>(frame, axis, start);
            let first = start.first_tap(taps);
            for lane in 0..LANES {
                firsts[lane] = self.offsets.pixel(first, start, axis, lane);
                fractions[lane] = self.offsets.past(start, axis, lane).1;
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
