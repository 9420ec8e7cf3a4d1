//! One page of a TIFF file: how its samples are stored, and how rows of it become values.

use std::ops::Range;

use ndarray::Array1;
use tiff::tags::{PlanarConfiguration, SampleFormat, Tag};

use super::chunks::Chunks;
use super::colour::Colours;
use super::dialect::Dialect;
use super::view::{Decoder, is_big_endian};
use crate::array::{Room, Spec};
use crate::io::stored::{self, BYTES_A_TASK};
use crate::io::{Problem, Samples};
use crate::{AnyArray, DType};

pub struct Page {
    pub raster: Raster,
    pub colours: Colours,
    pub place: Place,
}

/// The stored samples of a page.
#[derive(Clone, Copy)]
pub struct Raster {
    pub height: usize,
    pub width: usize,
    /// Samples a pixel.
    pub samples: usize,
    /// Whether each sample has a plane of its own.
    pub is_planar: bool,
    pub bits: u32,
    /// The least type that holds a sample.
    pub dtype: DType,
}

pub enum Place {
    /// Rows of whole samples, one after another from this offset.
    Block(usize),
    Chunks(Box<Chunks>),
}

impl Raster {
    fn current(decoder: &mut Decoder) -> Result<Self, Problem> {
        let mut first = |tag, default: u16| -> Result<u16, Problem> {
            let values = decoder.find_tag_unsigned_vec(tag)?.unwrap_or_default();
            Ok(values.first().copied().unwrap_or(default))
        };
        let (samples, bits) = (first(Tag::SamplesPerPixel, 1)?, first(Tag::BitsPerSample, 1)?);
        let is_planar = first(Tag::PlanarConfiguration, 1)? == PlanarConfiguration::Planar.to_u16();
        let kind = match SampleFormat::from_u16_exhaustive(first(Tag::SampleFormat, 1)?) {
            SampleFormat::Uint | SampleFormat::Void => 'u',
            SampleFormat::Int => 'i',
            SampleFormat::IEEEFP => 'f',
            _ => return Err(Problem::undecodable("complex samples are not read")),
        };
        let is_whole = bits.is_multiple_of(8) || (kind == 'u' && bits < 16);
        let dtype = DType::from_kind_and_size(kind, bits.div_ceil(8).into()).filter(|_| is_whole);
        let dtype = dtype.ok_or_else(|| {
            Problem::undecodable(format_args!("{bits}-bit samples are not read; use 8, 16 or 32"))
        })?;
        let (width, height) = decoder.dimensions()?;
        let (width, height, is_planar) =
            (width as usize, height as usize, is_planar && samples > 1);
        Ok(Self { height, width, samples: samples.into(), is_planar, bits: bits.into(), dtype })
    }

    /// The shape in the order of storage.
    pub fn shape(&self) -> Vec<usize> {
        match (self.samples, self.is_planar) {
            (1, _) => vec![self.height, self.width],
            (samples, true) => vec![samples, self.height, self.width],
            (samples, false) => vec![self.height, self.width, samples],
        }
    }

    /// Whether samples share bytes.
    pub fn is_packed(&self) -> bool {
        !self.bits.is_multiple_of(8)
    }

    /// The bytes of an unpacked row of pixels.
    pub fn row_bytes(&self) -> usize {
        self.width * self.samples * self.dtype.size()
    }
}

impl Page {
    /// Describes the decoder's current page.
    pub fn current(decoder: &mut Decoder, file: &[u8], dialect: Dialect) -> Result<Self, Problem> {
        let raster = Raster::current(decoder)?;
        let shape = raster.shape();
        stored::require_plausible(stored::size_in_bytes(raster.dtype, &shape), &shape, file)?;
        let chunks = Chunks::current(decoder, &raster, file, dialect.no_data)?;
        let colours = Colours::current(decoder, &raster, dialect, chunks.are_jfif(file))?;
        let place =
            chunks.as_block(&raster).map_or_else(|| Place::Chunks(chunks.into()), Place::Block);
        Ok(Self { raster, colours, place })
    }

    /// The type and shape of the values.
    pub fn spec(&self) -> Spec {
        let mut shape = vec![self.raster.height, self.raster.width];
        shape.extend(self.colours.channels.has_axis().then_some(self.colours.count));
        Spec { dtype: self.colours.dtype, shape }
    }

    /// Whether the stored samples are the values, in their type.
    pub fn is_plain(&self) -> bool {
        self.colours.are_plain() && self.colours.dtype == self.raster.dtype
    }

    /// The bytes that decoding goes through, which the padding of tiles adds to.
    pub fn work(&self) -> u64 {
        match &self.place {
            Place::Block(_) => (self.raster.height * self.raster.row_bytes()) as u64,
            Place::Chunks(chunks) => chunks.padded_bytes(&self.raster),
        }
    }

    /// How many rows to [`decode`](Self::decode) at a time.
    pub fn rows_a_task(&self) -> usize {
        let rows = (BYTES_A_TASK / self.raster.row_bytes()).max(1);
        match &self.place {
            Place::Block(_) => rows,
            Place::Chunks(chunks) => rows.next_multiple_of(chunks.height),
        }
    }

    /// Fills `out` with the values of `rows`. `decoder` is empty, or this page's from last time.
    pub fn decode<'a>(
        &self,
        file: &'a [u8],
        decoder: &mut Option<Decoder<'a>>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        if self.is_plain() {
            return self.read_stored(file, decoder, rows, out);
        }
        let Raster { width, samples, dtype, .. } = self.raster;
        let mut stored = Room::zeroed(&Spec { dtype, shape: vec![rows.len() * width * samples] })?;
        self.read_stored(file, decoder, rows, stored.bytes_mut())?;
        let stored = Samples::from(stored).converted(DType::F32)?;
        let values = stored.with_slice(|stored| self.colours.values(stored, samples))?;
        let values = Samples::from(AnyArray::from(Array1::from(values)));
        Ok(values.converted(self.colours.dtype)?.with_slice(|bytes| out.copy_from_slice(bytes))?)
    }

    fn read_stored<'a>(
        &self,
        file: &'a [u8],
        decoder: &mut Option<Decoder<'a>>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        match &self.place {
            Place::Chunks(chunks) => chunks.read(file, decoder, &self.raster, rows, out),
            Place::Block(start) => {
                let start = start.saturating_add(rows.start * self.raster.row_bytes());
                let block = file.get(start..).and_then(|rest| rest.get(..out.len()));
                out.copy_from_slice(block.ok_or(Problem::Truncated)?);
                stored::convert_byte_order(out, self.raster.dtype, is_big_endian(file));
                Ok(())
            }
        }
    }
}
