//! Several levels of a pyramid in one launch, for those so small that launching would take longest.
//!
//! A block of threads takes what lies behind one pixel of the last level, so it waits for no other.

use crate::geometry::{Divisor, Sum, Tiles, sample::Sample};
use core::array::from_fn;
use cuda_std::{bits::opaque, kernel, memory::assume_global, shared::dynamic_shared_mem, thread};

/// The threads in a block, and the most samples in a tile.
pub const THREADS: usize = 256;
/// The most levels that a launch makes.
pub const MAX_LEVELS: usize = 6;

/// A level of a pyramid. Triples are for z, y and x.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Level {
    /// The sides of a plane.
    pub sides: [u32; 3],
    /// The pixels behind one of the last level.
    pub tile: [u32; 3],
    /// The rows of a slice of those, and the samples of a row.
    pub rows: Tiles,
}

/// Levels of fewer than 2^31 samples, each made of the one before.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Levels<T> {
    /// The sides of a plane of the input.
    pub input: [u32; 3],
    /// The sides of a block of pixels.
    pub factor: [u32; 3],
    /// The number of levels to make.
    pub count: u32,
    /// Their shapes.
    pub levels: [Level; MAX_LEVELS],
    /// Their arrays.
    pub outputs: [*mut T; MAX_LEVELS],
    /// The slices of a plane of the last level.
    pub depth: Divisor,
    /// The rows and columns of such a slice.
    pub pixels: Tiles,
    /// The interleaved channels.
    pub channels: Divisor,
    /// Whether colours are weighted by the last of them.
    pub alpha: bool,
}

/// Writes the mean of each block of `input`, then of each block of those means, and so on.
///
/// # Safety
/// The arrays match `job`, and there is a block for each pixel of the last level.
#[kernel(threads = THREADS, blocks = 6, shared = 2 * THREADS * size_of::<T>(), each(T = [u8, u16, f32]))]
pub unsafe fn means_of_means<T: Sample>(input: *const T, job: Levels<T>) {
    // SAFETY: all are arrays on the GPU.
    (0..MAX_LEVELS).for_each(|level| unsafe { assume_global(job.outputs[level]) });
    let ([slice, y, x], channels) = (job.pixels.mine(), job.channels.value);
    let [plane, z] = job.depth.divide(slice);
    // The levels take turns with the two halves of shared memory.
    let (tiles, me) = (dynamic_shared_mem::<T>(), thread::thread_idx_x());
    let half = |level: u32| tiles.wrapping_add(level as usize % 2 * THREADS);
    let index_of = |sides: [u32; 3], plane: u32, [z, y, x]: [u32; 3]| {
        (((plane * sides[0] + z) * sides[1] + y) * sides[2] + x) * channels
    };
    let (mut above, mut above_tile, mut done) = (job.input, job.input, 0);
    while done < job.count {
        let (mut level, mut output) = (job.levels[0], job.outputs[0]);
        for other in 1..MAX_LEVELS {
            if other as u32 == done {
                (level, output) = (job.levels[other], job.outputs[other]);
            }
        }
        let Level { sides, tile, rows } = level;
        let [slice, row, sample] = rows.at(me);
        let [column, channel] = job.channels.divide(sample);
        let pixel = [z * tile[0] + slice, y * tile[1] + row, x * tile[2] + column];
        if (0..3).fold(slice < tile[0], |inside, axis| inside & (pixel[axis] < sides[axis])) {
            let corner = |pixel: [u32; 3]| from_fn(|axis| pixel[axis] * job.factor[axis]);
            let block = Block {
                sides: from_fn(|axis| job.factor[axis].min(above[axis] - corner(pixel)[axis])),
                strides: [above_tile[1] * above_tile[2], above_tile[2], 1]
                    .map(|step| step * channels),
                to_alpha: if job.alpha { channels - 1 - channel } else { 0 },
            };
            // SAFETY: both the block and the pixel are in this tile of their levels, and a barrier
            // has followed the writes to the level above.
            unsafe {
                let mean = match done {
                    0 => block.mean(
                        input.add((index_of(above, plane, corner(pixel)) + channel) as usize),
                    ),
                    _ => {
                        let start = index_of(above_tile, 0, corner([slice, row, column])) + channel;
                        block.mean(half(done - 1).add(start as usize))
                    }
                };
                *half(done).add(me as usize) = mean;
                *output.add((index_of(sides, plane, pixel) + channel) as usize) = mean;
            }
        }
        thread::sync_threads();
        (above, above_tile, done) = (sides, tile, opaque(done + 1));
    }
}

/// A [`Block`](super::Block) of a few samples, for which little code and few registers count most.
struct Block {
    sides: [u32; 3],
    strides: [u32; 3],
    to_alpha: u32,
}

impl Block {
    /// # Safety
    /// The block starts at `first`.
    #[inline(always)]
    unsafe fn mean<T: Sample>(&self, first: *const T) -> T {
        // SAFETY: the caller vouches for the samples.
        let term = |index: u32| T::ShortSum::term(unsafe { *first.add(index as usize) }.raw());
        let (mut total, mut weights) = (T::ShortSum::default(), T::ShortSum::default());
        let [mut z, mut y, mut x] = [0; 3];
        while z < self.sides[0] {
            let index = z * self.strides[0] + y * self.strides[1] + x * self.strides[2];
            let weight =
                if self.to_alpha > 0 { term(index + self.to_alpha) } else { Sum::count(1) };
            (total, weights) = (total + term(index) * weight, weights + weight);
            x = opaque(x + 1);
            (y, x) = if x < self.sides[2] { (y, x) } else { (y + 1, 0) };
            (z, y) = if y < self.sides[1] { (z, y) } else { (z + 1, 0) };
        }
        total.mean(weights)
    }
}
