use super::is_halving;
use crate::{
    Result,
    device::{Buffer, Gpu},
    geometry::engine::Sample,
};
use kernels_gpu::geometry::downsample::{Blocks, HALVE_ROWS, Halving, THREADS, block_means, halve};

pub fn downsample<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    blocks: &Blocks,
) -> Result<()> {
    let Blocks { input, output, .. } = blocks;
    if !is_halving(blocks) {
        let grid = (output.samples() * blocks.team()).div_ceil(THREADS);
        // SAFETY: the buffers match `blocks`, and the grid has a team for each output sample.
        return unsafe {
            gpu.launch(block_means::<T>(), grid, (image.as_ptr(), out.as_mut_ptr(), *blocks))
        };
    }
    let tiles = [output.sides[1].div_ceil(HALVE_ROWS), output.row_len().div_ceil(THREADS)];
    let [height, width, channels] =
        [input.sides[1], input.sides[2], input.interleaved].map(|count| count as u32);
    let job = Halving { height, width, channels, tiles: tiles.map(|count| count as u32) };
    let grid = output.planes() * output.sides[0] * tiles[0] * tiles[1];
    // SAFETY: the buffers hold whole slices, and the grid has a block for each tile of each.
    unsafe { gpu.launch(halve::<T>(), grid, (image.as_ptr(), out.as_mut_ptr(), job)) }
}
