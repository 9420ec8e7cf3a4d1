use crate::support::{
    compare::{require_close, require_error, to_f64},
    random,
};
use anyhow::{Result, ensure};
use ndarray::{Array1, ArrayView1, s};
use oxel::{Device, DeviceArray, Operation, noise::AddNoise};

tests!(on Cpu, Gpu: is_standard_normal, is_uncorrelated, rounds_and_saturates, differs_without_a_seed, refuses_bad_input);
tests!(on Gpu: equals_the_cpu);

const LEN: usize = 1 << 18;

fn unit_noise(device: &Device, seed: u64) -> Result<Array1<f64>> {
    let noise = AddNoise::new(1.0).seed(seed).run(device, &Array1::<f32>::zeros(LEN))?;
    Ok(to_f64(&noise).into_dimensionality()?)
}

/// Five standard errors of the mean of `LEN` values with this variance.
fn margin(variance: f64) -> f64 {
    5.0 * (variance / LEN as f64).sqrt()
}

fn is_standard_normal(device: &Device) -> Result<()> {
    let noise = unit_noise(device, 1)?;
    for (power, moment, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)]
    {
        let found = noise.powi(power).sum() / LEN as f64;
        ensure!((found - moment).abs() < margin(variance), "moment {power} is {found}");
    }
    for (limit, share) in [(0.5, 0.617_075), (1.0, 0.317_311), (2.0, 0.045_500), (3.0, 0.002_700)] {
        let found = noise.iter().filter(|value| value.abs() > limit).count() as f64 / LEN as f64;
        ensure!(
            (found - share).abs() < margin(share * (1.0 - share)),
            "{found} lie beyond {limit}"
        );
    }
    Ok(())
}

fn is_uncorrelated(device: &Device) -> Result<()> {
    let (first, second) = (unit_noise(device, 7)?, unit_noise(device, 8)?);
    let correlation = |a: ArrayView1<f64>, b: ArrayView1<f64>, lag: usize| {
        a.slice(s![lag..]).dot(&b.slice(s![..LEN - lag])) / LEN as f64
    };
    for lag in (0..40).chain([512, 4096]) {
        let across_seeds = correlation(first.view(), second.view(), lag);
        let within = if lag == 0 { 0.0 } else { correlation(first.view(), first.view(), lag) };
        ensure!(
            within.abs().max(across_seeds.abs()) < margin(1.0),
            "lag {lag}: {within}, {across_seeds}"
        );
    }
    Ok(())
}

fn rounds_and_saturates(device: &Device) -> Result<()> {
    let (image, noise) = (random::<u8>(&[37, 53], 1), AddNoise::new(60.0).seed(3));
    let unrounded = noise.run(device, &image.mapv(f32::from))?;
    require_close(
        &noise.run(device, &image)?,
        &unrounded.mapv(|value| (value + 0.5).floor().clamp(0.0, 255.0)),
        0.0,
    )?;
    require_close(&AddNoise::new(0.0).run(device, &image)?, &image, 0.0)
}

fn differs_without_a_seed(device: &Device) -> Result<()> {
    let image = random::<f32>(&[64], 1);
    ensure!(AddNoise::new(1.0).run(device, &image)? != AddNoise::new(1.0).run(device, &image)?);
    Ok(())
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    require_error(
        AddNoise::new(-1.0).run(device, &random::<u8>(&[4], 1)),
        &["sigma", "-1", "at least 0"],
    )?;
    require_error(AddNoise::new(f32::NAN).run(device, &random::<u8>(&[4], 1)), &["sigma", "NaN"])?;
    require_error(
        AddNoise::new(1.0).run(device, &random::<u8>(&[4, 0], 1)),
        &["image", "not empty"],
    )
}

fn equals_the_cpu(device: &Device) -> Result<()> {
    let noise = AddNoise::new(900.0).seed(u64::MAX);
    for len in [1, 15, 16, 17, 4097, 70_001] {
        let (words, floats) = (random::<u16>(&[len], 1), random::<f32>(&[len], 2));
        require_close(&noise.run(device, &words)?, &noise.run(&Device::cpu(), &words)?, 0.0)?;
        let resident = noise.run(device, &DeviceArray::upload(device, &floats)?)?;
        require_close(&resident.download()?, &noise.run(&Device::cpu(), &floats)?, 0.0)?;
    }
    Ok(())
}
