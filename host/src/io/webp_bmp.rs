//! WebP and BMP, through `image` and its WebP decoder, whose limit on memory `image` hides.

use std::hint::black_box;
use std::io::Cursor;

use image::codecs::bmp::{BmpDecoder, BmpEncoder};
use image::codecs::webp::WebPEncoder;
use image::{ImageDecoder, ImageEncoder, ImageReader};
use image_webp::{DecodingError, WebPDecoder};

use super::output::Sink;
use super::{Channels, Image, Picture, Problem, stored};
use crate::DType;
use crate::array::{Room, Spec};
use crate::device::zeroed;

pub fn unpacked_bytes(file: &[u8]) -> Result<u64, Problem> {
    Ok(ImageReader::new(Cursor::new(file)).with_guessed_format()?.into_decoder()?.total_bytes())
}

pub fn read_webp(file: &[u8]) -> Result<Picture<'static>, Problem> {
    let mut decoder = WebPDecoder::new(Cursor::new(file))?;
    if decoder.is_animated() {
        return Err(Problem::Animated);
    }
    decoder.set_memory_limit(file.len());
    let (icc_profile, exif) = (decoder.icc_profile()?, decoder.exif_metadata()?);
    let (width, height) = decoder.dimensions();
    // The decoder takes this much before it looks at the pixels, and would abort without it.
    let working_space = zeroed::<[u8; 4]>(width as usize * height as usize)?;
    let (mut room, channels) =
        room_for((width, height), 3 + usize::from(decoder.has_alpha()), file)?;
    drop(black_box(working_space));
    decoder.read_image(room.bytes_mut())?;
    Ok(Image { icc_profile, ..Image::bare(room.into(), channels) }.upright_by_exif(exif.as_deref()))
}

/// A TIFF's strip or tile of at most so many rows and exactly so many columns. Its encoder leaves
/// out an alpha that is opaque.
pub fn webp_chunk(
    chunk: &[u8],
    [rows, columns]: [usize; 2],
    samples: usize,
) -> Result<Vec<u8>, Problem> {
    let mut decoder = WebPDecoder::new(Cursor::new(chunk))?;
    let ((width, height), stored) = (decoder.dimensions(), 3 + usize::from(decoder.has_alpha()));
    if width as usize != columns || height as usize > rows || !(stored..=4).contains(&samples) {
        return Err(Problem::undecodable("its WebP data does not match its tags"));
    }
    let mut pixels = zeroed(height as usize * columns * stored)?;
    decoder.read_image(&mut pixels)?;
    let opaque = |&[red, green, blue]: &[u8; 3]| [red, green, blue, u8::MAX];
    Ok(if stored == samples {
        pixels
    } else {
        pixels.as_chunks().0.iter().flat_map(opaque).collect()
    })
}

pub fn read_bmp(file: &[u8]) -> Result<Picture<'static>, Problem> {
    let decoder = BmpDecoder::new(Cursor::new(file))?;
    let count = decoder.color_type().channel_count();
    let (mut room, channels) = room_for(decoder.dimensions(), count.into(), file)?;
    decoder.read_image(room.bytes_mut())?;
    Ok(Image::bare(room.into(), channels))
}

pub fn write_webp(sink: &mut Sink, image: &Image<Spec>, bytes: &[u8]) -> Result<(), Problem> {
    let mut encoder = WebPEncoder::new_lossless(sink);
    // WebP stores grey as RGB, which a grey profile does not describe.
    if let Some(profile) = image.fitting_profile().filter(|_| image.channels.is_colour()) {
        encoder.set_icc_profile(profile.to_vec()).map_err(Problem::unencodable)?;
    }
    write(encoder, image, bytes)
}

pub fn write_bmp(sink: &mut Sink, image: &Image<Spec>, bytes: &[u8]) -> Result<(), Problem> {
    write(BmpEncoder::new(sink), image, bytes)
}

fn room_for(
    (width, height): (u32, u32),
    count: usize,
    file: &[u8],
) -> Result<(Room, Channels), Problem> {
    let (shape, channels) = Channels::picture(height as usize, width as usize, count);
    Ok((stored::room_for(DType::U8, shape, file)?, channels))
}

fn write(encoder: impl ImageEncoder, image: &Image<Spec>, bytes: &[u8]) -> Result<(), Problem> {
    let (width, height) = image.width_and_height();
    Ok(encoder.write_image(bytes, width, height, image.channels.colour_type_u8())?)
}

impl From<DecodingError> for Problem {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(error) => error.into(),
            DecodingError::MemoryLimitExceeded => Self::Truncated,
            error => Self::undecodable(error),
        }
    }
}
