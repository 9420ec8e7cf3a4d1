//! The first page's description, in which ImageJ, OME and `tifffile` say how pages form a stack.

use std::collections::HashSet;

use super::axes::{Along, Saved};
use super::{imagej, ome};
use crate::io::stored::MOST_AXES;
use crate::io::{Notes, PixelSize, Problem};

/// How the pages form a stack.
#[derive(Debug, Default)]
pub struct Description {
    /// The axes that the pages count, slowest first. Empty when nothing is said.
    pub axes: Vec<(Along, usize)>,
    /// The page of each plane, where they are not in order.
    pub pages: Option<Vec<usize>>,
    /// Whether the planes may lie end to end behind a single directory.
    pub may_be_contiguous: bool,
    /// Whether some of the planes are in other files.
    pub is_one_of_a_set: bool,
    /// Whether further series follow, which cannot be frames of the first.
    pub has_unlike_series: bool,
    /// The pages that only show the others in small.
    pub thumbnails: HashSet<usize>,
    pub pixel_size: Option<PixelSize>,
    pub notes: Notes,
    /// What `tifffile` knew of the array, if it wrote the file.
    pub saved: Option<Saved>,
}

impl Description {
    /// `page` is the shape of one page as stored, and `tagged` what its resolution tags say.
    pub fn parse(text: &str, page: &[usize], tagged: Option<&PixelSize>) -> Result<Self, Problem> {
        if imagej::wrote(text) {
            Ok(imagej::parse(text, tagged))
        } else if text.starts_with('{') {
            Ok(tifffile(text, page).unwrap_or_default())
        } else if text.trim_end().ends_with("OME>") {
            ome::parse(text, page)
        } else {
            Ok(Self::default())
        }
    }

    /// Whether the pages count more than one step `along` an axis.
    pub fn has(&self, along: Along) -> bool {
        self.axes.iter().any(|&(own, count)| own == along && count > 1)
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
    // A last axis of one sample leaves no trace in the page.
    let ones = shape.iter().rev().take(MOST_AXES).take_while(|&&count| count == 1).count();
    let leading = (0..=ones).find_map(|ones| shape[..shape.len() - ones].strip_suffix(page));
    let leading = leading.filter(|leading| leading.len() <= MOST_AXES)?;
    let letters: Vec<_> = record["axes"].as_str().unwrap_or_default().chars().collect();
    let is_once = |letter| letters.iter().filter(|&&own| own == letter).count() == 1;
    let is_named = letters.len() == shape.len() && is_once('Y') && is_once('X');
    let along = |axis: usize| if is_named { Along::of(letters[axis]) } else { Along::Depth };
    let axes = leading.iter().enumerate().map(|(axis, &count)| (along(axis), count)).collect();
    let saved = Some(match is_named {
        true => Saved::Named(letters[leading.len()..][..page.len()].to_vec()),
        false => Saved::Unnamed(shape),
    });
    Some(Description { axes, saved, may_be_contiguous: true, ..Description::default() })
}
