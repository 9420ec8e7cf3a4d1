//! Means of blocks of any size and layout, each shared by a team of threads.

use super::Blocks;
use crate::{
    block::warp::{reduce, reduce_runs},
    geometry::{Sum, sample::Sample},
};
use cuda_std::{kernel, thread, warp::WARP_SIZE};

/// The threads in a block of either kernel.
pub const THREADS: usize = 256;
const WARP: usize = WARP_SIZE as usize;

/// A warp's part of a block's weighted sum, and of the sum of its weights.
type Part<T> = [<T as Sample>::Sum; 2];

/// Sums each block with a team of `2^bits` threads along each axis. A team of up to a warp writes
/// the mean. A larger one writes its warps' `parts`, for [`merge_parts`].
///
/// # Safety
/// The arrays match `blocks`, and there is a team for each output sample. If it is larger than a
/// warp, `parts` has two words for each warp.
#[kernel(threads = THREADS, each(T = [u8, u16, f32]))]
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
        let [total, weight] = block.thinned(member, bits).sums(|index| *input.add(index));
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
