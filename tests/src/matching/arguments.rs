//! Bad arguments, and stopping a search.

use crate::support::{compare::require_error, random};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD};
use oxel::{
    Axes, Device, Error, Operation,
    matching::{FindMatches, MatchTemplate, Mode},
    parse_name,
};
use std::ops::ControlFlow;

tests!(on Cpu, Gpu: refuses_bad_shapes, refuses_bad_masks, refuses_what_is_not_finite, refuses_bad_peak_rules);
tests!(on Cpu: can_be_cancelled);

fn refuses_bad_shapes(device: &Device) -> Result<()> {
    let run = |image: &[usize], template: &[usize], axes| {
        MatchTemplate::new(&random::<u8>(template, 1))
            .axes(axes)
            .run(device, &random::<u8>(image, 2))
    };
    require_error(run(&[0, 5], &[1, 1], Axes::GREY), &["`image`", "empty"])?;
    require_error(run(&[5, 5], &[1, 0], Axes::GREY), &["`template`", "empty"])?;
    require_error(run(&[5], &[1], Axes::GREY), &["`image`", "2 to 3 axes"])?;
    require_error(run(&[5, 5], &[2, 6], Axes::GREY), &["`template`", "[2, 6]", "[5, 5]", "same"])?;
    require_error(run(&[5, 5, 5], &[2, 2], Axes::GREY), &["`template`", "3 axes"])?;
    require_error(run(&[5, 5, 5], &[1, 2, 2], Axes::GREY.batched()), &["`template`", "2 axes"])?;
    require_error(run(&[5, 5, 3], &[2, 2, 4], Axes::CHANNELS_LAST), &["`template`", "3 channels"])?;
    require_error(run(&[5, 5, 3], &[2, 2, 3], Axes::default()), &["`channel_axis`"])?;
    require_error(parse_name::<Mode>("mode", "full"), &["`mode`", "full", "valid", "same"])
}

fn refuses_bad_masks(device: &Device) -> Result<()> {
    let (image, template) = (random::<u8>(&[9, 9], 1), random::<u8>(&[2, 3], 2));
    let run =
        |mask: Array2<f64>| MatchTemplate::new(&template).mask(mask.into_dyn()).run(device, &image);
    require_error(run(Array2::ones((3, 2))), &["`mask`", "[3, 2]", "[2, 3]"])?;
    require_error(run(Array2::zeros((2, 3))), &["`mask`", "0 everywhere"])?;
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        let mask = Array2::from_shape_fn((2, 3), |at| if at == (1, 2) { bad } else { 1.0 });
        require_error(run(mask), &["`mask`", &bad.to_string(), "[1, 2]"])?;
    }
    Ok(())
}

fn refuses_what_is_not_finite(device: &Device) -> Result<()> {
    let spoilt = |array: &ArrayD<f32>, bad: f32| {
        let mut array = array.clone();
        array.iter_mut().last().into_iter().for_each(|value| *value = bad);
        array
    };
    let image = random::<f32>(&[40, 140], 1);
    for bad in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for template in [random::<f32>(&[3, 3], 2), random::<f32>(&[2, 131], 2)] {
            let matching = MatchTemplate::new(&template);
            require_error(matching.run(device, &spoilt(&image, bad)), &["`image`", "[39, 139]"])?;
            require_error(
                MatchTemplate::new(&spoilt(&template, bad)).run(device, &image),
                &["`template`", "NaN"],
            )?;
            let unchecked = matching.check_finite(false).run(device, &spoilt(&image, bad))?;
            ensure!(
                unchecked.iter().all(|score| score.abs() <= 1.0),
                "a score is not from -1 to 1"
            );
        }
    }
    Ok(())
}

fn refuses_bad_peak_rules(device: &Device) -> Result<()> {
    let (image, template) = (random::<u8>(&[9, 9], 1), random::<u8>(&[2, 3], 2));
    let search = || FindMatches::new(MatchTemplate::new(&template));
    require_error(search().threshold(1.5).run(device, &image), &["`threshold`", "1.5", "-1 to 1"])?;
    require_error(search().threshold(f32::NAN).run(device, &image), &["`threshold`", "NaN"])?;
    require_error(
        search().min_distance([1, 2, 3]).run(device, &image),
        &["`min_distance`", "[1, 2, 3]"],
    )
}

fn can_be_cancelled(device: &Device) -> Result<()> {
    let device = device.clone().with_progress(|_| ControlFlow::Break(()));
    let result =
        MatchTemplate::new(&random::<u8>(&[5, 5], 1)).run(&device, &random::<u8>(&[1000, 1000], 2));
    ensure!(matches!(result, Err(Error::Cancelled)), "the search went on");
    Ok(())
}
