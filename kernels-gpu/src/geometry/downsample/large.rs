//! Means of blocks of any size and layout, each shared by a team of threads.

use super::{Block, Blocks};
use crate::{
    block::{
        unrolled,
        warp::{reduce, reduce_runs},
    },
    geometry::{Sum, sample::Sample},
};
use cuda_std::{
    bits::{keep_rolled, opaque},
    kernel, thread,
    warp::WARP_SIZE,
};

/// The threads in a block of either kernel.
pub const THREADS: usize = 256;
const WARP: usize = WARP_SIZE as usize;
/// The loads that a thread has in flight.
const BATCH: usize = 24;

/// A warp's part of a block's weighted sum, and of the sum of its weights.
type Part<T> = [<T as Sample>::Sum; 2];

/// Sums each block with a team of `2^bits` threads along each axis. A team of up to a warp writes
/// the mean. A larger one writes its warps' `parts`, for [`merge_parts`].
///
/// # Safety
/// The arrays match `blocks`, and there is a team for each output sample. If it is larger than a
/// warp, `parts` has two words for each warp.
#[kernel(threads = THREADS, blocks = if size_of::<T>() == 2 { 3 } else { 4 }, each(T = [u8, u16, f32]))]
pub unsafe fn large_means<T: Sample>(
    input: *const T,
    output: *mut T,
    parts: *mut u64,
    blocks: Blocks,
    bits: [u32; 3],
) {
    let (team, samples) = (1 << (bits[0] + bits[1] + bits[2]), blocks.output.samples());
    let (index, member) =
        (thread::index_x() >> usize::trailing_zeros(team), thread::index_x() & (team - 1));
    // Spare threads repeat the last sample, so that warps stay whole.
    let sample = index.min(samples - 1);
    let (pixel, channel) = (sample / blocks.output.interleaved, sample % blocks.output.interleaved);
    let block =
        blocks.block(pixel / blocks.output.sides[2], pixel % blocks.output.sides[2], channel);
    // SAFETY: a block lies inside the input, and no thread has returned.
    unsafe {
        let part = block.thinned(member, bits);
        let [total, weight] = match part.to_alpha {
            0 => part.plain_sums(input),
            _ => part.sums(|index| *input.add(index)),
        };
        let total = reduce_runs(total, team.min(WARP) as u32, |a, b| a + b);
        let weight = reduce_runs(weight, team.min(WARP) as u32, |a, b| a + b);
        if index >= samples || member % WARP > 0 {
            return;
        }
        match team > WARP {
            true => *parts.cast::<Part<T>>().add(thread::index_x() / WARP) = [total, weight],
            false => *output.add(index) = total.mean(weight),
        }
    }
}

impl Block {
    /// The part of thread `member`, where `2^bits` threads take turns along each axis.
    #[inline(always)]
    fn thinned(mut self, mut member: usize, bits: [u32; 3]) -> Self {
        for axis in [2, 1, 0] {
            let (first, bits) = (member & ((1 << bits[axis]) - 1), bits[axis]);
            self.start += first * self.strides[axis];
            self.sides[axis] = (self.sides[axis] + (1 << bits) - 1 - first) >> bits;
            self.strides[axis] <<= bits;
            member >>= bits;
        }
        // Only the innermost loop has several loads in flight, so it must not be short.
        if self.sides[2] < self.sides[1].min(BATCH) {
            self.sides.swap(1, 2);
            self.strides.swap(1, 2);
        }
        self
    }

    /// [`sums`](Self::sums) where every sample weighs the same, with a batch of loads in flight.
    ///
    /// # Safety
    /// The block lies in `input`.
    #[inline(always)]
    unsafe fn plain_sums<T: Sample>(&self, input: *const T) -> Part<T> {
        let ([depth, lines, len], [slice, line, step]) = (self.sides, self.strides);
        let (mut sum, [mut z, mut y, mut x]) = (T::Sum::default(), [0; 3]);
        while (z < depth) & (y < lines) & (x < len) {
            keep_rolled();
            let mut at = input.wrapping_add(self.start + z * slice + y * line + x * step);
            let (count, mut words) = (opaque((len - x).min(BATCH) as u32), [0; BATCH]);
            unrolled(BATCH, |index| {
                if (index as u32) < count {
                    // SAFETY: the sample is in the block.
                    words[index] = unsafe { (*at).raw().to_bits() };
                }
                at = at.wrapping_add(step);
            });
            let mut total = T::ShortSum::default();
            unrolled(BATCH, |index| {
                total = total + Sum::term(f32::from_bits(opaque(words[index])))
            });
            (sum, x) = (sum + total.into(), x + BATCH);
            if x >= len {
                (x, y, z) = if y + 1 < lines { (0, y + 1, z) } else { (0, 0, z + 1) };
            }
        }
        [sum, Sum::count(depth * lines * len)]
    }
}

/// Writes the means of `samples` blocks with `count` parts each.
///
/// # Safety
/// The arrays have those sizes, and there is a warp for each sample.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
pub unsafe fn merge_parts<T: Sample>(
    parts: *const u64,
    output: *mut T,
    samples: usize,
    count: usize,
) {
    let (sample, lane) = (thread::index_x() / WARP, thread::index_x() % WARP);
    if sample >= samples {
        return;
    }
    // SAFETY: the parts are the sample's, and whole warps have returned or are here.
    unsafe {
        let (mut sums, mut part): (Part<T>, _) = (Default::default(), lane);
        while part < count {
            let [total, weight] = *parts.cast::<Part<T>>().add(sample * count + part);
            (sums, part) = ([sums[0] + total, sums[1] + weight], part + WARP);
        }
        let (total, weight) = (reduce(sums[0], |a, b| a + b), reduce(sums[1], |a, b| a + b));
        if lane == 0 {
            *output.add(sample) = total.mean(weight);
        }
    }
}
