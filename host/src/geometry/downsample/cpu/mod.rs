mod columns;
mod down;
mod halve;
mod large;
mod means;

use crate::{
    Result,
    array::parts::{as_rows, cut},
    device::Cpu,
    geometry::{engine::Sample, pieces::pieces},
};
use columns::Sums;
use down::MAX_COLUMNS;
use kernels_gpu::geometry::{
    alpha::RGBA,
    downsample::{Blocks, SHORT_AREA},
};
use ndarray::Axis;

/// The input samples that a task reads, unless one output row needs more.
const SAMPLES_A_TASK: usize = 1 << 17;

/// The ways to a block's mean, fastest first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Halving,
    ByColumns,
    Large,
}

impl Method {
    fn of<T: Sample>(blocks: &Blocks) -> Self {
        if halve::takes::<T>(blocks) {
            Self::Halving
        } else if blocks.area() <= SHORT_AREA
            && blocks.factor[2] * blocks.input.interleaved <= MAX_COLUMNS
        {
            Self::ByColumns
        } else {
            Self::Large
        }
    }
}

/// The time on one core, beside that for memory.
pub fn nanos<T: Sample>(blocks: &Blocks) -> f64 {
    let [inputs, outputs] = [blocks.input, blocks.output].map(|layout| layout.samples() as f64);
    let (rows, channels) = (outputs / blocks.output.row_len() as f64, blocks.output.interleaved);
    match Method::of::<T>(blocks) {
        Method::Halving if blocks.alpha || channels > RGBA => 6.0 * rows + 0.3 * outputs,
        Method::Halving => 6.0 * rows + 0.08 * outputs * (channels - 1).min(1) as f64,
        Method::ByColumns => {
            let colours = if channels > 1 { 2.9 * outputs / channels as f64 } else { 0.0 };
            let means = if size_of::<T>() == 1 { 0.31 } else { 1.7 } * outputs;
            9.7 * rows + colours + means + if blocks.alpha { 0.12 * inputs } else { 0.0 }
        }
        Method::Large => 1.5 * inputs / blocks.input.row_len() as f64,
    }
}

pub fn downsample<T: Sample>(cpu: &Cpu, image: &[T], out: &mut [T], blocks: &Blocks) -> Result<()> {
    let (method, channels) = (Method::of::<T>(blocks), blocks.output.interleaved);
    let rows =
        SAMPLES_A_TASK.div_ceil(blocks.input.row_len() * blocks.factor[0] * blocks.factor[1]);
    let samples = (MAX_COLUMNS / (blocks.factor[2] * channels)).max(1) * channels;
    let tasks = pieces(cpu, as_rows(out, blocks.output.row_len()), [rows, samples]);
    cpu.for_each_with(tasks, Sums::default, |sums, ([top, left], out)| match method {
        Method::Halving => halve::halve(image, out, blocks, [top, left / channels]),
        Method::ByColumns => {
            for (start, out) in cut(out, Axis(1), samples) {
                sums.average(image, out, blocks, [top, (left + start) / channels]);
            }
        }
        Method::Large => large::average(image, out, blocks, [top, left / channels]),
    })
}

/// The input rows behind an output row.
#[derive(Clone, Copy)]
struct Stack {
    /// The sample at which the first starts.
    start: usize,
    /// How many there are along z and along y.
    sides: [usize; 2],
}

impl Stack {
    /// Where each row starts, from the first.
    fn rows(self, blocks: &Blocks) -> impl Iterator<Item = usize> {
        let ([depth, height], [slice_len, row_len, _]) = (self.sides, blocks.input.strides());
        (0..depth).flat_map(move |z| (0..height).map(move |y| z * slice_len + y * row_len))
    }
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
