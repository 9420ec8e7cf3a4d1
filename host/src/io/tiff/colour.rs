//! What the samples of a page mean, and how they become grey or RGB values.

use tiff::tags::{ExtraSamples, PhotometricInterpretation as Photometric, Tag};

use super::dialect::{Dialect, Style};
use super::page::Raster;
use super::view::Decoder;
use crate::DType;
use crate::io::{Channels, Problem, stored};

/// The step from a pixel's stored samples to its values.
#[derive(Debug)]
pub struct Colours {
    pub channels: Channels,
    /// The values of a pixel.
    pub count: usize,
    pub dtype: DType,
    model: Model,
    is_premultiplied: bool,
    /// Stretches samples of under 8 bits to 0..255, as in PNG.
    gain: f32,
    white: f32,
}

#[derive(Debug, PartialEq)]
enum Model {
    Plain,
    WhiteIsZero,
    /// Signed values stored with 32768 added.
    Offset,
    LumaChroma,
    Inks,
    /// Each channel's level for every value, one channel after another.
    Palette(Vec<u8>),
}

impl Colours {
    /// Those of the decoder's page. If it `is_jfif`, three samples are YCbCr whatever its tags say.
    pub fn current(
        decoder: &mut Decoder,
        raster: &Raster,
        Dialect { style, is_geo, no_data }: Dialect,
        is_jfif: bool,
    ) -> Result<Self, Problem> {
        let &Raster { dtype, bits, samples, .. } = raster;
        let extra = decoder.find_tag_unsigned_vec(Tag::ExtraSamples)?.unwrap_or_default();
        let extra = extra.first().copied().and_then(ExtraSamples::from_u16);
        let has_alpha = extra.is_some_and(|extra| extra != ExtraSamples::Unspecified);
        let is_narrow = matches!(dtype, DType::U8 | DType::U16);
        let photometric =
            Photometric::from_u16(decoder.get_tag_unsigned(Tag::PhotometricInterpretation)?);
        let (model, channels) = match (photometric.unwrap_or(Photometric::BlackIsZero), samples) {
            (_, 1) if dtype == DType::U16 && style == Style::SignedImageJ => {
                (Model::Offset, Channels::Grey)
            }
            (_, 1) if matches!(style, Style::ImageJ | Style::SignedImageJ) => {
                (Model::Plain, Channels::Grey)
            }
            (Photometric::RGBPalette, 1) if is_narrow => palette(decoder, bits, no_data)?,
            (Photometric::WhiteIsZero, 1) if bits == 1 && style == Style::Tifffile => {
                (Model::Plain, Channels::Grey)
            }
            (Photometric::WhiteIsZero, 1) if is_narrow => (Model::WhiteIsZero, Channels::Grey),
            (
                Photometric::BlackIsZero | Photometric::WhiteIsZero | Photometric::TransparencyMask,
                1,
            ) => (Model::Plain, Channels::Grey),
            (Photometric::BlackIsZero, 2) if has_alpha => (Model::Plain, Channels::GreyAlpha),
            (Photometric::RGB, 3) => (Model::Plain, Channels::Rgb),
            (Photometric::RGB, 4) if has_alpha || extra.is_none() => (Model::Plain, Channels::Rgba),
            (Photometric::BlackIsZero | Photometric::RGB, 2..) => (Model::Plain, Channels::Bands),
            (Photometric::YCbCr, 3) if dtype == DType::U8 => (Model::LumaChroma, Channels::Rgb),
            (Photometric::CMYK, 4) if is_narrow => (Model::Inks, Channels::Rgb),
            (Photometric::CMYK, 5) if is_narrow && has_alpha => (Model::Inks, Channels::Rgba),
            (other, _) => {
                return Err(Problem::undecodable(format_args!(
                    "{other:?} with {samples} {dtype} samples is not read; save it as grey or RGB"
                )));
            }
        };
        let holds_luma_chroma = is_jfif && samples == 3 && dtype == DType::U8 && !raster.is_planar;
        let model = if holds_luma_chroma { Model::LumaChroma } else { model };
        let greatest = match dtype.kind() {
            'u' => 2_f32.powi(bits as i32) - 1.0,
            'i' => 2_f32.powi(bits as i32 - 1) - 1.0,
            _ => 1.0,
        };
        let is_data =
            is_geo && model == Model::Plain && matches!(channels, Channels::Grey | Channels::Bands);
        let white = if bits < 8 && !is_data { 255.0 } else { greatest };
        Ok(Self {
            channels,
            count: if channels == Channels::Bands { samples } else { channels.interleaved() },
            dtype: match model {
                Model::Offset => DType::I16,
                Model::Palette(_) => DType::U8,
                _ => stored::widened(dtype),
            },
            model,
            is_premultiplied: channels.has_alpha() && extra == Some(ExtraSamples::AssociatedAlpha),
            gain: white / greatest,
            white,
        })
    }

    /// Whether the stored samples are the values.
    pub fn are_plain(&self) -> bool {
        self.model == Model::Plain && !self.is_premultiplied && self.gain == 1.0
    }

    /// The value that marks a missing sample, where the `stored` one does. A palette has alpha instead.
    pub fn no_data(&self, stored: f64) -> Option<f64> {
        match self.model {
            Model::Palette(_) => None,
            Model::WhiteIsZero | Model::Offset if stored.fract() != 0.0 => None,
            Model::WhiteIsZero | Model::Offset => {
                Some(self.values(&[stored as f32], 1)[0].round().into())
            }
            _ if self.gain != 1.0 => Some((stored * f64::from(self.gain)).round()),
            _ => Some(stored),
        }
    }

    /// The values of pixels that have `samples` stored samples each.
    pub fn values(&self, stored: &[f32], samples: usize) -> Vec<f32> {
        let mut values = vec![0.0; stored.len() / samples * self.count];
        for (pixel, stored) in values.chunks_exact_mut(self.count).zip(stored.chunks_exact(samples))
        {
            self.convert(stored, pixel);
            if self.is_premultiplied
                && let Some((&mut alpha, colours)) = pixel.split_last_mut()
                && alpha > 0.0
            {
                colours.iter_mut().for_each(|colour| *colour *= self.white / alpha);
            }
        }
        values
    }

    #[inline]
    fn convert(&self, stored: &[f32], pixel: &mut [f32]) {
        let sample = |index: usize| stored[index] * self.gain;
        for (channel, value) in pixel.iter_mut().enumerate() {
            *value = match &self.model {
                Model::Plain => sample(channel),
                Model::WhiteIsZero => self.white - sample(0),
                Model::Offset => sample(0) - 32768.0,
                Model::Palette(table) => {
                    table[channel * table.len() / self.count + stored[0] as usize].into()
                }
                Model::Inks if channel == 3 => sample(4),
                Model::Inks => (self.white - sample(channel)) * (1.0 - sample(3) / self.white),
                Model::LumaChroma => {
                    // JPEG's full-range BT.601.
                    let [blue, red] =
                        [[0.0, 1.402], [-0.344_136, -0.714_136], [1.772, 0.0]][channel];
                    sample(0) + blue * (sample(1) - 128.0) + red * (sample(2) - 128.0)
                }
            };
        }
    }
}

fn palette(
    decoder: &mut Decoder,
    bits: u32,
    no_data: Option<f64>,
) -> Result<(Model, Channels), Problem> {
    let table: Vec<u16> = decoder.find_tag_unsigned_vec(Tag::ColorMap)?.unwrap_or_default();
    if table.len() != 3 << bits {
        return Err(Problem::undecodable("its palette does not have a colour for each value"));
    }
    // Entries have 16 bits, but some programs fill them with 8.
    let shift = if table.iter().all(|&level| level < 256) { 0 } else { 8 };
    let (reds, others) = table.split_at(1 << bits);
    let is_grey = others.chunks(reds.len()).all(|levels| levels == reds);
    let colours = if is_grey { reds } else { &table };
    let mut levels: Vec<_> = colours.iter().map(|level| (level >> shift) as u8).collect();
    let values = || (0..reds.len()).map(|value| value as f64);
    if let Some(missing) = no_data.filter(|&missing| values().any(|value| value == missing)) {
        levels.extend(values().map(|value| if value == missing { 0 } else { u8::MAX }));
    }
    let count = levels.len() / reds.len();
    Ok((
        Model::Palette(levels),
        if count == 1 { Channels::Grey } else { Channels::of_count(count) },
    ))
}
