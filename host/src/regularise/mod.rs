//! Iterative denoisers: total variation and diffusion.
//!
//! ```
//! use oxel::{Device, Operation, ndarray::Array2, regularise::FgpTv};
//!
//! let halves = Array2::from_shape_fn((8, 8), |(y, _)| if y < 4 { 0.0_f32 } else { 1.0 });
//! let (smooth, info) = FgpTv::new(0.4).run_with_info(&Device::auto(), &halves)?;
//! assert!((smooth[[0, 0]] - 0.1).abs() < 1e-2 && info.converged);
//! # Ok::<(), oxel::Error>(())
//! ```

mod cpu;
mod extent;
mod gpu;
mod job;
mod method;
mod methods;
mod plan;
mod slabs;
mod variation;

pub use job::{Round, Rounds};
pub use method::{About, AnyRegulariser, Method, Parameter, Slot};
pub use methods::*;
pub use variation::TotalVariation;

use crate::{
    Axes, DType, Device, Element, Error, Operation, Result,
    array::{Layout, Source, Spec, Target},
    error::{require, require_nonnegative},
    operation::Checked,
};
use derive_setters::Setters;
use job::Job;
use kernels_gpu::regularise::cut::MAX_SIDE;

/// An iterative denoiser of images and volumes, such as [`FgpTv`]. `default()` sets its strength
/// from the image's noise.
///
/// The result is `f32`, in the input's units. Each channel and each image of a batch is solved, and
/// stops, on its own.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct Regulariser<'a, M> {
    /// The parameters that only this method has.
    #[setters(skip)]
    pub method: M,
    /// How strongly to smooth. Without one, the method chooses.
    #[setters(strip_option, into)]
    pub weight: Option<Weight<'a>>,
    /// For a method that needs one, an array of the image's shape whose edges are spared.
    #[setters(strip_option, into)]
    pub reference: Option<Source<'a>>,
    /// The standard deviation of the noise. Values that are left out follow it, and the
    /// constants in a method's formulas scale with it. Without one, it is estimated if any value
    /// needs it.
    #[setters(into)]
    pub noise: Option<f32>,
    /// The most iterations that run.
    pub iterations: u32,
    /// Stop once an iteration's step is at most this share of the distance from the input, by
    /// their 2-norms. It is tested every 12 iterations, and never if it is 0.
    pub tolerance: f32,
    /// The roles of the axes. Two or three must be spatial.
    pub axes: Axes,
    /// Whether to refuse arrays with NaN or infinite values, and maps with negative weights.
    /// Without this and without a tolerance, a call on a GPU's data does not wait for the GPU.
    pub check_finite: bool,
    /// The most iterations in one pass over memory. It changes the speed, and never the result.
    pub max_fused: u32,
    /// Whether to behave as the CCPi Regularisation Toolkit does. Unstable steps are then allowed.
    /// The tolerance is tested after iterations 1, 6, 11 and so on, as a share of the iterate's
    /// own 2-norm, and must be met four times.
    pub ccpi: bool,
}

/// How strongly a [`Regulariser`] smooths. An `f32` or a [`Source`] converts.
#[derive(Clone, Debug)]
pub enum Weight<'a> {
    /// The same everywhere.
    Uniform(f32),
    /// One weight for each sample, in an array of the image's shape.
    Map(Source<'a>),
}

impl Weight<'_> {
    fn uniform(&self) -> Option<f32> {
        match self {
            Self::Uniform(weight) => Some(*weight),
            Self::Map(_) => None,
        }
    }
}

impl From<f32> for Weight<'_> {
    fn from(weight: f32) -> Self {
        Self::Uniform(weight)
    }
}

impl<'a> From<Source<'a>> for Weight<'a> {
    fn from(map: Source<'a>) -> Self {
        Self::Map(map)
    }
}

/// What a run of a [`Regulariser`] did. Over channels and batches it gives the worst case.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Info {
    /// The values used, each under its parameter's name: `noise` if it was given or estimated,
    /// `weight` unless it was a map, and those that the method may choose. Giving them all repeats
    /// the run exactly.
    pub values: Vec<(&'static str, f32)>,
    /// The iterations that ran.
    pub iterations: u32,
    /// The last step measured, as a share of the distance from the input. Nothing is measured in a
    /// call that does not wait for its result.
    pub change: Option<f32>,
    /// Whether the tolerance was met.
    pub converged: bool,
}

impl Info {
    /// The entry of [`values`](Self::values) called `name`.
    pub fn value(&self, name: &str) -> Option<f32> {
        self.values.iter().find(|(key, _)| *key == name).map(|&(_, value)| value)
    }
}

impl<M: Method + Default> Default for Regulariser<'_, M> {
    fn default() -> Self {
        Self::of(M::default())
    }
}

impl<'a, M: Method + Default> Regulariser<'a, M> {
    /// The method with this weight, and its defaults otherwise.
    pub fn new(weight: impl Into<Weight<'a>>) -> Self {
        Self::default().weight(weight)
    }
}

impl<M: Method> Regulariser<'_, M> {
    fn of(method: M) -> Self {
        let About { iterations, tolerance, .. } = method.about();
        Self {
            method,
            weight: None,
            reference: None,
            noise: None,
            iterations,
            tolerance,
            axes: Axes::default(),
            check_finite: true,
            max_fused: u32::MAX,
            ccpi: false,
        }
    }

    /// Fails if a step is too long to be stable on `image`. Every run checks this, unless it
    /// follows [`ccpi`](Self::ccpi).
    pub fn require_stable(&self, image: &Source) -> Result<()> {
        let axes = solved_axes(&self.axes.resolve("image", image.shape(), 2..=3)?).len();
        self.method.solver().check_stability(self.weight.as_ref().and_then(Weight::uniform), axes)
    }
}

/// Checks that the method takes `weight` and `reference`, and that they suit `image`.
fn check_companions(
    About { name, takes_map, needs_reference, .. }: About,
    image: &Source,
    weight: Option<&Weight>,
    reference: Option<&Source>,
) -> Result<()> {
    let of_its_shape = format!("of the image's shape, {:?}", image.shape());
    match weight {
        Some(Weight::Uniform(weight)) => require_nonnegative("weight", *weight)?,
        Some(Weight::Map(_)) if !takes_map => {
            return Err(Error::argument("weight", "a map", format!("a number for {name}")));
        }
        Some(Weight::Map(map)) if map.shape() != image.shape() => {
            let expected = format!("a number, or a map {of_its_shape}");
            return Err(Error::shape("weight", map.shape(), expected));
        }
        _ => {}
    }
    match reference {
        None if needs_reference => {
            Err(Error::argument("reference", "missing", format!("an array {of_its_shape}")))
        }
        Some(_) if !needs_reference => {
            Err(Error::argument("reference", "given", format!("left out for {name}")))
        }
        Some(reference) if reference.shape() != image.shape() => {
            Err(Error::shape("reference", reference.shape(), of_its_shape))
        }
        _ => Ok(()),
    }
}

impl<M: Method> Operation for Regulariser<'_, M> {
    type Output<T: Element> = f32;
    type Info = Info;
    const GOES_IN_PIECES: bool = true;

    fn output(&self, image: &Source) -> Result<Spec> {
        let layout = self.axes.resolve("image", image.shape(), 2..=3)?;
        if layout.spatial.iter().any(|&side| side > MAX_SIDE) {
            let expected = format!("an array with no side longer than {MAX_SIDE}");
            return Err(Error::shape("image", image.shape(), expected));
        }
        check_companions(
            self.method.about(),
            image,
            self.weight.as_ref(),
            self.reference.as_ref(),
        )?;
        require_nonnegative("noise", self.noise.unwrap_or_default())?;
        require_nonnegative("tolerance", self.tolerance)?;
        require(self.max_fused > 0, "max_fused", self.max_fused, "at least 1")?;
        self.method.solver().check()?;
        if !self.ccpi {
            self.require_stable(image)?;
        }
        Ok(Spec { dtype: DType::F32, shape: image.shape().to_vec() })
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<Info> {
        self.method.solver().solve(Job::new(self, device, image, out)?)
    }
}

/// The spatial axes that a scheme sees: a volume with an axis of length 1 is an image.
fn solved_axes(layout: &Layout) -> Vec<usize> {
    let sides = &layout.spatial;
    let flat = sides.iter().position(|&side| side == 1 && sides.len() == 3);
    (0..sides.len()).filter(|&axis| Some(axis) != flat).collect()
}
