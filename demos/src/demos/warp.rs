//! Affine warps: their filters and borders, and alignment by landmarks.

use anyhow::Result;
use ndarray::{Array2, array, s};
use oxel::geometry::{Affine, Align, Border, Order, WarpAffine, WarpFilter};
use oxel::{Axes, Operation};
use strum::VariantNames;

use crate::gallery::{Panel, Section};
use crate::pictures::{axes, busiest, crop, psnr, sides};
use crate::scenes::face;
use crate::studio::Studio;

const TURNS: usize = 12;
const STRIP: [usize; 2] = [32, 96];

pub fn filters(studio: &Studio) -> Result<Section> {
    let scene = &studio.scene;
    let turn = Affine::rotation(360.0 / TURNS as f64).about_centre(&sides(scene));
    // This square stays inside the picture at every angle.
    let [height, width] = sides(scene);
    let (centre, square) = ([height / 2, width / 2], [height.min(width) * 6 / 10; 2]);
    let truth = crop(scene, centre, square);
    let spot = busiest(&truth, STRIP);

    let mut panels = vec![Panel::new("Original", scene.clone())];
    panels[0].detail = Some(crop(&truth, spot, STRIP));
    for name in WarpFilter::VARIANTS {
        let warp = WarpAffine::new(turn).filter(name.parse()?).axes(axes(scene));
        let (once, (), timing) = studio.time(&warp, scene)?;
        let round =
            (1..TURNS).try_fold(once.clone(), |picture, _| warp.run(&studio.device, &picture))?;
        let round = crop(&round, centre, square);
        let detail = Some(crop(&round, spot, STRIP));
        panels.push(Panel {
            detail,
            ..Panel::new(name, once).psnr(psnr(&round, &truth)).timing(timing)
        });
    }
    Ok(Section {
        name: "warp",
        title: "Warping",
        about: format!(
            "One turn by {}° with each filter. The strip and the PSNR show the middle of the picture \
             after {TURNS} such turns, which bring it back upright and add up their losses.",
            360 / TURNS
        ),
        command: "oxel warp in.png out.png --rotate 30 --filter cubic",
        columns: 3,
        panels,
    })
}

pub fn borders(studio: &Studio) -> Result<Section> {
    let scene = &studio.scene;
    let map = Affine::scaling([0.5; 2]).then(Affine::rotation(15.0)).about_centre(&sides(scene));
    let panel = |name: &&str| {
        let warp = WarpAffine::new(map).border(name.parse()?).axes(axes(scene));
        let (warped, (), timing) = studio.time(&warp, scene)?;
        Ok(Panel::new(name, warped).timing(timing))
    };
    Ok(Section {
        name: "borders",
        title: "Borders",
        about: "What a warp finds outside the picture. Reflect repeats the outermost pixel, and \
                mirror does not."
            .into(),
        command: "oxel warp in.png out.png --rotate 15 --scale 0.5 --border reflect",
        columns: 5,
        panels: Border::VARIANTS.iter().map(panel).collect::<Result<_>>()?,
    })
}

pub fn align(studio: &Studio) -> Result<Section> {
    let portrait = face::with_dark_eyes();
    let eyes = Array2::from(face::EYES.to_vec()).mapv(f64::from);
    let targets = array![[112.0, 92.0], [112.0, 164.0]];
    let aligning = |landmarks| {
        let align = Align::new(landmarks, targets.clone(), Order::Yx).shape([256, 256]);
        align.filter(WarpFilter::Cubic).border(Border::Edge).axes(Axes::CHANNELS_LAST)
    };
    let upright = aligning(eyes.clone()).run(&studio.device, &portrait)?;

    let mut panels = Vec::new();
    for (title, degrees, scale, shift) in
        [("Far", 28.0, 0.62, [40.0, -50.0]), ("Near", -17.0, 1.1, [10.0, 15.0])]
    {
        let pose = Affine::scaling([scale; 2]).then(Affine::rotation(degrees));
        let pose = pose.about_centre(&[face::SIDE; 2]).then(Affine::shift(shift));
        let warp = WarpAffine::new(pose).filter(WarpFilter::Cubic).border(Border::Edge);
        let posed = warp.axes(Axes::CHANNELS_LAST).run(&studio.device, &portrait)?;
        let matrix = pose.to_array();
        let landmarks = eyes.dot(&matrix.slice(s![.., ..2]).t()) + matrix.column(2);

        let note = format!("Eyes at {landmarks:.0}").replace('\n', "");
        let (aligned, (), timing) = studio.time(&aligning(landmarks), &posed)?;
        let quality = psnr(&aligned, &upright);
        panels.push(Panel::new(title, posed).note(note));
        panels.push(Panel::new(format!("{title}, aligned"), aligned).psnr(quality).timing(timing));
    }
    Ok(Section {
        name: "align",
        title: "Alignment",
        about: "Two landmarks fix a turn, a scale and a shift, so the eyes land on the same two \
                pixels whatever the pose. The PSNR is against the upright portrait, aligned likewise."
            .into(),
        command: "oxel align in.png out.png --order yx --landmarks 298,171,267,227 --targets 112,92,112,164 --width 256 --height 256",
        columns: 4,
        panels,
    })
}
