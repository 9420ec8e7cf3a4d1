//! A warp's share of the keys, of which it holds those that may be wanted in shared memory.
//!
//! The keys are cut into pieces, which go to the grid's warps in turn. So the best keys are spread
//! over many warps even if they lie together.

use super::{
    column::{Keys, LANES},
    limit::Limit,
    order::KeyWord,
};
use crate::block::warp;
use cuda_std::{
    thread::{block_dim_x, block_idx_x, grid_dim_x, thread_idx_x},
    warp::{WARP_SIZE, lane_id},
};

const ROWS: usize = 8;

/// The keys that a warp reads at a time. A piece is a multiple of it, and a sieve holds no fewer.
pub const BATCH: usize = ROWS * LANES;

/// The most pieces in a share.
pub const PIECES: usize = LANES / 2;

/// How many batches ahead a warp asks the cache for.
const LEAD: u32 = 2;

/// How the keys are shared among the warps. A *spot* is an index into one warp's share.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shares {
    /// A piece has 2 to this power keys.
    pub piece_bits: u32,
    /// The spots in a share.
    pub len: u32,
    /// How many of its keys a warp can hold.
    pub room: u32,
}

impl Shares {
    /// The index among all keys of one of this warp's spots.
    #[inline(always)]
    pub(super) fn index(self, spot: u32) -> usize {
        let warps = block_dim_x() / WARP_SIZE;
        let piece =
            (self.piece(spot) * grid_dim_x() + block_idx_x()) * warps + thread_idx_x() / WARP_SIZE;
        (piece as usize) << self.piece_bits | (spot & ((1 << self.piece_bits) - 1)) as usize
    }

    /// Which piece of its share a spot is in.
    #[inline(always)]
    pub(super) fn piece(self, spot: u32) -> u32 {
        spot >> self.piece_bits
    }
}

/// A key and its spot.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Held<K>(K, u32);

/// The keys of a share that pass a limit. If they all fit, the share is read only once, and otherwise
/// only the pieces that had any are read again.
pub(super) struct Sieve<K> {
    keys: Keys,
    shares: Shares,
    held: *mut Held<K>,
    count: u32,
    /// One bit for each piece in which a key may pass, or none once the keys held are all that do.
    unread: u32,
}

/// How many of the `lanes` are below this one.
#[inline(always)]
pub(super) fn ahead(lanes: u32) -> u32 {
    (lanes & ((1 << lane_id()) - 1)).count_ones()
}

impl<K: KeyWord> Sieve<K> {
    /// An empty sieve, which holds its keys at `held`. It starts to fetch the first.
    ///
    /// # Safety
    /// `K` is the word for `keys`. `held` is the warp's own shared memory, with the shares' room.
    #[inline(always)]
    pub(super) unsafe fn new(keys: Keys, shares: Shares, held: *mut Held<K>) -> Self {
        let sieve = Self { keys, shares, held, count: 0, unread: u32::MAX };
        (0..LEAD).for_each(|batch| sieve.prefetch(batch * BATCH as u32));
        sieve
    }

    /// Lets go of the keys, so that the next limit may be greater than the last.
    #[inline(always)]
    pub(super) fn empty(&mut self) {
        self.unread = u32::MAX;
    }

    #[inline(always)]
    fn prefetch(&self, spot: u32) {
        let first = self.shares.index(spot);
        if first + BATCH <= self.keys.len {
            // SAFETY: the batch exists.
            unsafe { self.keys.column.skip(first).prefetch_in_warp(BATCH as u32) };
        }
    }

    /// Gives `body` the keys that pass `limit` in index order, a row of the warp at a time: each key,
    /// its spot, and its ordinal if the lane has one. Padding may follow the very last key.
    ///
    /// # Safety
    /// Every lane makes the call. `limit` has not risen since the sieve was last empty.
    #[inline(always)]
    pub(super) unsafe fn each(&mut self, limit: Limit<K>, mut body: impl FnMut(K, u32, Option<K>)) {
        let (mut next, mut passed) = (0, 0);
        loop {
            let is_first = next == 0;
            next = match self.unread {
                0 => self.shares.len,
                // SAFETY: every lane is here.
                _ => unsafe { self.fill(next, limit, &mut passed) },
            };
            let mut row = 0;
            while row < self.count {
                let slot = row + lane_id();
                // SAFETY: the slot was filled.
                let Held(key, spot) = unsafe { *self.held.add(slot.min(self.count - 1) as usize) };
                let ordinal = self.keys.order.ordinal(key);
                body(
                    key,
                    spot,
                    ((slot < self.count) & (ordinal <= limit.ordinal)).then_some(ordinal),
                );
                row += WARP_SIZE;
            }
            if next >= self.shares.len {
                self.unread = if is_first { 0 } else { passed };
                return;
            }
        }
    }

    /// Holds the keys that pass `limit` from spot `next` on, and marks their pieces in `passed`.
    /// Returns the spot at which room ran out.
    ///
    /// # Safety
    /// Every lane makes the call.
    #[inline(always)]
    unsafe fn fill(&mut self, mut next: u32, limit: Limit<K>, passed: &mut u32) -> u32 {
        let (Keys { column, len, order }, shares) = (self.keys, self.shares);
        self.count = 0;
        warp::sync();
        while next < shares.len {
            let (first, piece) = (shares.index(next), shares.piece(next));
            // Whole batches pass or fail a tie, which only lets a few more keys through.
            let is_late = first >= limit.ties_before;
            let is_shut = is_late & (limit.ordinal == K::truncate(0));
            if (self.unread >> piece & 1 == 0) | (first >= len) | is_shut {
                next = (piece + 1) << shares.piece_bits;
                continue;
            }
            self.prefetch(next + LEAD * BATCH as u32);
            // SAFETY: only keys below `len` are read.
            let keys: [K; ROWS] =
                unsafe { column.skip(first).rows(0, (len - first).min(BATCH), order.last()) };
            let (ordinals, mut count) = (order.ordinals(keys), self.count);
            let greatest = limit.ordinal - K::truncate(is_late.into());
            for row in 0..ROWS {
                let passing = warp::ballot(ordinals[row] <= greatest);
                let (slot, spot) =
                    (count + ahead(passing), next + (row * LANES) as u32 + lane_id());
                if (ordinals[row] <= greatest) & (slot < shares.room) {
                    // SAFETY: there is room for the slot, and no other lane has it.
                    unsafe { *self.held.add(slot as usize) = Held(keys[row], spot) };
                }
                count += passing.count_ones();
            }
            if count > shares.room {
                break;
            }
            *passed |= u32::from(count > self.count) << piece;
            (self.count, next) = (count, next + BATCH as u32);
        }
        warp::sync();
        next
    }
}
