//! TIFF and BigTIFF, through the `tiff` crate, with the stacks of ImageJ, OME and `tifffile`.

mod axes;
mod chunks;
mod colour;
mod description;
mod dialect;
mod geo;
mod imagej;
mod mask;
mod ome;
mod page;
mod read;
mod view;
mod write;

use std::io::ErrorKind;

use tiff::TiffError;

pub use self::geo::Georeference;
pub use self::ome::is_named_ome;
pub use self::read::{exif_size, read, unpacked_bytes};
pub use self::write::{has_band_pages, header};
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

/// A `time` in seconds, if its `unit` is one of ImageJ's or OME's usual ones.
fn seconds(time: f64, unit: &str) -> Option<f64> {
    let seconds = match unit {
        "us" | "\u{b5}s" => time / 1e6,
        "ms" | "msec" => time / 1e3,
        "s" | "sec" | "second" | "seconds" => time,
        "min" | "minute" | "minutes" => time * 60.0,
        "h" | "hr" | "hour" | "hours" => time * 3600.0,
        _ => return None,
    };
    (seconds.is_finite() && seconds > 0.0).then_some(seconds)
}
