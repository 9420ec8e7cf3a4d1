//! Chooses the tiles of the kernels that filter across and then down.

use super::table::{Form, describe, upload};
use crate::{
    DType, Result,
    device::{Buffer, Gpu, Grid},
    geometry::{
        engine::{Sample, enough_blocks},
        resize::{Pass, pass::LEAST_ENLARGED_ROW, taps::Scaling},
    },
};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::geometry::{
    Divisor, Layout, MAX_SIDE, Tiles,
    chunk::{self, CHUNK, chunks_over},
    resize::{
        TableShape,
        across_first::{
            MAX_CHANNELS, MAX_TILE_ROWS, MAX_WARPS, Planes, Staging, across_first, slices_first,
            warp_samples,
        },
    },
};

/// The shared memory that a block aims for, so that several fit on a multiprocessor.
const ENLARGING_BYTES: usize = 44 << 10;
/// With fewer rows, a block would spend its time on their overlap and on setting up.
const LEAST_TILE_ROWS: usize = 8;

pub fn images<T: Sample>(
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
    let tiling = Tiling::new::<T>(gpu, pass, down, aligned, |pixels| across.reach(pixels));
    kernel.threads = tiling.threads;
    let tables = [upload(gpu, down, Form::PLAIN)?, upload(gpu, across, Form::PLAIN)?];
    let (job, [down, across]) = describe(pass, tiling.rows, tables);
    let arguments =
        (image.as_ptr(), out.as_mut_ptr(), down.as_ptr(), across.as_ptr(), job, tiling.staging);
    // SAFETY: the buffers and tables match `job`, and each tile has a block with room for its reach.
    unsafe { gpu.launch(kernel, tiling.grid(), arguments) }
}

/// Enlarges volumes of integers by up to two taps each way, unless their rows are too long. Says
/// whether it did.
pub fn volumes<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
    scalings: [Scaling; 3],
) -> Result<bool> {
    let flat = |layout @ Layout { sides: [z, y, x], .. }| Layout { sides: [1, z, y * x], ..layout };
    let pass = &Pass { input: flat(pass.input), output: flat(pass.output), ..*pass };
    let suits = T::IS_INTEGER
        && scalings.iter().all(|axis| axis.taps <= 2 && (2..=axis.output).contains(&axis.input))
        && pass.input.interleaved <= MAX_CHANNELS
        && (LEAST_ENLARGED_ROW..=MAX_SIDE).contains(&pass.output.row_len());
    if !suits {
        return Ok(false);
    }
    let [through, down, across] = scalings.map(|axis| Scaling { taps: 2, ..axis });
    let rows = |pixels: usize| {
        (pixels.div_ceil(across.output) * down.input).div_ceil(down.output) + down.taps
    };
    let tiling = Tiling::new::<T>(gpu, pass, through, false, |pixels| {
        rows(pixels).min(down.input) * across.input
    });
    if tiling.shared > ENLARGING_BYTES + ENLARGING_BYTES / 4 {
        return Ok(false);
    }
    let mut kernel = slices_first::<T>();
    kernel.threads = tiling.threads;
    let (width, (down_shape, down)) =
        (Divisor::new(across.output), upload(gpu, down, Form::PLAIN)?);
    let (across_shape, across) = upload(gpu, across, Form::PLAIN)?;
    let [input, output] = [pass.input, pass.output].map(|layout| layout.sides[2] as u32);
    let tables = [
        upload(gpu, through, Form::PLAIN)?,
        (TableShape { input, output, ..across_shape }, across),
    ];
    let (job, [through, across]) = describe(pass, tiling.rows, tables);
    let planes = Planes { tables: [down_shape, across_shape], width, copy: tiling.staging };
    let [through, down, across] = [&through, &down, &across].map(|table| table.as_ptr());
    let arguments = (image.as_ptr(), out.as_mut_ptr(), through, down, across, job, planes);
    // SAFETY: the buffers and tables match `job`, and each tile has a block with room for its reach.
    unsafe { gpu.launch(kernel, tiling.grid(), arguments) }.map(|()| true)
}

struct Tiling {
    threads: u32,
    /// The output rows of a tile.
    rows: usize,
    blocks: usize,
    /// The bytes of a tile's copy of its input.
    shared: usize,
    staging: Staging,
}

impl Tiling {
    /// `reach` gives the most input pixels behind so many of an output row.
    fn new<T: Sample>(
        gpu: &Gpu,
        pass: &Pass,
        down: Scaling,
        aligned: bool,
        reach: impl Fn(usize) -> usize,
    ) -> Self {
        let channels = pass.input.interleaved;
        let warp_samples = warp_samples(size_of::<T>(), down.taps, aligned);
        let warps_across =
            (pass.output.row_len() + if aligned { 0 } else { 3 }).div_ceil(warp_samples);
        // Of the sizes of block that leave the fewest warps idle, the first was the fastest on an H100.
        let warps = [4, 5, MAX_WARPS, 3]
            .into_iter()
            .min_by_key(|&warps| warps_across.next_multiple_of(warps) * 16 / warps_across);
        let warps = warps.unwrap_or(MAX_WARPS);
        let (samples, tiles_across) = (warps * warp_samples, warps_across.div_ceil(warps));
        let chunks =
            chunks_over(reach((samples + 4).div_ceil(channels) + 1) * channels * size_of::<T>());
        let pitch = chunk::pitch(chunks * CHUNK as usize, pass.input.row_len() * size_of::<T>());

        // In volumes, and where rows are not aligned, shorter tiles were faster on an H100.
        let most = match pass.output.row_len().is_multiple_of(4) {
            _ if pass.work.covers(0) => 16,
            true => MAX_TILE_ROWS,
            false if T::DTYPE != DType::U8 && down.taps == 2 => 16,
            false => 28,
        };
        let filling = (pass.output.samples() / pass.output.row_len() * tiles_across)
            .div_ceil(enough_blocks(gpu));
        let rows =
            filling.min(down.outputs_within(ENLARGING_BYTES / pitch)).clamp(LEAST_TILE_ROWS, most);
        let tiles = [down.output.div_ceil(rows), tiles_across];
        Self {
            threads: warps as u32 * WARP_SIZE,
            rows,
            blocks: pass.slices() * tiles[0] * tiles[1],
            shared: down.reach(rows) * pitch + CHUNK as usize,
            staging: Staging {
                tiles: Tiles::new(tiles),
                chunks: Divisor::new(chunks),
                pitch: pitch as u32,
                samples: pass.input.samples(),
            },
        }
    }

    fn grid(&self) -> Grid {
        Grid::from(self.blocks).shared(self.shared)
    }
}
