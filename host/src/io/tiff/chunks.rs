//! The strips or tiles of a page, which the `tiff` crate unpacks one at a time.

use std::io::{Cursor, Read};
use std::ops::Range;

use ruzstd::decoding::StreamingDecoder;
use tiff::decoder::ChunkType;
use tiff::tags::{CompressionMethod as Compression, PhotometricInterpretation, Tag};

use super::page::Raster;
use super::view::{Decoder, View};
use crate::device::zeroed;
use crate::io::{Problem, stored, webp_bmp};

pub struct Chunks {
    /// Where the page's tags are.
    directory: usize,
    pub height: usize,
    width: usize,
    /// Where each lies in the file: plane by plane, and in each row by row.
    extents: Vec<Range<usize>>,
    compression: Compression,
    has_predictor: bool,
    /// Whether each byte's bits are stored in reverse, as scanners do.
    is_reversed: bool,
    /// The sample that fills a chunk which a sparse file leaves out, unless it is 0.
    missing: Option<Vec<u8>>,
}

impl Chunks {
    pub fn current(
        decoder: &mut Decoder,
        raster: &Raster,
        file: &[u8],
        no_data: Option<f64>,
    ) -> Result<Self, Problem> {
        let compression = require_known(decoder.find_tag_unsigned(Tag::Compression)?.unwrap_or(1))?;
        let is_jpeg = compression == Compression::ModernJPEG;
        let is_luma_chroma = decoder.get_tag_unsigned::<u16>(Tag::PhotometricInterpretation)?
            == PhotometricInterpretation::YCbCr.to_u16();
        if is_luma_chroma
            && !is_jpeg
            && decoder.find_tag_unsigned_vec::<u16>(Tag::ChromaSubsampling)? != Some(vec![1, 1])
        {
            return Err(Problem::undecodable("subsampled YCbCr is not read; save it as RGB"));
        }
        if is_jpeg && raster.bits != 8 {
            return Err(Problem::undecodable(format_args!(
                "JPEG with {}-bit samples is not read; save it with Deflate, LZW or Zstandard",
                raster.bits
            )));
        }
        let (width, height) = decoder.chunk_dimensions();
        let (height, tags) = match decoder.get_chunk_type() {
            ChunkType::Strip => {
                (raster.height.min(height as usize), [Tag::StripOffsets, Tag::StripByteCounts])
            }
            ChunkType::Tile => (height as usize, [Tag::TileOffsets, Tag::TileByteCounts]),
        };
        let [starts, lengths] = tags.map(|tag| decoder.find_tag_unsigned_vec::<usize>(tag));
        let extents = starts?.into_iter().flatten().zip(lengths?.into_iter().flatten());
        let chunks = Self {
            directory: decoder.ifd_pointer().map_or(0, |pointer| pointer.0 as usize),
            height,
            width: width as usize,
            extents: extents.map(|(start, length)| start..start.saturating_add(length)).collect(),
            compression,
            has_predictor: decoder.find_tag_unsigned(Tag::Predictor)?.unwrap_or(1_u16) != 1,
            // JPEG has its own order of bits, whatever the tag says.
            is_reversed: !is_jpeg && decoder.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16),
            missing: no_data
                .filter(|&value| stored::can_hold(raster.dtype, value))
                .map(|value| stored::sample_bytes(value, raster.dtype)),
        };
        // The decoder would fill a JPEG chunk that is cut short with grey, and say nothing.
        if chunks.is_compressed() && chunks.extents.iter().any(|at| at.end > file.len()) {
            return Err(Problem::Truncated);
        }
        stored::require_plausible(chunks.padded_bytes(raster), &raster.shape(), file)?;
        Ok(chunks)
    }

    pub fn is_compressed(&self) -> bool {
        self.compression != Compression::None
    }

    /// Whether each is a JPEG with a JFIF marker, as the first that the file holds is.
    pub fn are_jfif(&self, file: &[u8]) -> bool {
        let first = self.extents.iter().find(|extent| !extent.is_empty());
        let marker = first.and_then(|extent| file.get(extent.clone())?.get(6..10));
        self.compression == Compression::ModernJPEG && marker == Some(b"JFIF")
    }

    /// Whether a sparse file leaves the chunk out. Some files give no length for uncompressed ones.
    fn is_absent(&self, index: usize) -> bool {
        let extent = &self.extents[index];
        extent.is_empty() && (extent.start == 0 || self.is_compressed())
    }

    /// The offset of the first row, if the rows follow each other as they would in memory.
    pub fn as_block(&self, raster: &Raster) -> Option<usize> {
        let is_encoded = self.is_compressed() || self.has_predictor;
        if is_encoded || self.is_reversed || raster.is_planar || raster.is_packed() {
            return None;
        }
        let (start, step) = (self.extents.first()?.start, self.height * raster.row_bytes());
        let follows = |(index, extent): (usize, &Range<usize>)| {
            extent.start.checked_sub(start) == Some(index * step)
        };
        (start > 0 && self.width == raster.width && self.extents.iter().enumerate().all(follows))
            .then_some(start)
    }

    pub fn padded_bytes(&self, raster: &Raster) -> u64 {
        let samples = if raster.is_planar { 1 } else { raster.samples };
        stored::size_in_bytes(raster.dtype, &[self.extents.len(), self.height, self.width, samples])
    }

    /// Fills `out` with the samples of `rows`, pixel by pixel. They start at a chunk's top.
    pub fn read<'a>(
        &self,
        file: &'a [u8],
        decoder: &mut Option<Decoder<'a>>,
        raster: &Raster,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        let decoder = match decoder {
            Some(decoder) => decoder,
            None => decoder.insert(self.decoder(file, raster)?),
        };
        let (across, down) =
            (raster.width.div_ceil(self.width), raster.height.div_ceil(self.height));
        let (planes, samples) =
            if raster.is_planar { (raster.samples, 1) } else { (1, raster.samples) };
        let (size, row_bytes) = (raster.dtype.size(), raster.row_bytes());
        let pixel_bytes = raster.samples * size;
        let is_in_place = self.width == raster.width && planes == 1 && !raster.is_packed();
        let padded_row = (self.width * samples * raster.bits as usize).div_ceil(8);
        let mut chunk = zeroed::<u8>(if is_in_place { 0 } else { self.height * padded_row })?;
        let mut unpacked = Vec::new();

        for (y, band) in (rows.start / self.height..).zip(out.chunks_mut(self.height * row_bytes)) {
            for (plane, x) in ndarray::indices((planes, across)) {
                let index = (plane * down + y) * across + x;
                let count = self.width.min(raster.width - x * self.width) * samples;
                let place = |row: &mut [u8], from: &[u8]| {
                    let to = &mut row[x * self.width * pixel_bytes + plane * size..];
                    match raster.is_planar {
                        true => spread(from, to, size, pixel_bytes),
                        false => to[..from.len()].copy_from_slice(from),
                    }
                };
                if self.is_absent(index) {
                    let missing = self.missing.as_deref().unwrap_or_default().repeat(count);
                    band.chunks_mut(row_bytes).for_each(|row| place(row, &missing));
                    continue;
                }
                decoder.inner().chunk = self.substitute(file, index, samples)?;
                if is_in_place {
                    decoder.read_chunk_bytes(index as u32, band)?;
                    continue;
                }
                decoder.read_chunk_bytes(index as u32, &mut chunk)?;
                for (row, from) in band.chunks_mut(row_bytes).zip(chunk.chunks(padded_row)) {
                    if raster.is_packed() {
                        unpack(from, raster.bits, count, &mut unpacked);
                    }
                    place(row, if raster.is_packed() { &unpacked } else { &from[..count * size] });
                }
            }
        }
        Ok(())
    }

    /// A decoder that takes the samples for grey, and those of 9 to 15 bits for single bits. It sees
    /// whole tiles, because it loses the end of an LZW tile whose rows it has to cut short.
    fn decoder<'a>(&self, file: &'a [u8], raster: &Raster) -> Result<Decoder<'a>, Problem> {
        let grey = PhotometricInterpretation::BlackIsZero.to_u16().into();
        let mut values = vec![(Tag::PhotometricInterpretation, grey)];
        if matches!(self.compression, Compression::ZSTD | Compression::WebP) {
            values.push((Tag::Compression, Compression::None.to_u16().into()));
        }
        let as_bits = raster.is_packed() && raster.bits > 8;
        values.extend(as_bits.then_some((Tag::BitsPerSample, 1)));
        let padded = raster.width.next_multiple_of(self.width);
        for (tag, width) in [(Tag::ImageWidth, padded), (Tag::TileWidth, self.width)] {
            let seen = u32::try_from(width * if as_bits { raster.bits as usize } else { 1 });
            values.push((tag, seen.map_err(|_| Problem::undecodable("its rows are too long"))?));
        }
        View::of_page(file, self.directory, &values).into_decoder()
    }

    /// What the decoder is to read in place of a chunk, if it cannot take it as it is stored.
    fn substitute<'a>(
        &self,
        file: &'a [u8],
        index: usize,
        samples: usize,
    ) -> Result<Option<Box<dyn Read + 'a>>, Problem> {
        let stored = || file.get(self.extents[index].clone()).ok_or(Problem::Truncated);
        Ok(match self.compression {
            Compression::ZSTD => {
                Some(Box::new(StreamingDecoder::new(stored()?).map_err(Problem::undecodable)?))
            }
            Compression::WebP => Some(Box::new(Cursor::new(webp_bmp::webp_chunk(
                stored()?,
                [self.height, self.width],
                samples,
            )?))),
            _ if self.is_reversed => {
                let bytes: Vec<_> = stored()?.iter().map(|byte| byte.reverse_bits()).collect();
                Some(Box::new(Cursor::new(bytes)))
            }
            _ => None,
        })
    }
}

fn require_known(code: u16) -> Result<Compression, Problem> {
    use Compression::*;
    let name = match (Compression::from_u16_exhaustive(code), code) {
        (
            known
            @ (None | LZW | Deflate | OldDeflate | ZSTD | PackBits | ModernJPEG | WebP | Fax4),
            _,
        ) => {
            return Ok(known);
        }
        (Huffman | Fax3, _) => "Fax3",
        (JPEG, _) => "old-style JPEG",
        (_, 33003..=33005 | 34712) => "JPEG 2000",
        (_, 34887) => "LERC",
        (_, 34925) => "LZMA",
        (_, 50002 | 52546) => "JPEG XL",
        _ => "unknown",
    };
    Err(Problem::undecodable(format_args!(
        "its compression ({name}, {code}) is not read; save it with Deflate, LZW or Zstandard"
    )))
}

/// Gives each of `count` samples of under 16 `bits` whole bytes. The highest bit comes first.
fn unpack(packed: &[u8], bits: u32, count: usize, out: &mut Vec<u8>) {
    out.clear();
    let (mut bytes, mut window, mut held) = (packed.iter(), 0_u32, 0);
    for _ in 0..count {
        while held < bits {
            window = window << 8 | bytes.next().map_or(0, |&byte| byte.into());
            held += 8;
        }
        held -= bits;
        let sample = window >> held & ((1 << bits) - 1);
        if bits < 8 { out.push(sample as u8) } else { out.extend((sample as u16).to_ne_bytes()) }
    }
}

/// Copies samples of `size` bytes to places `step` bytes apart.
fn spread(from: &[u8], to: &mut [u8], size: usize, step: usize) {
    with_type!(size, T => {
        for (to, from) in to.chunks_mut(step).zip(from.as_chunks::<{ size_of::<T>() }>().0) {
            to[..from.len()].copy_from_slice(from);
        }
    }; 1 => u8, 2 => u16, 4 => u32, _ => u64)
}
