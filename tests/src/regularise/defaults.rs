//! Parameters that follow the noise.

use super::case::{configure, noise};
use crate::support::compare::require_close;
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, s};
use oxel::{
    Axes, Device, DeviceArray, Operation,
    array::Source,
    noise::{AddNoise, EstimateNoise},
    regularise::{
        AnyRegulariser, Diffusion4, FgpDtv, Info, LltRof, Method, NonlinearDiffusion, PdTv,
        Penalty, Tgv,
    },
};
use serde_json::{Value, json};

tests!(on Cpu, Gpu: follow_the_noise, follow_a_given_noise, eta_follows_the_reference);
tests!(on Cpu, Gpu: leave_flat_images_alone, scale_with_the_data, reported_values_repeat_the_run);
tests!(on Cpu, Gpu: no_noise_leaves_a_given_weight_its_effect);
tests!(on Cpu, RealGpu: gain_five_decibels, tgv_converges_at_any_scale);

/// Each method, and each penalty that keeps edges, with nothing else chosen but a `reference`.
pub fn automatic<'a>(
    reference: &Source<'a>,
    most_iterations: u32,
) -> Result<Vec<AnyRegulariser<'a>>> {
    let mut methods = AnyRegulariser::all();
    for penalty in ["perona_malik", "tukey", "threshold", "truncated_huber"] {
        let mut method = AnyRegulariser::named("nonlinear_diffusion")?;
        configure(&mut method, &json!({ "penalty": penalty }));
        methods.push(method);
    }
    for method in &mut methods {
        method.reference = method.method.about().needs_reference.then(|| reference.clone());
        method.iterations = method.iterations.min(most_iterations);
    }
    Ok(methods)
}

pub fn run(
    device: &Device,
    method: &AnyRegulariser,
    image: &Source,
) -> Result<(ArrayD<f32>, Info)> {
    let mut out = ArrayD::zeros(image.shape());
    let info = method.run_into(device, image.clone(), &mut out)?;
    Ok((out, info))
}

/// Gives `method` the values that a run used.
fn give(method: &mut AnyRegulariser, info: &Info) {
    configure(method, &Value::from_iter(info.values.iter().copied()));
    method.weight = info.value("weight").map(Into::into);
}

fn require_values(info: &Info, expected: &[(&str, f32)]) -> Result<()> {
    let is_close = |&(name, value): &(&str, f32)| {
        info.value(name).is_some_and(|used| (used - value).abs() <= 1e-6 * value)
    };
    ensure!(info.values.len() == expected.len() && expected.iter().all(is_close), "{info:?}");
    Ok(())
}

fn follow_the_noise(device: &Device) -> Result<()> {
    let (image, axes) = (noise(&[30, 40, 3], 13), Axes::CHANNELS_LAST);
    let sigma = EstimateNoise::new().axes(axes).run(device, &image)?;
    let (result, info) = PdTv::default().axes(axes).iterations(5).run_with_info(device, &image)?;
    ensure!(info.values == [("noise", sigma), ("weight", 0.6 * sigma)], "{info:?}");
    let given = PdTv::new(0.6 * sigma).axes(axes).iterations(5);
    require_close(&result, &given.run(device, &image)?, 0.0)?;

    let (_, info) = Diffusion4::default().axes(axes).iterations(1).run_with_info(device, &image)?;
    require_values(
        &info,
        &[("noise", sigma), ("weight", 0.8), ("edge", 0.6 * sigma), ("step", 0.5 / 52.2)],
    )
}

fn follow_a_given_noise(device: &Device) -> Result<()> {
    let image = noise(&[9, 11], 1);
    let (_, info) = LltRof::default().noise(2.0).iterations(1).run_with_info(device, &image)?;
    require_values(
        &info,
        &[("noise", 2.0), ("weight", 0.6), ("llt_weight", 0.51), ("step", 0.001)],
    )?;

    let diffusion = NonlinearDiffusion::default().iterations(1);
    let (_, info) = diffusion.clone().noise(2.0).run_with_info(device, &image)?;
    let step = 0.5 / (1.0 + 8.0 * 1.2 * 2_f32.sqrt() / 1.02);
    require_values(&info, &[("noise", 2.0), ("weight", 1.2), ("edge", 1.02), ("step", step)])?;

    // Linear diffusion has no unit, and so no use for the noise.
    for linear in [diffusion.clone().penalty(Penalty::Linear), diffusion.edge(0.0)] {
        let (_, info) = linear.run_with_info(device, &image)?;
        require_values(&info, &[("weight", 0.25), ("edge", 0.0), ("step", 0.5 / 3.0)])?;
    }
    Ok(())
}

fn eta_follows_the_reference(device: &Device) -> Result<()> {
    let (image, mut reference) = (noise(&[4, 9, 11], 1), noise(&[4, 9, 11], 2));
    (reference[[0, 0, 0]], reference[[3, 8, 10]]) = (7.0, -3.0);
    let resident =
        device.gpu().is_ok().then(|| DeviceArray::upload(device, &reference)).transpose()?;
    for reference in resident.iter().map(Source::from).chain([Source::from(&reference)]) {
        let (_, info) =
            FgpDtv::new(0.1).reference(reference).iterations(2).run_with_info(device, &image)?;
        require_values(&info, &[("weight", 0.1), ("eta", 2.0)])?;
    }
    reference[[1, 1, 1]] = f32::NAN;
    let unchecked = FgpDtv::new(0.1).reference(&reference).check_finite(false).iterations(2);
    require_values(&unchecked.run_with_info(device, &image)?.1, &[("weight", 0.1), ("eta", 2.0)])
}

/// The estimate of the noise is 0 for these.
fn halves(shape: &[usize]) -> ArrayD<f32> {
    ArrayD::from_shape_fn(shape, |at| f32::from(2 * at[0] < shape[0]))
}

fn leave_flat_images_alone(device: &Device) -> Result<()> {
    for image in [ArrayD::from_elem(&[9, 13][..], 7.0_f32), halves(&[8, 9]), halves(&[4, 6, 7])] {
        for mut method in automatic(&(&image).into(), u32::MAX)? {
            // The second run is given the values that the first one chose.
            for _ in 0..2 {
                let (result, info) = run(device, &method, &(&image).into())?;
                require_close(&result, &image, 0.0)?;
                ensure!(info.iterations == 0 && info.value("noise") == Some(0.0), "{info:?}");
                give(&mut method, &info);
            }
        }
    }
    Ok(())
}

fn no_noise_leaves_a_given_weight_its_effect(device: &Device) -> Result<()> {
    let (image, method) = (halves(&[8, 9]), LltRof::new(0.3).iterations(9));
    let (result, info) = method.run_with_info(device, &image)?;
    ensure!(info.value("noise") == Some(0.0) && result != image, "{info:?}");
    require_close(&result, &method.llt_weight(0.0).run(device, &image)?, 0.0)
}

/// A power of two changes no rounding, so even the chatter of an explicit method is the same.
fn scale_with_the_data(device: &Device) -> Result<()> {
    let (image, reference) = (noise(&[21, 34], 9), noise(&[21, 34], 10));
    for method in automatic(&(&reference).into(), 20)? {
        let (plain, _) = run(device, &method, &(&image).into())?;
        for scale in [2_f32.powi(-30), 2_f32.powi(40)] {
            let (scaled, _) = run(device, &method, &(&(&image * scale)).into())?;
            require_close(&(scaled / scale), &plain, 1e-5)
                .with_context(|| format!("{:?} at {scale}", method.method))?;
        }
    }
    Ok(())
}

/// The data is so faint that the formulas' small constants would show if they did not scale.
fn reported_values_repeat_the_run(device: &Device) -> Result<()> {
    let (image, reference) = (noise(&[12, 17], 11) * 1e-6, noise(&[12, 17], 12));
    for mut method in automatic(&(&reference).into(), 9)? {
        let (chosen, info) = run(device, &method, &(&image).into())?;
        give(&mut method, &info);
        let (given, repeated) = run(device, &method, &(&image).into())?;
        require_close(&given, &chosen, 0.0).with_context(|| format!("{:?}", method.method))?;
        ensure!(repeated.values.len() == info.values.len() && chosen != image, "{repeated:?}");
    }
    Ok(())
}

/// Nested discs or balls, from 0.2 to 0.8.
pub fn phantom(shape: &[usize]) -> ArrayD<f32> {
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

fn gain_five_decibels(device: &Device) -> Result<()> {
    let clean = phantom(&[72, 72]);
    let noisy = AddNoise::new(0.05).seed(14).run(device, &clean)?;
    let reference = AddNoise::new(1.0).seed(15).run(device, &clean.mapv(|value| -50.0 * value))?;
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
        for method in automatic(&(&reference).into(), u32::MAX)? {
            let gain = 10.0 * (before / error(&run(device, &method, &image)?.0)).log10();
            ensure!(gain >= 5.0, "{:?} gains {gain} dB at scale {scale}", method.method);
        }
    }
    Ok(())
}

fn tgv_converges_at_any_scale(device: &Device) -> Result<()> {
    let noisy = AddNoise::new(0.05).seed(16).run(device, &phantom(&[24, 24]))?;
    let minimiser = Tgv::new(0.03).iterations(20_000).run(device, &noisy)?;
    for scale in [1e-5, 0.02, 255.0, 65_535.0] {
        let result = Tgv::new(0.03 * scale).run(device, &(&noisy * scale))?;
        require_close(&(result / scale), &minimiser, 5e-3)
            .with_context(|| format!("at {scale}"))?;
    }
    Ok(())
}
