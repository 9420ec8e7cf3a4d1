//! The shape of a block's tile, and the places in its shared memory.

use super::strips::{Place, Strips};
use crate::{
    block::warp::shuffle,
    matching::{
        resolve::RESOLVED_TAPS,
        search::{Search, volume},
    },
};
use core::marker::PhantomData;
use cuda_std::{
    mma::load_matrices_past,
    shared::dynamic_shared_mem,
    thread,
    warp::{self, WARP_SIZE},
};

pub(super) const WARPS: usize = 4;
pub(super) const THREADS: usize = 32 * WARPS;

/// The windows in a row of a tile: 8 columns of a product, each with 16 shifts of the template.
pub(super) const TILE_WIDTH: usize = 128;

/// The pixels of a row that one half of a product covers.
pub(super) const CHUNK: u32 = 16;

/// The widest template. A block loads a row of its tile at once, four pixels a thread.
const MAX_WIDTH: usize = 4 * THREADS - TILE_WIDTH + 1;

/// The widest template of which eight shifts fit in a chunk.
pub(super) const SLIM_WIDTH: usize = CHUNK as usize / 2 + 1;

/// The most pixels in a template. Sums of squares and products of one digit then fit 31 bits.
const MAX_PIXELS: usize = 1 << 15;

/// No card has the shared memory for more slices.
const MAX_DEPTH: usize = 64;

/// The planes of a tile of bytes with their squares: the bytes, and the squares' two digits.
pub(super) const SQUARED_PLANES: usize = 3;

/// The rows after a tile's last, which may be read but mean nothing.
const SPARE_ROWS: u32 = 2;

/// The most fragments that a lane holds, and so the most that it reads past the last.
pub(super) const MOST_BANDS: usize = 5;

/// What a kernel asks of its [`Layout`], whose fields explain these.
pub(super) struct Needs {
    pub planes: usize,
    pub scratch: usize,
    pub template_digits: usize,
    pub weight_digits: usize,
    pub weight: u64,
    pub warp_rows: usize,
    pub channels: usize,
    pub is_slim: bool,
}

impl Needs {
    /// One plane, equal weights and a block for each channel.
    pub fn plain(search: &Search, template_digits: usize, warp_rows: usize) -> Self {
        let (weight, channels) = (volume(search.template) as u64, search.channels);
        Self {
            planes: 1,
            scratch: 0,
            template_digits,
            weight_digits: 0,
            weight,
            warp_rows,
            channels,
            is_slim: false,
        }
    }
}

/// The sizes that the kernels work with.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    /// The template's height and width.
    pub(super) template: [u32; 2],
    /// The template's slices.
    pub(super) depth: u32,
    /// The slices of the image in a tile. Where they are more, each warp scores a slice of its own.
    pub(super) slices: u32,
    /// The digits of a template level, times its weight.
    pub(super) template_digits: u32,
    /// The digits of a weight, if the weights are correlated too.
    pub(super) weight_digits: u32,
    /// The chunks that 16 shifts of a template row cover.
    pub(super) chunks: u32,
    /// Whether a product takes 8 shifts for two rows of windows, and so needs only one chunk.
    pub(super) is_slim: bool,
    /// The products that a chunk takes, each with two rows of the tile. Those are this far apart, or
    /// neighbours if the layout is slim.
    pub(super) steps: u32,
    /// The rows of windows that a warp scores.
    pub(super) warp_rows: u32,
    /// The rows of a plane.
    pub(super) rows: u32,
    /// The bytes in a row of a plane.
    pub(super) pitch: u32,
    /// The bytes from a row of a plane to the next. The same row of the other planes, for all
    /// slices, lies between.
    pub(super) stride: u32,
    /// The bytes of shared memory before the planes.
    pub(super) scratch: u32,
    /// The channels that have blocks of their own.
    pub(super) channels: u32,
    /// Where the tiles lie.
    strips: Strips,
    /// The sum of the template's weights, which are 1 without a mask.
    pub(super) weight: u64,
    /// One over that sum.
    pub(super) share: f32,
    /// The most unsettled windows that are worth scoring one by one. Past that, the kernel gives up.
    pub most_unsettled: u64,
    /// The number of blocks to launch.
    pub blocks: u32,
    /// The bytes of shared memory that a block needs.
    pub shared: u32,
}

impl Layout {
    /// The layout that meets `needs`, unless the search is beyond this engine.
    pub(super) fn new(search: &Search, needs: Needs) -> Option<Self> {
        let ([depth, height, width], pixels) = (search.template, volume(search.template));
        u32::try_from(search.image[2] * search.channels).ok()?;
        if width > MAX_WIDTH || pixels > MAX_PIXELS || depth > MAX_DEPTH {
            return None;
        }
        let stack = stack(search, &needs);
        let (tile_height, slices) = (WARPS / stack * needs.warp_rows, depth + stack - 1);
        let strips = Strips::new(search, stack, tile_height)?;
        let blocks = i32::try_from(strips.tiles() * needs.channels).ok()? as u32;
        let chunks = (width as u32 + CHUNK - 1).div_ceil(CHUNK).max(2);
        let (pitch, slim) = (TILE_WIDTH as u32 + CHUNK * (chunks - 1), u32::from(needs.is_slim));
        let steps = (height as u32 + slim).div_ceil(2);
        let (rows, stride) =
            (tile_height as u32 + 2 * steps - 1 - slim, (slices * needs.planes) as u32 * pitch);
        Some(Self {
            template: [height as u32, width as u32],
            depth: depth as u32,
            slices: slices as u32,
            template_digits: needs.template_digits as u32,
            weight_digits: needs.weight_digits as u32,
            chunks: chunks - slim,
            is_slim: needs.is_slim,
            steps,
            warp_rows: needs.warp_rows as u32,
            rows,
            pitch,
            stride,
            scratch: needs.scratch as u32,
            channels: needs.channels as u32,
            strips,
            weight: needs.weight,
            share: 1.0 / needs.weight as f32,
            most_unsettled: (RESOLVED_TAPS * search.channels * search.windows() / pixels) as u64,
            blocks,
            shared: needs.scratch as u32 + (rows + SPARE_ROWS) * stride,
        })
    }

    /// The same layout for a template of one slice, which the compiler then knows.
    #[inline(always)]
    pub(super) fn flat(self) -> Self {
        Self { depth: 1, slices: 1, strips: self.strips.flat(), ..self }
    }

    /// Calls `work` for each slice of the template.
    #[inline(always)]
    pub(super) fn each_slice(&self, mut work: impl FnMut(usize)) {
        repeat(
            self.depth,
            #[inline(always)]
            |slice| work(slice as usize),
        );
    }

    /// The channel of this block. Blocks count channels, and then tiles.
    #[inline(always)]
    pub(super) fn channel(&self) -> usize {
        (thread::block_idx_x() % self.channels) as usize
    }

    /// The place of a `column` of this block's tile.
    #[inline(always)]
    pub(super) fn place(&self, column: u32) -> Place {
        self.strips.place(thread::block_idx_x() / self.channels, column)
    }

    /// The pixels in the template.
    #[inline(always)]
    pub(super) fn pixels(&self) -> u32 {
        self.depth * self.template[0] * self.template[1]
    }

    /// The windows of a channel that the tiles have room for.
    pub fn room(&self) -> usize {
        self.strips.tiles() * WARPS * self.warp_rows as usize * TILE_WIDTH
    }

    /// The tensor-core products that a row of windows takes, if pixels have `digits` digits.
    pub fn products(&self, digits: usize) -> usize {
        let pairs =
            digits * self.template_digits as usize + SQUARED_PLANES * self.weight_digits as usize;
        pairs * self.depth as usize * (self.chunks * self.steps) as usize
    }

    /// The first fragment of a slice's `digit`. The digits of its weights follow its own, and each has a
    /// fragment a lane for each product.
    #[inline(always)]
    pub(super) fn first_fragment(&self, slice: usize, digit: u32) -> usize {
        let digits = slice as u32 * (self.template_digits + self.weight_digits) + digit;
        (digits * self.chunks * self.steps * WARP_SIZE) as usize
    }

    /// The fragments of one channel, with spare sets to read ahead into.
    #[inline(always)]
    pub fn fragments(&self) -> usize {
        self.first_fragment(self.depth as usize, 0) + MOST_BANDS * WARP_SIZE as usize
    }
}

/// The slices of the map in a tile. Its warps lie behind each other, and not below, where that saves
/// loading many lines of the planes and leaves few warps idle.
fn stack(search: &Search, needs: &Needs) -> usize {
    const LEAST_SAVED_LINES: usize = 64;
    let ([depth, height, _], map_depth) = (search.template, search.scores[0]);
    let lines =
        |stack| needs.planes * (depth + stack - 1) * (WARPS / stack * needs.warp_rows + height);
    let idle = map_depth.next_multiple_of(WARPS) - map_depth;
    if lines(WARPS) + LEAST_SAVED_LINES <= lines(1) && 6 * idle <= map_depth { WARPS } else { 1 }
}

/// Calls `work` with 0 to `count - 1`. There is at least one.
#[inline(always)]
pub(super) fn repeat(count: u32, mut work: impl FnMut(u32)) {
    let mut index = 0;
    loop {
        work(index);
        index += 1;
        if index >= count {
            break;
        }
    }
}

/// A block's shared memory: scratch space, and then the rows of the planes.
pub(super) struct Tile<T> {
    pub layout: Layout,
    /// This warp's first row.
    pub first_row: u32,
    /// Its first slice.
    pub first_slice: u32,
    start: *mut u8,
    pixels: PhantomData<T>,
}

impl<T> Tile<T> {
    /// The tile of a block, all of whose threads make the call.
    #[inline(always)]
    pub fn new(layout: Layout) -> Self {
        let start = dynamic_shared_mem();
        // After a shuffle, the assembler knows that loops over the warp's rows keep its lanes together.
        let warp = shuffle(thread::thread_idx_x() / WARP_SIZE, 0);
        let (first_slice, first_row) =
            if layout.slices > layout.depth { (warp, 0) } else { (0, warp * layout.warp_rows) };
        Self { layout, first_row, first_slice, start, pixels: PhantomData }
    }

    /// How far into shared memory a row of a plane starts.
    #[inline(always)]
    pub fn offset(&self, plane: usize, row: u32) -> u32 {
        self.layout.scratch + row * self.layout.stride + plane as u32 * self.layout.pitch
    }

    /// The start of a row of a plane.
    #[inline(always)]
    pub fn row(&self, plane: usize, row: u32) -> *mut u8 {
        self.start.wrapping_add(self.offset(plane, row) as usize)
    }

    /// The right operands of two products: lanes name 32 chunks, and get a word of each eight.
    ///
    /// # Safety
    /// All lanes make the call, each with the `offset` of a chunk in the tile or its spare rows.
    #[inline(always)]
    pub unsafe fn operands(&self, offset: u32) -> [[u32; 2]; 2] {
        // SAFETY: the caller's conditions.
        let [a, b, c, d] = unsafe { load_matrices_past(self.start, offset) };
        [[a, b], [c, d]]
    }

    /// The right operands of two slim products: a word of two rows, and the words 8 bytes on.
    ///
    /// # Safety
    /// Those words are in the tile or its spare rows, with the first at `offset`.
    #[inline(always)]
    pub unsafe fn slim_operands(&self, offset: u32) -> [[u32; 2]; 2] {
        let rows = [offset, offset + self.layout.stride]
            .map(|row| self.start.wrapping_add(row as usize).cast::<u32>());
        // SAFETY: the caller's conditions.
        [0, 2].map(|word| rows.map(|row| unsafe { *row.add(word) }))
    }

    /// The start of the scratch space.
    #[inline(always)]
    pub fn scratch<S>(&self) -> *mut S {
        self.start.cast()
    }

    /// This warp's word of the spare rows.
    #[inline(always)]
    pub fn spare(&self) -> *mut u32 {
        let warp = thread::thread_idx_x() / WARP_SIZE;
        self.row(0, self.layout.rows).cast::<u32>().wrapping_add(warp as usize)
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
