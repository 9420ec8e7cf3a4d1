//! The page of one bit a pixel in which GDAL marks what is missing. It becomes alpha.

use crate::DType;
use crate::array::Spec;
use crate::io::{Channels, Picture, Problem, Room, Samples};

/// `picture`, transparent where `mask` is 0. A mask that hides nothing changes nothing.
pub fn apply<'a>(picture: Picture<'a>, mask: Samples) -> Result<Picture<'a>, Problem> {
    if mask.dtype() == DType::U8 && !mask.with_slice(|mask: &[u8]| mask.contains(&0))? {
        return Ok(picture);
    }
    let (channels, colours) = match (picture.channels, mask.dtype()) {
        _ if picture.sides() != mask.shape() => return Err(unusable()),
        (Channels::Grey, DType::U8) => (Channels::GreyAlpha, picture.samples.view().repeated(1)),
        (Channels::Rgb, DType::U8) => (Channels::Rgba, picture.samples.view()),
        _ => return Err(unusable()),
    };
    let (dtype, count) = (colours.dtype(), channels.interleaved());
    let mut room = Room::zeroed(&Spec { dtype, shape: [mask.shape(), &[count]].concat() })?;
    room.channels(count - 1..count).assign(&mask.repeated(1).source())?;
    if dtype == DType::U16 {
        let samples = bytemuck::cast_slice_mut::<u8, u16>(room.bytes_mut());
        samples.iter_mut().for_each(|alpha| *alpha *= u16::MAX / u16::from(u8::MAX));
    }
    room.channels(0..count - 1).assign(&colours.source())?;
    let mut masked = picture.with_samples(room.into());
    (masked.channels, masked.notes.saved_shape) = (channels, None);
    Ok(masked)
}

fn unusable() -> Problem {
    Problem::undecodable(
        "a mask of what is missing is read only for one grey or RGB picture; mark that with a no-data value instead",
    )
}
