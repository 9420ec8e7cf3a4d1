//! Resizing to any shape.

mod cost;
pub(super) mod cpu;
pub(super) mod gpu;
mod pass;
mod plan;
mod taps;

pub(super) use pass::{AxisPass, Pass};

use super::{downsample, engine, shapes::Shapes};
use crate::{
    Axes, Device, Element, Operation, Result,
    array::{Source, Spec, Target},
    operation::Checked,
};
use derive_setters::Setters;
use plan::Passes;
use strum::{Display, EnumString, VariantNames};

/// How [`Resize`] weights the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum ResizeFilter {
    /// The one pixel under the output's centre.
    Nearest,
    /// The triangle.
    #[default]
    Linear,
    /// The Catmull-Rom cubic, as in Pillow.
    Cubic,
    /// The Lanczos window of three lobes.
    Lanczos,
    /// Each pixel by how much of it the output covers.
    Area,
}

/// Resizes one to three spatial axes, so that the outer edges of input and output meet.
///
/// With antialiasing, the linear, cubic and Lanczos filters are Pillow's. Without it, linear is
/// OpenCV's. An axis that keeps its length is copied exactly.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct Resize {
    /// The spatial sides of the result.
    #[setters(into)]
    pub shape: Vec<usize>,
    /// The filter.
    pub filter: ResizeFilter,
    /// Whether the filter widens by as much as an axis shrinks. On by default; nearest and area
    /// ignore it.
    pub antialias: bool,
    /// Whether the last channel is straight alpha, by which the colours are then weighted.
    pub alpha: bool,
    /// Which axes are channels and frames.
    pub axes: Axes,
}

impl Resize {
    /// Resizes the spatial axes to `shape`.
    pub fn new(shape: impl Into<Vec<usize>>) -> Self {
        Self {
            shape: shape.into(),
            filter: ResizeFilter::default(),
            antialias: true,
            alpha: false,
            axes: Axes::default(),
        }
    }

    fn shapes(&self, image: &Source) -> Result<Shapes> {
        Shapes::of(image, self.axes, self.alpha, 1..=3)?.reshaped(&self.shape)
    }
}

impl Operation for Resize {
    type Output<T: Element> = T::Pixel;
    type Info = ();

    fn output(&self, image: &Source) -> Result<Spec> {
        self.shapes(image)?.spec(image)
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<()> {
        let shapes = self.shapes(&image)?;
        let [input, output] = shapes.layouts();
        let factor = [0, 1, 2].map(|axis| input.sides[axis] / output.sides[axis]);
        let is_whole = (0..3).all(|axis| factor[axis] * output.sides[axis] == input.sides[axis]);
        if self.filter == ResizeFilter::Area && is_whole && factor != [1; 3] {
            let blocks = downsample::blocks(input, factor, self.alpha);
            return engine::execute(&blocks, device, &shapes, image, out);
        }
        let passes = Passes::new(self, input, output, image.dtype().pixel());
        engine::execute(&passes, device, &shapes, image, out)
    }
}
