//! Inputs that behave as real data does.

use anyhow::Result;
use ndarray::ArrayD;
use oxel::{
    Device, Element, Operation,
    array::{Pixel, Source},
    device::Cpu,
    noise::AddNoise,
};

/// Smooth shading, the edges of its level sets and noise, from 0 to the type's white.
pub fn photo<T: Element + Pixel>(shape: &[usize], seed: u64) -> Result<ArrayD<T>> {
    let waves = |axis: usize| -> Vec<[f32; 3]> {
        let phase = (seed * 7 + axis as u64 * 3) as f32;
        (0..shape[axis])
            .map(|i| {
                [0.011, 0.047, 0.23].map(|rate| (rate * i as f32 + phase * (1.0 + rate)).sin())
            })
            .collect()
    };
    let tables: Vec<_> = (0..shape.len()).map(waves).collect();
    let (across, outer) = tables.split_last().expect("at least one axis");
    let mut values = oxel::device::zeroed::<f32>(shape.iter().product())?;
    let rows_a_task = (1_usize << 16).div_ceil(across.len());
    Cpu::default().for_each(
        values.chunks_mut(rows_a_task * across.len()).enumerate(),
        |(task, rows)| {
            for (index, row) in rows.chunks_mut(across.len()).enumerate() {
                let (mut index, mut gains) = (task * rows_a_task + index, [1.6, 0.8, 0.4]);
                for table in outer.iter().rev() {
                    gains =
                        std::array::from_fn(|k| gains[k] * (table[index % table.len()][k] + 0.3));
                    index /= table.len();
                }
                for (value, wave) in row.iter_mut().zip(across) {
                    let shade = gains[0] * wave[0] + gains[1] * wave[1] + gains[2] * wave[2];
                    *value = T::WHITE
                        * (0.5 + 0.08 * shade + 0.05 * (shade as i32) as f32).clamp(0.1, 0.9);
                }
            }
        },
    )?;
    let noisy = AddNoise::new(0.03 * T::WHITE)
        .seed(seed)
        .run(&Device::cpu(), &ArrayD::from_shape_vec(shape, values)?)?;
    Ok(Source::from(&noisy).to_array()?)
}
