//! Reading and writing PNG, JPEG, TIFF, WebP, BMP and `.npy` files.
//!
//! Values keep their type and scale, pictures come back upright, and the colour profile and the
//! pixel size travel with the [`Image`].
//!
//! ```
//! use oxel::io::{self, Channels, Existing, Image};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("volume.tif");
//! let volume = ndarray::ArrayD::from_elem(vec![5, 8, 8], -0.25_f32);
//! io::write(&path, &Image::new(volume.clone(), Channels::Grey), Existing::Keep)?;
//! assert_eq!(io::read(&path)?.to_f32(), volume);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(feature = "command"), allow(dead_code, unused_imports))]

mod channels;
mod error;
mod folder;
mod format;
mod image;
mod input;
mod jpeg;
mod npy;
mod orientation;
mod output;
mod pixel_size;
mod png;
mod samples;
mod stored;
mod tiff;
mod unfinished;
mod webp_bmp;

use std::path::Path;

pub use self::channels::Channels;
pub use self::error::{FileError, Problem};
pub use self::folder::{list, read_stack};
pub use self::format::Format;
pub use self::image::{Image, Notes};
pub use self::pixel_size::PixelSize;
pub use self::unfinished::Existing;
pub(crate) use self::{
    folder::{open_stack, sort_naturally},
    image::Picture,
    input::{in_parallel, open, unpacked_bytes},
    output::{Draft, Output},
    samples::Samples,
    stored::can_hold,
    unfinished::{exit_leaving_no_partial_file, resolved},
};

/// The JPEG quality of [`write()`].
pub const DEFAULT_JPEG_QUALITY: u8 = 95;

/// Reads an image, a volume or an array. The contents decide the format, not the name.
///
/// A large file is mapped into memory for the time of the call, and nothing may shorten it then.
pub fn read(path: impl AsRef<Path>) -> Result<Image, FileError> {
    let path = path.as_ref();
    open(path)?.into_image().map_err(|error| Problem::from(error).at(path))
}

/// [`read`] for the contents of a file.
pub fn decode(contents: &[u8]) -> Result<Image, Problem> {
    Ok(input::decode(Box::new(contents))?.into_image()?)
}

/// Writes `image` in the format that the extension of `path` names.
///
/// The file is written beside its target and renamed, so a failure leaves the old file whole.
pub fn write(path: impl AsRef<Path>, image: &Image, existing: Existing) -> Result<(), FileError> {
    write_with_quality(path, image, existing, DEFAULT_JPEG_QUALITY)
}

/// [`write()`] with a JPEG quality from 1 to 100. The other formats are lossless and ignore it.
pub fn write_with_quality(
    path: impl AsRef<Path>,
    image: &Image,
    existing: Existing,
    jpeg_quality: u8,
) -> Result<(), FileError> {
    let output = Output { jpeg_quality, ..Output::new(path.as_ref(), existing) };
    output.write(&image.with_samples(Samples::borrowed((&image.samples).into())))
}
