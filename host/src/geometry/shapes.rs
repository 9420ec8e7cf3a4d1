//! The checks on an image and the shape of its result that every operation here shares.

use super::MAX_SIDE;
use crate::{
    Axes, Error, Result,
    array::{self, Source, Spec, Target, region::three_axes},
    error::require,
};
use kernels_gpu::geometry::Layout;
use std::ops::RangeInclusive;

/// The roles and lengths of the axes of an input and its result.
#[derive(Clone, Debug)]
pub struct Shapes {
    pub input: array::Layout,
    pub output: array::Layout,
    alpha: bool,
}

impl Shapes {
    /// An `image` with a number of spatial axes in `ranks`, and a result of the same shape.
    pub fn of(
        image: &Source,
        axes: Axes,
        alpha: bool,
        ranks: RangeInclusive<usize>,
    ) -> Result<Self> {
        let input = axes.resolve("image", image.shape(), ranks)?;
        require(
            !alpha || input.channels >= 2,
            "alpha",
            alpha,
            "false without a `channel_axis` of two or more channels",
        )?;
        Ok(Self { output: input.clone(), input, alpha })
    }

    /// Gives the result the spatial sides `shape`.
    pub fn reshaped(mut self, shape: &[usize]) -> Result<Self> {
        let rank = self.input.spatial.len();
        if self.input.spatial.iter().any(|&side| side > MAX_SIDE) {
            return Err(Error::shape(
                "image",
                &self.input.shape(),
                format!("at most {MAX_SIDE} pixels a side"),
            ));
        } else if shape.len() != rank || shape.iter().any(|side| !(1..=MAX_SIDE).contains(side)) {
            let expected =
                format!("{rank} side(s), one for each spatial axis, from 1 to {MAX_SIDE}");
            return Err(Error::argument("shape", format!("{shape:?}"), expected));
        }
        self.output.spatial.copy_from_slice(shape);
        Ok(self)
    }

    /// Makes the result a batch of `count` images.
    pub fn stacked(mut self, count: usize) -> Self {
        let added = usize::from(!self.output.batch);
        self.output.channel_axis = self.output.channel_axis.map(|axis| axis + added);
        (self.output.batch, self.output.frames) = (true, count);
        self
    }

    /// The result's shape and type, for this `image`.
    pub fn spec(&self, image: &Source) -> Result<Spec> {
        let spec = Spec { dtype: image.dtype().pixel(), shape: self.output.shape() };
        spec.checked_len().map(|_| spec)
    }

    /// Whether channels stay before the spatial axes. Anywhere else they are taken as last, and so
    /// are those with alpha: moving them costs less than weighting plane by plane.
    fn is_planar(&self) -> bool {
        !self.alpha && self.input.channel_axis == Some(usize::from(self.input.batch))
    }

    /// `image` with its axes in the order of the [`layouts`](Self::layouts).
    pub fn source<'a>(&self, image: Source<'a>) -> Source<'a> {
        if self.moves_channels() { image.interleaved(&self.input) } else { image }
    }

    /// The same for a result.
    pub fn target<'a>(&self, out: Target<'a>) -> Target<'a> {
        if self.moves_channels() { out.interleaved(&self.output) } else { out }
    }

    fn moves_channels(&self) -> bool {
        self.input.channel_axis.is_some() && !self.is_planar()
    }

    /// The input and the result as the back ends see them.
    pub fn layouts(&self) -> [Layout; 2] {
        [&self.input, &self.output].map(|layout| {
            let (planar, interleaved) =
                if self.is_planar() { (layout.channels, 1) } else { (1, layout.channels) };
            Layout {
                images: layout.frames,
                planar,
                sides: three_axes(&layout.spatial, 1),
                interleaved,
            }
        })
    }
}
