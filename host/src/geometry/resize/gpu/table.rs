//! Tables of weights as the kernels take them.

use crate::{
    Result,
    device::{Buffer, Cpu, Gpu, zeroed},
    geometry::resize::{Pass, taps::Scaling},
};
use kernels_gpu::geometry::{
    Divisor,
    resize::{Slices, TableShape},
};
use std::sync::Arc;

/// A table on the GPU. It is held until its launch is queued.
pub type Table = Arc<Buffer<'static, u32>>;

/// A pass over y and x as its kernel takes it.
pub fn describe(
    pass: &Pass,
    tile_side: usize,
    [(down, down_table), (across, across_table)]: [(TableShape, Table); 2],
) -> (Slices, [Table; 2]) {
    let channels = Divisor::new(pass.input.interleaved);
    (Slices { down, across, channels, tile_side: tile_side as u32 }, [down_table, across_table])
}

/// How a table's weights are laid out.
#[derive(Clone, Copy)]
pub struct Form {
    /// Each output's are padded to a multiple of this.
    pub padding: usize,
    /// Those of so many outputs at a time are interleaved by tap.
    pub interleaved: usize,
}

impl Form {
    pub const PLAIN: Self = Self { padding: 1, interleaved: 1 };
}

pub fn upload(
    gpu: &Gpu,
    scaling: Scaling,
    Form { padding, interleaved }: Form,
) -> Result<(TableShape, Table)> {
    let Scaling { input, output, filter, lobe, taps, group } = scaling;
    let stride = taps.next_multiple_of(padding);
    let weights = output.next_multiple_of(interleaved) * stride;
    let key = [input, output, filter as usize, lobe, taps, group, stride, interleaved];
    let words = gpu.try_cached(&key, move || {
        let (table, mut words) = (scaling.table(&Cpu::default())?, zeroed(weights + output)?);
        for i in 0..output {
            let first = (i - i % interleaved) * stride + i % interleaved;
            let places = words[first..].iter_mut().step_by(interleaved);
            places.zip(table.of(i).1).for_each(|(word, weight)| *word = weight.to_bits());
        }
        words[weights..].copy_from_slice(&table.first);
        Ok(words)
    })?;
    let [slope, intercept, divisor] = scaling.line().map(i128::from);
    let line = [slope, intercept].map(|term| (term << 32).div_euclid(divisor) as i64);
    let fractions = scaling.line().map(|term| term as u32);
    let [taps, stride, input, output] = [taps, stride, input, output].map(|count| count as u32);
    Ok((TableShape { taps, stride, weights, input, output, line, fractions }, words))
}
