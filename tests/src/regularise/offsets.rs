//! Data whose level is far larger than its noise, where `f32` resolves a step badly.

use super::{
    case::{Case, METHODS, Method, noise},
    defaults::{automatic, phantom, run},
};
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis, stack};
use oxel::{
    Axes, Device, Operation,
    array::Source,
    noise::AddNoise,
    regularise::{FgpTv, RofTv},
};

tests!(on Cpu, Gpu: only_shift_the_result, leave_the_floor_at_zero, leave_a_warm_start_alone);
tests!(on Cpu, Gpu: count_in_the_rule_of_ccpi, unweighted_samples_keep_their_bits);
tests!(on Cpu, RealGpu: leave_the_defaults_their_effect);

/// The spacing of `f32` from 32,768 to 65,536.
const SPACING: f64 = 1.0 / 256.0;

/// Noise in steps of [`SPACING`], so that it takes any level here exactly.
fn coarse_noise(shape: &[usize], seed: u64) -> ArrayD<f32> {
    noise(shape, seed).mapv(|value| (256.0 * value).round() / 256.0)
}

/// Each frame has a level of its own, and stops on its own.
fn only_shift_the_result(device: &Device) -> Result<()> {
    const LEVELS: [f32; 3] = [60_000.0, 0.0, -40_000.0];
    for shape in [&[9, 12][..], &[4, 6, 7]] {
        let frames = [1.0, 2.0, 4.0].map(|scale| coarse_noise(shape, 1) * scale);
        let raised = [0, 1, 2].map(|frame| &frames[frame] + LEVELS[frame]);
        let batch = stack(Axis(0), &raised.each_ref().map(|frame| frame.view()))?;
        let reference = noise(shape, 2);
        let references = stack(Axis(0), &vec![reference.view(); 3])?;
        for tolerance in [0.0, 0.05] {
            let methods = |reference| -> Result<_> {
                Ok(automatic(reference, 40)?
                    .into_iter()
                    .map(|all| all.noise(0.3).tolerance(tolerance)))
            };
            let (one, all) = (Source::from(&reference), Source::from(&references));
            for (alone, together) in methods(&one)?.zip(methods(&all)?) {
                let together = together.axes(Axes::GREY.batched());
                let (results, info) = run(device, &together, &(&batch).into())?;
                let mut most = 0;
                for ((result, frame), level) in results.outer_iter().zip(&frames).zip(LEVELS) {
                    let (expected, info) = run(device, &alone, &frame.into())?;
                    require_close(&(&result - level), &expected, SPACING)
                        .with_context(|| format!("{:?} on {shape:?} at {level}", alone.method))?;
                    most = most.max(info.iterations);
                }
                ensure!(info.iterations == most, "{:?} ran {info:?}, not {most}", alone.method);
            }
        }
    }
    Ok(())
}

fn leave_the_floor_at_zero(device: &Device) -> Result<()> {
    for method in [Method::Fgp, Method::Pd] {
        let (image, free) = (coarse_noise(&[9, 12], 3), Case::new(method, 20));
        let bounded = Case { nonnegative: true, ..free.clone() };
        let (high, low) = (&image + 60_000.0, &image - 60_000.0);
        require_close(&bounded.run(device, &high)?, &free.expected(&high), SPACING)?;
        require_close(&bounded.run(device, &low)?, &(&image * 0.0), 0.0)?;
    }
    let low = coarse_noise(&[4, 5, 6], 4) - 100.0;
    let bounded = Case { nonnegative: true, ..Case::new(Method::Dtv, 9) };
    require_close(&bounded.run(device, &low)?, &(&low * 0.0), 0.0)
}

fn leave_a_warm_start_alone(device: &Device) -> Result<()> {
    let solve = |level: f32| -> Result<_> {
        let image = coarse_noise(&[9, 12], 5) + level;
        let (mut out, mut dual) = (image.clone(), noise(&[2, 9, 12], 6) * 0.1);
        let info = FgpTv::new(0.08).run_warm(device, &image, &mut out, &mut dual)?;
        ensure!(info.converged, "at {level}: {info:?}");
        Ok((out - level, dual))
    };
    let (plain, raised) = (solve(0.0)?, solve(60_000.0)?);
    require_close(&raised.0, &plain.0, SPACING)?;
    require_close(&raised.1, &plain.1, 1e-5)
}

/// That rule divides by the size of the iterate, level and all.
fn count_in_the_rule_of_ccpi(device: &Device) -> Result<()> {
    let image = coarse_noise(&[9, 12], 7) + 100.0;
    for method in METHODS.into_iter().filter(|&method| method != Method::Sb) {
        let case = Case { ccpi: true, tolerance: 1e-12, ..Case::new(method, 6) };
        let objective = case.objective(&image);
        let iterates: Vec<_> = case.iterates(&objective).take(6).collect();
        let expected =
            ((&iterates[5] - &iterates[4]).pow2().sum() / iterates[5].pow2().sum()).sqrt();
        let change = case.run_with_info(device, &image)?.1.change.context("a measured change")?;
        ensure!(
            (f64::from(change) / expected - 1.0).abs() < 0.01,
            "{method:?}: {change}, not {expected}"
        );
    }
    Ok(())
}

/// Below a power of two, `f32` is finer than any dither above it allows for.
fn unweighted_samples_keep_their_bits(device: &Device) -> Result<()> {
    let image = ArrayD::from_shape_fn(&[9, 12][..], |at| (at[0] * at[1]) as f32);
    let zeros = &image * 0.0;
    require_close(
        &RofTv::new(Source::from(&zeros)).iterations(30).run(device, &image)?,
        &image,
        0.0,
    )
}

/// Counts with a noise of 1, at the top of `u16`.
fn leave_the_defaults_their_effect(device: &Device) -> Result<()> {
    for shape in [&[40, 40][..], &[12, 12, 12]] {
        let clean = phantom(shape) * 30.0;
        let low = AddNoise::new(1.0).seed(1).run(device, &clean)?.mapv(f32::round);
        let high = low.mapv(|value| (value + 60_000.0) as u16);
        // A dead pixel leaves an image no level that all its samples share.
        let (mut spotted_low, mut spotted_high, corner) =
            (low.clone(), high.clone(), vec![0; shape.len()]);
        (spotted_low[&corner[..]], spotted_high[&corner[..]]) = (-60_000.0, 0);
        for method in automatic(&(&clean).into(), u32::MAX)? {
            let check = || {
                let (expected, expected_info) = run(device, &method, &(&low).into())?;
                for image in [Source::from(&high), (&to_f64(&high)).into()] {
                    let (result, info) = run(device, &method, &image)?;
                    require_close(&(result - 60_000.0), &expected, SPACING)?;
                    ensure!(info == expected_info, "{info:?}, not {expected_info:?}");
                }
                let expected = run(device, &method, &(&spotted_low).into())?.0;
                let errors = run(device, &method, &(&spotted_high).into())?.0 - 60_000.0 - expected;
                let error = errors.pow2().mean().context("samples")?.sqrt();
                ensure!(error < 0.03, "with a dead pixel, the error is {error}");
                Ok(())
            };
            check().with_context(|| format!("{:?} on {shape:?}", method.method))?;
        }
    }
    Ok(())
}
