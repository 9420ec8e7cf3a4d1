//! Reads the pages of a TIFF file as one array.

use tiff::decoder::ifd::Value;
use tiff::tags::{ResolutionUnit, Tag};

use super::description::{Along, Description};
use super::imagej::Style;
use super::page::{Page, Place};
use super::view::{Decoder, View, is_big_endian, require_modest_tags};
use crate::array::Spec;
use crate::device::zeroed;
use crate::io::input::{Contents, in_parallel, surviving_a_crash};
use crate::io::{Channels, Image, Picture, PixelSize, Problem, Samples, stored};

/// Pages may share values, but to read their tags must not take the file many times over.
const MOST_REREADS: u64 = 64;

type Axes = Vec<(Along, usize)>;

/// What the tags of a file say.
struct Survey {
    /// In the order of the `axes`. Thumbnails and pyramid levels are left out.
    pages: Vec<Page>,
    axes: Axes,
    /// The values of all the pages.
    spec: Spec,
    about: Image<()>,
    orientation: u8,
}

pub fn read(contents: Contents<'_>) -> Result<Picture<'_>, Problem> {
    let Survey { pages, axes, spec, about, orientation } = survey(&contents)?;
    let big_endian = is_big_endian(&contents);
    let samples = match one_block(&pages) {
        Some(start) => stored::block(contents, start, &spec, big_endian)?,
        None => decode(&contents, &pages, spec)?,
    };
    Ok(channels_last(about.with_samples(samples), &axes)?.upright(orientation))
}

fn survey(file: &[u8]) -> Result<Survey, Problem> {
    require_modest_tags(file, None)?;
    let mut decoder = View::of(file).into_decoder()?;
    while is_reduced(&mut decoder)? && decoder.more_images() {
        next_page(&mut decoder, file)?;
    }
    if is_reduced(&mut decoder)? && decoder.image_ifd().find_entry(Tag::SubIfd).is_some() {
        return Err(Problem::undecodable("it is a camera's raw file; develop it first"));
    }
    let text = tag_bytes(&mut decoder, Tag::ImageDescription)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let text = text.trim_end_matches('\0');
    let style = Style::of(text);
    let first = Page::current(&mut decoder, file, style)?;
    let density = density(&mut decoder);
    let description = Description::parse(text, &first.raster.shape(), density)?;
    let about = Image {
        samples: (),
        channels: first.colours.channels,
        icc_profile: tag_bytes(&mut decoder, Tag::IccProfile)?,
        pixel_size: description.pixel_size.clone().or_else(|| plain_size(&mut decoder, density?)),
    };
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().unwrap_or(1);

    let Spec { dtype, shape } = first.spec();
    let mut pages = vec![first];
    while decoder.more_images() {
        next_page(&mut decoder, file)?;
        if !is_reduced(&mut decoder)? {
            let page = Page::current(&mut decoder, file, style)?;
            require_alike(&pages[0], &page, pages.len())?;
            pages.push(page);
        }
    }
    let axes = arrange(&mut pages, description, file)?;
    let shape: Vec<_> = axes.iter().map(|&(_, count)| count).chain(shape).collect();
    stored::require_plausible(
        pages.iter().map(Page::work).fold(0, u64::saturating_add),
        &shape,
        file,
    )?;
    Ok(Survey { pages, axes, spec: Spec { dtype, shape }, about, orientation })
}

fn is_reduced(decoder: &mut Decoder) -> Result<bool, Problem> {
    Ok(decoder.find_tag_unsigned(Tag::NewSubfileType)?.unwrap_or(0_u32) & 1 == 1)
}

fn next_page(decoder: &mut Decoder, file: &[u8]) -> Result<(), Problem> {
    if decoder.inner().bytes_read / MOST_REREADS > file.len() as u64 {
        return Err(Problem::undecodable("its pages overlap"));
    }
    require_modest_tags(file, decoder.image_ifd().directory().next().map(|next| next.0 as usize))?;
    Ok(decoder.next_image()?)
}

fn require_alike(first: &Page, page: &Page, index: usize) -> Result<(), Problem> {
    if page.spec() == first.spec() {
        return Ok(());
    }
    let describe = |Spec { dtype, shape }| format!("{dtype} of shape {shape:?}");
    Err(Problem::undecodable(format_args!(
        "page {} holds {}, unlike the first with {}, so they form no volume",
        index + 1,
        describe(page.spec()),
        describe(first.spec()),
    )))
}

/// Puts the `pages` in the order of the axes that they count, and gives those longer than 1.
fn arrange(pages: &mut Vec<Page>, description: Description, file: &[u8]) -> Result<Axes, Problem> {
    let described = description.planes();
    let mut axes = description.axes;
    if described > pages.len() && description.may_be_contiguous {
        // ImageJ stores a stack over 4 GB as one directory followed by all the planes.
        let [Page { raster, place: Place::Block(_), .. }] = &mut pages[..] else {
            return Err(Problem::Truncated);
        };
        raster.height = raster.height.saturating_mul(described);
        if raster.height.saturating_mul(raster.row_bytes()) > file.len() {
            return Err(Problem::Truncated);
        }
    } else if described != pages.len() {
        // Pages that were added later, or one file out of an OME set.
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

/// From the order of storage to (t,) (z,) y, x (, channel).
fn channels_last<'a>(mut picture: Picture<'a>, axes: &Axes) -> Result<Picture<'a>, Problem> {
    let mut order: Vec<_> = (0..axes.len()).collect();
    order.sort_by_key(|&axis| axes[axis].0);
    let leading = order.partition_point(|&axis| axes[axis].0 != Along::Channel);
    order.splice(leading..leading, [axes.len(), axes.len() + 1]);
    order.extend(picture.channels.has_axis().then_some(axes.len() + 2));
    picture.samples = picture.samples.permuted(&order);
    if leading < axes.len() {
        picture.channels = Channels::Bands;
        let (sides, bands) = picture.samples.shape().split_at(leading + 2);
        if bands.len() > 1 {
            let shape = [sides, &[bands.iter().product()]].concat();
            picture.samples = picture.samples.reshaped(&shape)?;
        }
    }
    Ok(picture)
}

/// The raw value of a tag. Descriptions in the wild are not always ASCII, nor even UTF-8.
fn tag_bytes(decoder: &mut Decoder, tag: Tag) -> Result<Option<Vec<u8>>, Problem> {
    let mut directory = decoder.image_ifd();
    let Some(entry) = directory.find_entry(tag) else { return Ok(None) };
    let mut bytes = zeroed(entry.count() as usize)?;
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
