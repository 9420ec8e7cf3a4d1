//! Block means, and the filters of resize.

use anyhow::Result;
use oxel::Operation;
use oxel::geometry::{Downsample, Resize, ResizeFilter};

use crate::gallery::{Panel, Section};
use crate::pictures::{axes, busiest, crop, psnr, sides};
use crate::studio::Studio;

const FILTERS: [ResizeFilter; 5] = [
    ResizeFilter::Nearest,
    ResizeFilter::Linear,
    ResizeFilter::Area,
    ResizeFilter::Cubic,
    ResizeFilter::Lanczos,
];
const SHRINKING: f64 = 3.7;
const ENLARGING: usize = 3;

pub fn downsample(studio: &Studio) -> Result<Section> {
    let scene = &studio.scene;
    let size = |[height, width]: [usize; 2]| format!("{width} × {height}");
    let mut panels = vec![Panel::new("Original", scene.clone()).note(size(sides(scene)))];
    for factor in [2, 4, 8] {
        let (small, (), timing) = studio.time(&Downsample::new(factor).axes(axes(scene)), scene)?;
        let back = Resize::new(sides(scene)).axes(axes(scene)).run(&studio.device, &small)?;
        let note = size(sides(&small));
        panels.push(
            Panel::new(format!("Factor {factor}"), small)
                .psnr(psnr(&back, scene))
                .timing(timing)
                .note(note),
        );
    }
    Ok(Section {
        name: "downsample",
        title: "Downsampling",
        about: "Each pixel is the exact mean of a block. The PSNR is that of the result enlarged \
                again, so it measures the detail that is left."
            .into(),
        command: "oxel downsample photo.png small.png --factor 4",
        columns: 4,
        panels,
    })
}

pub fn shrink(studio: &Studio) -> Result<Section> {
    let scene = &studio.scene;
    let shape = sides(scene).map(|side| (side as f64 / SHRINKING).round() as usize);
    let base = Resize::new(shape).axes(axes(scene));
    let mut resizes =
        FILTERS.map(|filter| (filter.to_string(), base.clone().filter(filter))).to_vec();
    resizes.insert(1, ("linear, no antialiasing".into(), base.antialias(false)));

    let mut panels = Vec::new();
    for (title, resize) in resizes {
        let (small, (), timing) = studio.time(&resize, scene)?;
        let enlarge = resize.shape(sides(scene)).filter(ResizeFilter::Lanczos);
        let quality = psnr(&enlarge.run(&studio.device, &small)?, scene);
        panels.push(Panel::new(title, small).psnr(quality).timing(timing));
    }
    Ok(Section {
        name: "shrink",
        title: "Shrinking",
        about: format!(
            "The picture {SHRINKING} times smaller. Without antialiasing, as in the first two, fine \
             patterns turn into false coarse ones. The PSNR is after enlarging again with Lanczos."
        ),
        command: "oxel resize photos/ small/ --width 800 --filter lanczos",
        columns: 3,
        panels,
    })
}

pub fn enlarge(studio: &Studio) -> Result<Section> {
    let size = [96, 96];
    let whole_blocks = sides(&studio.scene).map(|side| side / ENLARGING * ENLARGING);
    let scene = crop(&studio.scene, [0, 0], whole_blocks);
    let centre = busiest(&scene, size);
    let small = Downsample::new(ENLARGING).axes(axes(&scene)).run(&studio.device, &scene)?;

    let mut panels = vec![Panel::new("Original", crop(&scene, centre, size))];
    for filter in FILTERS.into_iter().filter(|&filter| filter != ResizeFilter::Area) {
        let resize = Resize::new(whole_blocks).filter(filter).axes(axes(&scene));
        let (large, (), timing) = studio.time(&resize, &small)?;
        panels.push(
            Panel::new(filter, crop(&large, centre, size))
                .psnr(psnr(&large, &scene))
                .timing(timing),
        );
    }
    Ok(Section {
        name: "enlarge",
        title: "Enlarging",
        about: format!(
            "The picture is made {ENLARGING} times smaller and then enlarged again. One part is \
             shown, and the figures are for the whole."
        ),
        command: "oxel resize small.png large.png --scale 3 --filter cubic",
        columns: 5,
        panels,
    })
}
