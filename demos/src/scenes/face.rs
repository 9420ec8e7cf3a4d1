//! A portrait taken with flash, in front of red lanterns that a red-eye filter must leave alone.

use ndarray::ArrayD;

use super::paint::{Colour, ellipse, fill, glow, mix, picture, relief, shade};

/// The height and the width.
pub const SIDE: usize = 512;
/// The pupils, as (y, x).
pub const EYES: [[f32; 2]; 2] = [[232.0, 204.0], [232.0, 308.0]];

const MIDDLE: f32 = 256.0;
const SKIN: Colour = [226.0, 176.0, 146.0];
const SHADOW: Colour = [176.0, 122.0, 96.0];
const HAIR: Colour = [66.0, 46.0, 36.0];

/// The portrait with the red pupils of a flash.
pub fn with_red_eyes() -> ArrayD<u8> {
    picture(SIDE, SIDE, |y, x| colour(y, x, [208.0, 30.0, 36.0]))
}

/// The portrait as it should have been.
pub fn with_dark_eyes() -> ArrayD<u8> {
    picture(SIDE, SIDE, |y, x| colour(y, x, [30.0, 30.0, 30.0]))
}

fn colour(y: f32, x: f32, pupil: Colour) -> Colour {
    let dx = x - MIDDLE;
    let mut canvas = room(y, x);
    let strands = shade(HAIR, 1.0 + 0.45 * relief(y / 90.0, dx / (3.0 + y / 160.0), 2));
    fill(&mut canvas, ellipse(y - 262.0, dx, 218.0, 168.0), strands);

    let knit = 1.0 + 0.07 * (0.9 * x).sin() + 0.05 * relief(y / 3.0, x / 3.0, 1);
    fill(&mut canvas, ellipse(y - 570.0, dx, 142.0, 236.0), shade([52.0, 112.0, 124.0], knit));
    let neck = ellipse(y - 400.0, dx, 84.0, 58.0);
    fill(&mut canvas, neck, mix(SHADOW, SKIN, (y - 400.0) / 110.0));

    // The jaw is narrower than the brow.
    let head =
        ellipse(y - 250.0, dx * (1.0 + ((y - 270.0) / 330.0).max(0.0).powi(2)), 158.0, 124.0);
    let mut face = shade(SKIN, 1.0 + 0.015 * relief(y / 2.5, x / 2.5, 2));
    glow(&mut face, -head, 30.0, 0.55, SHADOW);
    glow(&mut face, (y - 296.0).hypot(dx.abs() - 70.0), 46.0, 0.35, [228.0, 144.0, 128.0]);
    nose_and_mouth(&mut face, y, dx);
    for [eye_y, eye_x] in EYES {
        eye(&mut face, y - eye_y, x - eye_x, pupil);
    }
    let parted = (dx - 34.0).abs();
    fill(&mut face, y - 116.0 - 0.22 * parted - 0.0026 * parted * parted, strands);
    fill(&mut canvas, head, face);
    canvas
}

fn room(y: f32, x: f32) -> Colour {
    let mut wall = mix([32.0, 42.0, 66.0], [62.0, 72.0, 98.0], y / SIDE as f32);
    for (centre_y, centre_x, radius) in
        [(58.0, 52.0, 11.0), (150.0, 34.0, 8.0), (84.0, 462.0, 13.0)]
    {
        let lantern = (y - centre_y).hypot(x - centre_x) - radius;
        fill(&mut wall, ((x - centre_x).abs() - 0.5).max(y - centre_y), [20.0, 24.0, 36.0]);
        glow(&mut wall, lantern, 26.0, 0.22, [240.0, 120.0, 70.0]);
        fill(&mut wall, lantern, [214.0, 36.0, 40.0]);
    }
    wall
}

fn nose_and_mouth(face: &mut Colour, y: f32, dx: f32) {
    glow(face, ellipse(y - 276.0, dx - 13.0, 26.0, 1.5), 10.0, 0.35, SHADOW);
    glow(face, ellipse(y - 305.0, dx, 2.0, 15.0), 9.0, 0.7, SHADOW);
    glow(face, ellipse(y - 302.0, dx.abs() - 10.0, 1.5, 3.5), 3.0, 0.7, [120.0, 80.0, 64.0]);
    let below_smile = y - 346.0 + 0.0065 * dx * dx;
    fill(face, ellipse(below_smile - 1.5, dx, 11.0, 40.0), [192.0, 108.0, 104.0]);
    fill(face, ellipse(below_smile, dx, 1.3, 43.0), [122.0, 66.0, 62.0]);
}

fn eye(face: &mut Colour, dy: f32, dx: f32, pupil: Colour) {
    let radius = dy.hypot(dx);
    fill(face, ellipse(dy + 36.0 - 0.009 * dx * dx, dx, 3.6, 31.0), shade(HAIR, 1.25));
    // The opening is where two discs overlap.
    let opening = (dy.abs() + 19.0).hypot(dx) - 34.0;
    glow(face, opening, 9.0, 0.4, SHADOW);
    fill(face, (dy - 18.0).hypot(dx).max((dy + 19.0).hypot(dx) + 1.5) - 35.5, shade(HAIR, 0.8));

    let mut ball = mix([244.0, 242.0, 238.0], [206.0, 198.0, 196.0], (radius - 14.0) / 18.0);
    let fibres = 1.0 + 0.3 * relief(radius / 9.0, 7.0 * dy.atan2(dx), 1);
    fill(&mut ball, radius - 14.0, [46.0, 66.0, 72.0]);
    fill(&mut ball, radius - 12.8, shade([84.0, 122.0, 128.0], fibres));
    fill(&mut ball, radius - 8.0, pupil);
    fill(&mut ball, (dy + 2.5).hypot(dx + 2.5) - 1.8, [255.0; 3]);
    fill(face, opening, ball);
}
