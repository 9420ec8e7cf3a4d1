//! Non-local means, SFEGO and template matching, piece by piece.

use super::{follow_refusals, limited};
use crate::support::{
    compare::{require_close, require_error},
    golden::require_nrms,
    random,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Slice};
use oxel::{
    Axes, Device, Error, Operation,
    array::Source,
    matching::{FindMatches, MatchTemplate, Mode},
    nlm::Nlm,
    noise::EstimateNoise,
    regularise::FgpTv,
    sfego::{Scale, Sfego, SfegoBands},
};
use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

tests!(on Cpu, Gpu:
    nlm_has_no_seams, matching_has_no_seams, sfego_has_no_seams, resized_bands_agree,
    matches_are_found_across_pieces, no_less_memory_would_do_than_refusals_ask_for,
    bad_values_are_found_in_the_whole, too_small_a_limit_is_refused, pieces_report_and_cancel);
tests!(on Cpu: noise_is_sampled_in_place);

/// The result in one piece, and that within too little memory for a copy of it.
fn both<'a>(
    device: &Device,
    operation: &impl Operation,
    image: impl Into<Source<'a>>,
) -> Result<[ArrayD<f64>; 2]> {
    let image = image.into();
    let mut results = [(); 2].map(|()| ArrayD::from_elem(&[0][..], 0.0));
    let shape = operation.output(&image)?.shape;
    // The CPU copies it as `f32`, and a GPU as `f64` too.
    let limit = shape.iter().product::<usize>() * if device.gpu().is_ok() { 11 } else { 3 };
    for (result, device) in results.iter_mut().zip([device.clone(), limited(device, limit)]) {
        *result = ArrayD::from_elem(&shape[..], f64::NAN);
        operation.run_into(&device, image.clone(), result)?;
    }
    Ok(results)
}

fn nlm_has_no_seams(device: &Device) -> Result<()> {
    for (shape, axes) in [
        (&[150, 170][..], Axes::GREY),
        (&[1, 150, 170], Axes::GREY),
        (&[30, 32, 34], Axes::GREY),
        (&[2, 70, 80, 3], Axes::CHANNELS_LAST.batched()),
    ] {
        // The noise grows along the array, so no piece has the estimate of the whole.
        let mut image = random::<f64>(shape, 1);
        (1..).zip(&mut image).for_each(|(index, value)| *value *= f64::from(index).sqrt() / 200.0);
        let nlm = Nlm::new().search_radius(1).patch_radius(1).axes(axes);
        let [whole, pieced] = both(device, &nlm, &image).context(format!("{shape:?}"))?;
        require_close(&pieced, &whole, 1e-5).context(format!("{shape:?}"))?;
    }
    Ok(())
}

fn matching_has_no_seams(device: &Device) -> Result<()> {
    for (shape, template, axes) in [
        (&[300, 340][..], &[6, 9][..], Axes::GREY),
        (&[50, 52, 54], &[3, 4, 2], Axes::GREY),
        (&[3, 2, 200, 190], &[2, 5, 4], Axes::channels_at(1).batched()),
    ] {
        let (image, template) = (random::<u8>(shape, 1), random::<u8>(template, 2));
        for mode in [Mode::Valid, Mode::Same] {
            let matching = MatchTemplate::new(&template).mode(mode).axes(axes);
            let case = format!("{shape:?} {mode}");
            let [whole, pieced] = both(device, &matching, &image).context(case.clone())?;
            require_close(&pieced, &whole, 1e-5).context(case)?;
        }
    }
    Ok(())
}

fn matches_are_found_across_pieces(device: &Device) -> Result<()> {
    for (shape, template, axes) in [
        (&[130, 140][..], &[6, 9][..], Axes::GREY),
        (&[26, 28, 30], &[3, 4, 2], Axes::GREY),
        (&[3, 2, 80, 90], &[2, 5, 4], Axes::channels_at(1).batched()),
    ] {
        let (image, template) = (random::<u8>(shape, 1), random::<u8>(template, 2));
        let find = FindMatches::new(MatchTemplate::new(&template).axes(axes)).threshold(0.0);
        // The scores alone take more than the limit, and rivals lie further apart than its pieces.
        let find = find.min_distance([9]).count(6);
        let (whole, pieced) =
            (find.run(device, &image)?, find.run(&limited(device, 50_000), &image)?);
        ensure!(whole.scores.len() >= 6 && pieced.positions == whole.positions, "{shape:?}");
        require_close(&pieced.scores.into_dyn(), &whole.scores.into_dyn(), 1e-5)?;
        let places = [pieced.subpixel_positions, whole.subpixel_positions].map(|at| at.into_dyn());
        require_close(&places[0], &places[1], 1e-3)?;
    }
    Ok(())
}

fn sfego_has_no_seams(device: &Device) -> Result<()> {
    for (shape, radius, axes) in [
        (&[170, 190][..], 3, Axes::GREY),
        (&[40, 42, 44], 1, Axes::GREY),
        (&[2, 70, 90, 2], 2, Axes::CHANNELS_LAST.batched()),
    ] {
        let (image, sfego) = (random::<u8>(shape, 1), Sfego::new(radius).axes(axes));
        let [whole, pieced] = both(device, &sfego, &image).context(format!("{shape:?}"))?;
        require_close(&pieced, &whole, 1e-4).context(format!("{shape:?}"))?;
    }
    Ok(())
}

fn resized_bands_agree(device: &Device) -> Result<()> {
    for (shape, ratios, limit) in
        [(&[101, 123][..], [0.5, 1.0, 3.0], 48_000), (&[31, 34, 37], [1.5, 2.0, 4.0], 150_000)]
    {
        let bands = SfegoBands::new().scales(ratios.map(|ratio| Scale::new(ratio, 1)));
        let image = random::<u16>(shape, 1);
        let pieced = bands.run(&limited(device, limit), &image)?;
        for (pieced, whole) in pieced.into_iter().zip(bands.run(device, &image)?) {
            require_nrms(&pieced.into(), &whole.into(), 0.01).context(format!("{shape:?}"))?;
        }
    }
    Ok(())
}

fn bad_values_are_found_in_the_whole(device: &Device) -> Result<()> {
    let (mut image, template) = (random::<f64>(&[900, 700], 1), random::<f32>(&[3, 3], 2));
    (image[[800, 3]], image[[2, 650]]) = (f64::NAN, f64::INFINITY);
    let (image, device) = (image.t(), limited(device, 100_000));
    let words = ["`image` has 2 NaN", "[3, 800]"];
    let mut out = ArrayD::from_elem(image.shape(), 7_f32);
    require_error(Sfego::new(2).run_into(&device, &image, &mut out), &words)?;
    let matching = MatchTemplate::new(&template).mode(Mode::Same);
    require_error(matching.run_into(&device, &image, &mut out), &words)?;
    ensure!(out.iter().all(|&value| value == 7.0));
    Ok(())
}

fn too_small_a_limit_is_refused(device: &Device) -> Result<()> {
    let result = Nlm::new().run(&limited(device, 1000), &random::<u8>(&[200, 200], 1));
    require_error(result, &["out of memory", "needs at least", "lower bound", "limit is 1000"])
}

fn no_less_memory_would_do_than_refusals_ask_for(device: &Device) -> Result<()> {
    // So small that it takes less memory whole than in pieces.
    let (image, template) = (random::<u8>(&[9, 10, 11], 1), random::<u8>(&[8, 9, 10], 2));
    let (matching, nlm) = (MatchTemplate::new(&template), Nlm::new().search_radius(1));
    type Call<'a> = &'a dyn Fn(&Device) -> oxel::Result<()>;
    let calls: [(_, Call); 4] = [
        ("fgp_tv", &|device| FgpTv::default().iterations(3).run(device, &image).map(drop)),
        ("nlm", &|device| nlm.run(device, &image).map(drop)),
        ("sfego", &|device| Sfego::new(2).run(device, &image).map(drop)),
        ("find", &|device| FindMatches::new(matching.clone()).run(device, &image).map(drop)),
    ];
    for (name, call) in calls {
        let least = follow_refusals(|limit| call(&limited(device, limit))).context(name)?;
        for limit in [least / 2, least - 1] {
            require_error(call(&limited(device, limit)), &["out of memory"]).context(name)?;
        }
    }
    Ok(())
}

fn pieces_report_and_cancel(device: &Device) -> Result<()> {
    let (image, reports) = (random::<u8>(&[150, 170], 1), Arc::new(Mutex::new(Vec::new())));
    let log = reports.clone();
    let watched = limited(device, 90_000).with_progress(move |fraction| {
        log.lock().expect("no panic").push(fraction);
        if fraction < 0.3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let result = Nlm::new().search_radius(1).run(&watched, &image);
    ensure!(matches!(result, Err(Error::Cancelled)), "{result:?}");
    let reports = reports.lock().expect("no panic");
    ensure!(reports.len() > 2 && reports.is_sorted() && reports.last() < Some(&0.6), "{reports:?}");
    Ok(())
}

fn noise_is_sampled_in_place(device: &Device) -> Result<()> {
    let image = random::<f64>(&[30, 41, 52], 1);
    let odd = image.slice_each_axis(|_| Slice::new(1, None, -2)).reversed_axes();
    let dense = Source::from(&odd).to_array::<f32>()?;
    let estimate = EstimateNoise::new();
    ensure!(estimate.run(device, &odd)? == estimate.run(device, &dense)?);
    Ok(())
}
