//! The part of the input that a tile of a warp can see, and its copy in shared memory.

use super::{Frame, Job, Map, Strides};
use crate::geometry::{
    Divisor,
    border::Border,
    chunk::{CHUNK, Chunk, finish_copies, start_copies, start_of_chunk},
    sample::Sample,
    stepped,
};
use core::array::from_fn;
use cuda_std::{
    bits::{mad_wide, opaque},
    math::{fma, saturate_u16},
    memory::{load_wide, store_wide},
    thread,
};

/// The chunks that a thread copies at a time.
const BATCH: usize = 4;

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
    /// The chunks of a row, which in an image are at most the threads of a block.
    pub chunks: Divisor,
    /// The rows that threads start from: in a volume those of a slice, and in an image as many as
    /// keep the threads busy. Each thread copies a line of chunks along the slowest axis.
    pub starts: u32,
    /// The bytes of the copy from one slice to the next, and from one row to the next.
    pub pitches: [u32; 2],
    /// Zeros, which make the size a multiple of a chunk.
    pub padding: [u32; 3],
}

const _: () = assert!(size_of::<Window>().is_multiple_of(16));

/// A window on a plane of `D` axes, extended by its border.
pub(super) struct View<'a, T, const D: usize> {
    frame: &'a Frame,
    window: &'a Window,
    strides: Strides,
    channels: Divisor,
    plane: *const T,
    /// For each channel, a chunk of fill samples that starts with that channel.
    fills: *const T,
    /// The pixel at the window's corner.
    first: [i32; 3],
    /// Where that would be if the plane went on for ever.
    corner: *const u8,
}

impl<'a, T: Sample, const D: usize> View<'a, T, D> {
    #[inline(always)]
    pub fn new(
        job: &'a Job<Window>,
        window: &'a Window,
        plane: *const T,
        fills: *const T,
        first: [i32; 3],
    ) -> Self {
        let (frame, strides, channels) = (&job.frame, job.strides[0], job.channels);
        let corner = strides.pixel::<T, D>(plane, first).cast();
        Self { frame, window, strides, channels, plane, fills, first, corner }
    }

    #[inline(always)]
    fn side(&self, axis: usize) -> i32 {
        self.frame.input.sides[axis] as i32
    }

    /// The byte of shared memory at which the copy starts.
    #[inline(always)]
    pub fn skew(&self) -> u32 {
        self.corner.addr() as u32 % CHUNK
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

    /// The places of the window along `axis` that are inside the image. Both ends are 0 or more.
    #[inline(always)]
    fn inside(&self, axis: usize) -> [u32; 2] {
        [-self.first[axis], self.side(axis) - self.first[axis]].map(|place| place.max(0) as u32)
    }

    /// The bytes of a row of the window, from its start, that are inside the image.
    #[inline(always)]
    fn bytes_inside(&self) -> [i32; 2] {
        const REACH: i32 = 1 << u16::BITS;
        [-self.first[2], self.side(2) - self.first[2]]
            .map(|x| x.clamp(-REACH, REACH) * self.strides.along[2] as i32)
    }

    /// Whether a `place` along `axis` in the window is inside the image.
    #[inline(always)]
    fn holds(&self, axis: usize, place: u32) -> bool {
        ((self.first[axis] + place as i32) as u32) < self.side(axis) as u32
    }

    /// Copies this thread's share of the window.
    ///
    /// # Safety
    /// `shared` is the block's shared memory, and has room for the window.
    #[inline(always)]
    pub unsafe fn copy(&self, shared: *mut u8) {
        let (Window { chunks, starts, .. }, mut line) = (*self.window, thread::thread_idx_x());
        while line < starts * chunks.value {
            let [start, chunk] = chunks.divide(line);
            let (y, turns) = if D == 2 { (0, [start, starts]) } else { (start, [0, 1]) };
            // SAFETY: the line is in the window, and has this one thread.
            unsafe { self.copy_line(shared, y, chunk * CHUNK, turns) };
            if D == 2 {
                break;
            }
            line = opaque(line + thread::block_dim_x());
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
        let (pitches, slowest) = (self.window.pitches, 3 - D);
        let is_aligned = pitches[1].is_multiple_of(CHUNK);
        let [least_byte, most_byte] = match is_aligned {
            true => [along as i32 - self.skew() as i32; 2],
            false => [along as i32 + 1 - CHUNK as i32, along as i32],
        };
        let (bytes, has_row) = (self.bytes_inside(), D == 2 || self.holds(1, y));
        let is_within_sides = (least_byte >= bytes[0]) & (most_byte + CHUNK as i32 <= bytes[1]);
        let ([first, end], inside) =
            (self.seen(y, (least_byte + most_byte) >> 1), self.inside(slowest));
        // The chunks that are seen and are all image.
        let start = inside[0].max(first).min(end);
        let count =
            if has_row & is_within_sides { inside[1].min(end).saturating_sub(start) } else { 0 };

        let line = stepped(self.corner, y, self.strides.along[1]).wrapping_add(along as usize);
        // A row and its copy are the same distance past the start of their chunks.
        let offset = |place: u32| {
            place.wrapping_mul(pitches[slowest]).wrapping_add(self.skew() + along + y * pitches[1])
        };
        let chunk = |place: u32| start_of_chunk(stepped(line, place, self.strides.along[slowest]));
        // SAFETY: the chunks are aligned and in the window. Only the plane's bytes are kept.
        unsafe {
            // Setting out from `start` instead would put neighbouring lanes in different rows.
            let (mut past, stride) =
                (skip as i32 - start as i32, opaque(self.strides.along[slowest]));
            let (to, from) = (offset(start), stepped(line, start, stride));
            while count > 0 && past < count as i32 {
                start_copies::<BATCH>(shared.add(along as usize), |index| {
                    let past = (past as u32).wrapping_add(index * step);
                    let to = past.wrapping_mul(pitches[slowest]).wrapping_add(to - along);
                    (past < count, to & !(CHUNK - 1), start_of_chunk(stepped(from, past, stride)))
                });
                past = opaque((past as u32).wrapping_add(BATCH as u32 * step)) as i32;
            }
            let (mut other, is_constant) = (first + skip, self.frame.border == Border::Constant);
            // Unless rows are aligned, a chunk may hold both image and fill, or start at any channel.
            let is_outside =
                (most_byte + CHUNK as i32 <= bytes[0]) | (least_byte >= bytes[1]) | !has_row;
            let is_plain = is_aligned | (self.channels.value == 1) & (is_within_sides | is_outside);
            if is_plain & is_constant & (other + count < end) {
                let fill = self.fill(least_byte);
                while other + count < end {
                    let place = if other < start { other } else { other + count };
                    store_wide(shared.add((offset(place) & !(CHUNK - 1)) as usize).cast(), fill);
                    other = opaque(other + step);
                }
            }
            while other + count < end {
                let place = if other < start { other } else { other + count };
                let to = shared.add((offset(place) & !(CHUNK - 1)) as usize);
                let (byte, has_row) = (
                    along as i32 - (offset(place) % CHUNK) as i32,
                    has_row & self.holds(slowest, place),
                );
                let kept =
                    bytes.map(
                        |end| if has_row { (end - byte).clamp(0, CHUNK as i32) as u32 } else { 0 },
                    );
                let is_readable = kept[0] >= kept[1]
                    || chunk(place).wrapping_add(CHUNK as usize)
                        <= self.strides.plane(self.plane, 1).cast();
                if is_constant && is_readable {
                    self.fill_round(to, chunk(place), kept, byte);
                } else {
                    self.extend(
                        to.cast(),
                        if D == 2 { [0, place] } else { [place, y] },
                        byte,
                        is_aligned & is_within_sides,
                    );
                }
                other = opaque(other + step);
            }
        }
    }

    /// The pixel, from the window's first, and the channel at `byte`, which is at least -15.
    #[inline(always)]
    fn sample_at(&self, byte: i32) -> (i32, u32) {
        // Counting from a chunk's worth of pixels earlier keeps the division unsigned.
        let sample = (byte + (CHUNK * self.strides.along[2]) as i32) as u32 / size_of::<T>() as u32;
        let [x, channel] = self.channels.divide(sample);
        (x as i32 - CHUNK as i32, channel)
    }

    /// The chunk of fill that starts at `byte` of a row.
    #[inline(always)]
    fn fill(&self, byte: i32) -> Chunk {
        // SAFETY: there is a chunk for each channel.
        unsafe { load_wide(self.fills.cast::<Chunk>().add(self.sample_at(byte).1 as usize)) }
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

    /// Writes a chunk by any border rule. Unless it `is_whole`, as a chunk of some row, that takes a
    /// sample at a time.
    ///
    /// # Safety
    /// `to` is a chunk of shared memory.
    #[inline(always)]
    unsafe fn extend(&self, to: *mut T, [z, y]: [u32; 2], byte: i32, is_whole: bool) {
        let resolve = |axis: usize, index: i32| {
            self.frame.border.resolve(self.first[axis] + index, self.side(axis))
        };
        let row = if D == 2 { Some(0) } else { resolve(0, z as i32) }.zip(resolve(1, y as i32));
        let row = row.map(|(z, y)| self.strides.pixel::<T, D>(self.plane, [z as i32, y as i32, 0]));
        if let Some(row) = row
            && is_whole
        {
            let first = mad_wide(self.first[2], self.strides.along[2] as i32, byte.into());
            // SAFETY: the caller vouches for both chunks.
            return unsafe {
                store_wide(to.cast::<Chunk>(), load_wide(row.byte_offset(first as isize).cast()))
            };
        }
        let mut index = 0;
        while index < CHUNK / size_of::<T>() as u32 {
            let (x, channel) = self.sample_at(byte + (index * size_of::<T>() as u32) as i32);
            let pixel = row
                .zip(resolve(2, x))
                .map_or(self.fills, |(row, x)| stepped(row, x, self.strides.along[2]));
            // SAFETY: the border rule gives a pixel of the plane, and the caller vouches for `to`.
            unsafe { *to.add(index as usize) = *pixel.add(channel as usize) };
            index = opaque(index + 1);
        }
    }
}
