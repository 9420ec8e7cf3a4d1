//! The stopping rule, the record of a run, progress and cancelling.

use super::{
    case::{Case, METHODS, Method, in_turn, noise},
    reference::Field,
};
use crate::support::compare::require_close;
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis, stack};
use oxel::{Axes, Device, Error, Operation, regularise::PdTv};
use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

tests!(on Cpu, Gpu: stops_where_the_rule_says, reports_the_last_change, each_image_stops_on_its_own);
tests!(on Cpu, Gpu: ignores_an_offset, a_huge_limit_costs_nothing, keeps_the_rule_of_ccpi);
tests!(on Cpu, RealGpu: reports_progress_and_cancels);

/// The reference's change after each iteration from the second on.
fn changes(case: &Case, image: &ArrayD<f32>) -> Vec<f64> {
    let objective = case.objective(image);
    let iterates: Vec<Field> = case.iterates(&objective).take(case.iterations as usize).collect();
    let distance = |a: &Field, b: &Field| (a - b).pow2().sum().sqrt();
    iterates
        .windows(2)
        .map(|pair| distance(&pair[1], &pair[0]) / distance(&pair[1], &objective.input))
        .collect()
}

fn require_change(change: Option<f32>, expected: f64) -> Result<()> {
    let is_close = change.is_some_and(|change| (f64::from(change) / expected - 1.0).abs() < 0.01);
    ensure!(is_close, "the change is {change:?}, not {expected}");
    Ok(())
}

fn stops_where_the_rule_says(device: &Device) -> Result<()> {
    let runs =
        [(&[30, 44][..], u32::MAX), (&[6, 150], 1), (&[5, 7, 12], u32::MAX), (&[4, 35, 9], 2)];
    for (turn, (shape, max_fused)) in runs.into_iter().enumerate() {
        let image = noise(shape, 1);
        for method in in_turn(device, turn) {
            let limit = Case { max_fused, ..Case::new(method, 41) };
            let changes = changes(&limit, &image);
            let tolerance = (changes[12 - 2] * changes[24 - 2]).sqrt() as f32;
            let (result, info) =
                Case { tolerance, ..limit.clone() }.run_with_info(device, &image)?;
            let check = || {
                ensure!(info.iterations == 24 && info.converged, "{info:?}");
                require_change(info.change, changes[24 - 2])?;
                require_close(
                    &result,
                    &Case { iterations: 24, ..limit.clone() }.run(device, &image)?,
                    0.0,
                )
            };
            check().with_context(|| format!("{method:?} on {shape:?}"))?;
        }
    }
    Ok(())
}

fn reports_the_last_change(device: &Device) -> Result<()> {
    // The last volume goes in slabs on the emulator.
    let runs = [
        (&[70, 66][..], 15, 0.0),
        (&[4, 6, 8], 14, 1e-9),
        (&[4, 6, 8], 16, 1e-9),
        (&[64, 4, 130], 15, 1e-9),
    ];
    for (turn, (shape, iterations, tolerance)) in runs.into_iter().enumerate() {
        let image = noise(shape, 2);
        for method in in_turn(device, turn) {
            let case = Case { tolerance, ..Case::new(method, iterations) };
            let (result, info) = case.run_with_info(device, &image)?;
            let check = || {
                ensure!(info.iterations == iterations && !info.converged, "{info:?}");
                require_change(info.change, changes(&case, &image)[iterations as usize - 2])?;
                require_close(&result, &case.expected(&image), 1e-5)
            };
            check().with_context(|| format!("{method:?} on {shape:?}"))?;
        }
    }
    let unwaited = PdTv::new(0.1).tolerance(0.0).check_finite(false).iterations(3);
    let (_, info) = unwaited.run_with_info(device, &noise(&[5, 5], 3))?;
    ensure!(info.iterations == 3 && info.change.is_none() && !info.converged, "{info:?}");
    Ok(())
}

fn each_image_stops_on_its_own(device: &Device) -> Result<()> {
    for shape in [&[9, 140][..], &[4, 6, 8]] {
        let frames = [noise(shape, 4), noise(shape, 5) * 0.0, noise(shape, 6) * 0.2];
        let batch = stack(Axis(0), &frames.each_ref().map(|frame| frame.view()))?;
        for method in METHODS {
            let alone = Case { tolerance: 2e-4, ..Case::new(method, 62) };
            let (together, info) = Case { axes: Axes::GREY.batched(), ..alone.clone() }
                .run_with_info(device, &batch)?;
            let mut counts = Vec::new();
            for (frame, result) in frames.iter().zip(together.outer_iter()) {
                let (expected, info) = alone.run_with_info(device, frame)?;
                require_close(&result.to_owned(), &expected, 0.0)
                    .with_context(|| format!("{method:?}"))?;
                counts.push(info.iterations);
            }
            ensure!(
                counts[1] == 12 && counts[0] > 12 && counts.iter().max() == Some(&info.iterations),
                "{counts:?}, {info:?}"
            );
        }
    }
    Ok(())
}

/// The ratio that CCPi's rule sees after iterations 1, 6, 11 and so on.
fn ccpi_changes(case: &Case, image: &ArrayD<f32>) -> Vec<f64> {
    let objective = case.objective(image);
    let starts_at_zero = matches!(case.method, Method::Fgp | Method::Dtv);
    let start = &objective.input * if starts_at_zero { 0.0 } else { 1.0 };
    let pairs: Box<dyn Iterator<Item = [Field; 2]>> = match case.method {
        Method::Sb => Box::new(objective.sb()),
        _ => Box::new(case.iterates(&objective).scan(start, |previous, iterate| {
            Some([std::mem::replace(previous, iterate.clone()), iterate])
        })),
    };
    let ratio = |[previous, iterate]: [Field; 2]| {
        ((&iterate - previous).pow2().sum() / iterate.pow2().sum()).sqrt()
    };
    pairs.take(case.iterations as usize).step_by(5).map(ratio).collect()
}

fn keeps_the_rule_of_ccpi(device: &Device) -> Result<()> {
    for (image, method) in [noise(&[13, 22], 10), noise(&[4, 6, 8], 11)]
        .iter()
        .flat_map(|image| METHODS.map(|method| (image, method)))
    {
        let limit = Case { ccpi: true, ..Case::new(method, 43) };
        let changes = ccpi_changes(&limit, image);
        let mut sorted = changes.clone();
        sorted.sort_by(f64::total_cmp);
        // With three tests below it the rule never fires, and with six it does early.
        for hits in [3, 6] {
            let tolerance = (sorted[hits - 1] * sorted[hits]).sqrt();
            let fourth = (0..changes.len()).filter(|&test| changes[test] < tolerance).nth(3);
            let iterations = fourth.map_or(limit.iterations, |test| 1 + 5 * test as u32);
            let case = Case { tolerance: tolerance as f32, ..limit.clone() };
            let (result, info) = case.run_with_info(device, image)?;
            let check = || {
                ensure!(info.iterations == iterations && info.converged == (hits == 6), "{info:?}");
                require_change(info.change, changes[(iterations as usize - 1) / 5])?;
                require_close(&result, &Case::new(method, iterations).run(device, image)?, 0.0)
            };
            check().with_context(|| format!("{method:?} on {:?}, {changes:?}", image.shape()))?;
        }
        let (_, info) =
            Case { tolerance: 1e-9, iterations: 3, ..limit }.run_with_info(device, image)?;
        require_change(info.change, changes[0]).with_context(|| format!("{method:?} at first"))?;
    }
    Ok(())
}

fn ignores_an_offset(device: &Device) -> Result<()> {
    let (image, case) =
        (noise(&[20, 30], 7), Case { tolerance: 2e-3, weight: 0.3, ..Case::new(Method::Fgp, 500) });
    let (plain, raised) =
        (case.run_with_info(device, &image)?.1, case.run_with_info(device, &(image + 100.0))?.1);
    ensure!(
        plain.iterations > 12 && plain.converged && plain.iterations == raised.iterations,
        "{plain:?}, {raised:?}"
    );
    Ok(())
}

fn a_huge_limit_costs_nothing(device: &Device) -> Result<()> {
    let case = Case { tolerance: 1e-3, ..Case::new(Method::Fgp, u32::MAX) };
    let (_, info) = case.run_with_info(device, &noise(&[20, 30], 8))?;
    ensure!(info.converged && info.iterations < 200, "{info:?}");
    Ok(())
}

fn reports_progress_and_cancels(device: &Device) -> Result<()> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let watched = device.clone().with_progress(move |fraction| {
        let mut seen = record.lock().expect("no panic while locked");
        seen.push(fraction);
        if seen.len() < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let outcome = Case::new(Method::Rof, 100_000_000).run(&watched, &noise(&[64, 64], 9));
    ensure!(matches!(outcome, Err(Error::Cancelled)), "the run was not cancelled");
    let seen = seen.lock().expect("no panic while locked");
    ensure!(seen.is_sorted_by(|a, b| a < b) && seen[0] >= 0.0 && seen[2] < 0.1, "{seen:?}");
    Ok(())
}
