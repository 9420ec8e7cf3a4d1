//! JPEG, through `zune-jpeg` and `jpeg-encoder`. Through `image`, a file that is cut short would
//! come back with grey rows and no error, and writing would be several times slower.

use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, EncodingError};
use jpeg_encoder::{PixelDensity, PixelDensityUnit};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::output::Sink;
use super::{Channels, Image, Picture, PixelSize, Problem, stored};
use crate::DType;
use crate::array::Spec;

/// A decoder that has read the headers.
fn decoder(file: &[u8]) -> Result<JpegDecoder<ZCursor<&[u8]>>, Problem> {
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers()?;
    Ok(decoder)
}

pub fn unpacked_bytes(file: &[u8]) -> Result<u64, Problem> {
    Ok(decoder(file)?.output_buffer_size().map_or(u64::MAX, |bytes| bytes as u64))
}

pub fn read(file: &[u8]) -> Result<Picture<'static>, Problem> {
    let mut decoder = decoder(file)?;
    let colours = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => ColorSpace::Luma,
        _ => ColorSpace::RGB,
    };
    // Some cameras pad their headers, so only the pixels are read strictly.
    decoder.set_options(decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(colours));

    let (width, height) = decoder.dimensions().ok_or(Problem::Truncated)?;
    let (shape, channels) = Channels::picture(height, width, colours.num_components());
    let mut room = stored::room_for(DType::U8, shape, file)?;
    decoder.decode_into(room.bytes_mut())?;
    let icc_profile = decoder.icc_profile();
    let image =
        Image { icc_profile, pixel_size: jfif_size(file), ..Image::bare(room.into(), channels) };
    Ok(image.upright_by_exif(decoder.exif().map(Vec::as_slice)))
}

pub fn write(
    sink: &mut Sink,
    image: &Image<Spec>,
    bytes: &[u8],
    quality: u8,
) -> Result<(), Problem> {
    if !(1..=100).contains(&quality) {
        return Err(Problem::Unencodable(format!("the quality is {quality}, expected 1 to 100")));
    }
    let mut encoder = Encoder::new(sink, quality);
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    if let Some(profile) = image.fitting_profile() {
        encoder.add_icc_profile(profile)?;
    }
    if let Some(density) = image.pixel_size.as_ref().and_then(density) {
        encoder.set_density(density);
    }
    let (width, height) = image.width_and_height();
    let colours = if image.channels.is_colour() { ColorType::Rgb } else { ColorType::Luma };
    Ok(encoder.encode(bytes, width as u16, height as u16, colours)?)
}

/// The density in the JFIF segment, which comes first if it is there. The decoder skips it.
fn jfif_size(file: &[u8]) -> Option<PixelSize> {
    let &[_, _, unit, x0, x1, y0, y1, ..] = file.get(6..)?.strip_prefix(b"JFIF\0")? else {
        return None;
    };
    let [y, x] = [[y0, y1], [x0, x1]].map(|count| f64::from(u16::from_be_bytes(count)));
    match unit {
        1 => PixelSize::from_density(y, x, "inch"),
        2 => PixelSize::from_density(y, x, "cm"),
        _ => PixelSize::from_proportions(y, x),
    }
}

fn density(size: &PixelSize) -> Option<PixelDensity> {
    let whole = |count: f64| u16::try_from(count.round() as i64).ok().filter(|&count| count > 0);
    let (density, unit) = match size.pixels_in(0.0254).map(|counts| counts.map(whole)) {
        Some([Some(y), Some(x)]) => ((x, y), PixelDensityUnit::Inches),
        _ => (size.proportions().map(|[y, x]| (x, y))?, PixelDensityUnit::PixelAspectRatio),
    };
    Some(PixelDensity { density, unit })
}

impl From<EncodingError> for Problem {
    fn from(error: EncodingError) -> Self {
        match error {
            EncodingError::IoError(error) => error.into(),
            error => Self::unencodable(error),
        }
    }
}

impl From<DecodeErrors> for Problem {
    fn from(error: DecodeErrors) -> Self {
        if error.is_recoverable_eof() { Self::Truncated } else { Self::undecodable(error) }
    }
}
