//! Finding and removing red eyes.

mod auto;
mod classic;
mod scene;

use crate::support::{compare::require_error, golden, random};
use anyhow::Result;
use ndarray::{ArrayD, s};
use oxel::{
    Device, Operation,
    red_eye::{FindRedEyes, RedEyeMethod, RemoveRedEye},
};

tests!(on Cpu, Gpu: matches_the_golden_files, refuses_bad_input);

fn matches_the_golden_files(device: &Device) -> Result<()> {
    golden::check("matching", &["remove_red_eye"], |case| {
        let mut remove = RemoveRedEye::new();
        remove.template = case.inputs.get(1).map(Into::into);
        if let Some(method) = case.params["method"].as_str() {
            remove.method = oxel::parse_name("method", method)?;
        }
        Ok(remove.run(device, &case.inputs[0])?)
    })
}

fn refuses_bad_input(device: &Device) -> Result<()> {
    let (image, template) = (random::<f32>(&[20, 20, 3], 1), random::<u8>(&[5, 5, 3], 2));
    let (grey, flat) = (ArrayD::<u8>::from_elem(vec![5, 5, 3], 90), random::<u8>(&[5, 5], 1));
    let mut speck = ArrayD::<u8>::zeros(vec![90, 90, 3]);
    speck[[45, 45, 0]] = 255;
    let mut holed = image.clone();
    holed[[3, 4, 1]] = f32::NAN;
    let classic = || RemoveRedEye::new().method(RedEyeMethod::Classic);
    for (remove, words) in [
        (RemoveRedEye::new().threshold(0.0), ["`threshold`", "above 0"]),
        (RemoveRedEye::new().threshold(f32::NAN), ["`threshold`", "NaN"]),
        (RemoveRedEye::new().max_radius(1.5), ["`max_radius`", "at least 2"]),
        (RemoveRedEye::new().template(&grey), ["`template`", "without red"]),
        (RemoveRedEye::new().template(&flat), ["`template`", "RGB"]),
        (RemoveRedEye::new().template(&speck), ["`template`", "cropped"]),
        (RemoveRedEye::new().template(&holed), ["`template`", "[3, 4, 1]"]),
        (classic(), ["`template`", "not given"]),
        (classic().template(&template).box_radius(0), ["`box`", "at least 1"]),
    ] {
        require_error(remove.run(device, &image), &words)?;
    }
    for remove in [RemoveRedEye::new(), classic().template(&template)] {
        require_error(remove.run(device, &holed), &["`image`", "[3, 4, 1]"])?;
        require_error(remove.run(device, image.slice(s![.., .., ..2])), &["`image`", "RGB"])?;
        require_error(remove.run(device, image.slice(s![..0, .., ..])), &["`image`", "not empty"])?;
    }
    let everywhere = classic().template(&template).count(usize::MAX).box_radius(usize::MAX);
    require_error(everywhere.run(device, &random::<u8>(&[300, 300, 3], 1)), &["`box`", "in all"])?;
    require_error(FindRedEyes::new().threshold(1.5).run(device, &image), &["`threshold`", "1.5"])
}
