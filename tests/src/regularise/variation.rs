//! The total variation of an image.

use super::{case::noise, reference::total_variation};
use crate::support::compare::to_f64;
use anyhow::{Result, ensure};
use ndarray::{ArrayViewD, Axis, array};
use oxel::{Axes, Device, regularise::TotalVariation};

tests!(on Cpu, Gpu: matches_the_reference, adds_up_channels, stops_at_each_frame, measures_a_corner);

fn require_near(got: f64, expected: f64) -> Result<()> {
    ensure!((got - expected).abs() <= 1e-6 * expected, "{got} is not {expected}");
    Ok(())
}

fn matches_the_reference(device: &Device) -> Result<()> {
    for shape in [
        &[1, 1][..],
        &[1, 2048],
        &[3, 2049],
        &[300, 1],
        &[37, 53],
        &[5, 7, 9],
        &[2, 1, 4100],
        &[700, 3],
        &[41, 40, 43],
        &[1, 13, 22],
        &[1300, 5, 90],
    ] {
        let image = noise(shape, 1);
        for isotropic in [true, false] {
            let got = TotalVariation::new().isotropic(isotropic).run(device, &image)?;
            require_near(got, total_variation(&to_f64(&image), isotropic))?;
        }
    }
    Ok(())
}

fn adds_up_channels(device: &Device) -> Result<()> {
    let image = crate::support::random::<u8>(&[2, 9, 130, 3], 2);
    for axis in 1..4 {
        let of_frame = |frame: ArrayViewD<f64>| -> f64 {
            frame
                .axis_iter(Axis(axis - 1))
                .map(|channel| total_variation(&channel.to_owned(), true))
                .sum()
        };
        let variation = TotalVariation::new().axes(Axes::channels_at(axis as isize).batched());
        let expected = to_f64(&image).outer_iter().map(of_frame).sum();
        for stored in crate::support::in_every_order(&image) {
            require_near(variation.run(device, &stored)?, expected)?;
        }
    }
    Ok(())
}

/// A GPU's thread walks down 8 rows or more, so through several short frames.
fn stops_at_each_frame(device: &Device) -> Result<()> {
    for height in [1, 2, 3, 7, 8, 11] {
        let frames = noise(&[5, height, 6], 3);
        let of_frame = |frame: ArrayViewD<f64>| total_variation(&frame.to_owned(), true);
        require_near(
            TotalVariation::new().axes(Axes::GREY.batched()).run(device, &frames)?,
            to_f64(&frames).outer_iter().map(of_frame).sum(),
        )?;
    }
    Ok(())
}

fn measures_a_corner(device: &Device) -> Result<()> {
    let image = array![[0_u8, 3], [4, 4]];
    require_near(TotalVariation::new().run(device, &image)?, 5.0 + 1.0)?;
    require_near(TotalVariation::new().isotropic(false).run(device, &image)?, 7.0 + 1.0)
}
