//! Writes uncompressed TIFF. The planes lie end to end, which ImageJ requires of its stacks and
//! which lets other programs map the file into memory.

use std::borrow::Cow;

use tiff::encoder::{DirectoryEncoder, Rational, TiffEncoder, TiffKind};
use tiff::tags::{
    CompressionMethod, ExtraSamples, PhotometricInterpretation, ResolutionUnit, SampleFormat, Tag,
    Type,
};
use tiff::{Directory, TiffResult};

use super::description;
use crate::io::{Channels, Image, Problem, Sink, samples};

/// More than the tags of one page take.
const DIRECTORY_BYTES: usize = 512;

pub fn write(sink: &mut Sink, image: &Image) -> Result<(), Problem> {
    let sides = image.sides();
    let (frames, slices) = match sides[..sides.len() - 2] {
        [frames, slices] => (frames, slices),
        [slices] => (1, slices),
        _ => (1, 1),
    };
    let (bands, bytes) = match image.channels {
        Channels::Bands => (image.samples.shape()[sides.len()], Cow::Owned(band_by_band(image))),
        _ => (1, samples::bytes(&image.samples)),
    };
    let counts = [frames, slices, bands];
    let tags = frames * slices * bands * DIRECTORY_BYTES;
    let profile = image.fitting_profile().map_or(0, <[u8]>::len);
    if u32::try_from(bytes.len() + tags + profile + DIRECTORY_BYTES).is_ok() {
        Ok(write_pages(TiffEncoder::new(sink)?, image, &bytes, counts)?)
    } else {
        Ok(write_pages(TiffEncoder::new_big(sink)?, image, &bytes, counts)?)
    }
}

/// The samples with the channel axis moved before y.
fn band_by_band(image: &Image) -> Vec<u8> {
    let mut order: Vec<_> = (0..image.samples.shape().len()).collect();
    order[image.sides().len() - 2..].rotate_right(1);
    samples::bytes(&samples::rearranged(image.samples.clone(), &order, &[])).into_owned()
}

fn write_pages<K: TiffKind>(
    mut encoder: TiffEncoder<&mut Sink, K>,
    image: &Image,
    bytes: &[u8],
    counts: [usize; 3],
) -> TiffResult<()> {
    let pages: usize = counts.iter().product();
    let page_bytes = (bytes.len() / pages) as u64;
    let mut start = 0;
    for page in 0..pages as u64 {
        let mut directory = encoder.image_directory()?;
        if page == 0 {
            start = directory.write_data(bytes)?;
            align(&mut directory)?;
            write_profile_and_description(&mut directory, image, counts)?;
        }
        write_layout(&mut directory, image)?;
        directory.write_tag(Tag::StripOffsets, K::convert_offset(start + page * page_bytes)?)?;
        directory.write_tag(Tag::StripByteCounts, K::convert_offset(page_bytes)?)?;
        directory.finish()?;
    }
    Ok(())
}

fn write_profile_and_description<K: TiffKind>(
    directory: &mut DirectoryEncoder<&mut Sink, K>,
    image: &Image,
    counts: [usize; 3],
) -> TiffResult<()> {
    if let Some(profile) = image.fitting_profile() {
        let entry = directory.write_entry_bytes(Type::UNDEFINED, profile)?;
        directory.extend_from(&Directory::from_iter([(Tag::IccProfile, entry)]));
        align(directory)?;
    }
    // Plain tags can say neither which pages are channels, nor a slice's depth, nor most units.
    let size = image.pixel_size.as_ref();
    let needs_unit =
        size.is_some_and(|size| size.z.is_some() || resolution_unit(image) == ResolutionUnit::None);
    if needs_unit || counts[0] > 1 || counts[2] > 1 {
        directory.write_tag(Tag::ImageDescription, &*description::for_imagej(counts, size))?;
        align(directory)?;
    }
    Ok(())
}

fn write_layout<K: TiffKind>(
    directory: &mut DirectoryEncoder<&mut Sink, K>,
    image: &Image,
) -> TiffResult<()> {
    let (width, height) = image.width_and_height();
    let (dtype, count) = (image.samples.dtype(), image.channels.interleaved());
    let format = match samples::kind_of(dtype) {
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
    directory.write_tag(Tag::BitsPerSample, &[8 * dtype.size() as u16; 4][..count])?;
    directory.write_tag(Tag::SampleFormat, &[format; 4][..count])?;
    if image.channels.has_alpha() {
        directory.write_tag(Tag::ExtraSamples, &[ExtraSamples::UnassociatedAlpha][..])?;
    }
    let (y, x) = image.pixel_size.as_ref().map_or((1.0, 1.0), |size| (size.y, size.x));
    directory.write_tag(Tag::YResolution, reciprocal(y))?;
    directory.write_tag(Tag::XResolution, reciprocal(x))?;
    directory.write_tag(Tag::ResolutionUnit, resolution_unit(image))
}

fn resolution_unit(image: &Image) -> ResolutionUnit {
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

/// Values and directories must start at even offsets, which the encoder leaves to its caller.
fn align<K: TiffKind>(directory: &mut DirectoryEncoder<&mut Sink, K>) -> TiffResult<()> {
    if directory.write_data(&[0_u8; 0][..])? % 2 == 1 {
        directory.write_data(0_u8)?;
    }
    Ok(())
}
