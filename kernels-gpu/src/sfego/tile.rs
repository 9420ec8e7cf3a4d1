//! A block's copy of its pixels and of all their neighbours.

use super::place::{Place, Tiling};
use cuda_std::{
    memory::{assume_global, load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
    warp::WARP_SIZE,
};

/// The warps of a block that keeps a copy.
pub const WARPS: usize = 8;

/// Its threads.
pub const THREADS: usize = 32 * WARPS;

/// This thread's warp and lane.
#[inline(always)]
pub fn thread_position() -> [i32; 2] {
    [thread::thread_idx_x() / WARP_SIZE, thread::thread_idx_x() % WARP_SIZE].map(|n| n as i32)
}

/// Copies a table for the whole block, which may read it after its next barrier. A kernel that walks
/// a table in global memory would stall at every entry that its multiprocessor has not yet seen.
///
/// # Safety
/// Both hold `len` entries and are aligned to 16 bytes.
#[inline(always)]
pub unsafe fn copy_table<V: Copy>(from: *const V, to: *mut V, len: u32) {
    let mut index = thread::thread_idx_x();
    while index < len {
        // SAFETY: the index is inside both.
        unsafe { store_wide(to.add(index as usize), load_wide(from.add(index as usize))) };
        index += THREADS as u32;
    }
}

/// How the copy of a tile and its margin lies in memory.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// Its sides, with the margin.
    pub sides: [i32; 3],
    /// The margin before the tile along each axis.
    pub margin: [i32; 3],
    /// The distance between neighbours along each axis.
    pub strides: [i32; 3],
    /// The elements that it takes up.
    pub len: usize,
}

impl Patch {
    /// A dense copy of `tile`, with `radius` more on both ends of its last `rank` axes.
    #[inline(always)]
    pub fn dense(tile: [usize; 3], rank: usize, radius: usize) -> Self {
        let margin = [if rank == 3 { radius as i32 } else { 0 }, radius as i32, radius as i32];
        let sides = core::array::from_fn(|axis| tile[axis] as i32 + 2 * margin[axis]);
        let slice = sides[1] * sides[2];
        Self { sides, margin, strides: [slice, sides[2], 1], len: (sides[0] * slice) as usize }
    }

    /// The bytes that it takes up as elements of `W`, padded so that a table can follow.
    #[inline(always)]
    pub fn bytes<W>(&self) -> usize {
        (self.len * size_of::<W>()).next_multiple_of(16)
    }

    /// The distance that `offset` spans.
    #[inline(always)]
    pub fn span(&self, [z, y, x]: [i32; 3]) -> i32 {
        z * self.strides[0] + y * self.strides[1] + x * self.strides[2]
    }

    /// The index of the element at `offset` from the tile's origin.
    #[inline(always)]
    pub fn index(&self, offset: [i32; 3]) -> usize {
        (self.span(self.margin) + self.span(offset)) as usize
    }

    /// Shares out the offsets from the tile's origin among the block's threads. Each calls `read` for
    /// `ROWS` by `COLUMNS` of them at a time, some past the end, and gives those inside to `take`.
    #[inline(always)]
    pub fn visit<W: Copy + Default, const ROWS: usize, const COLUMNS: usize>(
        &self,
        read: impl Fn([i32; 3]) -> W,
        mut take: impl FnMut([i32; 3], W),
    ) {
        let ([front, top, left], [warp, lane]) = (self.margin, thread_position());
        let (bottom, right) = (self.sides[1] - top, self.sides[2] - left);
        for z in -front..self.sides[0] - front {
            let mut x = lane - left;
            while x < right {
                let mut y = warp - top;
                while y < bottom {
                    let offset = |i: usize| {
                        [z, y + (i / COLUMNS * WARPS) as i32, x + (i % COLUMNS * 32) as i32]
                    };
                    let mut words = [[W::default(); COLUMNS]; ROWS];
                    for i in 0..ROWS * COLUMNS {
                        words[i / COLUMNS][i % COLUMNS] = read(offset(i));
                    }
                    for i in 0..ROWS * COLUMNS {
                        if offset(i)[1] < bottom && offset(i)[2] < right {
                            take(offset(i), words[i / COLUMNS][i % COLUMNS]);
                        }
                    }
                    y += (ROWS * WARPS) as i32;
                }
                x += 32 * COLUMNS as i32;
            }
        }
    }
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
    pub overflow: *mut u8,
}

impl Tiles {
    /// The first position of this block's tile.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 3] {
        self.tiling.origin(self.first + thread::block_idx_x())
    }

    /// That position as a [`Place`].
    #[inline(always)]
    pub fn place(&self) -> Place {
        self.tiling.place(self.origin())
    }

    /// This block's room for `patch`. The compiler learns which memory that is only if this comes
    /// before the kernel's first branch.
    ///
    /// # Safety
    /// The patch fits in shared memory if `SHARED`, or else in `overflow` for every block.
    #[inline(always)]
    pub unsafe fn room<W, const SHARED: bool>(&self, patch: Patch) -> Room<W> {
        if SHARED {
            return Room { patch, start: dynamic_shared_mem() };
        }
        // SAFETY: the caller vouches for the memory.
        unsafe {
            assume_global(self.overflow);
            let block = thread::block_idx_y() * thread::grid_dim_x() + thread::block_idx_x();
            let start = self.overflow.add(block as usize * patch.bytes::<W>()).cast();
            Room { patch, start }
        }
    }
}

/// Where a block keeps its copy.
pub struct Room<W> {
    /// Its shape.
    pub patch: Patch,
    start: *mut W,
}

impl<W: Copy + Default> Room<W> {
    /// Fills the copy with what `read` makes of each offset. The whole block must make the call.
    #[inline(always)]
    pub fn fill<const ROWS: usize, const COLUMNS: usize>(&self, read: impl Fn([i32; 3]) -> W) {
        // SAFETY: the offset is inside the patch.
        self.patch
            .visit::<W, ROWS, COLUMNS>(read, |offset, word| unsafe { *self.at(offset) = word });
        thread::sync_threads();
    }

    /// The address after the copy, where a kernel may keep tables.
    #[inline(always)]
    pub fn end<V>(&self) -> *mut V {
        self.start.wrapping_byte_add(self.patch.bytes::<W>()).cast()
    }

    /// The address of the element at `offset` from the tile's origin.
    ///
    /// # Safety
    /// It lies inside the patch.
    #[inline(always)]
    pub unsafe fn at(&self, offset: [i32; 3]) -> *mut W {
        // SAFETY: the caller vouches for the offset.
        unsafe { self.start.add(self.patch.index(offset)) }
    }

    /// Reads `N` elements that are `stride` apart, at any distance from `first`.
    ///
    /// # Safety
    /// The copy is filled, and all that is read lies inside it.
    #[inline(always)]
    pub unsafe fn reader<const N: usize>(
        &self,
        first: [i32; 3],
        stride: i32,
    ) -> impl Fn(i32) -> [W; N] {
        // SAFETY: the caller vouches for the offsets.
        unsafe {
            let first = self.at(first);
            move |distance| {
                core::array::from_fn(|i| {
                    *first.offset((i as i32 * stride) as isize).offset(distance as isize)
                })
            }
        }
    }
}
