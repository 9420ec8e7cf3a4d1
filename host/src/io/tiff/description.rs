//! The first page's description, in which ImageJ, OME and `tifffile` say how pages form a stack.

use std::fmt::Write;

use crate::io::image::{is_length, metres_in};
use crate::io::{PixelSize, Problem};

/// What a run of pages counts. The order is that of the axes in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Along {
    Time,
    Depth,
    Channel,
}

/// How the pages form a stack.
#[derive(Debug, Default)]
pub struct Description {
    /// The axes that the pages count, slowest first. Empty when nothing is said.
    pub axes: Vec<(Along, usize)>,
    /// Whether the planes may lie end to end behind a single directory.
    pub may_be_contiguous: bool,
    pub pixel_size: Option<PixelSize>,
}

impl Description {
    /// `page` is the shape of one page as stored, and `density` its resolution tags, y first.
    pub fn parse(text: &str, page: &[usize], density: Option<[f64; 2]>) -> Result<Self, Problem> {
        if text.starts_with("ImageJ=") {
            Ok(imagej(text, density))
        } else if text.starts_with('{') {
            Ok(tifffile(text, page).unwrap_or_default())
        } else if text.trim_end().ends_with("OME>") {
            ome(text, page)
        } else {
            Ok(Self::default())
        }
    }

    /// The number of pages described.
    pub fn planes(&self) -> usize {
        self.axes.iter().fold(1, |planes: usize, &(_, count)| planes.saturating_mul(count))
    }
}

/// ImageJ's description of pages that run through `channels` fastest and `frames` slowest.
pub fn for_imagej([frames, slices, channels]: [usize; 3], size: Option<&PixelSize>) -> String {
    let mut lines =
        vec!["ImageJ=1.11a".to_owned(), format!("images={}", frames * slices * channels)];
    for (name, count) in [("channels", channels), ("slices", slices), ("frames", frames)] {
        lines.extend((count > 1).then(|| format!("{name}={count}")));
    }
    if channels > 1 || frames > 1 {
        lines.push("hyperstack=true\nmode=grayscale".to_owned());
    }
    if let Some(size) = size {
        lines.push(format!("unit={}", escape(&size.unit)));
        lines.extend(size.z.map(|z| format!("spacing={z}")));
    }
    lines.join("\n") + "\n"
}

fn imagej(text: &str, density: Option<[f64; 2]>) -> Description {
    let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let count = |key| value(key).and_then(|count| count.trim().parse().ok()).unwrap_or(1_usize);
    let mut description = Description {
        axes: vec![
            (Along::Time, count("frames")),
            (Along::Depth, count("slices")),
            (Along::Channel, count("channels")),
        ],
        may_be_contiguous: true,
        pixel_size: None,
    };
    if value("images").is_some() && description.planes() != count("images") {
        description.axes = vec![(Along::Depth, count("images"))];
    }
    if let (Some(unit), Some([y, x])) = (value("unit"), density) {
        let z = value("spacing").and_then(|z| z.trim().parse().ok()).filter(|&z| is_length(z));
        let size = PixelSize::from_density(y, x, &unescape(unit.trim()));
        description.pixel_size = size.map(|size| PixelSize { z, ..size });
    }
    description
}

/// `tifffile` records the shape of the array that it was given, and perhaps a letter for each axis.
fn tifffile(text: &str, page: &[usize]) -> Option<Description> {
    let record: serde_json::Value = serde_json::from_str(text).ok()?;
    let shape: Vec<usize> = serde_json::from_value(record.get("shape")?.clone()).ok()?;
    let mut letters = record["axes"].as_str().unwrap_or_default().chars();
    let axes = shape.strip_suffix(page)?.iter().map(|&count| match letters.next() {
        Some('C') => (Along::Channel, count),
        Some('T') => (Along::Time, count),
        _ => (Along::Depth, count),
    });
    Some(Description { axes: axes.collect(), may_be_contiguous: true, pixel_size: None })
}

fn ome(text: &str, page: &[usize]) -> Result<Description, Problem> {
    let document = roxmltree::Document::parse(text)
        .map_err(|error| Problem::undecodable(format_args!("its OME-XML is broken: {error}")))?;
    let named = |name| move |node: &roxmltree::Node| node.tag_name().name() == name;
    let Some(pixels) = document.descendants().find(named("Pixels")) else {
        return Ok(Description::default());
    };
    let count = |node: roxmltree::Node, name| node.attribute(name)?.parse::<usize>().ok();
    // `SizeC` counts the samples of a pixel too, and those share a page.
    let samples = match pixels.children().find(named("Channel")) {
        Some(channel) => count(channel, "SamplesPerPixel"),
        None => page.get(2).copied(),
    };
    let order = pixels.attribute("DimensionOrder").unwrap_or("XYCZT");
    let axes = order.chars().rev().filter_map(|letter| match letter {
        'T' => Some((Along::Time, count(pixels, "SizeT")?)),
        'Z' => Some((Along::Depth, count(pixels, "SizeZ")?)),
        'C' => {
            Some((Along::Channel, count(pixels, "SizeC")?.div_ceil(samples.unwrap_or(1).max(1))))
        }
        _ => None,
    });

    let unit_of = |axis| pixels.attribute(&*format!("PhysicalSize{axis}Unit")).unwrap_or("\u{b5}m");
    let unit = unit_of('X');
    let size = |axis| {
        let size: f64 = pixels.attribute(&*format!("PhysicalSize{axis}"))?.parse().ok()?;
        let own = unit_of(axis);
        let ratio = if own == unit { 1.0 } else { metres_in(own)? / metres_in(unit)? };
        Some(size * ratio).filter(|&size| is_length(size))
    };
    let pixel_size = (size('Y').zip(size('X'))).map(|(y, x)| PixelSize {
        z: size('Z'),
        y,
        x,
        unit: unit.to_owned(),
    });
    Ok(Description { axes: axes.collect(), may_be_contiguous: false, pixel_size })
}

/// Descriptions are ASCII, so ImageJ spells any other character as `\uXXXX`.
fn escape(text: &str) -> String {
    text.encode_utf16().fold(String::new(), |mut escaped, unit| {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if !b"\\\"".contains(&byte) => escaped.push(byte.into()),
            _ => write!(escaped, "\\u{unit:04X}").expect("a string takes any text"),
        }
        escaped
    })
}

fn unescape(text: &str) -> String {
    // JSON has the same escapes.
    serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.to_owned())
}
