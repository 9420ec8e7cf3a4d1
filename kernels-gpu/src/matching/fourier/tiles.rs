//! Splitting a search into tiles, and copying them out of the padded image.

use crate::{
    Pixel,
    block::reduce,
    matching::{
        THREADS,
        doubt::Doubt,
        range::Range,
        search::{Search, unflatten, volume},
    },
};
use cuda_std::{
    atomic::atomic_fetch_max_relaxed_u32_device, kernel, shared::dynamic_shared_mem, thread,
    warp::WARP_SIZE,
};

/// The pixels that a thread of [`gather`] copies.
pub const GATHER_ITEMS: usize = 8;

const WARPS: usize = THREADS / WARP_SIZE as usize;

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
        let at = unflatten(self.counts, tile % volume(self.counts));
        (tile / volume(self.counts), core::array::from_fn(|axis| at[axis] * self.windows[axis]))
    }
}

/// What one try finds out about a tile. It starts as zeros.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Findings {
    /// The range of its pixels.
    pub range: Range,
    /// Its unsettled windows.
    pub doubt: Doubt,
}

/// [`unflatten`] for one box, by multiplication. An index times a side must fit 64 bits.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Places {
    sides: [usize; 3],
    reciprocals: [u64; 3],
}

impl Places {
    /// The places of a box.
    pub fn new(sides: [usize; 3]) -> Self {
        Self { sides, reciprocals: sides.map(|side| u64::MAX / side as u64) }
    }

    /// The place of `index`. One past the box gives a z past it.
    #[inline(always)]
    pub(super) fn of(&self, index: usize) -> [usize; 3] {
        let split = |value: usize, axis: usize| {
            let quotient = ((u128::from(value as u64 + 1) * u128::from(self.reciprocals[axis]))
                >> 64) as usize;
            (quotient, value - quotient * self.sides[axis])
        };
        let (row, x) = split(index, 2);
        let (z, y) = split(row, 1);
        [z, y, x]
    }
}

/// Copies the tiles from `first` on, which are the grid's y, and finds the range of each.
///
/// # Safety
/// `image` starts at the channel and has the size of `search`, and `places` are a tile's pixels.
/// `tiles` has room for those tiles, and `findings` holds zeros for each. `before` is null, or holds
/// the findings of the try before, to whose doubts the pixels are narrowed.
#[kernel(threads = THREADS, shared = 2 * WARPS * size_of::<u32>(), each(T = [u8, u16, f32]))]
#[allow(clippy::too_many_arguments)]
pub unsafe fn gather<T: Pixel>(
    image: *const T,
    search: Search,
    tiling: Tiling,
    places: Places,
    first: usize,
    tiles: *mut f32,
    before: *const Findings,
    findings: *mut Findings,
) {
    let (scratch, thread) = (dynamic_shared_mem::<u32>(), thread::thread_idx_x() as usize);
    let (tile, size) = (thread::block_idx_y() as usize, volume(tiling.pixels));
    let (frame, origin) = tiling.origin(first + tile);
    let (lane, warp) = (thread % WARP_SIZE as usize, thread::index_x() / WARP_SIZE as usize);
    let index = |item: usize| (warp * GATHER_ITEMS + item) * WARP_SIZE as usize + lane;
    // SAFETY: `search` keeps every place inside the frame, and no thread leaves early.
    unsafe {
        let locate = |item: usize| {
            let [z, y, x] = places.of(index(item).min(size - 1));
            (image.add(search.row(frame, origin[0] + z, origin[1] + y)), x)
        };
        let read =
            |(row, x): (*const T, usize)| row.add(search.column(origin[2] + x)).read().to_f32();
        let ((row, x), along) = (locate(0), |item: usize| item * WARP_SIZE as usize);
        // Finding a row takes longer than copying from it, and wide tiles seldom need a second.
        let mut pixels: [f32; GATHER_ITEMS] = match x + along(GATHER_ITEMS - 1) < tiling.pixels[2] {
            true => core::array::from_fn(|item| read((row, x + along(item)))),
            false => core::array::from_fn(|item| read(locate(item))),
        };
        if !before.is_null() {
            let doubt = (*before.add(tile)).doubt;
            pixels = pixels.map(|pixel| doubt.narrow(pixel));
        }
        let mut range = Range::default();
        for item in 0..GATHER_ITEMS {
            range = range.join(Range::of(pixels[item]));
            if index(item) < size {
                *tiles.add(tile * size + index(item)) = pixels[item];
            }
        }
        for end in 0..2 {
            let key = reduce(range.keys[end], THREADS, scratch.add(end * WARPS), u32::max);
            if thread == 0 {
                atomic_fetch_max_relaxed_u32_device(
                    &raw mut (*findings.add(tile)).range.keys[end],
                    key,
                );
            }
        }
    }
}
