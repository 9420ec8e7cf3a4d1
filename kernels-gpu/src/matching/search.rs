//! Where the windows of a search lie.

/// The shapes of a search, each as (z, y, x). Images and templates hold their channels last.
///
/// Windows are cut from the *padded* image, which repeats the edge pixels outward.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Search {
    /// The number of images.
    pub frames: usize,
    /// The number of channels.
    pub channels: usize,
    /// The sides of one image.
    pub image: [usize; 3],
    /// The sides of the template.
    pub template: [usize; 3],
    /// The padding before the image.
    pub lead: [usize; 3],
    /// The sides of one score map.
    pub scores: [usize; 3],
}

impl Search {
    /// The image coordinate that fills `padded` on `axis`.
    #[inline(always)]
    pub fn source(&self, axis: usize, padded: usize) -> usize {
        padded.saturating_sub(self.lead[axis]).min(self.image[axis] - 1)
    }

    /// The index of the first sample of the image row that fills the padded row (`z`, `y`).
    #[inline(always)]
    pub fn row(&self, frame: usize, z: usize, y: usize) -> usize {
        let at = [self.source(0, z), self.source(1, y), 0];
        (frame * volume(self.image) + flatten(self.image, at)) * self.channels
    }

    /// The offset from [`row`](Self::row) of the pixel that fills the padded column `x`.
    #[inline(always)]
    pub fn column(&self, x: usize) -> usize {
        self.source(2, x) * self.channels
    }

    /// The number of scores of one channel, over all frames.
    #[inline(always)]
    pub fn windows(&self) -> usize {
        self.frames * volume(self.scores)
    }

    /// The index of a window among the scores of its channel.
    #[inline(always)]
    pub fn window(&self, frame: usize, at: [usize; 3]) -> usize {
        frame * volume(self.scores) + flatten(self.scores, at)
    }
}

/// The number of elements in a box.
#[inline(always)]
pub fn volume(sides: [usize; 3]) -> usize {
    sides[0] * sides[1] * sides[2]
}

/// The row-major index of `at` in a box.
#[inline(always)]
pub fn flatten(sides: [usize; 3], at: [usize; 3]) -> usize {
    (at[0] * sides[1] + at[1]) * sides[2] + at[2]
}

/// The inverse of [`flatten`]. An index past the box gives a z past it.
#[inline(always)]
pub fn unflatten(sides: [usize; 3], index: usize) -> [usize; 3] {
    let row = index / sides[2];
    [row / sides[1], row % sides[1], index % sides[2]]
}

/// Whether `at` lies in a box.
#[inline(always)]
pub fn contains(sides: [usize; 3], at: [usize; 3]) -> bool {
    at[0] < sides[0] && at[1] < sides[1] && at[2] < sides[2]
}
