use super::is_halving;
use crate::{
    DType, Result,
    device::{Buffer, Gpu},
    geometry::engine::{Sample, enough_blocks, team_size},
};
use kernels_gpu::geometry::{
    Divisor, MAX_SIDE, Teams,
    alpha::RGBA,
    downsample::{
        Blocks, SHORT_AREA,
        halve::{self, Halving, halve, halve_runs},
        large::{self, large_means, merge_parts},
        small::{self, SmallBlocks, small_means},
    },
    quad::RUN,
};
use std::ptr::null_mut;

const WARP: usize = 32;
/// The fewest pixels of a block that are worth a thread.
const LEAST_SHARE: usize = 8;
/// From this many rows in a block on, tiles of several blocks' height would be too few.
const SPLIT_HEIGHT: usize = 12;

pub fn downsample<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    blocks: &Blocks,
) -> Result<()> {
    if is_halving::<T>(blocks) && halve_slices(gpu, image, out, blocks)? {
        return Ok(());
    }
    let Some(job) = small_blocks(blocks) else { return large_blocks(gpu, image, out, blocks) };
    let grid = job.teams.threads().div_ceil(small::THREADS);
    // SAFETY: the buffers match `job`, whose tiles suit their teams.
    unsafe { gpu.launch(small_means::<T>(), grid, (image.as_ptr(), out.as_mut_ptr(), job)) }
}

/// The job of [`small_means`], if it takes these blocks.
fn small_blocks(blocks: &Blocks) -> Option<SmallBlocks> {
    let Blocks { input, output, factor, alpha } = *blocks;
    let block_row = factor[2] * input.interleaved;
    // The fewest blocks that make a multiple of four samples.
    let unit = 4 >> block_row.trailing_zeros().min(2);
    let is_aligned = input.row_len().is_multiple_of(4) && unit * block_row <= small::SPAN;
    let unit = if is_aligned { unit } else { 1 };
    let fits = block_row <= small::SPAN
        && blocks.area() <= SHORT_AREA
        && factor[0] * factor[1] <= small::MAX_COLUMN
        && input.sides[0].max(input.sides[1]).max(input.row_len()) <= MAX_SIDE
        && (!alpha || input.interleaved == RGBA);
    if !fits {
        return None;
    }
    let pixels = |team: usize| 4 * team / (unit * block_row) * unit;
    let across = |team: usize| output.sides[2].div_ceil(pixels(team));
    let least = (unit * block_row).div_ceil(4).max(if is_aligned { 1 } else { RUN as usize });
    let size = team_size(least, small::THREADS, across);
    let is_split = factor[1] >= SPLIT_HEIGHT;
    let tiles = [output.sides[1].div_ceil(if is_split { 1 } else { small::ROWS }), across(size)];
    Some(SmallBlocks {
        input: input.sides.map(|side| side as u32),
        factor: factor.map(|side| side as u32),
        depth: Divisor::new(output.sides[0]),
        output: [output.sides[1] as u32, output.sides[2] as u32],
        channels: Divisor::new(input.interleaved),
        tile_pixels: pixels(size) as u32,
        teams: Teams::new(size, output.planes() * output.sides[0], tiles)?,
        is_aligned,
        is_split,
        alpha,
    })
}

fn large_blocks<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    blocks: &Blocks,
) -> Result<()> {
    let (samples, area) = (blocks.output.samples(), blocks.area());
    // A team fills the GPU, and is at least a warp where its lanes can read along a row.
    let filling = (enough_blocks(gpu) * large::THREADS).div_ceil(samples);
    let least = if blocks.input.interleaved < WARP { WARP } else { 1 };
    let (mut left, mut bits) = (filling.max(least).min(area / LEAST_SHARE).max(1).ilog2(), [0; 3]);
    // Each thread is left one long line: a column, unless rows are longer even when a warp shares them.
    let [_, height, width] = blocks.factor;
    let (across, along) = if height * WARP >= width { (2, 1) } else { (1, 2) };
    for (axis, most) in [(2, WARP), (across, usize::MAX), (0, usize::MAX), (along, usize::MAX)] {
        let more = left.min(blocks.factor[axis].min(most).next_power_of_two().ilog2() - bits[axis]);
        (bits[axis], left) = (bits[axis] + more, left - more);
    }
    let team = 1 << bits.iter().sum::<u32>();
    let mut parts =
        (team > WARP).then(|| gpu.allocate::<u64>(2 * samples * team / WARP)).transpose()?;
    let (to, parts) = (out.as_mut_ptr(), parts.as_mut().map_or(null_mut(), Buffer::as_mut_ptr));
    let grid = |team: usize| (samples * team).div_ceil(large::THREADS);
    // SAFETY: the buffers match `blocks`, each sample has its team, and each warp of a larger one its part.
    unsafe {
        gpu.launch(large_means::<T>(), grid(team), (image.as_ptr(), to, parts, *blocks, bits))?;
        match team > WARP {
            true => gpu.launch(
                merge_parts::<T>(),
                grid(WARP),
                (parts.cast_const(), to, samples, team / WARP),
            ),
            false => Ok(()),
        }
    }
}

/// Halves the slices, unless they have too many samples to count.
fn halve_slices<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    Blocks { input, output, factor, .. }: &Blocks,
) -> Result<bool> {
    let (from, to) = (image.as_ptr(), out.as_mut_ptr());
    let [_, height, width] = input.sides;
    let by_runs = match (T::DTYPE, input.interleaved) {
        (DType::U8, 1) => Some((halve_runs::<1, 4>(), 16)),
        (DType::U8, 3) => Some((halve_runs::<3, 6>(), 8)),
        (DType::U8, 4) => Some((halve_runs::<4, 4>(), 4)),
        _ => None,
    };
    if let Some((kernel, pixels)) = by_runs
        && let (rows, runs) = (output.samples() / output.row_len(), width / (2 * pixels))
        && factor[1] == factor[2]
        && height.is_multiple_of(2)
        && width.is_multiple_of(2 * pixels)
        && rows * runs <= MAX_SIDE
    {
        let arguments = (from.cast(), to.cast(), rows as u32, Divisor::new(runs));
        // SAFETY: the buffers are aligned bytes in whole runs, and each output run has a thread.
        return unsafe { gpu.launch(kernel, (rows * runs).div_ceil(halve::THREADS), arguments) }
            .map(|()| true);
    }
    let counts = [output.sides[1].div_ceil(halve::ROWS), output.row_len()];
    let Some(columns) = Teams::new(1, output.planes() * output.sides[0], counts) else {
        return Ok(false);
    };
    let channels = Divisor::new(input.interleaved);
    let halves = [factor[1], factor[2]].map(usize::ilog2);
    let job = Halving { height: height as u32, width: width as u32, halves, channels, columns };
    let grid = columns.threads().div_ceil(halve::THREADS);
    // SAFETY: the buffers hold whole slices, and each column has its thread.
    unsafe { gpu.launch(halve::<T>(), grid, (from, to, job)) }.map(|()| true)
}
