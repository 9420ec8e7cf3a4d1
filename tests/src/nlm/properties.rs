//! What holds whatever the path: defaults, units, layouts and errors.

use super::nlm;
use crate::support::{
    compare::{require_close, require_error, to_f64},
    random,
};
use anyhow::{Result, ensure};
use ndarray::{Array2, ArrayD, Axis, s};
use oxel::{
    AnyArray, Axes, Device, DeviceArray, Error, Operation,
    nlm::Nlm,
    noise::{AddNoise, EstimateNoise},
};
use std::ops::ControlFlow;

tests!(
    on Cpu, Gpu: gains_with_no_parameters, defaults_follow_the_noise, leaves_flat_images_alone, scales_with_the_data,
    repeats_far_from_the_origin, keeps_missing_samples_in_place, treats_frames_apart, takes_any_layout,
    refuses_bad_input, refuses_missing_samples
);
tests!(on Cpu, RealGpu: can_be_cancelled);
tests!(on Gpu: gives_the_same_bits_on_the_device);

fn gains_with_no_parameters(device: &Device) -> Result<()> {
    let phantom =
        Array2::from_shape_fn((64, 64), |(y, x)| match (y as f32 - 30.0).hypot(x as f32 - 34.0) {
            ..9.0 => 0.8_f32,
            9.0..24.0 => 0.5,
            _ => 0.2,
        });
    let noisy = AddNoise::new(0.05).seed(1).run(&Device::cpu(), &phantom)?;
    let mut words = noisy.mapv(|value| (value * 4000.0).round() as u16);
    words[[0, 0]] = u16::MAX;
    let bytes = noisy.mapv(|value| (value * 255.0).round() as u8);
    for (image, unit) in
        [(AnyArray::from(bytes), 255.0), (words.into(), 4000.0), ((&noisy * 0.02).into(), 0.02)]
    {
        let error = |image: &AnyArray| {
            (to_f64(image) / unit - to_f64(&phantom.clone().into_dyn()))
                .pow2()
                .iter()
                .skip(1)
                .sum::<f64>()
        };
        let gain = 10.0 * (error(&image) / error(&Nlm::new().run(device, &image)?)).log10();
        ensure!(gain > 10.0, "only {gain} dB with white at {unit}");
    }
    Ok(())
}

fn defaults_follow_the_noise(device: &Device) -> Result<()> {
    let (image, axes) = (random::<u8>(&[2, 12, 14, 3], 1), Axes::CHANNELS_LAST.batched());
    let noise = EstimateNoise::new().axes(axes).run(device, &image)?;
    let plain = Nlm::new().search_radius(2).axes(axes);
    for (nlm, h, sigma) in [
        (plain.clone(), 0.8 * noise, noise),
        (plain.clone().sigma(3.0), 0.8 * noise, 3.0),
        (plain.clone().h(50.0), 50.0, 0.0),
    ] {
        let (result, used) = nlm.run_with_info(device, &image)?;
        ensure!((used.h, used.sigma) == (h, sigma), "{used:?}");
        require_close(&result, &plain.clone().h(h).sigma(sigma).run(device, &image)?, 0.0)?;
    }
    Ok(())
}

fn leaves_flat_images_alone(device: &Device) -> Result<()> {
    nlm(2, 2).check_finite(false).run(device, &Array2::from_elem((9, 13), f32::NAN))?;
    for level in [0.0, -3.7_f32, f32::MAX] {
        let image = ArrayD::from_elem(vec![9, 13], level);
        for nlm in [Nlm::new(), nlm(2, 2), nlm(2, 6)] {
            require_close(&nlm.run(device, &image)?, &image, 0.0)?;
        }
    }
    let image = random::<u16>(&[9, 13], 1);
    require_close(&nlm(2, 2).h(0.0).run(device, &image)?, &image, 0.0)
}

fn scales_with_the_data(device: &Device) -> Result<()> {
    let image = random::<f32>(&[12, 20], 1);
    let expected = nlm(3, 2).run(device, &image)?;
    for unit in [1e-30, 255.0, 1e30] {
        let scaled = nlm(3, 2).h(0.2 * unit).sigma(0.25 * unit).run(device, &(&image * unit))?;
        require_close(&(scaled / unit), &expected, 2e-6)?;
    }
    let box_mean = nlm(3, 2).h(1e6).run(device, &image)?;
    for extreme in [nlm(3, 2).h(1e30), nlm(3, 2).h(1e-44).sigma(5.0)] {
        require_close(&extreme.run(device, &image)?, &box_mean, 1e-6)?;
    }
    let huge = &image * 1e30;
    require_close(&nlm(3, 2).h(1e-44).sigma(0.0).run(device, &huge)?, &huge, 0.0)
}

/// One step of `f32` at 30000 is 0.002, so the two may round a step apart and no more.
fn repeats_far_from_the_origin(device: &Device) -> Result<()> {
    let tile = random::<f32>(&[5, 5, 5], 1);
    let volume = ArrayD::from_shape_fn(vec![25, 25, 65], |at| {
        30_000.0 + tile[[at[0] % 5, at[1] % 5, at[2] % 5]]
    });
    let result = nlm(2, 1).run(device, &volume)?;
    let tile_at = |[z, y, x]: [usize; 3]| {
        result.slice(s![z..z + 5, y..y + 5, x..x + 5]).to_owned().into_dyn()
    };
    require_close(&tile_at([15, 15, 55]), &tile_at([5, 5, 5]), 0.002)?;
    require_close(&(&result - 30_000.0), &nlm(2, 1).run(device, &(volume - 30_000.0))?, 0.001)
}

fn refuses_missing_samples(device: &Device) -> Result<()> {
    let mut image = random::<f32>(&[20, 70, 3], 1);
    (image[[9, 9, 0]], image[[3, 20, 2]]) = (f32::NAN, f32::NEG_INFINITY);
    let (nlm, words) = (nlm(1, 1).axes(Axes::CHANNELS_LAST), ["`image` has 2 NaN", "[3, 20, 2]"]);
    require_error(nlm.run(device, &image), &words)?;
    require_error(nlm.run(&device.clone().with_memory_limit(20_000), &image), &words)?;
    // The same data is two volumes, of which only the first is spoilt.
    let volumes =
        image.to_shape((2, 10, 21, 10))?.mapv(|value| if value.is_nan() { 0.0 } else { value });
    require_error(nlm.clone().axes(Axes::GREY.batched()).run(device, &volumes), &["1 NaN"])?;
    if device.gpu().is_ok() {
        let resident = DeviceArray::upload(device, &image)?;
        for nlm in [nlm.clone().h(0.0), nlm.clone().patch_radius(6), nlm] {
            require_error(nlm.run(device, &resident).map(drop), &words)?;
        }
    }
    Ok(())
}

fn keeps_missing_samples_in_place(device: &Device) -> Result<()> {
    for nlm in [nlm(3, 2), nlm(3, 1).patch_sigma(1.0), nlm(2, 6)] {
        let mut image = random::<f32>(&[20, 70], 1);
        let whole = nlm.run(device, &image)?;
        (image[[9, 9]], image[[3, 20]]) = (f32::NAN, f32::NEG_INFINITY);
        let result = nlm.check_finite(false).run(device, &image)?;
        ensure!(result[[9, 9]].is_nan() && result[[3, 20]] == f32::NEG_INFINITY);
        ensure!(result.iter().filter(|value| !(0.0..=1.0).contains(*value)).count() == 2);
        ensure!(result.slice(s![.., 30..]) == whole.slice(s![.., 30..]));
    }
    Ok(())
}

fn treats_frames_apart(device: &Device) -> Result<()> {
    for (shape, axes) in [
        (&[3, 9, 12][..], Axes::GREY),
        (&[3, 9, 12, 3], Axes::CHANNELS_LAST),
        (&[3, 9, 12, 2], Axes::CHANNELS_LAST),
        (&[2, 4, 5, 6], Axes::GREY),
        (&[2, 4, 5, 6, 2], Axes::CHANNELS_LAST),
    ] {
        let frames = random::<f32>(shape, 1);
        let results = nlm(2, 1).axes(axes.batched()).run(device, &frames)?;
        for (frame, result) in frames.outer_iter().zip(results.outer_iter()) {
            ensure!(nlm(2, 1).axes(axes).run(device, frame)? == result, "{shape:?}");
        }
    }
    // How a large patch's sum rounds depends on where it lies in a tile.
    let frames = random::<f32>(&[3, 33, 9], 1);
    for nlm in [nlm(2, 6), nlm(11, 6)] {
        let results = nlm.clone().axes(Axes::GREY.batched()).run(device, &frames)?;
        for (frame, result) in frames.outer_iter().zip(results.outer_iter()) {
            require_close(&nlm.run(device, frame)?, &result.to_owned(), 1e-6)?;
        }
    }
    Ok(())
}

fn takes_any_layout(device: &Device) -> Result<()> {
    let (image, nlm) = (random::<u8>(&[14, 21], 1), nlm(2, 1).h(60.0));
    let expected = nlm.run(device, &image)?;
    for axis in 0..3 {
        let slab = nlm.run(device, image.view().insert_axis(Axis(axis)))?;
        require_close(&slab.remove_axis(Axis(axis)), &expected, 0.0)?;
    }
    for view in [image.t(), image.slice(s![..;-1, ..;2]).into_dyn()] {
        require_close(
            &nlm.run(device, &view)?,
            &nlm.run(device, &view.as_standard_layout())?,
            0.0,
        )?;
    }
    let mut bytes = ArrayD::<u8>::zeros(image.shape());
    nlm.run_into(device, &image, &mut bytes)?;
    require_close(&bytes, &expected, 0.5)
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let (image, volume) = (random::<f32>(&[8, 8], 1), random::<f32>(&[8, 8, 8], 1));
    for (nlm, words) in [
        (Nlm::new().h(-1.0), ["`h`", "-1"]),
        (Nlm::new().sigma(f32::NAN), ["`sigma`", "NaN"]),
        (Nlm::new().patch_sigma(0.0), ["`patch_sigma`", "above 0"]),
        (Nlm::new().centre_weight(f32::INFINITY), ["`centre_weight`", "inf"]),
        (Nlm::new().search_radius(101), ["`search_radius`", "at most 100"]),
        (Nlm::new().patch_radius(usize::MAX), ["`patch_radius`", "at most 20"]),
    ] {
        require_error(nlm.run(device, &image), &words)?;
    }
    require_error(
        Nlm::new().search_radius(21).run(device, &volume),
        &["`search_radius`", "at most 20"],
    )?;
    require_error(Nlm::new().run(device, &random::<f32>(&[8, 8, 3], 1)), &["channel_axis"])?;
    require_error(Nlm::new().run(device, &random::<f32>(&[8, 0], 1)), &["image", "not empty"])
}

fn can_be_cancelled(device: &Device) -> Result<()> {
    let device = device.clone().with_progress(|_| ControlFlow::Break(()));
    // A GPU asks only once it has several tenths of a second queued.
    let radius = if device.gpu().is_ok() { 100 } else { 20 };
    let image = random::<f32>(&[5000, 5000], 1);
    for patch in [6, 15] {
        let result = nlm(radius, patch).run(&device, &image);
        ensure!(matches!(result, Err(Error::Cancelled)), "patch {patch}: {:?}", result.err());
    }
    Ok(())
}

fn gives_the_same_bits_on_the_device(device: &Device) -> Result<()> {
    for shape in [&[30, 130][..], &[9, 14, 33]] {
        let image = random::<f32>(shape, 1);
        let resident = nlm(2, 2).run(device, &DeviceArray::upload(device, &image)?)?;
        require_close(&resident.download()?, &nlm(2, 2).run(device, &image)?, 0.0)?;
    }
    Ok(())
}
