//! Where the windows of a search lie.

/// The shapes of a search, each as (z, y, x).
///
/// Windows are cut from the *padded* image, which repeats the edge pixels outward.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Search {
    /// The number of images.
    pub frames: usize,
    /// The number of channels.
    pub channels: usize,
    /// The samples from one pixel of the image to the next, and from one channel to the next.
    pub steps: [usize; 2],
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

    /// The index of a channel's sample at a place of the padded image.
    #[inline(always)]
    pub fn sample(&self, channel: usize, frame: usize, at: [usize; 3]) -> usize {
        self.pixel(frame, at) * self.steps[0] + channel * self.steps[1]
    }

    /// The index of the pixel that fills a place of the padded image.
    #[inline(always)]
    pub fn pixel(&self, frame: usize, at: [usize; 3]) -> usize {
        let at = core::array::from_fn(|axis| self.source(axis, at[axis]));
        frame * volume(self.image) + flatten(self.image, at)
    }

    /// The frame and the place of a window. It undoes [`window`](Self::window).
    #[inline(always)]
    pub fn locate(&self, window: usize) -> (usize, [usize; 3]) {
        (window / volume(self.scores), unflatten(self.scores, window % volume(self.scores)))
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
