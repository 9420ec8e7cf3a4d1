//! Every path against the golden files and the reference.

use super::{nlm, reference};
use crate::support::{
    compare::{require_close, to_f64},
    golden, random, seeded,
};
use anyhow::{Context, Result};
use ndarray::ArrayD;
use oxel::{Axes, Device, Operation, nlm::Nlm};
use rand::Rng;

tests!(
    on Cpu, Gpu: matches_the_golden_files, takes_every_patch_in_an_image, takes_every_patch_in_a_volume,
    takes_any_size, takes_any_search_radius, takes_random_settings, is_exact_beside_a_hot_pixel,
    keeps_pixels_that_have_no_weight, takes_uncommon_patches_across_tiles, takes_uncommon_patches_in_rounds,
    takes_wide_patches_in_a_wide_search
);
tests!(on Cpu, RealGpu: has_no_seams, reaches_the_end_of_a_long_image);
tests!(on RealGpu: equals_the_cpu_across_bricks);

const TOLERANCE: f64 = 2e-6;

/// The image's first axis holds channels.
fn check_image(device: &Device, image: &ArrayD<f32>, nlm: Nlm) -> Result<()> {
    let nlm = nlm.axes(Axes::channels_at(0));
    require_close(&nlm.run(device, image)?, &reference::nlm(&to_f64(image), &nlm), TOLERANCE)
        .with_context(|| format!("{:?} by {nlm:?}", image.shape()))
}

fn check(device: &Device, shape: &[usize], nlm: Nlm) -> Result<()> {
    check_image(device, &random(shape, shape.iter().sum::<usize>() as u64), nlm)
}

fn matches_the_golden_files(device: &Device) -> Result<()> {
    golden::check("regularisers", &["nlm"], |case| {
        let number = |name| case.number(name).map(|value| value as f32);
        let radius = |name| case.number(name).map(|value| value as usize).context(name);
        let mut nlm = Nlm::new()
            .search_radius(radius("search_radius")?)
            .patch_radius(radius("patch_radius")?);
        (nlm.h, nlm.sigma, nlm.patch_sigma) = (number("h"), number("sigma"), number("patch_sigma"));
        nlm.centre_weight = number("centre_weight").unwrap_or(nlm.centre_weight);
        Ok(nlm.axes(case.axes()).run(device, &case.inputs[0])?)
    })
}

fn takes_every_patch_in_an_image(device: &Device) -> Result<()> {
    for (channels, most) in [(1, 6), (2, 1), (3, 4), (5, 1)] {
        for radius in 0..=most {
            check(device, &[channels, 11, 67], nlm(2, radius))?;
            check(device, &[channels, 11, 67], nlm(2, radius).patch_sigma(1.5))?;
        }
    }
    for radius in [7, 8, 9, 19] {
        check(device, &[1, 18, 5], nlm(1, radius))?;
    }
    check(device, &[2, 18, 5], nlm(1, 9).patch_sigma(4.0))?;
    check(device, &[1, 9, 12], nlm(1, 20))
}

fn takes_every_patch_in_a_volume(device: &Device) -> Result<()> {
    for (channels, most) in [(1, 4), (3, 1)] {
        for radius in 0..=most {
            check(device, &[channels, 3, 15, 29], nlm(1, radius))?;
            check(device, &[channels, 3, 15, 29], nlm(1, radius).patch_sigma(1.5))?;
        }
    }
    Ok(())
}

/// A grey image with a large patch has tiles of under 32 by 128 pixels. With channels they are 16 by
/// under 256, and a volume goes 16 planes at a time.
fn takes_uncommon_patches_across_tiles(device: &Device) -> Result<()> {
    check(device, &[1, 65, 125], nlm(1, 6))?;
    check(device, &[2, 18, 260], nlm(1, 1))?;
    check(device, &[1, 18, 3, 4], nlm(1, 5))?;
    check(device, &[2, 17, 5, 3], nlm(1, 1))
}

/// One kernel stretches over these radii, and its tiles narrow as they grow.
fn takes_wide_patches_in_a_wide_search(device: &Device) -> Result<()> {
    for radius in 6..=15 {
        check(device, &[1, 3, 55], nlm(4, radius))?;
    }
    check(device, &[1, 37, 6], nlm(4, 14))?;
    check(device, &[1, 35, 3], nlm(11, 7))
}

/// Past 24 offsets, or for a grey image past a search radius of 10, totals wait in memory.
fn takes_uncommon_patches_in_rounds(device: &Device) -> Result<()> {
    for radius in [10, 11] {
        check(device, &[1, 24, 3], nlm(radius, 4).patch_sigma(2.0))?;
    }
    check(device, &[4, 19, 9], nlm(5, 1))?;
    check(device, &[2, 3, 4, 5], nlm(2, 1))
}

fn takes_any_size(device: &Device) -> Result<()> {
    for [rows, columns] in [[1, 1], [1, 9], [9, 1], [2, 2], [5, 54], [6, 55], [37, 53], [19, 190]] {
        check(device, &[1, rows, columns], nlm(3, 2))?;
    }
    for [planes, rows, columns] in [[2, 2, 2], [5, 7, 9], [3, 4, 24], [7, 27, 60]] {
        check(device, &[1, planes, rows, columns], nlm(2, 1))?;
    }
    Ok(())
}

/// Past some radius the window takes several launches.
fn takes_any_search_radius(device: &Device) -> Result<()> {
    for radius in [0, 1, 5, 6, 10, 11, 23] {
        check(device, &[1, 10, 45], nlm(radius, 1))?;
    }
    for radius in [5, 6, 12] {
        check(device, &[3, 7, 45], nlm(radius, 1))?;
    }
    check(device, &[1, 3, 4, 9], nlm(5, 2))?;
    check(device, &[1, 3, 4, 9], nlm(6, 1))
}

fn takes_random_settings(device: &Device) -> Result<()> {
    let mut generator = seeded(1);
    for _ in 0..16 {
        let (dimensions, channels) = (generator.random_range(2..=3), generator.random_range(1..=4));
        let (longest, widest) = if dimensions == 2 { (70, 4) } else { (10, 2) };
        let sides: Vec<_> = (0..dimensions).map(|_| generator.random_range(2..=longest)).collect();
        let mut nlm = nlm(generator.random_range(1..=widest), generator.random_range(0..=widest))
            .h(generator.random_range(0.15..1.0))
            .sigma(generator.random_range(0.0..0.3))
            .centre_weight(generator.random_range(0.0..2.0));
        nlm.patch_sigma = generator.random_bool(0.3).then(|| generator.random_range(0.2..3.0));
        check(device, &[&[channels], &sides[..]].concat(), nlm)?;
    }
    Ok(())
}

/// A running sum would carry the hot pixel's rounding error into the patches after it.
fn is_exact_beside_a_hot_pixel(device: &Device) -> Result<()> {
    for (shape, hot) in [(&[1, 24, 40][..], &[0, 9, 11][..]), (&[1, 6, 14, 12], &[0, 2, 5, 4])] {
        let mut image = random::<f32>(shape, 1);
        image[hot] = 1e7;
        check_image(device, &image, nlm(2, 2))?;
        check_image(device, &image, nlm(1, if shape.len() == 3 { 6 } else { 4 }))?;
    }
    Ok(())
}

fn keeps_pixels_that_have_no_weight(device: &Device) -> Result<()> {
    let image = random::<f32>(&[20, 30], 1);
    require_close(
        &nlm(3, 2).h(0.01).sigma(0.0).centre_weight(0.0).run(device, &image)?,
        &image,
        0.0,
    )
}

/// These sizes take several of the CPU's bricks along every axis.
fn has_no_seams(device: &Device) -> Result<()> {
    check(device, &[1, 330, 310], nlm(3, 1))?;
    check(device, &[3, 170, 190], nlm(2, 1))?;
    check(device, &[1, 70, 75, 80], nlm(1, 1))
}

fn reaches_the_end_of_a_long_image(device: &Device) -> Result<()> {
    check(device, &[1, 70_000, 4], nlm(1, 1))?;
    check(device, &[1, 4, 70_000], nlm(1, 1))
}

fn equals_the_cpu_across_bricks(device: &Device) -> Result<()> {
    let volume = random::<f32>(&[340, 330, 320], 1);
    let frames = random::<f32>(&[70_000, 3, 5], 2);
    let (batched, pair) =
        (nlm(1, 1).axes(Axes::GREY.batched()), nlm(1, 1).axes(Axes::channels_at(0)));
    let two_channels = volume.to_shape((2, 170 * 33, 3200))?.into_dyn();
    for (nlm, image) in
        [(nlm(1, 1), volume.view()), (batched, frames.view()), (pair, two_channels.view())]
    {
        require_close(&nlm.run(device, &image)?, &nlm.run(&Device::cpu(), &image)?, TOLERANCE)?;
    }
    Ok(())
}
