//! Finds the red pupils of a flash photograph, and takes the red out.
//!
//! ```
//! use oxel::{Device, Operation, ndarray::Array3, red_eye::RemoveRedEye};
//!
//! let eye = Array3::from_shape_fn((64, 64, 3), |(y, x, channel)| {
//!     let (glint, pupil, skin) = ([255_u8; 3], [200, 30, 40], [220, 170, 140]);
//!     let distance = (y as f32 - 30.0).hypot(x as f32 - 30.0);
//!     (if distance < 1.0 { glint } else if distance < 5.0 { pupil } else { skin })[channel]
//! });
//! let (mended, eyes) = RemoveRedEye::new().run_with_info(&Device::auto(), &eye)?;
//! assert_eq!((eyes.len(), mended[[30, 33, 0]]), (1, 30));
//! # Ok::<(), oxel::Error>(())
//! ```

mod census;
mod check;
mod classic;
mod cpu;
mod gpu;
mod pattern;
mod photo;
mod search;

use crate::{
    Device, Element, Error, Operation, Result,
    array::{Source, Spec, Target},
    device::Backend,
    error::require,
    operation::Checked,
};
use check::Pupil;
use derive_setters::Setters;
use photo::Photo;
use strum::{Display, EnumString, VariantNames};

/// A red pupil.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Eye {
    /// The row of its centre.
    pub y: f32,
    /// The column of its centre.
    pub x: f32,
    /// Its radius in pixels, to about an eighth.
    pub radius: f32,
    /// How well its redness matches a pupil's, up to 1.
    pub score: f32,
}

/// Finds the red pupils in a photograph of shape (height, width, 3 or 4), each once.
///
/// It looks for red discs of every size, and keeps those that lie in skin and have a glint, or an
/// iris and a white beside them. Floats have 1 as white.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct FindRedEyes<'a> {
    /// A picture of one red eye, centred, to look for in place of a plain disc.
    #[setters(into)]
    pub template: Option<Source<'a>>,
    /// The least score of a pupil: above 0, and at most 1.
    pub threshold: f32,
    /// The greatest radius tried: at least 2. By default a twelfth of the shorter side, or 8 if more.
    pub max_radius: Option<f32>,
    /// Whether a pupil needs a human eye and face round it. Turn it off for animals and face paint.
    pub verify: bool,
}

impl Default for FindRedEyes<'_> {
    fn default() -> Self {
        Self { template: None, threshold: 0.6, max_radius: None, verify: true }
    }
}

impl FindRedEyes<'_> {
    /// A search with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The eyes in `image`, best first.
    pub fn run<'b>(&self, device: &Device, image: impl Into<Source<'b>>) -> Result<Vec<Eye>> {
        let image = image.into();
        self.check(&image)?;
        let pupils = device
            .attempt(image, &mut [], |device, image, _| Ok(self.pupils(device, &image, None)?.1))?;
        Ok(pupils.iter().map(|pupil| pupil.eye).collect())
    }

    fn check(&self, image: &Source) -> Result<()> {
        photo::frame("image", image)?;
        self.template.as_ref().map(|template| photo::frame("template", template)).transpose()?;
        let Self { threshold, max_radius, .. } = *self;
        require(
            0.0 < threshold && threshold <= 1.0,
            "threshold",
            threshold,
            "above 0 and at most 1",
        )?;
        max_radius.map_or(Ok(()), |radius| {
            require(
                radius.is_finite() && radius >= 2.0,
                "max_radius",
                radius,
                "finite and at least 2",
            )
        })
    }

    /// The photograph where the work ran, and its pupils.
    fn pupils<'b>(
        &self,
        device: &Device,
        image: &Source<'b>,
        out: Option<&Target>,
    ) -> Result<(Box<dyn Photo + 'b>, Vec<Pupil>)> {
        let mut photo = photo::place(device.backend(image, out, census::cost(image))?, image)?;
        let plan = search::Plan::new(self, &*photo, image)?;
        // Only now is it known how much is red, which may call for more threads or for a GPU.
        if let Backend::Cpu(before) = photo.backend() {
            match device.backend(image, out, plan.cost())? {
                Backend::Cpu(now) if now.threads() <= before.threads() => {}
                backend => photo = photo::place(backend, image)?,
            }
        }
        let pupils = check::pupils(&*photo, plan.candidates(&*photo)?, self.verify)?;
        Ok((photo, pupils))
    }
}

/// How [`RemoveRedEye`] works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum RedEyeMethod {
    /// Changes only the red of the pupils that [`FindRedEyes`] finds.
    #[default]
    Auto,
    /// Replaces red with the mean of green and blue, in a box round each of the template's best
    /// scores. It always changes something, and turns skin green.
    Classic,
}

/// Removes red eyes from a photograph of shape (height, width, 3 or 4).
///
/// `u8`, `u16` and `f32` keep their type, and other types become `f32`. Alpha and the pixels that
/// are left alone keep their bits. A run reports the eyes that the auto method found.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct RemoveRedEye<'a> {
    /// A picture of one red eye, centred. The classic method needs one.
    #[setters(into)]
    pub template: Option<Source<'a>>,
    /// The method.
    pub method: RedEyeMethod,
    /// For the auto method: see [`FindRedEyes::threshold`].
    pub threshold: f32,
    /// For the auto method: see [`FindRedEyes::max_radius`].
    pub max_radius: Option<f32>,
    /// For the auto method: see [`FindRedEyes::verify`].
    pub verify: bool,
    /// For the classic method: how many of the best scores get a box.
    pub count: usize,
    /// For the classic method: half a box's side, at least 1. It is `box` in Python and the command.
    pub box_radius: usize,
}

impl Default for RemoveRedEye<'_> {
    fn default() -> Self {
        let FindRedEyes { template, threshold, max_radius, verify } = FindRedEyes::default();
        Self {
            template,
            method: RedEyeMethod::default(),
            threshold,
            max_radius,
            verify,
            count: 40,
            box_radius: 7,
        }
    }
}

impl<'a> RemoveRedEye<'a> {
    /// The auto method with its default settings.
    pub fn new() -> Self {
        Self::default()
    }

    fn finder(&self) -> FindRedEyes<'a> {
        let Self { threshold, max_radius, verify, .. } = *self;
        FindRedEyes { template: self.template.clone(), threshold, max_radius, verify }
    }

    fn classic_template(&self) -> Result<&Source<'a>> {
        let missing = || {
            Error::argument(
                "template",
                "not given",
                "a picture of a red eye for the classic method",
            )
        };
        self.template.as_ref().ok_or_else(missing)
    }
}

impl Operation for RemoveRedEye<'_> {
    type Output<T: Element> = T::Pixel;
    type Info = Vec<Eye>;

    fn output(&self, image: &Source) -> Result<Spec> {
        self.finder().check(image)?;
        require(self.box_radius >= 1, "box", self.box_radius, "at least 1")?;
        if self.method == RedEyeMethod::Classic {
            self.classic_template()?;
            classic::check_boxes(self, photo::frame("image", image)?)?;
        }
        Ok(Spec { dtype: image.dtype().pixel(), shape: image.shape().to_vec() })
    }

    fn execute(&self, device: &Device, image: Source, out: Target, _: Checked) -> Result<Vec<Eye>> {
        if self.method == RedEyeMethod::Classic {
            let photo =
                photo::place(device.backend(&image, Some(&out), classic::cost(&image))?, &image)?;
            return classic::remove(self, &*photo, out).map(|()| Vec::new());
        }
        let (photo, pupils) = self.finder().pupils(device, &image, Some(&out))?;
        let patches: Vec<_> =
            pupils.iter().flat_map(|pupil| pupil.patches(photo.frame())).collect();
        photo.recolour(&patches, out)?;
        Ok(pupils.iter().map(|pupil| pupil.eye).collect())
    }
}
