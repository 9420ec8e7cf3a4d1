//! The default tables of SFEGO bands.

use anyhow::Result;
use ndarray::ArrayD;
use oxel::Axes;
use oxel::sfego::{Scale, Sfego};

use crate::gallery::{Panel, Section};
use crate::pictures::{grey, middle_slice, rounded, sides, signed};
use crate::scenes::phantom;
use crate::studio::Studio;

/// The coarser bands of the default table are wider than the phantom's features.
const VOLUME_BANDS: usize = 4;

pub fn image(studio: &Studio) -> Result<Section> {
    let picture = grey(&studio.scene);
    let [height, width] = sides(&picture);
    let mut panels = bands(studio, &picture, &Scale::DEFAULT_2D, ArrayD::clone)?;
    panels.insert(0, Panel::new("Original", picture));
    Ok(Section {
        name: "sfego",
        title: "SFEGO bands",
        about: format!(
            "Each band of this {width} × {height} picture keeps the structure of about one size, \
             from the finest texture to the broad lighting. Grey is 0, and bright features are white."
        ),
        command: "oxel sfego photo.png bands/",
        columns: 3,
        panels,
    })
}

pub fn volume(studio: &Studio) -> Result<Section> {
    // The CPU gets a smaller one, to keep the wait short.
    let side = if studio.has_gpu() { 160 } else { 64 };
    let volume = rounded(&phantom::volume(side));
    let mut panels = bands(studio, &volume, &Scale::DEFAULT_3D[..VOLUME_BANDS], middle_slice)?;
    panels.insert(0, Panel::new("Original", middle_slice(&volume)));
    Ok(Section {
        name: "sfego-volume",
        title: "Bands of a volume",
        about: format!("The middle slice of the finest bands of a phantom of {side}³ voxels."),
        command: "oxel sfego scan.tif bands/",
        columns: 1 + VOLUME_BANDS,
        panels,
    })
}

/// `view` picks what to show of a band.
fn bands(
    studio: &Studio,
    image: &ArrayD<u8>,
    scales: &[Scale],
    view: fn(&ArrayD<f32>) -> ArrayD<f32>,
) -> Result<Vec<Panel>> {
    let panel = |&Scale { ratio, radius }: &Scale| {
        let (band, (), timing) =
            studio.time(&Sfego::new(radius).ratio(ratio).axes(Axes::GREY), image)?;
        let shown = view(&band);
        let reach = 3.5 * shown.pow2().mean().unwrap_or(0.0).sqrt();
        let note = format!("ratio {ratio}, radius {radius}");
        Ok(Panel::new(format!("Size {}", ratio * radius as f64), signed(&shown, reach))
            .timing(timing)
            .note(note))
    };
    scales.iter().map(panel).collect()
}
