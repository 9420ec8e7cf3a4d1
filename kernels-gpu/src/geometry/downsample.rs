//! Means of whole blocks of pixels.

use super::{Layout, sample::Sample, team};
use cuda_std::{kernel, thread, warp::WARP_SIZE};

/// The threads in a block.
pub const THREADS: usize = 256;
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
    /// The part with every `2^shift`-th row and column, from `first` on.
    #[inline(always)]
    fn thinned(mut self, first: [usize; 2], shift: [u32; 2]) -> Self {
        for axis in 1..3 {
            let (first, shift) = (first[axis - 1], shift[axis - 1]);
            self.start += first * self.strides[axis];
            self.sides[axis] = (self.sides[axis] + (1 << shift) - 1 - first) >> shift;
            self.strides[axis] <<= shift;
        }
        self
    }

    /// The weighted sum of the samples, and the sum of their weights.
    #[inline(always)]
    pub fn sums<T: Sample>(&self, read: impl Fn(usize) -> T) -> [T::Sum; 2] {
        let (mut total, mut weights) = (T::Sum::default(), T::Sum::default());
        if self.to_alpha == 0 {
            self.for_each_index(|index| total = total + read(index).term());
            return [total, T::count(self.sides[0] * self.sides[1] * self.sides[2])];
        }
        self.for_each_index(|index| {
            let alpha = read(index + self.to_alpha).term();
            (total, weights) = (total + read(index).term() * alpha, weights + alpha);
        });
        [total, weights]
    }

    #[inline(always)]
    fn for_each_index(&self, mut visit: impl FnMut(usize)) {
        for z in 0..self.sides[0] {
            for y in 0..self.sides[1] {
                let row = self.start + z * self.strides[0] + y * self.strides[1];
                (0..self.sides[2]).for_each(|x| visit(row + x * self.strides[2]));
            }
        }
    }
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
    let part = block.thinned(
        [member >> across, member & ((1 << across) - 1)],
        [team.trailing_zeros() - across, across],
    );
    // SAFETY: a block lies inside the input, and no thread has returned.
    unsafe {
        let [total, weight] = part.sums(|index| *input.add(index));
        let (total, weight) = (team::sum(total, team as u32), team::sum(weight, team as u32));
        if index < samples && member == 0 {
            *output.add(index) = T::mean(total, weight);
        }
    }
}
