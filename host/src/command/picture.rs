//! Small changes to the channels of an image whose channels come last.

use ndarray::{Axis, Slice};

use crate::array::{Source, Target};
use crate::io::{Image, samples};
use crate::{AnyArray, Result, with_array};

pub fn move_axis(array: AnyArray, from: usize, to: usize) -> AnyArray {
    let mut order: Vec<_> = (0..array.shape().len()).filter(|&axis| axis != from).collect();
    order.insert(to, from);
    samples::rearranged(array, &order, &[])
}

/// The image without its alpha channel, which is no part of what it shows.
pub fn colours(image: &Image) -> Source<'_> {
    let (last, kept) = colour_channels(image);
    with_array!(&image.samples, array => array.slice_axis(last, kept).into())
}

/// Replaces the image's colours by what `change` makes of them. Alpha stays as it is.
pub fn change_colours<R>(
    image: Image,
    change: impl FnOnce(Source, Target) -> Result<R>,
) -> Result<(Image, R)> {
    let (last, kept) = colour_channels(&image);
    let mut changed = image.clone();
    let target =
        with_array!(&mut changed.samples, array => array.slice_axis_mut(last, kept).into());
    let info = change(colours(&image), target)?;
    Ok((changed, info))
}

fn colour_channels(image: &Image) -> (Axis, Slice) {
    let last = Axis(image.samples.shape().len() - 1);
    (last, if image.channels.has_alpha() { Slice::from(..-1) } else { Slice::from(..) })
}
