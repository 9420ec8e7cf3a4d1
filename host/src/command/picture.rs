//! Small changes to the channels of an image whose channels come last.

use ndarray::{ArrayD, Axis, Slice};

use crate::array::{Source, Target};
use crate::io::{Channels, Image, samples};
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
    let last = Axis(image.samples.shape().len().saturating_sub(1));
    (last, if image.channels.has_alpha() { Slice::from(..-1) } else { Slice::from(..) })
}

pub fn without_alpha(image: Image) -> Image {
    let last = Axis(image.samples.shape().len().saturating_sub(1));
    let (samples, channels) = match image.channels {
        Channels::GreyAlpha => (
            with_array!(image.samples, array => array.index_axis_move(last, 0).into()),
            Channels::Grey,
        ),
        Channels::Rgba => (
            with_array!(image.samples, array => array.slice_axis_move(last, Slice::from(..3)).into()),
            Channels::Rgb,
        ),
        _ => return image,
    };
    Image { samples, channels, ..image }
}

/// An RGB image as BT.601 luma, in its own type. Any other comes back as it is.
pub fn grey(image: Image) -> Result<Image> {
    if image.channels != Channels::Rgb {
        return Ok(image);
    }
    let (dtype, colours) = (image.samples.dtype(), image.to_f32());
    let luma = colours.map_axis(Axis(colours.ndim() - 1), |rgb| {
        // In thousandths, so that for integers an exact half rounds up.
        let sum = 299.0 * f64::from(rgb[0]) + 587.0 * f64::from(rgb[1]) + 114.0 * f64::from(rgb[2]);
        (if dtype.is_float() { sum / 1000.0 } else { (sum / 1000.0 + 0.5).floor() }) as f32
    });
    Image { samples: luma.into(), channels: Channels::Grey, ..image }.into_dtype(dtype)
}

/// Maps the least value to 0 and the greatest to 255, for the whole or `by_channel`. Flat becomes 0.
pub fn stretched(values: ArrayD<f32>, by_channel: bool) -> ArrayD<u8> {
    let channels = if by_channel { values.shape()[values.ndim() - 1] } else { 1 };
    let (shape, values) = (values.raw_dim(), values.as_standard_layout());
    let mut ranges = vec![(f32::INFINITY, f32::NEG_INFINITY); channels];
    for (&value, channel) in values.iter().zip((0..channels).cycle()) {
        ranges[channel] = (ranges[channel].0.min(value), ranges[channel].1.max(value));
    }
    let levels = values.iter().zip(ranges.iter().cycle()).map(|(&value, &(least, greatest))| {
        let (above, range) =
            (f64::from(value) - f64::from(least), f64::from(greatest) - f64::from(least));
        if range > 0.0 { (255.0 * above / range + 0.5) as u8 } else { 0 }
    });
    ArrayD::from_shape_vec(shape, levels.collect()).expect("one level for each value")
}
