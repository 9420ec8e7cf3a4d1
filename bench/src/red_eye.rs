//! Red-eye removal.

use crate::{
    harness::{Bench, Workload, require_close},
    scenes::photo,
};
use anyhow::{Result, ensure};
use ndarray::{ArrayD, indices, s};
use oxel::{
    Device, Operation,
    red_eye::{RedEyeMethod, RemoveRedEye},
};

pub fn run(bench: &mut Bench) -> Result<()> {
    bench.measure(Workload::new("remove_red_eye classic u8 424x520x3").target_ms(0.08), |bench| {
        let image = portrait(424, 520, &[[200, 200], [200, 320]], 7.0)?;
        let template = bench.place(image.slice(s![184..217, 184..217, ..]))?;
        let classic = RemoveRedEye::new().method(RedEyeMethod::Classic).template(template.source());
        bench.time_against_cpu(&classic, &image, 0.0)
    });
    bench.measure(Workload::new("remove_red_eye u8 512x512x3"), |bench| {
        let image = portrait(512, 512, &[[200, 200], [200, 320]], 7.0)?;
        bench.time_against_cpu(&RemoveRedEye::new(), &image, 1.0)
    });
    bench.measure(Workload::new("remove_red_eye u8 512x512x3, no eyes"), |bench| {
        bench.time_against_cpu(&RemoveRedEye::new(), &portrait(512, 512, &[], 7.0)?, 0.0)
    });
    bench.measure(
        Workload::new("remove_red_eye u8 3000x4000x3, from and to the host").target_ms(20.0),
        |bench| {
            let centres = [[1200, 1000], [1200, 1500], [1400, 2600], [1400, 3100]];
            let (image, remove) = (portrait(3000, 4000, &centres, 20.0)?, RemoveRedEye::new());
            let mut result = None;
            let ms = bench.wall_time(|| {
                remove.run_with_info(&bench.device, &image).map(|found| result = Some(found))
            })?;
            let (mended, eyes) = result.expect("the call was timed");
            ensure!(eyes.len() == centres.len(), "found {eyes:?}");
            require_close(&mended, &remove.run(&Device::cpu(), &image)?, 1.0).map(|()| ms)
        },
    );
    Ok(())
}

/// Shaded, noisy skin with a red pupil and a glint at each of `centres`.
fn portrait(
    height: usize,
    width: usize,
    centres: &[[usize; 2]],
    radius: f32,
) -> Result<ArrayD<u8>> {
    let (shade, grain) =
        (photo::<f32>(&[height, width], 0)?, photo::<f32>(&[height, width, 3], 1)?);
    let mut image = ArrayD::from_shape_fn(grain.shape(), |at| {
        let skin = [230.0, 170.0, 140.0][at[2]] * (0.5 + 0.6 * shade[[at[0], at[1]]]);
        (skin + 60.0 * (grain[&at] - 0.5)) as u8
    });
    for &[centre_y, centre_x] in centres {
        let reach = radius as usize;
        for (y, x, channel) in indices((2 * reach + 1, 2 * reach + 1, 3)) {
            let distance = (y as f32 - radius).hypot(x as f32 - radius) / radius;
            if distance <= 1.0 {
                let colour = if distance < 0.2 { [255; 3] } else { [205, 30, 40] };
                image[[centre_y + y - reach, centre_x + x - reach, channel]] = colour[channel];
            }
        }
    }
    Ok(image)
}
