//! Both methods of red-eye removal.

use anyhow::Result;
use oxel::red_eye::{RedEyeMethod, RemoveRedEye};

use crate::gallery::{Panel, Section};
use crate::pictures::{Picture, crop, psnr};
use crate::scenes::face;
use crate::studio::Studio;

const BETWEEN_THE_EYES: [usize; 2] = [face::EYES[0][0] as usize, face::SIDE / 2];
const BOTH_EYES: [usize; 2] = [56, 180];

pub fn remove(studio: &Studio) -> Result<Section> {
    let (portrait, truth) = (face::with_red_eyes(), face::with_dark_eyes());
    let template = crop(&portrait, face::EYES[0].map(|place| place as usize), [33, 33]);
    let rate = |panel: Panel| {
        let quality = psnr(&panel.picture, &truth);
        panel.psnr(quality).detail(BETWEEN_THE_EYES, BOTH_EYES)
    };
    let mut panels: Vec<_> = compare(studio, "", &portrait, &template)?.map(rate).into();
    if let Some(photo) = studio.given().filter(|picture| picture.ndim() == 3) {
        panels.extend(compare(studio, "given picture, ", photo, &template)?);
    }
    Ok(Section {
        name: "red-eye",
        title: "Red-eye removal",
        about: "The classic method matches a template, sorts the scores and recolours a box round \
                each of the best, so it always changes something. The auto method finds pupils of \
                any size, checks that a face is round them, and changes nothing else."
            .into(),
        command: "oxel red-eye in.jpg out.jpg",
        columns: 3,
        panels,
    })
}

fn compare(
    studio: &Studio,
    prefix: &str,
    photo: &Picture,
    template: &Picture,
) -> Result<[Panel; 3]> {
    let mend = |remover: RemoveRedEye| -> Result<Panel> {
        let (mended, eyes, timing) = studio.time(&remover, photo)?;
        let changed = mended.rows().into_iter().zip(photo.rows()).filter(|(new, old)| new != old);
        let found = match remover.method {
            RedEyeMethod::Auto => format!("{} eyes found, ", eyes.len()),
            RedEyeMethod::Classic => String::new(),
        };
        let note = format!("{found}{} pixels changed", changed.count());
        Ok(Panel::new(format!("{prefix}{}", remover.method), mended).timing(timing).note(note))
    };
    Ok([
        Panel::new(format!("{prefix}before"), photo.clone()),
        mend(RemoveRedEye::new().method(RedEyeMethod::Classic).template(template))?,
        mend(RemoveRedEye::new())?,
    ])
}
