//! The classic method against its definition.

use crate::support::{
    compare::{require_close, to_f64},
    random,
};
use anyhow::{Context, Result};
use ndarray::{ArrayD, indices};
use oxel::{
    AnyArray, DType, Device, DeviceArray, Operation,
    red_eye::{RedEyeMethod, RemoveRedEye},
};

tests!(on Cpu, Gpu: follows_the_definition);
tests!(on Gpu: stays_on_the_device);

/// The product of the channels' correlations, for the window round (y, x).
fn score(image: &ArrayD<f64>, template: &ArrayD<f64>, y: usize, x: usize) -> f64 {
    let (shape, sides) = (image.shape(), template.shape());
    let correlation = |channel| {
        let at = |axis: usize, centre: usize, tap: usize| {
            (centre + tap).saturating_sub(sides[axis] / 2).min(shape[axis] - 1)
        };
        let window = ArrayD::from_shape_fn(&sides[..2], |t| {
            image[[at(0, y, t[0]), at(1, x, t[1]), channel]]
        });
        let pattern = ArrayD::from_shape_fn(&sides[..2], |t| template[[t[0], t[1], channel]]);
        let [a, b] = [window, pattern].map(|values| &values - values.sum() / values.len() as f64);
        (&a * &b).sum() / (a.pow2().sum() * b.pow2().sum()).sqrt().max(1e-20)
    };
    (0..3).map(correlation).product()
}

fn reference(image: &AnyArray, template: &AnyArray, count: usize, radius: usize) -> ArrayD<f64> {
    let (mut result, template) = (to_f64(image), to_f64(template));
    let pixels = indices((result.shape()[0], result.shape()[1]));
    let mut ranked: Vec<_> =
        pixels.into_iter().map(|(y, x)| (score(&result, &template, y, x), y, x)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for &(_, centre_y, centre_x) in ranked.iter().take(count) {
        let near = |at: usize, centre: usize| at + radius >= centre && at < centre + radius;
        for (y, x) in pixels.into_iter().filter(|&(y, x)| near(y, centre_y) && near(x, centre_x)) {
            let mean = (result[[y, x, 1]] + result[[y, x, 2]]) / 2.0;
            result[[y, x, 0]] =
                if image.dtype() == DType::F32 { f64::from(mean as f32) } else { mean.floor() };
        }
    }
    result
}

fn follows_the_definition(device: &Device) -> Result<()> {
    let cases: [(&[usize], &[usize], usize, usize); 6] = [
        (&[1, 1, 3], &[3, 3, 3], 40, 7),
        (&[37, 53, 3], &[7, 7, 3], 5, 3),
        (&[37, 53, 4], &[6, 4, 3], 12, 1),
        (&[30, 20, 3], &[5, 5, 4], 0, 7),
        (&[9, 11, 4], &[13, 13, 4], usize::MAX, 1),
        (&[50, 70, 3], &[5, 5, 3], 1, 20),
    ];
    for (shape, sides, count, radius) in cases {
        let template = AnyArray::from(random::<u8>(sides, 1));
        let remove = RemoveRedEye::new()
            .method(RedEyeMethod::Classic)
            .template(&template)
            .count(count)
            .box_radius(radius);
        for image in [
            AnyArray::from(random::<u8>(shape, 2)),
            random::<u16>(shape, 3).into(),
            random::<f32>(shape, 4).into(),
        ] {
            require_close(
                &remove.run(device, &image)?,
                &reference(&image, &template, count, radius),
                0.0,
            )
            .with_context(|| format!("{} {shape:?}", image.dtype()))?;
        }
    }
    Ok(())
}

fn stays_on_the_device(device: &Device) -> Result<()> {
    let (image, template) = (random::<u8>(&[40, 50, 4], 1), random::<u8>(&[9, 9, 3], 2));
    let resident = DeviceArray::upload(device, &template)?;
    let classic = || RemoveRedEye::new().method(RedEyeMethod::Classic).count(3);
    let result =
        classic().template(&resident).run(device, &DeviceArray::upload(device, &image)?)?;
    require_close(
        &result.download()?,
        &classic().template(&template).run(&Device::cpu(), &image)?,
        0.0,
    )
}
