use super::Desk;
use crate::io::pattern;
use anyhow::{Result, ensure};
use oxel::io::Channels;
use oxel::{DType, Device};

tests!(on Cpu: mistakes_are_explained, no_driver_is_needed);
tests!(on Cpu, Gpu: devices_lists_this_one);

fn mistakes_are_explained(device: &Device) -> Result<()> {
    let mut desk = Desk::new(device)?;
    desk.put("a.png", pattern(DType::U8, &[4, 4]), Channels::Grey)?;
    desk.require_failure("noise a.png b.png", 2, &["--sigma"])?;
    desk.require_failure("noise a.png --sigma 1", 1, &["give an output"])?;
    desk.require_failure(
        "noise a.png b.png --sigma -1",
        1,
        &["a.png", "`sigma` is -1", "at least 0"],
    )?;
    desk.require_failure("noise c.png b.png --sigma 1", 1, &["c.png: No such file"])?;
    desk.require_failure("noise a.png b --sigma 1", 1, &["must end in .png"])?;
    desk.require_failure("noise a.png b.png --sigma 1 --format tif", 1, &["--format says TIFF"])?;
    desk.device = "gpu".into();
    desk.require_failure("noise a.png b.png --sigma 1", 1, &["`device`", "cuda:N"])?;
    ensure!(desk.names_in("")? == ["a.png"]);
    Ok(())
}

fn no_driver_is_needed(_: &Device) -> Result<()> {
    let mut desk = Desk::new(&Device::auto())?;
    desk.put("a.png", pattern(DType::U8, &[4, 4]), Channels::Grey)?;
    let without_driver = |desk: &Desk, line| -> Result<_> {
        Ok(desk.command(line)?.env("OXEL_CUDA_DRIVER", desk.path("absent.so")).output()?)
    };
    for line in ["--help", "devices", "noise a.png b.png --sigma 1"] {
        let output = without_driver(&desk, line)?;
        ensure!(output.status.success() && output.stderr.is_empty(), "`{line}`: {output:?}");
    }
    desk.device = "cuda:0".into();
    let output = without_driver(&desk, "noise a.png c.png --sigma 1")?;
    ensure!(
        output.status.code() == Some(1) && String::from_utf8(output.stderr)?.contains("driver")
    );
    ensure!(!desk.path("c.png").exists(), "a GPU asked for by name fell back");
    Ok(())
}

fn devices_lists_this_one(device: &Device) -> Result<()> {
    let listing = Desk::new(device)?.run("devices")?;
    ensure!(listing.lines().any(|line| line.starts_with(&format!("{device} "))), listing);
    Ok(())
}
