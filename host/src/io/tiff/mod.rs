//! TIFF and BigTIFF, through the `tiff` crate, with the stacks of ImageJ, OME and `tifffile`.

mod chunks;
mod colour;
mod description;
mod imagej;
mod ome;
mod page;
mod read;
mod view;
mod write;

use std::io::ErrorKind;

use tiff::TiffError;

pub use self::ome::is_named_ome;
pub use self::read::{exif_size, read};
pub use self::write::header;
use super::Problem;

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Self::Truncated
            }
            TiffError::LimitsExceeded => Self::undecodable("a tag claims too many values"),
            error => Self::undecodable(error),
        }
    }
}
