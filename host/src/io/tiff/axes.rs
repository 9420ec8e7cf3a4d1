//! From the axes as a TIFF stores them to (t,) (z,) y, x (, channel).

use crate::io::{Channels, Picture, Problem};
use crate::{ChannelAxis, DType};

/// What an axis counts. The order is that of the axes in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Along {
    Time,
    Depth,
    Row,
    Column,
    Channel,
}

/// What `tifffile` was told about an array. It picks the tags by the shape alone: an axis of 3 or
/// 4, last or before y, becomes RGB or RGBA.
#[derive(Debug)]
pub enum Saved {
    /// Only its shape.
    Unnamed(Vec<usize>),
    /// A letter for each axis. These are a page's, as it is stored.
    Named(Vec<char>),
}

/// What the axes of the samples are, as they come from the pages.
pub struct Stored {
    /// What the axes before a page's own count.
    pub leading: Vec<Along>,
    /// Whether the samples of a pixel, which now come last, had a plane each.
    pub is_planar: bool,
    pub saved: Option<Saved>,
}

impl Along {
    /// What `tifffile` means by a `letter`.
    pub fn of(letter: char) -> Self {
        match letter {
            'T' => Self::Time,
            'Y' => Self::Row,
            'X' => Self::Column,
            'C' | 'S' => Self::Channel,
            _ => Self::Depth,
        }
    }
}

impl Stored {
    pub fn arrange(self, mut picture: Picture<'_>) -> Result<Picture<'_>, Problem> {
        let mut letters = match self.saved {
            Some(Saved::Unnamed(shape)) => return Ok(as_saved(picture, shape, self.is_planar)),
            Some(Saved::Named(mut letters)) => {
                letters.rotate_left(self.is_planar.into());
                letters
            }
            None => vec!['Y', 'X'],
        };
        letters.resize(2 + usize::from(picture.channels.has_axis()), 'S');
        let page = letters.iter().copied().map(Along::of);
        let axes: Vec<_> = self.leading.into_iter().chain(page).collect();
        let mut order: Vec<_> = (0..axes.len()).collect();
        order.sort_by_key(|&axis| axes[axis]);
        picture.samples = picture.samples.permuted(&order);
        picture.is_time_series =
            axes.iter().filter(|&&along| along < Along::Row).eq(&[Along::Time]);

        let rank = axes.iter().filter(|&&along| along != Along::Channel).count();
        let (sides, channels) = picture.samples.shape().split_at(rank);
        picture.channels = match (channels, letters.get(2)) {
            ([], _) => Channels::Grey,
            ([_], Some('S')) | ([..=3], Some('C')) => picture.channels,
            _ => Channels::Bands,
        };
        if channels.len() > 1 {
            let shape = [sides, &[channels.iter().product()]].concat();
            picture.samples = picture.samples.reshaped(&shape)?;
        }
        Ok(picture)
    }
}

/// The array in the order in which it was saved. Its channels are unstated where the tags would be
/// the same for other data that is as common: slices, or a fourth band.
fn as_saved(mut picture: Picture<'_>, shape: Vec<usize>, is_planar: bool) -> Picture<'_> {
    let is_doubtful = match picture.channels {
        Channels::Grey => ChannelAxis::is_needed_for(picture.samples.shape()),
        Channels::Rgb => is_planar,
        Channels::Rgba => is_planar || picture.samples.dtype() != DType::U8,
        // `tifffile` writes these only when it is told to.
        _ => return picture,
    };
    if is_planar {
        let last = picture.samples.shape().len() - 1;
        picture.samples = picture.samples.with_axis_moved(last, last - 2);
    }
    if is_doubtful {
        picture.channels = Channels::Unstated;
    }
    // Appended pages outgrow the description.
    let len = shape.iter().try_fold(1, |len: usize, &side| len.checked_mul(side));
    let is_whole = len == Some(picture.samples.source().len());
    picture.notes.saved_shape =
        Some(if is_whole { shape } else { picture.samples.shape().to_vec() });
    picture
}
