//! Affine warps.
//!
//! [`staged`] is the fast kernel for images. [`direct`] takes whatever it leaves: volumes, strong
//! reductions, far-off coordinates and unusual numbers of channels.

pub mod direct;
mod map;
pub mod sampler;
pub mod staged;

pub use map::{Map, Period, Position};

use super::{Layout, border::Border};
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

/// A warp as a kernel takes it.
///
/// Beside it come `maps`, which is null or has a map for each output image, and `fills`, which has
/// a value for each channel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job {
    /// The arrays' shapes and the border.
    pub frame: Frame,
    /// The map of every image if `maps` is null, which spares the usual warp an upload.
    pub map: Map,
    /// The blocks down and across an output slice.
    pub tiles: [u32; 2],
}

impl Job {
    /// # Safety
    /// `maps` came with this job, and `image` is one of the output's.
    #[inline(always)]
    unsafe fn map(&self, maps: *const Map, image: u32) -> Map {
        // SAFETY: the caller vouches for the index, and a map is a whole number of wide loads.
        if maps.is_null() { self.map } else { unsafe { load_wide(maps.add(image as usize)) } }
    }
}
