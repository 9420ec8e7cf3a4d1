use super::is_halving;
use crate::{
    DType, Result,
    device::{Buffer, Gpu},
    geometry::engine::Sample,
};
use kernels_gpu::geometry::{
    Divisor, MAX_SIDE, Tiles,
    downsample::{self, Blocks, block_means},
    halve::{Halving, ROWS, THREADS, halve, halve_runs},
};

pub fn downsample<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    blocks: &Blocks,
) -> Result<()> {
    let (Blocks { input, output, .. }, from, to) = (blocks, image.as_ptr(), out.as_mut_ptr());
    if !is_halving(blocks) {
        let grid = (output.samples() * blocks.team()).div_ceil(downsample::THREADS);
        // SAFETY: the buffers match `blocks`, and the grid has a team for each output sample.
        return unsafe { gpu.launch(block_means::<T>(), grid, (from, to, *blocks)) };
    }
    let [_, height, width] = input.sides;
    let by_runs = match (T::DTYPE, input.interleaved) {
        (DType::U8, 1) => Some((halve_runs::<1, 4>(), 16)),
        (DType::U8, 3) => Some((halve_runs::<3, 6>(), 8)),
        (DType::U8, 4) => Some((halve_runs::<4, 4>(), 4)),
        _ => None,
    };
    if let Some((kernel, pixels)) = by_runs
        && let (rows, runs) = (output.samples() / output.row_len(), width / (2 * pixels))
        && height.is_multiple_of(2)
        && width.is_multiple_of(2 * pixels)
        && rows * runs <= MAX_SIDE
    {
        let arguments = (from.cast(), to.cast(), rows as u32, Divisor::new(runs));
        // SAFETY: the buffers are aligned bytes in whole runs, and each output run has a thread.
        return unsafe { gpu.launch(kernel, (rows * runs).div_ceil(THREADS), arguments) };
    }
    let tiles = [output.sides[1].div_ceil(ROWS), output.row_len().div_ceil(THREADS)];
    let (channels, slices) = (Divisor::new(input.interleaved), output.planes() * output.sides[0]);
    let job =
        Halving { height: height as u32, width: width as u32, channels, tiles: Tiles::new(tiles) };
    // SAFETY: the buffers hold whole slices, and the grid has a block for each tile of each.
    unsafe { gpu.launch(halve::<T>(), slices * tiles[0] * tiles[1], (from, to, job)) }
}
