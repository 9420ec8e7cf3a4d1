//! Splitting a search into tiles.

use super::{Arrays, LEAST_POINTS};
use crate::matching::{
    THREADS,
    range::Range,
    search::{Search, unflatten},
    variance::Variance,
    weighing::Weighing,
};
use cuda_std::{
    atomic::{atomic_fetch_max_relaxed_u32_device, atomic_load_relaxed_32_device},
    bits::opaque,
    kernel,
    memory::assume_global,
    thread,
};

/// How the windows of each frame are split into tiles. Tiles are numbered on through the frames.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiling {
    /// The number of tiles along each axis.
    pub counts: [usize; 3],
    /// The windows of a tile along each axis. Those of the last tile may run past the map.
    pub windows: [usize; 3],
    /// The pixels under those windows.
    pub pixels: [usize; 3],
    /// The number of complex points that a tile is folded into.
    pub length: usize,
}

impl Tiling {
    /// The frame of a tile, and its first window.
    #[inline(always)]
    pub fn origin(&self, tile: usize) -> (usize, [usize; 3]) {
        let (band, x) = (tile / self.counts[2], tile % self.counts[2]);
        let (frame, z, y) = match self.counts[0] {
            1 => (band / self.counts[1], 0, band % self.counts[1]),
            _ => unflatten([0, self.counts[0], self.counts[1]], band).into(),
        };
        (frame, [z * self.windows[0], y * self.windows[1], x * self.windows[2]])
    }
}

/// The tiles of one launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Group {
    pub(super) search: Search,
    pub(super) tiling: Tiling,
    /// How far a thread's pixels lie from one to the next, along each axis.
    pace: [u32; 3],
    /// The number of the first tile.
    pub(super) first: usize,
    /// The number of tiles.
    pub count: usize,
}

impl Group {
    /// `count` tiles from `first` on. A tile has fewer than 2^31 pixels.
    pub fn new(search: Search, tiling: Tiling, first: usize, count: usize) -> Self {
        let pace = unflatten(tiling.pixels, tiling.length / LEAST_POINTS).map(|pace| pace as u32);
        Self { search, tiling, pace, first, count }
    }

    /// Gives the places of a thread's pixels in their tile, from that at `index` on. Those past the
    /// tile have a z past it.
    #[inline(always)]
    pub(super) fn walk(&self, index: u32) -> impl FnMut() -> [u32; 3] {
        let [_, height, width] = self.tiling.pixels.map(|side| side as u32);
        let mut next = [index / width / height, index / width % height, index % width];
        // Each place goes back a whole side, and takes that back if it then turns out negative.
        let [dz, dy, dx] = self.pace;
        let [dz, dy, dx] =
            [dz + 1, (dy + 1).wrapping_sub(height), dx.wrapping_sub(width)].map(opaque);
        move || {
            let place = next;
            let x = place[2].wrapping_add(dx);
            let y = place[1].wrapping_add(dy).wrapping_add_signed(x as i32 >> 31);
            let z = (place[0] + dz).wrapping_add_signed(y as i32 >> 31);
            next = [z, y.min(y.wrapping_add(height)), x.min(x.wrapping_add(width))];
            place
        }
    }
}

/// Widens each tile's range of `doubts` to hold the pixels of its unsettled windows, and marks the
/// variances of the others as done.
///
/// # Safety
/// The `arrays` are those of a try at all tiles of `search`. `doubts` starts as zeros for each.
#[kernel(threads = THREADS)]
pub unsafe fn find_doubts(
    search: Search,
    tiling: Tiling,
    arrays: Arrays,
    weighing: Weighing,
    doubts: *mut Range,
) {
    let window = thread::index_x();
    // SAFETY: the caller vouches for the sizes.
    unsafe {
        assume_global(arrays.variances);
        if window >= search.windows() {
            return;
        } else if !arrays.terms.is_unsettled(window) {
            return arrays.variances.add(window).write(Variance::DONE);
        }
        let (frame, at) = search.locate(window);
        let tile = (0..3)
            .fold(frame, |tile, axis| tile * tiling.counts[axis] + at[axis] / tiling.windows[axis]);
        let heaviest = core::array::from_fn(|axis| at[axis] + weighing.heaviest[axis]);
        let variance = *arrays.variances.add(window);
        let doubt = weighing.doubt(arrays.image.pixel(search.pixel(frame, heaviest)), variance);
        for end in 0..2 {
            // Few windows widen the range, and reading it is far quicker.
            let key = &raw mut (*doubts.add(tile)).keys[end];
            if atomic_load_relaxed_32_device(key) < doubt.values.keys[end] {
                atomic_fetch_max_relaxed_u32_device(key, doubt.values.keys[end]);
            }
        }
    }
}
