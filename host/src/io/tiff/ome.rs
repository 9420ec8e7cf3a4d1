//! OME-XML, as far as it says what the pages are and how large a pixel is.

use std::collections::HashSet;
use std::path::Path;

use roxmltree::Node;

use super::axes::Along;
use super::description::Description;
use super::seconds;
use crate::array::Spec;
use crate::io::pixel_size::{converted, metres_in};
use crate::io::{Image, Notes, PixelSize, Problem};

const DEFAULT_UNIT: &str = "\u{b5}m";
/// Those of colour with alpha.
const MOST_THUMBNAIL_PLANES: usize = 4;

/// Whether the name ends in `.ome` before its extension.
pub fn is_named_ome(path: &Path) -> bool {
    path.with_extension("").extension().is_some_and(|inner| inner.eq_ignore_ascii_case("ome"))
}

fn named(name: &str) -> impl Fn(&Node) -> bool {
    move |node| node.tag_name().name() == name
}

fn count(node: Node, name: &str) -> Option<usize> {
    node.attribute(name)?.parse().ok()
}

/// `page` is the shape of one page. Several series of one layout become frames.
pub fn parse(text: &str, page: &[usize]) -> Result<Description, Problem> {
    let document = roxmltree::Document::parse(text)
        .map_err(|error| Problem::undecodable(format_args!("its OME-XML is broken: {error}")))?;
    let this_file = document.root_element().attribute("UUID");
    let places = document.descendants().filter(named("TiffData"));
    let files: HashSet<_> = places.map(|data| file_of(data).or(this_file)).collect();
    let is_one_of_a_set = files.len() > 1;
    let is_here =
        |data: &Node| named("TiffData")(data) && file_of(*data).or(this_file) == this_file;

    let mut series: Vec<_> = document.descendants().filter(named("Pixels")).collect();
    if is_one_of_a_set && document.descendants().any(|data| is_here(&data)) {
        series.retain(|pixels| pixels.children().any(|data| is_here(&data)));
    }
    let Some(&first) = series.first() else { return Ok(Description::default()) };
    // The pages of other sizes are thumbnails, or else they are refused.
    let is_alike = |&other: &Node| {
        ["SizeY", "SizeX"].iter().all(|side| count(other, side) == count(first, side))
    };
    let (series, others): (Vec<_>, Vec<_>) = series.into_iter().partition(is_alike);
    let thumbnails = others
        .iter()
        .filter(|&other| count(*other, "SizeX") < count(first, "SizeX"))
        .filter(is_thumbnail)
        .flat_map(Node::children)
        .filter(is_here);
    let thumbnails = thumbnails.flat_map(|data| {
        let (page, planes) =
            (count(data, "IFD").unwrap_or(0), count(data, "PlaneCount").unwrap_or(1));
        page..page.saturating_add(planes.min(MOST_THUMBNAIL_PLANES))
    });
    let thumbnails = thumbnails.collect();
    let axes_here = |pixels: Node| {
        let mut axes = axes_of(pixels, page);
        for (_, letter, size) in axes.iter_mut().filter(|_| is_one_of_a_set) {
            let index = |data| count(data, &format!("First{letter}")).unwrap_or(0);
            *size = pixels.children().filter(is_here).map(index).collect::<HashSet<_>>().len();
        }
        axes
    };
    let axes = axes_here(first);
    let mut description = Description {
        axes: axes.iter().map(|&(along, _, count)| (along, count)).collect(),
        pages: pages_of(first, &axes).filter(|_| series.len() == 1),
        may_be_contiguous: false,
        is_one_of_a_set,
        has_unlike_series: series.iter().any(|&other| axes_here(other) != axes),
        thumbnails,
        pixel_size: pixel_size(first),
        notes: Notes { frame_interval: frame_interval(first), ..Notes::default() },
        saved: None,
    };
    if !description.has_unlike_series {
        description.axes.insert(0, (Along::Time, series.len()));
    }
    Ok(description)
}

fn is_thumbnail(pixels: &&Node) -> bool {
    let name = pixels.parent().and_then(|image| image.attribute("Name"));
    name.is_some_and(|name| name.to_lowercase().starts_with("thumbnail"))
}

/// The identity of the file that a `TiffData` points into, if it names one.
fn file_of<'a>(data: Node<'a, '_>) -> Option<&'a str> {
    let uuid = data.children().find(named("UUID"))?;
    uuid.text().map(str::trim).or(uuid.attribute("FileName"))
}

/// Slowest first, each with its letter and its length.
fn axes_of(pixels: Node, page: &[usize]) -> Vec<(Along, char, usize)> {
    // `SizeC` counts the samples of a pixel too, and those share a page.
    let samples = match pixels.children().find(named("Channel")) {
        Some(channel) => count(channel, "SamplesPerPixel"),
        None => page.get(2).copied(),
    };
    let order = pixels.attribute("DimensionOrder").unwrap_or("XYCZT");
    let axes = order.chars().rev().take(3).filter_map(|letter| {
        let size = count(pixels, &format!("Size{letter}"))?;
        match letter {
            'T' => Some((Along::Time, letter, size)),
            'Z' => Some((Along::Depth, letter, size)),
            'C' => Some((Along::Channel, letter, size.div_ceil(samples.unwrap_or(1).max(1)))),
            _ => None,
        }
    });
    axes.collect()
}

/// The page of each plane, if each has a `TiffData` of its own and all are in one file.
/// Acquisition software stores planes as they arrive, whatever the dimension order.
fn pages_of(pixels: Node, axes: &[(Along, char, usize)]) -> Option<Vec<usize>> {
    let place = |data: Node| {
        let plane = axes.iter().try_fold(0_usize, |plane, &(_, letter, size)| {
            let index = count(data, &format!("First{letter}")).unwrap_or(0);
            plane.checked_mul(size)?.checked_add(index)
        })?;
        Some((plane, count(data, "IFD")?))
    };
    let places = pixels.children().filter(named("TiffData")).map(place);
    let mut places = places.collect::<Option<Vec<_>>>()?;
    places.sort_unstable();
    let (planes, pages): (Vec<_>, Vec<_>) = places.into_iter().unzip();
    let mut sorted = pages.clone();
    sorted.sort_unstable();
    (planes.iter().copied().eq(0..planes.len()) && sorted == planes).then_some(pages)
}

fn frame_interval(pixels: Node) -> Option<f64> {
    let unit = pixels.attribute("TimeIncrementUnit").unwrap_or("s");
    seconds(pixels.attribute("TimeIncrement")?.parse().ok()?, unit)
}

fn pixel_size(pixels: Node) -> Option<PixelSize> {
    let unit_of =
        |axis| pixels.attribute(&*format!("PhysicalSize{axis}Unit")).unwrap_or(DEFAULT_UNIT);
    let unit = unit_of('X');
    let size = |axis| {
        let size: f64 = pixels.attribute(&*format!("PhysicalSize{axis}"))?.parse().ok()?;
        converted(size, unit_of(axis), unit)
    };
    Some(PixelSize { z: size('Z'), y: size('Y')?, x: size('X')?, unit: unit.to_owned() })
}

/// The description of pages that run through `bands` fastest and `frames` slowest, unless OME has
/// no name for their type or unit.
pub fn describe(image: &Image<Spec>, [frames, slices, bands]: [usize; 3]) -> Option<String> {
    let dtype = image.samples.dtype;
    let element = match (dtype.kind(), 8 * dtype.size()) {
        ('u', bits @ ..=32) => format!("uint{bits}"),
        ('i', bits @ ..=32) => format!("int{bits}"),
        ('f', 32) => "float".to_owned(),
        ('f', 64) => "double".to_owned(),
        _ => return None,
    };
    let mut lengths = String::new();
    // The resolution tags hold mere proportions.
    if let Some(size) = image.pixel_size.as_ref().filter(|size| size.has_unit() || size.z.is_some())
    {
        let microns = metres_in(&size.unit)? / metres_in(DEFAULT_UNIT)?;
        for (axis, length) in [('X', Some(size.x)), ('Y', Some(size.y)), ('Z', size.z)] {
            lengths.extend(
                length.map(|length| format!(r#" PhysicalSize{axis}="{}""#, length * microns)),
            );
        }
    }
    lengths.extend(image.notes.frame_interval.map(|time| format!(r#" TimeIncrement="{time}""#)));
    let ((width, height), samples) = (image.width_and_height(), image.channels.interleaved());
    let channel = |band| format!(r#"<Channel ID="Channel:0:{band}" SamplesPerPixel="{samples}"/>"#);
    let lines = [
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        r#"<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">"#.to_owned(),
        format!(r#"<Image ID="Image:0"><Pixels ID="Pixels:0" Type="{element}"{lengths}"#),
        format!(r#"DimensionOrder="XYCZT" Interleaved="{}""#, samples > 1),
        format!(r#"SizeX="{width}" SizeY="{height}" SizeC="{}""#, bands * samples),
        format!(r#"SizeZ="{slices}" SizeT="{frames}">"#),
        (0..bands).map(channel).collect(),
        format!(r#"<TiffData IFD="0" PlaneCount="{}"/>"#, frames * slices * bands),
        "</Pixels></Image></OME>".to_owned(),
    ];
    Some(lines.join("\n"))
}
