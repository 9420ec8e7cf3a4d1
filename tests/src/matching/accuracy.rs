//! Scenes in which running sums and single-precision transforms go wrong.

use super::reference::Case;
use crate::support::{compare::require_close, random, runner::is_emulated};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD, Axis, s, stack};
use oxel::{
    AnyArray, Axes, Device,
    matching::{Combine, Mode},
};

tests!(on Cpu, Gpu: finds_its_own_corner, flat_windows_score_zero, flat_templates_score_zero, bright_and_nearly_flat,
    faint_beside_a_strong_edge, around_the_limit_of_flatness, values_of_any_size, spiky_float_templates, equal_weights_change_nothing,
    flat_under_the_mask, flat_channels, large_templates_beside_huge_values);

const SHAPE: [usize; 2] = [44, 150];

/// `value(x, noise)` for each pixel, with noise from 0 to 1.
fn scene<T>(value: impl Fn(usize, f32) -> T) -> Array2<T> {
    let noise = random::<f32>(&SHAPE, 5);
    Array2::from_shape_fn(SHAPE, |(y, x)| value(x, noise[[y, x]]))
}

/// Checks a search on each engine: a narrow template, a wide one and a masked one.
fn check_all_ways(device: &Device, image: impl Into<AnyArray>) -> Result<()> {
    let image = image.into();
    let case = |shape: &[usize]| Case {
        mode: Mode::Same,
        ..Case::new(image.clone(), random::<u8>(shape, 6))
    };
    case(&[9, 8]).check(device)?;
    case(&[2, 130]).check(device)?;
    Case {
        mask: Some(random::<f64>(&[7, 6], 7).mapv(|weight| (weight - 0.2).max(0.0))),
        ..case(&[7, 6])
    }
    .check(device)
    .map(drop)
}

fn finds_its_own_corner(device: &Device) -> Result<()> {
    let image = scene(|x, noise| (x as f32 + 40.0 * noise) as u8);
    let scores = Case::new(image.clone(), image.slice(s![..10, ..10]).to_owned()).check(device)?;
    ensure!(scores[[0, 0]] >= 1.0 - 1e-6, "the corner scores {}", scores[[0, 0]]);
    Ok(())
}

fn flat_windows_score_zero(device: &Device) -> Result<()> {
    let banded = |x: usize, noise: f32, level: f32| if x < 10 { noise } else { level };
    check_all_ways(device, scene(|x, noise| (255.0 * banded(x, noise, 1.0)) as u8))?;
    check_all_ways(device, scene(|x, noise| (65535.0 * banded(x, noise, 0.0)) as u16))?;
    [0.0, 1e-3, 0.1, -7.3]
        .into_iter()
        .try_for_each(|level| check_all_ways(device, scene(|x, noise| banded(x, noise, level))))
}

fn flat_templates_score_zero(device: &Device) -> Result<()> {
    for shape in [[5, 5], [3, 131]] {
        let nearly =
            Array2::from_shape_fn(shape, |(y, x)| if y == x { 1000.0001_f32 } else { 1000.0 });
        for template in [
            Array2::from_elem(shape, 201_u8).into(),
            Array2::from_elem(shape, 0.1_f32).into(),
            AnyArray::from(nearly),
        ] {
            let scores = Case::new(scene(|_, noise| noise), template).run(device)?;
            ensure!(scores.iter().all(|&score| score == 0.0), "a flat template has a score");
        }
    }
    Ok(())
}

fn bright_and_nearly_flat(device: &Device) -> Result<()> {
    check_all_ways(device, scene(|x, noise| if x < 8 { 0 } else { 255 - u8::from(noise < 0.01) }))?;
    check_all_ways(
        device,
        scene(|x, noise| if x < 8 { 0 } else { 65535 - u16::from(noise < 0.01) }),
    )?;
    check_all_ways(device, scene(|_, noise| 30000.0 + noise))
}

/// The faint side crosses each engine's bound, and then needs scoring again in few windows or in most.
fn faint_beside_a_strong_edge(device: &Device) -> Result<()> {
    for faintness in [1e-2, 1e-3, 1e-5, 1e-8, 1e-20] {
        check_all_ways(
            device,
            scene(|x, noise| if x < 8 { 1.0 + noise } else { faintness * noise }),
        )?;
    }
    check_all_ways(device, scene(|x, noise| if x < 130 { noise } else { 1e-6 * noise }))?;
    check_all_ways(device, scene(|x, noise| noise * 0.7_f32.powi(x as i32)))
}

/// Scoring these from the definition would take minutes.
fn large_templates_beside_huge_values(device: &Device) -> Result<()> {
    let (side, reach) = if is_emulated(device) { (170, 131) } else { (1100, 400) };
    let (noise, template) = (random::<f32>(&[side, side], 1), random::<u8>(&[reach, reach], 2));
    let missing =
        Array2::from_shape_fn(
            (side, side),
            |(y, x)| if x + y < 9 { f32::MIN } else { noise[[y, x]] },
        );
    let fading = Array2::from_shape_fn((side, side), |(y, x)| {
        noise[[y, x]] * 1e-30_f32.powf(x as f32 / (side - reach) as f32)
    });
    Case::new(missing, template.clone()).check(device)?;
    Case::new(fading, template.clone()).check(device)?;

    let mask = Array2::from_shape_fn((reach, reach), |(_, x)| f64::from(x % 2 == 0)).into_dyn();
    let stripes =
        Array2::from_shape_fn((side, side), |(y, x)| if x % 2 == 0 { 0.0 } else { noise[[y, x]] });
    Case { mask: Some(mask), ..Case::new(stripes, template) }.check(device).map(drop)
}

fn around_the_limit_of_flatness(device: &Device) -> Result<()> {
    let grain = |x: usize, noise: f32| 1000.0 + noise * (x as f32 * 5e-5);
    check_all_ways(device, scene(grain))?;
    check_all_ways(device, scene(|x, noise| if x == 0 { 0.0 } else { grain(x, noise) }))
}

fn values_of_any_size(device: &Device) -> Result<()> {
    for size in [f32::MAX, 1e-36, 1e-42] {
        let image = scene(|_, noise| size * (2.0 * noise - 1.0));
        check_all_ways(device, image.clone())?;
        Case::new(image.clone(), image.slice(s![3..9, 4..12]).to_owned()).check(device)?;
    }
    check_all_ways(device, scene(|x, noise| if x == 3 { f32::MIN } else { noise }))
}

/// One outlier makes 16 bits too few for the rest of a template.
fn spiky_float_templates(device: &Device) -> Result<()> {
    let mut template = random::<f32>(&[33, 33], 8);
    template[[4, 5]] = 3000.0;
    Case::new(scene(|_, noise| noise), template.clone()).check(device)?;
    Case::new(scene(|_, noise| (255.0 * noise) as u8), template + 1e6).check(device).map(drop)
}

fn equal_weights_change_nothing(device: &Device) -> Result<()> {
    let case =
        Case::new(scene(|_, noise| 65535 - u16::from(noise < 0.003)), random::<u16>(&[19, 19], 6));
    let masked = Case { mask: Some(ArrayD::from_elem(vec![19, 19], 255.0)), ..case.clone() };
    require_close(&masked.run(device)?, &case.check(device)?, 0.0)
}

fn flat_under_the_mask(device: &Device) -> Result<()> {
    let mask = Array2::from_shape_fn(
        (6, 6),
        |(y, x)| if x % 2 == 0 { 1e300 / (1 + y) as f64 } else { 0.0 },
    )
    .into_dyn();
    let stripes = |level: f32| scene(|x, noise| if x % 2 == 0 { level } else { 200.0 * noise });
    for image in [
        stripes(0.0).into(),
        stripes(77.7).into(),
        AnyArray::from(stripes(0.0).mapv(|value| value as u8)),
    ] {
        let case =
            |mask| Case { mask: Some(mask), ..Case::new(image.clone(), random::<u8>(&[6, 6], 6)) };
        let scores = case(&mask / 1e300).check(device)?;
        ensure!(
            scores.slice(s![.., ..;2]).iter().all(|&score| score == 0.0),
            "a masked-out pixel counts"
        );
        require_close(&case(mask.clone()).run(device)?, &scores, 1e-6)?;
    }
    Ok(())
}

fn flat_channels(device: &Device) -> Result<()> {
    let planes = [
        scene(|_, noise| noise),
        scene(|x, noise| if x < 70 { 5.0 } else { 9.0 * noise }),
        scene(|x, noise| x as f32 * noise),
    ];
    let image = stack(Axis(2), &planes.each_ref().map(|plane| plane.view()))?;
    for combine in [Combine::Joint, Combine::Mean, Combine::Product] {
        for left in [10, 100] {
            let template = image.slice(s![..6, left..left + 7, ..]).to_owned();
            Case { axes: Axes::CHANNELS_LAST, combine, ..Case::new(image.clone(), template) }
                .check(device)?;
        }
    }
    Ok(())
}
