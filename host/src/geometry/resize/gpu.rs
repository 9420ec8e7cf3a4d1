use super::{
    pass::{AxisPass, Method, Pass, Work},
    taps::{MARGIN, Scaling},
};
use crate::{
    DType, Result,
    device::{Buffer, Gpu, Grid, zeroed},
    geometry::engine::{Sample, enough_blocks, team_size, teams},
};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::geometry::{
    Divisor, Tiles,
    chunk::{self, CHUNK, chunks_over},
    quad::RUN,
    resize::{
        Slices, TableShape,
        across_first::{MAX_TILE_ROWS, MAX_WARPS, Staging, across_first, warp_samples},
        axis::{self, Lines},
        down_first::{self, BATCH, QUAD_RUN, SLACK, STRIP_ROWS, STRIPS, down_first},
        sparse::{self, sparse},
    },
};
use std::sync::Arc;

/// The shared memory that an enlarging block aims for, so that several fit on a multiprocessor.
const ENLARGING_BYTES: usize = 44 << 10;
/// With fewer rows, an enlarging block would spend its time on their overlap and on setting up.
const LEAST_TILE_ROWS: usize = 8;
/// Up to this reduction, one thread adds up all of an output's taps, in the CPU's order.
const UNSHARED_RATIO: usize = 10;
/// The most outputs along an axis that a thread makes in turn.
const MOST_LINES: usize = 8;
/// The fewest taps that are worth a thread.
const LEAST_SHARE: usize = 8;

pub fn resize<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
) -> Result<()> {
    match pass.work {
        Work::Slices { down, across, method } => match method {
            Method::AcrossFirst => enlarge(gpu, image, out, pass, [down, across]),
            Method::DownFirst => shrink(gpu, image, out, pass, [down.grouped(STRIP_ROWS), across]),
            Method::Sparse => pick(gpu, image, out, pass, [down, across]),
        },
        Work::Axis(axis, scaling) => {
            resize_axis(gpu, image, out, &AxisPass::new(&pass.input, axis, scaling))
        }
    }
}

/// `I` and `O` are the same, or one is `f32`.
pub fn resize_axis<I: Sample, O: Sample>(
    gpu: &Gpu,
    image: &Buffer<I>,
    out: &mut Buffer<O>,
    &AxisPass { outer, scaling, inner, alpha }: &AxisPass,
) -> Result<()> {
    let quads = inner.div_ceil(4);
    // Taps are shared where there would be too few threads, or their loads would lie far apart.
    let least_lanes = quads.next_power_of_two().min(8);
    let (threads, enough) = (outer * scaling.output * quads, enough_blocks(gpu) * axis::THREADS);
    let turns = match scaling.input > UNSHARED_RATIO * scaling.output {
        true => enough
            .div_ceil(threads)
            .max(WARP_SIZE as usize / quads)
            .min(scaling.taps / LEAST_SHARE)
            .next_power_of_two(),
        false => 1,
    };
    let turns = turns.min(axis::THREADS / least_lanes);
    let lanes = team_size(least_lanes, axis::THREADS / turns, |lanes| quads.div_ceil(lanes));
    // Neighbouring teams must take neighbouring lines where those are short.
    let height =
        if turns == 1 && lanes >= 8 { (threads / (2 * enough)).clamp(1, MOST_LINES) } else { 1 };
    let teams =
        teams(lanes * turns, outer, [scaling.output.div_ceil(height), quads.div_ceil(lanes)])?;
    let (shape, table) = upload(gpu, scaling, 1, 1)?;
    let lines = Lines {
        table: shape,
        inner,
        teams,
        height: height as u32,
        lane_bits: lanes.ilog2(),
        alpha,
    };
    let (blocks, arguments) = (
        teams.threads().div_ceil(axis::THREADS),
        (image.as_ptr(), out.as_mut_ptr(), table.as_ptr(), lines),
    );
    // SAFETY: the buffers and the table match `lines`, and each tile has its team.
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
    let mut kernel = match (down.taps, aligned) {
        (2, true) => across_first::<T, 2, true>(),
        (4, true) => across_first::<T, 4, true>(),
        (2, _) => across_first::<T, 2, false>(),
        (4, _) => across_first::<T, 4, false>(),
        _ => across_first::<T, 6, false>(),
    };
    let channels = pass.input.interleaved;
    let warp_samples = warp_samples(size_of::<T>(), down.taps, aligned);
    let warps_across = (pass.output.row_len() + if aligned { 0 } else { 3 }).div_ceil(warp_samples);
    // Of the sizes of block that leave the fewest warps idle, the first was the fastest on an H100.
    let warps = [4, 5, MAX_WARPS, 3]
        .into_iter()
        .min_by_key(|&warps| warps_across.next_multiple_of(warps) * 16 / warps_across);
    let warps = warps.unwrap_or(MAX_WARPS);
    let (samples, tiles_across) = (warps * warp_samples, warps_across.div_ceil(warps));
    kernel.threads = warps as u32 * WARP_SIZE;
    let chunks =
        chunks_over(across.reach((samples + 4).div_ceil(channels) + 1) * channels * size_of::<T>());
    let pitch = chunk::pitch(chunks * CHUNK as usize, pass.input.row_len() * size_of::<T>());

    // Where rows are not aligned, shorter tiles were faster on an H100.
    let most = match pass.output.row_len().is_multiple_of(4) {
        true => MAX_TILE_ROWS,
        false if T::DTYPE != DType::U8 && down.taps == 2 => 16,
        false => 28,
    };
    let filling =
        (pass.output.samples() / pass.output.row_len() * tiles_across).div_ceil(enough_blocks(gpu));
    let rows =
        filling.min(down.outputs_within(ENLARGING_BYTES / pitch)).clamp(LEAST_TILE_ROWS, most);
    let tiles = [down.output.div_ceil(rows), tiles_across];
    let (job, tables) =
        describe(pass, rows, [upload(gpu, down, 1, 1)?, upload(gpu, across, 1, 1)?]);
    let grid = Grid::from(slices(pass) * tiles[0] * tiles[1]);
    let staging = Staging {
        tiles: Tiles::new(tiles),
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
    let (channels, aligned) = (pass.input.interleaved, pass.input.row_len().is_multiple_of(4));
    let kernel = match (aligned, pass.alpha) {
        (_, true) => down_first::<T, true, true>(),
        (true, _) => down_first::<T, true, false>(),
        _ => down_first::<T, false, false>(),
    };
    let (quads, block) = (down_first::quads(size_of::<T>(), aligned), kernel.threads as usize);
    let tiles_across = |team: usize| {
        let columns = 4 * quads * team / STRIPS;
        let span = (columns - SLACK) / channels;
        let most = if pass.input.row_len() <= columns {
            across.output
        } else {
            across.outputs_within(span)
        };
        // The bound keeps blocks many where x is enlarged.
        across.output.div_ceil(most.min(4 * columns / channels))
    };
    let one_pixel = ((across.taps + MARGIN) * channels + SLACK).min(pass.input.row_len());
    let least = down.taps.max(one_pixel.div_ceil(4)).div_ceil(quads);
    let least = least.max(BATCH).max(if aligned { QUAD_RUN } else { RUN } as usize);
    let size = team_size(STRIPS * least, block, tiles_across);
    let pixels = across.output.div_ceil(tiles_across(size));
    let tiles = [down.output.div_ceil(down_first::ROWS), across.output.div_ceil(pixels)];
    let teams = teams(size, slices(pass), tiles)?;
    let tables = [upload(gpu, down, 1, STRIP_ROWS)?, upload(gpu, across, BATCH, 1)?];
    let (job, [down, across]) = describe(pass, pixels, tables);
    let arguments = (image.as_ptr(), out.as_mut_ptr(), down.as_ptr(), across.as_ptr(), job, teams);
    // SAFETY: the buffers and tables match `job`, and each tile has a team whose span holds its reach.
    unsafe { gpu.launch(kernel, teams.threads().div_ceil(block), arguments) }
}

fn pick<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
    [down, across]: [Scaling; 2],
) -> Result<()> {
    let tiles_across = |team: usize| pass.output.row_len().div_ceil(team);
    let size = team_size(1, sparse::THREADS, tiles_across);
    let teams =
        teams(size, slices(pass), [down.output.div_ceil(sparse::ROWS), tiles_across(size)])?;
    let tables = [upload(gpu, down, 1, sparse::ROWS)?, upload(gpu, across, 1, 1)?];
    let (job, [down, across]) = describe(pass, sparse::ROWS, tables);
    let arguments = (image.as_ptr(), out.as_mut_ptr(), down.as_ptr(), across.as_ptr(), job, teams);
    // SAFETY: the buffers and tables match `job`, and each tile has a team.
    unsafe { gpu.launch(sparse::<T>(), teams.threads().div_ceil(sparse::THREADS), arguments) }
}

fn slices(pass: &Pass) -> usize {
    pass.input.planes() * pass.input.sides[0]
}

/// A table on the GPU. It is held until its launch is queued.
type Table = Arc<Buffer<'static, u32>>;

/// A pass over y and x as its kernel takes it.
fn describe(
    pass: &Pass,
    tile_side: usize,
    [(down, down_table), (across, across_table)]: [(TableShape, Table); 2],
) -> (Slices, [Table; 2]) {
    let channels = Divisor::new(pass.input.interleaved);
    (Slices { down, across, channels, tile_side: tile_side as u32 }, [down_table, across_table])
}

/// The table of `scaling`, with the weights of each output padded to a multiple of `padding`, and
/// those of `interleaved` outputs at a time interleaved by tap.
fn upload(
    gpu: &Gpu,
    scaling: Scaling,
    padding: usize,
    interleaved: usize,
) -> Result<(TableShape, Table)> {
    let Scaling { input, output, filter, lobe, taps, group } = scaling;
    let stride = taps.next_multiple_of(padding);
    let weights = output.next_multiple_of(interleaved) * stride;
    let key = [input, output, filter as usize, lobe, taps, group, stride, interleaved];
    let words = gpu.try_cached(&key, move || {
        let (table, mut words) = (scaling.table()?, zeroed(weights + output)?);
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
