//! The demos run, their figures say that the operations work, and their page is whole.

use crate::io::{names_in, pattern};
use anyhow::{Context, Result, bail, ensure};
use oxel::io::{self, Channels, Existing, Image};
use oxel::regularise::{AnyRegulariser, Method};
use oxel::{DType, Device};
use oxel_demos::{Demo, Options, Section};
use std::path::{Path, PathBuf};

tests!(on Cpu, RealGpu: every_demo_shows_its_operation_working);
tests!(on Cpu: a_given_picture_may_be_any_image);

fn run(device: &Device, name: Demo, image: Option<PathBuf>, out: &Path) -> Result<Vec<Section>> {
    let options = Options { name, image, device: Some(device.to_string()), out: out.to_owned() };
    oxel_demos::run(&options, &|_| {})
}

fn every_demo_shows_its_operation_working(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sections = run(device, Demo::Demos, None, folder.path())?;
    let panel = |section: &str, title: &str| {
        let panels =
            sections.iter().filter(|found| found.name == section).flat_map(|found| &found.panels);
        panels
            .into_iter()
            .find(|panel| panel.title == title)
            .with_context(|| format!("{section}: {title}"))
    };
    let psnr = |section, title| panel(section, title)?.psnr.context("a PSNR");
    for section in ["denoise", "volume"] {
        let iterative = AnyRegulariser::all().into_iter().map(|found| found.method.about().name);
        for method in iterative.chain(["nlm"]) {
            ensure!(psnr(section, method)? > psnr(section, "Noisy")? + 5.0, "{section}: {method}");
        }
    }
    ensure!(psnr("red-eye", "auto")? > psnr("red-eye", "before")? + 10.0);
    ensure!(psnr("red-eye", "auto")? > psnr("red-eye", "classic")?);
    ensure!(psnr("shrink", "lanczos")? > psnr("shrink", "nearest")?);
    ensure!(
        psnr("warp", "lanczos")? > psnr("warp", "cubic")?
            && psnr("warp", "cubic")? > psnr("warp", "linear")?
    );
    ensure!(psnr("align", "Far, aligned")? > 30.0 && psnr("align", "Near, aligned")? > 30.0);
    ensure!(!panel("match", "Matches")?.note.starts_with('0'));

    let page = std::fs::read_to_string(folder.path().join("index.html"))?;
    let mut shown: Vec<_> =
        page.split(" src=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    shown.push("index.html");
    shown.sort();
    ensure!(shown == names_in(folder.path())?, "the page and the folder hold different pictures");
    ensure!(page.contains(if device.gpu().is_ok() { "on the GPU: " } else { "on the CPU, " }));
    Ok(())
}

fn a_given_picture_may_be_any_image(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("<b>&.tif");
    let give = |dtype, shape: &[usize], channels| {
        io::write(&path, &Image::new(pattern(dtype, shape), channels), Existing::Replace)
    };
    for (dtype, shape, channels) in
        [(DType::F32, &[3, 64, 70][..], Channels::Grey), (DType::U16, &[90, 64, 4], Channels::Rgba)]
    {
        give(dtype, shape, channels)?;
        for name in [Demo::Match, Demo::RedEye, Demo::Downsample, Demo::Resize, Demo::Warp] {
            run(device, name, Some(path.clone()), folder.path())
                .with_context(|| format!("{name:?}"))?;
        }
    }
    let page = std::fs::read_to_string(folder.path().join("index.html"))?;
    ensure!(page.contains("&lt;b&gt;&amp;.tif, stretched to 8 bits") && !page.contains("<b>"));

    give(DType::U8, &[5, 900], Channels::Grey)?;
    let Err(error) = run(device, Demo::Warp, Some(path), folder.path()) else {
        bail!("a sliver ran")
    };
    ensure!(error.to_string().contains("900 x 5"), error);
    Ok(())
}
