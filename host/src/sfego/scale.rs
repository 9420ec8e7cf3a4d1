//! The size of a band.

use crate::{Result, error::require};
use kernels_gpu::sfego::place::MOST_SIDE;

/// The largest radius for an image, and for a volume.
pub(super) const MOST_RADIUS: [usize; 2] = [64, 10];

/// A band shows structure of about `ratio * radius` pixels of the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// How many times smaller the working image is than the input: from 1/16 to 1024.
    pub ratio: f64,
    /// The radius in the working image: from 1 to 64, or to 10 for a volume. It may exceed the image.
    pub radius: usize,
}

impl Scale {
    /// The default table for images, from fine to coarse.
    pub const DEFAULT_2D: [Self; 8] = [
        Self::new(0.25, 4),
        Self::new(0.25, 8),
        Self::new(0.5, 12),
        Self::new(1.0, 12),
        Self::new(2.0, 13),
        Self::new(2.0, 28),
        Self::new(4.0, 29),
        Self::new(8.0, 31),
    ];

    /// The default table for volumes, from fine to coarse.
    pub const DEFAULT_3D: [Self; 6] = [
        Self::new(1.0, 1),
        Self::new(1.0, 2),
        Self::new(1.0, 6),
        Self::new(2.0, 6),
        Self::new(4.0, 6),
        Self::new(8.0, 7),
    ];

    /// A scale, which is checked when it is used.
    pub const fn new(ratio: f64, radius: usize) -> Self {
        Self { ratio, radius }
    }

    /// Fails unless an input with these spatial `sides` can take this scale.
    pub(super) fn check(self, sides: &[usize]) -> Result<()> {
        let (rank, most) = (sides.len(), MOST_RADIUS[sides.len() - 2]);
        let radii = format!("from 1 to {most} in {rank}D; a larger `ratio` gives a coarser band");
        require((1..=most).contains(&self.radius), "radius", self.radius, &radii)?;
        require((0.0625..=1024.0).contains(&self.ratio), "ratio", self.ratio, "from 1/16 to 1024")?;
        let fits = self.working_sides(sides).iter().all(|&side| side <= MOST_SIDE);
        let expected =
            format!("large enough to bring the sides {sides:?} down to {MOST_SIDE} or less");
        require(fits, "ratio", self.ratio, &expected)
    }

    /// The sides of the working image, for an input of `sides`.
    pub(super) fn working_sides(self, sides: &[usize]) -> Vec<usize> {
        sides.iter().map(|&side| ((side as f64 / self.ratio) as usize).max(1)).collect()
    }
}
