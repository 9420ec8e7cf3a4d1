//! Affine warps.
//!
//! [`staged`] is the fast kernel. [`direct`] takes whatever it leaves: strong reductions, far-off
//! coordinates, long pixels and the less usual filters.

pub mod direct;
mod map;
pub mod sampler;
pub mod staged;
mod taps;
mod walk;
mod window;

pub use map::{Map, Period, Position};
pub use window::Window;

use super::{Divisor, Layout, Tiles, border::Border};
use cuda_std::{bits::mad_wide, memory::load_wide};

/// Everything about a warp but its arrays, matrices and fill values.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Frame {
    /// The input: one image, or one for each of the output.
    pub input: Layout,
    /// The output.
    pub output: Layout,
    /// What lies outside the input.
    pub border: Border,
    /// Whether a matrix reaches beyond [`MAX_SIDE`](super::MAX_SIDE), so that positions cannot be stepped to.
    pub far: bool,
    /// Whether the last interleaved channel is alpha, by which the others are weighted.
    pub alpha: bool,
    /// How the border repeats along each axis.
    pub periods: [Period; 3],
}

impl Frame {
    /// The input plane that an output `image` shows in the plane of this `channel`.
    #[inline(always)]
    pub fn source_of(&self, image: usize, channel: usize) -> usize {
        if self.input.images == 1 { channel } else { image * self.input.planar + channel }
    }

    /// Whether `taps` pixels from `first` on along `axis` are all inside the input.
    #[inline(always)]
    pub fn holds(&self, first: i32, axis: usize, taps: usize) -> bool {
        (first as u32) < (self.input.sides[axis] as u32 + 1).saturating_sub(taps as u32)
    }

    /// Whether the fill is all that `taps` pixels from `first` on along `axis` meet.
    #[inline(always)]
    pub fn hides(&self, first: i32, axis: usize, taps: usize) -> bool {
        let last = first.wrapping_add(taps as i32 - 1);
        (self.border == Border::Constant)
            & (last as u32 >= (self.input.sides[axis] + taps - 1) as u32)
    }
}

/// A warp as a kernel takes it, with what that kernel needs to know of a map as `M`.
///
/// Beside it come `maps`, which is null or has an `M` for each output image, and `fills`. That has
/// the fill of each channel, and then what each channel shows where it meets nothing else.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job<M> {
    /// The arrays' shapes and the border.
    pub frame: Frame,
    /// The map of every image if `maps` is null, which spares the usual warp an upload.
    pub map: M,
    /// The output pixels of a block along z, y and x.
    pub tile: [u32; 3],
    /// The blocks along y and x.
    pub tiles: Tiles,
    /// The blocks along z.
    pub slabs: Divisor,
    /// The planes of an image.
    pub planar: Divisor,
    /// The interleaved channels.
    pub channels: Divisor,
    /// The logarithm of the neighbouring threads that share a row of a tile, or in the direct
    /// kernel a pixel.
    pub lane_bits: u32,
    /// Whether a weighted sum of fill values may differ from the fill.
    pub rounds_fill: bool,
    /// The strides of the input and of the output.
    pub strides: [Strides; 2],
}

/// The bytes from one plane of an array to the next, and along its axes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Strides {
    plane: usize,
    /// Along z, y and x. Only the staged kernel uses these, and only if they [`fit`](Self::fit).
    along: [u32; 3],
}

impl Strides {
    /// Those of `layout`, with samples of so many `bytes`.
    pub fn new(layout: &Layout, bytes: usize) -> Self {
        let along = layout.strides().map(|stride| (stride * bytes).min(u32::MAX as usize) as u32);
        Self { plane: layout.plane_len() * bytes, along }
    }

    /// Whether those along the last so many `axes` have 31 bits.
    pub fn fit(&self, axes: usize) -> bool {
        i32::try_from(self.along[3 - axes]).is_ok()
    }

    /// Where `plane` starts in `array`.
    #[inline(always)]
    fn plane<T>(&self, array: *const T, plane: u32) -> *const T {
        array.wrapping_byte_add(plane as usize * self.plane)
    }

    /// Where `point` would be if `plane` went on for ever. An image has `D = 2`.
    #[inline(always)]
    fn pixel<T, const D: usize>(&self, plane: *const T, point: [i32; 3]) -> *const T {
        let bytes =
            (3 - D..3).fold(0, |sum, axis| mad_wide(point[axis], self.along[axis] as i32, sum));
        plane.wrapping_byte_offset(bytes as isize)
    }
}

/// Where a block works.
struct Place {
    image: u32,
    /// The first channel of its plane.
    channel: u32,
    /// The planes of the input and of the output.
    planes: [u32; 2],
    /// The first pixel of its tile.
    corner: [u32; 3],
}

impl<M: Copy> Job<M> {
    /// The place of the tile with this `index`.
    #[inline(always)]
    fn place<const D: usize>(&self, index: u32) -> Place {
        let [slab, y, x] = self.tiles.at(index);
        let [plane, z] = if D == 2 { [slab, 0] } else { self.slabs.divide(slab) };
        let [image, channel] = self.planar.divide(plane);
        let source = self.frame.source_of(image as usize, channel as usize) as u32;
        let corner = [z * self.tile[0], y * self.tile[1], x * self.tile[2]];
        Place { image, channel, planes: [source, plane], corner }
    }

    /// # Safety
    /// `maps` came with this job, and `image` is one of the output's.
    #[inline(always)]
    unsafe fn map(&self, maps: *const M, image: u32) -> M {
        // SAFETY: the caller vouches for the index, and a buffer's alignment suits any wide load.
        if maps.is_null() { self.map } else { unsafe { load_wide(maps.add(image as usize)) } }
    }
}

/// The index of `point` in a plane with these `strides`. An image has `D = 2`.
#[inline(always)]
fn offset<const D: usize>(point: [u32; 3], strides: [usize; 3]) -> usize {
    (3 - D..3).map(|axis| point[axis] as usize * strides[axis]).sum()
}
