//! JPEG. `image` writes it. Its decoder, `zune-jpeg`, is called directly for its strict mode:
//! through `image`, a file that is cut short comes back with grey rows and no error.

use std::io::Read;

use image::ImageEncoder;
use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Channels, Image, PixelSize, Problem, Sink, Source, samples};
use crate::DType;

pub fn read(mut source: Source) -> Result<Image, Problem> {
    let mut file = Vec::new();
    source.reader.read_to_end(&mut file)?;
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&file), options);
    decoder.decode_headers()?;
    let colours = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        _ => ColorSpace::RGB,
    };
    decoder.set_options(options.jpeg_set_out_colorspace(colours));

    let (width, height) = decoder.dimensions().ok_or(Problem::Truncated)?;
    let (shape, channels) = Channels::picture(height, width, colours.num_components());
    let mut array = samples::zeroed(DType::U8, &shape, samples::unpacked_limit(source.bytes))?;
    decoder.decode_into(samples::bytes_mut(&mut array))?;
    let icc_profile = decoder.icc_profile();
    let image = Image { samples: array, channels, icc_profile, pixel_size: jfif_size(&file) };
    Ok(image.upright_by_exif(decoder.exif().map(Vec::as_slice)))
}

pub fn write(sink: &mut Sink, image: &Image, quality: u8) -> Result<(), Problem> {
    if !(1..=100).contains(&quality) {
        return Err(Problem::Unencodable(format!("the quality is {quality}, expected 1 to 100")));
    }
    let mut encoder = JpegEncoder::new_with_quality(sink, quality);
    if let Some(profile) = image.fitting_profile() {
        encoder.set_icc_profile(profile.to_vec()).map_err(Problem::unencodable)?;
    }
    if let Some(density) = image.pixel_size.as_ref().and_then(density) {
        encoder.set_pixel_density(density);
    }
    let (width, height) = image.width_and_height();
    let bytes = samples::bytes(&image.samples);
    Ok(encoder.write_image(&bytes, width, height, image.channels.colour_type_u8())?)
}

/// The density in the JFIF segment, which comes first if it is there. The decoder skips it.
fn jfif_size(file: &[u8]) -> Option<PixelSize> {
    let &[_, _, unit, x0, x1, y0, y1, ..] = file.get(6..)?.strip_prefix(b"JFIF\0")? else {
        return None;
    };
    let unit = match unit {
        1 => "inch",
        2 => "cm",
        _ => return None,
    };
    let [y, x] = [[y0, y1], [x0, x1]].map(|count| f64::from(u16::from_be_bytes(count)));
    PixelSize::from_density(y, x, unit)
}

fn density(size: &PixelSize) -> Option<PixelDensity> {
    let [y, x] = size.pixels_in(0.0254)?.map(|count| u16::try_from(count.round() as i64).ok());
    let density = (x.filter(|&x| x > 0)?, y.filter(|&y| y > 0)?);
    Some(PixelDensity { density, unit: PixelDensityUnit::Inches })
}

impl From<DecodeErrors> for Problem {
    fn from(error: DecodeErrors) -> Self {
        if error.is_recoverable_eof() { Self::Truncated } else { Self::undecodable(error) }
    }
}
