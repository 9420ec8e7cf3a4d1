//! Means of whole blocks of pixels.

use super::{
    Layout,
    sample::{EMPTY_SUM, Sample},
    team,
};
use cuda_std::{kernel, math::fma, thread, warp::WARP_SIZE};

/// The threads in a block of either kernel.
pub const THREADS: usize = 256;
/// The output rows of a block of [`halve`]. All their loads are in flight at once.
pub const HALVE_ROWS: usize = 8;
/// The pixels in one slice of a block from which a warp shares its sum.
const TEAM_AREA: usize = 256;

/// An input, and the blocks that become the pixels of the output.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Blocks {
    /// The input.
    pub input: Layout,
    /// The output.
    pub output: Layout,
    /// The sides of a block, none above the input's.
    pub factor: [usize; 3],
    /// Whether colours are weighted by the last channel.
    pub alpha: bool,
}

/// The input samples behind one output sample.
pub struct Block {
    start: usize,
    sides: [usize; 3],
    strides: [usize; 3],
    /// The distance from a colour to its alpha, or 0 where every sample weighs the same.
    to_alpha: usize,
}

impl Blocks {
    /// The block of the sample at `x` and `channel` in an output `row`, counted through all planes.
    #[inline(always)]
    pub fn block(&self, row: usize, x: usize, channel: usize) -> Block {
        let Self { input, output, factor, alpha } = self;
        let (slice, y) = (row / output.sides[1], row % output.sides[1]);
        let (plane, z) = (slice / output.sides[0], slice % output.sides[0]);
        let corner = [z * factor[0], y * factor[1], x * factor[2]];
        let strides = input.strides();
        let later_channels =
            if *alpha { input.channels() - 1 - channel - plane % input.planar } else { 0 };
        Block {
            start: (0..3).fold(plane * input.plane_len() + channel, |sum, axis| {
                sum + corner[axis] * strides[axis]
            }),
            sides: [0, 1, 2].map(|axis| factor[axis].min(input.sides[axis] - corner[axis])),
            strides,
            to_alpha: later_channels * input.channel_stride(),
        }
    }

    /// The threads that share an output sample on the GPU.
    #[inline(always)]
    pub fn team(&self) -> usize {
        if self.factor[1] * self.factor[2] >= TEAM_AREA { WARP_SIZE as usize } else { 1 }
    }
}

impl Block {
    /// The weighted sum, and the sum of the weights, of every `step`-th row and column from `first`.
    #[inline(always)]
    pub fn sums<T: Sample>(
        &self,
        first: [usize; 2],
        step: [usize; 2],
        read: impl Fn(usize) -> T,
    ) -> [T::Sum; 2] {
        let (mut total, mut weights, mut count) = (T::Sum::default(), T::Sum::default(), 0);
        for z in 0..self.sides[0] {
            let mut y = first[0];
            while y < self.sides[1] {
                let row = self.start + z * self.strides[0] + y * self.strides[1];
                let mut x = first[1];
                while x < self.sides[2] {
                    let index = row + x * self.strides[2];
                    if self.to_alpha == 0 {
                        total = total + read(index).term();
                        count += 1;
                    } else {
                        let alpha = read(index + self.to_alpha);
                        total = total + read(index).term() * alpha.term();
                        weights = weights + alpha.term();
                    }
                    x += step[1];
                }
                y += step[0];
            }
        }
        [total, weights + T::count(count)]
    }
}

/// The rounded mean of a 2x2 block. For integers every step is exact.
///
/// At an odd side, passing the last pixel twice gives the mean of the shorter block.
#[inline(always)]
pub fn mean_of_four<T: Sample>(samples: [T; 4]) -> T {
    T::from_f32(samples.iter().fold(EMPTY_SUM, |sum, sample| fma(0.25, sample.to_f32(), sum)))
}

/// Writes the mean of each block.
///
/// # Safety
/// The arrays match `blocks`, and there are [`Blocks::team`] threads for each output sample.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn block_means<T: Sample>(input: *const T, output: *mut T, blocks: Blocks) {
    let (team, samples) = (blocks.team(), blocks.output.samples());
    let (index, member) =
        (thread::index_x() >> team.trailing_zeros(), thread::index_x() & (team - 1));
    // Spare threads repeat the last sample, so that warps stay whole.
    let sample = index.min(samples - 1);
    let (pixel, channel) = (sample / blocks.output.interleaved, sample % blocks.output.interleaved);
    let block =
        blocks.block(pixel / blocks.output.sides[2], pixel % blocks.output.sides[2], channel);
    let across = blocks.factor[2].min(team).next_power_of_two().trailing_zeros();
    let first = [member >> across, member & ((1 << across) - 1)];
    // SAFETY: a block lies inside the input, and no thread has returned.
    unsafe {
        let [total, weight] =
            block.sums(first, [team >> across, 1 << across], |index| *input.add(index));
        let (total, weight) = (team::sum(total, team as u32), team::sum(weight, team as u32));
        if index < samples && member == 0 {
            *output.add(index) = T::mean(total, weight);
        }
    }
}

/// A stack of slices to be halved along y and x.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Halving {
    /// The rows of an input slice.
    pub height: u32,
    /// The pixels of an input row.
    pub width: u32,
    /// The interleaved channels.
    pub channels: u32,
    /// The blocks down and across an output slice.
    pub tiles: [u32; 2],
}

/// Writes the mean of each 2x2 block. A thread makes one sample in each of [`HALVE_ROWS`] rows.
///
/// # Safety
/// The arrays hold whole slices, and there is a block for each tile of each.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn halve<T: Sample>(input: *const T, output: *mut T, job: Halving) {
    let Halving { height, width, channels, tiles } = job;
    let [slice, tile_y, tile_x] = super::tile_of_block(tiles);
    let (rows, row_len) = (height.div_ceil(2), width.div_ceil(2) * channels);
    let sample = tile_x * THREADS as u32 + thread::thread_idx_x();
    if sample >= row_len {
        return;
    }
    let x = sample / channels;
    let right = if 2 * x + 1 < width { channels as usize } else { 0 };
    let (top, input_row) = (tile_y * HALVE_ROWS as u32, width * channels);
    // SAFETY: rows and columns are clamped to the slice, and each sample has one writer.
    unsafe {
        let column = input.add(
            slice as usize * height as usize * input_row as usize
                + (sample + x * channels) as usize,
        );
        let read = |y: u32, offset: usize| {
            *column.add(offset).add(y.min(height - 1) as usize * input_row as usize)
        };
        let means: [T; HALVE_ROWS] = core::array::from_fn(|row| {
            let y = 2 * (top + row as u32);
            mean_of_four([read(y, 0), read(y, right), read(y + 1, 0), read(y + 1, right)])
        });
        let first = output.add(
            (slice as usize * rows as usize + top as usize) * row_len as usize + sample as usize,
        );
        for row in 0..HALVE_ROWS {
            if top + (row as u32) < rows {
                *first.add(row * row_len as usize) = means[row];
            }
        }
    }
}
