//! Small changes to the channels of an image whose channels come last.

use std::ops::Range;

use super::task::Task;
use crate::array::{Source, Spec, Target};
use crate::device::Cpu;
use crate::io::{Channels, Draft, Image, Picture, Room, Samples};
use crate::{DType, Result};

const PIXELS_A_TASK: usize = 1 << 16;

/// The result whose colours are what `change` makes of the input's. Alpha stays as it is.
pub fn change_colours<R>(
    task: Task,
    change: impl FnOnce(Source, Target) -> Result<R>,
) -> anyhow::Result<(Draft, R)> {
    let Image { samples, channels, pixel_size, .. } = &task.image;
    let mut draft = task.draft(samples.shape(), pixel_size.clone())?;
    let Some(alpha) = alpha_of(*channels, samples.shape()) else {
        let info = change(samples.source(), draft.samples.target())?;
        return Ok((draft, info));
    };
    let colours = samples.view().channels(0..alpha.start);
    let info = change(colours.source(), draft.samples.channels(0..alpha.start))?;
    draft.samples.channels(alpha.clone()).assign(&samples.view().channels(alpha).source())?;
    Ok((draft, info))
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

/// An RGB image as BT.601 luma, in its own type. Any other comes back as it is.
pub fn grey(image: Picture) -> Result<Picture> {
    if image.channels != Channels::Rgb {
        return Ok(image);
    }
    let dtype = image.samples.dtype();
    let mut room = Room::zeroed(&Spec { dtype: DType::F32, shape: image.sides().to_vec() })?;
    let lumas = bytemuck::cast_slice_mut::<u8, f32>(room.bytes_mut()).chunks_mut(PIXELS_A_TASK);
    image.samples.view().converted(DType::F32)?.with_slice(|colours: &[[f32; 3]]| {
        Cpu::default().for_each(lumas.zip(colours.chunks(PIXELS_A_TASK)), |(lumas, colours)| {
            for (luma, colour) in lumas.iter_mut().zip(colours) {
                // In thousandths, so that for integers an exact half rounds up.
                let [red, green, blue] = colour.map(f64::from);
                let exact = (299.0 * red + 587.0 * green + 114.0 * blue) / 1000.0;
                *luma = if dtype.is_float() { exact } else { (exact + 0.5).floor() } as f32;
            }
        })
    })??;
    Ok(Image { samples: Samples::from(room).converted(dtype)?, channels: Channels::Grey, ..image })
}

/// Maps the least value to 0 and the greatest to 255, for the whole or `by_channel`. Flat becomes 0.
pub fn stretched(samples: &Samples, by_channel: bool) -> Result<Samples<'static>> {
    let channels = samples.shape().last().filter(|_| by_channel).map_or(1, |&count| count);
    let mut room = Room::zeroed(&Spec { dtype: DType::U8, ..samples.spec() })?;
    let levels = room.bytes_mut();
    samples.view().converted(DType::F32)?.with_slice(|values: &[f32]| {
        for channel in 0..channels {
            let own = || values[channel..].iter().step_by(channels);
            let widen = |(least, greatest): (f32, f32), &value: &f32| {
                (
                    if value < least { value } else { least },
                    if value > greatest { value } else { greatest },
                )
            };
            let (least, greatest) = own().fold((f32::INFINITY, f32::NEG_INFINITY), widen);
            let range = f64::from(greatest) - f64::from(least);
            for (level, &value) in levels[channel..].iter_mut().step_by(channels).zip(own()) {
                // Flat gives NaN, which becomes 0.
                *level = (255.0 * (f64::from(value) - f64::from(least)) / range + 0.5) as u8;
            }
        }
    })?;
    Ok(room.into())
}
