//! Reads the pages of a TIFF file as one array.

use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::axes::{Along, Saved, Stored};
use super::description::Description;
use super::dialect::Dialect;
use super::page::{Page, Place};
use super::view::{Decoder, View, is_big_endian, require_readable_tags, value_in_first};
use super::{geo, mask};
use crate::array::Spec;
use crate::device::zeroed;
use crate::io::error::describe;
use crate::io::input::{Contents, in_parallel, surviving_a_crash};
use crate::io::{Image, Picture, PixelSize, Problem, Samples, stored};

/// Pages may share values, but to read their tags must not take the file many times over.
const MOST_REREADS: u64 = 64;

const REDUCED: u32 = 1;
const MASK: u32 = 4;

type Axes = Vec<(Along, usize)>;

/// What the tags of a file say.
struct Survey {
    /// In the order of the axes. Thumbnails and pyramid levels are left out.
    pages: Vec<Page>,
    masks: Vec<Page>,
    stored: Stored,
    /// The values of all the pages.
    spec: Spec,
    about: Image<()>,
    orientation: u8,
}

pub fn read(contents: Contents<'_>) -> Result<Picture<'_>, Problem> {
    let Survey { pages, masks, stored, spec, about, orientation } = survey(&contents)?;
    let big_endian = is_big_endian(&contents);
    let masks = masks.chunks(1).map(|mask| decode(&contents, mask, mask[0].spec()));
    let masks = masks.collect::<Result<Vec<_>, _>>()?;
    let samples = match one_block(&pages) {
        Some(start) => stored::block(contents, start, &spec, big_endian)?,
        None => decode(&contents, &pages, spec)?,
    };
    let picture = stored.arrange(about.with_samples(samples))?;
    Ok(masks.into_iter().try_fold(picture, mask::apply)?.upright(orientation))
}

pub fn unpacked_bytes(file: &[u8]) -> Result<u64, Problem> {
    survey(file).map(|Survey { spec, .. }| stored::size_in_bytes(spec.dtype, &spec.shape))
}

fn survey(file: &[u8]) -> Result<Survey, Problem> {
    require_readable_tags(file, None)?;
    let mut decoder = View::of(file).into_decoder()?;
    let mut index = 0;
    while is_auxiliary(&mut decoder)? && decoder.more_images() {
        next_page(&mut decoder, file)?;
        index += 1;
    }
    if is_auxiliary(&mut decoder)? && decoder.image_ifd().find_entry(Tag::SubIfd).is_some() {
        return Err(Problem::undecodable("it is a camera's raw file; develop it first"));
    }
    let text = text_of(&mut decoder, Tag::ImageDescription)?;
    let is_from_tifffile =
        text_of(&mut decoder, Tag::Software).is_ok_and(|name| name == "tifffile.py");
    let dialect = Dialect::current(&mut decoder, &text, is_from_tifffile);
    let first = Page::current(&mut decoder, file, dialect)?;
    let (tagged, stored_shape) = (tagged_size(&mut decoder), first.raster.shape());
    let mut description = Description::parse(&text, &stored_shape, tagged.as_ref())?;
    // Most programs write one pixel to no unit where they know nothing.
    let is_known =
        |size: &PixelSize| size.has_unit() || (size.z, size.y, size.x) != (None, 1.0, 1.0);
    let about = Image {
        notes: geo::read(&mut decoder, &first.colours, description.notes.clone()),
        icc_profile: tag_bytes(&mut decoder, Tag::IccProfile)?,
        pixel_size: description.pixel_size.clone().or(tagged).filter(is_known),
        ..Image::bare((), first.colours.channels)
    };
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().unwrap_or(1);
    let is_bare = description.axes.is_empty() && is_from_tifffile;
    let saved = description.saved.take().or(is_bare.then(|| Saved::Unnamed(stored_shape.clone())));
    // Whoever asked for any of these meant the tags.
    let is_deliberate =
        about.icc_profile.is_some() || orientation != 1 || !first.colours.are_plain();
    let saved = saved.filter(|saved| matches!(saved, Saved::Named(_)) || !is_deliberate);

    let Spec { dtype, shape } = first.spec();
    let (mut pages, mut masks) = (vec![first], Vec::new());
    // Whether each run of pages so far is described as the first is.
    let mut repeats = description.has(Along::Channel) || description.has(Along::Time);
    while decoder.more_images() {
        next_page(&mut decoder, file)?;
        index += 1;
        if kind(&mut decoder)? == MASK {
            masks.push(Page::current(&mut decoder, file, Dialect::default())?);
        } else if !is_auxiliary(&mut decoder)? && !description.thumbnails.contains(&index) {
            let page = Page::current(&mut decoder, file, dialect)?;
            require_alike(&pages[0], &page, pages.len())?;
            if repeats && pages.len().is_multiple_of(description.planes()) {
                let next = Description::parse(
                    &text_of(&mut decoder, Tag::ImageDescription)?,
                    &stored_shape,
                    None,
                );
                repeats = next.is_ok_and(|next| next.axes == description.axes);
            }
            pages.push(page);
        }
    }
    let axes = arrange(&mut pages, description, repeats, file)?;
    let leading = axes.iter().map(|&(along, _)| along).collect();
    let stored = Stored { leading, is_planar: pages[0].raster.is_planar, saved };
    let shape: Vec<_> = axes.iter().map(|&(_, count)| count).chain(shape).collect();
    stored::require_plausible(
        pages.iter().chain(&masks).map(Page::work).fold(0, u64::saturating_add),
        &shape,
        file,
    )?;
    Ok(Survey { pages, masks, stored, spec: Spec { dtype, shape }, about, orientation })
}

pub(super) fn text_of(decoder: &mut Decoder, tag: Tag) -> Result<String, Problem> {
    let bytes = tag_bytes(decoder, tag)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
}

fn is_auxiliary(decoder: &mut Decoder) -> Result<bool, Problem> {
    Ok(kind(decoder)? != 0)
}

/// Whether the decoder's page is [`REDUCED`], a [`MASK`], or both.
fn kind(decoder: &mut Decoder) -> Result<u32, Problem> {
    Ok(decoder.find_tag_unsigned(Tag::NewSubfileType)?.unwrap_or(0_u32) & (REDUCED | MASK))
}

fn next_page(decoder: &mut Decoder, file: &[u8]) -> Result<(), Problem> {
    if decoder.inner().bytes_read / MOST_REREADS > file.len() as u64 {
        return Err(Problem::undecodable("its pages overlap"));
    }
    require_readable_tags(
        file,
        decoder.image_ifd().directory().next().map(|next| next.0 as usize),
    )?;
    Ok(decoder.next_image()?)
}

fn require_alike(first: &Page, page: &Page, index: usize) -> Result<(), Problem> {
    if page.spec() == first.spec() {
        return Ok(());
    }
    Err(Problem::undecodable(format_args!(
        "page {} holds {}, unlike the first with {}, so they form no volume",
        index + 1,
        describe(page.spec()),
        describe(first.spec()),
    )))
}

/// Puts the `pages` in the order of the axes that they count, and gives those longer than 1.
fn arrange(
    pages: &mut Vec<Page>,
    description: Description,
    repeats: bool,
    file: &[u8],
) -> Result<Axes, Problem> {
    let (described, has_channels) = (description.planes(), description.has(Along::Channel));
    let mut axes = description.axes;
    axes.retain(|&(_, count)| count != 1);
    if described > 1
        && description.may_be_contiguous
        && matches!(&pages[..], [Page { place: Place::Chunks(chunks), .. }] if chunks.is_compressed())
    {
        // Whoever saved this one slice of a stack copied the stack's description.
        axes.clear();
    } else if described > pages.len() && description.may_be_contiguous {
        // ImageJ stores a stack over 4 GB as one directory followed by all the planes.
        let [Page { raster, place: Place::Block(_), .. }] = &mut pages[..] else {
            return Err(Problem::Truncated);
        };
        raster.height = raster.height.saturating_mul(described);
        if raster.height.saturating_mul(raster.row_bytes()) > file.len() {
            return Err(Problem::Truncated);
        }
    } else if described < pages.len() && description.has_unlike_series {
        return Err(Problem::undecodable(
            "it holds images with different axes; save each in a file of its own",
        ));
    } else if described < pages.len() && repeats && pages.len().is_multiple_of(described) {
        // Series of one layout that were appended are frames.
        let series = pages.len() / described;
        match axes.first_mut() {
            Some((Along::Time, frames)) => *frames *= series,
            _ => axes.insert(0, (Along::Time, series)),
        }
    } else if described != pages.len() {
        if has_channels || (described > pages.len() && !description.is_one_of_a_set) {
            return Err(Problem::undecodable(format_args!(
                "its description counts {described} planes, but it holds {}",
                pages.len()
            )));
        }
        // Slices that were added later, or that an OME set does not list one by one.
        axes = vec![(Along::Depth, pages.len())];
    } else if let Some(order) = description.pages.filter(|order| order.len() == described) {
        let mut stored: Vec<_> = pages.drain(..).map(Some).collect();
        pages.extend(order.into_iter().filter_map(|page| stored[page].take()));
    }
    axes.retain(|&(_, count)| count != 1);
    Ok(axes)
}

/// Where the values start, if those of all the pages lie end to end as they are.
fn one_block(pages: &[Page]) -> Option<usize> {
    let Place::Block(start) = pages[0].place else { return None };
    let end = pages.iter().try_fold(start, |end, page| match page.place {
        Place::Block(start) if start == end && page.is_plain() => {
            start.checked_add(page.work() as usize)
        }
        _ => None,
    });
    end.map(|_| start)
}

fn decode(file: &[u8], pages: &[Page], spec: Spec) -> Result<Samples<'static>, Problem> {
    let mut room = stored::room_for(spec.dtype, spec.shape, file)?;
    let bytes = room.bytes_mut();
    let page_bytes = bytes.len() / pages.len();
    let tasks = pages.iter().zip(bytes.chunks_mut(page_bytes)).enumerate();
    let tasks = tasks.flat_map(|(index, (page, out))| {
        let (height, rows) = (page.raster.height, page.rows_a_task().min(page.raster.height));
        let bands = out.chunks_mut(page_bytes / height * rows).zip((0..).step_by(rows));
        bands.map(move |(out, top)| (index, top..height.min(top + rows), out))
    });
    // Counting the tasks keeps a small file from starting threads.
    let tasks: Vec<_> = tasks.collect();
    in_parallel(
        tasks.into_iter(),
        || (0, None),
        |(open, decoder), (index, rows, out)| {
            if std::mem::replace(open, index) != index {
                *decoder = None;
            }
            surviving_a_crash(|| pages[index].decode(file, decoder, rows, out))
        },
    )?;
    Ok(room.into())
}

/// The raw value of a tag. Descriptions in the wild are not always ASCII, nor even UTF-8.
fn tag_bytes(decoder: &mut Decoder, tag: Tag) -> Result<Option<Vec<u8>>, Problem> {
    let mut directory = decoder.image_ifd();
    let Some(entry) = directory.find_entry(tag) else { return Ok(None) };
    let mut bytes = zeroed(entry.count() as usize)?;
    directory.find_tag_bytes(tag, &mut bytes, 0)?;
    Ok(Some(bytes))
}

/// What the resolution tags say. Malformed ones are no reason to refuse the pixels.
fn tagged_size(decoder: &mut Decoder) -> Option<PixelSize> {
    let [y, x] = [Tag::YResolution, Tag::XResolution].map(|tag| match decoder.find_tag(tag) {
        Ok(Some(Value::Rational(pixels, units))) => Some(f64::from(pixels) / f64::from(units)),
        _ => None,
    });
    size_of_resolution(y?, x?, decoder.find_tag_unsigned(Tag::ResolutionUnit).ok().flatten())
}

/// The same tags in an EXIF block, which is a TIFF file without the image that the decoder needs.
pub fn exif_size(exif: &[u8]) -> Option<PixelSize> {
    let [y, x, unit] = [Tag::YResolution, Tag::XResolution, Tag::ResolutionUnit]
        .map(|tag| value_in_first(exif, tag));
    size_of_resolution(y?, x?, unit.map(|unit| unit as u16)).filter(PixelSize::has_unit)
}

fn size_of_resolution(y: f64, x: f64, unit: Option<u16>) -> Option<PixelSize> {
    let unit = match unit {
        None | Some(2) => "inch",
        Some(3) => "cm",
        // These two are from DNG, and `tifffile` writes them.
        Some(4) => "mm",
        Some(5) => "\u{b5}m",
        Some(_) => "",
    };
    PixelSize::from_density(y, x, unit)
}
