//! Samples, with what their file said about them.

use image::ExtendedColorType;
use image::metadata::Orientation;
use ndarray::ArrayD;

use super::{Problem, Samples};
use crate::array::Spec;
use crate::{AnyArray, Axes, DType, with_array};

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
}

/// An image whose samples may lie in its file.
pub(crate) type Picture<'a> = Image<Samples<'a>>;

/// What the last axis of an [`Image`] holds. Alpha is straight, not premultiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    /// The file does not say: a `.npy` array. Written as grey.
    Unstated,
    /// There is no channel axis.
    Grey,
    /// Grey and alpha.
    GreyAlpha,
    /// Red, green and blue.
    Rgb,
    /// Red, green, blue and alpha.
    Rgba,
    /// Any number of channels that are not colours, such as the stains of a micrograph.
    Bands,
}

/// The distance between neighbouring samples along each axis.
#[derive(Clone, Debug, PartialEq)]
pub struct PixelSize {
    /// From slice to slice, where the file says.
    pub z: Option<f64>,
    /// From row to row.
    pub y: f64,
    /// From column to column.
    pub x: f64,
    /// The unit as the file spells it, such as `inch`, `cm` or `micron`. Empty if it names none.
    pub unit: String,
}

impl Image {
    /// An image with no profile and no pixel size.
    pub fn new(samples: impl Into<AnyArray>, channels: Channels) -> Self {
        Self::bare(samples.into(), channels)
    }

    /// The values as f32, at their own scale: 200 in a u8 image is 200.0.
    #[allow(clippy::unnecessary_cast, reason = "one of the types is f32")]
    pub fn to_f32(&self) -> ArrayD<f32> {
        with_array!(&self.samples, array => array.mapv(|sample| sample as f32))
    }

    /// The same values as `dtype`, by way of f32. Integers round to nearest and saturate.
    pub fn into_dtype(self, dtype: DType) -> crate::Result<Self> {
        let samples = with_element!(dtype, T => self.samples.into_typed::<T>()?.into());
        Ok(Self { samples, ..self })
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
        Self { samples, channels, icc_profile: None, pixel_size: None, is_time_series: false }
    }

    /// Other `samples`, with all that is known about these.
    pub(crate) fn with_samples<T>(&self, samples: T) -> Image<T> {
        let (icc_profile, pixel_size) = (self.icc_profile.clone(), self.pixel_size.clone());
        let Self { channels, is_time_series, .. } = *self;
        Image { samples, channels, icc_profile, pixel_size, is_time_series }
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
        let Self { samples, channels, icc_profile, pixel_size, is_time_series } = self;
        Ok(Image {
            samples: samples.into_array()?,
            channels,
            icc_profile,
            pixel_size,
            is_time_series,
        })
    }

    /// Undoes the orientation in an EXIF block, and takes its pixel size for want of another.
    pub(super) fn upright_by_exif(mut self, exif: Option<&[u8]>) -> Self {
        let exif = exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif));
        if !self.pixel_size.as_ref().is_some_and(PixelSize::has_unit) {
            self.pixel_size = exif.and_then(super::tiff::exif_size).or(self.pixel_size);
        }
        self.upright(exif.and_then(Orientation::from_exif_chunk).map_or(1, Orientation::to_exif))
    }

    /// Undoes a TIFF or EXIF orientation, 1 to 8, so that row 0 is the top as displayed.
    pub(super) fn upright(mut self, orientation: u8) -> Self {
        let x = self.sides().len() - 1;
        let y = x - 1;
        if (5..=8).contains(&orientation) {
            self.samples = self.samples.with_axis_moved(x, y);
            if let Some(size) = &mut self.pixel_size {
                (size.y, size.x) = (size.x, size.y);
            }
        }
        let flipped: &[usize] = match orientation {
            2 | 6 => &[x],
            3 | 7 => &[y, x],
            4 | 8 => &[y],
            _ => &[],
        };
        self.samples = flipped.iter().fold(self.samples, |samples, &axis| samples.flipped(axis));
        self
    }
}

impl Channels {
    /// The usual meaning of `count` channels in a picture.
    pub fn of_count(count: usize) -> Self {
        match count {
            2 => Self::GreyAlpha,
            3 => Self::Rgb,
            4 => Self::Rgba,
            _ => Self::Bands,
        }
    }

    /// Whether the last axis holds channels.
    pub fn has_axis(self) -> bool {
        !matches!(self, Self::Unstated | Self::Grey)
    }

    /// Whether the last channel is alpha.
    pub fn has_alpha(self) -> bool {
        matches!(self, Self::GreyAlpha | Self::Rgba)
    }

    /// Whether the first three channels are red, green and blue.
    pub fn is_colour(self) -> bool {
        matches!(self, Self::Rgb | Self::Rgba)
    }

    /// The shape and the meaning of a picture with `count` samples a pixel.
    pub(super) fn picture(height: usize, width: usize, count: usize) -> (Vec<usize>, Self) {
        match count {
            1 => (vec![height, width], Self::Grey),
            _ => (vec![height, width, count], Self::of_count(count)),
        }
    }

    pub(super) fn spatial(self, shape: &[usize]) -> &[usize] {
        &shape[..shape.len().saturating_sub(usize::from(self.has_axis()))]
    }

    /// The samples that a file stores together for each pixel. Bands get a page each.
    pub(super) fn interleaved(self) -> usize {
        match self {
            Self::Unstated | Self::Grey | Self::Bands => 1,
            Self::GreyAlpha => 2,
            Self::Rgb => 3,
            Self::Rgba => 4,
        }
    }

    pub(super) fn colour_type_u8(self) -> ExtendedColorType {
        match self {
            Self::Unstated | Self::Grey | Self::Bands => ExtendedColorType::L8,
            Self::GreyAlpha => ExtendedColorType::La8,
            Self::Rgb => ExtendedColorType::Rgb8,
            Self::Rgba => ExtendedColorType::Rgba8,
        }
    }

    pub(super) fn check_fits(self, shape: &[usize]) -> Result<(), Problem> {
        match self.interleaved() {
            count if count == 1 || shape.last() == Some(&count) => Ok(()),
            count => Err(Problem::Unencodable(format!(
                "`channels` is {self:?}, so the shape must end in {count}, but it is {shape:?}"
            ))),
        }
    }
}

impl PixelSize {
    /// From pixels to the unit. `None` for the zeros that files hold in place of a density.
    pub(super) fn from_density(y: f64, x: f64, unit: &str) -> Option<Self> {
        let size = Self { z: None, y: y.recip(), x: x.recip(), unit: unit.to_owned() };
        [size.y, size.x].into_iter().all(is_length).then_some(size)
    }

    /// From a density without a unit, which says nothing if the pixels are square.
    pub(super) fn from_proportions(y: f64, x: f64) -> Option<Self> {
        Self::from_density(y, x, "").filter(|_| y != x)
    }

    pub(super) fn has_unit(&self) -> bool {
        !self.unit.is_empty()
    }

    /// Pixels along y and x in some length, unless they are square.
    pub(super) fn proportions(&self) -> Option<[u16; 2]> {
        let length = 10_000.0 * self.y.min(self.x);
        let [y, x] = [self.y, self.x].map(|size| (length / size).round().max(1.0) as u16);
        (y != x).then_some([y, x])
    }

    /// Pixels along y and x in a length of `metres`, if the unit is a known one.
    pub(super) fn pixels_in(&self, metres: f64) -> Option<[f64; 2]> {
        let unit = metres_in(&self.unit)?;
        Some([self.y, self.x].map(|size| metres / (size * unit)))
    }
}

pub(super) fn is_length(value: f64) -> bool {
    value.is_finite() && value > 0.0
}

/// A `length` in another unit, if it is a length and the units are the same or known ones.
pub(super) fn converted(length: f64, from: &str, to: &str) -> Option<f64> {
    let ratio = if from == to { 1.0 } else { metres_in(from)? / metres_in(to)? };
    Some(length * ratio).filter(|&length| is_length(length))
}

pub(super) fn metres_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "m" | "meter" | "metre" => 1.0,
        "inch" | "inches" | "in" => 0.0254,
        "cm" => 1e-2,
        "mm" => 1e-3,
        "micron" | "microns" | "um" | "\u{b5}m" | "\u{3bc}m" => 1e-6,
        "nm" => 1e-9,
        "\u{c5}" | "\u{212b}" => 1e-10,
        "pm" => 1e-12,
        _ => return None,
    })
}
