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

mod error;
mod folder;
mod format;
mod image;
mod jpeg;
mod npy;
mod png;
pub(crate) mod samples;
mod tiff;
mod unfinished;
mod webp_bmp;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek};
use std::path::Path;

pub use self::error::{FileError, Problem};
pub use self::folder::{list, read_stack, sort_naturally};
pub use self::format::Format;
pub use self::image::{Channels, Image, PixelSize};
pub use self::unfinished::Existing;
#[cfg(feature = "command")]
pub(crate) use self::unfinished::exit_leaving_no_partial_file;

/// The JPEG quality of [`write()`].
pub const DEFAULT_JPEG_QUALITY: u8 = 95;

/// An open file, at its start.
struct Source {
    reader: BufReader<File>,
    /// The length on disk, which bounds what a header may claim.
    bytes: u64,
}

type Sink<'a> = BufWriter<&'a mut File>;

/// Reads an image, a volume or an array. The contents decide the format, not the name.
pub fn read(path: impl AsRef<Path>) -> Result<Image, FileError> {
    let path = path.as_ref();
    // The codecs are other people's code on anyone's bytes, and one bad file must not end a batch.
    let decoded = std::panic::catch_unwind(|| decode(path));
    let crashed = |_| Err(Problem::undecodable("it makes the decoder crash"));
    decoded.unwrap_or_else(crashed).map_err(|problem| problem.at(path))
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
    let path = path.as_ref();
    encode(path, image, existing, jpeg_quality).map_err(|problem| problem.at(path))
}

fn decode(path: &Path) -> Result<Image, Problem> {
    // Opening a named pipe would wait for a writer.
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Problem::NotAFile);
    }
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
    let format = Format::of_contents(reader.fill_buf()?)?;
    reader.rewind()?;
    let source = Source { reader, bytes: metadata.len() };
    match format {
        Format::Png => png::read(source),
        Format::Jpeg => jpeg::read(source),
        Format::Tiff => tiff::read(source),
        Format::WebP => webp_bmp::read_webp(source),
        Format::Bmp => webp_bmp::read_bmp(source),
        Format::Npy => npy::read(source),
    }
}

fn encode(path: &Path, image: &Image, existing: Existing, quality: u8) -> Result<(), Problem> {
    let format = Format::of_path(path).ok_or(Problem::UnknownExtension)?;
    format.check_holds(image.samples.dtype(), image.samples.shape(), image.channels)?;
    unfinished::write_then_rename(path, existing, &|sink| match format {
        Format::Png => png::write(sink, image),
        Format::Jpeg => jpeg::write(sink, image, quality),
        Format::Tiff => tiff::write(sink, image),
        Format::WebP => webp_bmp::write_webp(sink, image),
        Format::Bmp => webp_bmp::write_bmp(sink, image),
        Format::Npy => npy::write(sink, image),
    })
}
