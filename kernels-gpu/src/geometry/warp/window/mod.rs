//! The part of the input that a tile of a warp can see, and its copy in shared memory.

mod copy;
mod edge;

use super::{Frame, Job, Map, Strides};
use crate::geometry::{
    Divisor,
    chunk::{CHUNK, start_of_chunk},
    sample::Sample,
    stepped,
};
use cuda_std::math::{fma, saturate_u16};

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

    /// The byte of shared memory at which the row at `y` and `place` along the slowest axis starts.
    /// A row and its copy are the same distance past the start of their chunks.
    #[inline(always)]
    fn offset(&self, y: u32, place: u32) -> u32 {
        let pitches = self.window.pitches;
        place.wrapping_mul(pitches[3 - D]).wrapping_add(self.skew() + y * pitches[1])
    }

    /// The input that is `along` bytes into that row.
    #[inline(always)]
    fn source(&self, [y, place, along]: [u32; 3]) -> *const u8 {
        let line = stepped(self.corner, y, self.strides.along[1]).wrapping_add(along as usize);
        stepped(line, place, self.strides.along[3 - D])
    }

    /// Whether the chunk that holds `byte` ends within the plane.
    #[inline(always)]
    fn is_readable(&self, byte: *const u8) -> bool {
        start_of_chunk(byte).wrapping_add(CHUNK as usize)
            <= self.strides.plane(self.plane, 1).cast()
    }
}
