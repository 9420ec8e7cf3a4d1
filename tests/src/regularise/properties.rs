//! What holds for any input.

use super::case::{Case, METHODS, Method, TV_METHODS, in_turn, noise};
use crate::support::{
    compare::{require_close, to_f64},
    seeded,
};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, s};
use oxel::{
    Device, DeviceArray, Operation,
    regularise::{FgpDtv, FgpTv, LltRof, PdTv, RofTv, TotalVariation},
};
use rand::Rng;

tests!(on Cpu, Gpu: fusing_changes_no_bit, tv_keeps_the_mean, fgp_and_pd_converge_alike, flat_images_come_back);
tests!(on Cpu, Gpu: no_work_returns_the_input, a_uniform_map_is_a_number, results_scale_with_the_data);
tests!(on Cpu, Gpu: more_weight_smooths_more, strides_and_types_do_not_matter);
tests!(on Cpu, Gpu: a_flat_reference_gives_plain_tv, one_weight_of_two_is_enough);
tests!(on Gpu: device_arrays_give_the_same_bits);

fn fusing_changes_no_bit(device: &Device) -> Result<()> {
    let mut generator = seeded(1);
    for (seed, most) in (0..).zip([&[70, 90][..], &[12, 300], &[9, 40, 80]]) {
        for method in in_turn(device, seed as usize) {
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
        for method in TV_METHODS.into_iter().chain([Method::Sb, Method::Tgv, Method::Dtv]) {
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
        let map = TV_METHODS.contains(&method).then(|| &image * 0.0 + 0.0);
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
    for (method, scale) in [
        (Method::Fgp, 255.0),
        (Method::Pd, 255.0),
        (Method::Fgp, 1e-9),
        (Method::Pd, 1e12),
        (Method::Sb, 255.0),
    ] {
        let case = Case::new(method, 20);
        let scaled =
            Case { weight: scale * case.weight, ..case.clone() }.run(device, &(&image * scale))?;
        require_close(&(scaled / scale), &case.run(device, &image)?, 1e-5)?;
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

fn a_flat_reference_gives_plain_tv(device: &Device) -> Result<()> {
    for image in [noise(&[21, 34], 13), noise(&[5, 7, 9], 14)] {
        let flat = ArrayD::from_elem(image.shape(), 9_u8);
        let directional = FgpDtv::new(0.08).reference(&flat).iterations(11).run(device, &image)?;
        require_close(&directional, &FgpTv::new(0.08).iterations(11).run(device, &image)?, 1e-6)?;
    }
    Ok(())
}

fn one_weight_of_two_is_enough(device: &Device) -> Result<()> {
    let image = noise(&[9, 13], 15);
    let run = |weight, llt_weight| {
        LltRof::new(weight).llt_weight(llt_weight).iterations(9).run(device, &image)
    };
    require_close(
        &run(0.05_f32, 0.0_f32)?,
        &RofTv::new(0.05).iterations(9).run(device, &image)?,
        1e-5,
    )?;
    let objective = Case { weight: 0.0, ..Case::new(Method::Llt, 9) }.objective(&image);
    require_close(&run(0.0, 0.1)?, &objective.llt(0.1, 0.001).nth(8).context("an iterate")?, 1e-5)
}
