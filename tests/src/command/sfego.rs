use super::Desk;
use crate::io::pattern;
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, ArrayD, Axis};
use oxel::DType::*;
use oxel::io::Channels::*;
use oxel::sfego::Sfego;
use oxel::{Axes, Device, Operation};
use std::fs;

tests!(on Cpu, Gpu: raw_bands_are_the_librarys);
tests!(on Cpu:
    colour_becomes_grey_and_bands_are_stretched,
    channels_and_volumes_are_stretched_as_wholes,
    tables_are_read_as_people_type_them,
    nothing_is_written_unless_all_can_be,
);

fn stretch(band: &ArrayD<f32>) -> ArrayD<f64> {
    let band = to_f64(band);
    let (least, greatest) = band.fold((f64::MAX, f64::MIN), |(a, b), &v| (a.min(v), b.max(v)));
    band.mapv(|value| (255.0 * (value - least) / (greatest - least)).round())
}

fn raw_bands_are_the_librarys(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(U16, &[20, 24]);
    desk.put("a.b.png", image.clone(), Grey)?;
    desk.run("sfego a.b.png out --raw --radius 3 --ratio 1.5 --antialias true")?;
    let expected = Sfego::new(3).ratio(1.5).antialias(true).run(device, &image)?;
    require_close(&desk.read("out/a.b_0_1.5x3.tif")?.samples, &expected, 0.0)
}

fn colour_becomes_grey_and_bands_are_stretched(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let photo = pattern(U8, &[12, 14, 4]);
    desk.put("photo.png", photo.clone(), Rgba)?;
    desk.put("flat.png", Array2::from_elem((5, 5), 9_u8), Grey)?;
    desk.run("sfego photo.png flat.png bands/")?;
    let names = desk.names_in("bands")?;
    ensure!(
        names.len() == 16 && names[8] == "photo_0_0.25x4.png" && names[15] == "photo_7_8x31.png"
    );

    let grey = to_f64(&photo).map_axis(Axis(2), |p| {
        ((299.0 * p[0] + 587.0 * p[1] + 114.0 * p[2] + 500.0) / 1000.0) as u8
    });
    let expected = stretch(&Sfego::new(12).run(device, &grey)?);
    require_close(&desk.read("bands/photo_3_1x12.png")?.samples, &expected, 0.0)?;
    require_close(&desk.read("bands/flat_3_1x12.png")?.samples, &Array2::<u8>::zeros((5, 5)), 0.0)
}

fn channels_and_volumes_are_stretched_as_wholes(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let samples = crate::support::random::<u8>(&[8, 9, 3], 1);
    desk.put("colour.png", samples.clone(), Rgb)?;
    desk.put("volume.tif", samples.clone(), Grey)?;
    desk.run("sfego colour.png volume.tif . --colour --radius 2")?;
    let bands = desk.read("colour_0_1x2.png")?.to_f32();
    for (band, channel) in bands.axis_iter(Axis(2)).zip(samples.axis_iter(Axis(2))) {
        require_close(&band.to_owned(), &stretch(&Sfego::new(2).run(device, channel)?), 0.0)?;
    }
    let expected = stretch(&Sfego::new(2).axes(Axes::GREY).run(device, &samples)?);
    require_close(&desk.read("volume_0_1x2.tif")?.samples, &expected, 0.0)
}

fn tables_are_read_as_people_type_them(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.png", pattern(U8, &[8, 8]), Grey)?;
    let from_powershell = "\u{feff}0.5 2\r\n2 3\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let tables = [
        "0.5 2\n2 3\n",
        "0.5,2\r2,3\r",
        "\u{feff}0.50\t2.0\r\n\r\n  2e0   3  ",
        "# fine\n.5, 2 # coarse:\n2, 3\n,\n",
        "\"Ratio\";\"Radius\"\r\n0.5;2\r\n2;3\r\n",
    ];
    for (index, table) in
        tables.map(Vec::from).into_iter().chain([from_powershell.collect()]).enumerate()
    {
        fs::write(desk.path("table.txt"), table)?;
        desk.run(&format!("sfego a.png {index} --scales table.txt")).context(index)?;
        ensure!(desk.names_in(&index.to_string())? == ["a_0_0.5x2.png", "a_1_2x3.png"], index);
    }
    for (table, reason) in [
        ("1 2\n0,5 2\n", "table.txt, line 2, \"0,5 2\""),
        ("#N/A,4\n1,2\n", "line 1"),
        ("1 2.5\n", "whole radius"),
        ("radius ratio\n2 1\n", "line 1"),
        ("\n", "holds no"),
        ("1 65\n", "`radius` is 65"),
    ] {
        fs::write(desk.path("table.txt"), table)?;
        desk.require_failure("sfego a.png out --scales table.txt", 1, &[reason])?;
    }
    Ok(())
}

fn nothing_is_written_unless_all_can_be(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    for name in ["a.png", "a.tif", "out/a_7_8x31.png"] {
        desk.put(name, pattern(U8, &[8, 8]), Grey)?;
    }
    desk.require_failure("sfego a.png out", 1, &["a_7_8x31.png exists"])?;
    desk.require_failure("sfego a.png a.tif out", 1, &["would both be written"])?;
    desk.require_failure("sfego a.png out --raw --format png", 1, &["cannot hold f32"])?;
    desk.require_failure("sfego a.png b.png", 1, &["need a folder"])?;
    ensure!(desk.names_in("out")?.len() == 1);
    Ok(())
}
