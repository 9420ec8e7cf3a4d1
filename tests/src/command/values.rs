//! The type and the scale of the values written. `noise --sigma 0` copies.

use super::Desk;
use crate::io::{pattern, ramp};
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Axis, array, s};
use oxel::DType::*;
use oxel::io::Channels::*;
use oxel::io::Image;
use oxel::{AnyArray, Device};

tests!(on Cpu:
    the_type_is_the_inputs_unless_told,
    large_integers_are_never_quietly_rounded,
    f64_is_refused_where_f32_would_lose_it,
    a_type_that_would_ruin_the_picture_is_refused,
    levels_scale_the_result,
    opaque_stays_opaque,
    alpha_comes_back_from_other_types,
    any_opaque_picture_can_become_a_jpeg,
);
tests!(on Cpu, Gpu: missing_samples_stay_missing);

fn the_type_is_the_inputs_unless_told(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    for dtype in [U8, U16, I16, F32] {
        desk.put("a.tif", pattern(dtype, &[4, 5]), Grey)?;
        desk.run("noise a.tif b.tif --sigma 0 --overwrite")?;
        ensure!(desk.read("b.tif")?.samples == pattern(dtype, &[4, 5]), "{dtype} changed");
    }
    desk.require_failure("noise a.tif a.png --sigma 0", 1, &["PNG cannot hold f32"])?;
    desk.run("noise a.tif a.png --sigma 0 --type u8 --levels keep")?;
    let rounded = to_f64(&pattern(F32, &[4, 5])).mapv(|value| (value + 0.5).floor().max(0.0));
    require_close(&desk.read("a.png")?.samples, &rounded, 0.0)?;

    desk.put("black.png", Array2::<u8>::zeros((8, 8)), Grey)?;
    desk.run("noise black.png faint.tif --sigma 0.1 --type f32")?;
    ensure!(
        desk.read("faint.tif")?.to_f32().iter().any(|&value| value < 0.0),
        "rounded to u8 first"
    );
    Ok(())
}

fn large_integers_are_never_quietly_rounded(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let labels = |greatest: i32| AnyArray::from(array![[1, greatest]]);
    desk.put("small.npy", labels(1 << 24), Grey)?;
    desk.put("large.npy", labels((1 << 24) + 1), Grey)?;
    desk.run("noise small.npy a.npy --sigma 0")?;
    ensure!(desk.read("a.npy")?.samples == labels(1 << 24));
    desk.require_failure("noise large.npy b.npy --sigma 0", 1, &["i32", "16777216", "--type f32"])?;
    desk.run("noise large.npy b.npy --sigma 0 --type f32").map(drop)
}

fn f64_is_refused_where_f32_would_lose_it(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.npy", array![[0.1_f64, 1e9]], Grey)?;
    desk.run("warp a.npy b.npy --shift 0,0")?;
    ensure!(desk.read("b.npy")?.samples == array![[f64::from(0.1_f32), 1e9]].into());
    for values in [[1e9, 1e9 + 5.0], [0.0, 1e-60], [1.0, 1e300]] {
        desk.put("a.npy", ndarray::arr2(&[values]), Grey)?;
        desk.require_failure("warp a.npy c.npy --shift 0,0", 1, &["f64 values", "--type f32"])?;
    }
    let line = "denoise a.npy c.npy --weight 1 --type f32";
    desk.require_failure(line, 1, &["1 NaN or infinite value(s) as f32"])
}

fn a_type_that_would_ruin_the_picture_is_refused(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let (bytes, deep) = (AnyArray::from(array![[0_u8, 200]]), AnyArray::from(array![[3_u16, 256]]));
    let fractions = AnyArray::from(array![[0.0_f32, 0.5]]);
    let one_nan = |(y, x)| if y + x == 0 { f32::NAN } else { (y * x) as f32 };
    let with_nan = AnyArray::from(ndarray::Array2::from_shape_fn((20, 20), one_nan));
    for (samples, line, words) in [
        (&deep, "b.npy --type u8", ["1 of 2 would saturate", "--levels 3,256"]),
        (&array![[-5_i16, 9]].into(), "b.tif --type u16", ["saturate", "--levels -5,9"]),
        (
            &array![[300_f32, 900.5]].into(),
            "b.png --type u8",
            ["saturate", "to u8, or --levels keep"],
        ),
        (&with_nan, "b.tif --type i16", ["1 of its values are NaN", "--levels"]),
        (&fractions, "b.tif --type u16", ["a few levels", "--levels full"]),
        (&bytes, "b.png --type u16", ["look black", "--levels full"]),
    ] {
        desk.put("a.tif", samples.clone(), Grey)?;
        desk.require_failure(&format!("noise --sigma 0 a.tif {line}"), 1, &words)?;
    }
    for (samples, line) in [
        (bytes, "b.tif --type u16"),
        (array![[0_u16, 255]].into(), "b.png --type u8"),
        (array![[0_f32, 3.0]].into(), "b.png --type u8"),
    ] {
        desk.put("a.tif", samples.clone(), Grey)?;
        desk.run(&format!("noise --sigma 0 --overwrite a.tif {line}"))?;
        require_close(&desk.read(&line[..5])?.samples, &samples, 0.0)?;
    }
    Ok(())
}

fn levels_scale_the_result(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("deep.tif", array![[0_u16, 1028, 65535]], Grey)?;
    desk.put("bytes.tif", array![[0_u8, 1, 1, 1]], Grey)?;
    desk.put("floats.tif", array![[-1_f32, 0.2, 1.0]], Grey)?;
    for (line, expected) in [
        ("noise --sigma 0 deep.tif --type u8 --levels full", array![[0.0, 4.0, 255.0]]),
        ("noise --sigma 0 deep.tif --type u8 --levels 1008,1518", array![[0.0, 10.0, 255.0]]),
        (
            "noise --sigma 0 deep.tif --type i16 --levels full",
            array![[-32768.0, -31740.0, 32767.0]],
        ),
        ("noise --sigma 0 floats.tif --type u8 --levels full", array![[0.0, 51.0, 255.0]]),
        ("noise --sigma 0 floats.tif --type f32 --levels -1,1", array![[0.0, 0.6, 1.0]]),
        ("denoise --weight 0 deep.tif --type u8 --levels full", array![[0.0, 4.0, 255.0]]),
        // 3/4 of 257: the mean is not rounded before it is scaled.
        ("downsample --factor 4 bytes.tif --type u16 --levels full", array![[193.0]]),
    ] {
        desk.run(&format!("{line} out.tif --overwrite"))?;
        require_close(&desk.read("out.tif")?.samples, &expected, 1e-7).context(line)?;
    }
    desk.require_failure("noise --sigma 0 deep.tif b.tif --type u8 --levels 3,3", 2, &["differ"])
}

fn opaque_stays_opaque(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("bytes.png", array![[[10_u8, 20, 30, 255], [40, 50, 60, 1]]], Rgba)?;
    let kept = array![[[10_u16, 20, 30, 65535], [40, 50, 60, 257]]];
    for command in ["noise --sigma 0", "denoise --weight 0", "resize --scale 1"] {
        let convert = |rest: &str| -> Result<AnyArray> {
            desk.run(&format!("{command} --overwrite {rest}"))?;
            Ok(desk.read(rest.split(' ').nth(1).context("an output")?)?.samples)
        };
        let bytes = desk.read("bytes.png")?.samples;
        require_close(&convert("bytes.png a.png --type u16 --levels keep")?, &kept, 0.0)?;
        require_close(&convert("a.png b.png --type u8")?, &bytes, 0.0)?;
        let full = convert("bytes.png c.png --type u16 --levels full")?;
        require_close(&full, &(to_f64(&bytes) * 257.0), 0.0)?;
    }
    Ok(())
}

fn any_opaque_picture_can_become_a_jpeg(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let mut deep = ramp().mapv(|value| u16::from(value) * 257);
    deep.append(Axis(2), ndarray::ArrayD::from_elem(vec![16, 24, 1], u16::MAX).view())?;
    desk.put("a.png", deep.clone(), Rgba)?;
    desk.require_failure("noise a.png a.jpg --sigma 0", 1, &["or pass --type u8"])?;
    let line = "noise a.png a.jpg --sigma 0 --type u8 --levels full --overwrite";
    desk.run(line)?;
    require_close(&desk.read("a.jpg")?.samples, &ramp(), 6.0)?;
    deep.slice_mut(s![3, 4, 3]).fill(9);
    desk.put("a.png", deep, Rgba)?;
    desk.require_failure(line, 1, &["cannot hold an alpha channel"])
}

fn alpha_comes_back_from_other_types(device: &Device) -> Result<()> {
    let (desk, picture) = (Desk::new(device)?, array![[[9_u8, 80, 200, 100], [1, 2, 3, 40]]]);
    desk.put("a.png", picture.clone(), Rgba)?;
    for (there, back) in [("f32", " --levels 0,255"), ("f32", ""), ("i16 --levels keep", "")] {
        desk.run(&format!("noise a.png b.tif --sigma 0 --type {there} --overwrite"))?;
        desk.run(&format!("noise b.tif c.png --sigma 0 --type u8{back} --overwrite"))?;
        require_close(&desk.read("c.png")?.samples, &picture, 0.0).context(there)?;
    }
    Ok(())
}

fn missing_samples_stay_missing(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let mut heights = Image::new(array![[-9999_i16, 10, 20, 40], [10, 10, 20, 40]], Grey);
    heights.notes.no_data = Some(-9999.0);
    desk.put_image("a.tif", &heights)?;
    for (line, expected, no_data) in [
        ("downsample", array![[-9999_i16, 30]], Some(-9999.0)),
        ("downsample --type u8 --levels 0,51", array![[0, 150]], Some(0.0)),
        ("downsample --type u8 --levels 35,50", array![[0, 1]], Some(0.0)),
        ("downsample --type u16", array![[0, 30]], Some(0.0)),
        ("downsample --ignore-no-data", array![[-2492, 30]], None),
        ("warp --shift 0,-3 --width 2", array![[40, -9999], [40, -9999]], Some(-9999.0)),
    ] {
        desk.run(&format!("{line} a.tif b.tif --overwrite"))?;
        let result = desk.read("b.tif")?;
        require_close(&result.samples, &expected, 0.0).context(line)?;
        ensure!(result.notes.no_data == no_data, line);
    }
    for line in ["denoise a.tif c.tif --weight 1", "sfego a.tif bands --radius 1"] {
        desk.require_failure(line, 1, &["1 sample(s) as missing", "--ignore-no-data"])?;
        desk.run(&format!("{line} --ignore-no-data"))?;
    }
    Ok(())
}
