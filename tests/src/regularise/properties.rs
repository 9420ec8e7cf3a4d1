//! What holds for any input.

use super::case::{Case, METHODS, Method, TV_METHODS, noise};
use crate::support::{
    compare::{require_close, to_f64},
    seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, s};
use oxel::{
    Axes, Device, DeviceArray, Operation,
    array::Source,
    noise::{AddNoise, EstimateNoise},
    regularise::{Diffusion4, FgpTv, Info, PdTv, RofTv, TotalVariation},
};
use rand::Rng;

tests!(on Cpu, Gpu: fusing_changes_no_bit, tv_keeps_the_mean, fgp_and_pd_converge_alike, flat_images_come_back);
tests!(on Cpu, Gpu: no_work_returns_the_input, a_uniform_map_is_a_number, results_scale_with_the_data);
tests!(on Cpu, Gpu: more_weight_smooths_more, strides_and_types_do_not_matter, defaults_follow_the_noise);
tests!(on Cpu, RealGpu: defaults_gain_five_decibels);
tests!(on Gpu: device_arrays_give_the_same_bits);

fn fusing_changes_no_bit(device: &Device) -> Result<()> {
    let mut generator = seeded(1);
    for (seed, most) in (0..).zip([&[70, 90][..], &[12, 300], &[9, 40, 80]]) {
        for method in METHODS {
            let shape: Vec<_> =
                most.iter().map(|&side| generator.random_range(side / 2..side)).collect();
            let (image, case) =
                (noise(&shape, seed), Case::new(method, generator.random_range(7..15)));
            let fused = case.run(device, &image)?;
            for max_fused in [1, 2, u32::MAX] {
                require_close(
                    &Case { max_fused, ..case.clone() }.run(device, &image)?,
                    &fused,
                    0.0,
                )
                .with_context(|| format!("{method:?} on {shape:?}, {max_fused} at a time"))?;
            }
        }
    }
    Ok(())
}

fn mean(image: &ArrayD<f32>) -> f64 {
    to_f64(image).sum() / image.len() as f64
}

fn tv_keeps_the_mean(device: &Device) -> Result<()> {
    for image in [noise(&[21, 34], 2), noise(&[5, 7, 9], 3)] {
        for method in TV_METHODS {
            let drift = mean(&Case::new(method, 40).run(device, &image)?) - mean(&image);
            ensure!(drift.abs() < 1e-7, "{method:?} moves the mean by {drift}");
        }
    }
    Ok(())
}

fn fgp_and_pd_converge_alike(device: &Device) -> Result<()> {
    for (image, isotropic) in [(noise(&[12, 17], 4), true), (noise(&[4, 5, 6], 5), false)] {
        let run = |method| Case { isotropic, ..Case::new(method, 400) }.run(device, &image);
        require_close(&run(Method::Fgp)?, &run(Method::Pd)?, 1e-5)?;
    }
    Ok(())
}

fn flat_images_come_back(device: &Device) -> Result<()> {
    for shape in [&[9, 13][..], &[3, 6, 7]] {
        // This leaves NaN in whatever memory the next calls reuse.
        PdTv::new(0.1)
            .check_finite(false)
            .iterations(9)
            .run(device, &ArrayD::from_elem(shape, f32::NAN))?;
        for (method, level) in
            METHODS.into_iter().flat_map(|method| [(method, 0.0), (method, 30_000.5)])
        {
            let image = ArrayD::from_elem(shape, level);
            require_close(&Case::new(method, 9).run(device, &image)?, &image, 0.0)?;
        }
        let image = ArrayD::from_elem(shape, 7.0_f32);
        for (result, info) in with_defaults(device, (&image).into())? {
            require_close(&result, &image, 0.0)?;
            ensure!(info.iterations == 0 && info.value("noise") == Some(0.0), "{info:?}");
        }
    }
    Ok(())
}

fn no_work_returns_the_input(device: &Device) -> Result<()> {
    let image = noise(&[9, 13], 6);
    for (method, nonnegative) in
        METHODS.into_iter().flat_map(|method| [(method, false), (method, true)])
    {
        let case = Case { nonnegative, ..Case::new(method, 9) };
        let objective = case.objective(&image);
        let map = (method != Method::Diffusion4).then(|| &image * 0.0 + 0.0);
        for case in [
            Case { iterations: 0, ..case.clone() },
            Case { weight: 0.0, ..case.clone() },
            Case { weight: 0.0, map, ..case },
        ] {
            require_close(&case.run(device, &image)?, &objective.clamp(to_f64(&image)), 0.0)
                .with_context(|| format!("{method:?}"))?;
        }
    }
    Ok(())
}

fn a_uniform_map_is_a_number(device: &Device) -> Result<()> {
    for image in [noise(&[21, 34], 7), noise(&[5, 7, 9], 8)] {
        for case in TV_METHODS.map(|method| Case::new(method, 9)) {
            let map = Some(ArrayD::from_elem(image.shape(), case.weight));
            require_close(
                &Case { map, ..case.clone() }.run(device, &image)?,
                &case.run(device, &image)?,
                0.0,
            )?;
        }
    }
    Ok(())
}

fn results_scale_with_the_data(device: &Device) -> Result<()> {
    let image = noise(&[21, 34], 9);
    for (method, scale) in
        [(Method::Fgp, 255.0), (Method::Pd, 255.0), (Method::Fgp, 1e-9), (Method::Pd, 1e12)]
    {
        let case = Case::new(method, 20);
        let scaled =
            Case { weight: scale * case.weight, ..case.clone() }.run(device, &(&image * scale))?;
        require_close(&(scaled / scale), &case.run(device, &image)?, 1e-5)?;
    }
    // A power of two changes no rounding, so even the chatter of an explicit method is the same.
    for scale in [2_f32.powi(-30), 2_f32.powi(40)] {
        let scaled = briefly_with_defaults(device, (&(&image * scale)).into(), 20)?;
        for ((scaled, _), (plain, _)) in
            scaled.into_iter().zip(briefly_with_defaults(device, (&image).into(), 20)?)
        {
            require_close(&(scaled / scale), &plain, 1e-5)?;
        }
    }
    Ok(())
}

fn more_weight_smooths_more(device: &Device) -> Result<()> {
    let image = noise(&[21, 34], 10);
    for case in METHODS.map(|method| Case::new(method, 24)) {
        let variation = |factor: f32| -> Result<f64> {
            let result =
                Case { weight: factor * case.weight, ..case.clone() }.run(device, &image)?;
            Ok(TotalVariation::new().run(device, &result)?)
        };
        let variations = [variation(0.0)?, variation(0.5)?, variation(1.0)?, variation(2.0)?];
        ensure!(variations.is_sorted_by(|a, b| a > b), "{:?} leaves {variations:?}", case.method);
    }
    Ok(())
}

fn strides_and_types_do_not_matter(device: &Device) -> Result<()> {
    let bytes = crate::support::random::<u8>(&[30, 41], 11);
    let view = bytes.slice(s![..;-2, 1..]).reversed_axes();
    let method = FgpTv::new(20.0).iterations(9);
    let expected = method.run(device, &view.mapv(f32::from).as_standard_layout())?;
    require_close(&method.run(device, view)?, &expected, 0.0)?;
    let mut rounded = ArrayD::<u8>::zeros(&[15, 40][..]).reversed_axes();
    method.run_into(device, view, &mut rounded)?;
    require_close(&rounded, &expected, 0.5)
}

fn device_arrays_give_the_same_bits(device: &Device) -> Result<()> {
    let image = noise(&[20, 32], 12);
    for case in METHODS.map(|method| Case::new(method, 13)) {
        let (input, mut out) =
            (DeviceArray::upload(device, &image)?, DeviceArray::upload(device, &image)?);
        case.run_into(device, (&input).into(), (&mut out).into())?;
        require_close(&out.download()?, &case.run(device, &image)?, 0.0)?;
        require_close(&input.download()?, &image, 0.0)?;
    }
    Ok(())
}

/// Each method's result with no parameters.
fn with_defaults(device: &Device, image: Source) -> Result<Vec<(ArrayD<f32>, Info)>> {
    briefly_with_defaults(device, image, u32::MAX)
}

/// The same, in at most `most` iterations.
fn briefly_with_defaults(
    device: &Device,
    image: Source,
    most: u32,
) -> Result<Vec<(ArrayD<f32>, Info)>> {
    macro_rules! run {
        ($($method:ident),*) => { vec![$({
            let (method, mut out) = ($method::default(), ArrayD::zeros(image.shape()));
            let iterations = method.iterations.min(most);
            let info = method.iterations(iterations).run_into(device, image.clone(), &mut out)?;
            (out, info)
        }),*] };
    }
    Ok(run!(RofTv, FgpTv, PdTv, Diffusion4))
}

fn defaults_follow_the_noise(device: &Device) -> Result<()> {
    let image = noise(&[30, 40, 3], 13);
    let sigma = EstimateNoise::new().axes(Axes::CHANNELS_LAST).run(device, &image)?;
    let (result, info) =
        PdTv::default().axes(Axes::CHANNELS_LAST).iterations(5).run_with_info(device, &image)?;
    ensure!(info.values == [("noise", sigma), ("weight", 0.6 * sigma)], "{info:?}");
    require_close(
        &result,
        &PdTv::new(0.6 * sigma).axes(Axes::CHANNELS_LAST).iterations(5).run(device, &image)?,
        0.0,
    )?;

    let (_, info) = Diffusion4::default()
        .axes(Axes::CHANNELS_LAST)
        .iterations(1)
        .run_with_info(device, &image)?;
    ensure!(
        info.value("weight") == Some(0.8) && info.value("edge") == Some(0.6 * sigma),
        "{info:?}"
    );
    ensure!(info.value("step").is_some_and(|step| (step - 0.5 / 52.2).abs() < 1e-8), "{info:?}");
    Ok(())
}

/// Nested discs or balls, from 0.2 to 0.8.
fn phantom(shape: &[usize]) -> ArrayD<f32> {
    ArrayD::from_shape_fn(shape, |at| {
        let distance = |centre: f32| {
            (0..shape.len())
                .map(|axis| (at[axis] as f32 / shape[axis] as f32 - centre).powi(2))
                .sum::<f32>()
                .sqrt()
        };
        0.2 + 0.3 * f32::from(distance(0.5) < 0.42) + 0.3 * f32::from(distance(0.4) < 0.15)
    })
}

fn defaults_gain_five_decibels(device: &Device) -> Result<()> {
    let clean = phantom(&[72, 72]);
    let noisy = AddNoise::new(0.05).seed(14).run(device, &clean)?;
    let bytes = noisy.mapv(|value| (255.0 * value).round() as u8);
    let mut words = noisy.mapv(|value| (1000.0 * value).round() as u16);
    words[[3, 3]] = u16::MAX;
    let faint = &noisy * 0.02;
    for (image, scale) in
        [(Source::from(&bytes), 255.0), ((&words).into(), 1000.0), ((&faint).into(), 0.02)]
    {
        // The hot pixel is an outlier, not noise: it must only leave the rest alone.
        let error =
            |result: &ArrayD<f32>| (result / scale - &clean).slice(s![8.., ..]).pow2().sum();
        let before = error(&image.to_array()?);
        for (index, (result, _)) in with_defaults(device, image)?.iter().enumerate() {
            let gain = 10.0 * (before / error(result)).log10();
            ensure!(gain >= 5.0, "{:?} gains {gain} dB at scale {scale}", METHODS[index]);
        }
    }
    Ok(())
}
