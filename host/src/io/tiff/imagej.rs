//! ImageJ's description: a `key=value` on each line.

use std::fmt::Write;

use super::axes::Along;
use super::description::Description;
use super::seconds;
use crate::io::pixel_size::{converted, is_length};
use crate::io::{Notes, PixelSize};

/// The function that turns samples into measured values, its coefficients and its unit.
const CALIBRATION: [&str; 9] = ["cf", "c0", "c1", "c2", "c3", "c4", "c5", "vunit", "zeroclip"];

pub fn wrote(text: &str) -> bool {
    text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")
}

fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).map(str::trim)
}

fn number(text: &str, key: &str) -> Option<f64> {
    value(text, key)?.parse().ok()
}

/// Whether u16 stands for i16: a straight-line calibration takes 32768 off.
pub fn is_signed(text: &str) -> bool {
    ["cf", "c0", "c1"].map(|key| number(text, key)) == [0.0, -32768.0, 1.0].map(Some)
}

pub fn parse(text: &str, tagged: Option<&PixelSize>) -> Description {
    let count = |key| value(text, key).and_then(|count| count.parse().ok()).unwrap_or(1_usize);
    let mut description = Description {
        axes: vec![
            (Along::Time, count("frames")),
            (Along::Depth, count("slices")),
            (Along::Channel, count("channels")),
        ],
        may_be_contiguous: true,
        pixel_size: pixel_size(text, tagged),
        notes: notes(text),
        ..Description::default()
    };
    if value(text, "images").is_some() && description.planes() != count("images") {
        description.axes = vec![(Along::Depth, count("images"))];
    }
    description
}

fn notes(text: &str) -> Notes {
    let line = |key| Some(format!("{key}={}", escape(&unescape(value(text, key)?))));
    // The samples of a signed stack are read with their calibration applied.
    let keys = CALIBRATION.into_iter().filter(|_| !is_signed(text));
    let unit = value(text, "tunit").map_or_else(|| "s".to_owned(), unescape);
    Notes {
        calibration: keys.filter_map(line).collect(),
        frame_interval: number(text, "finterval").and_then(|interval| seconds(interval, &unit)),
        ..Notes::default()
    }
}

/// `unit` is that of x, and of the axes that name none of their own.
fn pixel_size(text: &str, tagged: Option<&PixelSize>) -> Option<PixelSize> {
    let (y, x, unit) = tagged.map_or((1.0, 1.0, ""), |size| (size.y, size.x, &size.unit));
    let unit = value(text, "unit").map_or_else(|| unit.to_owned(), unescape);
    let in_unit = |length, key| match value(text, key) {
        Some(own) => converted(length, &unescape(own), &unit),
        None => Some(length).filter(|&length| is_length(length)),
    };
    let z = number(text, "spacing").and_then(|z| in_unit(z, "zunit"));
    Some(PixelSize { z, y: in_unit(y, "yunit")?, x, unit })
}

/// The description of pages that run through `channels` fastest and `frames` slowest.
pub fn describe(
    [frames, slices, channels]: [usize; 3],
    size: Option<&PixelSize>,
    notes: &Notes,
) -> String {
    let mut lines =
        vec!["ImageJ=1.11a".to_owned(), format!("images={}", frames * slices * channels)];
    for (name, count) in [("channels", channels), ("slices", slices), ("frames", frames)] {
        lines.extend((count > 1).then(|| format!("{name}={count}")));
    }
    if channels > 1 || frames > 1 {
        lines.push("hyperstack=true\nmode=grayscale".to_owned());
    }
    if let Some(size) = size {
        lines.extend(size.has_unit().then(|| format!("unit={}", escape(&size.unit))));
        lines.extend(size.z.map(|z| format!("spacing={z}")));
    }
    lines.extend(notes.frame_interval.map(|seconds| format!("finterval={seconds}")));
    lines.extend_from_slice(&notes.calibration);
    lines.join("\n") + "\n"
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
