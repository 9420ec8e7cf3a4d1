//! Which axes are channels, frames and space. python/tests has the files that `tifffile` writes.

use super::Desk;
use crate::io::pattern;
use crate::support::compare::{require_close, to_f64};
use anyhow::{Result, ensure};
use ndarray::Axis;
use oxel::DType::*;
use oxel::Device;
use oxel::io::Channels::*;
use oxel::io::Image;

tests!(on Cpu:
    the_channels_of_an_array_are_never_guessed,
    a_channel_axis_is_obeyed_or_refused,
    files_of_one_band_each_stack_into_channels,
    a_wrong_number_of_axes_names_the_cure,
    frames_are_not_scaled_with_the_picture,
);

fn the_channels_of_an_array_are_never_guessed(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let array = pattern(U8, &[3, 5, 3]);
    desk.put("a.npy", array.clone(), Unstated)?;
    desk.require_failure("noise a.npy a.tif --sigma 0", 1, &["[3, 5, 3]", "--channel-axis -1"])?;
    desk.put("b.npy", pattern(U8, &[6, 8, 1]), Unstated)?;
    desk.require_failure("resize b.npy c.npy --width 4", 1, &["--channel-axis -1"])?;
    desk.run("noise a.npy colour.tif --sigma 0 --channel-axis -1")?;
    desk.run("noise a.npy volume.tif --sigma 0 --channel-axis none")?;
    ensure!((desk.read("colour.tif")?.channels, desk.read("volume.tif")?.channels) == (Rgb, Grey));

    desk.run("noise a.npy first.png --sigma 0 --channel-axis 0")?;
    desk.run("noise a.npy first.npy --sigma 0 --channel-axis 0")?;
    require_close(
        &desk.read("first.png")?.samples,
        &to_f64(&array).permuted_axes(vec![1, 2, 0]),
        0.0,
    )?;
    ensure!(desk.read("first.npy")?.samples == array);
    Ok(())
}

fn a_channel_axis_is_obeyed_or_refused(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("grey.png", pattern(U8, &[6, 8]), Grey)?;
    desk.put("stack.tif", pattern(U8, &[2, 6, 8]), Grey)?;
    desk.put("rgb.png", pattern(U8, &[6, 8, 3]), Rgb)?;
    desk.put("rgba.tif", pattern(U8, &[6, 8, 4]), Rgba)?;
    desk.put("stains.tif", pattern(U8, &[6, 8, 3]), Bands)?;
    for (options, outcome) in [
        ("grey.png --channel-axis none", Ok(Grey)),
        ("stack.tif --channel-axis 0", Ok(Bands)),
        ("stack.tif --channel-axis 0 --alpha", Ok(GreyAlpha)),
        ("rgb.png --channel-axis -1", Ok(Rgb)),
        ("stains.tif --channel-axis 2", Ok(Bands)),
        ("rgba.tif --channel-axis -1", Ok(Bands)),
        ("rgba.tif --channel-axis -1 --alpha", Ok(Rgba)),
        ("grey.png --channel-axis -1", Ok(Grey)),
        ("stack.tif --channel-axis 1", Err("y and x")),
        ("rgb.png --channel-axis none", Err("3 channels")),
        ("rgb.png --channel-axis 0", Err("3 channels")),
        ("rgb.png --channel-axis -1 --alpha", Err("2 or 4 channels")),
    ] {
        let line = format!("downsample --overwrite {options} out.tif");
        match outcome {
            Ok(channels) => {
                let out = desk.run(&line).and_then(|_| desk.read("out.tif"))?;
                ensure!((out.channels, out.sides()) == (channels, &[3, 4]), line);
            }
            Err(words) => desk.require_failure(&line, 1, &[words])?,
        }
    }
    Ok(())
}

fn files_of_one_band_each_stack_into_channels(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let bands = pattern(U16, &[5, 6, 8]).into_typed::<u16>()?;
    for (number, band) in bands.axis_iter(Axis(0)).enumerate() {
        desk.put(&format!("scene/B{number}.tif"), band.to_owned(), Grey)?;
    }
    desk.run("noise --sigma 0 scene out.tif --stack --channel-axis 0")?;
    require_close(&desk.read("out.tif")?.samples, &bands.permuted_axes(vec![1, 2, 0]), 0.0)
}

fn a_wrong_number_of_axes_names_the_cure(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("photo.png", pattern(U8, &[6, 8, 3]), Rgb)?;
    desk.put("grey.npy", pattern(U8, &[6, 8]), Grey)?;
    desk.put("volume.tif", pattern(U8, &[5, 6, 8]), Grey)?;
    desk.put("series.tif", pattern(U8, &[2, 5, 6, 8]), Grey)?;
    for command in ["resize --scale 0.5", "downsample", "denoise", "warp --rotate 9", "sfego"] {
        for input in ["photo.png", "grey.npy"] {
            let line = format!("{command} {input} out/ --batch");
            desk.require_failure(&line, 1, &["one picture", "--batch needs a stack"])?;
        }
        let line = format!("{command} series.tif out/ --overwrite");
        desk.require_failure(&line, 1, &["series of volumes; pass --batch"])?;
        desk.run(&format!("{line} --batch"))?;
    }
    let line = "align volume.tif b.tif --order xy --landmarks 0,0,4,0 --targets 0,0,2,0";
    desk.require_failure(line, 1, &["series of pictures; pass --batch"])
}

fn frames_are_not_scaled_with_the_picture(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let mut film = Image { is_time_series: true, ..Image::new(pattern(U8, &[4, 6, 8]), Grey) };
    film.notes.frame_interval = Some(0.5);
    desk.put_image("film.ome.tif", &film)?;
    for (line, sides, interval) in [
        ("resize --width 4", [4, 3, 4], 0.5),
        ("resize --scale 2", [4, 12, 16], 0.5),
        ("downsample", [4, 3, 4], 0.5),
        ("resize --depth 8", [8, 6, 8], 0.25),
        ("downsample --factor 2,1,1", [2, 6, 8], 1.0),
    ] {
        desk.run(&format!("{line} film.ome.tif out.tif --overwrite"))?;
        let out = desk.read("out.tif")?;
        ensure!(out.sides() == sides && out.notes.frame_interval == Some(interval), line);
    }
    Ok(())
}
