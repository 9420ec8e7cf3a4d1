//! SFEGO: the structure of about one size in an image or a volume, as a spatial-frequency band.
//!
//! Every pixel gets a coarse gradient over a disc or ball, and its band is the sum of the gradients
//! that point at it from within the same distance. A band is `f32`, has the input's shape and
//! units, and is positive on bright features. Channels and frames are independent.
//!
//! ```
//! use oxel::{Device, Operation, ndarray::Array2, sfego::{Sfego, SfegoBands}};
//!
//! let mut image = Array2::<u8>::zeros((9, 9));
//! image[[4, 4]] = 1;
//! let band = Sfego::new(1).run(&Device::auto(), &image)?;
//! assert!((band[[4, 4]] - 0.2).abs() < 1e-6);
//! assert_eq!(SfegoBands::new().run(&Device::auto(), &image)?.len(), 8);
//! # Ok::<(), oxel::Error>(())
//! ```

mod cpu;
mod decompose;
mod gpu;
mod large;
mod scale;
mod tables;

pub use scale::Scale;

use crate::{
    Axes, Device, Element, Operation, Result,
    array::{Allocate, DType, Input, Layout, Source, Spec, Target},
    error::require,
    operation::Checked,
};
use derive_setters::Setters;

/// One band of a 2D image or a 3D volume.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Sfego {
    /// The radius of the neighbourhood, in pixels of the working image. See [`Scale`].
    pub radius: usize,
    /// How many times smaller the working image is than the input. The default is 1.
    pub ratio: f64,
    /// Whether shrinking to the working image antialiases. By default only volumes do.
    pub antialias: Option<bool>,
    /// Whether NaN or infinite input is an error. On by default, which makes a call on `f32` device
    /// data wait for the GPU.
    pub check_finite: bool,
    /// Which axes are channels and frames.
    pub axes: Axes,
}

impl Sfego {
    /// The band of this `radius`, at the input's own resolution.
    pub fn new(radius: usize) -> Self {
        let SfegoBands { antialias, check_finite, axes, .. } = SfegoBands::new();
        Self { radius, ratio: 1.0, antialias, check_finite, axes }
    }

    fn as_bands(&self) -> SfegoBands {
        let &Self { radius, ratio, antialias, check_finite, axes } = self;
        SfegoBands { scales: Some(vec![Scale { ratio, radius }]), antialias, check_finite, axes }
    }
}

impl Operation for Sfego {
    type Output<T: Element> = f32;
    type Info = ();
    const GOES_IN_PIECES: bool = true;

    fn output(&self, image: &Source) -> Result<Spec> {
        self.as_bands().plan(image).map(|_| band_spec(image))
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<()> {
        self.as_bands().run_into(device, image, vec![out])
    }
}

/// The bands of a table of scales, from one transfer of the input.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct SfegoBands {
    /// One scale for each band. The default is [`Scale::DEFAULT_2D`] or [`Scale::DEFAULT_3D`].
    #[setters(into)]
    pub scales: Option<Vec<Scale>>,
    /// As for [`Sfego`].
    pub antialias: Option<bool>,
    /// As for [`Sfego`].
    pub check_finite: bool,
    /// Which axes are channels and frames.
    pub axes: Axes,
}

impl Default for SfegoBands {
    fn default() -> Self {
        Self { scales: None, antialias: None, check_finite: true, axes: Axes::default() }
    }
}

impl SfegoBands {
    /// The default table of scales.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the parameters against `image`, and gives the scale of each band.
    pub fn scales_for(&self, image: &Source) -> Result<&[Scale]> {
        Ok(self.plan(image)?.scales)
    }

    /// Checks the parameters against `image`, and gives the shape and type of each band.
    pub fn outputs(&self, image: &Source) -> Result<Vec<Spec>> {
        Ok(vec![band_spec(image); self.scales_for(image)?.len()])
    }

    /// Makes the bands of `image`, each the same kind of array as it.
    pub fn run<'a, I: Input<'a>>(&self, device: &Device, image: I) -> Result<Vec<I::Like<f32>>> {
        let image = image.into();
        let allocate = |spec| I::Like::<f32>::allocate(&image, &spec);
        let mut bands =
            self.outputs(&image)?.into_iter().map(allocate).collect::<Result<Vec<_>>>()?;
        self.run_into(device, image, bands.iter_mut().map(Allocate::as_target).collect())?;
        Ok(bands)
    }

    /// Fills `out`, which has an array of the image's shape for each scale.
    pub fn run_into<'a>(
        &self,
        device: &Device,
        image: impl Into<Source<'a>>,
        mut out: Vec<Target>,
    ) -> Result<()> {
        let image = image.into();
        let plan = self.plan(&image)?;
        let expected = format!("{} arrays, one for each scale", plan.scales.len());
        require(
            out.len() == plan.scales.len(),
            "out",
            format_args!("{} arrays", out.len()),
            &expected,
        )?;
        out.iter().try_for_each(|band| band.require_shape(image.shape()))?;
        device.attempt_in_pieces(image, &mut out, |device, image, out| {
            decompose::run(&plan, device, image, out)
        })
    }

    fn plan(&self, image: &Source) -> Result<Plan<'_>> {
        let layout = self.axes.resolve("image", image.shape(), 2..=3)?;
        let is_volume = layout.spatial.len() == 3;
        let default: &[Scale] = if is_volume { &Scale::DEFAULT_3D } else { &Scale::DEFAULT_2D };
        let scales = self.scales.as_deref().unwrap_or(default);
        require(!scales.is_empty(), "scales", scales, "one or more pairs of ratio and radius")?;
        scales.iter().try_for_each(|scale| scale.check(&layout.spatial))?;
        let antialias = self.antialias.unwrap_or(is_volume);
        Ok(Plan { layout, scales, antialias, check_finite: self.check_finite })
    }
}

/// A call whose arguments are checked and whose defaults are filled in.
struct Plan<'a> {
    layout: Layout,
    scales: &'a [Scale],
    antialias: bool,
    check_finite: bool,
}

fn band_spec(image: &Source) -> Spec {
    Spec { dtype: DType::F32, shape: image.shape().to_vec() }
}
