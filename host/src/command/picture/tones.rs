//! Grey from colour, and levels stretched for display.

use crate::array::{Room, Spec};
use crate::device::Cpu;
use crate::io::{Channels, Image, Picture, Samples};
use crate::{DType, Result};

const PIXELS_A_TASK: usize = 1 << 16;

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
