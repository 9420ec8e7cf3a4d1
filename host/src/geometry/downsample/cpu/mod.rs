mod columns;
mod halve;

use super::is_halving;
use crate::{
    Result,
    device::Cpu,
    geometry::{
        engine::Sample,
        pieces::{Piece, as_rows, cut, pieces, rows_of},
    },
};
use columns::{MAX_COLUMNS, Sums};
use kernels_gpu::geometry::{
    Sum,
    downsample::{Blocks, SHORT_AREA},
};
use ndarray::{ArrayViewMut2, Axis};

/// The input samples that a task reads, unless one output row needs more.
const SAMPLES_A_TASK: usize = 1 << 17;

/// The ways to a block's mean, fastest first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Halving,
    ByColumns,
    BySamples,
}

impl Method {
    fn of(blocks: &Blocks) -> Self {
        if is_halving(blocks) && halve::takes(&blocks.input) {
            Self::Halving
        } else if blocks.area() <= SHORT_AREA
            && blocks.factor[2] * blocks.input.interleaved <= MAX_COLUMNS
        {
            Self::ByColumns
        } else {
            Self::BySamples
        }
    }
}

/// The time on one core, beside that for memory.
pub fn nanos<T: Sample>(blocks: &Blocks) -> f64 {
    let [inputs, outputs] = [blocks.input, blocks.output].map(|layout| layout.samples() as f64);
    let (rows, channels) = (outputs / blocks.output.row_len() as f64, blocks.output.interleaved);
    match Method::of(blocks) {
        Method::Halving => 6.0 * rows + 0.08 * outputs * (channels - 1).min(1) as f64,
        Method::ByColumns => {
            let colours = if channels > 1 { 2.9 * outputs / channels as f64 } else { 0.0 };
            let means = if size_of::<T>() == 1 { 0.31 } else { 1.7 } * outputs;
            9.7 * rows + colours + means + if blocks.alpha { 0.12 * inputs } else { 0.0 }
        }
        Method::BySamples => 0.67 * inputs,
    }
}

pub fn downsample<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], blocks: &Blocks) -> Result<()> {
    let (method, channels) = (Method::of(blocks), blocks.output.interleaved);
    let rows =
        SAMPLES_A_TASK.div_ceil(blocks.input.row_len() * blocks.factor[0] * blocks.factor[1]);
    let samples = (MAX_COLUMNS / (blocks.factor[2] * channels)).max(1) * channels;
    let tasks = pieces(cpu, as_rows(out, blocks.output.row_len()), [rows, samples]);
    cpu.for_each_with(
        tasks.into_iter(),
        Sums::default,
        |sums, Piece { top, left, samples: out }| match method {
            Method::Halving => halve::halve(image, out, blocks, [top, left / channels]),
            Method::ByColumns => {
                for (start, out) in cut(out, Axis(1), samples) {
                    sums.average(image, out, blocks, [top, (left + start) / channels]);
                }
            }
            Method::BySamples => average_samples(image, out, blocks, [top, left]),
        },
    )
}

fn average_samples<T: Sample>(
    image: &[T],
    mut out: ArrayViewMut2<T>,
    blocks: &Blocks,
    [top, left]: [usize; 2],
) {
    let channels = blocks.output.interleaved;
    for (row, out) in (top..).zip(rows_of(&mut out)) {
        for (sample, out) in (left..).zip(out) {
            let block = blocks.block(row, sample / channels, sample % channels);
            let [total, weight] = block.sums(|index| image[index]);
            *out = total.mean(weight);
        }
    }
}

/// The input rows behind an output row.
#[derive(Clone, Copy)]
struct Stack {
    /// The sample at which the first starts.
    start: usize,
    /// How many there are along z and along y.
    sides: [usize; 2],
}

/// The stack of each output row from `top` on. Rows may be short, so none takes a division.
#[inline(always)]
fn stacks(
    &Blocks { input, output, factor, .. }: &Blocks,
    top: usize,
) -> impl Iterator<Item = Stack> {
    let ([depth, height, _], row_len) = (input.sides, input.row_len());
    let (slice, mut y) = (top / output.sides[1], top % output.sides[1] * factor[1]);
    let (mut plane, mut z) = (slice / output.sides[0], slice % output.sides[0] * factor[0]);
    std::iter::repeat_with(
        #[inline(always)]
        move || {
            let start = ((plane * depth + z) * height + y) * row_len;
            let stack =
                Stack { start, sides: [factor[0].min(depth - z), factor[1].min(height - y)] };
            y += factor[1];
            if y >= height {
                (z, y) = (z + factor[0], 0);
                if z >= depth {
                    (plane, z) = (plane + 1, 0);
                }
            }
            stack
        },
    )
}
