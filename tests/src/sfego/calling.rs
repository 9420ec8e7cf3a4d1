//! Tables of scales, channels, kinds of array and errors.

use super::band;
use crate::support::{
    compare::{require_close, require_error},
    random,
};
use anyhow::{Result, ensure};
use ndarray::{ArrayD, Axis, s};
use oxel::{
    Axes, Device, DeviceArray, Error, Operation,
    sfego::{Scale, Sfego, SfegoBands},
};
use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

tests!(on Cpu, Gpu:
    a_table_gives_each_of_its_bands,
    takes_more_small_frames_than_one_launch_holds,
    channels_and_frames_are_independent,
    takes_and_fills_any_strides,
    refuses_bad_arguments,
    refuses_values_that_are_not_finite,
);
tests!(on Cpu: has_the_default_tables, reports_progress_and_stops);
tests!(on Gpu: keeps_device_arrays_on_the_device);

fn has_the_default_tables(_: &Device) -> Result<()> {
    let sizes = |shape: &[usize]| -> Result<Vec<(f64, usize)>> {
        let (bands, image) = (SfegoBands::new(), ArrayD::<u8>::zeros(shape));
        Ok(bands.scales_for(&(&image).into())?.iter().map(|s| (s.ratio, s.radius)).collect())
    };
    let flat =
        [(0.25, 4), (0.25, 8), (0.5, 12), (1.0, 12), (2.0, 13), (2.0, 28), (4.0, 29), (8.0, 31)];
    ensure!(sizes(&[5, 5])? == flat);
    ensure!(sizes(&[1, 5, 5])? == [(1.0, 1), (1.0, 2), (1.0, 6), (2.0, 6), (4.0, 6), (8.0, 7)]);
    Ok(())
}

fn a_table_gives_each_of_its_bands(device: &Device) -> Result<()> {
    let scales = [(0.5, 1), (0.5, 2), (1.0, 2), (0.5, 1), (2.0, 3), (1024.0, 1)];
    let table = SfegoBands::new().scales(scales.map(|(ratio, radius)| Scale::new(ratio, radius)));
    // The volume's working image has the shape of a colour picture.
    for image in [random::<u8>(&[13, 21], 1), random(&[4, 5, 6], 2)] {
        let bands = table.run(device, &image)?;
        ensure!(bands.len() == scales.len(), "there are {} bands", bands.len());
        for (got, (ratio, radius)) in bands.iter().zip(scales) {
            require_close(got, &Sfego::new(radius).ratio(ratio).run(device, &image)?, 0.0)?;
        }
    }
    Ok(())
}

fn channels_and_frames_are_independent(device: &Device) -> Result<()> {
    for (shape, axis) in
        [(&[9, 14, 3][..], 2), (&[2, 9, 14], 0), (&[9, 5, 14], 1), (&[5, 6, 7, 2], 3)]
    {
        for ratio in [1.0, 0.5] {
            let (image, sfego) = (random::<u8>(shape, 1), Sfego::new(2).ratio(ratio));
            let bands = sfego.clone().axes(Axes::channels_at(axis as isize)).run(device, &image)?;
            for (channel, got) in image.axis_iter(Axis(axis)).zip(bands.axis_iter(Axis(axis))) {
                require_close(&got.to_owned(), &sfego.run(device, channel)?, 0.0)?;
            }
        }
    }
    let (video, sfego) = (random::<u16>(&[2, 12, 14, 3], 2), Sfego::new(2).ratio(2.0));
    let bands = sfego.clone().axes(Axes::CHANNELS_LAST.batched()).run(device, &video)?;
    let last = sfego.run(device, video.slice(s![1, .., .., 2]))?;
    require_close(&bands.slice(s![1, .., .., 2]).to_owned().into_dyn(), &last, 0.0)
}

fn takes_more_small_frames_than_one_launch_holds(device: &Device) -> Result<()> {
    let (frames, sfego) = (random::<u8>(&[514, 4, 5], 3), Sfego::new(1));
    let bands = sfego.clone().axes(Axes::GREY.batched()).run(device, &frames)?;
    [0, 1, 511, 512, 513].into_iter().try_for_each(|index| {
        let alone = sfego.run(device, frames.index_axis(Axis(0), index))?;
        require_close(&bands.index_axis(Axis(0), index).to_owned(), &alone, 0.0)
    })
}

fn takes_and_fills_any_strides(device: &Device) -> Result<()> {
    let image = random::<f32>(&[30, 20], 1);
    let view = image.slice(s![..;-2, 1..]).reversed_axes().into_dyn();
    for ratio in [1.0, 2.0] {
        let (sfego, mut out) = (Sfego::new(3).ratio(ratio), ArrayD::<f32>::zeros(vec![15, 19]));
        sfego.run_into(device, view.view(), out.view_mut().reversed_axes())?;
        let expected = sfego.run(device, &view.as_standard_layout().to_owned())?;
        require_close(&out.reversed_axes(), &expected, 0.0)?;
    }
    Ok(())
}

fn keeps_device_arrays_on_the_device(device: &Device) -> Result<()> {
    let image = random::<u8>(&[20, 30], 1);
    let table = SfegoBands::new().scales([Scale::new(1.0, 2), Scale::new(2.0, 2)]);
    let bands: Vec<DeviceArray<f32>> = table.run(device, &DeviceArray::upload(device, &image)?)?;
    for (got, expected) in bands.iter().zip(table.run(device, &image)?) {
        require_close(&got.download()?, &expected, 0.0)?;
    }
    Ok(())
}

fn refuses_bad_arguments(device: &Device) -> Result<()> {
    let (image, volume) = (random::<u8>(&[6, 7], 1), random::<u8>(&[5, 6, 7], 1));
    for radius in [0, 65, usize::MAX] {
        require_error(
            Sfego::new(radius).run(device, &image),
            &["`radius`", &radius.to_string(), "64"],
        )?;
    }
    require_error(Sfego::new(11).run(device, &volume), &["`radius`", "11", "10"])?;
    for ratio in [0.0, -1.0, 0.06, 1025.0, f64::NAN, f64::INFINITY] {
        require_error(
            Sfego::new(1).ratio(ratio).run(device, &image),
            &["`ratio`", "1/16 to 1024"],
        )?;
    }
    let one = ArrayD::<u8>::zeros(vec![1, 1]);
    let long = one.broadcast(vec![1, 1 << 24]).unwrap();
    require_error(
        Sfego::new(1).ratio(0.0625).run(device, long),
        &["`ratio`", "16777216", "134217728"],
    )?;
    for shape in [&[0, 5][..], &[5], &[5, 5, 5, 5]] {
        require_error(Sfego::new(1).run(device, &ArrayD::<u8>::zeros(shape)), &["`image`"])?;
    }
    require_error(Sfego::new(1).run(device, &random::<u8>(&[6, 7, 3], 1)), &["`channel_axis`"])?;
    require_error(SfegoBands::new().scales([]).run(device, &image), &["`scales`"])?;
    let mut out = ArrayD::<f32>::zeros(vec![7, 6]);
    require_error(
        SfegoBands::new().run_into(device, &image, vec![(&mut out).into()]),
        &["`out`", "8"],
    )?;
    let single = SfegoBands::new().scales([Scale::new(1.0, 1)]);
    require_error(single.run_into(device, &image, vec![(&mut out).into()]), &["`out`", "[6, 7]"])
}

fn refuses_values_that_are_not_finite(device: &Device) -> Result<()> {
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let mut image = random::<f32>(&[48, 56], 1);
        let mut out = ArrayD::from_elem(image.shape(), 7.0_f32);
        // Shrinking by 8 skips this pixel.
        image[[47, 55]] = bad;
        require_error(
            Sfego::new(1).ratio(8.0).run_into(device, &image, &mut out),
            &["`image`", "[47, 55]"],
        )?;
        ensure!(out.iter().all(|&value| value == 7.0), "`out` was written");

        let unchecked = Sfego::new(2).check_finite(false).run(device, &image)?;
        image[[47, 55]] = 0.0;
        let clean = band(device, &image, 2)?;
        ensure!(unchecked.slice(s![..43, ..]) == clean.slice(s![..43, ..]), "{bad} spread");
    }
    let mut volume = random::<f32>(&[5, 6, 7], 1);
    volume[[0, 0, 0]] = f32::NAN;
    require_error(Sfego::new(1).run(device, &volume), &["`image`", "[0, 0, 0]"])?;
    ensure!(Sfego::new(1).check_finite(false).run(device, &volume)?.shape() == volume.shape());
    Ok(())
}

fn reports_progress_and_stops(device: &Device) -> Result<()> {
    let (image, seen) = (random::<u8>(&[64, 64], 1), Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let watched = device.clone().with_progress(move |fraction| {
        log.lock().unwrap().push(fraction);
        if fraction < 0.5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    ensure!(matches!(SfegoBands::new().run(&watched, &image), Err(Error::Cancelled)));
    let seen = seen.lock().unwrap();
    ensure!(seen.len() > 1 && seen.is_sorted_by(|a, b| a <= &(b + 1e-5)), "progress went {seen:?}");
    Ok(())
}
