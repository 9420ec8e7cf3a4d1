use super::Desk;
use crate::io::pattern;
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, s};
use oxel::DType::*;
use oxel::io::Channels::*;
use oxel::nlm::Nlm;
use oxel::regularise::{
    Diffusion4, FgpDtv, FgpTv, LltRof, NonlinearDiffusion, PdTv, Penalty, RofTv, SbTv, Tgv,
};
use oxel::{Axes, Device, Operation};

tests!(on Cpu, Gpu: each_method_gets_its_options);
tests!(on Cpu:
    the_values_used_are_printed,
    the_values_printed_repeat_the_run,
    colours_are_denoised_and_alpha_is_kept,
    a_stack_is_a_volume_unless_it_is_a_batch,
    another_methods_option_is_an_error,
);

fn each_method_gets_its_options(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(F32, &[9, 12]);
    desk.put("a.tif", image.clone(), Grey)?;
    let reference = crate::support::random::<u8>(&[9, 12], 2);
    desk.put("edges.png", reference.clone(), Grey)?;
    let nlm = Nlm::new().h(9.0).sigma(2.0).search_radius(2).patch_radius(1).patch_sigma(0.7);
    for (options, expected) in [
        (
            "--weight 3 --iterations 7 --anisotropic --nonnegative",
            FgpTv::new(3.0).iterations(7).isotropic(false).nonnegative(true).run(device, &image)?,
        ),
        (
            "--method pd-tv --weight 3 --tolerance 0.1 --lipschitz 5 --nonnegative",
            PdTv::new(3.0).tolerance(0.1).lipschitz(5.0).nonnegative(true).run(device, &image)?,
        ),
        (
            "--method rof_tv --iterations 9 --step 0.01",
            RofTv::default().iterations(9).step(0.01).run(device, &image)?,
        ),
        (
            "--method diffusion4 --weight 2 --edge 20 --step 0.004 --iterations 5",
            Diffusion4::new(2.0).edge(20.0).step(0.004).iterations(5).run(device, &image)?,
        ),
        (
            "--method sb-tv --noise 4 --iterations 6 --anisotropic",
            SbTv::default().noise(4.0).iterations(6).isotropic(false).run(device, &image)?,
        ),
        (
            "--method tgv --weight 3 --alpha1 2 --alpha0 0.5 --lipschitz 9 --iterations 8",
            Tgv::new(3.0)
                .alpha1(2.0)
                .alpha0(0.5)
                .lipschitz(9.0)
                .iterations(8)
                .run(device, &image)?,
        ),
        (
            "--method nonlinear-diffusion --penalty perona-malik --edge 30 --iterations 4",
            NonlinearDiffusion::default()
                .penalty(Penalty::PeronaMalik)
                .edge(30.0)
                .iterations(4)
                .run(device, &image)?,
        ),
        (
            "--method llt-rof --weight 3 --llt-weight 2 --step 0.02 --iterations 5",
            LltRof::new(3.0).llt_weight(2.0).step(0.02).iterations(5).run(device, &image)?,
        ),
        (
            "--method fgp-dtv --reference edges.png --weight 3 --eta 20 --iterations 7",
            FgpDtv::new(3.0).reference(&reference).eta(20.0).iterations(7).run(device, &image)?,
        ),
        (
            "--method nlm --h 9 --sigma 2 --search-radius 2 --patch-radius 1 --patch-sigma 0.7 \
             --centre-weight 0.5",
            nlm.centre_weight(0.5).run(device, &image)?,
        ),
    ] {
        desk.run(&format!("denoise a.tif b.tif --overwrite {options}"))?;
        require_close(&desk.read("b.tif")?.samples, &expected, 0.0).context(options)?;
        ensure!(expected != image, "`{options}` does nothing");
    }
    Ok(())
}

fn the_values_used_are_printed(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = crate::support::random::<u16>(&[20, 20], 1);
    desk.put("a.png", image.clone(), Grey)?;
    let (clean, info) = FgpTv::default().run_with_info(device, &image)?;
    let printed = desk.run("denoise a.png b.png")?;
    let weight = format!("weight {},", info.value("weight").context("a weight")?);
    let ending = format!("{} iterations, converged\n", info.iterations);
    ensure!(printed.starts_with("a.png: fgp-tv, ") && printed.contains(&weight), printed);
    ensure!(printed.ends_with(&ending), printed);
    ensure!(desk.read("b.png")?.samples.dtype() == U16);
    require_close(&desk.read("b.png")?.samples, &clean, 0.5)?;
    ensure!(desk.run("denoise a.png c.png --iterations 2")?.ends_with("not converged\n"));
    Ok(())
}

fn the_values_printed_repeat_the_run(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.tif", crate::support::random::<f32>(&[9, 12], 1) * 1e-6, Grey)?;
    let printed = desk.run("denoise a.tif b.tif --method llt-rof --iterations 9")?;
    let values = printed.split(", ").skip(1).filter(|part| !part.contains("iterations"));
    let options: String = values.map(|value| format!(" --{value}")).collect();
    ensure!(options.contains("--noise") && options.contains("--llt-weight"), printed);
    desk.run(&format!("denoise a.tif c.tif --method llt-rof --iterations 9{options}"))?;
    require_close(&desk.read("c.tif")?.samples, &desk.read("b.tif")?.samples, 0.0)
}

fn colours_are_denoised_and_alpha_is_kept(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(U8, &[6, 7, 4]);
    desk.put("a.png", image.clone(), Rgba)?;
    desk.put("weights.png", Array2::from_elem((6, 7), 9_u8), Grey)?;
    let mut expected = to_f64(&image);
    let smooth =
        FgpTv::new(9.0).axes(Axes::CHANNELS_LAST).run(device, expected.slice(s![.., .., ..3]))?;
    expected.slice_mut(s![.., .., ..3]).assign(&to_f64(&smooth));
    for weight in ["--weight 9", "--weight-map weights.png"] {
        desk.run(&format!("denoise a.png b.png --overwrite {weight}"))?;
        require_close(&desk.read("b.png")?.samples, &expected, 0.5).context(weight)?;
    }
    Ok(())
}

fn a_stack_is_a_volume_unless_it_is_a_batch(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(F32, &[5, 6, 3]);
    desk.put("a.tif", image.clone(), Grey)?;
    for (options, axes) in
        [("--overwrite", Axes::GREY), ("--overwrite --batch", Axes::GREY.batched())]
    {
        desk.run(&format!("denoise a.tif b.tif --weight 4 {options}"))?;
        let expected = FgpTv::new(4.0).axes(axes).run(device, &image)?;
        require_close(&desk.read("b.tif")?.samples, &expected, 0.0).context(options)?;
    }
    Ok(())
}

fn another_methods_option_is_an_error(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.tif", Array2::from_elem((4, 4), f32::NAN), Grey)?;
    desk.require_failure("denoise a.tif b.tif --h 3", 1, &["--h is for --method nlm, not fgp-tv"])?;
    desk.require_failure("denoise a.tif b.tif --method nlm --weight 3", 1, &["--weight is for"])?;
    desk.require_failure("denoise a.tif b.tif --alpha1 3", 1, &["--alpha1 is for --method tgv,"])?;
    desk.require_failure(
        "denoise a.tif b.tif --method tgv --anisotropic",
        1,
        &["--anisotropic is for"],
    )?;
    desk.require_failure(
        "denoise a.tif b.tif --reference a.tif",
        1,
        &["--reference is for --method fgp-dtv"],
    )?;
    desk.require_failure("denoise a.tif b.tif --method fgp-dtv", 1, &["needs --reference"])?;
    desk.require_failure("denoise a.tif b.tif --weight 3", 1, &["a.tif", "16 NaN"])?;
    ensure!(desk.names_in("")? == ["a.tif"]);
    Ok(())
}
