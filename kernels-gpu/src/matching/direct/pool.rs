//! Combining channels that have blocks of their own.
//!
//! A tile's channels are neighbouring blocks, which run at about the same time. Each warp leaves its
//! moments in global memory, and the last of those with the same windows combines them while they are
//! still in the L2 cache. No warp waits, and the channels are added in a fixed order.

use super::{
    BYTE_ROWS, Layout, Summary,
    blends::Blends,
    layout::{WARPS, repeat},
    outlet::Outlet,
    summary::RowMoments,
};
use crate::{
    block::warp::{ballot, shuffle, sync},
    matching::combine::Rule,
};
use cuda_std::{
    atomic::atomic_fetch_add_acqrel_u32_device,
    bits::keep_rolled,
    memory::{load_wide, store_wide},
    thread,
    warp::{WARP_SIZE, lane_id},
};

/// The moments of two windows.
pub type Entry = [[f32; 2]; 2];

/// The entries of a warp's row: two for each lane.
const ROW_ENTRIES: usize = 2 * WARP_SIZE as usize;

/// The entries of a block.
const BLOCK_ENTRIES: usize = WARPS * BYTE_ROWS * ROW_ENTRIES;

/// Where the warps of a launch with [`BYTE_ROWS`] meet: their moments, and then a count of the
/// channels that have arrived, for each warp of a tile.
#[derive(Clone, Copy)]
pub struct Pool {
    entries: *mut Entry,
}

impl Pool {
    /// The entries that a launch needs.
    pub fn entries(layout: &Layout) -> usize {
        let counts = Self::counts(layout) * size_of::<u32>();
        layout.blocks as usize * BLOCK_ENTRIES + counts.div_ceil(size_of::<Entry>())
    }

    /// The pool that starts at `entries`, unless that is null.
    #[inline(always)]
    pub(super) fn new(entries: *mut Entry) -> Option<Self> {
        (!entries.is_null()).then_some(Self { entries })
    }

    #[inline(always)]
    fn counts(layout: &Layout) -> usize {
        (layout.blocks / layout.channels) as usize * WARPS
    }

    #[inline(always)]
    fn count(&self, layout: &Layout, index: usize) -> *mut u32 {
        let first = self.entries.wrapping_add(layout.blocks as usize * BLOCK_ENTRIES);
        first.cast::<u32>().wrapping_add(index)
    }

    /// Clears the counts, in a launch before the one of `layout`.
    ///
    /// # Safety
    /// The whole grid makes the call, and the pool has its [`entries`](Self::entries).
    #[inline(always)]
    pub(super) unsafe fn clear(&self, layout: &Layout) {
        let mut index = thread::index_x();
        while index < Self::counts(layout) {
            // SAFETY: the caller's conditions.
            unsafe { *self.count(layout, index) = 0 };
            index += (thread::grid_dim_x() * thread::block_dim_x()) as usize;
        }
    }

    /// This lane's entries for a `row` of the tile of `block`.
    #[inline(always)]
    fn places(&self, block: u32, row: u32) -> [*mut Entry; 2] {
        let own = row * ROW_ENTRIES as u32 + lane_id();
        let first = self.entries.wrapping_add(block as usize * BLOCK_ENTRIES + own as usize);
        [first, first.wrapping_add(WARP_SIZE as usize)]
    }

    /// Leaves this lane's `moments` of a `row` of the tile.
    ///
    /// # Safety
    /// The pool has the [`entries`](Self::entries) for this launch, and the row is this warp's.
    #[inline(always)]
    pub(super) unsafe fn leave(&self, row: u32, moments: RowMoments) {
        let places = self.places(thread::block_idx_x(), row);
        for half in 0..2 {
            // SAFETY: the caller's conditions.
            unsafe { store_wide(places[half], [moments[2 * half], moments[2 * half + 1]]) };
        }
    }

    /// Reads a warp's moments from `row` on into this multiprocessor's cache, with all of a channel's
    /// in flight at once. The result only keeps the loads from being dropped.
    ///
    /// # Safety
    /// All lanes make the call. The pool has its [`entries`](Self::entries), and `row` is a warp's first.
    #[inline(always)]
    unsafe fn warm(&self, tile: u32, channels: u32, row: u32) -> u32 {
        let mut all = 0;
        repeat(
            channels,
            #[inline(always)]
            |channel| {
                keep_rolled();
                // Each lane takes a word from one of the 32 sectors of a row.
                let first = self.places(tile * channels + channel, row)[0];
                for down in 0..BYTE_ROWS {
                    // SAFETY: the caller's conditions. Rows past the map hold anything, and go unused.
                    all ^= unsafe {
                        *first.add(down * ROW_ENTRIES + lane_id() as usize).cast::<u32>()
                    };
                }
            },
        );
        ballot(all == 1)
    }

    /// Writes the scores from `row` on, if all other channels have left their moments.
    ///
    /// # Safety
    /// All lanes make the call, once, after leaving each row that `outlet` has. That is
    /// fit to be [written](Outlet::write), the pool was [`clear`](Self::clear)ed, and
    /// `summaries` has all channels.
    #[inline(always)]
    pub(super) unsafe fn finish(
        &self,
        layout: &Layout,
        summaries: *const Summary,
        rule: Rule,
        mut row: u32,
        mut outlet: Outlet,
    ) {
        let (channels, tile) = (layout.channels, thread::block_idx_x() / layout.channels);
        // SAFETY: the caller's conditions. Through the barriers round it, one lane's arrival
        // publishes the stores of all, and shows all of them the other channels'.
        unsafe {
            let arrivals = self.count(layout, tile as usize * WARPS + row as usize / BYTE_ROWS);
            sync();
            let before =
                if lane_id() == 0 { atomic_fetch_add_acqrel_u32_device(arrivals, 1) } else { 0 };
            sync();
            if shuffle(before, 0) + 1 < channels {
                return;
            }
            let any = self.warm(tile, channels, row);
            // Nothing reads the count again, so it takes the word that keeps those loads.
            if lane_id() == 0 {
                *arrivals = any;
            }
            while outlet.has_rows() {
                let mut blends = Blends::new(rule);
                repeat(
                    channels,
                    #[inline(always)]
                    |channel| {
                        keep_rolled();
                        // The second row may be past the map, and is then not written.
                        let places = self.places(tile * channels + channel, row);
                        let moments = [0, ROW_ENTRIES].map(|down| {
                            let [[a, b], [c, d]] = places.map(|place| load_wide(place.add(down)));
                            [a, b, c, d]
                        });
                        blends.add(layout, &*summaries.add(channel as usize), moments);
                    },
                );
                blends.write(channels as usize, &mut outlet);
                row += 2;
            }
        }
    }
}
