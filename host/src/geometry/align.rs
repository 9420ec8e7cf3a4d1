//! Warping an image so that its landmarks fall on given places.

use super::{
    Affine, Border, Model, Order, WarpAffine, WarpFilter, engine, estimate_affine,
    warp::{View, Warps},
};
use crate::{
    Axes, Device, Element, Error, Operation, Result,
    array::{Source, Spec, Target},
    operation::Checked,
};
use derive_setters::Setters;
use ndarray::{Array, ArrayD, Dimension};

/// Warps an image by the map that [`estimate_affine`] fits from `landmarks` to `targets`.
///
/// Landmarks of the shape (B, n, 2) give B results, as a stack of matrices does in [`WarpAffine`].
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Align {
    /// Points in the input, of the shape (n, 2) or (B, n, 2).
    pub landmarks: ArrayD<f64>,
    /// Where they should land in the output, of the shape (n, 2).
    pub targets: ArrayD<f64>,
    /// The order of the points' coordinates.
    pub order: Order,
    /// The maps to choose from.
    pub model: Model,
    /// Whether a map of scale `s` at most 1/2 downsamples by `floor(1 / s)` first. On by default;
    /// the nearest filter ignores it.
    pub antialias: bool,
    /// As [`WarpAffine::shape`](WarpAffine#structfield.shape).
    #[setters(into)]
    pub shape: Option<Vec<usize>>,
    /// The filter.
    pub filter: WarpFilter,
    /// What lies outside the input.
    pub border: Border,
    /// As [`WarpAffine::fill`](WarpAffine#structfield.fill).
    #[setters(into)]
    pub fill: Vec<f32>,
    /// Whether the last channel is straight alpha, by which the colours are then weighted.
    pub alpha: bool,
    /// Which axes are channels and frames.
    pub axes: Axes,
}

impl Align {
    /// Takes `landmarks` to `targets`. There is no default `order`: a wrong guess would be silent.
    pub fn new(
        landmarks: Array<f64, impl Dimension>,
        targets: Array<f64, impl Dimension>,
        order: Order,
    ) -> Self {
        let WarpAffine { shape, filter, border, fill, alpha, axes, .. } =
            WarpAffine::new(Affine::identity());
        let (landmarks, targets, model) =
            (landmarks.into_dyn(), targets.into_dyn(), Model::default());
        Self {
            landmarks,
            targets,
            order,
            model,
            antialias: true,
            shape,
            filter,
            border,
            fill,
            alpha,
            axes,
        }
    }

    fn warp(&self) -> Result<WarpAffine> {
        let matrix = estimate_affine(self.landmarks.view(), self.targets.view(), self.model)?;
        if let Some(flat) = matrix.as_slice().iter().find(|map| map.inverse().is_none()) {
            let value = format!("points that give the singular matrix {flat}");
            return Err(Error::argument("targets", value, "spread out as the landmarks are"));
        }
        let Self { order, shape, filter, border, fill, alpha, axes, .. } = self.clone();
        Ok(WarpAffine { matrix, shape, filter, border, fill, inverse: false, order, alpha, axes })
    }
}

/// The same view, of an input downsampled as far as its scale allows.
fn antialiased(view: View) -> View {
    let [_, [_, a, b, _], [_, c, d, _]] = view.to_input.rows;
    // The margin keeps rounding errors from lowering a whole factor.
    let factor = ((a * d - b * c).abs().sqrt() * (1.0 + 1e-9)).floor().max(1.0);
    let to_blocks =
        Affine::shift([(1.0 - factor) / 2.0; 2]).then(Affine::scaling([1.0 / factor; 2]));
    View { to_input: view.to_input.then(to_blocks), factor: factor as usize }
}

impl Operation for Align {
    type Output<T: Element> = T::Pixel;
    type Info = ();

    fn output(&self, image: &Source) -> Result<Spec> {
        self.axes.resolve("image", image.shape(), 2..=2)?;
        self.warp()?.shapes(image, "landmarks")?.spec(image)
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<()> {
        let warp = self.warp()?;
        let (shapes, mut views) = (warp.shapes(&image, "landmarks")?, warp.views()?);
        // Means of labels would be no labels.
        if self.antialias && self.filter != WarpFilter::Nearest {
            views = views.into_iter().map(antialiased).collect();
        }
        engine::execute(&Warps::new(&warp, &shapes, views), device, &shapes, image, out)
    }
}
