//! WebP and BMP, through `image`.

use image::codecs::bmp::{BmpDecoder, BmpEncoder};
use image::codecs::webp::{WebPDecoder, WebPEncoder};
use image::{ImageDecoder, ImageEncoder};

use super::{Channels, Image, Problem, Sink, Source, samples};
use crate::DType;

pub fn read_webp(source: Source) -> Result<Image, Problem> {
    let decoder = WebPDecoder::new(source.reader)?;
    if decoder.has_animation() {
        return Err(Problem::undecodable("it is animated; save its frames as separate files"));
    }
    read(Box::new(decoder), source.bytes)
}

pub fn read_bmp(source: Source) -> Result<Image, Problem> {
    read(Box::new(BmpDecoder::new(source.reader)?), source.bytes)
}

pub fn write_webp(sink: &mut Sink, image: &Image) -> Result<(), Problem> {
    let mut encoder = WebPEncoder::new_lossless(sink);
    // WebP stores grey as RGB, which a grey profile does not describe.
    if let Some(profile) = image.fitting_profile().filter(|_| image.channels.is_colour()) {
        encoder.set_icc_profile(profile.to_vec()).map_err(Problem::unencodable)?;
    }
    write(encoder, image)
}

pub fn write_bmp(sink: &mut Sink, image: &Image) -> Result<(), Problem> {
    write(BmpEncoder::new(sink), image)
}

fn read(mut decoder: Box<dyn ImageDecoder>, file_bytes: u64) -> Result<Image, Problem> {
    let (width, height) = decoder.dimensions();
    let count = decoder.color_type().channel_count();
    let (shape, channels) = Channels::picture(height as usize, width as usize, count.into());
    let mut array = samples::zeroed(DType::U8, &shape, samples::unpacked_limit(file_bytes))?;
    let (icc_profile, exif) = (decoder.icc_profile()?, decoder.exif_metadata()?);
    decoder.read_image_boxed(samples::bytes_mut(&mut array))?;
    let image = Image { samples: array, channels, icc_profile, pixel_size: None };
    Ok(image.upright_by_exif(exif.as_deref()))
}

fn write(encoder: impl ImageEncoder, image: &Image) -> Result<(), Problem> {
    let (width, height) = image.width_and_height();
    let bytes = samples::bytes(&image.samples);
    Ok(encoder.write_image(&bytes, width, height, image.channels.colour_type_u8())?)
}
