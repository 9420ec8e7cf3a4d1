//! Shares out the strips of volumes and narrow images.

use super::table::{Form, describe, upload};
use crate::{
    DType, Result,
    device::{Buffer, Gpu, Grid},
    geometry::{
        engine::{Sample, enough_blocks, teams},
        resize::{Pass, taps::Scaling},
    },
};
use kernels_gpu::geometry::{
    Divisor, Tiles,
    resize::{
        STRIP_ROWS,
        boxes::{self, Boxes, Column, TOGETHER, boxes, padded},
        down_first::SLACK,
    },
};

/// The most input columns across a box.
const BOX_COLUMNS: usize = 256;
/// The shared memory that its strips may take. More would leave too little cache for the tables.
const BOX_BYTES: usize = 24 << 10;

pub fn resize<T: Sample>(
    gpu: &Gpu,
    image: &Buffer<T>,
    out: &mut Buffer<T>,
    pass: &Pass,
    [through, down, across]: [Scaling; 3],
) -> Result<()> {
    let (channels, row_len) = (pass.input.interleaved, pass.input.row_len());
    let most = match row_len <= BOX_COLUMNS {
        true => across.output,
        false => across.outputs_within((BOX_COLUMNS - SLACK) / channels),
    };
    // The bound keeps blocks many where x is enlarged.
    let tiles_across = across.output.div_ceil(most.min(4 * BOX_COLUMNS / channels));
    let pixels = across.output.div_ceil(tiles_across);
    let quads = (across.reach(pixels) * channels + SLACK).min(row_len).div_ceil(4);
    let strip_bytes = padded(4 * quads as u32) as usize * size_of::<Column>();

    let volumes = pass.slices() / through.input;
    let stack = [through.output, down.output.div_ceil(STRIP_ROWS)];
    let all_strips = teams(1, volumes, stack)?.threads();
    let filling = all_strips * tiles_across / (2 * enough_blocks(gpu));
    let strips = filling.max(boxes::THREADS / quads).min(BOX_BYTES / strip_bytes);
    let strips = if strips > TOGETHER { strips - strips % TOGETHER } else { strips };
    let strips = strips.clamp(1, boxes::THREADS);

    let (through, through_table) = upload(gpu, through, Form::PLAIN)?;
    let tables = [
        upload(gpu, down, Form { padding: boxes::BATCH, interleaved: STRIP_ROWS })?,
        upload(gpu, across, Form { padding: boxes::PAIR, interleaved: 1 })?,
    ];
    let (job, [down, across]) = describe(pass, pixels, tables);
    let kernel = match row_len.is_multiple_of(4) && T::DTYPE != DType::U16 {
        true => boxes::<T, true>(),
        false => boxes::<T, false>(),
    };
    let shares = Boxes {
        through,
        stack: Tiles::new(stack),
        all_strips: all_strips as u32,
        strips: strips as u32,
        across: Divisor::new(tiles_across),
        quads: Divisor::new(quads),
        samples: Divisor::new(pixels * channels),
        len: pass.input.samples(),
    };
    let grid = Grid::from(all_strips.div_ceil(strips) * tiles_across)
        .shared(strips.next_multiple_of(TOGETHER) * strip_bytes);
    let [through, down, across] = [&through_table, &down, &across].map(|table| table.as_ptr());
    let arguments = (image.as_ptr(), out.as_mut_ptr(), through, down, across, job, shares);
    // SAFETY: the buffers and tables match the job, and each box has a block with room for its reach.
    unsafe { gpu.launch(kernel, grid, arguments) }
}
