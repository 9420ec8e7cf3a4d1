mod boxes;
mod enlarge;
mod table;

use super::{
    pass::{AxisPass, Method, Pass, Work},
    taps::{MARGIN, Scaling},
};
use crate::{
    Result,
    device::{Buffer, Gpu},
    geometry::engine::{Sample, enough_blocks, team_size, teams},
};
use cuda_std::warp::WARP_SIZE;
use kernels_gpu::geometry::{
    quad::RUN,
    resize::{
        STRIP_ROWS,
        axis::{self, Lines},
        down_first::{self, BATCH, QUAD_RUN, SLACK, STRIPS, down_first},
        sparse::{self, sparse},
    },
};
use table::{Form, describe, upload};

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
        Work::Slices { through, down, across, method } => match method {
            Method::AcrossFirst => enlarge::images(gpu, image, out, pass, [down, across]),
            Method::DownFirst => shrink(gpu, image, out, pass, [down.grouped(STRIP_ROWS), across]),
            Method::Boxes if enlarge::volumes(gpu, image, out, pass, [through, down, across])? => {
                Ok(())
            }
            Method::Boxes => {
                boxes::resize(gpu, image, out, pass, [through, down.grouped(STRIP_ROWS), across])
            }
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
    let (shape, table) = upload(gpu, scaling, Form::PLAIN)?;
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
    let teams = teams(size, pass.slices(), tiles)?;
    let tables = [
        upload(gpu, down, Form { padding: 1, interleaved: STRIP_ROWS })?,
        upload(gpu, across, Form { padding: BATCH, interleaved: 1 })?,
    ];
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
        teams(size, pass.slices(), [down.output.div_ceil(sparse::ROWS), tiles_across(size)])?;
    let tables = [
        upload(gpu, down, Form { padding: 1, interleaved: sparse::ROWS })?,
        upload(gpu, across, Form::PLAIN)?,
    ];
    let (job, [down, across]) = describe(pass, sparse::ROWS, tables);
    let arguments = (image.as_ptr(), out.as_mut_ptr(), down.as_ptr(), across.as_ptr(), job, teams);
    // SAFETY: the buffers and tables match `job`, and each tile has a team.
    unsafe { gpu.launch(sparse::<T>(), teams.threads().div_ceil(sparse::THREADS), arguments) }
}
