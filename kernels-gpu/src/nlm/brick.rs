//! The part of an image that is denoised at one time, copied out with a mirrored margin.

use super::formula::mirror;
use cuda_std::thread;

/// Threads in a block of the kernels that give each thread one pixel.
pub const PIXEL_THREADS: u32 = 256;

/// Where an image's samples lie. Axes are z, y, x; a batch of flat images counts along z.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Image {
    /// The length of each axis.
    pub extent: [usize; 3],
    /// The samples from one pixel to the next, on each axis.
    pub strides: [usize; 3],
    /// The number of channels.
    pub channels: usize,
    /// The samples from one channel to the next.
    pub channel_stride: usize,
}

/// A box of an image's pixels. Its padded copy holds one channel after another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Brick {
    /// The whole image.
    pub image: Image,
    /// The first pixel, in the image.
    pub start: [usize; 3],
    /// The pixels along each axis.
    pub size: [usize; 3],
    /// The first pixel, in the padded copy.
    pub margin: [usize; 3],
    /// The sides of the padded copy.
    pub padded: [usize; 3],
}

impl Brick {
    /// The samples in one channel of the padded copy.
    #[inline(always)]
    pub fn padded_len(&self) -> usize {
        self.padded[0] * self.padded[1] * self.padded[2]
    }

    /// The distance in the padded copy between two pixels that are `offset` apart.
    #[inline(always)]
    pub fn step(&self, [z, y, x]: [isize; 3]) -> isize {
        (z * self.padded[1] as isize + y) * self.padded[2] as isize + x
    }

    /// The index in the padded copy of a pixel, counted from the brick's first.
    #[inline(always)]
    pub fn padded_index(&self, pixel: [isize; 3]) -> usize {
        let [z, y, x] = self.margin;
        (self.step([z as isize, y as isize, x as isize]) + self.step(pixel)) as usize
    }

    /// Where a pixel's totals start: the sum of its weights, and then each channel's moment. They
    /// are laid out like the padded copy, so that a tile need not stop at the brick's edge.
    #[inline(always)]
    pub fn totals_index(&self, [z, y, x]: [usize; 3]) -> usize {
        self.padded_index([z as isize, y as isize, x as isize]) * (self.image.channels + 1)
    }

    /// What position `at` on one `axis` of the padded copy adds to an index into the image.
    #[inline(always)]
    pub fn source_offset(&self, axis: usize, at: usize) -> usize {
        let unmirrored = (self.start[axis] + at) as isize - self.margin[axis] as isize;
        mirror(unmirrored, self.image.extent[axis]) * self.image.strides[axis]
    }

    /// The index in the image of one `channel` of a pixel, counted from the brick's first.
    #[inline(always)]
    pub fn image_index(&self, pixel: [usize; 3], channel: usize) -> usize {
        let along = |axis: usize| (self.start[axis] + pixel[axis]) * self.image.strides[axis];
        along(0) + along(1) + along(2) + channel * self.image.channel_stride
    }
}

/// This thread's pixel of a box, in a grid that has a plane's pixels along x and planes along y.
#[inline(always)]
pub fn own_pixel([_, rows, columns]: [usize; 3]) -> Option<[usize; 3]> {
    let (index, columns) = (thread::index_x() as u32, (columns as u32).max(1));
    let (row, column) = ((index / columns) as usize, (index % columns) as usize);
    (row < rows).then_some([thread::block_idx_y() as usize, row, column])
}
