//! Finds a patch of a picture in a dim, noisy copy of it.

use anyhow::Result;
use ndarray::{Axis, aview1, s};
use oxel::Operation;
use oxel::matching::{FindMatches, MatchTemplate, Mode};
use oxel::noise::AddNoise;

use crate::gallery::{Panel, Section};
use crate::pictures::{Picture, axes, busiest, crop, rounded, sides};
use crate::scenes::harbour;
use crate::studio::Studio;

const TEMPLATE: [usize; 2] = [31, 23];
const DETAIL: [usize; 2] = [96, 216];
const SIGMA: f32 = 8.0;

pub fn find(studio: &Studio) -> Result<Section> {
    let scene = &studio.scene;
    let centre = studio.given().map_or(harbour::A_WINDOW, |picture| busiest(picture, TEMPLATE));
    let template = crop(scene, centre, TEMPLATE);
    let searched = AddNoise::new(SIGMA).seed(2).run(&studio.device, &lit_from_the_left(scene))?;

    let matching = MatchTemplate::new(&template).axes(axes(scene));
    let (scores, (), timing) = studio.time(&matching.clone().mode(Mode::Same), &searched)?;
    let finder = FindMatches::new(matching);
    let matches = finder.run(&studio.device, &searched)?;
    let mut found = in_colour(&searched);
    for corner in matches.positions.outer_iter() {
        frame(&mut found, [corner[0] as usize, corner[1] as usize], [60, 255, 110]);
    }
    let mut original = in_colour(scene);
    let [height, width] = sides(scene);
    let corner = [0, 1]
        .map(|a| centre[a].saturating_sub(TEMPLATE[a] / 2).min([height, width][a] - TEMPLATE[a]));
    frame(&mut original, corner, [255, 60, 200]);

    let count = format!("{} with a score of {} or more", matches.scores.len(), finder.threshold);
    let scores = rounded(&scores.mapv(|score| 255.0 * score));
    let panels = [
        Panel::new("Template", original).note("Framed in the original"),
        Panel::new("Scores", scores).timing(timing).note(format!("{width} × {height}; white is 1")),
        Panel::new("Matches", found).note(count),
    ];
    Ok(Section {
        name: "match",
        title: "Template matching",
        about: format!(
            "A patch of {} × {} pixels is sought in a copy of the picture that is unevenly lit and \
             noisy. Normalised cross-correlation ignores brightness and contrast.",
            TEMPLATE[1], TEMPLATE[0]
        ),
        command: "oxel match scene.png part.png --draw found.png",
        columns: 3,
        panels: panels.map(|panel| panel.detail(centre, DETAIL)).into(),
    })
}

fn lit_from_the_left(picture: &Picture) -> Picture {
    let mut values = picture.mapv(f32::from);
    let width = sides(picture)[1] as f32;
    for (x, mut column) in values.axis_iter_mut(Axis(1)).enumerate() {
        column *= 1.0 - 0.6 * x as f32 / width;
    }
    rounded(&values)
}

fn in_colour(picture: &Picture) -> Picture {
    match picture.ndim() {
        2 => picture.clone().insert_axis(Axis(2)).select(Axis(2), &[0; 3]),
        _ => picture.clone(),
    }
}

/// Paints the outer two pixels of the window that starts at `corner`.
#[allow(clippy::reversed_empty_ranges, reason = "in `s!`, -2 counts from the end")]
fn frame(picture: &mut Picture, [y, x]: [usize; 2], colour: [u8; 3]) {
    let mut window = picture.slice_mut(s![y..y + TEMPLATE[0], x..x + TEMPLATE[1], ..]);
    let inside = window.slice(s![2..-2, 2..-2, ..]).to_owned();
    window.assign(&aview1(&colour));
    window.slice_mut(s![2..-2, 2..-2, ..]).assign(&inside);
}
