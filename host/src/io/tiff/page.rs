//! One page of a TIFF file: how its samples are stored, and how they become plain values.

use std::fs::File;
use std::io::BufReader;

use ndarray::Axis;
use tiff::ColorType;
use tiff::tags::{ExtraSamples, PhotometricInterpretation, SampleFormat, Tag};

use crate::io::{Channels, Image, Problem, samples};
use crate::{AnyArray, DType};

pub type Decoder = tiff::decoder::Decoder<BufReader<File>>;

/// The layout of a page, which all pages of a stack share.
#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    pub height: usize,
    pub width: usize,
    /// Samples a pixel.
    pub samples: usize,
    /// Whether each sample has a plane of its own.
    pub planar: bool,
    pub dtype: DType,
    pub channels: Channels,
    bits: u8,
    encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Plain,
    HalfFloat,
    LumaChroma,
    Premultiplied,
}

impl Page {
    /// Describes the decoder's current page.
    pub fn current(decoder: &mut Decoder) -> Result<Self, Problem> {
        let unsupported = |what: &str| {
            Problem::undecodable(format_args!("{what} TIFF is not read; save it as grey or RGB"))
        };
        let palette = PhotometricInterpretation::RGBPalette.to_u16();
        if decoder.find_tag_unsigned(Tag::PhotometricInterpretation)? == Some(palette) {
            return Err(unsupported("palette"));
        }
        let colour = decoder.colortype()?;
        let (bits, samples) = (colour.bit_depth(), usize::from(colour.num_samples()));
        let extra = decoder.find_tag_unsigned_vec(Tag::ExtraSamples)?.unwrap_or_default();
        let extra = extra.first().copied().and_then(ExtraSamples::from_u16);
        let has_alpha = extra.is_some_and(|extra| extra != ExtraSamples::Unspecified);
        let channels = match colour {
            ColorType::Gray(_) => Channels::Grey,
            ColorType::RGB(_) | ColorType::YCbCr(8) => Channels::Rgb,
            ColorType::RGBA(_) => Channels::Rgba,
            ColorType::Multiband { num_samples: 2, .. } if has_alpha => Channels::GreyAlpha,
            ColorType::Multiband { .. } => Channels::Bands,
            other => return Err(unsupported(&format!("{other:?}"))),
        };
        // The decoder would drop the others without a word.
        if decoder.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1_usize) != samples {
            return Err(unsupported("RGB with unnamed extra samples in"));
        }

        let layout = decoder.image_buffer_layout()?;
        let kind = match layout.sample_format {
            SampleFormat::Uint => 'u',
            SampleFormat::Int => 'i',
            SampleFormat::IEEEFP => 'f',
            _ => return Err(unsupported("complex")),
        };
        let dtype = match (bits, kind, samples) {
            (1 | 2 | 4, 'u', 1) => Some(DType::U8),
            (8 | 16 | 32 | 64, ..) => samples::dtype_of(kind, usize::from(bits / 8)),
            _ => None,
        };
        let dtype = dtype.ok_or_else(|| {
            Problem::undecodable(format_args!("{bits}-bit samples are not read; use 8, 16 or 32"))
        })?;
        let encoding = match (kind, bits, colour, extra) {
            ('f', 16, ..) => Encoding::HalfFloat,
            (_, _, ColorType::YCbCr(_), _) => Encoding::LumaChroma,
            (.., Some(ExtraSamples::AssociatedAlpha)) if channels.has_alpha() => {
                Encoding::Premultiplied
            }
            _ => Encoding::Plain,
        };
        let (width, height) = decoder.dimensions()?;
        let (width, height, planar) = (width as usize, height as usize, layout.planes > 1);
        Ok(Self { height, width, samples, planar, dtype, channels, bits, encoding })
    }

    /// The shape in the order of storage.
    pub fn shape(&self) -> Vec<usize> {
        match (self.samples, self.planar) {
            (1, _) => vec![self.height, self.width],
            (samples, true) => vec![samples, self.height, self.width],
            (samples, false) => vec![self.height, self.width, samples],
        }
    }

    /// Whether a sample takes whole bytes.
    pub fn is_byte_aligned(&self) -> bool {
        self.bits >= 8
    }

    /// Decodes the current page into `out`, which has room for [`Self::shape`].
    pub fn decode(&self, decoder: &mut Decoder, out: &mut [u8]) -> Result<(), Problem> {
        if self.is_byte_aligned() {
            return Ok(decoder.read_image_bytes(out)?);
        }
        // Fewer than 8 bits are stretched to 0..255, as in PNG.
        let bits = usize::from(self.bits);
        let greatest = (1_u8 << bits) - 1;
        let row_bytes = (self.width * bits).div_ceil(8);
        let mut packed = vec![0; row_bytes * self.height];
        decoder.read_image_bytes(&mut packed)?;
        for (row, packed) in out.chunks_mut(self.width).zip(packed.chunks(row_bytes)) {
            for (x, sample) in row.iter_mut().enumerate() {
                let level = packed[x * bits / 8] >> (8 - bits - x * bits % 8) & greatest;
                *sample = level * (u8::MAX / greatest);
            }
        }
        Ok(())
    }

    /// Turns decoded samples, with a pixel's samples along the last axis, into plain values.
    pub fn to_plain_values(&self, array: AnyArray) -> Result<AnyArray, Problem> {
        let convert: fn(&mut [f32], f32) = match self.encoding {
            Encoding::Plain => return Ok(array),
            Encoding::HalfFloat => return Ok(samples::widened_halves(array)),
            Encoding::LumaChroma => luma_chroma_to_rgb,
            Encoding::Premultiplied => straighten,
        };
        let opaque = match samples::kind_of(self.dtype) {
            'u' => 2_f32.powi(self.bits.into()) - 1.0,
            'i' => 2_f32.powi(i32::from(self.bits) - 1) - 1.0,
            _ => 1.0,
        };
        let mut values = samples::to_f32(&array);
        let last = Axis(values.ndim() - 1);
        for mut pixel in values.lanes_mut(last) {
            convert(pixel.as_slice_mut().expect("row-major"), opaque);
        }
        let rounded = Image::new(values, self.channels).into_dtype(self.dtype);
        Ok(rounded.map_err(Problem::undecodable)?.samples)
    }
}

/// JPEG's full-range BT.601.
fn luma_chroma_to_rgb(pixel: &mut [f32], _opaque: f32) {
    let (luma, blue, red) = (pixel[0], pixel[1] - 128.0, pixel[2] - 128.0);
    pixel[0] = luma + 1.402 * red;
    pixel[1] = luma - 0.344_136 * blue - 0.714_136 * red;
    pixel[2] = luma + 1.772 * blue;
}

fn straighten(pixel: &mut [f32], opaque: f32) {
    if let Some((&mut alpha, colours)) = pixel.split_last_mut()
        && alpha > 0.0
    {
        colours.iter_mut().for_each(|colour| *colour *= opaque / alpha);
    }
}
