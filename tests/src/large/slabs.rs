//! The iterative methods in slabs, which must give the very bits of a run in one piece.

use super::{follow_refusals, limited};
use crate::support::{
    compare::{require_close, require_error},
    random,
    runner::is_emulated,
    seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis, IxDyn, Slice};
use oxel::{
    Axes, Device, Error, Operation,
    array::Source,
    regularise::{AnyRegulariser, FgpTv, Info, PdTv},
};
use rand::Rng;
use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

tests!(on Cpu, Gpu:
    every_method_keeps_its_bits, runs_stop_at_the_same_iteration, maps_and_other_types_go_too,
    images_go_in_groups_and_alone, warm_starts_resume, bad_values_are_found_first,
    slabs_report_and_cancel, levels_come_from_each_whole_image);
tests!(on Cpu, RealGpu: a_quarter_of_the_need_leaves_no_seams, any_plan_keeps_the_bits);
tests!(on RealGpu: the_limit_bounds_the_card, long_visits_keep_their_bits,
    two_billion_samples_agree_with_a_crop, more_than_the_card_holds_needs_no_limit);

/// Noise that grows along the array, so that no part has the estimate or the range of the whole.
fn uneven(shape: &[usize], seed: u64) -> ArrayD<f32> {
    let (mut image, len) = (random::<f32>(shape, seed), shape.iter().product::<usize>() as f32);
    (0..).zip(&mut image).for_each(|(index, value)| *value *= 0.5 + index as f32 / len);
    image
}

/// Each method, with all its values left to the data.
fn methods<'a>(reference: &'a ArrayD<f32>, iterations: u32) -> Vec<AnyRegulariser<'a>> {
    let set = |mut method: AnyRegulariser<'a>| {
        method.reference = method.method.about().needs_reference.then(|| reference.into());
        method.iterations(iterations).tolerance(0.0).axes(Axes::GREY)
    };
    AnyRegulariser::all().into_iter().map(set).collect()
}

/// The least memory with which `method` runs, as its refusals say.
fn least(device: &Device, method: &impl Operation, image: &ArrayD<f32>) -> Result<usize> {
    // A run that makes progress has its memory.
    let brief = device.clone().with_progress(|fraction| {
        if fraction > 0.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    follow_refusals(|limit| method.run(&limited(&brief, limit), image).map(drop))
}

fn require_same_info(got: &Info, expected: &Info) -> Result<()> {
    let [change, expected_change] = [got, expected].map(|info| info.change.unwrap_or(-1.0));
    let rest = |info: &Info| (info.values.clone(), info.iterations, info.converged);
    // The norms are summed in another order.
    let is_near = (change - expected_change).abs() <= 1e-5 * expected_change.abs();
    ensure!(is_near && rest(got) == rest(expected), "{got:?} is not {expected:?}");
    Ok(())
}

fn require_same(
    device: &Device,
    method: &impl Operation<Info = Info, Output<f32> = f32>,
    image: &ArrayD<f32>,
    limits: &[usize],
) -> Result<Info> {
    let (expected, expected_info) = method.run_with_info(device, image)?;
    for &limit in limits {
        let compare = || {
            let (got, info) = method.run_with_info(&limited(device, limit), image)?;
            require_close(&got, &expected, 0.0)?;
            require_same_info(&info, &expected_info)
        };
        compare().with_context(|| format!("{:?} within {limit} bytes", image.shape()))?;
    }
    Ok(expected_info)
}

fn levels_come_from_each_whole_image(device: &Device) -> Result<()> {
    let (mut frames, reference) = (uneven(&[2, 100, 9], 1), uneven(&[2, 100, 9], 2));
    for (mut frame, level) in frames.outer_iter_mut().zip([60_000.0, -3000.0]) {
        frame += level;
    }
    for method in methods(&reference, 5) {
        let method = method.axes(Axes::GREY.batched());
        require_same(device, &method, &frames, &[least(device, &method, &frames)?])?;
    }
    Ok(())
}

fn every_method_keeps_its_bits(device: &Device) -> Result<()> {
    // Tall shapes slide, and flat ones go in columns. The emulator is slow on volumes.
    let (shapes, iterations): ([&[usize]; 4], _) = match is_emulated(device) {
        true => ([&[100, 9], &[2, 1, 150], &[16, 2, 3], &[2, 70, 3]], 5),
        false => ([&[301, 21], &[5, 1, 403], &[75, 5, 7], &[2, 53, 50]], 13),
    };
    for shape in shapes {
        let (image, reference) = (uneven(shape, 1), uneven(shape, 2));
        for method in methods(&reference, iterations) {
            let (name, least) = (method.method.about().name, least(device, &method, &image)?);
            let limits = if shape[0] >= 100 { vec![least, 3 * least / 2] } else { vec![least] };
            require_same(device, &method, &image, &limits).context(name)?;
        }
    }
    Ok(())
}

fn runs_stop_at_the_same_iteration(device: &Device) -> Result<()> {
    // The first stops within a visit, and the second has columns, whose halos must not count.
    for (shape, limit, ccpi) in
        [([500, 12], 160_000, false), ([6, 600], 50_000, false), ([150, 12], 40_000, true)]
    {
        let (image, mut method) = (uneven(&shape, 1), FgpTv::new(0.1).tolerance(3e-3));
        method.ccpi = ccpi;
        let info = require_same(device, &method, &image, &[limit])?;
        ensure!(info.converged && info.iterations > 12, "{info:?}");
    }
    let unmet = PdTv::new(0.1).iterations(25).tolerance(1e-9);
    ensure!(!require_same(device, &unmet, &uneven(&[150, 12], 1), &[30_000])?.converged);
    Ok(())
}

fn maps_and_other_types_go_too(device: &Device) -> Result<()> {
    let (image, map) = (random::<u16>(&[30, 400], 1), random::<f64>(&[400, 30], 2) * 9000.0);
    let method = PdTv::new(Source::from(&map)).iterations(7);
    let mut outs = [(); 2].map(|()| ArrayD::<u16>::zeros(IxDyn(&[30, 400])).reversed_axes());
    for (out, device) in outs.iter_mut().zip([device.clone(), limited(device, 100_000)]) {
        method.run_into(&device, image.t(), out)?;
    }
    ensure!(outs[0] == outs[1] && outs[0] != image.t());
    // With nothing to smooth, the input comes back.
    require_close(&FgpTv::new(0.0).run(&limited(device, 100_000), &image)?, &image, 0.0)
}

fn images_go_in_groups_and_alone(device: &Device) -> Result<()> {
    let (shape, limits) = match is_emulated(device) {
        true => ([2, 40, 24, 2], [120_000, 36_000]),
        false => ([3, 150, 10, 2], [200_000, 40_000]),
    };
    let (mut image, map) = (uneven(&shape, 1), uneven(&shape, 2) * 0.2);
    // This frame stops at the first test, before the others.
    image.index_axis_mut(Axis(0), 1).fill(0.5);
    let method = FgpTv::new(Source::from(&map)).tolerance(3e-3).axes(Axes::CHANNELS_LAST.batched());
    let info = require_same(device, &method, &image, &limits)?;
    ensure!(info.converged && info.iterations > 12, "{info:?}");
    Ok(())
}

fn warm_starts_resume(device: &Device) -> Result<()> {
    let cases = [(&[150, 13][..], 40_000), (&[200, 3, 1], 20_000), (&[70, 2, 8], 32_000)];
    for &(shape, limit) in &cases[..if is_emulated(device) { 1 } else { 3 }] {
        let stack = [&[shape.len()], shape].concat();
        let run = |device: &Device| -> Result<_> {
            let (mut out, mut dual) = (ArrayD::<f32>::zeros(shape), uneven(&stack, 3) * 0.05);
            let method = FgpTv::new(0.1).axes(Axes::GREY).tolerance(1e-2);
            method.clone().iterations(5).run_warm(
                device,
                &uneven(shape, 1),
                &mut out,
                &mut dual,
            )?;
            let info = method.run_warm(device, &uneven(shape, 2), &mut out, &mut dual)?;
            Ok((out, dual, info))
        };
        let (got, expected) = (run(&limited(device, limit))?, run(device)?);
        require_close(&got.0, &expected.0, 0.0).context(format!("{shape:?}"))?;
        require_close(&got.1, &expected.1, 0.0).context(format!("the dual of {shape:?}"))?;
        require_same_info(&got.2, &expected.2)?;
    }
    Ok(())
}

fn bad_values_are_found_first(device: &Device) -> Result<()> {
    let (device, mut image) = (limited(device, 40_000), uneven(&[2, 400, 30], 1));
    let (mut map, mut out) = (image.clone(), ArrayD::from_elem(image.raw_dim(), 7_f32));
    map[[1, 399, 2]] = -1.0;
    let mapped = FgpTv::new(Source::from(&map)).axes(Axes::GREY.batched());
    require_error(mapped.run_into(&device, &image, &mut out), &["`weight` is -1 at [1, 399, 2]"])?;
    image[[1, 300, 5]] = f32::NAN;
    require_error(mapped.run_into(&device, &image, &mut out), &["`image` has 1", "[1, 300, 5]"])?;
    ensure!(out.iter().all(|&value| value == 7.0));
    Ok(())
}

fn slabs_report_and_cancel(device: &Device) -> Result<()> {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let log = reports.clone();
    let watched = limited(device, 30_000).with_progress(move |fraction| {
        log.lock().expect("no panic").push(fraction);
        if fraction < 0.5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let (image, method) = (uneven(&[150, 12], 1), FgpTv::new(0.1).iterations(18).tolerance(0.0));
    ensure!(matches!(method.run(&watched, &image), Err(Error::Cancelled)));
    let seen = reports.lock().expect("no panic").clone();
    ensure!(seen.len() > 9 && seen.is_sorted() && seen.last() < Some(&0.6));
    // All that it held is free again.
    method.run(&watched.with_progress(|_| ControlFlow::Continue(())), &image)?;
    Ok(())
}

fn a_quarter_of_the_need_leaves_no_seams(device: &Device) -> Result<()> {
    let (image, method) = (uneven(&[96; 3], 1), FgpTv::new(0.1).tolerance(3e-3));
    let need = 14 * image.len() * size_of::<f32>();
    ensure!(require_same(device, &method, &image, &[need / 4])?.converged);
    Ok(())
}

fn any_plan_keeps_the_bits(device: &Device) -> Result<()> {
    let mut dice = seeded(8);
    for seed in 0..60 {
        let most: &[usize] = [&[400, 90][..], &[9, 700], &[120, 12, 14], &[6, 70, 70]][seed % 4];
        let shape: Vec<_> = most.iter().map(|&most| dice.random_range(1..=most)).collect();
        let (image, reference) = (uneven(&shape, seed as u64), uneven(&shape, 99));
        let mut all = methods(&reference, dice.random_range(1..40));
        let mut method = all.swap_remove(seed % all.len()).max_fused(dice.random_range(1..9));
        (method.ccpi, method.tolerance) = (dice.random(), [0.0, 0.03][dice.random_range(0..2)]);
        let limit = least(device, &method, &image)? * dice.random_range(10..30) / 10;
        require_same(device, &method, &image, &[limit]).with_context(|| format!("case {seed}"))?;
    }
    Ok(())
}

fn the_limit_bounds_the_card(device: &Device) -> Result<()> {
    let (gpu, image, limit) = (device.gpu()?, random::<f64>(&[200, 300, 250], 1), 100 << 20);
    gpu.release_memory()?;
    let within = limited(device, limit);
    let peak = gpu.peak_memory(|| {
        FgpTv::default().iterations(40).run(&within, &image)?;
        oxel::nlm::Nlm::new().search_radius(1).run(&within, &image)?;
        oxel::sfego::Sfego::new(1).ratio(1.5).run(&within, &image).map(drop)
    })?;
    ensure!((limit / 2..=limit).contains(&peak), "the peak was {peak} bytes");
    Ok(())
}

/// Copies really run beside the passes here, and planes have many tiles.
fn long_visits_keep_their_bits(device: &Device) -> Result<()> {
    for shape in [&[400, 150, 203][..], &[5001, 2500], &[20, 700, 900]] {
        let (image, reference) = (uneven(shape, 1), uneven(shape, 2));
        for method in methods(&reference, 61) {
            let (name, volume) = (method.method.about().name, image.len() * size_of::<f32>());
            require_same(device, &method.tolerance(2e-3), &image, &[3 * volume / 2])
                .context(name)?;
        }
    }
    Ok(())
}

/// Noise in the last planes of a large volume must come out as it does in a crop.
fn require_as_in_a_crop(device: &Device, method: &impl Operation, side: usize) -> Result<()> {
    let (mut image, mut out) =
        (ArrayD::<u8>::zeros(&[side; 3][..]), ArrayD::<u8>::zeros(&[side; 3][..]));
    let from = |planes: usize| Slice::from(side - planes..);
    image.slice_axis_mut(Axis(0), from(10)).assign(&random(&[10, side, side], 1));
    method.run_into(device, &image, &mut out)?;
    let mut crop = ArrayD::<u8>::zeros(&[30, side, side][..]);
    method.run_into(device, image.slice_axis(Axis(0), from(30)), &mut crop)?;
    ensure!(
        out.slice_axis(Axis(0), from(30)) == crop && crop != image.slice_axis(Axis(0), from(30))
    );
    let (rest, _) = out.as_slice().context("a new array")?.split_at(out.len() - crop.len());
    ensure!(rest.iter().fold(0, |any, value| any | value) == 0);
    Ok(device.gpu()?.release_memory()?)
}

fn two_billion_samples_agree_with_a_crop(device: &Device) -> Result<()> {
    require_as_in_a_crop(device, &PdTv::new(20.0).iterations(15), 1300)
}

fn more_than_the_card_holds_needs_no_limit(device: &Device) -> Result<()> {
    // The state alone takes 24 bytes a sample.
    let side = (device.gpu()?.properties().memory as f64 / 24.0).cbrt() as usize;
    require_as_in_a_crop(device, &FgpTv::new(20.0).iterations(15), side)
}
