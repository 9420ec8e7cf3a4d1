//! The classic method: match, take the best scores, and paint a box round each.

use super::{RemoveRedEye, photo::Photo};
use crate::{
    Axes, Device, Operation, Result,
    array::{Source, Target},
    device::Cost,
    error::require,
    matching::{Combine, MatchTemplate, Mode},
    sort::TopK,
};
use kernels_gpu::red_eye::area::Frame;

/// The most pixels in all boxes together, overlaps counted.
const MAX_PAINTED: usize = 1 << 31;

pub fn cost(image: &Source) -> Cost {
    let samples = image.len() as f64;
    Cost { cpu_seconds: samples * 1.5e-8, gpu_seconds: 30e-6 + samples * 2e-11 }
}

pub fn check_boxes(remove: &RemoveRedEye, frame: Frame) -> Result<()> {
    let side = remove.box_radius.saturating_mul(2);
    let painted = (side.min(frame.height) * side.min(frame.width))
        .saturating_mul(remove.count.min(frame.pixels()));
    let expected = format!(
        "small enough that {} boxes hold at most {MAX_PAINTED} pixels in all",
        remove.count
    );
    require(painted <= MAX_PAINTED, "box", remove.box_radius, &expected)
}

pub fn remove(remove: &RemoveRedEye, photo: &dyn Photo, out: Target) -> Result<()> {
    let (device, frame) = (Device::from(photo.backend()), photo.frame());
    let mut scores = photo.between::<f32>(&[frame.height, frame.width])?;
    MatchTemplate::new(remove.classic_template()?.first(2, 3))
        .mode(Mode::Same)
        .combine(Combine::Product)
        .axes(Axes::CHANNELS_LAST)
        .run_into(&device.stage(0, 2), photo.source().first(2, 3), scores.target())?;

    let (count, scores) = (remove.count.min(frame.pixels()), scores.flattened());
    let (mut best, mut indices) =
        (photo.between::<f32>(&[count])?, photo.between::<i64>(&[count])?);
    TopK::new(count).run_into(
        &device.stage(1, 2),
        scores,
        vec![best.target(), indices.target()],
    )?;

    let radius = remove.box_radius.min(frame.height.max(frame.width));
    photo.paint_boxes(&indices.source(), radius as u32, out)
}
