//! Small changes to the channels of an image whose channels come last.

mod tones;

use std::ops::Range;

pub use self::tones::{grey, stretched};
use super::task::{Pending, Task};
use crate::Result;
use crate::array::{Source, Target};
use crate::io::{Channels, Image, Picture, Samples};

/// The result whose colours are what `change` makes of the input's. Alpha stays as it is.
pub fn change_colours<R>(
    task: Task,
    change: impl FnOnce(Source, Target) -> Result<R>,
) -> anyhow::Result<(Pending, R)> {
    let Image { samples, channels, .. } = &task.image;
    let mut pending = task.pending(samples.shape())?;
    let Some(alpha) = alpha_of(*channels, samples.shape()) else {
        let info = change(samples.source(), pending.samples().target())?;
        return Ok((pending, info));
    };
    let colours = samples.view().channels(0..alpha.start);
    let info = change(colours.source(), pending.samples().channels(0..alpha.start))?;
    pending.samples().channels(alpha.clone()).assign(&samples.view().channels(alpha).source())?;
    Ok((pending, info))
}

/// Where alpha is along the last axis.
fn alpha_of(channels: Channels, shape: &[usize]) -> Option<Range<usize>> {
    shape.last().filter(|_| channels.has_alpha()).map(|&count| count - 1..count)
}

pub fn alpha<'a>(image: &'a Picture) -> Option<Samples<'a>> {
    let alpha = alpha_of(image.channels, image.samples.shape())?;
    Some(image.samples.view().channel(alpha.start))
}

pub fn without_alpha(image: Picture) -> Picture {
    let (samples, channels) = match image.channels {
        Channels::GreyAlpha => (image.samples.channel(0), Channels::Grey),
        Channels::Rgba => (image.samples.channels(0..3), Channels::Rgb),
        _ => return image,
    };
    Image { samples, channels, ..image }
}
