//! The positions of a stretch of pixels, and the weights of their taps.

use super::{LANES, Lanes};
use crate::vectorised;
use kernels_gpu::geometry::{
    filter::MAX_TAPS,
    warp::{Frame, Map, Position, sampler::Sampler},
};

pub struct Stretch {
    /// The spatial axes: the last two or all three of z, y and x.
    pub axes: std::ops::Range<usize>,
    /// The taps along each of them.
    pub taps: usize,
    /// The position along each axis.
    pub positions: [Lanes<Position>; 3],
    /// The weight of each tap, in array order.
    pub weights: Vec<Lanes<f32>>,
    terms: [[Lanes<f32>; MAX_TAPS]; 3],
}

impl Stretch {
    pub fn new(axes: usize, taps: usize) -> Self {
        let (positions, terms) = ([[Position(0); LANES]; 3], [[[0.0; LANES]; MAX_TAPS]; 3]);
        Self {
            axes: 3 - axes..3,
            taps,
            positions,
            weights: vec![[0.0; LANES]; taps.pow(axes as u32)],
            terms,
        }
    }

    /// Moves to the stretch that starts at the output pixel `start`.
    pub fn locate(&mut self, frame: &Frame, map: &Map, start: [u32; 3]) {
        vectorised!(|_| {
            for axis in self.axes.clone() {
                let positions = &mut self.positions[axis];
                if frame.far {
                    for (x, position) in (start[2]..).zip(positions) {
                        *position = map.position::<3>(frame, axis, [start[0], start[1], x]);
                    }
                } else {
                    let (first, step) = (map.position::<3>(frame, axis, start), map.step(axis, 2));
                    for lane in 0..LANES {
                        positions[lane] = first.advance(step, lane as u32);
                    }
                }
            }
        });
    }

    /// Sets the weights for the present positions.
    pub fn weigh<S: Sampler>(&mut self) {
        let Self { axes, positions, weights, terms, .. } = self;
        vectorised!(|_| {
            terms[0][0] = [S::NEUTRAL; LANES];
            for axis in axes.clone() {
                let (positions, terms) = (&positions[axis], &mut terms[axis]);
                for lane in 0..LANES {
                    let along = S::terms(positions[lane].fraction());
                    for tap in 0..S::TAPS {
                        terms[tap][lane] = along[tap];
                    }
                }
            }
            let mut totals = [0.0; LANES];
            for (tap, weights) in weights.iter_mut().enumerate() {
                let (z, y, x) = (
                    &terms[0][tap / S::TAPS / S::TAPS],
                    &terms[1][tap / S::TAPS % S::TAPS],
                    &terms[2][tap % S::TAPS],
                );
                for lane in 0..LANES {
                    weights[lane] = S::weight([z[lane], y[lane], x[lane]]);
                    totals[lane] += weights[lane];
                }
            }
            if !S::SUMS_TO_ONE {
                for weights in weights.iter_mut() {
                    for lane in 0..LANES {
                        weights[lane] *= S::scale(totals[lane]);
                    }
                }
            }
        });
    }
}
