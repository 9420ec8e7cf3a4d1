//! The warp that first copies what a tile can see into shared memory.
//!
//! The copy reads whole 16-byte chunks and applies the border rule, so the taps need no checks.
//! Rows of the copy are as far apart as the image's, modulo 16. Every chunk is then aligned at both
//! ends, whatever the image's width.

use super::{Job, Map, Position, sampler::Sampler};
use crate::geometry::{
    border::Border,
    filter::{Cubic, Kernel, Lanczos, Linear, MAX_TAPS, weights},
    sample::{EMPTY_SUM, Sample, add_tap},
    tile_of_block,
};
use core::array::from_fn;
use cuda_std::{
    bits::{funnel_shift_right, opaque},
    kernel,
    memory::{load_wide, store_wide},
    shared::dynamic_shared_mem,
    thread,
    warp::WARP_SIZE,
};

/// The rows and columns of the tiles to choose from, best first. Columns are whole warps.
pub const TILES: [[u32; 2]; 4] = [[64, 64], [32, 64], [32, 32], [16, 32]];
/// The most shared memory that a block may take, so that several fit on a multiprocessor.
pub const MAX_SHARED: usize = 44 << 10;

const CHUNK: u32 = 16;
/// The chunks whose loads are in flight together.
const BATCH: usize = 4;
type Chunk = [u32; 4];

/// The threads in a block, for pixels of this many bytes. Small pixels make small windows, so
/// more blocks fit, and each thread's set-up serves more pixels.
const fn threads(pixel_bytes: usize) -> u32 {
    if pixel_bytes <= 2 { 128 } else { 256 }
}

/// The box of input pixels that a tile can see. Its size is the same for every tile of a map.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// For y and then x in the input, the steps down and across the output.
    steps: [[i64; 2]; 2],
    /// From the position of a tile's first pixel to the least of its positions.
    to_least: [i64; 2],
    /// The rows and columns.
    sides: [u32; 2],
    /// The chunks that cover a row at any alignment.
    chunks: u32,
    /// The bytes from one row to the next.
    pitch: u32,
}

impl Window {
    /// The window of a `tile` under a `map` that [is near](Map::is_near), in an image `width` wide.
    #[inline(always)]
    pub fn new(map: &Map, tile: [u32; 2], taps: usize, pixel_bytes: usize, width: usize) -> Self {
        let steps = [1, 2].map(|axis| [map.step(axis, 1), map.step(axis, 2)]);
        let spans =
            steps.map(|steps| [0, 1].map(|along| steps[along] * i64::from(tile[along] - 1)));
        let sides = spans
            .map(|[down, across]| ((down.abs() + across.abs()) >> 32) as u32 + 1 + taps as u32);
        let chunks = (sides[1] * pixel_bytes as u32 + CHUNK - 1).div_ceil(CHUNK);
        // An odd number of chunks spreads a column over the banks.
        let pitch = (chunks | 1) * CHUNK + (width * pixel_bytes) as u32 % CHUNK;
        Self {
            steps,
            to_least: spans.map(|[down, across]| down.min(0) + across.min(0)),
            sides,
            chunks,
            pitch,
        }
    }

    /// The shared memory that a block needs, if the kernel can take this window.
    pub fn shared_bytes(
        map: &Map,
        tile: [u32; 2],
        taps: usize,
        pixel_bytes: usize,
        width: usize,
    ) -> Option<usize> {
        /// From this step on, in pixels, most of a window would go unread.
        const MAX_STEP: u64 = 4;
        let gentle = [1, 2].iter().all(|&axis| {
            [1, 2].iter().all(|&along| map.step(axis, along).unsigned_abs() < MAX_STEP << 32)
        });
        let window = gentle.then(|| Self::new(map, tile, taps, pixel_bytes, width))?;
        let bytes = (window.sides[0] * window.pitch + 2 * CHUNK) as usize;
        (bytes <= MAX_SHARED && window.chunks <= threads(pixel_bytes)).then_some(bytes)
    }
}

/// Warps images of `C` interleaved channels.
///
/// # Safety
/// The arrays match `job`, whose maps are near. There is a block for each `tile` of each output
/// plane, with the greatest [`Window::shared_bytes`] of any map.
#[kernel(threads = threads(C * size_of::<T>()), blocks = if K::SUPPORT < 3 { 1024 / threads(C * size_of::<T>()) } else { 1 }, each(T = [u8, u16, f32], K = [Linear, Cubic, Lanczos], C = [1, 3, 4]))]
pub unsafe fn staged<T: Sample, K: Kernel, const C: usize>(
    input: *const T,
    output: *mut T,
    maps: *const Map,
    fills: *const f32,
    job: Job,
    tile: [u32; 2],
) {
    let frame = &super::Frame { far: false, ..job.frame };
    let (pixel_bytes, taps) = (C * size_of::<T>(), K::TAPS);
    let [plane, tile_y, tile_x] = tile_of_block(job.tiles);
    let [image, source, channel] = frame.source_of(plane);
    let corner = [0, tile_y * tile[0], tile_x * tile[1]];
    // SAFETY: the image and its channels are the job's.
    let (map, fills) = unsafe { (job.map(maps, image), fills.add(channel as usize)) };
    let sides = [frame.input.sides[1] as i32, frame.input.sides[2] as i32];
    let window = Window::new(&map, tile, taps, pixel_bytes, frame.input.sides[2]);
    let origin = [1, 2].map(|axis| map.position::<2>(frame, axis, corner));
    let first = [0, 1].map(|axis| origin[axis].advance(window.to_least[axis], 1).first_tap(taps));
    let empty = (0..2).any(|axis| frame.hides(first[axis], axis + 1, window.sides[axis] as usize));

    let plane_start = input.wrapping_add(source as usize * frame.input.plane_len());
    let source = Source::<T, C> { start: plane_start, sides, border: frame.border, fills };
    let skew = source.address(first).addr() as u32 % CHUNK;
    if !empty {
        // SAFETY: the launch has given the window its room.
        unsafe { source.copy(&window, first) };
    }
    thread::sync_threads();

    let warps = threads(pixel_bytes) / WARP_SIZE;
    let (top, mut left) = (thread::thread_idx_x() / WARP_SIZE, thread::thread_idx_x() % WARP_SIZE);
    let [rows, columns] =
        [0, 1].map(|axis| tile[axis].min(frame.output.sides[axis + 1] as u32 - corner[axis + 1]));
    let row_len = frame.output.sides[2] * C;
    let first_row = plane as usize * frame.output.sides[1] + (corner[1] + top) as usize;
    // SAFETY: there is a fill value for each channel.
    let fill: [f32; C] = from_fn(|channel| unsafe { *fills.add(channel) });
    while left < columns {
        // Shifted so that a position's pixel is its first tap's place in the window.
        let mut positions = [0, 1].map(|axis| {
            let [down, across] = window.steps[axis];
            let shift = -i64::from(first[axis] + (taps as i32 - 1) / 2) << 32;
            origin[axis].advance(shift, 1).advance(down, top).advance(across, left)
        });
        let mut to = output.wrapping_add(first_row * row_len + (corner[2] + left) as usize * C);
        let mut y = top;
        while y < rows {
            // Weights add up to 1 only nearly, which a float would show where it should be the fill.
            let outside =
                |axis: usize| frame.hides(first[axis] + positions[axis].pixel(), axis + 1, taps);
            // SAFETY: the window holds every tap of the tile, and the pixel is inside the output.
            unsafe {
                let samples = match empty || !T::IS_INTEGER && (outside(0) || outside(1)) {
                    true => fill,
                    false => sample::<T, K, C>(positions, window.pitch, skew),
                };
                for channel in 0..C {
                    *to.add(channel) = T::from_f32(samples[channel]);
                }
            }
            positions = [0, 1].map(|axis| positions[axis].advance(window.steps[axis][0], warps));
            to = to.wrapping_add(warps as usize * row_len);
            y += warps;
        }
        left += WARP_SIZE;
    }
}

/// An input plane, extended by its border.
struct Source<T, const C: usize> {
    start: *const T,
    sides: [i32; 2],
    border: Border,
    fills: *const f32,
}

impl<T: Sample, const C: usize> Source<T, C> {
    #[inline(always)]
    fn row_bytes(&self) -> i64 {
        i64::from(self.sides[1]) * (C * size_of::<T>()) as i64
    }

    /// Where a pixel would be if the plane went on for ever.
    #[inline(always)]
    fn address(&self, [y, x]: [i32; 2]) -> *const u8 {
        let pixel = i64::from(y) * i64::from(self.sides[1]) + i64::from(x);
        self.start.wrapping_offset(pixel as isize * C as isize).cast()
    }

    /// Copies the `window` whose corner is the pixel `first` to shared memory.
    ///
    /// # Safety
    /// Every thread of the block makes the same call, and shared memory has room for the window.
    #[inline(always)]
    unsafe fn copy(&self, window: &Window, first: [i32; 2]) {
        let pixel_bytes = (C * size_of::<T>()) as i32;
        let (me, spacing) = (thread::thread_idx_x(), threads(pixel_bytes as usize) / window.chunks);
        let (mut row, along) = (me / window.chunks, me % window.chunks * CHUNK);
        if row >= spacing {
            return;
        }
        let corner = self.address(first);
        let skew = corner.addr() as u32 % CHUNK;
        // The bytes of a window's row, from its start, that are inside the image.
        let reach = (window.chunks * CHUNK) as i32;
        let [start, end] =
            [-first[1], self.sides[1] - first[1]].map(|x| x.clamp(-reach, reach) * pixel_bytes);
        // For a row: the offset of this thread's chunk in shared memory, and from the row's start.
        let place = |row: u32| {
            let row_start = row * window.pitch + skew;
            (row_start / CHUNK * CHUNK + along, along as i32 - (row_start % CHUNK) as i32)
        };
        let plain = |row: u32| {
            let byte = place(row).1;
            row < window.sides[0]
                && ((first[0] + row as i32) as u32) < self.sides[0] as u32
                && byte >= start
                && byte + CHUNK as i32 <= end
        };
        let (shared, first_row) = (dynamic_shared_mem::<u8>(), row);

        // SAFETY: a plain chunk is aligned and inside the image, and `place` is inside the window.
        unsafe {
            let mut all_plain = true;
            while row < window.sides[0] {
                let mut chunks = [Chunk::default(); BATCH];
                for index in 0..BATCH {
                    let row = row + index as u32 * spacing;
                    if plain(row) {
                        let bytes = i64::from(row) * self.row_bytes() + i64::from(place(row).1);
                        chunks[index] = load_wide(corner.wrapping_offset(bytes as isize).cast());
                    }
                }
                for index in 0..BATCH {
                    let row = row + index as u32 * spacing;
                    if plain(row) {
                        store_wide(shared.add(place(row).0 as usize).cast(), chunks[index]);
                    } else {
                        all_plain &= row >= window.sides[0];
                    }
                }
                row += BATCH as u32 * spacing;
            }
            row = first_row;
            while !all_plain && row < window.sides[0] {
                if !plain(row) {
                    let (offset, byte) = place(row);
                    self.extend(
                        shared.add(offset as usize).cast(),
                        [first[0] + row as i32, first[1]],
                        byte,
                    );
                }
                row += spacing;
            }
        }
    }

    /// Fills one chunk a sample at a time. It starts `byte` bytes, at least -15, from the pixel.
    ///
    /// # Safety
    /// `to` is a chunk of shared memory.
    #[inline(always)]
    unsafe fn extend(&self, to: *mut T, [y, x]: [i32; 2], byte: i32) {
        let y = self.border.resolve(y, self.sides[0]);
        // Counting from a chunk's worth of pixels earlier keeps the division unsigned.
        let first = (byte / size_of::<T>() as i32 + (CHUNK as usize * C) as i32) as u32;
        let (mut x, mut channel) = (x + (first / C as u32) as i32 - CHUNK as i32, first % C as u32);
        let mut index = 0;
        while index < opaque(CHUNK / size_of::<T>() as u32) as usize {
            // SAFETY: the border rule gives a pixel of the plane, and the caller vouches for `to`.
            unsafe {
                *to.add(index) = match (y, self.border.resolve(x, self.sides[1])) {
                    (Some(y), Some(x)) => {
                        *self.address([y as i32, x as i32]).cast::<T>().add(channel as usize)
                    }
                    _ => T::from_f32(*self.fills.add(channel as usize)),
                };
            }
            (x, channel) = if channel + 1 == C as u32 { (x + 1, 0) } else { (x, channel + 1) };
            index += 1;
        }
    }
}

/// The final sums of the pixel whose first tap in the window is at `positions`.
///
/// # Safety
/// The window in shared memory holds every tap.
#[inline(always)]
unsafe fn sample<T: Sample, K: Kernel, const C: usize>(
    positions: [Position; 2],
    pitch: u32,
    skew: u32,
) -> [f32; C] {
    let [down, across] = positions.map(|position| weights::<K>(position.fraction()));
    let corner = positions[0].pixel() as u32 * pitch
        + positions[1].pixel() as u32 * (C * size_of::<T>()) as u32
        + skew;
    let mut sums = [EMPTY_SUM; C];
    for y in 0..K::TAPS {
        // SAFETY: the caller vouches for the row.
        let run = unsafe { read_run::<T>(corner + y as u32 * pitch, K::TAPS * C) };
        for channel in 0..C {
            let row = (0..K::TAPS)
                .fold(EMPTY_SUM, |sum, x| add_tap::<T>(sum, across[x], run[x * C + channel]));
            sums[channel] = add_tap::<T>(sums[channel], down[y], row);
        }
    }
    sums
}

const MAX_RUN: usize = 4 * MAX_TAPS;

/// The values of `count` samples in a row, from a byte `offset` in shared memory.
///
/// # Safety
/// The samples, and the word after them, are in shared memory.
#[inline(always)]
unsafe fn read_run<T: Sample>(offset: u32, count: usize) -> [f32; MAX_RUN] {
    let shared = dynamic_shared_mem::<u8>();
    let mut values = [0.0; MAX_RUN];
    // SAFETY: the caller vouches for every word that holds one of the samples, and one more.
    unsafe {
        if !T::IS_INTEGER || count <= 2 {
            let samples = shared.add(offset as usize).cast::<T>();
            for index in 0..count {
                values[index] = (*samples.add(index)).to_f32();
            }
        } else {
            // Loads limit the kernel, so small samples come by the word and are shifted into place.
            let words = shared.add((offset & !3) as usize).cast::<u32>();
            for index in 0..count {
                let word = words.add(index / T::PER_WORD);
                values[index] = T::unpack(
                    funnel_shift_right(*word, *word.add(1), offset * 8),
                    index % T::PER_WORD,
                );
            }
        }
    }
    values
}
