//! What holds for every input, on seeded random shapes and radii.

use super::band;
use crate::support::{compare::require_close, random, seeded};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Dimension};
use oxel::{Axes, Device, Operation, sfego::Sfego};
use rand::Rng;

tests!(on Cpu, Gpu:
    a_constant_gives_zero,
    adding_a_constant_changes_nothing,
    scaling_the_input_scales_the_band,
    every_type_gives_the_same_band,
    the_band_peaks_on_a_bright_blob_of_its_size,
);

/// Checks `property` on random bytes below 128, in 2D and 3D. Many radii exceed their image.
fn for_random_images(seed: u64, property: impl Fn(&ArrayD<u8>, usize) -> Result<()>) -> Result<()> {
    let mut generator = seeded(seed);
    (0..8).try_for_each(|case| {
        let (most_sides, most_radius) =
            if case % 2 == 0 { (&[20, 70][..], 10) } else { (&[6, 10, 36][..], 3) };
        let shape: Vec<_> =
            most_sides.iter().map(|&most| generator.random_range(1..=most)).collect();
        let radius = generator.random_range(1..=most_radius);
        property(&(random::<u8>(&shape, generator.random()) / 2), radius)
            .with_context(|| format!("{shape:?}, radius {radius}"))
    })
}

fn a_constant_gives_zero(device: &Device) -> Result<()> {
    for_random_images(1, |image, radius| {
        let (zeros, seed) = (ArrayD::<f32>::zeros(image.shape()), *image.first().unwrap());
        require_close(&band(device, &image.mapv(|_| 2 * seed), radius)?, &zeros, 0.0)?;
        require_close(&band(device, &image.mapv(|_| u16::MAX), radius)?, &zeros, 0.0)?;
        require_close(&band(device, &(&zeros - 0.1 * f32::from(seed)), radius)?, &zeros, 0.0)?;
        let shrunk = Sfego::new(radius).ratio(1.5).axes(Axes::GREY);
        require_close(&shrunk.run(device, &image.mapv(|_| seed))?, &zeros, 0.0)?;
        // Resizing floats may round them unevenly.
        require_close(&shrunk.run(device, &(&zeros + 0.7))?, &zeros, 1e-6)
    })
}

fn adding_a_constant_changes_nothing(device: &Device) -> Result<()> {
    for_random_images(2, |image, radius| {
        let expected = band(device, image, radius)?;
        require_close(&band(device, &(image + 128), radius)?, &expected, 0.0)?;
        require_close(&band(device, &(image.mapv(u16::from) + 65_000), radius)?, &expected, 0.0)?;
        require_close(&band(device, &(image.mapv(f32::from) - 1e6), radius)?, &expected, 0.0)
    })
}

fn scaling_the_input_scales_the_band(device: &Device) -> Result<()> {
    for_random_images(3, |image, radius| {
        let expected = band(device, image, radius)?;
        require_close(&band(device, &(image * 2), radius)?, &(&expected * 2.0), 0.0)?;
        require_close(
            &(band(device, &(image.mapv(u16::from) * 3), radius)? / 3.0),
            &expected,
            1e-4,
        )?;
        [-80, 100].into_iter().try_for_each(|power| {
            let factor = 2.0_f32.powi(power);
            let scaled = band(device, &(image.mapv(f32::from) * factor), radius)?;
            require_close(&scaled, &(&expected * factor), 0.0)
        })
    })
}

fn every_type_gives_the_same_band(device: &Device) -> Result<()> {
    for_random_images(4, |image, radius| {
        let expected = band(device, image, radius)?;
        require_close(&band(device, &image.mapv(i16::from), radius)?, &expected, 0.0)?;
        require_close(&band(device, &image.mapv(f64::from), radius)?, &expected, 0.0)
    })
}

fn the_band_peaks_on_a_bright_blob_of_its_size(device: &Device) -> Result<()> {
    for rank in [2, 3] {
        let blob = ArrayD::from_shape_fn(vec![13; rank], |at| {
            let distance: f32 = at.slice().iter().map(|&n| (n as f32 - 6.0).powi(2)).sum();
            (-distance / 4.0).exp()
        });
        let band = band(device, &blob, 2)?;
        let peak = band[&vec![6; rank][..]];
        ensure!(peak > 0.1 && band.iter().all(|&value| value <= peak), "{peak} in {rank}D");
    }
    Ok(())
}
