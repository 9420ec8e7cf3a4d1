//! Measuring, cutting and showing pictures whose values run from 0 to 255.

use std::path::Path;

use anyhow::{Result, ensure};
use ndarray::{ArrayD, Axis, Slice};
use oxel::geometry::Resize;
use oxel::io::{self, Channels};
use oxel::{Axes, DType, Device, Operation};

/// Grey with two axes, or RGB with three.
pub type Picture = ArrayD<u8>;

/// The longest side of a given picture: longer ones are shrunk, to keep the demos short.
const LONGEST_SIDE: usize = 1024;
const SHORTEST_SIDE: usize = 64;

/// Any file as a picture, and a sentence that says what was done to it.
pub fn load(path: &Path) -> Result<(Picture, String)> {
    let image = io::read(path)?;
    let name = path.file_name().unwrap_or_default().display();
    let mut about = format!("The picture is {name}");
    let mut values = image.to_f32();
    let looks_colour = image.channels == Channels::Unstated && matches!(values.shape(), [_, _, 3]);
    let is_colour = image.channels.is_colour() || looks_colour;
    let last = Axis(values.ndim().saturating_sub(1));
    ensure!(values.ndim() >= 2 && !values.is_empty(), "{name} holds no picture");
    if is_colour {
        values.slice_axis_inplace(last, Slice::from(..3));
    } else if image.channels.has_axis() {
        values.index_axis_inplace(last, 0);
        about += ", its first channel";
    }
    while values.ndim() > 2 + usize::from(is_colour) {
        values.index_axis_inplace(Axis(0), values.shape()[0] / 2);
        about += ", its middle slice";
    }
    ensure!(values.iter().all(|value| value.is_finite()), "{name} has NaN or infinite values");
    if image.samples.dtype() != DType::U8 {
        let least = values.fold(f32::INFINITY, |least, &value| least.min(value));
        let range = values.fold(f32::MIN_POSITIVE, |range, &value| range.max(value - least));
        values.mapv_inplace(|value| (value - least) / range * 255.0);
        about += ", stretched to 8 bits";
    }

    let mut picture = rounded(&values);
    let [height, width] = sides(&picture);
    let scale = (LONGEST_SIDE as f64 / height.max(width) as f64).min(1.0);
    let shape = [height, width].map(|side| (side as f64 * scale).round() as usize);
    ensure!(
        shape.iter().all(|&side| side >= SHORTEST_SIDE),
        "{name} is {width} x {height}, but the demos need {SHORTEST_SIDE} pixels each way and sides \
         no further apart than {} to 1",
        LONGEST_SIDE / SHORTEST_SIDE
    );
    if scale < 1.0 {
        picture = Resize::new(shape).axes(axes(&picture)).run(&Device::cpu(), &picture)?;
        about += &format!(", shrunk from {width} x {height}");
    }
    Ok((picture, about + "."))
}

/// Height and width.
pub fn sides<T>(picture: &ArrayD<T>) -> [usize; 2] {
    [picture.shape()[0], picture.shape()[1]]
}

pub fn axes<T>(picture: &ArrayD<T>) -> Axes {
    if picture.ndim() == 3 { Axes::CHANNELS_LAST } else { Axes::GREY }
}

pub fn rounded(values: &ArrayD<f32>) -> Picture {
    values.mapv(|value| value.round() as u8)
}

/// Shows values round 0 as greys round the middle, from black at `-reach` to white at `reach`.
pub fn signed(values: &ArrayD<f32>, reach: f32) -> Picture {
    rounded(&(values * (127.5 / reach.max(f32::MIN_POSITIVE)) + 127.5))
}

pub fn grey(picture: &Picture) -> Picture {
    match picture.ndim() {
        3 => rounded(
            &(picture.mapv(f32::from) * ndarray::aview1(&[0.299, 0.587, 0.114])).sum_axis(Axis(2)),
        ),
        _ => picture.clone(),
    }
}

pub fn middle_slice<T: Clone>(volume: &ArrayD<T>) -> ArrayD<T> {
    volume.index_axis(Axis(0), volume.shape()[0] / 2).to_owned()
}

/// The part of `size` round `centre`, moved or cut to stay inside the picture.
pub fn crop(picture: &Picture, centre: [usize; 2], size: [usize; 2]) -> Picture {
    let part = picture.slice_each_axis(|axis| match axis.axis.index() {
        index @ (0 | 1) => {
            let length = size[index].min(axis.len);
            let start = centre[index].saturating_sub(length / 2).min(axis.len - length);
            Slice::from(start..start + length)
        }
        _ => Slice::from(..),
    });
    part.as_standard_layout().into_owned()
}

/// The centre of the part of `size` with the most detail, among those on a coarse grid.
pub fn busiest(picture: &Picture, size: [usize; 2]) -> [usize; 2] {
    let [height, width] = sides(picture);
    let centres = (1..12).flat_map(|y| (1..12).map(move |x| [y * height / 12, x * width / 12]));
    let detail = |&centre: &[usize; 2]| {
        let part = crop(picture, centre, size).mapv(i32::from);
        (0..2).map(|axis| part.diff(1, Axis(axis)).mapv(i32::abs).sum()).min()
    };
    centres.max_by_key(detail).expect("the grid has points")
}

/// The peak signal-to-noise ratio in decibels, for a peak of 255.
pub fn psnr<A: Copy + Into<f64>, B: Copy + Into<f64>>(
    result: &ArrayD<A>,
    truth: &ArrayD<B>,
) -> f64 {
    assert_eq!(result.shape(), truth.shape());
    let squares = result.iter().zip(truth).map(|(&a, &b)| (a.into() - b.into()).powi(2));
    10.0 * (255.0 * 255.0 * result.len() as f64 / squares.sum::<f64>()).log10()
}
