//! Where each sample of a stack of images lies.

/// A contiguous array of the shape `[images, planar, z, y, x, interleaved]`.
///
/// At most one of the two counts of channels is above 1. A plane is one channel of an image when
/// the channels come first, and the whole image when they come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Layout {
    /// The number of separate images.
    pub images: usize,
    /// The number of channels, if they come before the spatial axes.
    pub planar: usize,
    /// The spatial sides, with 1 for the leading axes that an image lacks.
    pub sides: [usize; 3],
    /// The number of channels, if they come after the spatial axes.
    pub interleaved: usize,
}

impl Layout {
    /// The number of planes in all images.
    #[inline(always)]
    pub fn planes(&self) -> usize {
        self.images * self.planar
    }

    /// The number of channels of an image.
    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.planar * self.interleaved
    }

    /// The samples in a row.
    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.sides[2] * self.interleaved
    }

    /// The samples in a plane.
    #[inline(always)]
    pub fn plane_len(&self) -> usize {
        self.sides[0] * self.sides[1] * self.row_len()
    }

    /// The samples in the whole array.
    #[inline(always)]
    pub fn samples(&self) -> usize {
        self.planes() * self.plane_len()
    }

    /// The samples from one pixel to the next along z, y and x.
    #[inline(always)]
    pub fn strides(&self) -> [usize; 3] {
        [self.sides[1] * self.row_len(), self.row_len(), self.interleaved]
    }
}
