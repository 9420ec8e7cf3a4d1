//! Affine warps.

pub(super) mod cpu;
pub(super) mod gpu;
mod plan;

pub(super) use plan::{Run, View, Warps};

use super::{Border, Matrices, Order, engine, shapes::Shapes};
use crate::{
    Axes, Device, Element, Error, Operation, Result,
    array::{Pixel, Source, Spec, Target},
    operation::Checked,
};
use derive_setters::Setters;
use strum::{Display, EnumString, VariantNames};

/// How a warp weights the pixels round a point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum WarpFilter {
    /// The nearest pixel alone.
    Nearest,
    /// Linear along each axis.
    #[default]
    Linear,
    /// The Catmull-Rom cubic along each axis.
    Cubic,
    /// The Lanczos window of three lobes along each axis.
    Lanczos,
    /// The corners of the cell, each at the distance `r` by `max(0, 1 - r) / r`.
    Distance,
}

/// `with_sampler!(filter, S => body)` evaluates `body` with `S` as the filter's sampler.
macro_rules! with_sampler {
    ($filter:expr, $S:ident => $body:expr) => {{
        use $crate::geometry::WarpFilter::*;
        use kernels_gpu::geometry::{filter, warp::sampler};
        with_type!(
            $filter, $S => $body;
            Nearest => sampler::Nearest, Linear => filter::Linear, Cubic => filter::Cubic,
            Lanczos => filter::Lanczos, Distance => sampler::Distance
        )
    }};
}
use with_sampler;

/// Turns, scales, shears and shifts an image or a volume.
///
/// The matrix moves the picture: what is at the input point `p` appears at `A p + b`. A warp never
/// antialiases, so [`Resize`](super::Resize) first to shrink a lot.
///
/// ```
/// use oxel::{Device, Operation, geometry::{Affine, WarpAffine}, ndarray::array};
///
/// let right = WarpAffine::new(Affine::shift([0.0, 1.0])).fill([9.0]);
/// let moved = right.run(&Device::auto(), &array![[1_u8, 2, 3], [4, 5, 6]])?;
/// assert_eq!(moved, array![[9, 1, 2], [9, 4, 5]].into_dyn());
/// # Ok::<(), oxel::Error>(())
/// ```
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct WarpAffine {
    /// The map. A stack gives as many warps of one image along a new first axis, or one for each
    /// image of a batch.
    #[setters(into)]
    pub matrix: Matrices,
    /// The spatial sides of the result. The default is the input's.
    #[setters(into)]
    pub shape: Option<Vec<usize>>,
    /// The filter.
    pub filter: WarpFilter,
    /// What lies outside the input. The rule applies to each tap.
    pub border: Border,
    /// The value of a constant border: one, or one for each channel. The default is 0.
    #[setters(into)]
    pub fill: Vec<f32>,
    /// Whether the matrix says where to look instead: `out(q) = in(A q + b)`. It may then be singular.
    pub inverse: bool,
    /// The order of the matrix's coordinates.
    pub order: Order,
    /// Whether the last channel is straight alpha, by which the colours are then weighted.
    pub alpha: bool,
    /// Which axes are channels and frames.
    pub axes: Axes,
}

impl WarpAffine {
    /// Moves the picture by `matrix`.
    pub fn new(matrix: impl Into<Matrices>) -> Self {
        Self {
            matrix: matrix.into(),
            shape: None,
            filter: WarpFilter::default(),
            border: Border::default(),
            fill: vec![0.0],
            inverse: false,
            order: Order::default(),
            alpha: false,
            axes: Axes::default(),
        }
    }

    /// Checks all but that the matrices have inverses. They came from the argument `origin`.
    pub(super) fn shapes(&self, image: &Source, origin: &'static str) -> Result<Shapes> {
        let shapes = Shapes::of(image, self.axes, self.alpha, 2..=3)?;
        let input = shapes.input.clone();
        let shapes = shapes.reshaped(self.shape.as_ref().unwrap_or(&input.spatial))?;
        self.matrix.as_slice().iter().try_for_each(|map| map.check(input.spatial.len()))?;
        with_pixel!(image.dtype(), T => self.check_fill::<T>(input.channels))?;
        let Matrices::Stack(maps) = &self.matrix else { return Ok(shapes) };
        let refuse =
            |expected| Err(Error::argument(origin, format!("a stack of {}", maps.len()), expected));
        match (maps.len(), input.batch) {
            (0, _) => refuse("a stack of at least 1".to_owned()),
            (count, false) => Ok(shapes.stacked(count)),
            (count, true) if count == 1 || count == input.frames => Ok(shapes),
            _ => refuse(format!(
                "one for all of the batch, or one for each of its {} images",
                input.frames
            )),
        }
    }

    fn check_fill<T: Pixel>(&self, channels: usize) -> Result<()> {
        let expected = if ![1, channels].contains(&self.fill.len()) {
            format!("one value, or one for each of the {channels} channel(s)")
        } else if T::IS_INTEGER && !self.fill.iter().all(|fill| (0.0..=T::WHITE).contains(fill)) {
            format!("from 0 to {}, as the image's values are", T::WHITE)
        } else {
            return Ok(());
        };
        Err(Error::argument("fill", format!("{:?}", self.fill), expected))
    }

    /// Where each matrix looks in the input.
    pub(super) fn views(&self) -> Result<Vec<View>> {
        let views = self.matrix.as_slice().iter().map(|map| {
            let ordered = map.in_array_order(self.order);
            let to_input = if self.inverse { Some(ordered) } else { ordered.inverse() };
            let singular = || {
                Error::argument(
                    "matrix",
                    format!("{map}, which is singular"),
                    "invertible unless `inverse` is set",
                )
            };
            Ok(View { to_input: to_input.ok_or_else(singular)?, factor: 1 })
        });
        views.collect()
    }
}

impl Operation for WarpAffine {
    type Output<T: Element> = T::Pixel;
    type Info = ();

    fn output(&self, image: &Source) -> Result<Spec> {
        let spec = self.shapes(image, "matrix")?.spec(image)?;
        self.views().map(|_| spec)
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<()> {
        let shapes = self.shapes(&image, "matrix")?;
        engine::execute(&Warps::new(self, &shapes, self.views()?), device, &shapes, image, out)
    }
}
