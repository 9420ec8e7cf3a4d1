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
    faint_under_a_light_weight, volumes, bright_volumes, slim_templates, slim_volumes, stacked_warps, very_wide_templates,
    large_masks_of_ones);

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
    let mask = Some(ndarray::array![[1.0, 0.0, 2.0], [1.0, 1.0, 0.0]].into_dyn());
    Case { mask, ..bytes.clone() }.check(device)?;
    Case { image: random::<u16>(&shape, 1).into(), ..bytes.clone() }.check(device)?;
    Case { image: random::<f32>(&shape, 1).into(), ..bytes.clone() }.check(device)?;
    bytes.check(device)?;
    Case { axes, ..noise_case(&[multiprocessors(device), 20, 90], &[3, 52]) }
        .check(device)
        .map(drop)
}

/// With a tile for each multiprocessor, one block takes all channels of a small template, and the
/// blocks of a larger one pool theirs.
fn combined_colours(device: &Device) -> Result<()> {
    let frames = multiprocessors(device).div_ceil(2);
    for (combine, channels) in [(Combine::Joint, 3), (Combine::Mean, 2), (Combine::Product, 5)] {
        for [rows, columns, height, width] in [[30, 135, 4, 5], [39, 250, 3, 18]] {
            let mut image = random::<u8>(&[frames, rows, columns, channels], 1);
            image.slice_mut(s![.., .., ..60, 0]).fill(200);
            image.slice_mut(s![.., .., ..30, ..]).fill(7);
            let case = Case::new(image, random::<u8>(&[height, width, channels], 2));
            Case { axes: Axes::CHANNELS_LAST.batched(), combine, ..case }.check(device)?;
        }
    }
    Ok(())
}

/// With a tile for each multiprocessor, tall templates up to 9 wide take slim products.
fn slim_templates(device: &Device) -> Result<()> {
    let (frames, axes) = (multiprocessors(device), Axes::GREY.batched());
    for [height, width] in [[48, 9], [49, 8], [200, 2]] {
        let image = [frames, height + 16, width + 120];
        Case { axes, ..noise_case(&image, &[height, width]) }.check(device)?;
    }
    Case { axes, mode: Mode::Same, ..white_case(&[frames, 57, 70], &[55, 7]) }
        .check(device)
        .map(drop)
}

/// So do such volumes, whether a tile has one slice of the map or four.
fn slim_volumes(device: &Device) -> Result<()> {
    let (frames, axes) = (multiprocessors(device), Axes::GREY.batched());
    for (image, template) in
        [([3, 20, 125], [2, 1, 1]), ([15, 25, 40], [9, 9, 9]), ([8, 9, 140], [5, 4, 3])]
    {
        let image = [&[frames], &image[..]].concat();
        Case { axes, ..noise_case(&image, &template) }.check(device)?;
    }
    let colours = white_case(&[frames, 7, 15, 20, 2], &[4, 3, 6, 2]);
    Case { axes: Axes::CHANNELS_LAST.batched(), mode: Mode::Same, ..colours }
        .check(device)
        .map(drop)
}

/// Under a deep template, each warp of a tile scores a slice of its own. The last tile lacks one.
fn stacked_warps(device: &Device) -> Result<()> {
    noise_case(&[15, 11, 40], &[9, 3, 10]).check(device)?;
    let mask = Some(random::<u8>(&[3, 2, 3], 3).mapv(f64::from));
    Case { mask, ..noise_case(&[9, 10, 150], &[3, 2, 3]) }.check(device).map(drop)
}

/// Past a width of 129 or a height of 256, a band of ones makes the window sums.
fn very_wide_templates(device: &Device) -> Result<()> {
    for [height, width] in [[1, 130], [4, 145], [5, 200], [3, 224], [2, 385], [257, 3]] {
        noise_case(&[height + 26, width + 130], &[height, width]).check(device)?;
        Case { mode: Mode::Same, ..white_case(&[7, 40], &[height, width]) }.check(device)?;
    }
    let colours = noise_case(&[9, 160, 2], &[2, 140, 2]);
    Case { axes: Axes::CHANNELS_LAST, ..colours }.check(device)?;
    noise_case(&[3, 9, 160], &[2, 2, 140]).check(device).map(drop)
}

/// Under zeros and ones, bright windows have large sums, and some windows are flat only there.
fn large_masks_of_ones(device: &Device) -> Result<()> {
    let mask = random::<u8>(&[45, 60], 3).mapv(|value| value > 20);
    let mut image = random::<u8>(&[71, 190], 1).mapv(|value| value | 254);
    image.slice_mut(s![..45, ..60]).into_dyn().assign(&mask.mapv(|is_set| 255 * u8::from(is_set)));
    let case = Case::new(image, random::<u8>(&[45, 60], 2));
    Case { mask: Some(mask.mapv(f64::from)), ..case }.check(device).map(drop)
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
