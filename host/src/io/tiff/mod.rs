//! TIFF and BigTIFF, through the `tiff` crate, with the stacks of ImageJ, OME and `tifffile`.

mod description;
mod page;
mod read;
mod write;

use tiff::TiffError;

pub use self::read::read;
pub use self::write::write;
use super::Problem;

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            error => Self::undecodable(error),
        }
    }
}
