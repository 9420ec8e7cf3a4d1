//! How long each kind of pass takes.

use super::pass::{Method, Pass, Work};
use crate::geometry::cost::Nanos;

/// The CPU builds its tables on every call.
const NANOS_A_WEIGHT: f64 = 5.8;

impl Pass {
    /// The time for samples of so many `bytes`.
    pub fn nanos(&self, bytes: usize) -> Nanos {
        let [inputs, outputs] = [self.input, self.output].map(|layout| layout.samples() as f64);
        let moved = (self.input.samples() + self.output.samples()) * bytes;
        let (scalings @ [through, down, across], method) = match self.work {
            Work::Slices { through, down, across, method } => ([through, down, across], method),
            Work::Axis(axis, scaling) => {
                let (terms, weights) =
                    (outputs * scaling.taps as f64, scaling.output * scaling.taps);
                // Along x, the CPU has no lines to fill its vectors with.
                let sums = if axis == 2 { 4.0 * outputs + 1.5 * terms } else { 0.1 * terms };
                return Nanos::pass(moved, sums + NANOS_A_WEIGHT * weights as f64, 0.0005 * terms);
            }
        };
        let slices = (self.output.planes() * self.output.sides[0]) as f64;
        if self.work.only_picks() {
            let picked = slices * (down.input.min(down.output) * across.output) as f64;
            return Nanos::pass(moved, 0.3 * picked, 0.0007 * outputs);
        }
        let [input_row, output_row] =
            [self.input, self.output].map(|layout| layout.row_len() as f64);
        // The rows that are filtered across, and the samples that are filtered down.
        let (rows, columns) = match self.work.starts_across() {
            true => (slices * down.input as f64, outputs),
            false => (slices * down.output as f64, slices * down.output as f64 * input_row),
        };
        let through_terms = if self.work.covers(0) {
            inputs * (through.taps * through.output) as f64 / through.input as f64
        } else {
            0.0
        };
        let terms =
            through_terms + columns * down.taps as f64 + rows * output_row * across.taps as f64;
        let weights: usize = scalings.iter().map(|axis| axis.output * axis.taps).sum();
        let cpu = 0.048 * terms
            + 0.28 * rows * (input_row + output_row)
            + 8.0 * (rows + outputs / output_row)
            + 4.0 * through_terms / input_row
            + NANOS_A_WEIGHT * weights as f64;
        Nanos::pass(
            moved,
            cpu,
            terms * if method == Method::AcrossFirst { 0.00018 } else { 0.00033 },
        )
    }
}
