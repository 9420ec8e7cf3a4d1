use super::{
    plan::{Pass, Work},
    taps::Scaling,
};
use crate::{
    Result,
    device::{Buffer, Gpu},
    geometry::engine::Sample,
};
use kernels_gpu::geometry::resize::{
    Slices, TableShape,
    across_first::{MAX_TILE_ROWS, TILE_SAMPLES, across_first},
    axis::{self, resize_axis},
    down_first::{MAX_SPAN, ROWS, down_first},
};
use std::sync::Arc;

/// Fewer blocks than this for each multiprocessor make smaller tiles worth their overlap.
const LEAST_BLOCKS: usize = 4;

pub fn resize<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
) -> Result<()> {
    let (slices, channels) = (pass.input.planes() * pass.input.sides[0], pass.input.interleaved);
    let (kernel, scalings, tile_side, tiles) = match pass.work {
        Work::Axis(axis, scaling) => {
            let (axis, (shape, table)) = (pass.along(axis), upload(gpu, scaling)?);
            let blocks = (axis.samples() * axis.team(scaling.taps)).div_ceil(axis::THREADS);
            // SAFETY: the buffers and the table match `axis`, and the grid has a team for each output.
            return unsafe {
                gpu.launch(
                    resize_axis::<T>(),
                    blocks,
                    (image.as_ptr(), out.as_mut_ptr(), table.as_ptr(), shape, axis),
                )
            };
        }
        Work::AcrossFirst { down, across } => {
            let kernel = match down.taps {
                2 => across_first::<T, 2>(),
                4 => across_first::<T, 4>(),
                _ => across_first::<T, 6>(),
            };
            let tiles_across = pass.output.row_len().div_ceil(TILE_SAMPLES);
            let wanted = LEAST_BLOCKS * gpu.properties().multiprocessors;
            let rows = (slices * tiles_across * down.output / wanted).clamp(4, MAX_TILE_ROWS);
            (kernel, [down, across], rows, [down.output.div_ceil(rows), tiles_across])
        }
        Work::DownFirst { down, across } => {
            let spare = (MAX_SPAN / channels - across.taps) * across.output.min(4 * across.input);
            let tiles_across = across.output.div_ceil(spare / across.input + 1);
            let tiles = [down.output.div_ceil(ROWS), tiles_across];
            (
                down_first::<T>(),
                [down.grouped(ROWS), across],
                across.output.div_ceil(tiles_across),
                tiles,
            )
        }
    };
    let ((down, down_table), (across, across_table)) =
        (upload(gpu, scalings[0])?, upload(gpu, scalings[1])?);
    let job = Slices {
        down,
        across,
        input: scalings.map(|scaling| scaling.input as u32),
        output: scalings.map(|scaling| scaling.output as u32),
        channels: channels as u32,
        tile_side: tile_side as u32,
        tiles: tiles.map(|count| count as u32),
    };
    // SAFETY: the buffers and tables match `job`, the plan has checked the kernel's limits, and the
    // grid has a block for each tile of each slice.
    unsafe {
        gpu.launch(
            kernel,
            slices * tiles[0] * tiles[1],
            (image.as_ptr(), out.as_mut_ptr(), down_table.as_ptr(), across_table.as_ptr(), job),
        )
    }
}

/// The table of `scaling` on `gpu`.
fn upload(gpu: &Gpu, scaling: Scaling) -> Result<(TableShape, Arc<Buffer<'static, u32>>)> {
    let Scaling { input, output, filter, lobe, taps, group } = scaling;
    let stride = output.next_multiple_of(group);
    let words = gpu.cached(&[input, output, filter as usize, lobe, taps, group], move || {
        let (table, mut words) = (scaling.table(), vec![0; taps * stride + output]);
        for (index, weight) in table.weights.iter().enumerate() {
            words[index % taps * stride + index / taps] = weight.to_bits();
        }
        words[taps * stride..].copy_from_slice(&table.first);
        words
    })?;

    Ok((TableShape { taps: taps as u32, stride: stride as u32 }, words))
}
