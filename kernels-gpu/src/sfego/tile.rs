//! A block's copy of its pixels and of all their neighbours.

use super::place::{Place, Tiling};
use cuda_std::{memory::assume_global, shared::dynamic_shared_mem, thread, warp::WARP_SIZE};

/// The threads of a block that keeps a tile. Each warp takes one of its rows.
pub const THREADS: usize = 32 * ROWS;

/// The rows of a tile, without its margin.
pub const ROWS: usize = 8;

/// The loads that a thread has in flight while it fills a tile.
const LOADS: usize = 3;

/// The sides of a `core` with `radius` more on both ends of its last `rank` axes.
#[inline(always)]
pub fn with_margin(core: [usize; 3], rank: usize, radius: usize) -> [usize; 3] {
    let depth = if rank == 3 { core[0] + 2 * radius } else { core[0] };
    [depth, core[1] + 2 * radius, core[2] + 2 * radius]
}

/// The tiles of one launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiles {
    /// All the tiles of the array.
    pub tiling: Tiling,
    /// The number of the first block's tile.
    pub first: u32,
    /// The width of the margin.
    pub radius: u32,
    /// Room for every block's copy, on a card whose shared memory cannot hold one.
    pub overflow: *mut u32,
}

impl Tiles {
    /// The first position of this block's tile.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 3] {
        self.tiling.origin(self.first + thread::block_idx_x())
    }

    /// Shares out the words of `core` and its margin among the block's threads. `read` makes one
    /// from its offset to the tile's origin, and `take` is given it with its index in a copy.
    #[inline(always)]
    pub fn visit<W: Copy>(
        &self,
        core: [usize; 3],
        rank: usize,
        read: impl Fn(&Place, [i32; 3]) -> W,
        mut take: impl FnMut(i32, W),
    ) {
        let [depth, height, width] =
            with_margin(core, rank, self.radius as usize).map(|n| n as i32);
        let (radius, origin) = (self.radius as i32, Place::new(self.tiling.sides, self.origin()));
        let (front, [row, lane]) = (if rank == 3 { radius } else { 0 }, thread_position());
        for z in 0..depth {
            let mut y = row;
            while y < height {
                let mut first = lane;
                while first < width {
                    let xs: [i32; LOADS] = core::array::from_fn(|i| first + 32 * i as i32);
                    let words = xs.map(|x| read(&origin, [z - front, y - radius, x - radius]));
                    for i in 0..LOADS {
                        if xs[i] < width {
                            take((z * height + y) * width + xs[i], words[i]);
                        }
                    }
                    first += 32 * LOADS as i32;
                }
                y += ROWS as i32;
            }
        }
    }

    /// This block's room for a copy of `core` and its margin. The compiler learns which memory that
    /// is only if this comes before the kernel's first branch.
    ///
    /// # Safety
    /// A `W` has 4 bytes. There is room in shared memory if `SHARED`, or else in `overflow`.
    #[inline(always)]
    pub unsafe fn room<W, const SHARED: bool>(&self, core: [usize; 3], rank: usize) -> Room<W> {
        let (radius, [row, lane]) = (self.radius as usize, thread_position());
        let [depth, height, width] = with_margin(core, rank, radius);
        let (front, slice) = (if rank == 3 { radius } else { 0 }, height * width);
        // SAFETY: both addresses are inside the block's room.
        unsafe {
            let start = if SHARED {
                dynamic_shared_mem::<W>()
            } else {
                assume_global(self.overflow);
                self.overflow.add(thread::block_idx_x() as usize * depth * slice).cast()
            };
            let own = front * slice + (row as usize + radius) * width + lane as usize + radius;
            Room { tiles: *self, core, rank, start, own: start.add(own), slice: slice as i32 }
        }
    }
}

/// Where a block keeps its copy.
pub struct Room<W> {
    tiles: Tiles,
    core: [usize; 3],
    rank: usize,
    start: *mut W,
    own: *const W,
    /// The words in a slice.
    pub slice: i32,
}

impl<W: Copy> Room<W> {
    /// Fills the copy with the words that `read` makes. The whole block must make the call.
    #[inline(always)]
    pub fn fill(&self, read: impl Fn(&Place, [i32; 3]) -> W) {
        // SAFETY: the index is inside the copy.
        let store = |index, word| unsafe { *self.start.offset(index as isize) = word };
        self.tiles.visit(self.core, self.rank, read, store);
        thread::sync_threads();
    }

    /// The words at `offset` from this thread's first pixel, and every `stride` after it.
    ///
    /// # Safety
    /// The copy is filled, and they lie inside it.
    #[inline(always)]
    pub unsafe fn words<const N: usize>(&self, offset: i32, stride: i32) -> [W; N] {
        // SAFETY: the caller vouches for the offsets.
        core::array::from_fn(|i| unsafe {
            *self.own.offset((i as i32 * stride) as isize).offset(offset as isize)
        })
    }
}

/// This thread's warp and lane.
#[inline(always)]
pub fn thread_position() -> [i32; 2] {
    [thread::thread_idx_x() / WARP_SIZE, thread::thread_idx_x() % WARP_SIZE].map(|n| n as i32)
}
