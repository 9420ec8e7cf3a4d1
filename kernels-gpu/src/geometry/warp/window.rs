//! The part of the input that a tile of a warp can see, and its copy in shared memory.

use super::{Frame, Map, offset};
use crate::geometry::{
    Divisor,
    border::Border,
    chunk::{CHUNK, Chunk, finish_copies},
    sample::Sample,
};
use core::array::from_fn;
use cuda_std::{
    bits::opaque,
    math::{fma, saturate_u16},
    memory::{copy_async, load_wide, store_wide},
    thread,
};

/// The box of input pixels round what a tile can see. Its size is the same for every tile of a map.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Window {
    /// The map.
    pub map: Map,
    /// [`Map::step`] for each input axis, along each output axis.
    pub steps: [[i64; 3]; 3],
    /// From the position of a tile's first pixel to the least of its positions.
    pub to_least: [i64; 3],
    /// A turned tile does not reach the corners of the box. Along the slowest axis, it reads a chunk
    /// only within `d` of `a y + b byte + c` for each of these `[a, b, c, d]`, where `byte` is the
    /// chunk's start in a row of the window, to within 8 unless rows are aligned.
    pub bounds: [[f32; 4]; 3],
    /// The pixels along z, y and x.
    pub sides: [u32; 3],
    /// The chunks of a row, which are at most the threads of a block.
    pub chunks: Divisor,
    /// The bytes of the copy from one slice to the next, and from one row to the next.
    pub pitches: [u32; 2],
}

const _: () = assert!(size_of::<Window>().is_multiple_of(16));

/// The chunks that a thread copies along the slowest axis of a window.
#[derive(Clone, Copy)]
struct Line {
    /// Their y in a volume's window, and 0 in an image's.
    y: u32,
    /// Their bytes from the first chunk of their rows.
    along: u32,
    /// The places along the axis that the tile reads.
    seen: [u32; 2],
    /// The thread takes every `step`-th place after skipping `skip`.
    skip: u32,
    step: u32,
    /// Whether the chunks are all image wherever their place is inside it.
    is_whole: bool,
}

impl Line {
    /// The z and y of a `place`.
    #[inline(always)]
    fn point<const D: usize>(&self, place: u32) -> [u32; 2] {
        if D == 2 { [0, place] } else { [place, self.y] }
    }
}

/// A window on a plane of `C` interleaved channels and `D` axes, extended by its border.
pub(super) struct View<'a, T, const C: usize, const D: usize> {
    pub frame: &'a Frame,
    pub window: &'a Window,
    pub plane: *const T,
    /// For each channel, a chunk of fill samples that starts with that channel.
    pub fills: *const T,
    /// The pixel at the window's corner.
    pub first: [i32; 3],
}

impl<T: Sample, const C: usize, const D: usize> View<'_, T, C, D> {
    const PIXEL_BYTES: i32 = (C * size_of::<T>()) as i32;

    #[inline(always)]
    fn side(&self, axis: usize) -> i32 {
        self.frame.input.sides[axis] as i32
    }

    /// Where the row at `z` and `y` in the window would start if the plane went on for ever.
    #[inline(always)]
    fn row(&self, [z, y]: [u32; 2]) -> *const u8 {
        let z = if D == 2 { 0 } else { i64::from(self.first[0] + z as i32) };
        let row = z * i64::from(self.side(1)) + i64::from(self.first[1] + y as i32);
        let pixel = row.wrapping_mul(self.side(2).into()).wrapping_add(self.first[2].into());
        self.plane
            .cast::<u8>()
            .wrapping_offset((pixel as isize).wrapping_mul(Self::PIXEL_BYTES as isize))
    }

    /// The byte of shared memory at which the copy starts.
    #[inline(always)]
    pub fn skew(&self) -> u32 {
        self.row([0, 0]).addr() as u32 % CHUNK
    }

    /// Whether every pixel of the window is inside the plane.
    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        let holds = |axis: usize| {
            self.frame.holds(self.first[axis], axis, self.window.sides[axis] as usize)
        };
        (3 - D..3).fold(true, |inside, axis| inside & holds(axis))
    }

    /// Where along the slowest axis the tile reads the chunks at `y` that start near `byte`.
    #[inline(always)]
    fn seen(&self, y: u32, byte: i32) -> [u32; 2] {
        let (mut first, mut last) = (0.0_f32, (self.window.sides[3 - D] - 1) as f32);
        for axis in 3 - D..3 {
            let [by_y, by_byte, constant, reach] = self.window.bounds[axis];
            let middle = fma(
                by_byte,
                byte as f32,
                if D == 2 { constant } else { fma(by_y, y as f32, constant) },
            );
            (first, last) = (first.max(middle - reach), last.min(middle + reach));
        }
        [saturate_u16(first).into(), saturate_u16(last + 1.0).into()]
    }

    /// Copies this thread's share of the window: the same chunk of every few rows.
    ///
    /// # Safety
    /// `shared` is the block's shared memory, and has room for the window.
    #[inline(always)]
    pub unsafe fn copy(&self, shared: *mut u8) {
        let Window { sides, chunks, .. } = *self.window;
        let ([mut y, chunk], [spacing, _]) =
            (chunks.divide(thread::thread_idx_x()), chunks.divide(thread::block_dim_x()));
        // SAFETY: the lines are in the window, and each has one thread.
        unsafe {
            if y < spacing && D == 2 {
                self.copy_line(shared, 0, chunk * CHUNK, [y, spacing]);
            } else if y < spacing {
                while y < sides[1] {
                    self.copy_line(shared, y, chunk * CHUNK, [0, 1]);
                    y = opaque(y + spacing);
                }
            }
        }
        finish_copies();
    }

    /// Copies the chunks at `y` and `along` bytes into their rows, at every `step`-th place along the
    /// slowest axis after skipping `skip`.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), and the chunks are in the window.
    #[inline(always)]
    unsafe fn copy_line(&self, shared: *mut u8, y: u32, along: u32, [skip, step]: [u32; 2]) {
        let is_aligned = self.window.pitches[1].is_multiple_of(CHUNK);
        let [least_byte, most_byte] = match is_aligned {
            true => [along as i32 - self.skew() as i32; 2],
            false => [along as i32 + 1 - CHUNK as i32, along as i32],
        };
        let (inside, has_row) = (self.bytes_inside(), D == 2 || self.holds(1, y));
        let is_whole =
            has_row & (least_byte >= inside[0]) & (most_byte + CHUNK as i32 <= inside[1]);
        let line = Line {
            y,
            along,
            seen: self.seen(y, (least_byte + most_byte) >> 1),
            skip,
            step,
            is_whole,
        };
        // SAFETY: the caller vouches for the line.
        unsafe {
            if is_aligned && (self.frame.border == Border::Constant || self.is_inside()) {
                self.copy_or_fill(shared, line);
            } else {
                self.copy_any(shared, line);
            }
        }
    }

    /// The bytes of a row of the window, from its start, that are inside the image.
    #[inline(always)]
    fn bytes_inside(&self) -> [i32; 2] {
        let reach = (self.window.chunks.value * CHUNK) as i32;
        [-self.first[2], self.side(2) - self.first[2]]
            .map(|x| x.clamp(-reach, reach) * Self::PIXEL_BYTES)
    }

    /// Whether a `place` along `axis` in the window is inside the image.
    #[inline(always)]
    fn holds(&self, axis: usize, place: u32) -> bool {
        self.frame.holds(self.first[axis] + place as i32, axis, 1)
    }

    /// The bytes in the input from one of a line's chunks to the next.
    #[inline(always)]
    fn to_next(&self, line: &Line) -> usize {
        line.step as usize * self.frame.input.strides()[3 - D] * size_of::<T>()
    }

    /// The short way for the usual line, each of whose chunks is all image or all fill.
    ///
    /// # Safety
    /// As for [`copy_line`](Self::copy_line), and rows are aligned.
    #[inline(always)]
    unsafe fn copy_or_fill(&self, shared: *mut u8, line: Line) {
        let (Line { y, along, seen: [first, end], skip, step, .. }, pitches, slowest) =
            (line, self.window.pitches, 3 - D);
        let [image_first, image_end] =
            [-self.first[slowest], self.side(slowest) - self.first[slowest]]
                .map(|place| place.max(0) as u32);
        let image = image_first.max(first)..if line.is_whole { image_end.min(end) } else { 0 };
        let (byte, copy) = (
            along as i32 - self.skew() as i32,
            shared.wrapping_add((along + y * pitches[1]) as usize),
        );
        let to =
            |place: u32| copy.wrapping_add((place * pitches[slowest]) as usize).cast::<Chunk>();
        let (mut place, mut from) =
            (skip, self.row(line.point::<D>(skip)).wrapping_offset(byte as isize));
        // SAFETY: the chunks are aligned and in the window, and those that are read in the plane.
        unsafe {
            // Starting at `image.start` instead would put neighbouring lanes in different rows.
            while place < image.end {
                if place >= image.start {
                    copy_async(to(place), from.cast());
                }
                (from, place) = (from.wrapping_add(self.to_next(&line)), opaque(place + step));
            }
            if image != (first..end) {
                let fill = self.fill(byte);
                place = first + skip;
                while place < end {
                    if !image.contains(&place) {
                        store_wide(to(place), fill);
                    }
                    place = opaque(place + step);
                }
            }
        }
    }

    /// The way for any line.
    ///
    /// # Safety
    /// As for [`copy_line`](Self::copy_line).
    #[inline(always)]
    unsafe fn copy_any(&self, shared: *mut u8, line: Line) {
        let (Line { y, along, seen: [first, end], skip, step, .. }, pitches, slowest) =
            (line, self.window.pitches, 3 - D);
        let plane_end = self.plane.wrapping_add(self.frame.input.plane_len()).cast::<u8>();
        let (mut place, mut from) =
            (skip, self.row(line.point::<D>(skip)).wrapping_add(along as usize));
        while place < end {
            // Both addresses are the same distance past the start of their chunks.
            let offset = self.skew() + along + place * pitches[slowest] + y * pitches[1];
            let to = shared.wrapping_add((offset & !(CHUNK - 1)) as usize);
            let chunk = from.map_addr(|at| at & !(CHUNK as usize - 1));
            // SAFETY: the chunk is aligned and in the window. Only the plane's bytes are kept.
            unsafe {
                if line.is_whole & self.holds(slowest, place) & (place >= first) {
                    copy_async(to.cast::<Chunk>(), chunk.cast());
                } else if place >= first {
                    let (byte, has_row) = (
                        along as i32 - (offset % CHUNK) as i32,
                        self.holds(slowest, place) & (D == 2 || self.holds(1, y)),
                    );
                    let kept = self.bytes_inside().map(|end| {
                        if has_row { (end - byte).clamp(0, CHUNK as i32) as u32 } else { 0 }
                    });
                    let is_readable =
                        kept[0] >= kept[1] || chunk.wrapping_add(CHUNK as usize) <= plane_end;
                    if self.frame.border == Border::Constant && is_readable {
                        self.fill_round(to, chunk, kept, byte);
                    } else {
                        self.extend(to.cast(), line.point::<D>(place), byte);
                    }
                }
            }
            (from, place) = (from.wrapping_add(self.to_next(&line)), opaque(place + step));
        }
    }

    /// The pixel, from the window's first, and the channel at `byte`, which is at least -15.
    #[inline(always)]
    fn sample_at(byte: i32) -> (i32, u32) {
        // Counting from a chunk's worth of pixels earlier keeps the division unsigned.
        let sample = (byte + CHUNK as i32 * Self::PIXEL_BYTES) as u32 / size_of::<T>() as u32;
        ((sample / C as u32) as i32 - CHUNK as i32, sample % C as u32)
    }

    /// The chunk of fill that starts at `byte` of a row.
    #[inline(always)]
    fn fill(&self, byte: i32) -> Chunk {
        // SAFETY: there is a chunk for each channel.
        unsafe { load_wide(self.fills.cast::<Chunk>().add(Self::sample_at(byte).1 as usize)) }
    }

    /// Writes a chunk of the fill, but for the `kept` range of bytes, which come from `from`.
    ///
    /// # Safety
    /// `to` is a chunk of shared memory, and `from` one of the input unless nothing is kept.
    #[inline(always)]
    unsafe fn fill_round(&self, to: *mut u8, from: *const u8, kept: [u32; 2], byte: i32) {
        // SAFETY: the caller vouches for both chunks.
        unsafe {
            let Chunk(mut words) = self.fill(byte);
            if kept[0] < kept[1] {
                let (Chunk(image), bits) =
                    (load_wide(from.cast()), (1_u32 << kept[1]) - (1 << kept[0]));
                words = from_fn(|word| {
                    // Spreads four bits over four bytes.
                    let mask = (((bits >> (4 * word) & 15) * 0x0020_4081) & 0x0101_0101) * 0xff;
                    image[word] & mask | words[word] & !mask
                });
            }
            store_wide(to.cast(), words);
        }
    }

    /// Writes a chunk a sample at a time, by any border rule.
    ///
    /// # Safety
    /// `to` is a chunk of shared memory.
    #[inline(always)]
    unsafe fn extend(&self, to: *mut T, [z, y]: [u32; 2], byte: i32) {
        let resolve = |axis: usize, index: i32| {
            self.frame.border.resolve(self.first[axis] + index, self.side(axis))
        };
        let row = if D == 2 { Some(0) } else { resolve(0, z as i32) }.zip(resolve(1, y as i32));
        let row = row.map(|(z, y)| {
            self.plane.wrapping_add(offset::<D>([z, y, 0], self.frame.input.strides()))
        });
        let mut index = 0;
        while index < CHUNK / size_of::<T>() as u32 {
            let (x, channel) = Self::sample_at(byte + (index * size_of::<T>() as u32) as i32);
            let pixel = row
                .zip(resolve(2, x))
                .map_or(self.fills, |(row, x)| row.wrapping_add(x as usize * C));
            // SAFETY: the border rule gives a pixel of the plane, and the caller vouches for `to`.
            unsafe { *to.add(index as usize) = *pixel.add(channel as usize) };
            index = opaque(index + 1);
        }
    }
}
