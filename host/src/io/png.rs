//! PNG, through the `png` crate, which unlike `image` shows the pixel size.

use std::borrow::Cow;
use std::io::Cursor;

use png::{BitDepth, ColorType, DecodingError, EncodingError, PixelDimensions, Unit};

use super::output::Sink;
use super::{Channels, Image, Notes, Picture, PixelSize, Problem, stored};
use crate::DType;
use crate::array::Spec;

/// What a PNG says about its colours other than by a profile. Viewers go by it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ColourSpace {
    gamma: Option<png::ScaledFloat>,
    chromaticities: Option<png::SourceChromaticities>,
    srgb: Option<png::SrgbRenderingIntent>,
    /// The `cICP` chunk, which marks HDR pictures among others.
    code_points: Option<[u8; 4]>,
}

impl ColourSpace {
    /// What still holds once the values are scaled. Code points fix their range and luminance.
    pub fn scaled(self) -> Self {
        Self { code_points: None, ..self }
    }

    fn of(info: &png::Info) -> Self {
        let code_points = info.coding_independent_code_points.map(|points| {
            let is_full = points.is_video_full_range_image.into();
            [points.color_primaries, points.transfer_function, points.matrix_coefficients, is_full]
        });
        Self {
            gamma: info.gama_chunk,
            chromaticities: info.chrm_chunk,
            srgb: info.srgb,
            code_points,
        }
    }
}

fn reader(file: &[u8]) -> Result<png::Reader<Cursor<&[u8]>>, Problem> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    // Palettes become RGB, transparency becomes alpha, and 1, 2 and 4 bits become 8.
    decoder.set_transformations(png::Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    Ok(decoder.read_info()?)
}

pub fn unpacked_bytes(file: &[u8]) -> Result<u64, Problem> {
    Ok(reader(file)?.output_buffer_size().map_or(u64::MAX, |bytes| bytes as u64))
}

pub fn read(file: &[u8]) -> Result<Picture<'static>, Problem> {
    let mut reader = reader(file)?;
    if reader.info().animation_control.is_some_and(|animation| animation.num_frames > 1) {
        return Err(Problem::Animated);
    }

    let (colour, depth) = reader.output_color_type();
    let dtype = if depth == BitDepth::Sixteen { DType::U16 } else { DType::U8 };
    let (width, height) = reader.info().size();
    let (shape, channels) = Channels::picture(height as usize, width as usize, colour.samples());
    let mut room = stored::room_for(dtype, shape, file)?;
    let bytes = room.bytes_mut();
    reader.next_frame(bytes)?;
    stored::convert_byte_order(bytes, dtype, true);
    // The EXIF block may follow the pixels.
    reader.finish()?;

    let info = reader.info();
    let image = Image {
        icc_profile: info.icc_profile.as_deref().map(<[u8]>::to_vec),
        pixel_size: info.pixel_dims.and_then(|density| {
            let [y, x] = [density.yppu, density.xppu].map(f64::from);
            match density.unit {
                Unit::Meter => PixelSize::from_density(y / 100.0, x / 100.0, "cm"),
                Unit::Unspecified => PixelSize::from_proportions(y, x),
            }
        }),
        notes: Notes { colour_space: ColourSpace::of(info), ..Notes::default() },
        ..Image::bare(room.into(), channels)
    };
    Ok(image.upright_by_exif(info.exif_metadata.as_deref()))
}

pub fn write(sink: &mut Sink, image: &Image<Spec>, bytes: &[u8]) -> Result<(), Problem> {
    let dtype = image.samples.dtype;
    let (width, height) = image.width_and_height();
    let mut info = png::Info::with_size(width, height);
    info.color_type = match image.channels {
        Channels::GreyAlpha => ColorType::GrayscaleAlpha,
        Channels::Rgb => ColorType::Rgb,
        Channels::Rgba => ColorType::Rgba,
        _ => ColorType::Grayscale,
    };
    info.icc_profile = image.fitting_profile().map(Cow::Borrowed);
    let ColourSpace { gamma, chromaticities, srgb, code_points } = image.notes.colour_space;
    (info.source_gamma, info.source_chromaticities) = (gamma, chromaticities);
    // The encoder would drop the profile for it.
    info.srgb = srgb.filter(|_| info.icc_profile.is_none());
    info.pixel_dims = image.pixel_size.as_ref().and_then(density);
    let mut bytes = Cow::Borrowed(bytes);
    if dtype == DType::U16 {
        info.bit_depth = BitDepth::Sixteen;
        stored::convert_byte_order(bytes.to_mut(), dtype, true);
    }

    let mut encoder = png::Encoder::with_info(sink, info)?;
    // Harder compression would take far longer than any operation.
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    code_points.iter().try_for_each(|points| writer.write_chunk(png::chunk::cICP, points))?;
    writer.write_image_data(&bytes)?;
    Ok(writer.finish()?)
}

fn density(size: &PixelSize) -> Option<PixelDimensions> {
    let whole = |count: f64| i32::try_from(count.round() as i64).ok().map(i32::unsigned_abs);
    let ([yppu, xppu], unit) = match size.pixels_in(1.0).map(|counts| counts.map(whole)) {
        Some([Some(y), Some(x)]) => ([y, x], Unit::Meter),
        _ => (size.proportions()?.map(u32::from), Unit::Unspecified),
    };
    Some(PixelDimensions { xppu, yppu, unit })
}

impl From<DecodingError> for Problem {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(error) => error.into(),
            error => Self::undecodable(error),
        }
    }
}

impl From<EncodingError> for Problem {
    fn from(error: EncodingError) -> Self {
        match error {
            EncodingError::IoError(error) => error.into(),
            error => Self::unencodable(error),
        }
    }
}
