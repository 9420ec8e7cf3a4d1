//! The radix sort of arrays short enough for all tiles to be on the chip at once, in one launch.

use super::from_fn;
use super::{
    digits::RADIX,
    order::{KeyWord, Nothing, Word},
    tile::{Exchange, Job, Shared},
};
use crate::block::{exclusive_sum, sync_grid};
use cuda_std::{
    atomic::*,
    kernel,
    thread::{block_idx_x, grid_dim_x, thread_idx_x},
};

/// The keys that a thread holds.
pub const RESIDENT_ITEMS: usize = 8;

/// The most threads in a block. Wide pairs need more registers than 1,024 threads can have.
pub const fn resident_threads<K, V>() -> usize {
    if size_of::<K>() == 4 && size_of::<V>() <= 4 { 1024 } else { 512 }
}

/// The most blocks in a launch.
pub const RESIDENT_BLOCKS: usize = GROUP * GROUP;

/// Tiles also add their counts up in groups of this many, so that each reads two short lists.
const GROUP: usize = 12;

/// A word counts keys below this bit, and from it up the tiles that have added theirs.
const ARRIVAL: u32 = 1 << 24;

/// The words of one pass's board: a row for each group, then one for each tile.
pub const fn board_words(blocks: usize) -> usize {
    (GROUP + blocks) * RADIX
}

/// The column of a board that belongs to this thread's digit.
struct Board(*mut u32);

impl Exchange for Board {
    #[inline(always)]
    unsafe fn publish(&self, count: u32) {
        let tile = block_idx_x() as usize;
        // SAFETY: the board has both rows.
        unsafe {
            atomic_fetch_add_relaxed_u32_device(self.0.add(tile / GROUP * RADIX), ARRIVAL + count);
            atomic_store_relaxed_32_device(self.0.add((GROUP + tile) * RADIX), ARRIVAL + count);
        }
    }

    #[inline(always)]
    unsafe fn destination(&self, _: u32, scratch: *mut u32) -> usize {
        let (group, member) = (block_idx_x() as usize / GROUP, block_idx_x() as usize % GROUP);
        let (mut total, mut before) = (0, 0);
        // SAFETY: only rows of tiles that exist are read, and every thread reaches the scan.
        unsafe {
            if (thread_idx_x() as usize) < RADIX {
                while total / ARRIVAL != grid_dim_x() || before / ARRIVAL != block_idx_x() {
                    let read = |row: usize| atomic_load_relaxed_32_device(self.0.add(row * RADIX));
                    let groups: [u32; GROUP] = from_fn(read);
                    let members: [u32; GROUP] = from_fn(|index| {
                        if index < member { read(GROUP + group * GROUP + index) } else { 0 }
                    });
                    (total, before) = (0, 0);
                    for index in 0..GROUP {
                        total += groups[index];
                        before += members[index] + if index < group { groups[index] } else { 0 };
                    }
                }
            }
            (exclusive_sum(total % ARRIVAL, scratch).before + before % ARRIVAL) as usize
        }
    }
}

/// Runs every pass of `job`.
///
/// # Safety
/// The launch is cooperative. There is one block for each tile, at most [`RESIDENT_BLOCKS`], with a
/// multiple of 128 threads from 256 up and the tile's shared memory. `barrier` is zeroed, and so is
/// `boards`, which has [`board_words`] for each byte of a key.
#[kernel(threads = resident_threads::<K, V>(), blocks = 1, each(K = [u32, u64], V = [Nothing, u32, u64]))]
pub unsafe fn sort_resident<K: KeyWord, V: Word>(job: Job, boards: *mut u32, barrier: *mut u32) {
    const { assert!(RESIDENT_BLOCKS * resident_threads::<K, V>() * RESIDENT_ITEMS < ARRIVAL as usize) };
    let shared = Shared::<K, V, RESIDENT_ITEMS>::new();
    let passes = job.input.keys.bytes() as u32;
    for byte in 0..passes {
        let board = byte as usize * board_words(grid_dim_x() as usize) + thread_idx_x() as usize;
        // SAFETY: all blocks are resident, and the barrier parts each pass's writes from the next's reads.
        unsafe {
            if byte > 0 {
                sync_grid(barrier, byte);
            }
            let pass = job.pass(byte, (1 << passes) - 1);
            pass.run(&shared, block_idx_x() as usize, Board(boards.wrapping_add(board)));
        }
    }
}
