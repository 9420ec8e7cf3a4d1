use super::{pattern, ramp, require_pixel_size, require_refusal, sample};
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use oxel::DType::{self, *};
use oxel::Device;
use oxel::io::Channels::{self, *};
use oxel::io::read;

tests!(on Cpu:
    lossless_files_hold_the_pattern,
    lossy_files_hold_the_ramp,
    every_orientation_comes_back_upright,
    single_bits_become_black_and_white,
    premultiplied_alpha_is_made_straight,
    profiles_and_pixel_sizes_are_read,
    contents_decide_the_format,
    what_is_not_read_is_named,
);

const PATTERNS: &[(&str, DType, &[usize], Channels)] = &[
    ("f32_stack.tif", F32, &[5, 6, 7], Grey),
    ("u16_big_endian.tif", U16, &[5, 6, 7], Grey),
    ("i16_bigtiff.tif", I16, &[5, 6, 7], Grey),
    ("u16_tiled_deflate.tif", U16, &[2, 20, 35], Grey),
    ("u16_lzw.tif", U16, &[6, 7], Grey),
    ("f32_predictor.tif", F32, &[6, 7], Grey),
    ("i8_packbits.tif", I8, &[6, 7], Grey),
    ("i32.tif", I32, &[6, 7], Grey),
    ("f64.tif", F64, &[6, 7], Grey),
    ("f16.tif", F32, &[6, 7], Grey),
    ("time_series.tif", U8, &[2, 5, 6, 7], Grey),
    ("rgb_stack.tif", U8, &[2, 6, 7, 3], Rgb),
    ("rgb_planar.tif", U16, &[6, 7, 3], Rgb),
    ("grey_alpha.tif", U8, &[6, 7, 2], GreyAlpha),
    ("white_is_zero.tif", U8, &[6, 7], Grey),
    ("orientation_6.tif", U8, &[6, 7], Grey),
    ("with_thumbnail.tif", U8, &[6, 7], Grey),
    ("imagej_one_directory.tif", U16, &[5, 6, 7], Grey),
    ("imagej_channels.tif", U16, &[5, 6, 7, 2], Bands),
    ("channels.ome.tif", U16, &[5, 6, 7, 2], Bands),
    ("rgb.tif", U8, &[6, 7, 3], Rgb),
    ("rgb.png", U8, &[6, 7, 3], Rgb),
    ("palette.png", U8, &[6, 7, 3], Rgb),
    ("grey_alpha.png", U8, &[6, 7, 2], GreyAlpha),
    ("u16.png", U16, &[6, 7], Grey),
    ("rgb.bmp", U8, &[6, 7, 3], Rgb),
    ("rgba.webp", U8, &[6, 7, 4], Rgba),
    ("fortran.npy", F32, &[5, 6, 7], Unstated),
    ("big_endian.npy", I64, &[6, 7], Unstated),
    ("f16.npy", F32, &[6, 7], Unstated),
];

fn lossless_files_hold_the_pattern(_: &Device) -> Result<()> {
    for &(name, dtype, shape, channels) in PATTERNS {
        let image = read(sample(name))?;
        ensure!((image.samples.dtype(), image.channels) == (dtype, channels), "{name}: {image:?}");
        require_close(&image.samples, &pattern(dtype, shape), 0.0).context(name)?;
    }
    Ok(())
}

fn lossy_files_hold_the_ramp(_: &Device) -> Result<()> {
    // The last two halve the resolution of their colours.
    for (name, tolerance) in [
        ("ramp_sideways.jpg", 3.0),
        ("ramp_progressive.jpg", 3.0),
        ("ramp_cmyk.jpg", 3.0),
        ("ramp_jpeg.tif", 8.0),
        ("ramp_lossy.webp", 8.0),
    ] {
        require_close(&read(sample(name))?.samples, &ramp(), tolerance).context(name)?;
    }
    Ok(())
}

fn every_orientation_comes_back_upright(_: &Device) -> Result<()> {
    for orientation in 2..=8 {
        let image = read(sample(&format!("orientation_{orientation}.png")))?;
        require_close(&image.samples, &pattern(U8, &[6, 7, 3]), 0.0).context(orientation)?;
    }
    Ok(())
}

fn single_bits_become_black_and_white(_: &Device) -> Result<()> {
    let bits = to_f64(&pattern(U8, &[6, 11])).mapv(|value| f64::from(value > 125.0));
    for (name, white) in [("bilevel.tif", 255.0), ("bilevel.png", 255.0), ("bool.npy", 1.0)] {
        require_close(&read(sample(name))?.samples, &(&bits * white), 0.0).context(name)?;
    }
    Ok(())
}

fn premultiplied_alpha_is_made_straight(_: &Device) -> Result<()> {
    let straight = ndarray::Array3::from_shape_fn((2, 2, 4), |(.., c)| [199_u8, 100, 0, 128][c]);
    require_close(&read(sample("premultiplied.tif"))?.samples, &straight, 0.0)
}

fn profiles_and_pixel_sizes_are_read(_: &Device) -> Result<()> {
    let profile = Some(std::fs::read(sample("srgb.icc"))?);
    for name in ["rgb.png", "rgb.tif", "ramp_sideways.jpg"] {
        ensure!(read(sample(name))?.icc_profile == profile, "{name} lost its profile");
    }
    for name in ["imagej_one_directory.tif", "imagej_channels.tif", "channels.ome.tif"] {
        require_pixel_size(&read(sample(name))?, Some(1.5), [0.5, 0.25], "µm").context(name)?;
    }
    require_pixel_size(&read(sample("rgb.png"))?, None, [0.02, 0.01], "cm")?;
    require_pixel_size(&read(sample("rgb.tif"))?, None, [1.0 / 127.0, 1.0 / 254.0], "inch")?;
    // These were stored on their side, with 300 to the inch along the stored x.
    for name in ["ramp_sideways.jpg", "orientation_6.tif"] {
        require_pixel_size(&read(sample(name))?, None, [1.0 / 300.0, 1.0 / 150.0], "inch")?;
    }
    ensure!(read(sample("f32_stack.tif"))?.pixel_size.is_none());
    Ok(())
}

fn contents_decide_the_format(_: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let misnamed = folder.path().join("été à Orléans.JPG");
    std::fs::copy(sample("rgb.png"), &misnamed)?;
    require_close(&read(misnamed)?.samples, &pattern(U8, &[6, 7, 3]), 0.0)
}

fn what_is_not_read_is_named(_: &Device) -> Result<()> {
    for (name, reason) in [
        ("palette.tif", "palette"),
        ("unequal_pages.tif", "page 2 holds u8 of shape [2, 2]"),
        ("animated.png", "animated"),
        ("complex.npy", "integers and floats"),
        ("records.npy", "integers and floats"),
        ("srgb.icc", "not a PNG"),
        ("missing.png", "No such file"),
        ("", "not a regular file"),
    ] {
        require_refusal(read(sample(name)), &[name, reason])?;
    }
    Ok(())
}
