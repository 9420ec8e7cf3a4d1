//! What the channels of an image mean.

use image::ExtendedColorType;

use super::Problem;

/// What the last axis of an [`Image`](super::Image) holds. Alpha is straight, not premultiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    /// The file does not say: a `.npy` array, or one whose axes `tifffile` could only guess.
    /// Written as grey.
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

impl Channels {
    /// The usual meaning of `count` channels in a picture.
    pub(crate) fn of_count(count: usize) -> Self {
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
