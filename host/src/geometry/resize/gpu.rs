use super::{
    plan::{Pass, Work},
    taps::Scaling,
};
use crate::{
    DType, Result,
    device::{Buffer, Gpu, Grid, zeroed},
    geometry::engine::{Sample, enough_blocks},
};
use kernels_gpu::geometry::{
    Divisor, Tiles,
    chunk::{self, CHUNK, chunks_over},
    resize::{
        Slices, TableShape,
        across_first::{MAX_TILE_ROWS, Staging, across_first, tile_samples},
        axis::{self, Axis},
        down_first::{BATCH, MAX_SPAN, ROWS, STRIP_ROWS, down_first},
    },
};
use std::sync::Arc;

/// The shared memory that an enlarging block aims for, so that several fit on a multiprocessor.
const ENLARGING_BYTES: usize = 44 << 10;
/// With fewer rows, an enlarging block would spend its time on their overlap and on setting up.
const LEAST_TILE_ROWS: usize = 8;

pub fn resize<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
) -> Result<()> {
    match pass.work {
        Work::AcrossFirst { down, across } => enlarge(gpu, image, out, pass, [down, across]),
        Work::DownFirst { down, across } => {
            shrink(gpu, image, out, pass, [down.grouped(STRIP_ROWS), across])
        }
        Work::Axis(axis, scaling) => resize_axis(gpu, image, out, (pass.along(axis), scaling)),
    }
}

/// `O` is `I` or `f32`.
pub fn resize_axis<I: Sample, O: Sample>(
    gpu: &Gpu,
    image: &Buffer<I>,
    out: &mut Buffer<O>,
    (axis, scaling): (Axis, Scaling),
) -> Result<()> {
    let (shape, table) = upload(gpu, scaling, 1)?;
    let blocks = (axis.samples() * axis.team(scaling.taps)).div_ceil(axis::THREADS);
    let arguments = (image.as_ptr(), out.as_mut_ptr(), table.as_ptr(), shape, axis);
    // SAFETY: the buffers and the table match `axis`, and each output has its team.
    unsafe { gpu.launch(axis::resize_axis::<I, O>(), blocks, arguments) }
}

fn enlarge<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
    [down, across]: [Scaling; 2],
) -> Result<()> {
    // The other cases are rare or wait for memory, and do without a kernel for aligned rows.
    let aligned =
        pass.output.row_len().is_multiple_of(4) && down.taps < 6 && T::DTYPE != DType::U16;
    let kernel = match (down.taps, aligned) {
        (2, true) => across_first::<T, 2, true>(),
        (4, true) => across_first::<T, 4, true>(),
        (2, _) => across_first::<T, 2, false>(),
        (4, _) => across_first::<T, 4, false>(),
        _ => across_first::<T, 6, false>(),
    };
    let channels = pass.input.interleaved;
    let samples = tile_samples(size_of::<T>(), down.taps, aligned);
    let chunks =
        chunks_over(across.reach((samples + 4).div_ceil(channels) + 1) * channels * size_of::<T>());
    let pitch = chunk::pitch(chunks * CHUNK as usize, pass.input.row_len() * size_of::<T>());
    let tiles_across = (pass.output.row_len() + if aligned { 0 } else { 3 }).div_ceil(samples);

    // Where rows are not aligned, shorter tiles were faster on an H100.
    let most = if pass.output.row_len().is_multiple_of(4) { MAX_TILE_ROWS } else { 8 * down.taps };
    let filling =
        (pass.output.samples() / pass.output.row_len() * tiles_across).div_ceil(enough_blocks(gpu));
    let rows =
        filling.min(down.outputs_within(ENLARGING_BYTES / pitch)).clamp(LEAST_TILE_ROWS, most);
    let (grid, job, tables) =
        tiled(gpu, pass, [down, across], rows, [down.output.div_ceil(rows), tiles_across])?;
    let staging = Staging {
        chunks: Divisor::new(chunks),
        pitch: pitch as u32,
        samples: pass.input.samples(),
    };
    let arguments =
        (image.as_ptr(), out.as_mut_ptr(), tables[0].as_ptr(), tables[1].as_ptr(), job, staging);
    // SAFETY: the buffers and tables match `job`, and each tile has a block with room for its reach.
    unsafe { gpu.launch(kernel, grid.shared(down.reach(rows) * pitch + CHUNK as usize), arguments) }
}

fn shrink<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
    [down, across]: [Scaling; 2],
) -> Result<()> {
    let span = MAX_SPAN / pass.input.interleaved;
    // The second bound keeps blocks many where x is enlarged.
    let tiles_across = across.output.div_ceil(across.outputs_within(span).min(4 * span));
    let (pixels, tiles) =
        (across.output.div_ceil(tiles_across), [down.output.div_ceil(ROWS), tiles_across]);
    let (grid, job, tables) = tiled(gpu, pass, [down, across], pixels, tiles)?;
    let kernel = match pass.input.row_len().is_multiple_of(4) {
        true => down_first::<T, true>(),
        false => down_first::<T, false>(),
    };
    let arguments = (image.as_ptr(), out.as_mut_ptr(), tables[0].as_ptr(), tables[1].as_ptr(), job);
    // SAFETY: the buffers and tables match `job`, each tile has a block, and its reach is in the span.
    unsafe { gpu.launch(kernel, grid, arguments) }
}

/// A table on the GPU. It is held until its launch is queued.
type Table = Arc<Buffer<'static, u32>>;

/// The grid, description and tables of a pass over y and x with so many `tiles` a slice.
fn tiled(
    gpu: &Gpu,
    pass: &Pass,
    [down, across]: [Scaling; 2],
    tile_side: usize,
    tiles: [usize; 2],
) -> Result<(Grid, Slices, [Table; 2])> {
    let padding = if let Work::DownFirst { .. } = pass.work { BATCH } else { 1 };
    let ((down, down_table), (across, across_table)) =
        (upload(gpu, down, 1)?, upload(gpu, across, padding)?);
    let (channels, slices) =
        (Divisor::new(pass.input.interleaved), pass.input.planes() * pass.input.sides[0]);
    let job =
        Slices { down, across, channels, tile_side: tile_side as u32, tiles: Tiles::new(tiles) };
    Ok(((slices * tiles[0] * tiles[1]).into(), job, [down_table, across_table]))
}

/// The table of `scaling`, with the weights of each output padded to a multiple of `padding`.
fn upload(gpu: &Gpu, scaling: Scaling, padding: usize) -> Result<(TableShape, Table)> {
    let Scaling { input, output, filter, lobe, taps, group } = scaling;
    let stride = taps.next_multiple_of(padding);
    let weights = output.next_multiple_of(group) * stride;
    let words =
        gpu.try_cached(&[input, output, filter as usize, lobe, taps, group, stride], move || {
            let (table, mut words) = (scaling.table()?, zeroed(weights + output)?);
            for i in 0..output {
                let places =
                    words[(i - i % group) * stride + i % group..].iter_mut().step_by(group);
                places.zip(table.of(i).1).for_each(|(word, weight)| *word = weight.to_bits());
            }
            words[weights..].copy_from_slice(&table.first);
            Ok(words)
        })?;
    let [slope, intercept, divisor] = scaling.line().map(i128::from);
    let line = [slope, intercept].map(|term| (term << 32).div_euclid(divisor) as i64);
    let [taps, stride, input, output] = [taps, stride, input, output].map(|count| count as u32);
    Ok((TableShape { taps, stride, weights, input, output, line }, words))
}
