//! Samples, with what their file said about them.

use ndarray::ArrayD;

use super::png::ColourSpace;
use super::tiff::Georeference;
use super::{Channels, PixelSize, Samples};
use crate::array::{Source, Spec};
use crate::{AnyArray, Axes};

/// The contents of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Image<S = AnyArray> {
    /// The values, in the order (t,) (z,) y, x (, channel).
    pub samples: S,
    /// Whether the last axis holds channels, and what they mean.
    pub channels: Channels,
    /// The colour profile. It is carried from file to file, never applied.
    pub icc_profile: Option<Vec<u8>>,
    /// The distance between neighbouring samples.
    pub pixel_size: Option<PixelSize>,
    /// Whether a lone axis before y counts frames in time, not slices.
    pub is_time_series: bool,
    /// What else the file says about its values and axes.
    pub notes: Notes,
}

/// What a TIFF or a PNG says besides its profile and its pixel size. It is written to that format
/// again, so reset it for samples on another grid or in other units.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// The value that marks a missing sample, as GDAL records it.
    pub no_data: Option<f64>,
    /// The seconds from frame to frame.
    pub frame_interval: Option<f64>,
    /// The lines of ImageJ's description that turn samples into measured values.
    pub(crate) calibration: Vec<String>,
    /// The items of GDAL's XML that do so for each band.
    pub(crate) band_scales: Option<String>,
    /// The items of GDAL's XML that name the bands and their colours.
    pub(crate) band_names: Option<String>,
    pub(crate) georeference: Option<Georeference>,
    /// Whether it had a georeference that no longer holds, and so is still for programs for maps.
    pub(crate) is_displaced: bool,
    /// The shape of an array that `tifffile` saved without names for its axes, so that its tags
    /// are a guess. The samples are that array, perhaps without axes of length 1.
    pub(crate) saved_shape: Option<Vec<usize>>,
    pub(crate) colour_space: ColourSpace,
}

impl Notes {
    /// Gives the scale of a picture with one band to each of so many `bands`.
    pub(crate) fn repeat_band(&mut self, bands: usize) {
        const FIRST: &str = r#"sample="0""#;
        if let Some(items) = self.band_scales.as_mut().filter(|items| items.contains(FIRST)) {
            let of = |band| items.replace(FIRST, &format!(r#"sample="{band}""#));
            *items = (0..bands).map(of).collect();
        }
    }
}

/// An image whose samples may lie in its file.
pub(crate) type Picture<'a> = Image<Samples<'a>>;

impl Picture<'_> {
    /// For values that are no longer colours.
    pub(crate) fn without_colour_space(mut self) -> Self {
        (self.icc_profile, self.notes.colour_space) = Default::default();
        self
    }
}

impl Image {
    /// An image with no profile and no pixel size.
    pub fn new(samples: impl Into<AnyArray>, channels: Channels) -> Self {
        Self::bare(samples.into(), channels)
    }

    /// A copy of the values as f32, at their own scale: 200 in a u8 image is 200.0.
    ///
    /// # Panics
    /// If memory runs out. [`AnyArray::into_typed`] gives an error instead.
    pub fn to_f32(&self) -> ArrayD<f32> {
        Source::from(&self.samples).to_array().expect("there is memory for the copy")
    }

    /// The shape without the channel axis.
    pub fn sides(&self) -> &[usize] {
        self.channels.spatial(self.samples.shape())
    }
}

impl<S> Image<S> {
    /// The roles of the axes, for an operation.
    pub fn axes(&self) -> Axes {
        match self.channels {
            Channels::Unstated => Axes::default(),
            Channels::Grey => Axes::GREY,
            _ => Axes::CHANNELS_LAST,
        }
    }

    pub(crate) fn bare(samples: S, channels: Channels) -> Self {
        let notes = Notes::default();
        Self {
            samples,
            channels,
            icc_profile: None,
            pixel_size: None,
            is_time_series: false,
            notes,
        }
    }

    /// Other `samples`, with all that is known about these.
    pub(crate) fn with_samples<T>(&self, samples: T) -> Image<T> {
        let (icc_profile, pixel_size) = (self.icc_profile.clone(), self.pixel_size.clone());
        let Self { channels, is_time_series, .. } = *self;
        Image {
            samples,
            channels,
            icc_profile,
            pixel_size,
            is_time_series,
            notes: self.notes.clone(),
        }
    }
}

/// What an encoder needs to know besides the samples.
impl Image<Spec> {
    /// Width and height, which `Format::check_holds` has shown to fit.
    pub(super) fn width_and_height(&self) -> (u32, u32) {
        let sides = self.channels.spatial(&self.samples.shape);
        (sides[sides.len() - 1] as u32, sides[sides.len() - 2] as u32)
    }

    /// The profile, unless it describes other channels than these: viewers reject such a file.
    pub(super) fn fitting_profile(&self) -> Option<&[u8]> {
        let profile = self.icc_profile.as_deref()?;
        let fits = match profile.get(16..20) {
            Some(b"RGB ") => self.channels.is_colour(),
            Some(b"GRAY") => !self.channels.is_colour(),
            space => space != Some(b"CMYK"),
        };
        fits.then_some(profile)
    }
}

impl Picture<'_> {
    /// The shape without the channel axis.
    pub(crate) fn sides(&self) -> &[usize] {
        self.channels.spatial(self.samples.shape())
    }

    pub(crate) fn into_image(self) -> crate::Result<Image> {
        Ok(self.with_samples(()).with_samples(self.samples.into_array()?))
    }
}
