//! The first page's description, in which ImageJ, OME and `tifffile` say how pages form a stack.

use super::{imagej, ome};
use crate::io::{PixelSize, Problem};

/// More axes than an array of `tifffile`'s has.
const MOST_AXES: usize = 64;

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
    /// The page of each plane, where they are not in order.
    pub pages: Option<Vec<usize>>,
    /// Whether the planes may lie end to end behind a single directory.
    pub may_be_contiguous: bool,
    pub pixel_size: Option<PixelSize>,
}

impl Description {
    /// `page` is the shape of one page as stored, and `density` its resolution tags, y first.
    pub fn parse(text: &str, page: &[usize], density: Option<[f64; 2]>) -> Result<Self, Problem> {
        if imagej::wrote(text) {
            Ok(imagej::parse(text, density))
        } else if text.starts_with('{') {
            Ok(tifffile(text, page).unwrap_or_default())
        } else if text.trim_end().ends_with("OME>") {
            ome::parse(text, page)
        } else {
            Ok(Self::default())
        }
    }

    /// The number of pages described.
    pub fn planes(&self) -> usize {
        self.axes.iter().fold(1, |planes: usize, &(_, count)| planes.saturating_mul(count))
    }
}

/// `tifffile` records the shape of the array that it was given, and perhaps a letter for each axis.
fn tifffile(text: &str, page: &[usize]) -> Option<Description> {
    let record: serde_json::Value = serde_json::from_str(text).ok()?;
    let shape: Vec<usize> = serde_json::from_value(record.get("shape")?.clone()).ok()?;
    let mut letters = record["axes"].as_str().unwrap_or_default().chars();
    let leading = shape.strip_suffix(page).filter(|leading| leading.len() <= MOST_AXES)?;
    let axes = leading.iter().map(|&count| match letters.next() {
        Some('C') => (Along::Channel, count),
        Some('T') => (Along::Time, count),
        _ => (Along::Depth, count),
    });
    Some(Description { axes: axes.collect(), may_be_contiguous: true, ..Description::default() })
}
