//! `match`, `red-eye` and `sort`.

use super::Desk;
use crate::support::compare::require_close;
use crate::support::random;
use anyhow::{Context, Result, ensure};
use ndarray::{Array3, ArrayD, Axis, array, s};
use oxel::io::Channels::*;
use oxel::matching::{Combine, MatchTemplate, Mode};
use oxel::red_eye::{RedEyeMethod, RemoveRedEye};
use oxel::{Axes, Device, Operation};
use oxel_demos::scenes::face;
use serde_json::{Value, json};

tests!(on Cpu, Gpu: matches_are_listed_drawn_and_scored, keys_are_sorted_and_selected);
tests!(on Cpu:
    a_templates_alpha_is_its_mask,
    many_inputs_are_reported_in_order,
    a_grey_template_is_found_in_colour,
    red_eyes_are_found_and_removed,
    the_classic_method_gets_its_options,
);

/// A desk with `scene.png`, and `part.png` cut from it at (7, 11).
fn scene_and_part(device: &Device) -> Result<(Desk, ArrayD<u8>)> {
    let (desk, scene) = (Desk::new(device)?, random::<u8>(&[24, 30, 3], 1));
    desk.put("scene.png", scene.clone(), Rgb)?;
    desk.put("part.png", scene.slice(s![7..12, 11..18, ..]).to_owned(), Rgb)?;
    Ok((desk, scene))
}

fn words(table: &str) -> Vec<&str> {
    table.split_whitespace().collect()
}

fn matches_are_listed_drawn_and_scored(device: &Device) -> Result<()> {
    let (desk, scene) = scene_and_part(device)?;
    let options = "--mode same --combine mean --draw found.png --scores map.tif";
    let table = desk.run(&format!("match scene.png part.png {options}"))?;
    ensure!(words(&table) == ["y", "x", "score", "9", "14", "1.0000"], table);

    let matching = MatchTemplate::new(scene.slice(s![7..12, 11..18, ..])).mode(Mode::Same);
    let scores = matching.combine(Combine::Mean).axes(Axes::CHANNELS_LAST).run(device, &scene)?;
    require_close(&desk.read("map.tif")?.samples, &scores, 0.0)?;
    let mut framed = scene.clone();
    framed.slice_mut(s![7..12, 11..18, ..]).assign(&array![0, 255, 0]);
    framed.slice_mut(s![8..11, 12..17, ..]).assign(&scene.slice(s![8..11, 12..17, ..]));
    require_close(&desk.read("found.png")?.samples, &framed, 0.0)
}

fn a_templates_alpha_is_its_mask(device: &Device) -> Result<()> {
    let (desk, scene) = scene_and_part(device)?;
    let mut sprite = Array3::<u8>::from_elem((5, 7, 4), 255);
    sprite.slice_mut(s![.., .., ..3]).assign(&scene.slice(s![7..12, 11..18, ..]));
    sprite.slice_mut(s![.., ..3, ..]).fill(0);
    desk.put("sprite.png", sprite.clone(), Rgba)?;
    desk.put("opaque.png", sprite.slice(s![.., .., ..3]).to_owned(), Rgb)?;
    desk.put("mask.png", sprite.index_axis_move(Axis(2), 3), Grey)?;
    for template in ["sprite.png", "opaque.png --mask mask.png"] {
        ensure!(
            words(&desk.run(&format!("match scene.png {template}"))?)[3..] == ["7", "11", "1.0000"]
        );
    }
    ensure!(desk.run("match scene.png opaque.png")? == "no matches\n");
    Ok(())
}

fn many_inputs_are_reported_in_order(device: &Device) -> Result<()> {
    let (desk, scene) = scene_and_part(device)?;
    let name = |index: usize| format!("frames/\"{index}\"\n.png");
    for index in 0..12 {
        desk.put(&name(index), scene.slice(s![.., index.., ..]).to_owned(), Rgb)?;
    }
    let lines =
        desk.run("match frames part.png --json --threshold -1 --count 2 --min-distance 1,2")?;
    ensure!(lines.lines().count() == 12, lines);
    for (index, line) in lines.lines().enumerate() {
        let report: Value = serde_json::from_str(line)?;
        let matches = report["matches"].as_array().context("matches")?;
        ensure!(report["file"] == name(index) && matches.len() == 2, "{line}");
        ensure!([&matches[0]["y"], &matches[0]["x"]] == [&json!(7), &json!(11 - index)], "{line}");
    }
    ensure!(desk.run("match frames part.png")?.starts_with("frames/\"0\"\\n.png:\n"));

    desk.put("twice.tif", ndarray::stack![Axis(0), scene, scene], Rgb)?;
    let table = desk.run("match twice.tif part.png --batch --subpixel")?;
    let cells = words(&table);
    ensure!(
        cells.len() == 12 && cells[0] == "frame" && cells[8] == "1" && cells[9].contains('.'),
        table
    );
    desk.require_failure("match twice.tif part.png --batch --draw a.png", 1, &["one picture"])
}

fn a_grey_template_is_found_in_colour(device: &Device) -> Result<()> {
    let (desk, scene) = scene_and_part(device)?;
    desk.put("green.png", scene.slice(s![7..12, 11..18, 1]).to_owned(), Grey)?;
    ensure!(words(&desk.run("match scene.png green.png --threshold 0.7")?)[3..5] == ["7", "11"]);
    Ok(())
}

fn red_eyes_are_found_and_removed(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let (red, dark) = (face::with_red_eyes(), face::with_dark_eyes());
    desk.put("in/flash.png", red.clone(), Rgb)?;
    desk.put("in/good.png", dark.clone(), Rgb)?;
    let printed = desk.run("red-eye in out")?;
    ensure!(printed == "in/flash.png: 2 red eyes\nin/good.png: no red eyes\n", printed);
    require_close(
        &desk.read("out/flash.png")?.samples,
        &RemoveRedEye::new().run(device, &red)?,
        0.0,
    )?;
    require_close(&desk.read("out/good.png")?.samples, &dark, 0.0)?;

    let report: Value = serde_json::from_str(&desk.run("red-eye in/flash.png --find --json")?)?;
    let eyes = report["eyes"].as_array().context("eyes")?;
    for [y, x] in face::EYES {
        let near = |value: &Value, to: f32| {
            value.as_f64().is_some_and(|v| (v - f64::from(to)).abs() < 2.0)
        };
        ensure!(eyes.iter().any(|eye| near(&eye["y"], y) && near(&eye["x"], x)), "{report}");
    }
    ensure!(desk.run("red-eye in/flash.png --find --max-radius 2")? == "no eyes\n");
    let unverified = desk.run("red-eye in/good.png --find --no-verify")?;
    ensure!(unverified.lines().count() == 4, "the three lanterns are not in: {unverified}");
    Ok(())
}

fn the_classic_method_gets_its_options(device: &Device) -> Result<()> {
    let (desk, scene) = scene_and_part(device)?;
    desk.run("red-eye scene.png out.png --method classic --template part.png --count 3 --box 2")?;
    let classic = RemoveRedEye::new().method(RedEyeMethod::Classic).count(3).box_radius(2);
    let expected = classic.template(scene.slice(s![7..12, 11..18, ..])).run(device, &scene)?;
    require_close(&desk.read("out.png")?.samples, &expected, 0.0)?;

    desk.require_failure("red-eye scene.png b.png --method classic", 2, &["--template"])?;
    desk.require_failure("red-eye scene.png b.png --box 3", 1, &["for --method classic"])?;
    desk.put("grey.tif", scene, Grey)?;
    desk.require_failure("red-eye grey.tif b.tif", 1, &["colour picture"])
}

fn keys_are_sorted_and_selected(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let nan = f64::NAN;
    desk.put("keys.npy", array![[3.0, nan], [1.0, 3.0]], Unstated)?;
    desk.put("ids.npy", array![10_i8, 11, 12, 13], Unstated)?;
    for (options, expected) in [
        ("--ravel", array![1.0, 3.0, 3.0, nan]),
        ("--ravel --descending --indices", array![0.0, 3.0, 2.0, 1.0]),
        ("--ravel --values ids.npy", array![12.0, 10.0, 13.0, 11.0]),
        ("--ravel --top 2 --indices", array![0.0, 3.0]),
        ("--ravel --bottom 2", array![1.0, 3.0]),
    ] {
        desk.run(&format!("sort keys.npy out.npy --overwrite {options}"))?;
        require_close(&desk.read("out.npy")?.samples, &expected, 0.0).context(options)?;
    }
    desk.require_failure("sort keys.npy b.npy", 1, &["ravel"])
}
