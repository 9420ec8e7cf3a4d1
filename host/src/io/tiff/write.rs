//! The directories of an uncompressed TIFF. The planes follow them end to end, which ImageJ
//! requires of its stacks and which lets programs map the file into memory.

use std::io::Cursor;

use tiff::encoder::{DirectoryEncoder, Rational, TiffEncoder, TiffKind};
use tiff::tags::{
    CompressionMethod, ExtraSamples, PhotometricInterpretation, ResolutionUnit, SampleFormat, Tag,
    Type,
};
use tiff::{Directory, TiffResult};

use super::{geo, imagej, ome};
use crate::array::Spec;
use crate::io::{Channels, Image, Problem, stored};

/// The samples start at a multiple of this.
const ALIGNMENT: usize = 64;

type Sink = Cursor<Vec<u8>>;
pub type Tags<'a, 'b, K> = DirectoryEncoder<'a, &'b mut Sink, K>;

/// The pages of a file, with their description.
struct Pages<'a> {
    image: &'a Image<Spec>,
    count: u64,
    bytes_each: u64,
    description: Option<String>,
    has_band_pages: bool,
}

/// Whether each band has a page, as ImageJ and OME need. Programs for maps read only one page.
pub fn has_band_pages(image: &Image<Spec>, as_ome: bool) -> bool {
    let is_for_maps = image.notes.georeference.is_some() || (image.notes.is_displaced && !as_ome);
    image.channels == Channels::Bands
        && (!is_for_maps || image.samples.shape.last() > Some(&u16::MAX.into()))
}

/// All that comes before the samples.
pub fn header(image: &Image<Spec>, as_ome: bool) -> Result<Vec<u8>, Problem> {
    let Spec { dtype, ref shape } = image.samples;
    let sides = image.channels.spatial(shape);
    let has_band_pages = has_band_pages(image, as_ome);
    let bands = if has_band_pages { shape[sides.len()] } else { 1 };
    let counts = match sides[..sides.len() - 2] {
        [frames, slices] => [frames, slices, bands],
        [frames] if image.is_time_series => [frames, 1, bands],
        [slices] => [1, slices, bands],
        _ => [1, 1, bands],
    };
    // Plain tags can say neither which pages are channels, nor a slice's depth, nor most units.
    let size = image.pixel_size.as_ref();
    let needs_unit = size.is_some_and(|size| {
        size.z.is_some() || (size.has_unit() && resolution_unit(image) == ResolutionUnit::None)
    });
    let has_notes = image.notes.frame_interval.is_some() || !image.notes.calibration.is_empty();
    let needs_imagej = needs_unit || has_notes || counts[0] > 1 || bands > 1;
    let description = ((as_ome && image.notes.georeference.is_none())
        .then(|| ome::describe(image, counts))
        .flatten())
    .or_else(|| needs_imagej.then(|| imagej::describe(counts, size, &image.notes)));

    let (count, bytes) =
        (counts.iter().product::<usize>() as u64, stored::size_in_bytes(dtype, shape));
    let pages = Pages { image, count, bytes_each: bytes / count, description, has_band_pages };
    // The length does not depend on where the samples start, and BigTIFF's is the greater.
    let is_big = bytes.saturating_add(pages.encode(true, 0)?.len() as u64) > u32::MAX.into();
    Ok(pages.encode(is_big, pages.encode(is_big, 0)?.len() as u64)?)
}

impl Pages<'_> {
    fn encode(&self, is_big: bool, start: u64) -> TiffResult<Vec<u8>> {
        let mut sink = Sink::default();
        match is_big {
            true => self.write(TiffEncoder::new_big(&mut sink)?, start)?,
            false => self.write(TiffEncoder::new(&mut sink)?, start)?,
        }
        let mut header = sink.into_inner();
        header.resize(header.len().next_multiple_of(ALIGNMENT), 0);
        Ok(header)
    }

    fn write<K: TiffKind>(
        &self,
        mut encoder: TiffEncoder<&mut Sink, K>,
        start: u64,
    ) -> TiffResult<()> {
        for page in 0..self.count {
            let mut directory = encoder.image_directory()?;
            if let Some(profile) = self.image.fitting_profile().filter(|_| page == 0) {
                write_bytes(&mut directory, Tag::IccProfile, Type::UNDEFINED, profile)?;
            }
            if let Some(description) = self.description.as_deref().filter(|_| page == 0) {
                directory.write_tag(Tag::ImageDescription, description)?;
                align(&mut directory)?;
            }
            if page == 0 {
                geo::write(&mut directory, &self.image.notes, self.image.samples.dtype)?;
            }
            write_layout(&mut directory, self)?;
            let offset = K::convert_offset(start + page * self.bytes_each)?;
            directory.write_tag(Tag::StripOffsets, offset)?;
            directory.write_tag(Tag::StripByteCounts, K::convert_offset(self.bytes_each)?)?;
            directory.finish()?;
        }
        Ok(())
    }
}

fn write_layout<K: TiffKind>(directory: &mut Tags<K>, pages: &Pages) -> TiffResult<()> {
    let &Pages { image, has_band_pages, .. } = pages;
    let (width, height) = image.width_and_height();
    let (dtype, has_bands) =
        (image.samples.dtype, image.channels == Channels::Bands && !has_band_pages);
    let count = image
        .samples
        .shape
        .last()
        .filter(|_| has_bands)
        .map_or(image.channels.interleaved(), |&bands| bands);
    let format = match dtype.kind() {
        'u' => SampleFormat::Uint,
        'i' => SampleFormat::Int,
        _ => SampleFormat::IEEEFP,
    };
    let interpretation = match image.channels.is_colour() {
        true => PhotometricInterpretation::RGB,
        false => PhotometricInterpretation::BlackIsZero,
    };
    directory.write_tag(Tag::ImageWidth, width)?;
    directory.write_tag(Tag::ImageLength, height)?;
    directory.write_tag(Tag::RowsPerStrip, height)?;
    directory.write_tag(Tag::Compression, CompressionMethod::None)?;
    directory.write_tag(Tag::PhotometricInterpretation, interpretation)?;
    directory.write_tag(Tag::SamplesPerPixel, count as u16)?;
    directory.write_tag(Tag::BitsPerSample, &vec![8 * dtype.size() as u16; count][..])?;
    directory.write_tag(Tag::SampleFormat, &vec![format; count][..])?;
    if image.channels.has_alpha() {
        directory.write_tag(Tag::ExtraSamples, &[ExtraSamples::UnassociatedAlpha][..])?;
    } else if has_bands && count > 1 {
        directory.write_tag(Tag::ExtraSamples, &vec![ExtraSamples::Unspecified; count - 1][..])?;
    }
    let (y, x) = image.pixel_size.as_ref().map_or((1.0, 1.0), |size| (size.y, size.x));
    directory.write_tag(Tag::YResolution, reciprocal(y))?;
    directory.write_tag(Tag::XResolution, reciprocal(x))?;
    directory.write_tag(Tag::ResolutionUnit, resolution_unit(image))
}

fn resolution_unit(image: &Image<Spec>) -> ResolutionUnit {
    match image.pixel_size.as_ref().map(|size| size.unit.as_str()) {
        Some("inch") => ResolutionUnit::Inch,
        Some("cm") => ResolutionUnit::Centimeter,
        _ => ResolutionUnit::None,
    }
}

/// 1 / `size`. The greater part is the one that gets rounded, so it is made as great as it can be.
fn reciprocal(size: f64) -> Rational {
    let ratio = size.max(size.recip());
    let lesser = (f64::from(i32::MAX) / ratio).floor().max(1.0);
    let (lesser, greater) = (lesser as u32, (lesser * ratio).round() as u32);
    if size < 1.0 { Rational { n: greater, d: lesser } } else { Rational { n: lesser, d: greater } }
}

pub fn write_bytes<K: TiffKind>(
    directory: &mut Tags<K>,
    tag: Tag,
    kind: Type,
    bytes: &[u8],
) -> TiffResult<()> {
    let entry = directory.write_entry_bytes(kind, bytes)?;
    directory.extend_from(&Directory::from_iter([(tag, entry)]));
    align(directory)
}

/// Values and directories must start at even offsets, which the encoder leaves to its caller.
fn align<K: TiffKind>(directory: &mut Tags<K>) -> TiffResult<()> {
    if directory.write_data(&[0_u8; 0][..])? % 2 == 1 {
        directory.write_data(0_u8)?;
    }
    Ok(())
}
