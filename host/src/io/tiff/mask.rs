//! The page of one bit a pixel in which GDAL marks what is missing.

use crate::DType;
use crate::array::{Room, Spec};
use crate::io::{Channels, Picture, Problem, Samples, stored};

/// How a picture says that a pixel is missing.
enum Mark {
    /// It is transparent, in these channels.
    Alpha(Channels),
    /// Each of its samples has this value.
    Value(f64),
}

impl Mark {
    /// The picture's own way if it has one, and else one that GDAL honours in its type.
    fn of(picture: &Picture) -> Option<Self> {
        let dtype = picture.samples.dtype();
        let no_data = picture.notes.no_data.filter(|&value| stored::can_hold(dtype, value));
        Some(match (picture.channels, no_data, dtype) {
            (channels, ..) if channels.has_alpha() => Self::Alpha(channels),
            (_, Some(value), _) => Self::Value(value),
            (Channels::Grey, _, DType::U8 | DType::U16) => Self::Alpha(Channels::GreyAlpha),
            (Channels::Rgb, _, DType::U8 | DType::U16) => Self::Alpha(Channels::Rgba),
            _ if dtype.is_float() => Self::Value(f64::NAN),
            _ if dtype.kind() == 'i' => Self::Value(-(8.0 * dtype.size() as f64 - 1.0).exp2()),
            _ => return None,
        })
    }
}

/// `picture`, with the pixels missing where `mask` is 0.
pub fn apply<'a>(picture: Picture<'a>, mask: Samples) -> Result<Picture<'a>, Problem> {
    let (sides, mask) = (mask.shape().to_vec(), mask.converted(DType::U8)?);
    // GDAL too passes over a mask of another size.
    if !picture.sides().ends_with(&sides) || !mask.with_slice(|mask: &[u8]| mask.contains(&0))? {
        return Ok(picture);
    }
    let mark = Mark::of(&picture).filter(|_| picture.sides() == sides).ok_or_else(|| {
        Problem::undecodable(
            "its mask of what is missing is read only for one picture, and for unsigned bands only beside a no-data value",
        )
    })?;
    let (dtype, has_axis) = (picture.samples.dtype(), picture.channels.has_axis());
    let given = if has_axis { picture.samples.view() } else { picture.samples.view().repeated(1) };
    let (own, size) = (given.shape()[sides.len()], dtype.size());
    let (count, first, missing) = match mark {
        Mark::Alpha(channels) => (channels.interleaved(), channels.interleaved() - 1, 0.0),
        Mark::Value(value) => (own, 0, value),
    };
    let missing = stored::sample_bytes(missing, dtype).repeat(count - first);
    let mut room = Room::zeroed(&Spec { dtype, shape: [&sides[..], &[count]].concat() })?;
    // A new alpha starts opaque.
    room.bytes_mut().fill(u8::MAX);
    room.channels(0..own).assign(&given.source())?;
    mask.with_slice(|mask: &[u8]| {
        let pixels = room.bytes_mut().chunks_mut(count * size).zip(mask);
        for (pixel, _) in pixels.filter(|&(_, &shown)| shown == 0) {
            pixel[first * size..].copy_from_slice(&missing);
        }
    })?;

    let mut masked = picture.with_samples(Samples::from(room));
    masked.notes.saved_shape = None;
    match mark {
        Mark::Alpha(channels) => masked.channels = channels,
        Mark::Value(value) => masked.notes.no_data = Some(value),
    }
    if !masked.channels.has_axis() {
        masked.samples = masked.samples.channel(0);
    }
    Ok(masked)
}
