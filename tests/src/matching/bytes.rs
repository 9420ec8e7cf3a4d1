//! Each kernel that a GPU has for bytes alone, and each height of its tiles.

use super::reference::Case;
use crate::support::random;
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD, s};
use oxel::{
    Axes, Device,
    matching::{Combine, Mode},
};

tests!(on Cpu, Gpu: small_searches_of_each_kind, every_width_of_band, tall_tiles, combined_colours, every_kind_of_weights,
    faint_under_a_light_weight, volumes, bright_volumes);

fn noise_case(image: &[usize], template: &[usize]) -> Case {
    Case::new(random::<u8>(image, 1), random::<u8>(template, 2))
}

/// Nearly white bytes, which make the largest sums and the most cancellation.
fn white_case(image: &[usize], template: &[usize]) -> Case {
    let white = |shape, seed| random::<u8>(shape, seed).mapv(|value| value | 254);
    Case::new(white(image, 1), white(template, 2))
}

fn multiprocessors(device: &Device) -> usize {
    device.gpu().map_or(2, |gpu| gpu.properties().multiprocessors)
}

/// Small enough for a race detector.
fn small_searches_of_each_kind(device: &Device) -> Result<()> {
    let colours = noise_case(&[multiprocessors(device), 4, 5, 2], &[3, 2, 2]);
    Case { axes: Axes::CHANNELS_LAST.batched(), ..colours }.check(device)?;
    noise_case(&[40, 140], &[5, 4]).check(device)?;
    noise_case(&[20, 70], &[3, 60]).check(device)?;
    noise_case(&[6, 30, 20], &[5, 3, 4]).check(device)?;
    Case { mask: Some(random(&[2, 3, 4], 3)), ..noise_case(&[3, 30, 20], &[2, 3, 4]) }
        .check(device)
        .map(drop)
}

/// The squares in a row of windows add up to more than 32 bits.
fn bright_volumes(device: &Device) -> Result<()> {
    white_case(&[19, 19, 140], &[17, 17, 3]).check(device).map(drop)
}

/// Small templates end at a width of 17 and at 363 pixels.
fn every_width_of_band(device: &Device) -> Result<()> {
    for [height, width] in [[4, 1], [1, 16], [2, 17], [5, 18], [33, 11], [28, 13]] {
        let image = [height + 9, width + 130];
        noise_case(&image, &[height, width]).check(device)?;
        Case { mode: Mode::Same, ..white_case(&image, &[height, width]) }.check(device)?;
        let stark = random::<u8>(&image, 1).mapv(|value| 255 * (value % 2));
        Case::new(stark.clone(), stark.slice(s![..height, ..width]).to_owned()).check(device)?;
    }
    Ok(())
}

/// With enough tiles to keep a GPU busy, a warp goes down several runs of rows.
fn tall_tiles(device: &Device) -> Result<()> {
    let (shape, axes) = ([6 * multiprocessors(device), 64, 45], Axes::GREY.batched());
    let bytes = Case { axes, ..noise_case(&shape, &[2, 3]) };
    let mask = Some(ndarray::array![[1.0, 0.0, 1.0], [1.0, 1.0, 0.0]].into_dyn());
    Case { mask, ..bytes.clone() }.check(device)?;
    Case { image: random::<u16>(&shape, 1).into(), ..bytes.clone() }.check(device)?;
    Case { image: random::<f32>(&shape, 1).into(), ..bytes.clone() }.check(device)?;
    bytes.check(device)?;
    Case { axes, ..noise_case(&[multiprocessors(device), 20, 90], &[3, 52]) }
        .check(device)
        .map(drop)
}

/// With a tile for each multiprocessor, one block takes all channels.
fn combined_colours(device: &Device) -> Result<()> {
    let frames = multiprocessors(device).div_ceil(4);
    for (combine, channels) in [(Combine::Joint, 3), (Combine::Mean, 2), (Combine::Product, 5)] {
        let mut image = random::<u8>(&[frames, 30, 135, channels], 1);
        image.slice_mut(s![.., .., ..40, 0]).fill(200);
        image.slice_mut(s![.., .., ..20, ..]).fill(7);
        let case = Case::new(image, random::<u8>(&[4, 5, channels], 2));
        Case { axes: Axes::CHANNELS_LAST.batched(), combine, ..case }.check(device)?;
    }
    Ok(())
}

/// These weights take one byte exactly, two or three once rounded, or more than any kernel has.
fn every_kind_of_weights(device: &Device) -> Result<()> {
    let kinds: [fn(f64) -> f64; 6] = [
        |share| f64::from(share > 0.4),
        |share| (200.0 * share).floor(),
        |share| (255.0 * share).round() / 255.0,
        |share| 0.3 + share,
        |share| 1e-3 + share.powi(4),
        |share| share.powi(30),
    ];
    for weight in kinds {
        let mask = Some(random::<f64>(&[7, 19], 3).mapv(weight));
        for case in [noise_case, white_case].map(|case| case(&[32, 150], &[7, 19])) {
            Case { mask: mask.clone(), ..case }.check(device)?;
        }
    }
    Ok(())
}

/// Bright windows that vary only where the mask is light lie on both sides of the limit of flatness.
fn faint_under_a_light_weight(device: &Device) -> Result<()> {
    let image = Array2::from_shape_fn((20, 40), |at| 255 - u8::from(at == (10, 20)));
    for (light, is_flat) in [(1.0 / 65535.0, false), (1.0 / 16_777_215.0, true)] {
        let mut mask = ArrayD::from_elem(vec![5, 5], 1.0);
        mask[[0, 0]] = light;
        let case = Case { mask: Some(mask), ..Case::new(image.clone(), random::<u8>(&[5, 5], 2)) };
        let score = case.check(device)?[[10, 20]];
        ensure!((score == 0.0) == is_flat, "a weight of {light} gives {score}");
    }
    Ok(())
}

fn volumes(device: &Device) -> Result<()> {
    noise_case(&[6, 29, 135], &[3, 4, 5]).check(device)?;
    for depth in [2, 4, 7, 8] {
        white_case(&[depth + 1, 27, 20], &[depth, 2, 3]).check(device)?;
    }
    white_case(&[9, 12, 30], &[9, 7, 18]).check(device)?;
    let colours = noise_case(&[2, 4, 7, 9, 2], &[4, 2, 3, 2]);
    let mask = Some(random::<u8>(&[4, 2, 3], 3).mapv(f64::from));
    Case { mode: Mode::Same, mask, axes: Axes::CHANNELS_LAST.batched(), ..colours }
        .check(device)
        .map(drop)
}
