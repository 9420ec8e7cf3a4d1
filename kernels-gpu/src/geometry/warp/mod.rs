//! Affine warps.
//!
//! [`staged`] is the fast kernel. [`direct`] takes whatever it leaves: strong reductions, far-off
//! coordinates, and the less usual filters and numbers of channels.

pub mod direct;
mod map;
pub mod sampler;
pub mod staged;
mod window;

pub use map::{Map, Period, Position};
pub use window::Window;

use super::{Divisor, Layout, Tiles, border::Border};
use cuda_std::memory::load_wide;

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
    /// How the border repeats along each axis.
    pub periods: [Period; 3],
}

impl Frame {
    /// The image, the input plane and the first channel that belong to an output `plane`.
    #[inline(always)]
    pub fn source_of(&self, plane: u32) -> [u32; 3] {
        let planar = self.output.planar as u32;
        let (image, channel) =
            if planar == 1 { (plane, 0) } else { (plane / planar, plane % planar) };
        [image, if self.input.images == 1 { channel } else { plane }, channel]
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
/// Beside it come `maps`, which is null or has an `M` for each output image, and `fills`, which has
/// a value for each channel.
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
}

impl<M: Copy> Job<M> {
    /// This block's output plane, and the first pixel of its tile.
    #[inline(always)]
    fn my_tile<const D: usize>(&self) -> (u32, [u32; 3]) {
        let [slab, y, x] = self.tiles.mine();
        let [plane, z] = if D == 2 { [slab, 0] } else { self.slabs.divide(slab) };
        (plane, [z * self.tile[0], y * self.tile[1], x * self.tile[2]])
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
