use super::Desk;
use crate::io::{micrograph, pattern, require_pixel_size};
use crate::support::compare::{require_close, to_f64};
use anyhow::{Context, Result, ensure};
use ndarray::{Array2, Axis, array, s};
use oxel::DType::*;
use oxel::geometry::{Align, Border, Order, Resize, ResizeFilter, WarpAffine, WarpFilter};
use oxel::io::Channels::*;
use oxel::{Axes, Device, Operation};

tests!(on Cpu, Gpu: resize_passes_its_options_on, warp_passes_its_options_on);
tests!(on Cpu:
    one_side_keeps_the_proportions,
    transparent_pixels_do_not_darken_their_neighbours,
    the_pixel_size_follows_the_map,
    a_quarter_turn_is_rot90,
    shifts_and_matrices_agree_in_both_orders,
    align_passes_its_options_on,
    mistakes_are_explained,
);

fn resize_passes_its_options_on(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(U16, &[20, 30, 3]);
    desk.put("a.png", image.clone(), Rgb)?;
    desk.run("resize a.png b.png --width 11 --height 9 --filter cubic --no-antialias")?;
    let resize = Resize::new([9, 11]).filter(ResizeFilter::Cubic).antialias(false);
    ensure!(desk.read("b.png")?.samples == resize.axes(Axes::CHANNELS_LAST).run(device, &image)?);
    Ok(())
}

fn one_side_keeps_the_proportions(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("flat.tif", pattern(U8, &[20, 30]), Grey)?;
    desk.put("deep.tif", pattern(U8, &[10, 20, 30]), Grey)?;
    for (line, sides) in [
        ("resize flat.tif --width 10", &[7, 10][..]),
        ("resize flat.tif --height 40", &[40, 60]),
        ("resize flat.tif --scale 0.001", &[1, 1]),
        ("resize deep.tif --width 15", &[5, 10, 15]),
        ("resize deep.tif --width 15 --batch", &[10, 10, 15]),
        ("resize deep.tif --width 15 --height 4", &[10, 4, 15]),
        ("downsample deep.tif", &[5, 10, 15]),
        ("downsample deep.tif --factor 1,3,4", &[10, 7, 8]),
    ] {
        desk.run(&format!("{line} out.tif --overwrite"))?;
        ensure!(desk.read("out.tif")?.sides() == sides, line);
    }
    Ok(())
}

fn transparent_pixels_do_not_darken_their_neighbours(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.png", array![[[255_u8, 255, 255, 255], [0, 0, 0, 0]]], Rgba)?;
    for line in ["resize --width 1", "downsample", "warp --shift 0,-0.5 --width 1"] {
        desk.run(&format!("{line} a.png b.png --overwrite"))?;
        require_close(&desk.read("b.png")?.samples, &array![[[255_u8, 255, 255, 128]]], 0.0)
            .context(line)?;
    }
    Ok(())
}

fn the_pixel_size_follows_the_map(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put_image("channels.ome.tif", &micrograph())?;
    for (line, z, y_and_x) in [
        ("resize --depth 10 --height 2 --width 7", 0.75, [1.5, 0.25]),
        ("resize --height 3 --width 7 --batch", 1.5, [1.0, 0.25]),
        ("downsample --factor 2,1,4", 3.0, [0.5, 1.0]),
        ("warp --rotate 90 --scale 2", 1.5, [0.125, 0.25]),
        ("align --batch --order xy --landmarks 0,0,4,0 --targets 0,0,2,0", 1.5, [1.0, 0.5]),
    ] {
        desk.run(&format!("{line} channels.ome.tif out.tif --overwrite"))?;
        require_pixel_size(&desk.read("out.tif")?, Some(z), y_and_x, "µm").context(line)?;
    }
    Ok(())
}

fn a_quarter_turn_is_rot90(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    for shape in [&[5, 8][..], &[6, 5, 8]] {
        let image = pattern(U8, shape);
        desk.put("a.tif", image.clone(), Grey)?;
        desk.run("warp a.tif b.tif --rotate 90 --expand --overwrite")?;
        let (mut turned, y) = (to_f64(&image), shape.len() - 2);
        turned.swap_axes(y, y + 1);
        turned.invert_axis(Axis(y));
        require_close(&desk.read("b.tif")?.samples, &turned, 0.0)?;
    }
    Ok(())
}

fn shifts_and_matrices_agree_in_both_orders(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(U8, &[6, 9]);
    desk.put("a.png", image.clone(), Grey)?;
    let mut moved = Array2::from_elem((6, 9), 7.0);
    moved.slice_mut(s![..4, 5..]).assign(&to_f64(&image).slice(s![2.., ..4]));
    for map in [
        "--shift -2,5",
        "--shift 5,-2 --order xy",
        "--matrix 1,0,-2,0,1,5",
        "--matrix 1,0,5,0,1,-2,0,0,1 --order xy",
        "--matrix 1,0,2,0,1,-5 --inverse",
    ] {
        desk.run(&format!("warp a.png b.png --fill 7 --overwrite {map}"))?;
        require_close(&desk.read("b.png")?.samples, &moved, 0.0).context(map)?;
    }
    Ok(())
}

fn warp_passes_its_options_on(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(F32, &[12, 15]);
    desk.put("a.tif", image.clone(), Grey)?;
    desk.run(
        "warp a.tif b.tif --matrix -0.9,0.3,9,0.2,1.1,-4 --filter lanczos --border wrap --width 20",
    )?;
    let warp = WarpAffine::new([[-0.9, 0.3, 9.0], [0.2, 1.1, -4.0]]).shape([12, 20]);
    let expected = warp.filter(WarpFilter::Lanczos).border(Border::Wrap).run(device, &image)?;
    require_close(&desk.read("b.tif")?.samples, &expected, 0.0)
}

fn align_passes_its_options_on(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let image = pattern(U8, &[40, 50]);
    desk.put("a.png", image.clone(), Grey)?;
    let points = "--landmarks 10,12,40,20 --targets 2,4,9,4 --order xy --width 12 --height 10";
    let align =
        Align::new(array![[12.0, 10.0], [20.0, 40.0]], array![[4.0, 2.0], [4.0, 9.0]], Order::Yx);
    for (option, antialias) in [("--overwrite", true), ("--overwrite --no-antialias", false)] {
        desk.run(&format!("align a.png b.png {points} {option}"))?;
        let expected = align.clone().shape([10, 12]).antialias(antialias).run(device, &image)?;
        require_close(&desk.read("b.png")?.samples, &expected, 0.0)?;
    }
    Ok(())
}

fn mistakes_are_explained(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.png", pattern(U8, &[4, 4]), Grey)?;
    for (line, status, words) in [
        ("resize", 2, "--width"),
        ("resize --width 4 --scale 2", 2, "cannot be used with"),
        ("resize --width 4 --filter box", 2, "lanczos"),
        ("resize --width 0", 1, "`shape`"),
        ("resize --scale 1e30", 1, "`shape`"),
        ("resize --scale nan", 1, "above 0"),
        ("resize --depth 3", 1, "--depth does not apply"),
        ("downsample --factor 0", 1, "`factor`"),
        ("warp", 2, "--rotate"),
        ("warp --matrix 1,0,0,1", 1, "6, 9, 12 or 16"),
        ("warp --shift 1", 1, "two numbers"),
        ("warp --scale 0", 1, "singular"),
        ("warp --rotate inf --expand", 1, "finite"),
        ("align --landmarks 1,1,2,2 --targets 1,1,3,3", 2, "--order"),
        ("align --landmarks 1,1,2 --targets 1,1,3,3 --order xy", 1, "two for each point"),
    ] {
        desk.require_failure(&format!("{line} a.png b.png"), status, &[words])?;
    }
    ensure!(desk.names_in("")? == ["a.png"]);
    Ok(())
}
