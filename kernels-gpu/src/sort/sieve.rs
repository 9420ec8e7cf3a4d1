//! A warp's share of the keys, of which it holds those that may be wanted in shared memory.

use super::{
    column::{Keys, LANES},
    order::KeyWord,
};
use crate::block::warp;
use cuda_std::{bits::opaque, warp::lane_id};

const ROWS: usize = 8;

/// The keys that a warp reads at a time. A share is a multiple of it, and a sieve holds no fewer.
pub const BATCH: usize = ROWS * LANES;

/// A key, and its index in the share.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Held<K>(K, u32);

/// The keys of a share up to some ordinal. If they all fit, the share is read only once.
pub(super) struct Sieve<K> {
    share: Keys,
    held: *mut Held<K>,
    room: u32,
    count: u32,
    /// Whether the keys held come from the whole share.
    is_whole: bool,
}

/// How many of the `lanes` are below this one.
#[inline(always)]
pub(super) fn ahead(lanes: u32) -> u32 {
    (lanes & ((1 << lane_id()) - 1)).count_ones()
}

impl<K: KeyWord> Sieve<K> {
    /// A sieve with `room` for that many keys at `held`. It starts to fetch the first.
    ///
    /// # Safety
    /// `share` has fewer than 2^32 keys, for which `K` is the word. `held` is the warp's own shared
    /// memory, and `room` is at least [`BATCH`].
    #[inline(always)]
    pub(super) unsafe fn new(share: Keys, held: *mut Held<K>, room: u32) -> Self {
        // SAFETY: as the caller says.
        unsafe { share.column.prefetch_in_warp(0..share.len.min(2 * BATCH)) };
        Self { share, held, room, count: 0, is_whole: false }
    }

    /// Lets go of the keys, so that the next limit may be greater than the last.
    #[inline(always)]
    pub(super) fn empty(&mut self) {
        self.is_whole = false;
    }

    /// Gives `body` the keys up to `limit` in index order, a row of the warp at a time: each key, its
    /// index in the share, and its ordinal if that passes. The last share ends in padding.
    ///
    /// # Safety
    /// Every lane makes the call. `limit` has not risen since the sieve was last empty.
    #[inline(always)]
    pub(super) unsafe fn each(&mut self, limit: K, mut body: impl FnMut(K, u32, Option<K>)) {
        let mut next = 0;
        loop {
            if !self.is_whole {
                let first = next;
                // SAFETY: every lane is here.
                next = unsafe { self.fill(first, limit) };
                self.is_whole = first == 0 && next >= self.share.len as u32;
            }
            let mut row = 0;
            while row < self.count {
                let slot = row + lane_id();
                // SAFETY: the slot was filled.
                let Held(key, index) = unsafe { *self.held.add(slot.min(self.count - 1) as usize) };
                let ordinal = self.share.order.ordinal(key);
                body(key, index, ((slot < self.count) & (ordinal <= limit)).then_some(ordinal));
                row += LANES as u32;
            }
            if self.is_whole || next >= self.share.len as u32 {
                return;
            }
        }
    }

    /// Holds the keys up to `limit` from index `next` on. Returns the index at which room ran out.
    ///
    /// # Safety
    /// Every lane makes the call.
    #[inline(always)]
    unsafe fn fill(&mut self, mut next: u32, limit: K) -> u32 {
        let Keys { column, len, order } = self.share;
        self.count = 0;
        warp::sync();
        while next < len as u32 {
            // Seeing how the rows advance, LLVM would keep the address of each in registers.
            let (first, left) = (opaque(next), (len as u32 - next) as usize);
            let rest = column.skip(first as usize);
            // SAFETY: only keys of the share are touched.
            let keys: [K; ROWS] = unsafe {
                if left >= 3 * BATCH {
                    rest.prefetch_in_warp(2 * BATCH..3 * BATCH);
                }
                rest.rows(0, left, order.last())
            };
            let (ordinals, mut count) = (order.ordinals(keys), self.count);
            for row in 0..ROWS {
                let passing = warp::ballot(ordinals[row] <= limit);
                let (slot, index) =
                    (count + ahead(passing), first + (row * LANES) as u32 + lane_id());
                if (ordinals[row] <= limit) & (slot < self.room) {
                    // SAFETY: there is room for the slot, and no other lane has it.
                    unsafe { *self.held.add(slot as usize) = Held(keys[row], index) };
                }
                count += passing.count_ones();
            }
            if count > self.room {
                break;
            }
            (self.count, next) = (count, next + BATCH as u32);
        }
        warp::sync();
        next
    }
}
