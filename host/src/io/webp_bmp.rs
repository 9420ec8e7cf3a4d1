//! WebP and BMP, through `image`.

use std::io::Cursor;

use image::codecs::bmp::{BmpDecoder, BmpEncoder};
use image::codecs::webp::{WebPDecoder, WebPEncoder};
use image::{ImageDecoder, ImageEncoder};

use super::output::Sink;
use super::{Channels, Image, Picture, Problem, stored};
use crate::DType;
use crate::array::Spec;

pub fn read_webp(file: &[u8]) -> Result<Picture<'static>, Problem> {
    let decoder = WebPDecoder::new(Cursor::new(file))?;
    if decoder.has_animation() {
        return Err(Problem::undecodable("it is animated; save its frames as separate files"));
    }
    read(Box::new(decoder), file)
}

pub fn read_bmp(file: &[u8]) -> Result<Picture<'static>, Problem> {
    read(Box::new(BmpDecoder::new(Cursor::new(file))?), file)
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

fn read(mut decoder: Box<dyn ImageDecoder + '_>, file: &[u8]) -> Result<Picture<'static>, Problem> {
    let (width, height) = decoder.dimensions();
    let count = decoder.color_type().channel_count();
    let (shape, channels) = Channels::picture(height as usize, width as usize, count.into());
    let mut room = stored::room_for(DType::U8, shape, file)?;
    let (icc_profile, exif) = (decoder.icc_profile()?, decoder.exif_metadata()?);
    decoder.read_image_boxed(room.bytes_mut())?;
    let image = Image { samples: room.into(), channels, icc_profile, pixel_size: None };
    Ok(image.upright_by_exif(exif.as_deref()))
}

fn write(encoder: impl ImageEncoder, image: &Image<Spec>, bytes: &[u8]) -> Result<(), Problem> {
    let (width, height) = image.width_and_height();
    Ok(encoder.write_image(bytes, width, height, image.channels.colour_type_u8())?)
}
