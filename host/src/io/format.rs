//! The file formats, and what each can hold.

use std::path::Path;

use image::ImageFormat;
use strum::VariantArray;

use super::{Channels, Problem};
use crate::DType;

/// A file format that oxel reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
pub enum Format {
    /// One picture of u8 or u16.
    #[strum(to_string = "PNG")]
    Png,
    /// One picture of u8 without alpha; lossy.
    #[strum(to_string = "JPEG")]
    Jpeg,
    /// Pictures, volumes and series of volumes, of any type.
    #[strum(to_string = "TIFF")]
    Tiff,
    /// One picture of u8; written losslessly.
    WebP,
    /// One picture of u8.
    #[strum(to_string = "BMP")]
    Bmp,
    /// NumPy's format: any array.
    #[strum(to_string = "NumPy")]
    Npy,
}

impl Format {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of_extension(path.extension()?.to_str()?)
    }

    /// The format of an extension without its dot, in any letter case.
    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        let is_asked = |own: &&str| own.eq_ignore_ascii_case(extension);
        Self::VARIANTS.iter().copied().find(|format| format.extensions().iter().any(is_asked))
    }

    /// The usual extension, without its dot.
    pub fn extension(self) -> &'static str {
        self.extensions()[0]
    }

    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Png => &["png"],
            Self::Jpeg => &["jpg", "jpeg", "jfif"],
            Self::Tiff => &["tif", "tiff", "btf"],
            Self::WebP => &["webp"],
            Self::Bmp => &["bmp"],
            Self::Npy => &["npy"],
        }
    }

    /// Every format's name, as a list in a sentence.
    pub(crate) fn all_names() -> String {
        either(Self::VARIANTS.iter().map(Self::to_string).collect())
    }

    /// Every format's usual extension behind `prefix`, as a list in a sentence.
    pub(crate) fn all_extensions(prefix: &str) -> String {
        either(
            Self::VARIANTS.iter().map(|format| format!("{prefix}{}", format.extension())).collect(),
        )
    }

    /// Fails, naming the formats that would do, unless this one can hold such an array.
    pub(crate) fn check_holds(
        self,
        dtype: DType,
        shape: &[usize],
        channels: Channels,
    ) -> Result<(), Problem> {
        channels.check_fits(shape)?;
        let Some(what) = self.obstacle(dtype, shape, channels) else { return Ok(()) };
        let able: Vec<_> = [Self::Png, Self::Tiff, Self::Npy]
            .into_iter()
            .filter(|other| other.obstacle(dtype, shape, channels).is_none())
            .map(|other| format!(".{}", other.extension()))
            .collect();
        Err(Problem::CannotHold { format: self, what, instead: either(able) })
    }

    pub(super) fn of_contents(start: &[u8]) -> Result<Self, Problem> {
        match (start, image::guess_format(start)) {
            ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) => Ok(Self::Npy),
            ([b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..], _) => Ok(Self::Tiff),
            (_, Ok(ImageFormat::Png)) => Ok(Self::Png),
            (_, Ok(ImageFormat::Jpeg)) => Ok(Self::Jpeg),
            (_, Ok(ImageFormat::WebP)) => Ok(Self::WebP),
            (_, Ok(ImageFormat::Bmp)) => Ok(Self::Bmp),
            _ => Err(Problem::UnknownContents),
        }
    }

    fn obstacle(self, dtype: DType, shape: &[usize], channels: Channels) -> Option<String> {
        let longest_side = match self {
            Self::Npy => return None,
            Self::Jpeg => usize::from(u16::MAX),
            Self::WebP => 1 << 14,
            Self::Png | Self::Tiff | Self::Bmp => i32::MAX as usize,
        };
        let sides = channels.spatial(shape);
        if shape.contains(&0) || !(2..=4).contains(&sides.len()) {
            return Some("an empty array, or one without 2 to 4 spatial axes".into());
        }
        if let Some(side) = sides.iter().find(|&&side| side > longest_side) {
            return Some(format!("a side of {side} pixels"));
        }
        match self {
            Self::Tiff => None,
            _ if sides.len() > 2 => Some("a volume".into()),
            _ if channels == Channels::Bands && shape.last() != Some(&1) => {
                Some("channels that are not colours".into())
            }
            Self::Png if dtype == DType::U16 => None,
            _ if dtype != DType::U8 => Some(format!("{dtype} samples")),
            Self::Jpeg if channels.has_alpha() => Some("an alpha channel".into()),
            Self::Bmp if channels == Channels::GreyAlpha => Some("grey with alpha".into()),
            _ => None,
        }
    }
}

/// `a, b or c`.
fn either(mut choices: Vec<String>) -> String {
    let last = choices.pop().unwrap_or_default();
    if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) }
}
