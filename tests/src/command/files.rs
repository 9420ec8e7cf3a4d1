//! What all subcommands do with files. `noise --sigma 0` stands in for them: it copies.

use super::Desk;
use crate::io::{micrograph, pattern, photo};
use crate::support::compare::require_close;
use anyhow::{Result, ensure};
use ndarray::{Array2, Axis, s};
use oxel::DType::*;
use oxel::io::Channels::*;
use oxel::{Device, Operation, noise::AddNoise};
use std::fs;

tests!(on Cpu, Gpu: a_folder_goes_on_past_a_bad_file);
tests!(on Cpu:
    an_existing_output_needs_overwrite,
    two_inputs_never_share_an_output,
    slices_are_stacked_in_natural_order,
    a_stack_has_no_stray_file_and_no_gap,
    an_empty_folder_does_not_stop_the_others,
    alpha_and_metadata_pass_through,
    each_input_gets_noise_of_its_own,
    an_output_is_checked_before_the_work_and_made_after_it,
);

fn a_folder_goes_on_past_a_bad_file(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let picture = |index: usize| pattern(U8, &[5 + index, 6, 3]);
    for index in 0..6 {
        desk.put(&format!("in/é {index}.PNG"), picture(index), Rgb)?;
    }
    fs::write(desk.path("in/é 2.PNG"), "not a picture")?;
    let line = "noise in out/deep --sigma 9 --seed 4 --format tif";
    desk.require_failure(line, 1, &["é 2.PNG: not a PNG", "1 of 6 inputs failed"])?;
    ensure!(desk.names_in("out/deep")?.len() == 5);
    for index in [0, 1, 3, 4, 5] {
        let expected =
            AddNoise::new(9.0).seed(4 + ((index as u64) << 32)).run(device, &picture(index))?;
        ensure!(desk.read(&format!("out/deep/é {index}.tif"))?.samples == expected);
    }
    Ok(())
}

fn an_existing_output_needs_overwrite(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("a.png", pattern(U8, &[4, 4]), Grey)?;
    desk.require_failure("noise a.png . --sigma 50", 1, &["a.png exists", "--overwrite"])?;
    ensure!(desk.read("a.png")?.samples == pattern(U8, &[4, 4]));
    desk.run("noise a.png --sigma 50 a.png --overwrite")?;
    ensure!(desk.read("a.png")?.samples != pattern(U8, &[4, 4]));
    Ok(())
}

fn two_inputs_never_share_an_output(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    for name in ["x/a.png", "x/a.tif", "y/a.png"] {
        desk.put(name, pattern(U8, &[4, 4]), Grey)?;
    }
    for (paths, reason) in [
        ("x y out", "x/a.png and y/a.png would both be written to out/a.png"),
        ("x out --format jpg", "would both be written to out/a.jpg"),
        ("x/a.png x/a.tif y/a.png", "y/a.png names one file"),
    ] {
        desk.require_failure(&format!("noise --sigma 9 --overwrite {paths}"), 1, &[reason])?;
    }
    ensure!(
        desk.names_in("")? == ["x", "y"] && desk.read("y/a.png")?.samples == pattern(U8, &[4, 4])
    );
    Ok(())
}

fn slices_are_stacked_in_natural_order(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    let volume = pattern(U16, &[3, 4, 5]).into_typed::<u16>()?;
    for (number, slice) in [8, 9, 10].iter().zip(volume.axis_iter(Axis(0))) {
        desk.put(&format!("scan/{number}.png"), slice.to_owned(), Grey)?;
    }
    desk.run("noise --sigma 0 --stack scan out/")?;
    desk.run("noise --sigma 0 --stack scan/10.png scan/8.png scan/9.png listed.npy")?;
    require_close(&desk.read("out/scan.tif")?.samples, &volume, 0.0)?;
    require_close(&desk.read("listed.npy")?.samples, &volume, 0.0)?;
    desk.require_failure("noise --sigma 0 --stack scan a.jpg", 1, &["cannot hold a volume", ".tif"])
}

fn a_stack_has_no_stray_file_and_no_gap(device: &Device) -> Result<()> {
    for (names, refusal) in [
        ("s0.tif s1.tif preview.png", Some("preview.png is not named like the slice in/s0.tif")),
        ("s0.tif s1.tif dark2.tif", Some("dark2.tif is not named like")),
        ("s0.tif s1.tif s3.tif", Some("missing between in/s1.tif and in/s3.tif")),
        ("s0.tif s1.tif s1.png", Some("have one slice number")),
        ("c0z0.tif c0z1.tif c1z0.tif", Some("have one slice number")),
        ("run7_0.tif RUN7_5.png run7_010.tif", None),
        ("z0_t17.tif z1_t90.tif z2_t95.tif", None),
        ("a.tif b.tif c.tif", None),
    ] {
        let desk = Desk::new(device)?;
        for name in names.split(' ') {
            desk.put(&format!("in/{name}"), pattern(U8, &[4, 5]), Grey)?;
        }
        let line = "noise --sigma 0 in out.tif --stack";
        match refusal {
            Some(why) => {
                desk.require_failure(line, 1, &[why, "--stack=any"])?;
                desk.run(&format!("{line}=any"))?
            }
            None => desk.run(line)?,
        };
        ensure!(desk.read("out.tif")?.sides() == [3, 4, 5], names);
    }
    Ok(())
}

fn an_empty_folder_does_not_stop_the_others(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("good/a.png", pattern(U8, &[4, 4]), Grey)?;
    fs::create_dir(desk.path("empty"))?;
    let words = ["empty: holds no .png", "1 of 2 inputs failed"];
    desk.require_failure("noise empty good out --sigma 0", 1, &words)?;
    ensure!(desk.names_in("out")? == ["a.png"]);
    desk.require_failure("noise empty good out --sigma 0", 1, &["all 2 inputs failed\n"])?;
    desk.require_failure("noise empty good b.tif --stack --sigma 0", 1, &words[..1])
}

fn alpha_and_metadata_pass_through(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    desk.put("rgba.webp", pattern(U8, &[6, 7, 4]), Rgba)?;
    desk.put_image("rgb.png", &photo())?;
    desk.put_image("channels.ome.tif", &micrograph())?;
    desk.run("noise rgba.webp rgb.png channels.ome.tif out --sigma 30")?;
    let (before, after) = (desk.read("rgba.webp")?.to_f32(), desk.read("out/rgba.webp")?.to_f32());
    ensure!(before.slice(s![.., .., 3]) == after.slice(s![.., .., 3]) && before != after);
    for name in ["rgb.png", "channels.ome.tif"] {
        let (before, after) = (desk.read(name)?, desk.read(&format!("out/{name}"))?);
        ensure!(oxel::io::Image { samples: before.samples.clone(), ..after } == before, name);
    }
    Ok(())
}

fn each_input_gets_noise_of_its_own(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    for name in ["in/a.tif", "in/b.tif"] {
        desk.put(name, Array2::<f32>::zeros((8, 8)), Grey)?;
    }
    let mut results = Vec::new();
    for seed in [1, 2] {
        desk.run(&format!("noise in out --sigma 5 --seed {seed} --overwrite"))?;
        for name in ["out/a.tif", "out/b.tif"] {
            let result = desk.read(name)?.samples;
            ensure!(!results.contains(&result), "{name} repeats with seed {seed}");
            results.push(result);
        }
    }
    Ok(())
}

fn an_output_is_checked_before_the_work_and_made_after_it(device: &Device) -> Result<()> {
    let desk = Desk::new(device)?;
    // The work would fail on this, with another message.
    desk.put("a.tif", Array2::from_elem((4, 4), f32::NAN), Grey)?;
    let long = format!("denoise a.tif {}.tif", "n".repeat(300));
    for (line, words) in [
        ("denoise a.tif a.tif/deep/b.tif", "b.tif: Not a directory"),
        ("match a.tif a.tif --scores a.tif/b.tif", "b.tif: Not a directory"),
        (&long, "too long"),
        ("denoise a.tif new/deep/b.tif", "NaN"),
        ("resize a.tif new/b.npy --scale 2000000", "the disk has no room"),
    ] {
        desk.require_failure(line, 1, &[words])?;
    }
    ensure!(desk.names_in("")? == ["a.tif"]);
    Ok(())
}

#[cfg(unix)]
mod faults {
    use super::*;
    use std::process::Command;

    tests!(on Cpu:
        a_full_disk_leaves_the_old_file,
        termination_leaves_no_partial_file,
    );

    fn a_full_disk_leaves_the_old_file(device: &Device) -> Result<()> {
        let desk = Desk::new(device)?;
        desk.put("a.npy", pattern(F32, &[200, 200]), Grey)?;
        fs::write(desk.path("b.tif"), "old")?;
        let oxel = desk.command("noise a.npy b.tif --sigma 1 --overwrite")?;
        let output = Command::new("sh")
            .args(["-c", "ulimit -f 16; exec \"$0\" \"$@\""])
            .arg(oxel.get_program())
            .args(oxel.get_args())
            .env(crate::command::AS_COMMAND, "")
            .current_dir(desk.path(""))
            .output()?;
        ensure!(output.status.code() == Some(1) && output.stderr.starts_with(b"error: b.tif: "));
        ensure!(
            fs::read(desk.path("b.tif"))? == b"old" && desk.names_in("")? == ["a.npy", "b.tif"]
        );
        Ok(())
    }

    fn termination_leaves_no_partial_file(device: &Device) -> Result<()> {
        let desk = Desk::new(device)?;
        // Encoding this takes long enough to be caught at it.
        desk.put("a.npy", crate::support::random::<u8>(&[7000, 7000], 1), Grey)?;
        let mut oxel = desk.command("noise a.npy b.jpg --sigma 0")?.spawn()?;
        while desk.names_in("")?.len() == 1 && oxel.try_wait()?.is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Command::new("sh").args(["-c", &format!("kill -TERM {}", oxel.id())]).status()?;
        let status = oxel.wait()?;
        ensure!(status.code() == Some(130), "it ended with {status}");
        ensure!(desk.names_in("")? == ["a.npy"]);
        Ok(())
    }
}
