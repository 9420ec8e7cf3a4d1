//! A tree of least ordinals, which lets top-k read the keys only once.
//!
//! Level 0 is the keys, and each entry above is the least ordinal in a chunk of the level below. The
//! first `k` keys all lie in the first `k` chunks, ties going to the lower index, since each of those
//! chunks holds a key that precedes everything in the others.

use super::from_fn;
use super::{
    column::{Column, Keys, LANES},
    order::{KeyWord, Order},
};
use crate::block::{reduce, warp};
use cuda_std::{
    kernel,
    shared::dynamic_shared_mem,
    thread::{block_idx_x, thread_idx_x},
};

/// The entries under one entry of the level above: two rows of a warp.
pub const CHUNK: usize = 2 * LANES;

/// Keys and the levels above them, which lie end to end.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tree<K> {
    /// Level 0, which is not empty.
    pub keys: Keys,
    /// The start of level 1.
    pub upper: *mut K,
}

/// The entries of level `level` above `len` > 0 keys.
#[inline(always)]
pub const fn level_len(len: usize, level: u32) -> usize {
    ((len - 1) >> (CHUNK.ilog2() * level)) + 1
}

/// The entries of levels 1 to `top`.
#[inline(always)]
pub fn upper_len(len: usize, top: u32) -> usize {
    (0..top).map(|below| level_len(len, below + 1)).sum()
}

impl<K> Tree<K> {
    /// The entries of one level, as keys.
    #[inline(always)]
    pub fn level(&self, level: u32) -> Keys {
        let Some(below) = level.checked_sub(1) else { return self.keys };
        let start = self.upper.wrapping_add(upper_len(self.keys.len, below));
        let len = level_len(self.keys.len, level);
        Keys { column: Column::new(start.cast(), size_of::<K>()), len, order: Order::IDENTITY }
    }
}

const THREADS: usize = 256;
const ROWS: usize = CHUNK * CHUNK / THREADS;

/// Builds the two levels above `keys`.
///
/// # Safety
/// `parents` and `grandparents` are those levels, and there is one block for each grandparent.
#[kernel(threads = THREADS, shared = LANES * size_of::<K>(), each(K = [u32, u64]))]
pub unsafe fn grow_tree<K: KeyWord>(keys: Keys, parents: Column, grandparents: Column) {
    const LANES_A_CHUNK: usize = LANES / (ROWS / 2);
    let (block, thread) = (block_idx_x() as usize, thread_idx_x() as usize);
    let scratch = dynamic_shared_mem();
    // SAFETY: every thread takes part in both reductions, and only entries that exist are written.
    unsafe {
        let ordinals: [K; ROWS] =
            keys.ordinals(block * CHUNK * CHUNK + thread / LANES * LANES * ROWS);
        let pairs: [K; ROWS / 2] =
            from_fn(|chunk| ordinals[2 * chunk].min(ordinals[2 * chunk + 1]));
        let least = warp::reduce_each(pairs, K::min);
        let parent = block * CHUNK + thread / LANES_A_CHUNK;
        if thread.is_multiple_of(LANES_A_CHUNK) && parent * CHUNK < keys.len {
            parents.of::<K>().set(parent, least);
        }
        let least = reduce(least, THREADS, scratch, K::min);
        if thread == 0 {
            grandparents.of::<K>().set(block, least);
        }
    }
}
