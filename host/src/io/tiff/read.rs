//! Reads the pages of a TIFF file as one array.

use std::io::Read;

use tiff::decoder::Limits;
use tiff::decoder::ifd::Value;
use tiff::tags::{ByteOrder, CompressionMethod, ResolutionUnit, Tag};

use super::description::{Along, Description};
use super::page::{Decoder, Page};
use crate::AnyArray;
use crate::io::{Channels, Image, PixelSize, Problem, Source, samples};

pub fn read(source: Source) -> Result<Image, Problem> {
    let file_bytes = source.bytes;
    let mut limits = Limits::default();
    // A strip or a tile may be as long as the file. Tags keep the decoder's own limits.
    limits.intermediate_buffer_size = usize::try_from(file_bytes).unwrap_or(usize::MAX);
    let mut decoder = Decoder::new(source.reader)?.with_limits(limits);

    let (page, indices) = survey(&mut decoder)?;
    decoder.seek_to_image(indices[0])?;
    let density = density(&mut decoder);
    let text = tag_bytes(&mut decoder, Tag::ImageDescription, file_bytes)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let description = Description::parse(text.trim_end_matches('\0'), &page.shape(), density)?;
    let icc_profile = tag_bytes(&mut decoder, Tag::IccProfile, file_bytes)?;
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().unwrap_or(1);
    let pixel_size = description.pixel_size.clone().or_else(|| plain_size(&mut decoder, density?));

    let described = description.planes();
    let end_to_end = indices.len() == 1 && described > 1 && description.may_be_contiguous;
    let axes = if end_to_end || described == indices.len() {
        description.axes
    } else if described > indices.len() && description.may_be_contiguous {
        return Err(Problem::Truncated);
    } else {
        // Several series of one shape, or one file out of an OME set.
        vec![(Along::Depth, indices.len())]
    };
    let axes: Vec<_> = axes.into_iter().filter(|&(_, count)| count != 1).collect();
    let shape: Vec<_> = axes.iter().map(|&(_, count)| count).chain(page.shape()).collect();

    let mut array = samples::zeroed(page.dtype, &shape, samples::unpacked_limit(file_bytes))?;
    let bytes = samples::bytes_mut(&mut array);
    if end_to_end {
        read_end_to_end(&mut decoder, &page, bytes)?;
    } else {
        let page_bytes = bytes.len() / indices.len();
        for (&index, out) in indices.iter().zip(bytes.chunks_mut(page_bytes)) {
            decoder.seek_to_image(index)?;
            require_whole_jpeg(&mut decoder, file_bytes)?;
            page.decode(&mut decoder, out)?;
        }
    }
    let (samples, channels) = channels_last(array, &axes, &page)?;
    Ok(Image { samples, channels, icc_profile, pixel_size }.upright(orientation))
}

/// The layout that the pages share, and their indices. Thumbnails and pyramid levels are left out.
fn survey(decoder: &mut Decoder) -> Result<(Page, Vec<usize>), Problem> {
    let mut first = None;
    let mut indices = Vec::new();
    for index in 0.. {
        let kind: u32 = decoder.find_tag_unsigned(Tag::NewSubfileType)?.unwrap_or(0);
        let is_last = !decoder.more_images();
        if kind & 1 == 0 || (is_last && first.is_none()) {
            let page = Page::current(decoder)?;
            let first = first.get_or_insert_with(|| page.clone());
            if page != *first {
                let describe = |page: &Page| format!("{} of shape {:?}", page.dtype, page.shape());
                return Err(Problem::undecodable(format_args!(
                    "page {} holds {}, unlike the first with {}, so they form no volume",
                    index + 1,
                    describe(&page),
                    describe(first),
                )));
            }
            indices.push(index);
        }
        if is_last {
            break;
        }
        decoder.next_image()?;
    }
    Ok((first.expect("the last page counts if no other did"), indices))
}

/// The decoder fills a JPEG strip or tile that is cut short with grey, and says nothing.
fn require_whole_jpeg(decoder: &mut Decoder, file_bytes: u64) -> Result<(), Problem> {
    if compression(decoder)? != CompressionMethod::ModernJPEG {
        return Ok(());
    }
    for tags in [[Tag::StripOffsets, Tag::StripByteCounts], [Tag::TileOffsets, Tag::TileByteCounts]]
    {
        let [starts, lengths] = tags.map(|tag| decoder.find_tag_unsigned_vec::<u64>(tag));
        let mut chunks = starts?.into_iter().flatten().zip(lengths?.into_iter().flatten());
        if chunks.any(|(start, length)| start.saturating_add(length) > file_bytes) {
            return Err(Problem::Truncated);
        }
    }
    Ok(())
}

fn compression(decoder: &mut Decoder) -> Result<CompressionMethod, Problem> {
    let code = decoder.find_tag_unsigned(Tag::Compression)?;
    Ok(code.map_or(CompressionMethod::None, CompressionMethod::from_u16_exhaustive))
}

/// ImageJ stores a stack over 4 GB as one directory followed by all the planes.
fn read_end_to_end(decoder: &mut Decoder, page: &Page, out: &mut [u8]) -> Result<(), Problem> {
    let is_raw = compression(decoder)? == CompressionMethod::None && page.is_byte_aligned();
    let offsets = decoder.find_tag_unsigned_vec(Tag::StripOffsets)?.unwrap_or_default();
    match offsets.first() {
        Some(&start) if is_raw => decoder.goto_offset_u64(start)?,
        _ => return Err(Problem::Truncated),
    }
    decoder.inner().read_exact(out)?;
    samples::convert_byte_order(out, page.dtype, decoder.byte_order() == ByteOrder::BigEndian);
    Ok(())
}

/// From the order of storage to (t,) (z,) y, x (, channel).
fn channels_last(
    array: AnyArray,
    axes: &[(Along, usize)],
    page: &Page,
) -> Result<(AnyArray, Channels), Problem> {
    let mut order: Vec<_> = (0..axes.len()).collect();
    order.sort_by_key(|&axis| axes[axis].0);
    let leading = order.partition_point(|&axis| axes[axis].0 != Along::Channel);
    let (y, own_samples) = match page.planar {
        true => (axes.len() + 1, axes.len()),
        false => (axes.len(), axes.len() + 2),
    };
    order.splice(leading..leading, [y, y + 1]);
    order.extend((page.samples > 1).then_some(own_samples));
    let array = page.to_plain_values(samples::rearranged(array, &order, &[]))?;
    if leading == axes.len() {
        return Ok((array, page.channels));
    }
    let (sides, bands) = array.shape().split_at(leading + 2);
    let shape = [sides, &[bands.iter().product()]].concat();
    Ok((samples::reshaped(array, &shape), Channels::Bands))
}

/// The raw value of a tag. Descriptions in the wild are not always ASCII, nor even UTF-8.
fn tag_bytes(decoder: &mut Decoder, tag: Tag, file_bytes: u64) -> Result<Option<Vec<u8>>, Problem> {
    let mut directory = decoder.image_ifd();
    let Some(entry) = directory.find_entry(tag) else { return Ok(None) };
    if entry.count() > file_bytes {
        return Err(Problem::Truncated);
    }
    let mut bytes = vec![0; entry.count() as usize];
    directory.find_tag_bytes(tag, &mut bytes, 0)?;
    Ok(Some(bytes))
}

/// Pixels to the unit along y and x. Malformed resolution tags are no reason to refuse the pixels.
fn density(decoder: &mut Decoder) -> Option<[f64; 2]> {
    let [y, x] = [Tag::YResolution, Tag::XResolution].map(|tag| match decoder.find_tag(tag) {
        Ok(Some(Value::Rational(pixels, units))) => Some(f64::from(pixels) / f64::from(units)),
        _ => None,
    });
    Some([y?, x?])
}

fn plain_size(decoder: &mut Decoder, [y, x]: [f64; 2]) -> Option<PixelSize> {
    let unit = decoder.find_tag_unsigned(Tag::ResolutionUnit).ok()?;
    match unit.map_or(Some(ResolutionUnit::Inch), ResolutionUnit::from_u16)? {
        ResolutionUnit::Inch => PixelSize::from_density(y, x, "inch"),
        ResolutionUnit::Centimeter => PixelSize::from_density(y, x, "cm"),
        _ => None,
    }
}
