//! The shapes that the tiled kernel works in, tuned on an H100.

use super::stretch::{self, HELD_RADIUS};
use cuda_std::warp::WARP_SIZE;

/// The lanes of a warp, as a length.
pub const LANES: usize = WARP_SIZE as usize;

/// How one variant of the tiled kernel divides its work. Axes are z, y, x.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The number of channels.
    pub channels: usize,
    /// The patch's radius on each axis.
    pub patch: [usize; 3],
    /// The pixels that a thread keeps in registers. Lanes lie side by side along x.
    pub thread: [usize; 3],
    /// The warps in a block, which are stacked along y.
    pub warps: usize,
    /// The most offsets that one launch covers.
    pub offsets: [usize; 3],
    /// The offsets along y in one unrolled run. Between runs, registers have to move.
    pub unroll: usize,
}

impl Tiling {
    /// The tiling for `dimensions` axes, `channels` channels and a patch of this `radius`.
    pub const fn of(dimensions: usize, channels: usize, radius: usize, tapered: bool) -> Self {
        let (thread, warps, offsets) = match (dimensions, channels) {
            (2, 1) => ([1, 8, 2], 1, [1, 11, 21]),
            (2, _) => ([1, 4, 2], 1, [1, 6, 11]),
            _ => ([2, if radius > 2 { 4 } else { 7 }, 1], 2, [1, 11, 11]),
        };
        // A longer run saves a percent or two, which only the commonest patches get the code for.
        let unroll = match (dimensions, channels, radius, tapered) {
            (2, 1, 2 | 3, false) => 5,
            (3, 1, 2, false) => 4,
            (3, _, 3, _) | (.., true) | (_, _, stretch::LEAST_RADIUS.., _) => 2,
            _ => 3,
        };
        let patch = [if dimensions == 3 { radius } else { 0 }, radius, radius];
        Self { channels, patch, thread, warps, offsets, unroll }
    }

    /// Whether the kernel takes its radius at run time. Its own is then the greatest.
    #[inline(always)]
    pub const fn stretches(&self) -> bool {
        self.patch[2] >= stretch::LEAST_RADIUS
    }

    /// The tiling of a job with this `radius`. Shared memory keeps the layout of the kernel's own.
    #[inline(always)]
    pub const fn at_radius(self, radius: u32) -> Self {
        let radius = radius as usize;
        if self.stretches() { Self { patch: [0, radius, radius], ..self } } else { self }
    }

    /// The rows of samples that a thread holds before those of its pixels, and after them.
    pub const fn held_radius(&self) -> usize {
        if self.stretches() { HELD_RADIUS } else { self.patch[1] }
    }

    /// The blocks on a multiprocessor. More than 8 warps leave too few registers to hide the shuffles.
    pub const fn resident_blocks(&self) -> usize {
        8 / self.warps
    }

    /// The pixels whose pairs a block weighs. Its outermost columns only complete patches.
    pub const fn tile(&self) -> [usize; 3] {
        [self.thread[0], self.warps * self.thread[1], self.columns() - 2 * self.patch[2]]
    }

    /// The pixels that a tile's neighbours lie in, at every offset. Their sums make a block's record.
    pub const fn record(&self) -> [usize; 3] {
        let [planes, rows, columns] = self.tile();
        [planes, rows + self.offsets[1] - 1, columns + self.offsets[2] - 1]
    }

    /// The floats in a record.
    pub const fn record_len(&self) -> usize {
        let [planes, rows, columns] = self.record();
        planes * rows * columns * (self.channels + 1)
    }

    /// The columns that a warp holds.
    pub const fn columns(&self) -> usize {
        LANES * self.thread[2]
    }

    /// The length of a row in shared memory: a warp's columns at every offset.
    pub const fn pitch(&self) -> usize {
        self.columns() + self.offsets[2] - 1
    }

    /// The rows that a warp's neighbours lie in, at every offset.
    pub const fn far_rows(&self) -> usize {
        self.thread[1] + self.offsets[1] - 1
    }

    /// The pixels whose sums a warp keeps in shared memory.
    pub const fn far_len(&self) -> usize {
        self.thread[0] * self.far_rows() * self.pitch()
    }

    /// The planes and rows of the samples that a block keeps in shared memory.
    pub const fn staged(&self) -> [usize; 2] {
        [self.record()[0] + 2 * self.patch[0], self.record()[1] + 2 * self.patch[1]]
    }

    /// The bytes of a block's shared memory: each warp's far sums, and then the staged samples.
    pub const fn shared_bytes(&self) -> usize {
        let [planes, rows] = self.staged();
        let sums = self.warps * self.far_len() * (self.channels + 1);
        (sums + self.channels * planes * rows * self.pitch()) * size_of::<f32>()
    }

    /// Where `column` is in a row of shared memory. Sorting the columns by their place in a thread
    /// puts neighbouring lanes in neighbouring banks.
    #[inline(always)]
    pub const fn slot(&self, column: usize) -> usize {
        column % self.thread[2] * (self.pitch() / self.thread[2]) + column / self.thread[2]
    }
}

/// The work of one launch: a box of offsets, and the tiles whose pairs at those offsets touch a brick.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sweep {
    /// The least offset on each axis.
    pub first_offset: [i32; 3],
    /// The number of offsets on each axis.
    pub offsets: [u32; 3],
    /// The first tile's first pixel, counted from the brick's.
    pub origin: [i32; 3],
    /// The number of tiles on each axis.
    pub tiles: [u32; 3],
    /// The patch's radius, for a kernel that [stretches](Tiling::stretches).
    pub radius: u32,
    /// Whether no earlier sweep of the brick has left totals.
    pub is_first: bool,
    /// Whether no later one needs them, so that the result is written instead.
    pub is_last: bool,
}

impl Sweep {
    /// The place of a tile's record among those of the launch.
    #[inline(always)]
    pub fn record(&self, [z, y, x]: [u32; 3]) -> usize {
        ((z * self.tiles[1] + y) * self.tiles[2] + x) as usize
    }
}
