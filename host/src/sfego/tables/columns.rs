//! The tables of the integral pass.

use super::{Offset, length, neighbours};
use crate::sfego::scale::MOST_RADIUS;
use kernels_gpu::sfego::integral::{Column, Weight};
use std::{collections::BTreeMap, sync::OnceLock};

/// A disc or ball as columns along y, one of each pair of opposites.
pub struct Columns {
    pub columns: Vec<Column>,
    pub weights: Vec<[Weight; 2]>,
}

impl Columns {
    pub fn of(rank: usize, radius: usize) -> &'static Self {
        static ALL: [[OnceLock<Columns>; MOST_RADIUS[0]]; 2] =
            [const { [const { OnceLock::new() }; _] }; _];
        ALL[rank - 2][radius - 1].get_or_init(|| Self::new(rank, radius))
    }

    fn new(rank: usize, radius: usize) -> Self {
        let offsets = neighbours(rank, radius);
        // Offsets rise along y, so each column is left with its last.
        let reaches: BTreeMap<_, _> = offsets.iter().map(|&[z, y, x]| ((z, x), y)).collect();
        let weight = |offset @ [z, y, x]: Offset| {
            // The centre column is its own opposite, and so is summed twice.
            let share = if (z, x) == (0, 0) { 0.5 } else { 1.0 };
            let scale = -share / (offsets.len() as f64 * length(offset).max(1.0));
            [(f64::from(y) * scale) as f32, scale as f32]
        };
        let (mut columns, mut weights) = (Vec::new(), Vec::new());
        for (&(z, x), &reach) in reaches.range((0, 0)..) {
            columns.push(Column { z, x, reach, first_pair: weights.len() as u32 });
            let pair = |y| [weight([z, y - 1, x]), weight([z, y, x])];
            weights.extend((-reach..=reach).step_by(2).map(pair));
        }

        Self { columns, weights }
    }

    /// The weights of `column`, from the top down.
    pub fn weights_of(&self, column: &Column) -> &[Weight] {
        &self.weights[column.first_pair as usize..][..=column.reach as usize].as_flattened()[1..]
    }
}
