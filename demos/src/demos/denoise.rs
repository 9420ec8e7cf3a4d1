//! The denoisers side by side, each with its defaults.

use anyhow::Result;
use ndarray::ArrayD;
use oxel::nlm::Nlm;
use oxel::noise::AddNoise;
use oxel::regularise::{AnyRegulariser, Info, Method};
use oxel::{Axes, Operation};

use crate::gallery::{Panel, Section};
use crate::pictures::{self, busiest, middle_slice, psnr, rounded};
use crate::scenes::phantom;
use crate::studio::Studio;

const SIGMA: f32 = 20.0;
const PHANTOM_SIDE: usize = 512;
/// Where the phantom's smallest discs are.
const SMALL_DISCS: [usize; 2] = [416, 272];
const DETAIL: [usize; 2] = [44, 112];

pub fn image(studio: &Studio) -> Result<Section> {
    let (clean, centre, what) = match studio.given() {
        Some(picture) => (picture.mapv(f32::from), busiest(picture, DETAIL), "The picture"),
        None => (phantom::slice(PHANTOM_SIDE), SMALL_DISCS, "A tomography phantom"),
    };
    let [height, width] = pictures::sides(&clean);
    let panels = compare(studio, &clean, pictures::axes(&clean), ArrayD::clone)?;
    Ok(Section {
        name: "denoise",
        title: "Denoising",
        about: format!(
            "{what}, {width} × {height}, with Gaussian noise of σ = {SIGMA}. No method is given a \
             parameter: each sets its strength from the noise that it measures. The reference of \
             fgp_dtv is a second exposure, with its contrast reversed and a quarter of the noise."
        ),
        command: "oxel denoise noisy.tif clean.tif --method fgp-tv",
        columns: 4,
        panels: panels.into_iter().map(|panel| panel.detail(centre, DETAIL)).collect(),
    })
}

pub fn volume(studio: &Studio) -> Result<Section> {
    // The CPU gets a smaller one, to keep the wait short.
    let side = if studio.has_gpu() { 160 } else { 80 };
    Ok(Section {
        name: "volume",
        title: "Denoising a volume",
        about: format!(
            "The same methods in 3D, on a phantom of {side}³ voxels. The pictures are its \
             middle slice, and the figures are for the whole volume."
        ),
        command: "oxel denoise slices/ clean.tif --stack --method pd-tv",
        columns: 4,
        panels: compare(studio, &phantom::volume(side), Axes::GREY, middle_slice)?,
    })
}

/// `view` picks what to show of an array.
fn compare(
    studio: &Studio,
    clean: &ArrayD<f32>,
    axes: Axes,
    view: fn(&ArrayD<f32>) -> ArrayD<f32>,
) -> Result<Vec<Panel>> {
    let noisy = AddNoise::new(SIGMA).seed(1).run(&studio.device, clean)?;
    let panel = |title, values: &ArrayD<f32>| Panel::new(title, rounded(&view(values)));
    let mut panels =
        vec![panel("Original", clean), panel("Noisy", &noisy).psnr(psnr(&noisy, clean))];

    let reference = AddNoise::new(SIGMA / 4.0).seed(2).run(&studio.device, &-clean)?;
    for mut method in AnyRegulariser::all() {
        let about = method.method.about();
        method.reference = about.needs_reference.then(|| (&reference).into());
        let (result, info, timing) = studio.time(&method.axes(axes), &noisy)?;
        let panel = panel(about.name, &result).psnr(psnr(&result, clean));
        panels.push(panel.timing(timing).note(describe(&info)));
    }
    let (result, used, timing) = studio.time(&Nlm::new().axes(axes), &noisy)?;
    let note = format!("h {:.1}, sigma {:.1}", used.h, used.sigma);
    panels.push(panel("nlm", &result).psnr(psnr(&result, clean)).timing(timing).note(note));
    Ok(panels)
}

fn describe(info: &Info) -> String {
    let value = |name| Some(format!("{name} {:.1}, ", info.value(name)?));
    let values: String =
        ["weight", "llt_weight", "edge", "eta"].into_iter().filter_map(value).collect();
    format!("{values}{} iterations", info.iterations)
}
