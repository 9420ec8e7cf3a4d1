//! The shape of a block's tile, and the places in its shared memory.

use super::Levels;
use crate::matching::{resolve::RESOLVED_TAPS, search::Search};
use core::marker::PhantomData;
use cuda_std::{shared::dynamic_shared_mem, warp};

const WARPS: usize = 4;
pub(super) const THREADS: usize = 32 * WARPS;

/// The windows in a row of a tile: 8 columns of a product, each with 16 shifts of the template.
pub(super) const TILE_WIDTH: usize = 128;

/// The pixels of a row that one half of a product covers.
pub(super) const CHUNK: u32 = 16;

/// The columns of a tile whose sums each lane keeps.
pub(super) const LANE_COLUMNS: usize = 8;

/// The widest template: the lanes' columns must cover a row of windows.
const MAX_WIDTH: usize = 32 * LANE_COLUMNS - TILE_WIDTH + 1;

/// The tallest template. A column of 24-bit levels then sums to 32 bits.
const MAX_HEIGHT: usize = 256;

/// The most pixels in a template. Sums of squares and products of one digit then fit 31 bits.
const MAX_PIXELS: usize = 1 << 15;

/// The entries in each of a warp's [`LANE_COLUMNS`] rows of prefix sums.
pub(super) const PREFIX_PITCH: usize = 33;

/// The sizes that [`match_directly`](super::match_directly) works with.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    /// The template's height and width.
    pub(super) template: [u32; 2],
    /// The digits of a template level.
    pub(super) template_digits: u32,
    /// The chunks that 16 shifts of a template row cover.
    pub(super) chunks: u32,
    /// Half the template's height, rounded up. A product takes two rows this far apart.
    pub(super) steps: u32,
    /// The rows of a plane.
    pub(super) rows: u32,
    /// The bytes in a row of a plane.
    pub(super) pitch: u32,
    /// The tiles down and across a frame.
    tiles: [u32; 2],
    /// One over the template's pixels.
    pub(super) share: f32,
    /// The most unsettled windows that are worth scoring one by one. Past that, the kernel gives up.
    pub most_unsettled: u64,
    /// The number of blocks to launch.
    pub blocks: u32,
    /// The bytes of shared memory that a block needs.
    pub shared: u32,
}

impl Layout {
    /// The layout for an image of `T`, a template of `L` and `rows` rows a warp, unless the search is beyond this engine.
    pub fn new<T: Levels, L: Levels>(search: &Search, rows: usize) -> Option<Self> {
        let [depth, height, width] = search.template;
        u32::try_from(search.image[2] * search.channels).ok()?;
        if depth > 1
            || search.image[0] > 1
            || width > MAX_WIDTH
            || height > MAX_HEIGHT
            || height * width > MAX_PIXELS
        {
            return None;
        }
        let tiles = [
            search.scores[1].div_ceil(Self::tile_height(rows)),
            search.scores[2].div_ceil(TILE_WIDTH),
        ];
        let blocks =
            i32::try_from(search.frames * search.channels * tiles[0] * tiles[1]).ok()? as u32;
        let (chunks, steps) =
            ((width as u32 + CHUNK - 1).div_ceil(CHUNK), (height as u32).div_ceil(2));

        let (rows, pitch) = (
            Self::tile_height(rows) as u32 + 2 * steps - 1,
            TILE_WIDTH as u32 + CHUNK * (chunks - 1),
        );
        Some(Self {
            template: [height as u32, width as u32],
            template_digits: L::DIGITS as u32,
            chunks,
            steps,
            rows,
            pitch,
            tiles: tiles.map(|count| count as u32),
            share: 1.0 / (height * width) as f32,
            most_unsettled: (RESOLVED_TAPS * search.channels * search.windows() / (height * width))
                as u64,
            blocks,
            shared: Self::prefix_bytes::<T>() + T::DIGITS as u32 * rows * pitch,
        })
    }

    /// The channel and frame of a block, and the row and column of its first window.
    #[inline(always)]
    pub(super) fn place(
        &self,
        block: u32,
        channels: usize,
        rows: usize,
    ) -> (usize, usize, [usize; 2]) {
        let (channel, tile) = (block % channels as u32, block / channels as u32);
        let (band, across) = (tile / self.tiles[1], tile % self.tiles[1]);
        let (frame, down) = (band / self.tiles[0], band % self.tiles[0]);
        (
            channel as usize,
            frame as usize,
            [down as usize * Self::tile_height(rows), across as usize * TILE_WIDTH],
        )
    }

    /// The rows of windows in a tile.
    const fn tile_height(rows: usize) -> usize {
        WARPS * rows
    }

    const fn prefix_bytes<T: Levels>() -> u32 {
        (WARPS * LANE_COLUMNS * PREFIX_PITCH * size_of::<[T::Sum; 2]>()) as u32
    }

    /// The pixels in the template.
    #[inline(always)]
    pub(super) fn pixels(&self) -> u32 {
        self.template[0] * self.template[1]
    }

    /// The tensor-core products that a row of windows takes for each image digit.
    #[inline(always)]
    pub fn products(&self) -> usize {
        (self.template_digits * self.chunks * self.steps) as usize
    }

    /// The fragments of one channel: one a lane for each product, and a spare set to read ahead into.
    #[inline(always)]
    pub fn fragments(&self) -> usize {
        32 * (self.products() + 1)
    }
}

/// A block's shared memory: each warp's prefix sums, and then a plane of levels for each digit.
pub(super) struct Tile<T> {
    pub layout: Layout,
    start: *mut u8,
    pixels: PhantomData<T>,
}

impl<T: Levels> Tile<T> {
    #[inline(always)]
    pub fn new(layout: Layout) -> Self {
        Self { layout, start: dynamic_shared_mem(), pixels: PhantomData }
    }

    /// The start of a row of the plane of `digit`.
    #[inline(always)]
    pub fn row(&self, digit: usize, row: u32) -> *mut u8 {
        let row = digit as u32 * self.layout.rows + row;
        self.start.wrapping_add((Layout::prefix_bytes::<T>() + row * self.layout.pitch) as usize)
    }

    /// The prefix sums of `warp`, each a sum of levels and a sum of their squares.
    #[inline(always)]
    pub fn prefixes(&self, warp: u32) -> *mut [T::Sum; 2] {
        self.start.cast::<[T::Sum; 2]>().wrapping_add(warp as usize * LANE_COLUMNS * PREFIX_PITCH)
    }
}

/// How far the window in each register of a product lies from the lane's first.
pub(super) const SPACING: [u32; 4] = [0, 16, 8, 24];

/// The column of the tile that this lane's first window starts in.
#[inline(always)]
pub(super) fn lane_column() -> u32 {
    let lane = warp::lane_id();
    32 * (lane % 4) + lane / 4
}
